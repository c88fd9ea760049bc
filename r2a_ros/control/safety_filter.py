"""The last stage before the motors: every command passes its limits and collision checks."""

from collections import Counter

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.control.limiter import Limiter, Motion
from r2a_ros.parameters import ControlSettings
from r2a_ros.robot.collision import CollisionModel
from r2a_ros.robot.description import Robot
from r2a_ros.robot.planning import SLACK_M

BASE_RAMP_S = 0.5
"""How long the base takes to reach its speed limit."""
TOLERANCE = 1e-4


class SafetyFilter:
    """Takes a step only if the arms could still brake to rest afterwards without a collision.

    Arms that start in collision, as they do when resting on their bases, may move out but no further in.
    `clamps` counts the steps that each kind of limit changed. `blocked_by` names the collision pair that stopped
    the last one. `motion` and `base` are the last command.
    """

    def __init__(self, robot: Robot, settings: ControlSettings) -> None:
        self._limiter = Limiter(robot, settings.period_s, settings.speed)
        self._collision = CollisionModel(robot)
        self._period = settings.period_s
        self._is_gripper = np.isin(robot.action, robot.grippers)
        self._tolerance = np.where(self._is_gripper, np.inf, TOLERANCE)
        self._base_limit = np.array([settings.base_speed_m_s, settings.base_turn_rad_s])
        self.clamps = Counter(dict.fromkeys(("position", "velocity", "acceleration", "collision", "base"), 0))
        self.place(np.zeros(len(robot.action)))

    @property
    def at_rest(self) -> bool:
        """Whether the last command was the same as the one before."""
        return not self.motion.velocity.any()

    def place(self, pose: Floats) -> None:
        """Starts from rest at a measured pose (A,)."""
        self.motion = Motion(pose, np.zeros_like(pose))
        self.base: Floats = np.zeros(2)
        self.blocked_by = ""
        self._target = pose
        self._min_distances = np.minimum(self._collision.signed_distances(pose[None])[0] - SLACK_M, 0)

    def follow(self, target: Floats, base: Floats) -> None:
        """Takes one step towards a pose (A,), and towards a base velocity (2,) in m/s and rad/s."""
        pose, limiter = self.motion.pose, self._limiter
        allowed = target.clip(np.minimum(limiter.lower, pose), np.maximum(limiter.upper, pose))
        step = limiter.follow(self.motion, allowed, (allowed - self._target) / self._period)
        self._target = allowed
        self._count(target, allowed, step)
        self.blocked_by = self._take(step)
        if self.blocked_by:
            self.clamps["collision"] += 1
            # Fingers that are pressed to the table must still be able to close.
            braked = limiter.brake(self.motion)
            velocity = np.where(self._is_gripper, step.velocity, braked.velocity)
            if self._take(Motion(pose + velocity * self._period, velocity)):
                self.motion = braked
            self.base = np.zeros(2)
        elif np.count_nonzero(base) or np.count_nonzero(self.base):
            self._drive(base)

    def brake(self) -> None:
        """Takes one step of the stop that was checked with the last step, and zeroes the base."""
        self.motion = self._limiter.brake(self.motion)
        self.base = np.zeros(2)
        self.blocked_by = ""
        self._target = self.motion.pose

    def _drive(self, base: Floats) -> None:
        change = self._base_limit * self._period / BASE_RAMP_S
        self.base = base.clip(-self._base_limit, self._base_limit).clip(self.base - change, self.base + change)
        self.clamps["base"] += bool(np.abs(self.base - base).max() > TOLERANCE)

    def _take(self, step: Motion) -> str:
        """Takes the step if it is safe, and otherwise names the collision pair that forbids it."""
        distances = self._collision.signed_distances(self._limiter.stopping_path(step)).min(axis=0)
        if (distances < self._min_distances).any():
            return self._collision.pairs[int((distances - self._min_distances).argmin())]
        self.motion = step
        self._min_distances = np.maximum(self._min_distances, np.minimum(distances - SLACK_M, 0))
        return ""

    def _count(self, target: Floats, allowed: Floats, step: Motion) -> None:
        """Counts arm joints only: policies routinely ask grippers for more than open or closed."""
        self.clamps["position"] += bool(np.count_nonzero(np.abs(target - allowed) > self._tolerance))
        changed = np.abs(step.pose - allowed) > self._tolerance
        if np.count_nonzero(changed):
            saturated = (np.abs(step.velocity) > self._limiter.max_velocity - TOLERANCE)[changed]
            self.clamps["velocity"] += bool(saturated.any())
            self.clamps["acceleration"] += not saturated.all()
