"""The methods that an evaluation compares: R2A, the baselines and the ablations, each as a pipeline for one episode."""

import copy
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.messages import Chunk, Match, Query
from r2a_ros.method.components import Components
from r2a_ros.method.layers import restore
from r2a_ros.method.retrieval import search
from r2a_ros.method.retrieval.model import RetrievalModel
from r2a_ros.method.retrieval.tuning import RETRIEVAL
from r2a_ros.method.tuning import GRIPPERS
from r2a_ros.parameters import CorrectionSettings, PolicySettings
from r2a_ros.pipeline.chain import Pipeline
from r2a_ros.pipeline.correction import CorrectedChunk, CorrectionStage
from r2a_ros.pipeline.policy import PolicyStage
from r2a_ros.pipeline.start import StartStage
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.robot.description import Robot
from r2a_ros.robot.planning import plan_path
from r2a_ros.training.report import nearest_segments

UNALIGNED = PolicySettings(align=False)
KNN_GATE, KNN_CHUNK_WEIGHT = 0.1, 1.0
"""The best pair on tuning seeds; see docs/benchmark.md."""


class NearestStart(StartStage):
    """A plain planned move to the nearest demonstrated start."""

    def _path_to_start(self, components: Components, match: Match | None, state: Floats, command: Floats) -> Floats:
        starts, joints = components.starts(match).poses, self.robot.action_index(self.robot.joints)
        nearest = starts[np.linalg.norm((starts - command)[:, joints], axis=1).argmin()]
        return plan_path(self.robot, command, nearest, self.fps)


class NoStart(StartStage):
    """Leaves the arms where they are."""

    def _path_to_start(self, components: Components, match: Match | None, state: Floats, command: Floats) -> Floats:
        return np.empty((0, len(self.robot.action)))


class NearestNeighbours(PolicyStage):
    """The policy, with each chunk blended with the nearest demonstrated segments by a constant gate."""

    def _reset(self, query: Query) -> None:
        super()._reset(query)
        self._history: deque[Floats] = deque(maxlen=round(RETRIEVAL.history_s * self.fps) + 1)

    def answer(self, query: Query, observation: Observation) -> Chunk:
        chunk = super().answer(query, observation)
        if query.warm_up or self.components is None or chunk.match is None:
            return chunk
        normalizer, history = self.components.normalizer, self._history
        history.extend(normalizer.from_states(query.states))
        past = np.array([[history[0]] * ((history.maxlen or 0) - len(history)) + list(history)])
        actions, seen = normalizer.from_actions(chunk.actions[None]), np.array([len(history) - 1])
        memory = np.full((1, RETRIEVAL.segments), -1)
        asked = search.RetrievalQuery(past, past, seen, actions, chunk.match.tasks[None], memory)
        segments = nearest_segments(self.components.retrieval.graph, asked, KNN_CHUNK_WEIGHT)[0]
        blended, joints = chunk.actions.copy(), normalizer.joint_columns
        blended[:, joints] += KNN_GATE * (normalizer.to_joints(segments) - blended[:, joints])
        return replace(chunk, actions=blended)


class PaperPolicy(PolicyStage):
    """The paper takes every instruction for its likeliest task."""

    def match(self, instruction: str) -> Match | None:
        match = super().match(instruction)
        return match and replace(match, familiarity=1.0)


