"""`r2a remove`: takes demonstrations out of a model's graph, and leaves its networks as they are."""

import argparse
from pathlib import Path

INTERMIXED = True
"""Names may follow the options."""


def _source(text: str) -> Path:
    if not text:  # As a path it would stand for everything below the working directory.
        raise argparse.ArgumentTypeError("it is empty; give a file or folder")
    return Path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="the model folder; given alone, its demonstrations are listed")
    add("names", nargs="*", metavar="NAME", help="a demonstration's name, the end of its name or origin, or its ID")
    add(
        "--source",
        action="append",
        default=[],
        type=_source,
        metavar="PATH",
        help="those read from this file or folder",
    )
    add("--task", action="append", default=[], metavar="TEXT", help="those with this instruction")


def run(args: argparse.Namespace) -> int:
    from r2a_ros.datasets.source import load_source
    from r2a_ros.method.store.folder import lock_model, read_manifest, read_model
    from r2a_ros.method.store.versions import VERSIONS
    from r2a_ros.training.corpus import MIN_DEMONSTRATIONS
    from r2a_ros.training.removal import describe, select, without

    folder = args.model.expanduser()
    if not (args.names or args.source or args.task):
        _list(folder)
        return 0
    # A source file stands for the data that it points to. The data itself may be long gone.
    sources = [load_source(path).path if path.suffix.lower() in (".yaml", ".yml") else path for path in args.source]
    read_manifest(folder)
    with lock_model(folder) as write:
        before, model = read_model(folder)
        places = select(model.demonstrations, args.names, sources, args.task)
        after = write(without(model, places))
    for place in sorted(places):
        print(f"Removed {describe(model.demonstrations[place])}")
    for task in dict.fromkeys(before.instructions[before.demonstrations[place].task] for place in sorted(places)):
        left = sum(after.instructions[entry.task] == task for entry in after.demonstrations)
        if not left:
            print(f"Removed task: {task}")
        elif left < MIN_DEMONSTRATIONS:
            print(f"Note: only {left} demonstration(s) are left of the task: {task}")
    print(f"{folder / VERSIONS} keeps the earlier model for replays. Delete that folder to erase it.")
    print(f"{folder} now holds {len(after.demonstrations)} demonstrations. Restart whatever has it loaded.")
    return 0


def _list(folder: Path) -> None:
    from r2a_ros.method.store.folder import read_model
    from r2a_ros.training.removal import describe

    manifest, model = read_model(folder)
    for instruction in manifest.instructions:
        own = [demo for demo in model.demonstrations if demo.instruction == instruction]
        print(f"{instruction}: {len(own)} demonstration(s)", *map(describe, own), sep="\n  ")
    print("Nothing was removed. Choose demonstrations by name or ID, with --source or with --task.")
