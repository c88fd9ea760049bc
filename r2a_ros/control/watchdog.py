"""Keeps the latest measurements and the time of each input, and says when one calls for a hold."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.messages import Hold, Reason, Source
from r2a_ros.parameters import ControlSettings
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import model_of
from r2a_ros.robot.ranges import GRIPPER_MARGIN

CLOCK_JUMP_S = 0.5
GLITCH_RAD = 0.4
FASTEST_RAD_S = 10.0
ROUNDING_S = 1e-6


class Watchdog:
    """Watches the clock, every arm's joint states, the named cameras and the named sources' heartbeats.

    `state` (S,) is the latest measurement as a policy observes it, and `pose` (A,) the same in action units. Times
    are seconds on the loop's clock, and -inf for an input that has not been heard from.
    """

    def __init__(
        self, robot: Robot, settings: ControlSettings, cameras: Sequence[str], sources: Sequence[Source]
    ) -> None:
        self._robot, self._settings = robot, settings
        self._joints = robot.action_index(robot.joints)
        self._arms = {arm.name: arm.joints + arm.grippers for arm in robot.arms}
        self._limits = {
            arm.name: (
                robot.state_index(self._arms[arm.name]),
                robot.action_index(self._arms[arm.name]),
                [(joint.lower - GLITCH_RAD, joint.upper + GLITCH_RAD) for joint in model_of(arm).joints]
                + [(-GRIPPER_MARGIN, 1 + GRIPPER_MARGIN)] * len(arm.grippers),
            )
            for arm in robot.arms
        }
        self.state: Floats = np.zeros(len(robot.state))
        self.pose: Floats = np.zeros(len(robot.action))
        self.joint_times = dict.fromkeys(self._arms, -math.inf)
        self.image_times = dict.fromkeys(cameras, -math.inf)
        self.heartbeat_times = dict.fromkeys(sources, -math.inf)
        self._tracking_since = np.full(len(self._joints), math.inf)
        self._last_tick: float | None = None
        self._stall = (0.0, 0.0)
        self.implausible = dict.fromkeys(self._arms, "")
        """Why each arm's last joint state was ignored, if it was out of range."""

    @property
    def input_times(self) -> list[float]:
        """When each arm, camera and source was last heard from."""
        return [*self.joint_times.values(), *self.image_times.values(), *self.heartbeat_times.values()]

    @input_times.setter
    def input_times(self, values: list[float]) -> None:
        rest = iter(values)
        self.joint_times = {arm: next(rest) for arm in self.joint_times}
        self.image_times = {camera: next(rest) for camera in self.image_times}
        self.heartbeat_times = {source: next(rest) for source in self.heartbeat_times}

    def on_joints(self, arm: str, state: Floats, time: float, pose: Floats | None = None) -> None:
        """Takes one arm's joints, in radians, and then its grippers' openings, as measured at `time`.

        `pose` gives the same in action units, where those differ.

        After a failed read a driver may still publish, as Interbotix's does with about -π for every joint. So a pose
        far outside the limits, or one that the arm cannot have reached in the time, counts as missing.
        """
        pose = state if pose is None else pose
        state_columns, columns, limits = self._limits[arm]
        reachable = GLITCH_RAD + FASTEST_RAD_S * abs(time - self.joint_times[arm])
        # For a handful of values, plain floats are several times faster than arrays.
        values, names = pose.tolist(), self._arms[arm]
        for name, (lower, upper), value in zip(names * 2, limits * 2, state.tolist() + values, strict=True):
            if not lower < value < upper:
                self.implausible[arm] = f" It gives {name} as {value:.3g}, far outside its range: check the units."
                return
        self.implausible[arm] = ""
        angles = zip(names, values, self.pose[columns].tolist(), strict=True)
        if all(abs(angle - last) < reachable or name in self._robot.grippers for name, angle, last in angles):
            self.state[state_columns] = state
            self.pose[columns] = pose
            self.joint_times[arm] = time

    def check_clock(self, now: float) -> Hold | None:
        """Call on every tick. After a jump backwards, inputs count as missing until they come again."""
        step = 0.0 if self._last_tick is None else now - self._last_tick
        self._last_tick = now
        if 2 * self._settings.period_s < step <= CLOCK_JUMP_S:
            self._stall = (now - step + self._settings.period_s, now)
        if step < 0:
            self.input_times = [-math.inf] * len(self.input_times)
        if 0 <= step <= CLOCK_JUMP_S:
            return None
        return Hold(
            Reason.CLOCK_JUMP,
            f"The clock jumped by {step:+.2f} s between commands. Check time synchronisation and CPU load.",
        )

    def check_inputs(self, now: float, cameras: bool, sources: Iterable[Source]) -> Hold | None:
        """The first of the joint states, cameras and sources that is missing or too old."""
        for arm, time in self.joint_times.items():
            if lack := _lack(self._age(time, now), self._settings.joint_timeout_s):
                detail = f"No valid joint states from the {arm} arm {lack}. Check its driver.{self.implausible[arm]}"
                return Hold(Reason.STALE_JOINTS, detail)
        for camera, time in self.image_times.items():
            if cameras and (lack := _lack(self._age(time, now), self._settings.image_timeout_s)):
                return Hold(Reason.STALE_IMAGE, f"No new image from {camera} {lack}. Check its driver and cable.")
        for source in sources:
            if lack := _lack(self._age(self.heartbeat_times.get(source, now), now), self._settings.node_timeout_s):
                detail = f"No sign of the {source.value}'s node {lack}. Check that it runs and can be reached."
                return Hold(Reason.failure_of(source), detail)
        return None

    def _age(self, time: float, now: float) -> float:
        """An input's age, less the last stall of this process, during which newer ones were left waiting."""
        began, ended = self._stall
        return now - time - max(min(ended, now) - max(began, time), 0)

    def check_tracking(self, now: float, command: Floats) -> Hold | None:
        """Names a joint that has stayed far from its part of `command` (A,)."""
        errors = np.abs(command - self.pose)[self._joints]
        far = errors > self._settings.tracking_error_rad
        self._tracking_since = np.where(far, np.minimum(self._tracking_since, now), math.inf)
        worst = int(self._tracking_since.argmin())
        if now - self._tracking_since[worst] < self._settings.tracking_timeout_s - ROUNDING_S:
            return None
        self._tracking_since[:] = math.inf
        return Hold(
            Reason.TRACKING_ERROR,
            f"{self._robot.joints[worst]} is {errors[worst]:.2f} rad from its command. "
            "Look for an obstacle or an overloaded motor.",
        )


def _lack(age_s: float, limit_s: float) -> str:
    if age_s <= limit_s + ROUNDING_S:
        return ""
    return "yet" if math.isinf(age_s) else f"for {age_s:.2f} s"
