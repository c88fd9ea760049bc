"""The unit-free poses that the method works in, whatever the robot's columns and units."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.robot.description import Robot


class Normalizer:
    """Converts states and actions to poses of shape (..., arms, joints + grippers).

    Joints are divided by `unit`, their typical spread over the demonstrations, and grippers by their
    `travel`. An arm with fewer joints or grippers than another is padded with zeros.
    """

    def __init__(self, robot: Robot, unit: Floats, travel: Floats) -> None:
        self.unit = float(unit)
        self.travel = float(travel)
        self.arms = len(robot.arms)
        self.joints = max(len(arm.joints) for arm in robot.arms)
        width = self.joints + max(1, *(len(arm.grippers) for arm in robot.arms))
        self._scale = np.zeros((self.arms, width), np.float32)
        for scale, arm in zip(self._scale, robot.arms, strict=True):
            scale[: len(arm.joints)] = 1 / self.unit
            scale[self.joints : self.joints + len(arm.grippers)] = 1 / self.travel
        self.used = self._scale > 0
        """Which entries of a pose are not padding."""
        self.joint_columns = robot.action_index(robot.joints)
        self._state_columns = self._columns(robot, robot.state_index)
        self._action_width = len(robot.action)
        self._action_columns = self._columns(robot, robot.action_index)

    def _columns(self, robot: Robot, index: Callable[[Iterable[str]], Indices]) -> Indices:
        columns = np.zeros(self.used.shape, np.intp)
        columns[self.used] = index(name for arm in robot.arms for name in arm.joints + arm.grippers)
        return columns

    def from_states(self, states: Floats) -> Floats:
        """Poses from states (..., len(robot.state))."""
        return np.multiply(states.take(self._state_columns, -1), self._scale, dtype=np.float32)

    def from_actions(self, actions: Floats) -> Floats:
        """Poses from actions (..., len(robot.action) or more)."""
        return np.multiply(actions.take(self._action_columns, -1), self._scale, dtype=np.float32)

    def to_actions(self, poses: Floats) -> Floats:
        """The inverse of `from_actions`. Columns that belong to no arm are 0."""
        actions = np.zeros((*poses.shape[:-2], self._action_width), np.float32)
        actions[..., self._action_columns[self.used]] = poses[..., self.used] / self._scale[self.used]
        return actions

    def flatten(self, joints: Floats) -> Floats:
        """Values (..., arms, joints) in the order of `robot.joints`, without padding."""
        return joints[..., self.used[:, : self.joints]]


def measure_scales(robot: Robot, demonstrations: Sequence[Demonstration]) -> dict[str, Floats]:
    """The `unit` and `travel` of `Normalizer`.

    One unit serves all joints, so that the noise of a joint or an arm that hardly moves is not magnified.
    """
    actions = np.concatenate([demo.actions for demo in demonstrations]).astype(np.float64)
    unit = np.sqrt(actions[:, robot.action_index(robot.joints)].var(0).mean())
    travel = np.ptp(actions[:, robot.action_index(robot.grippers)], axis=0).max(initial=0)
    return {"unit": np.array(unit, np.float32), "travel": np.array(travel or 1, np.float32)}
