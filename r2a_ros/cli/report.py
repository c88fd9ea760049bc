"""`r2a report`: one self-contained HTML page for a recording or an evaluation."""

import argparse
from pathlib import Path

from r2a_ros.errors import DataError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument("source", type=Path, metavar="BAG|JSON", help="a bag, or a file from `r2a eval --json`")
    parser.add_argument("--out", type=Path, metavar="FILE", help="by default, beside the source and named after it")


def run(args: argparse.Namespace) -> int:
    """Writes the page and prints its path."""
    source = args.source.resolve()
    out = args.out or source.with_name(f"{source.name.removesuffix('.json')}.html")
    if not source.exists():
        raise DataError(f"{args.source} does not exist. Give a bag, or a file from `r2a eval --json`.")
    if out.suffix not in (".html", ".htm"):
        raise DataError(f"The report is a web page. Give --out a name that ends in .html, not {out}.")
    if source.is_dir() or source.suffix in (".mcap", ".db3"):
        from r2a_ros.ui.run_report import run_report as report
    else:
        from r2a_ros.ui.trials_report import trials_report as report
    content = report(source)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(content, encoding="utf-8")
    print(out)
    return 0
