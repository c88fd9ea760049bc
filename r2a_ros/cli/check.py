"""`r2a check`: says what is wrong before anything moves. It publishes no command."""

import argparse
from pathlib import Path

RUNNING = ["robot", "model", "mode", "policy", "policy_config"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument(
        "arguments",
        nargs="*",
        metavar="name:=value",
        help="the launch arguments; by default, a running stack's",
    )
    parser.add_argument("--instruction", help="what to ask the policy; by default, the first demonstrated task")
    parser.add_argument("--out", type=Path, default=Path("runs/check"), metavar="DIR", help="for the images")


def run(args: argparse.Namespace) -> int:
    """Prints each finding, and fails if any would stop a run or make it unsafe."""
    import os

    from r2a_ros.launcher import network
    from r2a_ros.launcher.interfaces import ensure_built
    from r2a_ros.launcher.stack import parse_arguments
    from r2a_ros.parameters import LaunchArguments, parse

    given = parse_arguments(args.arguments)
    values = parse(LaunchArguments, given)
    if "network" in given:
        os.environ[network.VARIABLE] = values.network
    ensure_built()
    from r2a_ros.nodes.clients.checkup import check_up
    from r2a_ros.nodes.clients.stack import connect

    failed = 0
    with connect() as client:
        if "robot" not in given:
            values = parse(LaunchArguments, client.parameters("vla_node", RUNNING, timeout_s=3.0) | given)
        for finding in check_up(client, values, args.instruction, args.out):
            print(f"{finding.level:5} {finding.text}", flush=True)
            failed += finding.level == "FAIL"
    print(f"{failed} to fix." if failed else "Nothing stands in the way.")
    return int(bool(failed))
