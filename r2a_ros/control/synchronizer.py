"""Keeps the command tied to where the robot really is, while no chunk is playing."""

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.control.grip import MOVED_OPENING, Grips
from r2a_ros.control.safety_filter import SafetyFilter
from r2a_ros.robot.description import Robot

MOVED_RAD = 0.05
"""An arm that rests further than this from its last command has been moved by something else."""
BLOCKED_RAD = 0.15
"""An arm that has settled further than this from its command is pushing against something."""
SETTLE_S = 0.3


class CommandSynchronizer:
    """Moves the safety filter's command to the measured pose, where something has moved or blocked the arms.

    `held` says that the motors have been sent that command, and so still hold it. Every `measured` is a pose (A,).
    """

    def __init__(self, robot: Robot, safety_filter: SafetyFilter, period_s: float) -> None:
        self.held = False
        self.grips = Grips(robot)
        self._robot, self._safety_filter, self._period = robot, safety_filter, period_s
        self._is_gripper = np.isin(robot.action, robot.grippers)
        self._least_errors = np.full(len(robot.action), np.inf)
        self._settling_s: float | None = None
        self._giving_way_to: Floats | None = None

    @property
    def busy(self) -> bool:
        """Whether the arms are still settling or giving way after an episode."""
        return self._settling_s is not None or self._giving_way_to is not None

    def blocked_joint(self, measured: Floats) -> str:
        """The joint that is furthest from its command, if that is too far."""
        errors = np.abs(measured - self._safety_filter.motion.pose) * ~self._is_gripper
        return self._robot.action[int(errors.argmax())] if self.held and errors.max() > BLOCKED_RAD else ""

    def sent(self, measured: Floats) -> None:
        """Notes that a command went to the motors."""
        self.held = True
        self.grips.sent(self._safety_filter.motion.pose, measured)
        self._least_errors[:] = np.inf

    def follow(self, measured: Floats) -> None:
        """At rest, takes on the measured value of whatever something else has moved, so that it is not snapped back.

        A gripper that squeezes is away from its command too. It counts as moved only once that error has grown,
        and keeps its squeeze even when all else must be taken anew.
        """
        pose = self._safety_filter.motion.pose
        errors = np.abs(measured - pose)
        self._least_errors = np.minimum(self._least_errors, errors)
        arms_moved = errors[~self._is_gripper].max() > MOVED_RAD
        moved = np.where(self._is_gripper, errors > self._least_errors + MOVED_OPENING, arms_moved) | (not self.held)
        if moved.any():
            self._safety_filter.place(self.grips.keep(np.where(moved, measured, pose)))
            self._least_errors[moved] = np.abs(measured - self._safety_filter.motion.pose)[moved]

    def settle(self, wanted: bool = True) -> None:
        """Starts, or calls off, the check of whether the arms have stopped where they were sent."""
        self._settling_s, self._giving_way_to = SETTLE_S if wanted and self.held else None, None

    def give_way(self, measured: Floats) -> Floats | None:
        """The target that takes the command back to arms that are blocked, so that they stop pushing."""
        safety_filter = self._safety_filter
        if self._settling_s is not None and safety_filter.at_rest:
            self._settling_s -= self._period
            if self._settling_s <= 0:
                self._settling_s = None
                if self.blocked_joint(measured):
                    self._giving_way_to = np.where(self._is_gripper, safety_filter.motion.pose, measured)
        elif safety_filter.at_rest or safety_filter.blocked_by:
            self._giving_way_to = None
        return self._giving_way_to
