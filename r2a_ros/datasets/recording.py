"""An episode as its file stores it, before it is fitted to a robot description."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from r2a_ros.arrays import Floats, Image
from r2a_ros.errors import DataError, R2AError

MAX_FRAMES = 200_000
"""In one episode: over an hour at 50 Hz."""
MAX_COLUMNS = 512
MAX_VALUES = 250_000_000
"""States and actions of one source: a gigabyte."""
MAX_GAP_S = 0.5
_MAX_MAGNITUDE = 1e10

Camera = Callable[[Sequence[int]], Iterator[Image]]
"""Streams one camera's image for each of the given stored frame numbers, which never fall."""

T = TypeVar("T")


class BadEpisodeError(DataError):
    """One episode is unusable; the others may be sound."""


@dataclass(frozen=True)
class Skipped:
    """An episode that was left out, and why."""

    name: str
    reason: str


@dataclass(frozen=True)
class Recording:
    """`states` (T, S) and `actions` (T, A) in the file's own columns. What it lacks is None or empty.

    `times` (T,) is in seconds, and None for frames that are evenly spaced. `aliases` holds other names
    for `cameras`. `right_first` is a reason to think that the right arm's columns come first.
    With `observed_after`, state t was measured after action t, not before it.
    """

    name: str
    format: str
    states: Floats
    actions: Floats | None
    state_names: tuple[str, ...] = ()
    action_names: tuple[str, ...] = ()
    instruction: str | None = None
    fps: float | None = None
    times: Floats | None = None
    cameras: Mapping[str, Camera] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    right_first: str | None = None
    observed_after: bool = False
    failed: bool = False
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        frames = len(self.states)
        if frames < 2:
            raise BadEpisodeError("it has fewer than two frames")
        for what, values in (("state", self.states), ("action", self.actions), ("timestamp", self.times)):
            if values is None:
                continue
            if len(values) != frames:
                raise BadEpisodeError(f"it has {frames} states but {len(values)} {what}s")
            if len(wild := np.argwhere(~(np.abs(values) < _MAX_MAGNITUDE))):
                raise BadEpisodeError(f"the {what} of frame {wild[0, 0]} is not finite, or is absurdly large")
        if self.fps is not None and not 1 <= self.fps <= 1000:
            raise BadEpisodeError(f"its rate, {self.fps:g} Hz, is outside 1 to 1,000 Hz")
        if self.times is not None:
            steps = np.diff(self.times)
            if steps.min() < 0 or not steps.any():
                raise BadEpisodeError("its timestamps do not rise")
            if steps.max() > MAX_GAP_S:
                raise BadEpisodeError(f"it has a gap of {steps.max():.1f} s, over the limit of {MAX_GAP_S} s")


def check_shape(what: str, shape: Sequence[int]) -> None:
    """Refuses a table that is not frames by columns, or is past the limits, before it is read."""
    if len(shape) != 2:
        raise BadEpisodeError(f"{what} has shape {tuple(shape)}, not frames by columns")
    if shape[0] > MAX_FRAMES or shape[1] > MAX_COLUMNS:
        limit = f"{MAX_FRAMES:,} frames by {MAX_COLUMNS} columns"
        raise BadEpisodeError(f"{what} is {shape[0]:,} by {shape[1]:,}, over the limit of {limit}")


def attempt(name: str, read: Callable[..., T], *arguments: object) -> T | Skipped:
    """What `read` gives, or the reason why one damaged file or episode could not be read."""
    try:
        return read(*arguments)
    except BadEpisodeError as error:
        return Skipped(name, str(error))
    except R2AError:
        raise
    except Exception as error:  # The parsers underneath have no common error for a damaged file.
        return Skipped(name, f"it is damaged or unreadable ({type(error).__name__}: {error})")
