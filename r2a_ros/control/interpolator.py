"""Places chunks in time and blends them into one smooth target.

The timeline has its own time, which advances only as fast as motion is really played. A chunk starts at the
timeline's time of its observation, so only steps that were executed are dropped, whether the robot ran at
full speed, at a reduced one, or stood waiting.
"""

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.chunks import interpolated
from r2a_ros.control.limiter import Motion
from r2a_ros.robot.description import Robot

RAMP_S = 0.2
"""How long slowing to a hold, or resuming from one, takes."""
BLEND_S = (0.3, 0.6)
BLEND_ACCELERATION = 2.0
"""A larger disagreement with the last command is spread over more time, to stay near this many rad/s²."""
GRIPPER_BLEND_S = 0.1


class ChunkInterpolator:
    """The target pose and base velocity for each tick. `running_out` is set while the chunk's end slows it."""

    def __init__(self, robot: Robot, period_s: float, speed: float) -> None:
        self._period, self._speed = period_s, speed
        self._is_gripper = np.isin(robot.action, robot.grippers)
        self.time = self._end = self._pace = 0.0
        self.running_out = False
        self._actions: Floats = np.zeros((0, len(robot.action)))

    @property
    def remaining_s(self) -> float:
        """How much of the chunk is left to play."""
        return max(self._end - self.time, 0.0)

    def clear(self) -> None:
        """Drops the chunk."""
        self._end, self._pace = self.time, 0.0

    def place(self, actions: Floats, period_s: float, start: float, motion: Motion) -> None:
        """Switches to a chunk whose step 0 belongs to timeline time `start`, blending from the last command."""
        self._actions, self._step_s, self._start = actions, period_s, start
        self._end = start + max(len(actions) - 1, 1) * period_s
        # The last command was the target for one tick ago, and the next is the one for `self.time`.
        tick = self._period * self._speed * (self._pace or 1.0)
        self._joined = self.time - tick if self._pace else self.time
        here, ahead = (self._sample(time)[: len(motion.pose)] for time in (self._joined, self._joined + tick))
        self._offset = motion.pose - here
        self._drift = np.zeros_like(here)
        if self._pace > 0.5:
            self._drift = (motion.velocity * self._period - (ahead - here)) / tick * ~self._is_gripper
        worst = np.abs(self._offset[~self._is_gripper]).max()
        blend_s = np.clip(np.sqrt(5.77 * worst / BLEND_ACCELERATION), *BLEND_S)
        blend_s = np.where(self._is_gripper, GRIPPER_BLEND_S, blend_s)
        self._blend_s = np.minimum(blend_s, 0.8 * len(actions) * period_s)  # A short chunk must be reached too.

    def advance(self, paused: bool) -> tuple[Floats, Floats] | None:
        """The pose and base velocity for this tick, or None once slowed to a hold."""
        change = self._period / RAMP_S
        # The pace from which an even slow-down ends with the chunk.
        affordable = np.sqrt(2 * self.remaining_s / (RAMP_S * self._speed) + change**2 / 4) - change / 2
        self.running_out = bool(affordable < 1)
        self._pace = float(min(1.0, self._pace + (-change if paused else change), affordable))
        if self._pace < 1e-6:
            self._pace = 0.0
            return None
        action = self._sample(self.time)
        share = np.minimum((self.time - self._joined) / self._blend_s, 1.0)
        # Quintic Hermite terms: the offset and its velocity fade out with no jump in acceleration.
        fade = (1 - share) ** 3
        offset = self._offset * fade * (1 + 3 * share + 6 * share**2)
        offset += self._drift * self._blend_s * fade * share * (1 + 3 * share)
        rate = self._pace * self._speed
        self.time = min(self.time + rate * self._period, self._end)
        base = action[len(offset) :] * rate
        return action[: len(offset)] + offset, base if len(base) else np.zeros(2)

    def _sample(self, time: float) -> Floats:
        return interpolated(self._actions, np.array([(time - self._start) / self._step_s]))[0]
