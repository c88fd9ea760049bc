"""The interface between R2A and one family of robots. `r2a_ros.robot.driver_registry` lists its implementations."""

import abc
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass

from rclpy.node import Node
from sensor_msgs.msg import JointState

from r2a_ros.arrays import Floats
from r2a_ros.errors import DataError
from r2a_ros.messages import Command
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.robot.description import Arm
from r2a_ros.robot.driver_registry import DRIVERS
from r2a_ros.robot.rig import Rig


@dataclass(frozen=True)
class ArmState:
    """One arm's measured joints in radians and then its gripper's opening, 0 closed to 1 open, each (joints + 1,).

    `state` is in the units of the policy's observations and `pose` in those of its actions. They differ where the
    opening is observed as finger travel and commanded as a motor angle.
    """

    state: Floats
    pose: Floats


class Driver(abc.ABC):
    """Knows where a rig's arms publish their state and, once connected, commands them.

    A dry run, `r2a check` and player_node never call `connect`. Until it is called, a driver must therefore
    create no publisher and import no vendor's package. Nor are `watch`, `reset` and `send` called before it; they
    run on the command loop's thread, and must not wait.

    Attributes:
        obstacle: What the motors are waiting for. No episode starts while it is set.
        failure: Why the motors cannot be driven. The bridge holds with a fault while it is set.
    """

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.obstacle = self.failure = ""
        self._columns = {arm.name: rig.robot.action_index(arm.joints + arm.grippers) for arm in rig.robot.arms}

    @abc.abstractmethod
    def state_topic(self, arm: Arm) -> str:
        """The JointState topic that carries an arm's state. Arms may share one whose every message has them all."""

    @abc.abstractmethod
    def read_state(self, arm: Arm, message: JointState) -> ArmState:
        """An arm's part of a message from its state topic. Raises DataError if the message is of no use."""

    @abc.abstractmethod
    def rival(self, node: Node) -> str:
        """A sentence on whatever else in `node`'s ROS graph can command the arms, such as teleoperation, or ""."""

    @abc.abstractmethod
    def connect(self, node: StackNode) -> None:
        """Creates what commands need, and enters it in `node.resources`. Raises R2AError."""

    @abc.abstractmethod
    def send(self, command: Command, uses_base: bool) -> None:
        """Sends one command. Its base velocity is to be sent only if the policy `uses_base`."""

    def watch(self, joints_age_s: float) -> None:  # noqa: B027
        """Advances the start-up, if there is one. Called a few times a second with the oldest state's age."""

    def reset(self) -> None:  # noqa: B027
        """Asks for the start-up again, after a fault or after the bridge has been inactive."""

    def positions(self, arm: Arm, message: JointState, names: Sequence[str]) -> list[float]:
        """For `read_state`: the positions of the named joints. Raises DataError if the message lacks any."""
        by_name = dict(zip(message.name, message.position, strict=False))
        if missing := [name for name in names if name not in by_name]:
            raise DataError(f"{self.state_topic(arm)} lacks the joints {missing}. Check the arm's model and namespace.")
        return [by_name[name] for name in names]

    def targets(self, arm: Arm, command: Command) -> list[float]:
        """For `send`: an arm's part of a command, ordered like `ArmState.pose`."""
        return list(command.pose[self._columns[arm.name]].tolist())


def load_driver(rig: Rig) -> Driver:
    """The driver that a rig names, not yet connected."""
    driver_class: type[Driver] = pkgutil.resolve_name(DRIVERS[rig.driver])
    return driver_class(rig)
