"""The `r2a` command. Each subcommand is a module with `add_arguments(parser)` and `run(args) -> int`."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from r2a_ros.errors import R2AError

COMMANDS = {
    "demo": "start the nodes, run a shifted episode without and with R2A, and stop them",
    "up": "start the stack, for machines without `ros2 launch`",
    "run": "run one episode on a running stack",
    "robot": "pause, resume, stop, reset, go to the start or park",
    "scene": "set up a new scene in a running simulation",
    "check": "say what is wrong before anything moves",
    "inspect": "show what a set of demonstrations holds",
    "train": "fit an R2A model to demonstrations",
    "add": "put new demonstrations into a model without retraining",
    "eval": "run paired episodes in simulation",
    "replay": "run a recording through the corrector and the command loop again",
    "report": "make an HTML page from a recording or an evaluation",
    "serve": "put R2A in front of a policy, as an openpi or GR00T server",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one subcommand and returns the exit status."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="r2a", description="Retrieve to Act for ROS 2.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    try:
        for name, summary in COMMANDS.items():
            subparser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
            # Only the chosen command is imported, which keeps `r2a --help` instant.
            if argv and argv[0] == name:
                module = importlib.import_module(f"r2a_ros.cli.{name}")
                module.add_arguments(subparser)
                subparser.set_defaults(command=module.run)
        args = parser.parse_args(argv)
        return int(args.command(args))
    except (R2AError, OSError) as error:
        print(f"r2a: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("r2a: interrupted", file=sys.stderr)
        return 130
