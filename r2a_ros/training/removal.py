"""Finds demonstrations in a model, and takes them out of it. Imports no torch."""

import hashlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.errors import ConfigError, DataError, suggestion, unknown
from r2a_ros.method.instructions import normalize
from r2a_ros.method.store.folder import Model
from r2a_ros.training.corpus import MIN_DEMONSTRATIONS, require_learnable
from r2a_ros.training.views import with_demonstrations

SHOWN = 10
"""How many demonstrations an ambiguous name's error lists."""
_SEE_LIST = "`r2a remove MODEL` alone lists what the model holds."


def identify(demo: Demonstration) -> str:
    """An ID that tells apart stored demonstrations of one name. Unlike a row number, it outlasts other removals."""
    return hashlib.sha256(demo.states.tobytes() + demo.actions.tobytes()).hexdigest()[:8]


def describe(demo: Demonstration) -> str:
    """One line with a stored demonstration's ID, name and origin."""
    origin = f"from {demo.origin.path}, added {demo.origin.added}" if demo.origin else "origin not recorded"
    return f"{identify(demo)}  {demo.name}  {origin}"


def select(
    demonstrations: Sequence[Demonstration], names: Sequence[str], sources: Sequence[Path], tasks: Sequence[str]
) -> set[int]:
    """The indices of the demonstrations that have one of the `tasks`, one of the `sources` and one of the `names`.

    An empty list does not narrow the choice. Raises ConfigError for a value that matches nothing, and for a name
    that matches several.
    """
    chosen = dict(enumerate(demonstrations))
    if tasks:
        chosen = {index: chosen[index] for task in tasks for index in _of_task(chosen, task)}
    if sources:
        among = " of that task" if tasks else ""
        chosen = {index: chosen[index] for source in sources for index in _from_source(chosen, source, among)}
    if names:
        among = " of that task or source" if tasks or sources else ""
        return {_named(chosen, name, among) for name in names}
    return set(chosen)


def without(model: Model, indices: set[int]) -> Model:
    """The model less the demonstrations at these indices. Raises DataError if the rest could not make a model."""
    kept = [demo for index, demo in enumerate(model.demonstrations) if index not in indices]
    remedy = "Remove fewer, or first add others with `r2a add`."
    if len(kept) < MIN_DEMONSTRATIONS:
        raise DataError(
            f"That would leave {len(kept)} demonstration(s), and a model needs {MIN_DEMONSTRATIONS}. {remedy}"
        )
    try:
        require_learnable(model.robot, kept)
    except DataError as error:
        raise DataError(f"That would leave demonstrations too short or too still to follow. {remedy}") from error
    return with_demonstrations(model, kept)


def _of_task(candidates: dict[int, Demonstration], task: str) -> list[int]:
    if indices := [index for index, demo in candidates.items() if normalize(demo.instruction) == normalize(task)]:
        return indices
    raise unknown("task", task, dict.fromkeys(demo.instruction for demo in candidates.values()))


def _from_source(candidates: dict[int, Demonstration], source: Path, among: str) -> list[int]:
    """Where no origin is recorded, the start of the name stands in for it."""
    resolved = source.expanduser().resolve()
    if indices := [
        index
        for index, demo in candidates.items()
        if (demo.origin.path.is_relative_to(resolved) if demo.origin else source in Path(demo.name).parents[:-1])
    ]:
        return indices
    known = {demo.origin.source if demo.origin else demo.name.partition("/")[0] for demo in candidates.values()}
    hint = suggestion(str(resolved), known) or suggestion(str(source), known)
    raise ConfigError(f"No demonstration{among} came from {source}.{hint} {_SEE_LIST}")


def _named(candidates: dict[int, Demonstration], name: str, among: str) -> int:
    """The one demonstration with this ID or name, or else with a name or an origin that ends so."""
    indices = [index for index, demo in candidates.items() if name in (demo.name, identify(demo))]
    indices = indices or [index for index, demo in candidates.items() if name in _endings(demo)]
    if not indices:
        hint = suggestion(name, {ending for demo in candidates.values() for ending in _endings(demo)})
        raise ConfigError(f"No demonstration{among} is named {name!r}.{hint} {_SEE_LIST}")
    if len(indices) > 1:
        lines = [f"{len(indices)} demonstrations are named {name!r}. Give the ID of one, or add --source or --task:"]
        lines += [describe(candidates[index]) for index in indices[:SHOWN]]
        lines += [f"and {len(indices) - SHOWN} more"] * (len(indices) > SHOWN)
        raise ConfigError("\n  ".join(lines))
    return indices[0]


def _endings(demo: Demonstration) -> set[str]:
    paths = [PurePosixPath(demo.name), *([demo.origin.path] if demo.origin else [])]
    return {str(PurePosixPath(*path.parts[start:])) for path in paths for start in range(len(path.parts))}
