"""`r2a add`: puts new demonstrations into a model's graph, and leaves its networks as they are."""

import argparse
from dataclasses import replace
from pathlib import Path

from r2a_ros.cli.train import add_data_arguments, read_demonstrations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="the model folder to extend")
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from r2a_ros.method.store.folder import lock_model, read_manifest, read_model
    from r2a_ros.training.corpus import require_compatible
    from r2a_ros.training.views import with_views

    folder = args.model.expanduser()
    read_manifest(folder)
    with lock_model(folder) as write:
        before, model = read_model(folder)
        new = read_demonstrations(args, model.robot, model.demonstrations)
        if not new:
            print(f"{folder} already holds all of these demonstrations.")
            return 0
        require_compatible(model, new)
        after = write(with_views(replace(model, demonstrations=[*model.demonstrations, *new])))
    for instruction in after.instructions[len(before.instructions) :]:
        print(f"New task: {instruction}")
    print(f"{folder} now holds {len(after.demonstrations)} demonstrations. Restart whatever has it loaded.")
    return 0
