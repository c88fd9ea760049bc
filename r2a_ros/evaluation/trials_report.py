"""The page for an evaluation: paired results by shift and strength."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import pydantic

from r2a_ros.errors import DataError
from r2a_ros.evaluation.page import page
from r2a_ros.evaluation.summary import share

MAX_BYTES = 1_000_000_000


class _Row(pydantic.BaseModel):
    shift: str
    method: str
    task: str
    seed: int
    success: bool
    strength: int = 0


def trials_report(path: Path) -> str:
    """The page for a file from `r2a eval --json`."""
    advice = "Give a bag, or a file from `r2a eval --json`."
    if path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is over {MAX_BYTES:,} bytes. {advice}")
    try:
        rows = pydantic.TypeAdapter(list[_Row]).validate_python(json.loads(path.read_bytes()))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        raise DataError(f"In {path}, at {list(problem['loc'])}: {problem['msg']}. {advice}") from None
    except ValueError as error:
        raise DataError(f"{path} is not JSON ({error}). {advice}") from None
    if not rows:
        raise DataError(f"{path} lists no episodes. {advice}")

    tables: dict[str, dict[str, list[_Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        tables["By shift"][row.shift].append(row)
    tables["By shift"]["all shifts"] = rows
    for row in sorted(rows, key=lambda row: row.strength):
        if row.strength and row.shift != "none":
            tables[f"{row.shift}, by strength"][str(row.strength)].append(row)
    methods = list(dict.fromkeys(row.method for row in rows))
    content = [
        {
            "heading": heading,
            "rows": [{"label": label, "cells": [_cell(group, m) for m in methods]} for label, group in groups.items()],
        }
        for heading, groups in tables.items()
    ]
    return page("trials.html", {"title": f"Evaluation {path.stem}", "methods": methods, "tables": content})


def _cell(rows: list[_Row], method: str) -> dict[str, Any]:
    own, alone = (
        {(row.shift, row.task, row.seed, row.strength): row.success for row in rows if row.method == name}
        for name in (method, "policy")
    )
    if not own:
        return {"rate": 0, "text": "not run"}
    wins = sum(own.values())
    text = f"{wins}/{len(own)}, {share(wins, len(own))}"
    if changes := [own[scene] - alone[scene] for scene in own.keys() & alone.keys() if method != "policy"]:
        text += f", {changes.count(1)} fixed, {changes.count(-1)} broken"
    return {"rate": wins / len(own), "text": text}
