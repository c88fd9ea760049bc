"""The base of the two nodes that stand in for the robot, and so own the clock."""

import math
import time
from typing import Any

from rosgraph_msgs.msg import Clock

from r2a_msgs.msg import Status
from r2a_ros.nodes import topics
from r2a_ros.nodes.conversions import to_stamp
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.recording.fields import to_seconds

BRIDGE_PATIENCE_S = 2.0
"""How long time waits for a bridge that has fallen silent."""


class ClockedNode(StackNode):
    """Steps at a set pace at most, and never ahead of the bridge, so that a slow machine slows time.

    `time_s` is the published time, and `bridge` the bridge's last status.
    """

    time_s = 0.0

    def step(self) -> None:
        """Publishes the next measurements, and then calls `publish_time`."""
        raise NotImplementedError

    def start_clock(self, wall_period_s: float) -> None:
        """Call from `configure`, after subscribing to anything that a step must have seen."""
        self.bridge, self._heard_at, self._due = Status(), -math.inf, False
        self._clock_publisher = self.stream("/clock", Clock)
        self.subscribe(topics.STATUS, self._on_status)
        self.every(wall_period_s, self._on_timer)

    def stream(self, name: str, kind: Any) -> Any:
        """A publisher like a driver's."""
        return self.publisher(topics.Topic(name, kind, latched=False, depth=2))

    def publish_time(self, time_s: float) -> None:
        """Moves the clock."""
        self.time_s = time_s
        self._clock_publisher.publish(Clock(clock=to_stamp(time_s)))

    def _on_status(self, status: Status) -> None:
        self.bridge, self._heard_at = status, time.monotonic()
        self._step_if_ready()

    def _on_timer(self) -> None:
        self._due = self.active
        self._step_if_ready()

    def _step_if_ready(self) -> None:
        heard = time.monotonic() - self._heard_at < BRIDGE_PATIENCE_S
        if self._due and not (heard and self.time_s - to_seconds(self.bridge.stamp) > 1 / self.bridge.rate_hz - 1e-4):
            self._due = False
            self.step()
