"""Tells when a task has finished or stalled: the robot stands still for longer than its demonstrations ever do."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.messages import Reason
from r2a_ros.method.grippers import GraspSequence
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.tuning import MOTION
from r2a_ros.robot.description import Robot


@dataclass(frozen=True)
class PauseStatistics:
    """A robot is pausing while its normalized commands move less than `still_distance` in `MOTION.window_s`.

    No demonstration does so for over `longest_pause_s`.
    """

    still_distance: float
    longest_pause_s: float


def measure_pauses(normalizer: Normalizer, demonstrations: Sequence[Demonstration]) -> PauseStatistics:
    """How fast these demonstrations move, and how long they wait."""
    fps = demonstrations[0].fps
    window = max(round(MOTION.window_s * fps), 1)
    commands = [normalizer.from_actions(demo.actions).reshape(len(demo.actions), -1) for demo in demonstrations]
    distances = np.concatenate(
        [np.append(np.linalg.norm(each[window:] - each[:-window], axis=1), np.inf) for each in commands]
    )
    moved = distances[np.isfinite(distances)]
    still_distance = MOTION.still_share * float(np.median(moved)) if len(moved) else 0.0
    longest = np.diff(np.flatnonzero(distances >= still_distance), prepend=-1).max() - 1
    return PauseStatistics(still_distance, MOTION.window_s + longest / fps)


class TerminationDetector:
    """Follows one episode. Get one from `Components.termination`, `observe` at `fps`, and `judge` each chunk."""

    def __init__(
        self, robot: Robot, normalizer: Normalizer, fps: float, task: tuple[PauseStatistics, GraspSequence] | None
    ) -> None:
        self._robot, self._normalizer, self._fps, self._columns = robot, normalizer, fps, len(robot.action)
        self._pauses = task[0] if task else None
        self._sequence = task[1] if task else None
        self._measured: list[Floats] = []
        self._commanded: list[Floats] = []
        self._recent: deque[Floats] = deque(maxlen=max(round(MOTION.window_s * fps), 1) + 1)
        self._still_steps, self._passed_midway = 0, False

    def observe(self, states: Floats, commands: Floats) -> None:
        """Records the states (N, S) and commands (N, A) of the next control steps."""
        self._measured.append(states[:, self._robot.state_index(self._robot.grippers)])
        self._commanded.append(commands[:, self._robot.action_index(self._robot.grippers)])
        for positions in self._normalizer.from_actions(commands).reshape(len(commands), -1):
            self._recent.append(positions)
            self._still_steps = self._still_steps + 1 if self._is_near(self._recent[0]) else 0

    def judge(self, chunk: Floats, progress: float, confidence: float, empty_handed: bool = False) -> Reason | None:
        """FINISHED or STALLED if the robot has long been still and this chunk (H, D) would leave it so."""
        if self._pauses is None or self._sequence is None:
            return None
        if np.abs(chunk[:, self._columns :]).max(initial=0) > MOTION.base_still_speed:
            self._still_steps = 0
        confident = confidence >= MOTION.min_confidence
        self._passed_midway |= confident and MOTION.midway_progress[0] < progress < MOTION.midway_progress[1]
        at_end = confident and progress >= MOTION.finished_progress and self._passed_midway
        pause_s = self._pauses.longest_pause_s
        if self._still_steps and at_end and not empty_handed and self._has_grasped(self._sequence):
            verdict, needed_s = Reason.FINISHED, MOTION.finished_patience * pause_s
        else:
            verdict, needed_s = Reason.STALLED, max(MOTION.stalled_patience * pause_s, MOTION.min_stall_s)
        ahead = self._normalizer.from_actions(chunk[min(len(chunk), len(self._recent)) - 1]).ravel()
        return verdict if MOTION.window_s + self._still_steps / self._fps >= needed_s and self._is_near(ahead) else None

    def _has_grasped(self, sequence: GraspSequence) -> bool:
        return sequence.is_complete(np.concatenate(self._measured), np.concatenate(self._commanded))

    def _is_near(self, positions: Floats) -> bool:
        difference = positions - self._recent[-1]
        return bool(
            self._pauses
            and len(self._recent) == self._recent.maxlen
            and difference @ difference < self._pauses.still_distance**2
        )
