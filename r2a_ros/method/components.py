"""Builds the parts of the method from a stored model, each when it is first used.

A process therefore imports only the libraries of the parts that it runs. Nothing here changes during an episode, so
any number of robots and stages can share one `Components`.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.messages import Match
from r2a_ros.method.alignment.aligner import Aligner
from r2a_ros.method.authority import Authority
from r2a_ros.method.grippers import GraspSequence, GripDetector
from r2a_ros.method.instructions import InstructionMatcher, number_tasks
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.recovery.grasps import DemonstratedGrasps, find_grasps
from r2a_ros.method.recovery.retry import Recovery
from r2a_ros.method.recovery.tuning import RECOVERY
from r2a_ros.method.starts import Starts
from r2a_ros.method.store.folder import Model, read_model, read_version
from r2a_ros.method.termination import PauseStatistics, TerminationDetector, measure_pauses
from r2a_ros.method.tuning import INSTRUCTIONS
from r2a_ros.robot.description import Robot
from r2a_ros.robot.ranges import PlausibleRange

if TYPE_CHECKING:
    from r2a_ros.method.rectifier import Rectifier
    from r2a_ros.method.retrieval.model import RetrievalModel


class TaskStatistics:
    """What some demonstrations, usually those of one task, have in common."""

    def __init__(self, robot: Robot, normalizer: Normalizer, demonstrations: Sequence[Demonstration]) -> None:
        self._robot, self._normalizer, self._demonstrations = robot, normalizer, demonstrations

    @cached_property
    def starts(self) -> Starts:
        """Where they begin."""
        return Starts(self._robot, self._demonstrations, self._normalizer)

    @cached_property
    def authority(self) -> Authority:
        """The bound on corrections that follows from their speeds."""
        return Authority(self._robot, self._demonstrations)

    @cached_property
    def grasps(self) -> list[DemonstratedGrasps]:
        """Where and how they grasp."""
        return find_grasps(self._robot, self._demonstrations)

    @cached_property
    def completion(self) -> tuple[PauseStatistics, GraspSequence]:
        """How long they pause, and which grasps and releases they have made by the end."""
        sequence = GraspSequence(self._robot, self._demonstrations, self._normalizer.travel)
        return measure_pauses(self._normalizer, self._demonstrations), sequence


class Components:
    """One model, for one robot. `path` and `hash` say where it came from, and are empty for one made in memory."""

    def __init__(self, model: Model, robot: Robot | None = None, path: str = "", model_hash: str = "") -> None:
        self.model, self.robot, self.path, self.hash = model, robot or model.robot, path, model_hash
        self.fps = model.demonstrations[0].fps
        self.instructions, self._tasks = number_tasks([demo.instruction for demo in model.demonstrations])
        self.normalizer = Normalizer(self.robot, **model.part("scales"))
        self.matcher = InstructionMatcher(self.instructions)
        self._statistics: dict[int | None, TaskStatistics] = {}

    @classmethod
    def load(cls, path: str | Path, robot: Robot | None = None, model_hash: str = "") -> "Components":
        """Reads a folder's current model, or the version with that hash. Raises ModelError.

        A given `robot` supplies the geometry for planning.
        """
        manifest, model = read_version(path, model_hash) if model_hash else read_model(path)
        if robot:
            manifest.require_robot(robot)
        return cls(model, robot, str(Path(path).expanduser().absolute()), manifest.hash)

    @cached_property
    def retrieval(self) -> "RetrievalModel":
        """The graph and its two networks. Imports torch and PyTorch Geometric."""
        from r2a_ros.method.retrieval.model import RetrievalModel

        return RetrievalModel.restore(self.model, self._tasks, self.normalizer)

    @cached_property
    def rectifier(self) -> "Rectifier":
        """The diffusion model and planner for the move to a start. Imports torch and diffusers."""
        from r2a_ros.method.rectifier import Rectifier

        return Rectifier(self.robot, self.fps, self.normalizer, self.model.part("denoiser"))

    @cached_property
    def aligner(self) -> Aligner:
        """An aligner with no episode, to be forked."""
        return Aligner(self.model)

    @cached_property
    def state_range(self) -> Floats:
        """The least and greatest demonstrated states (2, S)."""
        states = np.concatenate([demo.states for demo in self.model.demonstrations])
        return np.array([states.min(0), states.max(0)], float)

    @cached_property
    def plausible(self) -> PlausibleRange:
        """What a state or an action of this robot can be."""
        return PlausibleRange(self.robot, self.state_range)

    @cached_property
    def _grip_detector(self) -> GripDetector:
        return GripDetector(self.robot, self.model.demonstrations, self.normalizer.travel)

    def statistics(self, task: int | None) -> TaskStatistics:
        """Those of the task with this number, or of all demonstrations."""
        if task not in self._statistics:
            numbered = zip(self._tasks.tolist(), self.model.demonstrations, strict=True)
            chosen = [demo for number, demo in numbered if task in (None, number)]
            self._statistics[task] = TaskStatistics(self.robot, self.normalizer, chosen)
        return self._statistics[task]

    def starts(self, match: Match | None) -> Starts:
        """The starts of the matched task; all, if the instruction is unknown."""
        return self.statistics(match.likeliest if match and match.familiarity else None).starts

    def grips(self, match: Match | None, state: Floats, command: Floats | None = None) -> Floats:
        """The command (G,) that keeps each gripper's possible load, or NaN for one that is surely free to move."""
        columns = self.robot.action_index(self.robot.grippers)
        measured = state[self.robot.state_index(self.robot.grippers)]
        sent = None if command is None else command[columns]
        return self._grip_detector.grips(measured, sent, self.starts(match).poses[:, columns])

    def start_path(self, match: Match | None, state: Floats, command: Floats | None = None) -> Floats:
        """Actions (N, A) at `fps` that lead to a familiar start, and keep any grip. Raises PlanningError."""
        return self.rectifier.rectify(state, command, self.starts(match), self.grips(match, state, command))

    def recovery(self, match: Match, max_retries: int = RECOVERY.max_retries) -> Recovery:
        """A new monitor of one episode's missed grasps. It stands aside unless the task is surely known."""
        task = self._certain_task(match)
        return Recovery(self.robot, self.fps, task.grasps if task else [], max_retries)

    def termination(self, match: Match) -> TerminationDetector:
        """A new detector of one episode's end. It too stands aside unless the task is surely known."""
        task = self._certain_task(match)
        return TerminationDetector(self.robot, self.normalizer, self.fps, task.completion if task else None)

    def warm_up(self, retriever: bool = True, rectifier: bool = True) -> None:
        """Does now the slow set-up that the first correction, or the first start path, would do."""
        if retriever:
            self.retrieval.warm_up()
        if rectifier:
            starts = self.starts(None)
            self.rectifier.denoise(starts.mean, starts)
            self.grips(None, self.model.demonstrations[0].states[0])

    def _certain_task(self, match: Match) -> TaskStatistics | None:
        is_certain = min(match.familiarity, match.tasks[match.likeliest]) >= INSTRUCTIONS.min_certainty
        return self.statistics(match.likeliest) if is_certain else None
