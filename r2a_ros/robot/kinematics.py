"""Forward kinematics, batched over poses.

A pose is a vector (A,) of joint positions in the robot's action columns. Angles are in radians and lengths in metres.
"""

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.errors import ConfigError
from r2a_ros.robot.description import Arm, ArmModel, Robot

_PLANE = {"x": (1, 2), "y": (2, 0), "z": (0, 1)}


def model_of(arm: Arm) -> ArmModel:
    """The arm's model, which limits and collision checks cannot do without."""
    if arm.model is None:
        raise ConfigError(f"Arm {arm.name!r} has no geometry. Give it a `model` in the robot description.")
    return arm.model


class Chain:
    """The joints of one or more arms, with each mount as a first joint that stands still at its arm's yaw.

    An arm with fewer joints than another is padded with joints that do nothing.
    """

    def __init__(self, *arms: Arm) -> None:
        length = 1 + max(len(model_of(arm).joints) for arm in arms)
        self._yaws = np.array([[arm.yaw] for arm in arms])
        # By Rodrigues' formula, each joint's homogeneous transform is fixed + cos(angle) * cosine + sin(angle) * sine.
        self._fixed, self._cosine, self._sine = np.zeros((3, length, len(arms), 1, 4, 4))
        for number, arm in enumerate(arms):
            links = [("z", arm.position), *((joint.axis, joint.offset) for joint in model_of(arm).joints)]
            for index, (axis, offset) in enumerate(links):
                plane = _PLANE[axis]
                self._cosine[index, number, 0, plane, plane] = 1
                self._sine[index, number, 0, plane, plane[::-1]] = -1, 1
                self._fixed[index, number, 0, :3, 3] = offset
        self._fixed += np.eye(4) - self._cosine

    def frames(self, angles: Floats) -> Floats:
        """The first arm's world transforms (N, joints + 1, 4, 4), of its mount and joints, for angles (N, joints)."""
        return self.all_frames(angles[:, None])[:, 0]

    def all_frames(self, angles: Floats) -> Floats:
        """The same for every arm: (N, arms, joints + 1, 4, 4), for angles (N, arms, joints)."""
        turns = np.empty((*self._fixed.shape[:2], len(angles), 1, 1))
        turns[0, ..., 0, 0], turns[1:, ..., 0, 0] = self._yaws, angles.T
        frames = self._fixed + np.cos(turns) * self._cosine + np.sin(turns) * self._sine
        for index in range(1, len(frames)):
            frames[index] = frames[index - 1] @ frames[index]
        return frames.swapaxes(0, 2)


def tool_positions(robot: Robot, poses: Floats) -> Floats:
    """World positions (N, arms, 3) of the tool points, for poses (N, A)."""
    tools = [
        Chain(arm).frames(poses[:, robot.action_index(arm.joints)])[:, -1, :3] @ (*model_of(arm).tool, 1.0)
        for arm in robot.arms
    ]
    return np.stack(tools, axis=1)


def joint_values(robot: Robot, key: str) -> Floats:
    """One field of every joint, such as `lower` or `max_velocity`, in the order of `robot.joints`."""
    return np.array([getattr(joint, key) for arm in robot.arms for joint in model_of(arm).joints])


def named_pose(robot: Robot, name: str, pose: Floats) -> Floats:
    """`pose` with the arms at their models' `start` or `park` pose, and the grippers as they are."""
    result = np.array(pose, dtype=float)
    for arm in robot.arms:
        result[robot.action_index(arm.joints)] = getattr(model_of(arm), name)
    return result
