"""Turns outcomes into a table, and keeps them in a JSON file."""

import dataclasses
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from r2a_ros.errors import DataError
from r2a_ros.evaluation.trials import Outcome, Trial


def write_outcomes(path: Path, outcomes: Sequence[Outcome], subject: str) -> None:
    """Replaces the file, in one step, by a list with one flat object for each episode."""
    rows = [dataclasses.asdict(outcome) for outcome in outcomes]
    partial = path.with_name(path.name + ".partial")
    partial.write_text(json.dumps([row.pop("trial") | row | {"subject": subject} for row in rows], indent=1) + "\n")
    partial.replace(path)


def read_outcomes(path: Path, subject: str) -> list[Outcome]:
    """What `write_outcomes` wrote. Raises DataError if that was for another subject."""
    try:
        rows = json.loads(path.read_bytes())
        if others := {row.pop("subject") for row in rows} - {subject}:
            raise DataError(f"{path} measured {min(others)}, not {subject}. Give --json another file.")
        names = [field.name for field in dataclasses.fields(Trial)]
        return [Outcome(Trial(*(row.pop(name) for name in names)), **row) for row in rows]
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(f"{path} does not hold results of `r2a eval`. Give --json another file. {error}") from error


def to_table(outcomes: Sequence[Outcome]) -> str:
    """Successes by shift and method, in Markdown, with the episodes won and lost against the policy alone."""
    methods = list(dict.fromkeys(outcome.trial.method for outcome in outcomes))
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome.trial.shift, []).append(outcome)
    if len(groups) > 1:
        groups["all"] = list(outcomes)
    rows = [["shift", *methods]]
    rows += [[shift, *(_cell(group, method) for method in methods)] for shift, group in groups.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def _cell(outcomes: Sequence[Outcome], method: str) -> str:
    own, alone = (
        {(each.trial.shift, each.trial.seed): each.success for each in outcomes if each.trial.method == name}
        for name in (method, "policy")
    )
    cell = f"{sum(own.values())}/{len(own)}"
    if method == "policy" or not alone:
        return cell
    changes = Counter(own[scene] - alone[scene] for scene in own.keys() & alone.keys())
    return f"{cell} (+{changes[1]} -{changes[-1]})"
