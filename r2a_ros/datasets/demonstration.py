"""The type that every reader gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from r2a_ros.arrays import Floats, Image

ImageSource = Callable[[Sequence[int]], Iterator[dict[str, Image]]]
"""Streams every camera's image for each of the given frame numbers, which rise."""


@dataclass(frozen=True)
class Origin:
    """Where a demonstration came from.

    `source` is the absolute path of the file or folder that was read, and `episode` the place within it, which is
    empty if the source is one episode. `added` is when it joined a model, in ISO 8601, and is empty until then.
    """

    source: str
    episode: str
    added: str = ""

    @property
    def path(self) -> PurePosixPath:
        """The source and the episode together."""
        return PurePosixPath(self.source, self.episode)


@dataclass(frozen=True)
class Demonstration:
    """One successful run, evenly sampled at `fps`, in the columns of the robot description.

    `states` is (T, len(robot.state)) and `actions` is (T, len(robot.action)), both finite float32.
    State t was measured before action t was sent. Actions are absolute targets.
    `images` is None when the run has none, and `origin` when that is unknown.
    """

    name: str
    instruction: str
    fps: float
    states: Floats
    actions: Floats
    images: ImageSource | None = None
    origin: Origin | None = None
