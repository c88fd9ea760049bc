"""What the three stages share: their model, their report, and how they follow episodes and answer."""

from typing import ClassVar

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.config import Settings
from r2a_ros.messages import EXACT_FAILURES, Chunk, PathQuery, Query, Source
from r2a_ros.method.components import Components
from r2a_ros.recording.configuration import StageReport
from r2a_ros.robot.description import Robot

Request = Query | PathQuery | Chunk
"""Anything that a stage answers, echoing its episode and stamp."""


class Stage:
    """One part of the pipeline, for one robot and in one thread. There are no `components` with R2A off.

    `fps` is the demonstrations' rate. Creating a stage does its slow set-up. It starts afresh by itself with each
    episode, and again after that episode's warm-up, which so leaves no trace.
    """

    source: ClassVar[Source]

    def __init__(self, robot: Robot, components: Components | None, settings: Settings | None = None) -> None:
        self.robot, self.components, self._settings = robot, components, settings
        self.fps = components.fps if components else robot.fps
        self._run: tuple[int, bool] | None = None

    @property
    def report(self) -> StageReport:
        """What this stage runs with."""
        model = {"model": self.components.path, "model_hash": self.components.hash} if self.components else {}
        return StageReport.model_validate(model | {"settings": self._settings.model_dump() if self._settings else {}})

    def _follow(self, query: Query) -> None:
        """Calls `_reset` at the first query of a warm-up, and of what follows one. One that fails is retried."""
        if self._run != (run := (query.episode, query.warm_up)):
            self._reset(query)
            self._run = run

    def _reset(self, query: Query) -> None:
        """Forgets the last run."""

    def _chunk(self, request: Request, actions: Floats, period_s: float) -> Chunk:
        names = (self.robot.action + self.robot.base)[: actions.shape[1]]
        return Chunk(request.episode, request.stamp, self.source, actions, period_s, names)


def failure(source: Source, request: Request, error: Exception, text: str = "") -> Chunk:
    """The answer that tells the command loop of a stage's error, in the error's own words unless others are given."""
    verdict = EXACT_FAILURES[type(error)].value if type(error) in EXACT_FAILURES else ""
    return Chunk(request.episode, request.stamp, source, np.empty((0, 0)), 0.0, (), text or str(error), verdict)
