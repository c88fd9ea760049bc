"""Decides whether the robot may start to move, and carries out an operator's stop and reset."""

from collections.abc import Callable
from dataclasses import dataclass

from r2a_ros.control.controller import Controller
from r2a_ros.control.episode import Episode
from r2a_ros.errors import RobotError
from r2a_ros.messages import Goal, Hold, Mode, Reason
from r2a_ros.nodes.bridge.motors import Motors
from r2a_ros.nodes.bridge.peers import Peers
from r2a_ros.nodes.bridge.persistence import Persistence
from r2a_ros.nodes.drivers.sensors import Sensors


@dataclass(frozen=True)
class Interlock:
    """Adds the conditions of a live stack to the controller's own. `active` is the bridge's lifecycle state."""

    controller: Controller
    sensors: Sensors
    motors: Motors
    persistence: Persistence
    peers: Peers
    active: Callable[[], bool]
    now: Callable[[], float]

    def obstacle(self, goal: Goal, mode: Mode) -> str:
        """The first reason why such an episode cannot start, or an empty string."""
        if not self.active():
            return "The bridge is not active. Run `ros2 lifecycle set /bridge_node activate`."
        # Unusable messages come before the controller's reasons, where they would only count as missing.
        unusable = "" if self.controller.fault else next(iter(self.sensors.problems.values()), "")
        return (
            unusable
            or self.controller.obstacle(self.now(), goal, mode)
            or self.persistence.obstacle
            or self.motors.obstacle
            or (self.peers.obstacle if goal in (Goal.TASK, Goal.START) else "")
        )

    def start(self, goal: Goal, instruction: str, mode: Mode, timeout_s: float, holding: bool) -> Episode:
        """Starts an episode, as `Controller.start` does. Raises RobotError if there is an obstacle."""
        if obstacle := self.obstacle(goal, mode):
            raise RobotError(obstacle)
        self.persistence.restore_grips()
        return self.controller.start(self.now(), goal, instruction, mode, timeout_s, holding)

    def stop(self) -> None:
        """Holds with a fault that outlasts a restart of the bridge."""
        self.controller.hold(Hold(Reason.STOP_REQUESTED, "An operator stopped the robot."))
        self.persistence.save()

    def reset(self) -> None:
        """Clears a fault, and has the motors started up again if there was one."""
        self.persistence.forget_fault()
        if self.controller.fault:
            self.controller.reset()
            self.motors.reset()
        self.persistence.save()
