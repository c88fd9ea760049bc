"""The unit-free positions that the method works in, whatever the robot's columns and units."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.robot.action_spaces import action_space
from r2a_ros.robot.description import Robot


class Normalizer:
    """Converts states and actions to normalized positions (..., arms, joints + grippers).

        joint = value * weight / unit
        gripper = value / travel

    `weights` (len(robot.joints),) are the action space's, and put an end effector's metres and radians on one scale. A
    model that stores none has all ones. An arm with fewer joints or grippers than another is padded with zeros.
    """

    def __init__(self, robot: Robot, unit: Floats, travel: Floats, weights: Floats | None = None) -> None:
        self.unit = float(unit)
        self.travel = float(travel)
        self.weights = np.ones(len(robot.joints)) if weights is None else np.asarray(weights, float)
        self.joint_units = self.unit / self.weights
        """One unit (len(robot.joints),) in each joint's own measure, such as metres or radians."""
        self.arms = len(robot.arms)
        self.joints = max(len(arm.joints) for arm in robot.arms)
        width = self.joints + max(1, *(len(arm.grippers) for arm in robot.arms))
        self._scale = np.zeros((self.arms, width), np.float32)
        for scale, arm in zip(self._scale, robot.arms, strict=True):
            scale[: len(arm.joints)] = self.weights[[robot.joints.index(name) for name in arm.joints]] / self.unit
            scale[self.joints : self.joints + len(arm.grippers)] = 1 / self.travel
        self.used = self._scale > 0
        """Which entries (arms, joints + grippers) are not padding."""
        self._joint_entries = np.flatnonzero(self.used[:, : self.joints])
        self.joint_columns = robot.action_index(robot.joints)
        self._state_columns = self._columns(robot, robot.state_index)
        self._action_width = len(robot.action)
        self._action_columns = self._columns(robot, robot.action_index)

    def _columns(self, robot: Robot, index: Callable[[Iterable[str]], Indices]) -> Indices:
        columns = np.zeros(self.used.shape, np.intp)
        columns[self.used] = index(name for arm in robot.arms for name in arm.joints + arm.grippers)
        return columns

    def from_states(self, states: Floats) -> Floats:
        """Normalized positions from states (..., len(robot.state))."""
        return np.multiply(states.take(self._state_columns, -1), self._scale, dtype=np.float32)

    def from_actions(self, actions: Floats) -> Floats:
        """Normalized positions from actions (..., len(robot.action) or more)."""
        return np.multiply(actions.take(self._action_columns, -1), self._scale, dtype=np.float32)

    def to_actions(self, positions: Floats) -> Floats:
        """The inverse of `from_actions`. Columns that belong to no arm are 0."""
        actions = np.zeros((*positions.shape[:-2], self._action_width), np.float32)
        actions[..., self._action_columns[self.used]] = positions[..., self.used] / self._scale[self.used]
        return actions

    def flatten(self, joints: Floats) -> Floats:
        """Values (..., arms, joints) in the order of `robot.joints`, without padding."""
        return joints.reshape(*joints.shape[:-2], -1).take(self._joint_entries, -1)

    def to_joints(self, joints: Floats) -> Floats:
        """Normalized joints (..., arms, joints) as (..., len(robot.joints)), in the robot's units."""
        return self.flatten(joints) * self.joint_units.astype(joints.dtype)


def measure_scales(robot: Robot, demonstrations: Sequence[Demonstration]) -> dict[str, Floats]:
    """The `unit` and `travel` of `Normalizer`, and its `weights` unless all are 1.

    `unit` is the root mean variance of the weighted joints. One serves them all, so that the noise of a joint or an arm
    that hardly moves is not magnified. `travel` is the widest range of a gripper's commands.
    """
    actions = np.concatenate([demo.actions for demo in demonstrations]).astype(np.float64)
    weights = action_space(robot).weights
    unit = np.sqrt((actions[:, robot.action_index(robot.joints)] * weights).var(0).mean())
    travel = np.ptp(actions[:, robot.action_index(robot.grippers)], axis=0).max(initial=0)
    scales = {"unit": np.array(unit, np.float32), "travel": np.array(travel or 1, np.float32)}
    return scales if (weights == 1).all() else scales | {"weights": weights}
