"""Forward kinematics, batched over poses. A pose is a vector in the robot's action columns."""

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


def _turn(axis: str, angles: Floats, offset: tuple[float, float, float]) -> Floats:
    first, second = _PLANE[axis]
    transform = np.empty((len(angles), 4, 4))
    transform[:] = np.eye(4)
    transform[:, first, first] = transform[:, second, second] = np.cos(angles)
    transform[:, second, first] = np.sin(angles)
    transform[:, first, second] = -transform[:, second, first]
    transform[:, :3, 3] = offset
    return transform


def link_frames(arm: Arm, angles: Floats) -> Floats:
    """World transforms (N, joints + 1, 4, 4) of the mount and each joint, for angles (N, joints)."""
    frames = [_turn("z", np.full(len(angles), arm.yaw), arm.position)]
    for joint, angle in zip(model_of(arm).joints, angles.T, strict=True):
        frames.append(frames[-1] @ _turn(joint.axis, angle, joint.offset))
    return np.stack(frames, axis=1)


def tool_positions(robot: Robot, poses: Floats) -> Floats:
    """World positions (N, arms, 3) of the tool points, for poses (N, A)."""
    tools = [
        link_frames(arm, poses[:, robot.action_index(arm.joints)])[:, -1, :3] @ (*model_of(arm).tool, 1.0)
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
