"""`r2a up`: the launch file's stack, for machines without `ros2 launch`."""

import argparse
import contextlib
import textwrap
import time

from r2a_ros.parameters import LaunchArguments, defaults


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument("arguments", nargs="*", metavar="name:=value", help="the launch file's arguments")
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    default = defaults(LaunchArguments)
    parser.epilog = "\n".join(
        f"  {name}:={default[name]}\n{textwrap.indent(textwrap.fill(field.description or ''), ' ' * 6)}"
        for name, field in LaunchArguments.model_fields.items()
    )


def run(args: argparse.Namespace) -> int:
    """Runs the nodes until Ctrl-C."""
    from r2a_ros.launcher.interfaces import ensure_built
    from r2a_ros.launcher.stack import parse_arguments, processes
    from r2a_ros.launcher.supervisor import supervise

    wanted = processes(parse_arguments(args.arguments))
    ensure_built()
    with contextlib.suppress(KeyboardInterrupt), supervise(wanted) as supervisor:
        while supervisor.check():
            time.sleep(0.1)
    return 0
