"""The kinematics of one arm's tool, as recovery needs them."""

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.method.recovery.tuning import RECOVERY
from r2a_ros.robot.description import Arm, Robot
from r2a_ros.robot.kinematics import Chain, model_of

_FINITE_DIFFERENCE_RAD = 1e-5


class Hand:
    """One arm with one gripper. Lengths are in *widths*: how far its fingers open.

    `joints` are the arm's joint positions in radians with the gripper last, as `action_columns` and `state_columns`
    select them.
    """

    def __init__(self, robot: Robot, arm: Arm) -> None:
        self._chain, self._model = Chain(arm), model_of(arm)
        self.action_columns = robot.action_index(arm.joints + arm.grippers)
        self.state_columns = robot.state_index(arm.joints + arm.grippers)
        self._openings = np.array([link.opening for link in self._model.links if link.opening])
        self._width = np.linalg.norm(self._openings, axis=1).sum()

    def tool_positions(self, joints: Floats) -> Floats:
        """Forward kinematics: the tool's positions (N, 3) in the robot's frame, for `joints` (N, J + 1)."""
        return self._tool_poses(joints)[..., 3]

    def finger_yaw(self, joints: Floats) -> float:
        """The angle in radians, about the vertical, of the line along which the fingers close."""
        x, y, _ = self._tool_poses(joints[None])[0, :, :3] @ self._openings[0]
        return float(np.arctan2(y, x))

    def solve_ik(self, joints: Floats, offset: Floats) -> Floats | None:
        """Joints (N, J + 1) that translate the tool by `offset` (3,) and keep its orientation; None if out of reach.

        This is Gauss-Newton inverse kinematics on the 12 entries of the pose: q += pinv(Jacobian) (target - pose).
        """
        target, joints = self._tool_poses(joints), joints.copy()
        target[..., 3] += offset
        for _ in range(RECOVERY.ik_iterations):
            poses = self._tool_poses(joints)
            error = (target - poses).reshape(-1, 12, 1)
            joints[:, :-1] += (np.linalg.pinv(self._jacobian(joints, poses)) @ error)[..., 0]
        lower, upper = np.array([(joint.lower, joint.upper) for joint in self._model.joints]).T
        within_limits = ((lower <= joints[:, :-1]) & (joints[:, :-1] <= upper)).all()
        converged = np.abs(self._tool_poses(joints) - target).max() < RECOVERY.ik_tolerance
        return joints if within_limits and converged else None

    def _jacobian(self, joints: Floats, poses: Floats) -> Floats:
        """The derivative (N, 12, J) of the tool's `poses` at `joints`, by forward differences."""
        steps = _FINITE_DIFFERENCE_RAD * np.eye(joints.shape[1])[:-1]
        changes = [(self._tool_poses(joints + step) - poses).reshape(-1, 12) for step in steps]
        return np.stack(changes, 2) / _FINITE_DIFFERENCE_RAD

    def _tool_poses(self, joints: Floats) -> Floats:
        """The tool's rotation and position, side by side (N, 3, 4)."""
        poses = self._chain.frames(joints[:, :-1])[:, -1, :3]
        poses[..., 3] = poses @ (*self._model.tool, 1.0) / self._width
        return poses
