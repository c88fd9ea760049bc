"""The interface through which `r2a eval` runs episodes, and the environments that it knows."""

import importlib
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from r2a_ros.arrays import Floats, Image
from r2a_ros.errors import ConfigError, unknown
from r2a_ros.robot.description import Robot

ENVIRONMENTS = {"aloha": "r2a_ros.sim.simulation:Simulation"}
"""Each one's class, which is imported only when it is chosen, since their libraries may clash."""


class Environment(ABC):
    """A simulated robot with tasks and shifts, stepped at `robot.fps` in the columns of `robot`.

    The same task, seed, shift and strength always give the same episode. Only `state` and the images may reach a
    method; the rest is for judging. Cameras give a frame every `camera_period` steps.
    """

    tasks: ClassVar[tuple[str, ...]]
    shifts: ClassVar[tuple[str, ...]]
    """`none` comes first."""
    strengths: ClassVar[tuple[int, ...]]
    camera_period: ClassVar[int] = 1
    robot: Robot

    @abstractmethod
    def reset(self, task: str, seed: int, shift: str = "none", strength: int = 3) -> str:
        """Starts an episode and returns its instruction. Raises ConfigError."""

    @abstractmethod
    def step(self, action: Floats) -> None:
        """Runs one period towards absolute targets (A,)."""

    @property
    @abstractmethod
    def state(self) -> Floats:
        """What the robot measures (S,)."""

    @property
    @abstractmethod
    def success(self) -> bool:
        """Whether the task is done."""

    @property
    @abstractmethod
    def failure(self) -> str:
        """A few words on how far an episode came that has not succeeded."""

    @abstractmethod
    def snapshot(self) -> Any:
        """This moment, cheaply, for `render` to draw later if a query needs it."""

    @abstractmethod
    def render(self, snapshot: Any = None) -> dict[str, Image]:
        """Every camera's image, now or at a snapshot."""

    @abstractmethod
    def close(self) -> None:
        """Frees the renderer."""


def environment_class(name: str) -> type[Environment]:
    """The environment of this name. Raises ConfigError if there is none, or if it is not installed."""
    if name not in ENVIRONMENTS:
        raise unknown("environment", name, ENVIRONMENTS)
    module, _, attribute = ENVIRONMENTS[name].partition(":")
    try:
        kind: type[Environment] = getattr(importlib.import_module(module), attribute)
    except ModuleNotFoundError as error:
        raise ConfigError(f"The simulation is not installed: it lacks {error.name}. Add the `sim` extra.") from None
    return kind
