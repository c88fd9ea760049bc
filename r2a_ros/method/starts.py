"""Where an instruction's demonstrations begin, and whether a pose is like those."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.tuning import RECTIFIER
from r2a_ros.robot.description import Robot


def as_action(robot: Robot, state: Floats, others: Floats) -> Floats:
    """The action that holds `state`; columns that no state measures come from the action `others`."""
    measured = [name for name in robot.action if name in robot.state]
    action = np.array(others, float)
    action[..., robot.action_index(measured)] = state[..., robot.state_index(measured)]
    return action


class Starts:
    """The measured first poses of an instruction's demonstrations, as actions (N, len(robot.action)).

    The instruction reaches the denoiser as `condition`, the mean and spread of its starts. A task that is
    added later therefore needs no new weights.
    """

    def __init__(self, robot: Robot, demonstrations: Sequence[Demonstration], normalizer: Normalizer):
        states, actions = zip(*((demo.states[0], demo.actions[0]) for demo in demonstrations), strict=True)
        self.poses = as_action(robot, np.array(states), np.array(actions))
        self.joints = self.poses[:, normalizer.joint_columns]
        self.low, self.high = self.joints.min(0), self.joints.max(0)
        tolerance = RECTIFIER.joint_tolerance * normalizer.joint_units
        self.mean, self.spread = self.joints.mean(0), self.joints.std(0) + tolerance / 10
        self.condition = (np.stack([self.mean, self.spread]) / normalizer.joint_units).ravel()
        self._margin = self.joints.std(0) + tolerance

        self._weights = normalizer.weights
        self._tree = KDTree(self.joints * self._weights)
        spacings = np.ravel(self._tree.query(self._tree.data, [2])[0]) if len(self.joints) > 1 else np.zeros(1)
        self._radius = np.quantile(spacings, RECTIFIER.spacing_quantile) + RECTIFIER.joint_tolerance * normalizer.unit

    def nearest(self, joints: Floats, count: int) -> Floats:
        """Up to `count` start poses, nearest first to `joints` (len(robot.joints),) by weighted distance."""
        ranks = range(1, min(count, len(self.poses)) + 1)
        return self.poses[self._tree.query(joints * self._weights, ranks)[1]]

    def is_familiar(self, joints: Floats) -> bool:
        """Whether the joints are in the starts' range, and as near to one as they are to each other."""
        in_range = np.all(np.abs(joints - joints.clip(self.low, self.high)) <= self._margin)
        return bool(in_range and self._tree.query(joints * self._weights)[0] <= self._radius)
