"""Schedules chunks in time and blends them into one smooth target.

The interpolator keeps a playback time, which advances only as fast as motion is really played. A chunk starts at
the playback time of its observation, so only steps that were executed are dropped, whether the robot ran at full
speed, at a reduced one, or stood waiting.

Steps are interpolated linearly. Where a new chunk disagrees with the last command, by an offset p and a velocity v,
a quintic Hermite polynomial takes the difference to zero over T seconds, with no jump in acceleration:

    offset(s) = (1 - s)³ (p (1 + 3 s + 6 s²) + v T s (1 + 3 s)),    s = t / T
"""

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.chunks import interpolated
from r2a_ros.control.limiter import Motion
from r2a_ros.robot.description import Robot

RAMP_S = 0.2
"""How long slowing to a hold, or resuming from one, takes."""
BLEND_S = (0.3, 0.6)
"""The shortest and longest blend of the arms' joints."""
BLEND_ACCELERATION = 2.0
"""A larger disagreement with the last command is spread over more time, to stay near this many rad/s²."""
GRIPPER_BLEND_S = 0.1


class ChunkInterpolator:
    """Gives the target pose and base velocity for each tick.

    `time` is the playback time in seconds. `running_out` is set while the chunk's end slows the playback.
    """

    def __init__(self, robot: Robot, period_s: float, speed: float) -> None:
        self._period, self._speed = period_s, speed
        self._is_gripper = np.isin(robot.action, robot.grippers)
        self.time = self._end = self._time_scale = 0.0
        self.running_out = False
        self._actions: Floats = np.zeros((0, len(robot.action)))

    @property
    def remaining_s(self) -> float:
        """How much of the chunk is left to play."""
        return max(self._end - self.time, 0.0)

    def clear(self) -> None:
        """Drops the chunk."""
        self._end, self._time_scale = self.time, 0.0

    def place(self, actions: Floats, period_s: float, start: float, motion: Motion) -> None:
        """Switches to a chunk, blending from the last command, `motion`.

        `actions` are (H, A), or (H, A + 2) with the base's velocity. Their steps are `period_s` apart, and step 0
        belongs to the playback time `start`.
        """
        self._actions, self._step_s, self._start = actions, period_s, start
        self._end = start + max(len(actions) - 1, 1) * period_s
        # The last command was the target for one tick ago, and the next is the one for `self.time`.
        tick = self._period * self._speed * (self._time_scale or 1.0)
        self._joined = self.time - tick if self._time_scale else self.time
        here, ahead = (self._sample(time)[: len(motion.pose)] for time in (self._joined, self._joined + tick))
        self._offset = motion.pose - here
        self._offset_velocity = np.zeros_like(here)
        if self._time_scale > 0.5:
            step_error = motion.velocity * self._period - (ahead - here)
            self._offset_velocity = step_error / tick * ~self._is_gripper
        worst = np.abs(self._offset[~self._is_gripper]).max()
        # Fading out an offset d over a time T peaks at an acceleration of 5.77 d/T².
        blend_s = np.clip(np.sqrt(5.77 * worst / BLEND_ACCELERATION), *BLEND_S)
        blend_s = np.where(self._is_gripper, GRIPPER_BLEND_S, blend_s)
        self._blend_s = np.minimum(blend_s, 0.8 * len(actions) * period_s)  # A short chunk must be reached too.

    def advance(self, paused: bool) -> tuple[Floats, Floats] | None:
        """The pose (A,) and base velocity (2,), in m/s and rad/s, for this tick; or None once slowed to a hold."""
        change = self._period / RAMP_S
        # The time scale from which an even slow-down ends with the chunk.
        affordable = np.sqrt(2 * self.remaining_s / (RAMP_S * self._speed) + change**2 / 4) - change / 2
        self.running_out = bool(affordable < 1)
        self._time_scale = float(min(1.0, self._time_scale + (-change if paused else change), affordable))
        if self._time_scale < 1e-6:
            self._time_scale = 0.0
            return None
        action = self._sample(self.time)
        share = np.minimum((self.time - self._joined) / self._blend_s, 1.0)
        fade = (1 - share) ** 3
        offset = self._offset * fade * (1 + 3 * share + 6 * share**2)
        offset += self._offset_velocity * self._blend_s * fade * share * (1 + 3 * share)
        rate = self._time_scale * self._speed
        self.time = min(self.time + rate * self._period, self._end)
        base = action[len(offset) :] * rate
        return action[: len(offset)] + offset, base if len(base) else np.zeros(2)

    def _sample(self, time: float) -> Floats:
        return interpolated(self._actions, np.array([(time - self._start) / self._step_s]))[0]
