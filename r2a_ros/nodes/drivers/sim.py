"""Both ends of the link between the bridge and sim_node."""

from sensor_msgs.msg import JointState

from r2a_ros.arrays import Floats
from r2a_ros.messages import Command
from r2a_ros.nodes.drivers.interbotix.wire_format import FINGER, MOTOR, InterbotixFormat, joint_names
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.nodes.topics import Topic
from r2a_ros.robot.description import Arm


class SimDriver(InterbotixFormat):
    """States come as from Interbotix arms. Commands go where no real driver listens, so they cannot move hardware."""

    def command_topic(self, arm: Arm) -> Topic:
        """The topic of one simulated arm's motor angles."""
        return Topic(f"{self.rig.arms[arm.name].namespace}/commands/joints", JointState, latched=False)

    def connect(self, node: StackNode) -> None:
        self._publishers = [(arm, node.publisher(self.command_topic(arm))) for arm in self.rig.robot.arms]

    def send(self, command: Command, uses_base: bool) -> None:
        for arm, publisher in self._publishers:
            angles = self.motor_angles(arm, command)
            publisher.publish(JointState(name=list(angles), position=list(angles.values())))

    def read_command(self, arm: Arm, message: JointState) -> list[float]:
        """The inverse of `send`: an arm's commanded joints, and then its gripper's opening."""
        angles = dict(zip(message.name, message.position, strict=True))
        opening = self.rig.arms[arm.name].gripper.action_from_motor(angles[MOTOR])
        return [*(angles[name] for name in joint_names(arm)), opening]

    def state_message(self, arm: Arm, state: Floats) -> JointState:
        """The inverse of `read_state`: an arm's part of the robot's state (S,), as a message without a stamp."""
        *joints, opening = state[self.rig.robot.state_index(arm.joints + arm.grippers)].tolist()
        gripper = self.rig.arms[arm.name].gripper
        travel_m = gripper.finger_from_state(opening)
        return JointState(
            name=[*joint_names(arm), MOTOR, FINGER, "right_finger"],
            position=[*joints, gripper.motor_from_action(opening), travel_m, -travel_m],
        )
