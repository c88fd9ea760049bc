"""Subscribes to a rig's joint states and cameras. The bridge and `r2a check` share it."""

import functools
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image, JointState

from r2a_ros.control.watchdog import Watchdog
from r2a_ros.errors import DataError
from r2a_ros.nodes.drivers import Driver
from r2a_ros.recording.fields import to_seconds
from r2a_ros.robot.description import Arm


class Sensors:
    """Feeds a watchdog, and keeps each camera's latest message without decoding it.

    A measurement is as old as its stamp says, and one that repeats the last stamp is not new.

    Attributes:
        images: The latest message by camera name.
        joints: The latest usable message by arm name.
        state_topics: The topic of those messages by arm name.
        received: The number of messages by topic, since it was last cleared.
        problems: Why a topic's latest message is of no use, for each topic where that is so.
    """

    def __init__(self, node: Node, driver: Driver, watchdog: Watchdog, now: Callable[[], float]) -> None:
        self._node, self._driver, self._watchdog, self._now = node, driver, watchdog, now
        rig = driver.rig
        self._simulated_time = node.get_parameter("use_sim_time").value
        self.images: dict[str, Image | CompressedImage] = {}
        self.joints: dict[str, JointState] = {}
        self.state_topics = {arm.name: driver.state_topic(arm) for arm in rig.robot.arms}
        self.received: Counter[str] = Counter()
        self.problems: dict[str, str] = {}
        self._stamps: dict[str, float] = {}
        self._subscriptions: list[Any] = []
        for topic in dict.fromkeys(self.state_topics.values()):
            arms = [arm for arm in rig.robot.arms if self.state_topics[arm.name] == topic]
            self._subscribe(JointState, topic, functools.partial(self._on_joints, topic, arms), False)
        for name, camera in rig.cameras.items():
            kind = CompressedImage if camera.compressed else Image
            self._subscribe(kind, camera.topic, functools.partial(self._on_image, name), camera.reliable)

    @property
    def state_times(self) -> dict[str, float]:
        """For each state topic, the time of the oldest measurement that the watchdog has of its arms."""
        times: dict[str, float] = {}
        for arm, topic in self.state_topics.items():
            times[topic] = min(times.get(topic, math.inf), self._watchdog.joint_times[arm])
        return times

    def close(self) -> None:
        """Unsubscribes."""
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _subscribe(self, kind: Any, topic: str, take: Callable[[Any, float], None], reliable: bool) -> None:
        def callback(message: Any) -> None:
            self.received[topic] += 1
            stamp, now = to_seconds(message.header.stamp), self._now()
            if not stamp or stamp != self._stamps.get(topic):
                self._stamps[topic] = stamp
                # Simulated measurements may come just ahead of the clock that they are stamped by.
                take(message, stamp if stamp and (stamp <= now or self._simulated_time) else now)

        self.received[topic] = 0
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=1, reliability=reliability)
        self._subscriptions.append(self._node.create_subscription(kind, topic, callback, qos))

    def _on_joints(self, topic: str, arms: list[Arm], message: JointState, time: float) -> None:
        try:
            measurements = [self._driver.read_state(arm, message) for arm in arms]
        except DataError as error:
            self.problems[topic] = str(error)
            return
        self.problems.pop(topic, None)
        for arm, measured in zip(arms, measurements, strict=True):
            self.joints[arm.name] = message
            self._watchdog.on_joints(arm.name, measured.state, time, measured.pose)

    def _on_image(self, name: str, message: Image | CompressedImage, time: float) -> None:
        self.images[name] = message
        self._watchdog.image_times[name] = time
