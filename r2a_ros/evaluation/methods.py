"""The methods that an evaluation compares. Each instance follows one episode."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.messages import Mode, PathQuery, Query, Reason
from r2a_ros.method.alignment.aligner import Aligner
from r2a_ros.method.corrector import Corrector
from r2a_ros.method.recovery.grasps import CLOSING
from r2a_ros.method.retrieval import search
from r2a_ros.pipeline.correction import Follower, find_path
from r2a_ros.policies.policy import Observation
from r2a_ros.robot.description import Robot
from r2a_ros.robot.planning import plan_path
from r2a_ros.training.report import nearest_segments


@dataclass(frozen=True)
class Parts:
    """What one model folder gives."""

    corrector: Corrector
    aligner: Aligner

    @classmethod
    def load(cls, path: Path, robot: Robot) -> "Parts":
        """Raises ModelError."""
        return cls(Corrector.load(path, robot), Aligner.load(path))


class Method:
    """The policy alone. Once set, `query_period_s` replaces the command loop's, and `verdict` ends the episode."""

    mode = Mode.OFF
    query_period_s: float | None = None
    verdict: Reason | None = None

    def find_path(self, query: PathQuery) -> Floats:
        """The way to a start. Raises PlanningError."""
        raise NotImplementedError

    def show(self, query: Query, observation: Observation) -> Observation:
        """What the policy is given."""
        return observation

    def correct(self, query: Query, actions: Floats) -> Floats:
        """What is played in place of the policy's chunk."""
        return actions


class Start(Method):
    """A plain move to the nearest demonstrated start, and then the policy alone."""

    mode = Mode.CORRECT

    def __init__(self, parts: Parts) -> None:
        self._corrector, self._robot = parts.corrector, parts.corrector.robot
        self._joints = self._robot.action_index(self._robot.joints)

    def find_path(self, query: PathQuery) -> Floats:
        self._corrector.reset(query.instruction)
        starts = self._corrector.starts
        nearest = starts[np.linalg.norm((starts - query.command)[:, self._joints], axis=1).argmin()]
        return plan_path(self._robot, query.command, nearest, self._robot.fps)


class Neighbours(Start):
    """That move, and then nearest-neighbour retrieval with a constant gate. Nothing is learned."""

    GATE, CHUNK_WEIGHT = 0.1, 1.0
    """The best pair on tuning seeds; see docs/benchmark.md."""

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._graph = parts.corrector.graph
        self._span = self._graph.steps(search.HISTORY_S) + 1
        self._history: deque[Floats] = deque(maxlen=self._span)

    def correct(self, query: Query, actions: Floats) -> Floats:
        if query.warm_up:
            return actions
        normalizer, tasks = self._graph.normalizer, self._corrector.match.tasks
        self._history.extend(normalizer.from_states(query.states))
        past = np.array([[self._history[0]] * (self._span - len(self._history)) + list(self._history)])
        chunk, seen = normalizer.from_actions(actions[None]), np.array([len(self._history) - 1])
        asked = search.RetrievalQuery(past, past, seen, chunk, tasks[None], np.full((1, search.RETRIEVED), -1))
        reference = normalizer.flatten(nearest_segments(self._graph, asked, self.CHUNK_WEIGHT)[0]) * normalizer.unit
        blended = actions.copy()
        blended[:, self._joints] += self.GATE * (reference - actions[:, self._joints])
        return blended


class R2A(Start):
    """Our default, through the objects that the nodes use. The options leave a part out."""

    def __init__(
        self, parts: Parts, rectify: bool = True, align: bool = True, retry: bool = True, end: bool = True
    ) -> None:
        super().__init__(parts)
        self._rectify, self._aligner = rectify, parts.aligner if align else None
        self._follower = Follower(parts.corrector, retry, end)

    def find_path(self, query: PathQuery) -> Floats:
        if not self._rectify:
            return np.empty((0, len(self._robot.action)))
        return find_path(
            self._robot, self._robot.fps, self._corrector, query.goal, query.instruction, query.state, query.command
        )

    def show(self, query: Query, observation: Observation) -> Observation:
        if self._aligner and query.warm_up:
            self._aligner.reset(query.instruction)
        elif self._aligner:
            return self._aligner.align(observation)
        return observation

    def correct(self, query: Query, actions: Floats) -> Floats:
        self._follower.observe(query.episode, query.warm_up, query.instruction, query.states, query.commands)
        actions, self._correction = self._follower.correct(actions, 1 / self._robot.fps)
        self.verdict = self._follower.verdict
        return actions


class Paper(R2A):
    """The rectifier, the retriever and the gate as published, with the paper's two rules for long chunks."""

    STILL_QUERIES = 3
    STILL = 0.1
    """Arms are still if they move less than this, in `Normalizer.unit`, from one query to the next."""
    GRASP_STEPS, GRASP_QUERY_STEPS = 80, 10

    def __init__(self, parts: Parts) -> None:
        super().__init__(replace(parts, corrector=parts.corrector.as_published()), align=False, retry=False, end=False)
        self._grippers = self._robot.action_index(self._robot.grippers)
        self._closed = np.ones(len(self._grippers), bool)
        self._since_grasp, self._still = np.inf, 0

    def correct(self, query: Query, actions: Floats) -> Floats:
        actions = super().correct(query, actions)
        for closed in query.commands[:, self._grippers] < CLOSING:
            self._since_grasp = 0 if (closed & ~self._closed).any() else self._since_grasp + 1
            self._closed = closed
        grasping = self._since_grasp < self.GRASP_STEPS
        self.query_period_s = self.GRASP_QUERY_STEPS / self._robot.fps if grasping else None

        # A pause that the retrieved demonstrations make too is no stall.
        steps, reference = len(query.commands), self._correction.reference[:, self._joints]
        moved, shown = (np.linalg.norm(np.ptp(x, axis=0)) for x in (query.commands[:, self._joints], reference[:steps]))
        self._still = self._still + 1 if moved < self.STILL * self._corrector.graph.normalizer.unit < shown else 0
        if self._still >= self.STILL_QUERIES:
            self._still = 0
            actions[:, self._joints] = query.commands[-1, self._joints] + reference - reference[0]
        return actions


def _with_gate(gate: float, parts: Parts) -> R2A:
    return R2A(replace(parts, corrector=parts.corrector.with_constant_gate(gate)))


CORRECTED: dict[str, Callable[[Parts], Method]] = {
    "start": Start,
    "knn": Neighbours,
    "paper": Paper,
    "r2a": R2A,
    "no_rectifier": partial(R2A, rectify=False),
    "no_alignment": partial(R2A, align=False),
    "no_recovery": partial(R2A, retry=False),
    "no_ending": partial(R2A, end=False),
    "no_blending": partial(_with_gate, 0.0),
    "constant_gate": partial(_with_gate, Neighbours.GATE),
    "reference_alone": partial(_with_gate, 1.0),
}
