"""Turns outcomes into tables, and keeps them in a JSON file."""

import dataclasses
import importlib.metadata
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import stats

from r2a_ros.errors import DataError
from r2a_ros.evaluation.trials import Outcome, Trial
from r2a_ros.messages import Reason
from r2a_ros.method.store.files import write_atomically


@dataclasses.dataclass(frozen=True)
class Results:
    """A file's outcomes, what they measured, and the releases that made them. Release 0.1.0 has an empty name."""

    outcomes: list[Outcome]
    subjects: set[str]
    releases: set[str]


def current_release() -> str:
    """The version of R2A that is running."""
    return importlib.metadata.version("r2a_ros")


def write_outcomes(path: Path, outcomes: Sequence[Outcome], subject: str) -> None:
    """Replaces the file, in one step, by a list with one flat object for each episode."""
    rows = [dataclasses.asdict(outcome) for outcome in outcomes]
    shared = {"subject": subject, "release": current_release()}
    write_atomically(path, f"{json.dumps([row.pop('trial') | row | shared for row in rows], indent=1)}\n".encode())


def read_results(path: Path) -> Results:
    """What `write_outcomes` wrote. Raises DataError."""
    try:
        rows = json.loads(path.read_bytes())
        subjects, releases = {str(row.pop("subject")) for row in rows}, {str(row.pop("release", "")) for row in rows}
        names = [field.name for field in dataclasses.fields(Trial)]
        return Results([Outcome(Trial(*(row.pop(name) for name in names)), **row) for row in rows], subjects, releases)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(f"{path} does not hold results of `r2a eval`. Give --json another file. {error}") from error


def read_outcomes(path: Path) -> list[Outcome]:
    """A file's outcomes, whatever they measured. Raises DataError."""
    return read_results(path).outcomes


def under_shift(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The outcomes that count towards a method's overall figure: those of every shift but `none`."""
    return [outcome for outcome in outcomes if outcome.trial.shift != "none"]


def count_successes(outcomes: Sequence[Outcome], method: str) -> tuple[int, int]:
    """How many of a method's episodes succeeded, and how many there are."""
    own = [outcome.success for outcome in outcomes if outcome.trial.method == method]
    return sum(own), len(own)


def count_changes(outcomes: Sequence[Outcome], method: str) -> tuple[int, int] | None:
    """How many scenes a method fixed and broke against the policy alone, if the two met any of the same."""
    counts = Counter(change for values in changes(outcomes, method).values() for change in values)
    return (counts[1], counts[-1]) if counts and method != "policy" else None


def summarize(outcomes: Sequence[Outcome]) -> str:
    """Two tables in Markdown: success by shift and method, and each method over all shifts but `none`."""
    methods = list(dict.fromkeys(outcome.trial.method for outcome in outcomes))
    shifts: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        shifts[outcome.trial.shift].append(outcome)
    rows = [[shift, *(_successes(group, method) for method in methods)] for shift, group in shifts.items()]
    text = markdown([["shift", *methods], *rows])
    if "policy" in methods and len(methods) > 1:
        text += "\nIn brackets: episodes fixed and broken against the policy alone, in the same scenes."
    shifted = under_shift(outcomes) or outcomes
    kinds = [kind for kind, _ in Counter(outcome.failure for outcome in shifted).most_common() if kind]
    labels = ["success (95% interval)", "gain in points (95%)", "median time to success", *kinds, "faults"]
    columns = [[method, *_overall(shifted, method, kinds)] for method in methods]
    heading = "under shift" if set(shifts) != {"none"} else "unshifted"
    return f"{text}\n\n{markdown(list(zip([heading, *labels], *columns, strict=True)))}"


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """A table whose first row is its heading."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def changes(outcomes: Sequence[Outcome], method: str, baseline: str = "policy") -> dict[int, list[int]]:
    """By seed, 1 for each scene that `method` solved and `baseline` did not, -1 for the reverse, and else 0."""
    scenes: dict[Trial, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        scenes[dataclasses.replace(outcome.trial, method="")][outcome.trial.method].append(outcome.success)
    by_seed: dict[int, list[int]] = defaultdict(list)
    for scene, results in scenes.items():
        for own, other in zip(results[method], results[baseline], strict=False):
            by_seed[scene.seed].append(own - other)
    return by_seed


def gain(outcomes: Sequence[Outcome], method: str, baseline: str = "policy") -> str:
    """The lead in points, with its 95% interval. A seed's episodes share a layout, so each seed counts once."""
    means = [100 * np.mean(values) for values in changes(outcomes, method, baseline).values()]
    if len(means) < 2 or method == baseline:
        return ""
    return f"{np.mean(means):+.1f} ± {stats.t.ppf(0.975, len(means) - 1) * stats.sem(means):.1f}"


def share(successes: int, episodes: int) -> str:
    """A success rate with its 95% Wilson interval."""
    low, high = stats.binomtest(successes, episodes).proportion_ci(method="wilson")
    return f"{successes / episodes:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def _successes(outcomes: Sequence[Outcome], method: str) -> str:
    successes, episodes = count_successes(outcomes, method)
    changed = count_changes(outcomes, method)
    return f"{successes}/{episodes}" + (f" (+{changed[0]} -{changed[1]})" if changed else "")


def _overall(outcomes: Sequence[Outcome], method: str, kinds: Sequence[str]) -> list[str]:
    own = [outcome for outcome in outcomes if outcome.trial.method == method]
    times, failures = [each.seconds for each in own if each.success], Counter(each.failure for each in own)
    return [
        share(*count_successes(outcomes, method)) if own else "",
        gain(outcomes, method),
        f"{np.median(times):.1f} s" if times else "",
        *(str(failures[kind]) for kind in kinds),
        str(sum(Reason(outcome.reason).is_fault for outcome in own)),
    ]
