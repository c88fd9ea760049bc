"""Tells when a task has finished or stalled: the robot stands still for longer than its demonstrations ever do."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.messages import Reason
from r2a_ros.method.authority import SPAN_S, STILL
from r2a_ros.method.grippers import GraspSequence
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.robot.description import Robot

AT_END = 0.9
SURE_PLACE = 0.5
"""The progress, and the confidence in it, from which a still robot has finished."""
MIDDLE = (0.35, 0.75)
"""It must also have been seen in between these. A robot that has gone astray may look as if it were at the end."""
STALL_S = 4.0
PATIENCE = {Reason.FINISHED: 1.5, Reason.STALLED: 3.0}
"""How many times the longest demonstrated pause must pass. A stall also takes STALL_S at least."""
BASE_STILL = 0.02
"""In m/s and rad/s."""


@dataclass(frozen=True)
class Pace:
    """A robot that moves less than `still` in SPAN_S is pausing, which no demonstration does for over `pause_s`."""

    still: float
    pause_s: float


def study_pace(normalizer: Normalizer, demonstrations: Sequence[Demonstration]) -> Pace:
    """How fast these demonstrations move, and how long they wait."""
    fps = demonstrations[0].fps
    span = max(round(SPAN_S * fps), 1)
    poses = [normalizer.from_actions(demo.actions).reshape(len(demo.actions), -1) for demo in demonstrations]
    distances = np.concatenate(
        [np.append(np.linalg.norm(each[span:] - each[:-span], axis=1), np.inf) for each in poses]
    )
    moved = distances[np.isfinite(distances)]
    still = STILL * float(np.median(moved)) if len(moved) else 0.0
    longest = np.diff(np.flatnonzero(distances >= still), prepend=-1).max() - 1
    return Pace(still, SPAN_S + longest / fps)


class TerminationDetector:
    """Follows one episode. Get one from `Corrector.ending`, `observe` at `fps`, and `judge` each chunk."""

    def __init__(
        self, robot: Robot, normalizer: Normalizer, fps: float, task: tuple[Pace, GraspSequence] | None
    ) -> None:
        self._robot, self._normalizer, self._fps, self._columns = robot, normalizer, fps, len(robot.action)
        self._pace, self._sequence = (task[0], task[1]) if task else (None, None)
        self._measured: list[Floats] = []
        self._sent: list[Floats] = []
        self._poses: deque[Floats] = deque(maxlen=max(round(SPAN_S * fps), 1) + 1)
        self._still_steps, self._came_through = 0, False

    def observe(self, states: Floats, commands: Floats) -> None:
        """Records the states (N, S) and commands (N, A) of the next control steps."""
        self._measured.append(states[:, self._robot.state_index(self._robot.grippers)])
        self._sent.append(commands[:, self._robot.action_index(self._robot.grippers)])
        for pose in self._normalizer.from_actions(commands).reshape(len(commands), -1):
            self._poses.append(pose)
            self._still_steps = self._still_steps + 1 if self._is_near(self._poses[0]) else 0

    def judge(self, chunk: Floats, progress: float, confidence: float, empty_handed: bool = False) -> Reason | None:
        """FINISHED or STALLED if the robot has long been still and this chunk (H, D) would leave it so."""
        if self._pace is None or self._sequence is None:
            return None
        if np.abs(chunk[:, self._columns :]).max(initial=0) > BASE_STILL:
            self._still_steps = 0
        sure = confidence >= SURE_PLACE
        self._came_through |= sure and MIDDLE[0] < progress < MIDDLE[1]
        at_end = self._still_steps and sure and progress >= AT_END and self._came_through and not empty_handed
        finished = at_end and self._sequence.is_complete(np.concatenate(self._measured), np.concatenate(self._sent))
        verdict = Reason.FINISHED if finished else Reason.STALLED
        needed_s = max(PATIENCE[verdict] * self._pace.pause_s, STALL_S * (verdict is Reason.STALLED))
        ahead = self._normalizer.from_actions(chunk[min(len(chunk), len(self._poses)) - 1]).ravel()
        return verdict if SPAN_S + self._still_steps / self._fps >= needed_s and self._is_near(ahead) else None

    def _is_near(self, pose: Floats) -> bool:
        gap = pose - self._poses[-1]
        return bool(self._pace and len(self._poses) == self._poses.maxlen and gap @ gap < self._pace.still**2)
