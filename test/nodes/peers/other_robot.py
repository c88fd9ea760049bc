"""A made-up family of robots: one state topic and one command topic for all arms, with joint names of its own.

`other_robot.py robot RIG` is an ideal robot of that kind, and `other_robot.py bridge ...` a bridge that knows it.
"""

import sys

import numpy as np
import rclpy
from sensor_msgs.msg import JointState

from r2a_ros.launcher.network import configure_dds
from r2a_ros.nodes.bridge import node as bridge
from r2a_ros.nodes.drivers import ArmState, Driver
from r2a_ros.nodes.topics import Topic
from r2a_ros.robot.driver_registry import DRIVERS
from r2a_ros.robot.rig import load_rig

STATE, TARGETS = "/cell/measured", "/cell/targets"


def names(arm):
    return [*(f"{arm.name}_axis_{number}" for number in range(len(arm.joints))), f"{arm.name}_jaw"]


class OtherDriver(Driver):
    def state_topic(self, arm):
        return STATE

    def read_state(self, arm, message):
        values = np.array(self.positions(arm, message, names(arm)))
        return ArmState(values, values)

    def rival(self, node):
        return "Something else can command the cell." if node.count_publishers(TARGETS) > 1 else ""

    def connect(self, node):
        self._publisher = node.publisher(Topic(TARGETS, JointState, latched=False))

    def send(self, command, uses_base):
        arms = self.rig.robot.arms
        positions = [value for arm in arms for value in self.targets(arm, command)]
        self._publisher.publish(JointState(name=[name for arm in arms for name in names(arm)], position=positions))


def be_the_robot(rig):
    arms = rig.robot.arms[::-1]  # Not the description's order, so that names have to be matched.
    positions = {name: value for arm in arms for name, value in zip(names(arm), [*arm.model.start, 0.0], strict=True)}

    def publish():
        message = JointState(name=list(positions), position=list(positions.values()))
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)

    def obey(message):
        positions.update(zip(message.name, message.position, strict=True))

    configure_dds()
    rclpy.init()
    node = rclpy.create_node("cell")
    publisher = node.create_publisher(JointState, STATE, 1)
    node.create_subscription(JointState, TARGETS, obey, 1)
    node.create_timer(0.02, publish)
    rclpy.spin(node)


DRIVERS["other"] = "other_robot:OtherDriver"

if __name__ == "__main__":
    be_the_robot(load_rig(sys.argv[2])) if sys.argv[1] == "robot" else bridge.main()
