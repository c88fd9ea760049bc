"""Tells a stall of the bridge's own process from a clock that has stopped."""

import math

from r2a_ros.control.watchdog import CLOCK_JUMP_S
from r2a_ros.messages import Hold, Reason

STOPPED_CLOCK_S = 5.0
"""Simulated time that stands still for this long has stopped, rather than slowed."""
AFTERMATH_S = 2.0
"""A jump of the clock this soon after a stall is that stall's doing."""


class StallMonitor:
    """Notes when the bridge's timers fire. `now` is in seconds on the steady clock, whichever clock ticks follow.

    A stall matters only if the robot's time ran on meanwhile, which a simulation's need not.
    """

    def __init__(self, now: float) -> None:
        self._ticked_at = self._awake_at = now
        self._stall_s, self._stall_ended_at, self._tick_time = 0.0, -math.inf, math.inf

    def wake(self, now: float) -> None:
        """Call first in every timer, so that a stall's effects are not blamed on the clock or the simulation."""
        asleep_s, self._awake_at = now - self._awake_at, now
        if asleep_s > CLOCK_JUMP_S:
            self._stall_s, self._stall_ended_at, self._ticked_at = asleep_s, now, now

    def ticked(self, now: float, tick_time: float) -> Hold | None:
        """Call on every command tick, with its time on the robot's clock. A hold if a stall has lost that time."""
        step_s, self._ticked_at, self._tick_time = tick_time - self._tick_time, now, tick_time
        if step_s <= CLOCK_JUMP_S or now - self._stall_ended_at > AFTERMATH_S:
            return None
        detail = f"The bridge itself stood still for {self._stall_s:.2f} s. Check this machine's CPU load and memory."
        return Hold(Reason.BRIDGE_STALLED, detail)

    def check_clock(self, now: float) -> Hold | None:
        """A hold if the process runs but its command ticks have ceased."""
        if now - self._ticked_at <= STOPPED_CLOCK_S:
            return None
        return Hold(Reason.CLOCK_JUMP, "The clock has stopped. Check that sim_node is running.")
