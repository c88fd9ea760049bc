"""Tells a stall of the bridge's own process from a clock that has stopped."""

from r2a_ros.messages import Hold, Reason

STOPPED_CLOCK_S = 5.0
"""Simulated time that stands still for this long has stopped, rather than slowed."""


class StallMonitor:
    """Notes when the bridge's timers fire. All times are seconds on the steady clock, whichever clock ticks follow.

    The process has stalled if no timer fired for longer than `patience_s`.
    """

    def __init__(self, patience_s: float, now: float) -> None:
        self._patience_s = patience_s
        self._ticked_at = self._awake_at = now

    def wake(self, now: float) -> Hold | None:
        """Call first in every timer, so that a stall's effects are not blamed on the clock or the simulation."""
        stall_s, self._awake_at = now - self._awake_at, now
        if stall_s <= self._patience_s:
            return None
        self._ticked_at = now
        detail = f"The bridge itself stood still for {stall_s:.2f} s. Check this machine's CPU load and memory."
        return Hold(Reason.BRIDGE_STALLED, detail)

    def ticked(self, now: float) -> None:
        """Call on every command tick."""
        self._ticked_at = now

    def check_clock(self, now: float) -> Hold | None:
        """A hold if the process runs but its command ticks have ceased."""
        if now - self._ticked_at <= STOPPED_CLOCK_S:
            return None
        return Hold(Reason.CLOCK_JUMP, "The clock has stopped. Check that sim_node is running.")
