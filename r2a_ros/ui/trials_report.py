"""The page for an evaluation: paired results by shift and strength, for each delay."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import pydantic

from r2a_ros.errors import DataError
from r2a_ros.evaluation.summary import count_changes, count_successes, share, under_shift
from r2a_ros.evaluation.trials import Outcome, Trial
from r2a_ros.ui.page import page

MAX_BYTES = 1_000_000_000


class _Row(pydantic.BaseModel):
    shift: str
    method: str
    task: str
    seed: int
    success: bool
    strength: int = 0
    delay_s: float | None = None
    subject: str = ""
    release: str = ""

    @property
    def outcome(self) -> Outcome:
        """As much of the outcome as the page shows."""
        return Outcome(
            Trial(self.shift, self.method, self.task, self.seed, self.strength), self.success, 0, "", "", 0, ""
        )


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
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not JSON ({error}). {advice}") from None
    if not rows:
        raise DataError(f"{path} lists no episodes. {advice}")

    conditions: dict[tuple[str, str, float | None], list[Outcome]] = defaultdict(list)
    for row in rows:
        conditions[row.subject, row.release, row.delay_s].append(row.outcome)
    sections = [_section(*condition, outcomes) for condition, outcomes in conditions.items()]
    return page("trials.html", {"title": f"Evaluation {path.stem}", "sections": sections})


def _section(subject: str, release: str, delay_s: float | None, outcomes: list[Outcome]) -> dict[str, Any]:
    """The tables of the episodes that may be pooled."""
    tables: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        tables["By shift"][outcome.trial.shift].append(outcome)
    if shifted := under_shift(outcomes):
        tables["By shift"]["all shifts"] = shifted
    for outcome in sorted(shifted, key=lambda outcome: outcome.trial.strength):
        if outcome.trial.strength:
            tables[f"{outcome.trial.shift}, by strength"][str(outcome.trial.strength)].append(outcome)
    methods = list(dict.fromkeys(outcome.trial.method for outcome in outcomes))
    content = [
        {
            "heading": heading,
            "rows": [{"label": label, "cells": [_cell(group, m) for m in methods]} for label, group in groups.items()],
        }
        for heading, groups in tables.items()
    ]
    facts = [
        f"{len(outcomes):,} episodes{f' of {subject}' if subject else ''}{f', by R2A {release}' if release else ''}."
    ]
    if re.match(r"policy demo[ :]", subject, re.IGNORECASE):
        facts.append("The policy is a stand-in and not a VLA.")
    title = "Results" if delay_s is None else f"Delay {delay_s:g} s"
    return {"title": title, "facts": " ".join(facts), "methods": methods, "tables": content}


def _cell(outcomes: list[Outcome], method: str) -> dict[str, Any]:
    successes, episodes = count_successes(outcomes, method)
    if not episodes:
        return {"rate": 0, "text": "not run"}
    text = f"{successes}/{episodes}, {share(successes, episodes)}"
    if changed := count_changes(outcomes, method):
        text += f", {changed[0]} fixed, {changed[1]} broken"
    return {"rate": successes / episodes, "text": text}
