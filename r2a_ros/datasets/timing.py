"""Puts episodes on one even clock, and cuts the waiting from their ends."""

from collections.abc import Sequence

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.datasets.recording import BadEpisodeError, check_shape

MIN_TRAVEL = 0.01
"""An episode in which no joint moves this far, in whatever units, is still."""
_IDLE_FRACTION = 0.01
_MARGIN_S = 0.25


def resample(values: Floats, times: Floats, fps: float) -> tuple[Floats, Indices]:
    """`values` (T, D) at even steps from the first of `times`, and the stored frame nearest to each step.

    The last step holds the last value.
    """
    steps = max(int(np.ceil((times[-1] - times[0]) * fps - 0.05)), 1) + 1
    check_shape(f"at {fps:g} Hz it", (steps, 1))
    position = np.interp(times[0] + np.arange(steps) / fps, times, np.arange(len(times)))
    position[[0, -1]] = 0, len(times) - 1
    nearest = np.rint(position).astype(np.intp)
    before = np.minimum(position.astype(np.intp), len(times) - 2)
    weight = (position - before)[:, None]
    return ((1 - weight) * values[before] + weight * values[before + 1]).astype(np.float32), nearest


def idle_tolerance(episodes: Sequence[Floats], joints: int) -> Floats:
    """How far each column may stray while idle, given episodes (T, D) of `joints` joints, then grippers.

    It is a fraction of the column's usual travel, raised for columns that hardly move and show mere noise.
    """
    travel = np.median([np.ptp(each[:, :joints], axis=0) for each in episodes], axis=0)
    opening = np.median([np.abs(each[:, joints:]).max(initial=MIN_TRAVEL) for each in episodes])
    grippers = episodes[0].shape[1] - joints
    return _IDLE_FRACTION * np.append(np.maximum(travel, travel.mean()), [opening] * grippers)


def active_span(values: Floats, tolerance: Floats, fps: float) -> slice:
    """The frames from just before `values` (T, D) leave their first row until just after they settle."""
    left_start = np.flatnonzero((np.abs(values - values[0]) > tolerance).any(axis=1))
    short_of_end = np.flatnonzero((np.abs(values - values[-1]) > tolerance).any(axis=1))
    if not len(left_start) or not len(short_of_end):
        raise BadEpisodeError("it is too still to learn from: it hardly moves, compared with the others")
    margin = int(np.ceil(_MARGIN_S * fps))
    first, last = sorted((left_start[0] - 1, short_of_end[-1] + 1))
    return slice(max(first - margin, 0), last + margin + 1)
