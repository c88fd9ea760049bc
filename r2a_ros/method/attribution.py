"""Measures how much of an episode's arm motion was R2A's."""

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.robot.action_spaces import action_space
from r2a_ros.robot.description import Robot


class MotionShare:
    """The path length in joint space that R2A added, as a share of that and the policy's own, over the steps played."""

    def __init__(self, robot: Robot) -> None:
        self._columns, self._weights = robot.action_index(robot.joints), action_space(robot).weights
        self._played: Floats = np.zeros(2)
        self._planned: Floats = np.zeros((0, 2))

    @property
    def share(self) -> float:
        """From 0, for the policy alone or no motion at all, to 1."""
        total = self._played.sum()
        return float(self._played[1] / total) if total > 1e-9 else 0.0

    def plan(self, policy: Floats, added: Floats) -> None:
        """Takes the next chunk as the sum of the policy's part and R2A's, both (H, D)."""
        parts = np.stack([policy[:, self._columns], added[:, self._columns]], 1) * self._weights
        self._planned = np.linalg.norm(parts[1:] - parts[:-1], axis=2)

    def play(self, steps: int) -> None:
        """Counts that many more steps of the chunk as executed."""
        self._played = self._played + self._planned[:steps].sum(0)
        self._planned = self._planned[steps:]