class PaperCorrection(CorrectionStage):
    """The retriever and the gate as published, with the paper's two rules for long chunks.

    `query_period_s`, once set, replaces the command loop's.
    """

    STILL_QUERIES = 3
    STILL = 0.1
    """Arms are still if they move less than this, in `Normalizer.unit`, from one query to the next."""
    GRASP_STEPS, GRASP_QUERY_STEPS = 80, 10

    def __init__(self, components: Components) -> None:
        gate = restore(copy.deepcopy(components.retrieval.harmonizer), components.model.part("published"))
        published = _with_retrieval(components, replace(components.retrieval, harmonizer=gate))
        super().__init__(published, CorrectionSettings(retry=False, auto_end=False), bounded=False)
        self.query_period_s: float | None = None
        self._closed = np.ones(len(self.robot.grippers), bool)
        self._since_grasp, self._still = np.inf, 0

    def observe(self, query: Query) -> None:
        super().observe(query)
        self._commands = query.commands
        for closed in query.commands[:, self.robot.action_index(self.robot.grippers)] < GRIPPERS.closed_below:
            self._since_grasp = 0 if (closed & ~self._closed).any() else self._since_grasp + 1
            self._closed = closed
        self.query_period_s = self.GRASP_QUERY_STEPS / self.fps if self._since_grasp < self.GRASP_STEPS else None

    def answer(self, proposed: Chunk) -> CorrectedChunk:
        result, normalizer = super().answer(proposed), self.corrector.components.normalizer
        joints = normalizer.joint_columns
        # A pause that the retrieved demonstrations make too is no stall.
        commands, reference = self._commands[:, joints], result.correction.reference[:, joints]
        moved, shown = (
            np.linalg.norm(np.ptp(each, axis=0) * normalizer.weights) for each in (commands, reference[: len(commands)])
        )
        self._still = self._still + 1 if moved < self.STILL * normalizer.unit < shown else 0
        if self._still >= self.STILL_QUERIES:
            self._still = 0
            result.chunk.actions[:, joints] = commands[-1] + reference - reference[0]
        return result


@dataclass(frozen=True)
class ConstantGate(RetrievalModel):
    """The same reference, with one gate for every joint and step."""

    gate: float

    def __call__(self, query: search.RetrievalQuery) -> Any:
        retrieved = super().__call__(query)
        return replace(retrieved, gate=np.full_like(retrieved.gate, self.gate))


def _with_retrieval(components: Components, retrieval: RetrievalModel) -> Components:
    variant = copy.copy(components)
    variant.retrieval = retrieval
    return variant


def policy_alone(robot: Robot, policy: Policy) -> Pipeline:
    """No R2A, and no model."""
    return Pipeline(StartStage(robot, None), PolicyStage(robot, None, policy, UNALIGNED), None)


def _after_a_plain_move(components: Components, policy: Policy, stage: type[PolicyStage]) -> Pipeline:
    robot = components.robot
    return Pipeline(NearestStart(robot, components), stage(robot, components, policy, UNALIGNED), None)


def _paper(components: Components, policy: Policy) -> Pipeline:
    robot = components.robot
    stage = PaperPolicy(robot, components, policy, UNALIGNED)
    return Pipeline(StartStage(robot, components), stage, PaperCorrection(components))


def _r2a(
    components: Components, policy: Policy, start: type[StartStage] = StartStage, align: bool = True, **correction: Any
) -> Pipeline:
    robot = components.robot
    stage = PolicyStage(robot, components, policy, PolicySettings(align=align))
    return Pipeline(start(robot, components), stage, CorrectionStage(components, CorrectionSettings(**correction)))


def _constant_gate(components: Components, policy: Policy, gate: float) -> Pipeline:
    learned = components.retrieval
    constant = ConstantGate(learned.graph, learned.retriever, learned.harmonizer, gate)
    return _r2a(_with_retrieval(components, constant), policy)


CORRECTED: dict[str, Callable[[Components, Policy], Pipeline]] = {
    "start": partial(_after_a_plain_move, stage=PolicyStage),
    "knn": partial(_after_a_plain_move, stage=NearestNeighbours),
    "paper": _paper,
    "r2a": _r2a,
    "no_rectifier": partial(_r2a, start=NoStart),
    "no_alignment": partial(_r2a, align=False),
    "no_recovery": partial(_r2a, retry=False),
    "no_ending": partial(_r2a, auto_end=False),
    "no_blending": partial(_r2a, max_gate=0.0),
    "constant_gate": partial(_constant_gate, gate=KNN_GATE),
    "reference_alone": partial(_constant_gate, gate=1.0),
}
