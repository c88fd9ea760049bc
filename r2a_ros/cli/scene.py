"""`r2a scene`: a new scene in a running simulation."""

import argparse

from r2a_ros.parameters import declarations, resolve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    defaults = resolve({})
    parser.add_argument("task", nargs="?", default=defaults["task"], help="banana_to_pot, cube_to_drawer or hand_over")
    for name in ("seed", "shift", "strength"):
        summary = declarations().parameters[name].description.replace("first ", "")
        parser.add_argument(f"--{name}", default=defaults[name], help=summary)


def run(args: argparse.Namespace) -> int:
    """Sets the scene up and prints its instruction."""
    from r2a_ros.nodes.interfaces import ensure_built

    values = resolve({"seed": args.seed, "strength": args.strength})
    ensure_built()
    from r2a_ros.nodes.client import connect

    with connect() as client:
        print(client.reset_scene(args.task, values["seed"], args.shift, values["strength"]))
    return 0
