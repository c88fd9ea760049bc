"""`r2a scene`: a new scene in a running simulation."""

import argparse

from r2a_ros.parameters import SimParameters, parse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    fields = SimParameters.model_fields
    parser.add_argument(
        "task", nargs="?", default=fields["task"].default, help="banana_to_pot, cube_to_drawer or hand_over"
    )
    for name in ("seed", "shift", "strength"):
        summary = str(fields[name].description).replace("first ", "")
        parser.add_argument(f"--{name}", default=fields[name].default, help=summary)


def run(args: argparse.Namespace) -> int:
    """Sets the scene up and prints its instruction."""
    from r2a_ros.launcher.interfaces import ensure_built

    scene = parse(SimParameters, {"seed": args.seed, "strength": args.strength})
    ensure_built()
    from r2a_ros.nodes.clients.stack import connect

    with connect() as client:
        print(client.reset_scene(args.task, scene.seed, args.shift, scene.strength))
    return 0
