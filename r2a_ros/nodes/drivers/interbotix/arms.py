"""Starts up and commands the arms. This is the only module that imports interbotix_xs_modules.

Only the library's core is used. Its arm class rewrites the servos' speed profile when it is made, and
silently drops commands that it dislikes.
"""

from typing import Any

import rclpy
from interbotix_common_modules.common_robot.robot import InterbotixRobotNode
from interbotix_xs_modules.xs_robot.core import InterbotixRobotXSCore

from r2a_ros.errors import RobotError
from r2a_ros.nodes.drivers.interbotix.wire_format import LIBRARY_NODE, MOTOR, InterbotixFormat, joint_names
from r2a_ros.robot.description import Arm
from r2a_ros.robot.kinematics import model_of

GROUP = "arm"
GRIPPER_MODE = "current_based_position"
CALL_TIMEOUT_S = 5.0
FOLDED_RAD = 0.35
"""How far from its park pose an arm may be and still count as resting."""


class _LibraryNode(InterbotixRobotNode):
    """The library's node, with a deadline on its service calls."""

    def wait_until_future_complete(self, future: Any, timeout_sec: float | None = None) -> None:
        rclpy.spin_until_future_complete(self, future, timeout_sec=CALL_TIMEOUT_S)
        if not future.done():
            raise RobotError(f"An arm's driver did not answer in {CALL_TIMEOUT_S:g} s. Check its log.")


class Arms:
    """The library's handle on each of a rig's arms."""

    def __init__(self, driver: InterbotixFormat) -> None:
        self._driver = driver
        self._node = _LibraryNode(LIBRARY_NODE, use_global_arguments=False, start_parameter_services=False)
        self._cores: dict[str, Any] = {}
        self._orders: dict[str, list[str]] = {}

    def close(self) -> None:
        """Leaves the network. The motors keep their torque and their last command."""
        self._node.destroy_node()

    def send(self, arm: Arm, angles: dict[str, float]) -> None:
        """Commands an arm that has been started up, given each motor's angle in radians by name."""
        core = self._cores[arm.name]
        core.robot_write_commands(GROUP, [angles[name] for name in self._orders[arm.name]])
        core.robot_write_joint_command(MOTOR, angles[MOTOR])

    def start_up(self, arm: Arm) -> None:
        """Puts an arm under position control. Blocks, for ever if its services never appear. Raises RobotError.

        Changes only what is wrong, since every mode change and reboot releases the torque for a moment.
        """
        namespace = self._driver.rig.arms[arm.name].namespace
        if arm.name not in self._cores:
            self._cores[arm.name] = InterbotixRobotXSCore("", robot_name=namespace[1:], node=self._node)
        core = self._cores[arm.name]
        group = core.robot_get_robot_info("group", GROUP)
        if sorted(group.joint_names) != sorted(joint_names(arm)):
            raise RobotError(f"{self._driver.state_topic(arm)} has {group.joint_names}. Check the arm's model.")
        self._orders[arm.name] = list(group.joint_names)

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
