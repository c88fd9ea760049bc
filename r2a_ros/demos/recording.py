"""An episode as its file stores it, before it is fitted to a robot description."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from r2a_ros.arrays import Floats, Image
from r2a_ros.errors import DataError

MAX_FRAMES = 200_000
"""In one episode: over an hour at 50 Hz."""
MAX_COLUMNS = 512
MAX_PIXELS = 4096 * 4096

Camera = Callable[[Sequence[int]], Iterator[Image]]
"""Streams one camera's image for each of the given stored frame numbers, which never fall."""


class BadEpisodeError(DataError):
    """One episode is unusable; the others may be sound."""


@dataclass(frozen=True)
class Skipped:
    """An episode that was left out, and why."""

    name: str
    reason: str


@dataclass(frozen=True)
class Recording:
    """`states` (T, S) and `actions` (T, A) in the file's own columns. What it does not store is None or empty."""

    states: Floats
    actions: Floats | None
    instruction: str | None = None
    fps: float | None = None
    cameras: Mapping[str, Camera] = field(default_factory=dict)


def check_shape(what: str, shape: Sequence[int]) -> None:
    """Refuses a table that is not frames by columns, or is past the limits, before it is read."""
    if len(shape) != 2:
        raise BadEpisodeError(f"{what} has shape {tuple(shape)}, not frames by columns")
    if shape[0] > MAX_FRAMES or shape[1] > MAX_COLUMNS:
        raise BadEpisodeError(
            f"{what} has shape {tuple(shape)}, over the limit of {MAX_FRAMES:,} frames by {MAX_COLUMNS} columns"
        )
