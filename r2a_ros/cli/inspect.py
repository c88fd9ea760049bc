"""`r2a inspect`: shows what a set of demonstrations holds, and drafts a description of its robot."""

import argparse
import json
import sys
from pathlib import Path

from r2a_ros.errors import ConfigError

_TASKS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help="a file or folder, or a YAML source file")
    parser.add_argument("--json", action="store_true", help="print one JSON object; notes go to stderr")
    parser.add_argument("--write-robot", metavar="FILE", type=Path, help="draft a robot description there")


def run(args: argparse.Namespace) -> int:
    from r2a_ros.datasets.reading import read_dataset
    from r2a_ros.datasets.source import load_source
    from r2a_ros.datasets.summary import remarks, summarise, typical

    source = load_source(args.data)
    dataset = read_dataset(source, source.path.name)
    summary = summarise(dataset)
    if args.json:
        print(json.dumps(summary, indent=2))
    else:
        first, tasks = typical(dataset)[0], summary["tasks"]
        more = [f"and {len(tasks) - _TASKS_SHOWN} more"] if len(tasks) > _TASKS_SHOWN else []
        rows = {
            "format": summary["format"],
            "episodes": f"{summary['episodes']:,}",
            "frames": f"{summary['frames']:,}",
            "rate": summary["fps"] and f"{summary['fps']:g} Hz",
            "state": _columns(summary["state_dim"], first.state_names),
            "action": _columns(summary["action_dim"], first.action_names),
            "cameras": ", ".join(first.cameras),
            "tasks": f"\n{'':10}".join(tasks[:_TASKS_SHOWN] + more),
        }
        for key, value in rows.items():
            print(f"{key:10}{value or 'none stored'}")
        for each in dataset.skipped:
            print(f"{'skipped':10}{each.name}: {each.reason}")
    remark = sys.stderr if args.json else sys.stdout
    for note in remarks(dataset):
        print(f"{'note':10}{note}", file=remark)

    if args.write_robot:
        from r2a_ros.datasets.draft import draft_robot

        path, text = args.write_robot.expanduser(), draft_robot(dataset).encode()
        if path.exists() and path.read_bytes() not in (b"", text):
            raise ConfigError(f"{path} exists and may hold your edits. Remove it, or choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
        print(f"Drafted {path}. Read its comments, then give it to `r2a train --robot`.", file=remark)
    return 0


def _columns(width: int | None, names: tuple[str, ...]) -> str | None:
    return f"{width} columns: {', '.join(names) or 'unnamed'}" if width else None
