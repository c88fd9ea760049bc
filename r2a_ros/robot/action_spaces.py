"""Action spaces: how a robot's native actions relate to the absolute targets that R2A blends.

To add one, subclass `ActionSpace`, list it in `ACTION_SPACES`, and allow its name in the robot description.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.spatial.transform import Rotation

from r2a_ros.arrays import Floats
from r2a_ros.errors import ConfigError
from r2a_ros.robot.description import Robot

# A full action puts the controller's goal 0.05 m or 0.5 rad away, but the arm covers only this much in one
# step (the mean of ten steps from rest, with robosuite 1.4.1's Panda and OSC_POSE controller at 20 Hz).
STEP_M = 0.011
STEP_RAD = 0.1
FINGER_OPEN_M = 0.04


class ActionSpace(ABC):
    """Conversions for one robot. States are (..., S), and actions and targets (..., A), with any base columns after.

    `weights` (len(robot.joints),) make the pose's coordinates comparable: a distance is the norm of weighted
    differences. `is_absolute` says that a native action is a target already.
    """

    weights: Floats
    is_absolute: bool

    @abstractmethod
    def canonical_states(self, states: Floats) -> Floats:
        """Native states in the one form that can be averaged."""

    @abstractmethod
    def step_targets(self, states: Floats, actions: Floats) -> Floats:
        """Targets (T, A) for a recording, whose native action t was sent in state t."""

    @abstractmethod
    def chunk_targets(self, state: Floats, chunk: Floats) -> Floats:
        """Targets (H, D) for a native chunk whose steps follow one another from `state`."""

    @abstractmethod
    def native_chunk(self, state: Floats, targets: Floats) -> Floats:
        """The inverse of `chunk_targets`."""


class JointPositions(ActionSpace):
    """Absolute joint positions, all in one unit."""

    is_absolute = True

    def __init__(self, robot: Robot) -> None:
        self.weights = np.ones(len(robot.joints))

    def canonical_states(self, states: Floats) -> Floats:
        return np.array(states)

    def step_targets(self, states: Floats, actions: Floats) -> Floats:
        return np.array(actions)

    def chunk_targets(self, state: Floats, chunk: Floats) -> Floats:
        return np.array(chunk)

    def native_chunk(self, state: Floats, targets: Floats) -> Floats:
        return np.array(targets)


class EndEffectorDeltas(ActionSpace):
    """LIBERO's actions. An arm's six coordinates are a position in metres and a rotation vector, in the world frame.

    An action asks for a step from the current pose, -1 to 1 on each axis; -1 opens the gripper and 1 closes it.
    Its target is the pose that the step is expected to reach, and a finger position. Distances are in metres, with
    a rotation counting as the translation that takes as many full steps.
    """

    is_absolute = False

    def __init__(self, robot: Robot) -> None:
        for arm in robot.arms:
            if len(arm.joints) != 6:
                raise ConfigError(
                    f"With end_effector_delta, list x, y, z and a rotation vector as the joints of {arm.name!r}."
                )
        self.weights = np.tile(np.repeat([1.0, STEP_M / STEP_RAD], 3), len(robot.arms))
        self._arms = [(robot.state_index(arm.joints), robot.action_index(arm.joints)) for arm in robot.arms]
        self._grippers = robot.action_index(robot.grippers)

    def canonical_states(self, states: Floats) -> Floats:
        states = np.array(states)
        for measured, _ in self._arms:
            rotation = Rotation.from_rotvec(states[..., measured[3:]].reshape(-1, 3))
            states[..., measured[3:]] = _rotation_vector(rotation).reshape(*states.shape[:-1], 3)
        return states

    def step_targets(self, states: Floats, actions: Floats) -> Floats:
        targets = self._with_finger_positions(actions)
        for measured, pose in self._arms:
            targets[:, pose] = _advance(states[:, measured], actions[:, pose])
        return targets

    def chunk_targets(self, state: Floats, chunk: Floats) -> Floats:
        targets = self._with_finger_positions(chunk)
        for measured, pose in self._arms:
            reached = state[measured]
            for step, action in enumerate(chunk):
                targets[step, pose] = reached = _advance(reached, action[pose])
        return targets

    def native_chunk(self, state: Floats, targets: Floats) -> Floats:
        """What one step cannot cover is carried into the next."""
        chunk = np.array(targets)
        for measured, pose in self._arms:
            reached = state[measured]
            for step, target in enumerate(targets[:, pose]):
                turn = Rotation.from_rotvec(target[3:]) * Rotation.from_rotvec(reached[3:]).inv()
                action = np.concatenate([(target[:3] - reached[:3]) / STEP_M, turn.as_rotvec() / STEP_RAD])
                chunk[step, pose] = np.clip(action, -1, 1)
                reached = _advance(reached, action)
        chunk[:, self._grippers] = 1 - 2 * targets[:, self._grippers] / FINGER_OPEN_M
        return chunk

    def _with_finger_positions(self, actions: Floats) -> Floats:
        targets = np.array(actions)
        targets[:, self._grippers] = FINGER_OPEN_M * (1 - actions[:, self._grippers]) / 2
        return targets


ACTION_SPACES = {"joint": JointPositions, "end_effector_delta": EndEffectorDeltas}


def action_space(robot: Robot) -> ActionSpace:
    """The action space that the robot's description names."""
    return ACTION_SPACES[robot.action_space](robot)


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
