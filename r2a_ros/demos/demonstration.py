"""The type that every reader gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from r2a_ros.arrays import Floats, Image

ImageSource = Callable[[Sequence[int]], Iterator[dict[str, Image]]]
"""Streams every camera's image for each of the given frame numbers, which rise."""


@dataclass(frozen=True)
class Demonstration:
    """One successful run, evenly sampled at `fps`, in the columns of the robot description.

    `states` is (T, len(robot.state)) and `actions` is (T, len(robot.action)), both finite float32.
    State t was measured before action t was sent. Actions are absolute targets.
    `images` is None when the run has none.
    """

    name: str
    instruction: str
    fps: float
    states: Floats
    actions: Floats
    images: ImageSource | None = None
