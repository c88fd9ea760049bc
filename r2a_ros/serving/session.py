"""Plays the command loop's part for one client's robot: occasional observations become the pipeline's queries."""

import logging
import time
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.chunks import resampled
from r2a_ros.errors import PolicyError
from r2a_ros.messages import Goal, Mode, PathQuery, Query
from r2a_ros.method.components import Components
from r2a_ros.parameters import CorrectionSettings, PolicySettings
from r2a_ros.pipeline.chain import Pipeline
from r2a_ros.pipeline.correction import CorrectionStage
from r2a_ros.pipeline.policy import PolicyStage
from r2a_ros.pipeline.start import StartStage
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.serving.client_motion import ClientMotion

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SessionSettings:
    """`steps` is how many steps of each chunk the clients execute, or None to estimate it."""

    steps: int | None = None
    rectify: bool = True
    policy: PolicySettings = PolicySettings()  # noqa: RUF009
    correction: CorrectionSettings = CorrectionSettings()  # noqa: RUF009


@dataclass(frozen=True)
class Reply:
    """Absolute targets (H, D), and what R2A has to say of them, by the names of r2a_msgs/Status."""

    actions: Floats
    status: dict[str, str | float]


class Session:
    """The episodes of one robot. A request that fails leaves it ready for the same request again."""

    def __init__(self, name: str, components: Components, policy: Policy, settings: SessionSettings) -> None:
        robot = components.robot
        self._name, self._components, self._rectify = name, components, settings.rectify
        self.pipeline = Pipeline(
            StartStage(robot, components),
            PolicyStage(robot, components, policy, settings.policy, watch_cameras=False),
            CorrectionStage(components, settings.correction),
        )
        self._stride = components.fps * self.pipeline.policy.period_s
        self.motion = ClientMotion(robot, components.state_range, settings.steps, self._stride)
        self._episode, self._instruction, self._is_first, self._verdict = 0, "", True, ""
        self._path: Floats = np.empty(0)
        self._along = 0

    def answer(self, observation: Observation) -> Reply:
        """The way to a demonstrated start first, and corrected chunks after it."""
        state = observation.state
        if problem := self._components.plausible.violation(self._components.robot.state, state[None]):
            raise PolicyError(f"The state {problem}. Set `state_units` in the client config.")
        if self.motion.has_jumped(state):
            self._begin(observation)
        elif observation.instruction != self._instruction:
            self._change_task(observation.instruction)

        steps = self.motion.executed_steps(state)
        along = self.motion.along(self._path, self._along, state, steps)
        # On the way to the start, the policy's answers warm it up and give the shape that the client expects.
        moving = along < len(self._path)
        history = self.motion.history(state, steps, self._is_first)
        query = Query(self._episode, time.monotonic(), self._instruction, Mode.CORRECT, moving, *history)
        if moving:
            actions = np.zeros_like(self.pipeline.policy.answer(query, observation).actions)
            actions[:, : self._path.shape[1]] = self._path.take(along + np.arange(len(actions)), 0, mode="clip")
            reply = Reply(actions, {"phase": "moving"})
        else:
            reply = self._correct(query, observation)
        self._along, self._is_first = along, moving
        self.motion.sent(state, reply.actions, steps)
        return reply

    def _correct(self, query: Query, observation: Observation) -> Reply:
        result = self.pipeline.answer(query, observation).corrected
        assert result
        if result.chunk.verdict not in ("", self._verdict):
            _log.info("%s: %s, with %.0f%% of the motion R2A's", self._name, result.chunk.verdict, 100 * result.share)
        self._verdict, correction = result.chunk.verdict, result.correction
        status: dict[str, str | float] = {
            "phase": "running",
            "reason": self._verdict,
            "progress": correction.progress,
            "confidence": correction.confidence,
            "gate": float(correction.gate.max()),
            "share": result.share,
            "retries": result.retries,
        }
        return Reply(result.chunk.actions, status)

    def _change_task(self, instruction: str) -> None:
        self._episode, self._instruction, self._is_first = self._episode + 1, instruction, True

    def _begin(self, observation: Observation) -> None:
        self._change_task(observation.instruction)
        self.motion.forget()
        self._path, self._along, move = np.empty(0), 0, ""
        match = self.pipeline.policy.match(observation.instruction)
        if np.isfinite(self._components.grips(match, observation.state)).any():
            # A client that reconnects in mid-task carries on. Taken to the start, its policy would let go there.
            move = ", from where it is, since a gripper may hold something"
        elif self._rectify:
            query = PathQuery(self._episode, 0.0, self._instruction, Goal.TASK, observation.state, np.empty(0))
            if len(path := self.pipeline.plan(query).actions):
                self._path = resampled(path, self._stride, int(np.ceil((len(path) - 1) / self._stride - 1e-6)) + 1)
                move = f", after {len(self._path)} steps to a demonstrated start"
        _log.info("%s: new episode of %r%s", self._name, observation.instruction, move)
