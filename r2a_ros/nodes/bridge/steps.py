"""Publishes and records what a replay needs: the configuration, each tick, and the robot's own topics."""

import array
import dataclasses
import functools
import importlib.metadata
import math
from typing import Any

from sensor_msgs.msg import CameraInfo
from std_msgs.msg import String

from r2a_msgs.msg import ControlEvent, ControlStep, Status
from r2a_ros import topic_names
from r2a_ros.control.journal import JournalledController
from r2a_ros.launcher.setup import Setup
from r2a_ros.messages import Tick
from r2a_ros.nodes import topics
from r2a_ros.nodes.bridge.recorder import Recorder
from r2a_ros.nodes.drivers.sensors import Sensors
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.parameters import BridgeParameters
from r2a_ros.recording.configuration import Configuration

CAMERA_PERIOD_S = 0.1
SPARSE_CAMERA_PERIOD_S = 0.25
"""Between episodes, and for the black box alone. It is still often enough to keep a replayed camera fresh."""


class Steps:
    """The ticks are also published, so that a bag from `ros2 bag record -a` replays like one of ours."""

    def __init__(
        self,
        node: StackNode,
        setup: Setup,
        values: BridgeParameters,
        controller: JournalledController,
        sensors: Sensors,
        recorder: Recorder,
    ) -> None:
        self._rig, self._controller, self._sensors, self._recorder = setup.rig, controller, sensors, recorder
        self._index, self._pictured_at = 0, -math.inf
        self._fault = controller.fault
        self._recorded: dict[str, Any] = {}
        self._publisher = node.publisher(topics.CONTROL)
        configuration = Configuration(
            version=importlib.metadata.version("r2a_ros"),
            parameters=values.model_dump(mode="json"),
            rig=setup.rig,
            fps=setup.fps,
            model_hash=setup.manifest.hash if setup.manifest else "",
        )
        message = String(data=configuration.model_dump_json())
        node.publisher(topics.CONFIGURATION).publish(message)
        recorder.stand(topic_names.CONFIGURATION, message)
        for report in topics.REPORTS.values():
            node.subscribe(report, functools.partial(recorder.stand, report.name))
        for topic in map(topic_names.projection, setup.rig.cameras):
            node.subscribe(topics.Topic(topic, CameraInfo), functools.partial(recorder.stand, topic))

    def add(self, now: float, tick: Tick, status: Status) -> None:
        """Call after every tick."""
        controller, watchdog, recorder = self._controller, self._controller.watchdog, self._recorder
        self._index += 1
        step = ControlStep(
            index=self._index,
            time=now,
            events=[ControlEvent(**dataclasses.asdict(event)) for event in controller.events],
            state=array.array("d", watchdog.state),
            pose=array.array("d", watchdog.pose),
            input_times=array.array("d", watchdog.input_times),
            command=array.array("d", controller.safety_filter.motion.pose),
            base=controller.safety_filter.base,
            sent=tick.command is not None,
            anchored=controller.synchronizer.held,
            status=status,
        )
        controller.events.clear()
        if self._publisher.get_subscription_count():
            self._publisher.publish(step)
        recorder.add(topic_names.CONTROL, step)
        recorder.add(topics.STATUS.name, status)
        for arm, topic in self._sensors.state_topics.items():
            self._add_new(topic, self._sensors.joints.get(arm))
        period_s = CAMERA_PERIOD_S if recorder.recording and controller.episode else SPARSE_CAMERA_PERIOD_S
        if (recorder.recording or controller.episode) and abs(now - self._pictured_at) > period_s - 1e-3:
            self._pictured_at = now
            for name, image in self._sensors.images.items():
                camera = self._rig.cameras[name]
                self._add_new(camera.topic if camera.compressed else f"{camera.topic}/compressed", image, True)
        if controller.fault and controller.fault is not self._fault:
            recorder.fault(controller.fault.reason.value)
        self._fault = controller.fault

    def _add_new(self, topic: str, message: Any, has_pictures: bool = False) -> None:
        if message is not self._recorded.get(topic):
            self._recorded[topic] = message
            self._recorder.add(topic, message, has_pictures)
