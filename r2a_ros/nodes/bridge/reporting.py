"""Publishes the bridge's status and diagnostics."""

import math
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from r2a_msgs.msg import Retrieval, Status
from r2a_ros.control.controller import Controller
from r2a_ros.control.episode import Episode
from r2a_ros.messages import Phase
from r2a_ros.nodes import topics
from r2a_ros.nodes.bridge.recorder import Recorder
from r2a_ros.nodes.conversions import to_stamp
from r2a_ros.nodes.drivers.sensors import Sensors
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.robot.rig import Rig


class Reporter:
    """`status` is the last one published."""

    def __init__(self, node: StackNode, rig: Rig, controller: Controller, sensors: Sensors, recorder: Recorder) -> None:
        self._node, self._rig, self._controller, self._sensors = node, rig, controller, sensors
        self._recorder = recorder
        self.status = Status()
        self._episode: Episode | None = None
        self._retrieval = Retrieval()
        self._gate = 0.0
        self._logged = ("", "")
        self._ticks, self._counted_at = 0, time.monotonic()
        self._statuses = node.publisher(topics.STATUS)
        self._diagnostics = node.publisher(topics.Topic("/diagnostics", DiagnosticArray, latched=False, depth=10))
        node.subscribe(topics.RETRIEVAL, self._on_retrieval)

    def publish_status(self, now: float, obstacle: str) -> None:
        """Call on every tick. Logs each change of phase."""
        controller, settings = self._controller, self._controller.settings
        status = Status(
            stamp=to_stamp(now),
            rate_hz=settings.command_rate_hz,
            simulated=self._rig.simulated,
            dry_run=settings.dry_run,
            phase=controller.phase.value,
            moving=controller.moving,
            obstacle=obstacle,
            clamps=sum(controller.safety_filter.clamps.values()),
            holding=list(controller.synchronizer.grips.held),
        )
        if hold := controller.last_hold:
            status.reason, status.detail = hold.reason.value, hold.detail
        self._episode = controller.episode or self._episode
        if episode := self._episode:
            status.episode, status.instruction, status.mode = (
                episode.number,
                episode.instruction,
                episode.mode.value,
            )
            status.elapsed_s, status.starved_ticks = episode.elapsed_s, episode.starved_ticks
            status.latency_s = episode.latencies_s[-1] if episode.latencies_s else 0.0
            if self._retrieval.episode == episode.number:
                status.progress, status.confidence = self._retrieval.progress, self._retrieval.confidence
                status.gate, status.retries = self._gate, self._retrieval.retries
                status.share = self._retrieval.share
        self._statuses.publish(status)
        self.status, self._ticks = status, self._ticks + 1
        self._log(status)

    def publish_diagnostics(self, now: float) -> None:
        """Call about once a second. Rates are per second of wall time."""
        controller, status, watchdog = self._controller, self.status, self._controller.watchdog
        elapsed_s, self._counted_at = time.monotonic() - self._counted_at, time.monotonic()
        level = DiagnosticStatus.WARN if status.obstacle else DiagnosticStatus.OK
        entries = [
            _entry(
                "episode",
                DiagnosticStatus.ERROR if controller.fault else level,
                status.obstacle or status.phase,
                tick_rate_hz=self._ticks / elapsed_s,
                **{
                    key: getattr(status, key)
                    for key in ("latency_s", "starved_ticks", "progress", "confidence", "share")
                },
                **{f"{kind}_clamps": count for kind, count in controller.safety_filter.clamps.items()},
            )
        ]
        settings, rig = controller.settings, self._rig
        inputs = [(topic, at, settings.joint_timeout_s) for topic, at in self._sensors.state_times.items()]
        inputs += [(rig.cameras[name].topic, at, settings.image_timeout_s) for name, at in watchdog.image_times.items()]
        for topic, at, limit_s in inputs:
            age_s, rate_hz = max(now - at, 0.0), self._sensors.received[topic] / elapsed_s
            stale = self._sensors.problems.get(topic, "missing" if math.isinf(age_s) else "too old")
            level, message = (DiagnosticStatus.OK, "fresh") if age_s <= limit_s else (DiagnosticStatus.ERROR, stale)
            entries.append(_entry(topic, level, message, rate_hz=rate_hz, age_s=age_s))
        self._sensors.received.clear()
        self._ticks = 0
        array = DiagnosticArray(status=entries)
        array.header.stamp = to_stamp(now)
        self._diagnostics.publish(array)

    def _on_retrieval(self, retrieval: Retrieval) -> None:
        self._recorder.add(topics.RETRIEVAL.name, retrieval)
        if self._controller.phase is Phase.RUNNING:  # A warm-up's says nothing about the task.
            self._retrieval, self._gate = retrieval, max(retrieval.gate, default=0.0)

    def _log(self, status: Status) -> None:
        if not self._node.active:
            return
        waiting = status.phase == Phase.IDLE and status.obstacle
        state = ("waiting", "") if waiting else (status.phase, status.detail)
        if state != self._logged:
            self._logged = state
            if self._controller.fault:
                self._node.get_logger().error(f"Holding, {status.reason}: {status.obstacle}")
            else:
                name = "ready" if state[0] == "idle" else state[0].replace("_", " ")
                self._node.get_logger().info(f"{name.capitalize()}. {waiting or status.detail}")


def _entry(name: str, level: bytes, message: str, **values: float) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=f"{value:.6g}") for key, value in values.items()]
    return DiagnosticStatus(level=level, name=f"bridge_node: {name}", message=message, values=pairs)
