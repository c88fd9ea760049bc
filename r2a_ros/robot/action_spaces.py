"""Converts a robot's native actions to and from the absolute targets that R2A blends.

Joint targets are absolute already, so every function leaves them alone. With `end_effector_delta`, LIBERO's
action space, an arm's six "joints" are a position and a rotation vector in the world frame. A native action
asks for a step from the current pose, -1 to 1 on each axis, and -1 opens the gripper while 1 closes it.
Its absolute target is the pose that the step is expected to reach, and a finger position.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from r2a_ros.arrays import Floats, Indices
from r2a_ros.errors import ConfigError
from r2a_ros.robot.description import Robot

# A full action puts the controller's goal 0.05 m or 0.5 rad away, but the arm covers only this much in one
# step (the mean of ten steps from rest, with robosuite 1.4.1's Panda and OSC_POSE controller at 20 Hz).
STEP_M = 0.011
STEP_RAD = 0.1
FINGER_OPEN_M = 0.04


def to_states(robot: Robot, states: Floats) -> Floats:
    """Native `states` (..., S), with each rotation in the one form that can be blended linearly."""
    states = np.array(states)
    for measured, _, _ in _arms(robot):
        rotation = Rotation.from_rotvec(states[..., measured[3:]].reshape(-1, 3))
        states[..., measured[3:]] = _rotation_vector(rotation).reshape(*states.shape[:-1], 3)
    return states


def step_targets(robot: Robot, states: Floats, actions: Floats) -> Floats:
    """Absolute targets (T, A) for a recording, whose native action t was sent in state t."""
    targets = np.array(actions)
    for measured, pose, grippers in _arms(robot):
        targets[:, pose] = _advance(states[:, measured], actions[:, pose])
        targets[:, grippers] = _finger_position(actions[:, grippers])
    return targets


def chunk_targets(robot: Robot, state: Floats, chunk: Floats) -> Floats:
    """Absolute targets (H, D) for a native `chunk` whose steps follow one another from `state`."""
    targets = np.array(chunk)
    for measured, pose, grippers in _arms(robot):
        reached = state[measured]
        for step, action in enumerate(chunk):
            targets[step, pose] = reached = _advance(reached, action[pose])
        targets[:, grippers] = _finger_position(chunk[:, grippers])
    return targets


def native_chunk(robot: Robot, state: Floats, targets: Floats) -> Floats:
    """The inverse of `chunk_targets`. What one step cannot cover is carried into the next."""
    chunk = np.array(targets)
    for measured, pose, grippers in _arms(robot):
        reached = state[measured]
        for step, target in enumerate(targets[:, pose]):
            turn = Rotation.from_rotvec(target[3:]) * Rotation.from_rotvec(reached[3:]).inv()
            action = np.concatenate([(target[:3] - reached[:3]) / STEP_M, turn.as_rotvec() / STEP_RAD])
            chunk[step, pose] = np.clip(action, -1, 1)
            reached = _advance(reached, action)
        chunk[:, grippers] = 1 - 2 * targets[:, grippers] / FINGER_OPEN_M
    return chunk


def joint_weights(robot: Robot) -> Floats:
    """A factor for each of `robot.joints` that makes their distances comparable."""
    if robot.action_space == "joint":
        return np.ones(len(robot.joints))
    return np.tile(np.repeat([1.0, STEP_M / STEP_RAD], 3), len(robot.arms))


def _arms(robot: Robot) -> Iterator[tuple[Indices, Indices, Indices]]:
    """For each arm that takes deltas: its pose in a state, its pose in an action, and its grippers there."""
    for arm in robot.arms if robot.action_space == "end_effector_delta" else ():
        if len(arm.joints) != 6:
            raise ConfigError(
                f"With end_effector_delta, list x, y, z and a rotation vector as the joints of {arm.name!r}."
            )
        yield robot.state_index(arm.joints), robot.action_index(arm.joints), robot.action_index(arm.grippers)


def _advance(pose: Floats, action: Floats) -> Floats:
    action = np.clip(action, -1, 1)
    rotation = Rotation.from_rotvec(STEP_RAD * action[..., 3:]) * Rotation.from_rotvec(pose[..., 3:])
    return np.concatenate([pose[..., :3] + STEP_M * action[..., :3], _rotation_vector(rotation)], axis=-1)


def _rotation_vector(rotation: Rotation) -> Floats:
    """The rotation vector nearest to (pi, 0, 0), a gripper pointing down.

    The usual form, of length at most pi, changes sign at exactly that pose. This one may be longer,
    as LIBERO's own states are, and is continuous until half a turn away from it.
    """
    vector = rotation.as_rotvec()
    angle = np.maximum(np.linalg.norm(vector, axis=-1, keepdims=True), 1e-12)
    return np.where(vector[..., :1] < 0, vector * (1 - 2 * np.pi / angle), vector)


def _finger_position(action: Floats) -> Floats:
    return FINGER_OPEN_M * (1 - action) / 2
