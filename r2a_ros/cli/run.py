"""`r2a run`: one episode on a running stack."""

import argparse
import sys
from typing import Any

from r2a_ros.errors import RobotError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument("instruction", nargs="+", help="what the robot should do")
    parser.add_argument("--timeout", type=float, default=0.0, metavar="S", help="the episode's time limit")
    parser.add_argument("--mode", choices=["correct", "shadow", "off"], default="", help="lower the stack's mode")
    parser.add_argument("--wait", type=float, default=60.0, metavar="S", help="how long the stack may take to be ready")


def run(args: argparse.Namespace) -> int:
    """Runs the episode. A fault is an error; reaching the time limit is not."""
    from tqdm import tqdm

    from r2a_ros.nodes.interfaces import ensure_built

    ensure_built()
    from r2a_ros.nodes.client import connect

    with tqdm(bar_format="{desc}", disable=None, leave=False, mininterval=0.2) as line:

        def show() -> None:
            line.set_description_str(_describe(client.status), refresh=False)
            line.update()

        with connect(show) as client:
            if client.wait_until_ready(args.wait).dry_run:
                line.write("Dry run: nothing is sent to the motors.", file=sys.stderr)
            result = client.run_task(" ".join(args.instruction), args.mode, args.timeout)
    if result.fault:
        raise RobotError(f"{result.reason}: {result.detail}")
    print(f"{result.reason} after {result.elapsed_s:.1f} s: {result.detail}")
    return 0


def _describe(status: Any) -> str:
    if status is None or (status.phase == "idle" and status.obstacle):
        return f"Waiting for the stack. {status.obstacle if status else ''}"
    return (
        f"{status.phase:10} {status.elapsed_s:5.1f} s  progress {status.progress:4.0%}  "
        f"confidence {status.confidence:4.0%}  gate {status.gate:.2f}  "
        f"latency {status.latency_s * 1000:3.0f} ms  retries {status.retries}  clamps {status.clamps}"
    )
