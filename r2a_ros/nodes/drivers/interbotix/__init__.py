"""Drives Interbotix arms through interbotix_xs_modules, and the SLATE base through its topic."""

import time

from geometry_msgs.msg import Twist
from std_srvs.srv import SetBool

from r2a_ros.errors import ConfigError, RobotError
from r2a_ros.messages import Command
from r2a_ros.nodes.drivers.interbotix.wire_format import InterbotixFormat
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.nodes.topics import Topic
from r2a_ros.nodes.worker import Worker

START_UP_TIMEOUT_S = 30.0
RESTART_S = 0.5
"""A driver that was silent for this long may have restarted, and so be back in its launch modes."""
WAITING = "The arms' start-up has not finished. Check that their drivers are running."


class InterbotixDriver(InterbotixFormat):
    """Starts the arms up on a worker thread once they publish, and again whenever their driver restarts."""

    def connect(self, node: StackNode) -> None:
        try:
            from r2a_ros.nodes.drivers.interbotix.arms import Arms
        except ImportError as error:
            raise ConfigError(f"{error}. Source the workspace that holds interbotix_xs_modules.") from None
        self.obstacle = WAITING
        self._arms = Arms(self)
        node.resources.callback(self._arms.close)
        self._worker = Worker()
        node.resources.callback(self._worker.close)
        self._starting_since: float | None = None
        self._base_torque_on = False
        if base := self.rig.base_namespace:
            self._base = node.publisher(Topic(f"{base}/cmd_vel", Twist, latched=False))
            self._base_torque = node.client(SetBool, f"{base}/set_motor_torque_status")

    def watch(self, joints_age_s: float) -> None:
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
        for arm in self.rig.robot.arms:
            self._arms.send(arm, self.motor_angles(arm, command))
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
                self._arms.start_up(arm)
            self.obstacle = ""
        except Exception as error:
            self.failure = str(error) if isinstance(error, RobotError) else f"The start-up failed with {error!r}."
        self._starting_since = None
