"""Subscribes to a rig's joint states and cameras. The bridge and `r2a check` share it."""

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image, JointState

from r2a_ros.control.watchdog import Watchdog
from r2a_ros.recording.fields import to_seconds
from r2a_ros.robot.description import Arm
from r2a_ros.robot.kinematics import model_of
from r2a_ros.robot.rig import Rig

FINGER, MOTOR = "left_finger", "gripper"


def joint_names(arm: Arm) -> list[str]:
    """The names that an arm's driver gives its joints."""
    return [joint.name for joint in model_of(arm).joints]


def joints_topic(rig: Rig, arm: Arm) -> str:
    """Where an arm's driver publishes its joint states."""
    return f"{rig.arms[arm.name].namespace}/joint_states"


class Sensors:
    """Feeds a watchdog, and keeps each camera's latest message without decoding it.

    A measurement is as old as its stamp says, and one that repeats the last stamp is not new.
    `received` counts messages by topic, and `problems` says why a topic's messages are of no use.
    """

    def __init__(self, node: Node, rig: Rig, watchdog: Watchdog, now: Callable[[], float]) -> None:
        self._node, self._rig, self._watchdog, self._now = node, rig, watchdog, now
        self._simulated_time = node.get_parameter("use_sim_time").value
        self.images: dict[str, Image | CompressedImage] = {}
        self.joints: dict[str, JointState] = {}
        self.received: Counter[str] = Counter()
        self.problems: dict[str, str] = {}
        self._stamps: dict[str, float] = {}
        self._subscriptions: list[Any] = []
        for arm in rig.robot.arms:
            self._subscribe(JointState, joints_topic(rig, arm), functools.partial(self._on_joints, arm), False)
        for name, camera in rig.cameras.items():
            kind = CompressedImage if camera.compressed else Image
            self._subscribe(kind, camera.topic, functools.partial(self._on_image, name), camera.reliable)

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

    def _on_joints(self, arm: Arm, message: JointState, time: float) -> None:
        positions = dict(zip(message.name, message.position, strict=False))
        names, topic = joint_names(arm), joints_topic(self._rig, arm)
        if missing := [name for name in (*names, FINGER, MOTOR) if name not in positions]:
            self.problems[topic] = f"{topic} lacks the joints {missing}. Check the arm's model and namespace."
            return
        self.problems.pop(topic, None)
        self.joints[arm.name] = message
        joints, gripper = [positions[name] for name in names], self._rig.arms[arm.name].gripper
        state = np.array([*joints, gripper.state_from_finger(positions[FINGER])])
        pose = np.array([*joints, gripper.action_from_motor(positions[MOTOR])])
        self._watchdog.on_joints(arm.name, state, time, pose)

    def _on_image(self, name: str, message: Image | CompressedImage, time: float) -> None:
        self.images[name] = message
        self._watchdog.image_times[name] = time
