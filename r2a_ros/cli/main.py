"""The `r2a` command. Each subcommand is a module with `add_arguments(parser)` and `run(args) -> int`."""

import argparse
import importlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from types import FrameType

from r2a_ros.errors import R2AError, unknown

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
    "remove": "list a model's demonstrations, or take some out without retraining",
    "eval": "run paired episodes in simulation",
    "replay": "run a recording through the corrector and the command loop again",
    "report": "make an HTML page from a recording or an evaluation",
    "serve": "put R2A in front of a policy, as an openpi or GR00T server",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one subcommand and returns the exit status. Without `argv`, it has the process to itself."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if argv is None and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except R2AError as error:
        print(f"r2a: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        text = f"Cannot use {error.filename}: {error.strerror}. Check that path." if error.filename else error
        print(f"r2a: {text}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("r2a: interrupted", file=sys.stderr)
        return 130
    finally:
        if argv is None:  # Unloading torch takes long enough for another Ctrl-C.
            signal.signal(signal.SIGINT, signal.SIG_DFL)


def _run(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="r2a", description="Retrieve to Act for ROS 2.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    name, *arguments = argv or ["--help"]
    if name in ("-h", "--help"):
        parser.print_help()
        return 0
    if name not in COMMANDS:
        parser.error(str(unknown("command", name, COMMANDS)))
    # Only the chosen command is imported, which keeps `r2a --help` instant.
    module = importlib.import_module(f"r2a_ros.cli.{name}")
    command = commands.choices[name]
    module.add_arguments(command)
    parse = command.parse_intermixed_args if getattr(module, "INTERMIXED", False) else command.parse_args
    return int(module.run(parse(arguments)))


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Waits for an import to end, since libraries swallow a KeyboardInterrupt there or turn it into other errors."""
    if not any(caller.f_code.co_filename.startswith("<frozen importlib") for caller, _ in traceback.walk_stack(frame)):
        raise KeyboardInterrupt
    again = threading.Timer(0.02, os.kill, (os.getpid(), number))
    again.daemon = True
    again.start()
