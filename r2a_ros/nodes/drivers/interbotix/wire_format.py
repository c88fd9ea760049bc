"""The topics and joint names of Interbotix's xs_sdk, which sim_node uses too."""

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState

from r2a_ros.messages import Command
from r2a_ros.nodes.drivers import ArmState, Driver
from r2a_ros.robot.description import Arm
from r2a_ros.robot.kinematics import model_of
from r2a_ros.robot.rig import Rig

FINGER = "left_finger"
"""The joint that gives the finger's travel, in metres."""
MOTOR = "gripper"
"""The joint that gives the gripper motor's angle, in radians."""
LIBRARY_NODE = "bridge_interbotix"
"""The node from which the bridge's own commands are published."""


def joint_names(arm: Arm) -> list[str]:
    """The names that xs_sdk gives an arm's joints, which are those in its model."""
    return [joint.name for joint in model_of(arm).joints]


class InterbotixFormat(Driver):
    """All of a driver but the sending: one namespace for each arm, with the same joint names in each."""

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        self._joint_names = {arm.name: joint_names(arm) for arm in rig.robot.arms}

    def state_topic(self, arm: Arm) -> str:
        return f"{self.rig.arms[arm.name].namespace}/joint_states"

    def read_state(self, arm: Arm, message: JointState) -> ArmState:
        *joints, travel_m, motor_rad = self.positions(arm, message, [*self._joint_names[arm.name], FINGER, MOTOR])
        gripper = self.rig.arms[arm.name].gripper
        return ArmState(
            state=np.array([*joints, gripper.state_from_finger(travel_m)]),
            pose=np.array([*joints, gripper.action_from_motor(motor_rad)]),
        )

    def rival(self, node: Node) -> str:
        for wiring in self.rig.arms.values():
            commanders = node.get_publishers_info_by_topic(f"{wiring.namespace}/commands/joint_group")
            # A node's name may be discovered a moment after its publishers.
            if rivals := {info.node_name for info in commanders} - {LIBRARY_NODE, "_NODE_NAME_UNKNOWN_"}:
                return f"{', '.join(sorted(rivals))} can command {wiring.namespace} too. Stop it."
        return ""

    def motor_angles(self, arm: Arm, command: Command) -> dict[str, float]:
        """The commanded angle in radians of each of an arm's motors, by name."""
        *joints, opening = self.targets(arm, command)
        angles = dict(zip(self._joint_names[arm.name], joints, strict=True))
        angles[MOTOR] = self.rig.arms[arm.name].gripper.motor_from_action(opening)
        return angles
