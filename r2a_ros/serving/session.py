"""Follows one client's robot from its occasional observations, and answers them with corrected chunks.

Neither protocol says when an episode starts, how much of a chunk was executed, or what happened in between.
All three are worked out here, by comparing each state with the chunk that was sent before it.
"""

import logging
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.errors import PolicyError
from r2a_ros.method.alignment.aligner import Aligner
from r2a_ros.method.corrector import Corrector
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.robot.action_spaces import action_space
from r2a_ros.robot.ranges import PlausibleRange

# Shares of the diagonal of the box that holds all demonstrated joint positions.
JUMP = 0.08
"""An arm this far outside everything that the last chunk asked of it has been reset."""
ON_PATH = 0.01
"""The path to a start is never resumed further ahead of the arm than this."""
STEP_MEMORY = 0.9

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SessionSettings:
    """`state_range` (2, S) holds the least and greatest demonstrated states. `steps` is how many steps of each chunk
    the clients execute, or None to estimate it."""

    state_range: Floats
    steps: int | None = None
    rectify: bool = True


class Session:
    """The episodes of one robot. A request that fails leaves it ready for the same request again."""

    def __init__(
        self, name: str, policy: Policy, corrector: Corrector, settings: SessionSettings, aligner: Aligner | None = None
    ) -> None:
        robot, self._aligner = corrector.robot, aligner
        self._name, self._policy, self._corrector, self._settings = name, policy, corrector, settings
        self._measured, self._commanded = robot.state_index(robot.joints), robot.action_index(robot.joints)
        weights = action_space(robot).weights
        self._scale = weights / np.linalg.norm(np.ptp(settings.state_range[:, self._measured], axis=0) * weights)
        self._robot, self._range = robot, PlausibleRange(robot, settings.state_range)
        self._instruction = ""
        self._state: Floats = np.empty(0)
        self._sent: Floats = np.empty(0)
        self._path: Floats = np.empty(0)
        self._along = 0
        self._misfit: Floats = np.empty(0)

    def answer(self, observation: Observation) -> Floats:
        """Absolute targets (H, D): the way to a demonstrated start first, and corrected chunks after it."""
        state = observation.state
        if problem := self._range.violation(self._robot.state, state[None]):
            raise PolicyError(f"The state {problem}. Set `state_units` in the client config.")
        if not len(self._sent) or self._has_jumped(state):
            self._begin(observation)
        was_rectifying = self._along < len(self._path)
        if was_rectifying:
            self._policy.reset()
        starts = was_rectifying or not len(self._sent) or observation.instruction != self._instruction
        if self._aligner and starts:
            self._aligner.reset(observation.instruction)
        # Even on the way to the start: that warms the policy up and gives the shape that the client expects.
        chunk = self._policy.infer(self._aligner.align(observation) if self._aligner else observation)
        if problem := self._range.violation((self._robot.action + self._robot.base)[: chunk.shape[1]], chunk):
            raise PolicyError(f"The policy's chunk {problem}. Set `action_units` in the policy config.")

        steps = self._executed_steps(state)
        if was_rectifying and steps:
            self._advance_along_path(state, steps)
        if self._along < len(self._path):
            sent = np.zeros_like(chunk)
            ahead = self._along + np.arange(len(chunk))
            sent[:, : self._path.shape[1]] = self._path.take(ahead, axis=0, mode="clip")
        else:
            if starts:
                self._corrector.reset(observation.instruction)
                self._corrector.observe(state, self._sent[steps - 1] if steps else None)
            else:
                self._observe_since(state, steps)
            sent = self._corrector.correct(chunk).actions
        self._instruction, self._state, self._sent = observation.instruction, state, sent
        return sent

    def _begin(self, observation: Observation) -> None:
        self._sent = self._path = np.empty(0)
        self._along = 0
        self._corrector.reset(observation.instruction)
        # A client that reconnects in mid-task carries on. Taken to the start, its policy would let go there.
        holding = self._corrector.holds_something(observation.state)
        if self._settings.rectify and not holding:
            self._path = self._corrector.rectify(observation.state)
        self._policy.reset()
        move = f", after {len(self._path)} steps to a demonstrated start" if len(self._path) else ""
        move = ", from where it is, since a gripper may hold something" if holding else move
        _log.info("%s: new episode of %r%s", self._name, observation.instruction, move)

    def _has_jumped(self, state: Floats) -> bool:
        visited = np.vstack([self._state[self._measured], self._sent[:, self._commanded]])
        joints = state[self._measured]
        outside = joints - np.clip(joints, visited.min(axis=0), visited.max(axis=0))
        return bool(np.linalg.norm(outside * self._scale) > JUMP)

    def _distances(self, state: Floats, targets: Floats) -> Floats:
        return np.linalg.norm((targets[:, self._commanded] - state[self._measured]) * self._scale, axis=1)

    def _executed_steps(self, state: Floats) -> int:
        """How much of the last chunk has been executed; none if the client has only asked again."""
        if not len(self._sent) or np.array_equal(state, self._state):
            return 0
        if self._settings.steps:
            return min(self._settings.steps, len(self._sent))
        # A still arm fits every step alike. Clients keep their habit, so earlier chunks decide then.
        earlier = self._misfit if len(self._misfit) == len(self._sent) else 0
        self._misfit = STEP_MEMORY * earlier + self._distances(state, self._sent) ** 2
        return int(self._misfit.argmin()) + 1

    def _advance_along_path(self, state: Floats, steps: int) -> None:
        """By `steps`, but held to the measured pose, so that an arm that lags is never sent leaping ahead."""
        distances = self._distances(state, self._path[: self._along + len(self._sent)])
        furthest = np.flatnonzero(distances <= distances.min() + ON_PATH)[-1]
        self._along = max(self._along, int(np.clip(self._along + steps, distances.argmin() + 1, furthest + 1)))

    def _observe_since(self, state: Floats, steps: int) -> None:
        """Rebuilds the unseen steps: joints follow their commands, bent to end at the measured `state`."""
        if not steps:
            return
        commands = self._sent[:steps]
        share = np.arange(1, steps + 1)[:, None] / steps
        states = self._state + share * (state - self._state)
        joints = commands[:, self._commanded]
        states[:, self._measured] = joints + share * (state[self._measured] - joints[-1])
        for between, command in zip(states, commands, strict=True):
            self._corrector.observe(between, command)
