"""Turns any sequence of targets into commands within position, velocity and acceleration limits."""

from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import joint_values

GRIPPER_LIMITS = {"lower": 0.0, "upper": 1.0, "max_velocity": 6.0, "max_acceleration": 150.0}
"""In openings, from 0 closed to 1 open."""


@dataclass(frozen=True)
class Motion:
    """A commanded pose (A,), in radians and openings, and the velocity (A,) per second with which it was reached."""

    pose: Floats
    velocity: Floats


class Limiter:
    """Follows a target exactly while it obeys the limits, and otherwise as closely as they allow.

    Each column is limited by itself, with a trapezoidal velocity profile in discrete time.
    A pose outside the position limits, such as ALOHA's sleep pose, may only move towards them.
    `speed` scales the arms' velocity limits, but not their acceleration, which braking needs.
    """

    def __init__(self, robot: Robot, period_s: float, speed: float) -> None:
        def limits(key: str) -> Floats:
            values = np.full(len(robot.action), GRIPPER_LIMITS[key])
            values[robot.action_index(robot.joints)] = joint_values(robot, key)
            return values

        self.lower, self.upper = limits("lower"), limits("upper")
        self.max_velocity, self.max_acceleration = limits("max_velocity"), limits("max_acceleration")
        self.max_velocity[robot.action_index(robot.joints)] *= speed
        self._period = period_s
        self._max_change = self.max_acceleration * period_s

    def follow(self, motion: Motion, target: Floats, target_velocity: Floats) -> Motion:
        """The next step towards a target (A,) that itself moves at `target_velocity` (A,)."""
        target_velocity = target_velocity.clip(-self.max_velocity, self.max_velocity)
        behind = target - target_velocity * self._period - motion.pose
        distances = np.array([np.abs(behind), motion.pose - self.lower, self.upper - motion.pose])
        speeds = self._stopping_speed(distances)
        fastest = np.minimum(self.max_velocity, speeds[1:])
        return self._step(motion, (target_velocity + np.sign(behind) * speeds[0]).clip(-fastest[0], fastest[1]))

    def brake(self, motion: Motion) -> Motion:
        """The next step of the quickest stop."""
        return self._step(motion, np.zeros(len(motion.velocity)))

    def stopping_path(self, motion: Motion) -> Floats:
        """The poses (N, A) from this one to rest, under `brake`."""
        path = [motion.pose]
        while (np.abs(motion.velocity) > self._max_change).any():
            motion = self.brake(motion)
            path.append(motion.pose)
        return np.array(path)

    def _step(self, motion: Motion, wanted: Floats) -> Motion:
        velocity = wanted.clip(motion.velocity - self._max_change, motion.velocity + self._max_change)
        return Motion(motion.pose + velocity * self._period, velocity)

    def _stopping_speed(self, distance: Floats) -> Floats:
        """The highest speed for this step from which braking ends within `distance`.

        Losing u each step, a speed v with n further steps covers (n + 1) (v - n u / 2) periods.
        """
        reach = np.maximum(distance, 0) / self._period
        further = np.floor(np.sqrt(0.25 + 2 * reach / self._max_change) - 0.5)
        return reach / (further + 1) + further * self._max_change / 2
