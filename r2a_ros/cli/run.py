"""`r2a run`: one episode on a running stack."""

import argparse
import sys
from typing import Any

from r2a_ros.errors import RobotError

LEGEND = """\
progress    how far through the demonstrated task the robot is
confidence  how sure R2A is of that place; it stands aside when unsure
gate        how far the last chunk was pulled towards the demonstrations, from 0 (not at all) to 1
R2A         its share of the arms' motion since the policy took over"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.formatter_class, parser.epilog = argparse.RawDescriptionHelpFormatter, LEGEND
    parser.add_argument("instruction", nargs="+", help="what the robot should do")
    parser.add_argument("--timeout", type=float, default=0.0, metavar="S", help="the episode's time limit")
    parser.add_argument("--mode", choices=["correct", "shadow", "off"], default="", help="lower the stack's mode")
    parser.add_argument("--holding", action="store_true", help="start with what a gripper holds; the policy may let go")
    parser.add_argument("--wait", type=float, default=60.0, metavar="S", help="how long the stack may take to be ready")


def run(args: argparse.Namespace) -> int:
    """Runs the episode. A fault is an error; reaching the time limit is not."""
    from tqdm import tqdm

    from r2a_ros.launcher.interfaces import ensure_built

    ensure_built()
    from r2a_ros.nodes.clients.stack import connect

    with tqdm(bar_format="{desc}", disable=None, leave=False, mininterval=0.2) as line:

        def show() -> None:
            line.set_description_str(_describe(client.status), refresh=False)
            line.update()

        with connect(show) as client:
            if client.wait_until_ready(args.wait).dry_run:
                line.write("Dry run: nothing is sent to the motors.", file=sys.stderr)
            if not line.disable:
                line.write(LEGEND, file=sys.stderr)
            result = client.run_task(" ".join(args.instruction), args.mode, args.timeout, args.holding)
            mode = client.status.mode if client.status else ""
    made = {"correct": "made", "shadow": "would have made"}.get(mode) if result.elapsed_s else None
    share = f" R2A {made} {result.share:.0%} of the motion." if made else ""
    if result.fault:
        raise RobotError(f"{result.reason}: {result.detail}{share}")
    print(f"{result.reason} after {result.elapsed_s:.1f} s: {result.detail}{share}")
    return 0


def _describe(status: Any) -> str:
    if status is None or (status.phase == "idle" and status.obstacle):
        return f"Waiting for the stack. {status.obstacle if status else ''}"
    return (
        f"{status.phase:10} {status.elapsed_s:5.1f} s  progress {status.progress:4.0%}  "
        f"confidence {status.confidence:4.0%}  gate {status.gate:.2f}  R2A {status.share:4.0%}  "
        f"latency {status.latency_s * 1000:3.0f} ms  retries {status.retries}  clamps {status.clamps}"
    )
