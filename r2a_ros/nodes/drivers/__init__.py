"""Sends commands to the motors. The base class sends nothing, which is the dry run."""

import errno
import socket
from collections.abc import Iterator

from rclpy.node import Node
from sensor_msgs.msg import JointState

from r2a_ros.errors import RobotError
from r2a_ros.launcher import network
from r2a_ros.messages import Command
from r2a_ros.nodes import topics
from r2a_ros.nodes.drivers.sensors import MOTOR, joint_names
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.robot.rig import Rig


class Driver:
    """`obstacle` says what the motors are waiting for, and `failure` why they cannot be driven.

    `rival` names another program that can command them.
    """

    def __init__(self, node: StackNode, rig: Rig) -> None:
        self.node, self.rig = node, rig
        self.obstacle = self.failure = self.rival = ""
        self._columns = {arm.name: rig.robot.action_index(arm.joints + arm.grippers) for arm in rig.robot.arms}
        for wiring in rig.arms.values():
            node.resources.enter_context(_claim(wiring.namespace))

    def watch(self, joints_age_s: float) -> None:
        """Called a few times a second, with the age of the oldest joint state."""

    def reset(self) -> None:
        """Tries again after a failure."""

    def send(self, command: Command, uses_base: bool) -> None:
        """Sends one command without waiting."""

    def targets(self, command: Command) -> Iterator[tuple[str, dict[str, float]]]:
        """Each arm's namespace, and the angle for each of its motors by name."""
        for arm in self.rig.robot.arms:
            wiring = self.rig.arms[arm.name]
            *joints, opening = command.pose[self._columns[arm.name]].tolist()
            angles = dict(zip(joint_names(arm), joints, strict=True))
            yield wiring.namespace, angles | {MOTOR: wiring.gripper.motor_from_action(opening)}


class SimDriver(Driver):
    """Commands sim_node."""

    def __init__(self, node: StackNode, rig: Rig) -> None:
        super().__init__(node, rig)
        self._publishers = {
            wiring.namespace: node.publisher(sim_commands(wiring.namespace)) for wiring in rig.arms.values()
        }

    def send(self, command: Command, uses_base: bool) -> None:
        for namespace, angles in self.targets(command):
            self._publishers[namespace].publish(JointState(name=list(angles), position=list(angles.values())))


def sim_commands(namespace: str) -> topics.Topic:
    """One simulated arm's targets. No real driver listens there, so a simulation cannot move hardware."""
    return topics.Topic(f"{namespace}/commands/joints", JointState, latched=False)


def rival_commanders(node: Node, rig: Rig) -> str:
    """A sentence on the other nodes that publish commands for a real arm, such as teleoperation; or an empty one."""
    for wiring in rig.arms.values():
        commanders = node.get_publishers_info_by_topic(f"{wiring.namespace}/commands/joint_group")
        # A node's name may be discovered a moment after its publishers.
        if rivals := {info.node_name for info in commanders} - {"bridge_interbotix", "_NODE_NAME_UNKNOWN_"}:
            return f"{', '.join(sorted(rivals))} can command {wiring.namespace} too. Stop it."
    return ""


def _claim(namespace: str) -> socket.socket:
    """A lock on one arm that the kernel releases when this process ends. Nothing listens on it."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0r2a/{network.domain()}{namespace}"[:100])
    except OSError as error:
        lock.close()
        if error.errno != errno.EADDRINUSE:
            raise
        raise RobotError(f"Another bridge already drives {namespace}. Stop it first.") from None
    return lock
