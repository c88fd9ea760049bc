"""The interface that every frozen policy is used through."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from r2a_ros.arrays import Floats, Image


@dataclass(frozen=True)
class Observation:
    """What a policy sees: the state in the robot description's columns, and RGB images by camera name."""

    state: Floats
    images: Mapping[str, Image]
    instruction: str


class Policy(ABC):
    """A frozen policy. All conversion to and from its own conventions happens inside it."""

    @abstractmethod
    def infer(self, observation: Observation) -> Floats:
        """A chunk (H, D) of actions in the robot description's columns, with any base columns last.

        Step 0 is meant for the moment of the observation. Raises PolicyError.
        """

    def reset(self) -> None:  # noqa: B027
        """Starts an episode."""

    def close(self) -> None:  # noqa: B027
        """Releases connections and models."""
