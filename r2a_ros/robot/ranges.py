"""Refuses states and actions that lie far outside anything that a robot can do, as values in other units do."""

from collections.abc import Sequence

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import joint_values

JOINT_MARGIN_RAD = np.pi / 2
"""Policies overshoot a limit by far less, and those targets are clamped."""
GRIPPER_MARGIN = 3.0
"""In openings. The two usual ALOHA calibrations differ by up to two."""
BASE_LIMIT = 10.0
"""In m/s and rad/s."""
DEMONSTRATED_MARGIN = 3.0
"""Without geometry: times the largest demonstrated value or span. Degrees are 57 times radians."""


class PlausibleRange:
    """Bounds on the arms' and the base's columns: from the limits where there is geometry, or else from the data.

    `demonstrated` are the least and greatest states (2, S). With neither, nothing is known and all passes.
    """

    def __init__(self, robot: Robot, demonstrated: Floats | None = None) -> None:
        self._bounds = dict.fromkeys(robot.base, (-BASE_LIMIT, BASE_LIMIT))
        if robot.has_geometry and robot.action_space == "joint":
            lower, upper = joint_values(robot, "lower"), joint_values(robot, "upper")
            self._add(robot.joints, lower - JOINT_MARGIN_RAD, upper + JOINT_MARGIN_RAD)
            self._bounds |= dict.fromkeys(robot.grippers, (-GRIPPER_MARGIN, 1 + GRIPPER_MARGIN))
        elif demonstrated is not None:
            for names in filter(None, (robot.joints, robot.grippers)):
                lower, upper = values = demonstrated[:, robot.state_index(names)]
                margin = DEMONSTRATED_MARGIN * max(np.abs(values).max(), (upper - lower).max()) or np.inf
                self._add(names, lower - margin, upper + margin)

    def _add(self, names: Sequence[str], lower: Floats, upper: Floats) -> None:
        self._bounds.update(zip(names, zip(lower.tolist(), upper.tolist(), strict=True), strict=True))

    def violation(self, names: Sequence[str], rows: Floats) -> str:
        """Words for the value among `rows` (N, len(names)) that is furthest out of range, or an empty string."""
        lower, upper = np.transpose([self._bounds.get(name, (-np.inf, np.inf)) for name in names])
        excess = np.maximum(lower - rows, rows - upper)
        if not excess.size or excess.max() <= 0:
            return ""
        row, column = np.unravel_index(excess.argmax(), excess.shape)
        return f"has {names[column]} at {rows[row, column]:.3g}, far outside the robot's range, as if in other units"
