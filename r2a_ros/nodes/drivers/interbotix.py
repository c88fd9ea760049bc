"""Drives Interbotix arms through interbotix_xs_modules, and the SLATE base through its topic.

Only the library's core is used. Its arm class rewrites the servos' speed profile when it is made, and
silently drops commands that it dislikes.
"""

import time
from typing import Any

import rclpy
from geometry_msgs.msg import Twist
from interbotix_common_modules.common_robot.robot import InterbotixRobotNode
from interbotix_xs_modules.xs_robot.core import InterbotixRobotXSCore
from std_srvs.srv import SetBool

from r2a_ros.errors import RobotError
from r2a_ros.messages import Command
from r2a_ros.nodes.drivers import Driver, rival_commanders
from r2a_ros.nodes.drivers.sensors import MOTOR, joint_names, joints_topic
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.nodes.topics import Topic
from r2a_ros.nodes.worker import Worker
from r2a_ros.robot.description import Arm
from r2a_ros.robot.kinematics import model_of
from r2a_ros.robot.rig import Rig

GROUP = "arm"
GRIPPER_MODE = "current_based_position"
CALL_TIMEOUT_S = 5.0
START_UP_TIMEOUT_S = 30.0
RESTART_S = 0.5
"""A driver that was silent for this long may have restarted, and so be back in its launch modes."""
FOLDED_RAD = 0.35
WAITING = "The arms' start-up has not finished. Check that their drivers are running."


class _LibraryNode(InterbotixRobotNode):
    """The library's node, with a deadline on its service calls."""

    def wait_until_future_complete(self, future: Any, timeout_sec: float | None = None) -> None:
        rclpy.spin_until_future_complete(self, future, timeout_sec=CALL_TIMEOUT_S)
        if not future.done():
            raise RobotError(f"An arm's driver did not answer in {CALL_TIMEOUT_S:g} s. Check its log.")


class InterbotixDriver(Driver):
    """Starts the arms up on a worker thread once they publish, and again whenever their driver restarts."""

    def __init__(self, node: StackNode, rig: Rig) -> None:
        super().__init__(node, rig)
        self.obstacle = WAITING
        self._library = _LibraryNode("bridge_interbotix", use_global_arguments=False, start_parameter_services=False)
        node.resources.callback(self._library.destroy_node)
        self._worker = Worker()
        node.resources.callback(self._worker.close)
        self._cores: dict[str, Any] = {}
        self._orders: dict[str, list[str]] = {}
        self._starting_since: float | None = None
        self._base_torque_on = False
        if base := rig.base_namespace:
            self._base = node.publisher(Topic(f"{base}/cmd_vel", Twist, latched=False))
            self._base_torque = node.client(SetBool, f"{base}/set_motor_torque_status")

    def watch(self, joints_age_s: float) -> None:
        self.rival = rival_commanders(self.node, self.rig)
        if (since := self._starting_since) is not None:
            if time.monotonic() - since > START_UP_TIMEOUT_S:
                self.failure = f"The arms' services did not appear in {START_UP_TIMEOUT_S:g} s. Check their drivers."
        elif joints_age_s > RESTART_S:
            self.obstacle = WAITING
        elif self.obstacle and not self.failure:
            self._starting_since = time.monotonic()
            self._worker.submit(self._start_up)

    def reset(self) -> None:
        self.failure, self.obstacle, self._base_torque_on = "", WAITING, False

    def send(self, command: Command, uses_base: bool) -> None:
        for namespace, angles in self.targets(command):
            core = self._cores[namespace]
            core.robot_write_commands(GROUP, [angles[name] for name in self._orders[namespace]])
            core.robot_write_joint_command(MOTOR, angles[MOTOR])
        if uses_base:
            if not self._base_torque_on and self._base_torque.service_is_ready():
                self._base_torque.call_async(SetBool.Request(data=True))
                self._base_torque_on = True
            twist = Twist()
            twist.linear.x, twist.angular.z = command.base.tolist()
            self._base.publish(twist)

    def _start_up(self) -> None:
        try:
            for arm in self.rig.robot.arms:
                self._start_arm(arm)
            self.obstacle = ""
        except Exception as error:
            self.failure = str(error) if isinstance(error, RobotError) else f"The start-up failed with {error!r}."
        self._starting_since = None

    def _start_arm(self, arm: Arm) -> None:
        """Changes only what is wrong, since every mode change and reboot releases the torque for a moment."""
        namespace = self.rig.arms[arm.name].namespace
        if namespace not in self._cores:
            self._cores[namespace] = InterbotixRobotXSCore("", robot_name=namespace[1:], node=self._library)
        core = self._cores[namespace]
        group = core.robot_get_robot_info("group", GROUP)
        if sorted(group.joint_names) != sorted(joint_names(arm)):
            raise RobotError(f"{joints_topic(self.rig, arm)} has {group.joint_names}. Check the arm's model.")
        self._orders[namespace] = list(group.joint_names)

        if group.mode != "position":
            self._require_folded(arm, core, group.mode)
            core.robot_set_operating_modes("group", GROUP, "position")
        for register in ("Profile_Velocity", "Profile_Acceleration"):  # 0: follow each command at once.
            core.robot_set_motor_registers("group", GROUP, register, 0)
        core.robot_torque_enable("group", GROUP, True)

        overloaded = any(core.robot_get_motor_registers("single", MOTOR, "Hardware_Error_Status"))
        if overloaded or core.robot_get_robot_info("single", MOTOR).mode != GRIPPER_MODE:
            core.robot_reboot_motors("single", MOTOR, True)
            core.robot_set_operating_modes("single", MOTOR, GRIPPER_MODE)
        core.robot_torque_enable("single", MOTOR, True)

        # No service reports failure, so read the modes back.
        modes = [core.robot_get_robot_info(*what).mode for what in (("group", GROUP), ("single", MOTOR))]
        if modes != ["position", GRIPPER_MODE]:
            raise RobotError(f"{namespace} stayed in the modes {modes}. Check its driver's log.")

    def _require_folded(self, arm: Arm, core: Any, mode: str) -> None:
        """The shoulder and elbow carry the weight, so they decide whether an arm is resting."""
        states = core.robot_get_joint_states()
        measured = dict(zip(states.name, states.position, strict=True))
        folded = dict(zip(joint_names(arm), model_of(arm).park, strict=True))
        if any(abs(measured[name] - folded[name]) > FOLDED_RAD for name in ("shoulder", "elbow")):
            raise RobotError(
                f"The {arm.name} arm is raised and in {mode} mode. Changing the mode would let it fall. "
                "Put it in its sleep pose."
            )
