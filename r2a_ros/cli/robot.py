"""`r2a robot`: an operator's request to a running stack."""

import argparse

REQUESTS = {
    "pause": "slow to a hold and keep the episode",
    "resume": "go on after a pause",
    "stop": "brake at once; motion then needs a reset",
    "reset": "clear a fault or a stop",
    "finish": "end the running task as done",
    "start": "move to a demonstrated start pose",
    "park": "fold the arms, keeping torque and grip",
    "release": "open the grippers where they are, which drops what they hold",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument("request", choices=REQUESTS, help="; ".join(f"{k}: {v}" for k, v in REQUESTS.items()))


def run(args: argparse.Namespace) -> int:
    """Makes the request, and waits for any move to end."""
    from r2a_ros.launcher.interfaces import ensure_built

    ensure_built()
    from r2a_ros.nodes.clients.stack import connect

    with connect() as client:
        client.request(args.request)
    print(f"{args.request}: done")
    return 0
