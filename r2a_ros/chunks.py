"""Checks a chunk from outside before anything relies on it, and changes its rate."""

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.errors import BadChunkError
from r2a_ros.messages import Chunk
from r2a_ros.robot.description import Robot
from r2a_ros.robot.ranges import PlausibleRange

MAX_STEPS = 10_000
PERIOD_RANGE_S = (0.001, 1.0)


def checked_actions(
    chunk: Chunk, robot: Robot, may_be_empty: bool = False, plausible: PlausibleRange | None = None
) -> Floats:
    """The chunk's actions in the robot's columns, matched by name, with any base columns last. Raises BadChunkError."""
    layouts = [names for names in (robot.action, robot.action + robot.base) if sorted(names) == sorted(chunk.names)]
    shape = chunk.actions.shape
    if not layouts:
        problem = f"names the columns {list(chunk.names)[:40]}, but the robot has {list(robot.action)}"
    elif len(shape) != 2 or shape[1] != len(chunk.names) or not int(not may_be_empty) <= shape[0] <= MAX_STEPS:
        problem = f"has shape {shape}, not 1 to {MAX_STEPS} steps of {len(chunk.names)} values"
    elif not PERIOD_RANGE_S[0] <= chunk.period_s <= PERIOD_RANGE_S[1]:
        problem = f"has steps {chunk.period_s} s apart, not {PERIOD_RANGE_S[0]} to {PERIOD_RANGE_S[1]} s"
    elif not np.isfinite(chunk.actions).all():
        problem = "holds a value that is not finite"
    elif not (problem := (plausible or PlausibleRange(robot)).violation(chunk.names, chunk.actions)):
        return chunk.actions[:, [chunk.names.index(name) for name in layouts[0]]].astype(float)
    raise BadChunkError(
        f"The {chunk.source.value}'s chunk {problem}. Run `r2a check`, and set its units in the policy config."
    )


def interpolated(actions: Floats, positions: Floats) -> Floats:
    """The rows at fractional `positions`. The last row is held, and the first step is continued backwards."""
    last = len(actions) - 1
    positions = np.minimum(positions, last)
    index = np.maximum(positions, 0).astype(int)
    before = actions.take(index, 0)
    return before + (positions - index)[:, None] * (actions.take(index + 1, 0, mode="clip") - before)


def resampled(actions: Floats, stride: float, steps: int) -> Floats:
    """`steps` rows interpolated `stride` rows apart."""
    return interpolated(actions, np.arange(steps) * stride)
