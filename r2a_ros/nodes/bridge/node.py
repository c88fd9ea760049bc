"""bridge_node: the only writer to the robot. It connects the command loop to ROS, and decides nothing itself."""

import sys
import time

from rclpy.parameter import Parameter

from r2a_msgs.msg import Heartbeat
from r2a_ros.control.episode import Episode
from r2a_ros.control.journal import JournalledController
from r2a_ros.control.watchdog import CLOCK_JUMP_S
from r2a_ros.errors import ConfigError, RobotError
from r2a_ros.launcher.setup import load_setup
from r2a_ros.messages import Goal, Hold, Mode, Reason, Source
from r2a_ros.nodes import topics
from r2a_ros.nodes.bridge.persistence import Persistence
from r2a_ros.nodes.bridge.queries import Queries
from r2a_ros.nodes.bridge.recorder import Recorder
from r2a_ros.nodes.bridge.reporting import Reporter
from r2a_ros.nodes.bridge.requests import Requests
from r2a_ros.nodes.bridge.steps import Steps
from r2a_ros.nodes.clocked import BRIDGE_PATIENCE_S
from r2a_ros.nodes.drivers import Driver, SimDriver
from r2a_ros.nodes.drivers.sensors import Sensors
from r2a_ros.nodes.lifecycle import HEARTBEAT_S, StackNode, run_node
from r2a_ros.nodes.markers import show_arms
from r2a_ros.parameters import BridgeParameters
from r2a_ros.robot.rig import Rig

SIM_STALL_S = 5.0
"""Simulated time that stands still for this long has stopped, rather than slowed."""
SOURCE_OF = {node: source for source, node in topics.NODE_OF.items()}


class BridgeNode(StackNode):
    """Ticks the controller at the command rate."""

    def __init__(self) -> None:
        super().__init__("bridge_node")

    def configure(self, values: BridgeParameters) -> None:
        # The recorder's and the images' threads then give way to the tick within half a millisecond.
        sys.setswitchinterval(0.0005)
        self._replaying = bool(values.bag)
        settings = values = values.model_copy(update={"dry_run": values.dry_run or self._replaying})
        setup = load_setup(values)
        rig, self._mode = setup.rig, values.mode
        self._simulated_time = rig.simulated or self._replaying
        self.set_parameters([Parameter("use_sim_time", value=self._simulated_time)])
        # Episode numbers must not repeat after a restart.
        first_episode = time.time_ns() // 10**6
        controller = JournalledController(
            rig.driven_robot, settings, setup.fps, list(rig.cameras), list(Source), first_episode
        )
        self._controller = controller
        self._driver = self._make_driver(rig, settings.dry_run)
        self._persistence = Persistence(self, rig, controller)
        self.model_hash = setup.manifest.hash if setup.manifest and setup.model else ""
        self._models: dict[str, str] = {}
        self._sensors = Sensors(self, rig, controller.watchdog, self._now)
        self.resources.callback(self._sensors.close)
        recorder = Recorder(self, values.record, self._now)
        self._steps = Steps(self, setup, values, controller, self._sensors, recorder)
        self._queries = Queries(self, controller, self._sensors, recorder, self._now)
        self._reporter = Reporter(self, rig, controller, self._sensors, recorder)
        show_arms(self, rig.robot, lambda: controller.watchdog.pose)
        self._requests = Requests(self, controller, self._mode, self._start, self._stop, self._reset)
        self._ticked_at = self._awake_at = time.monotonic()
        self.subscribe(topics.HEARTBEAT, self._on_heartbeat)
        self.every(settings.period_s, self._tick, simulated=self._simulated_time)
        self.every(HEARTBEAT_S, self._watch)
        self.every(1.0, lambda: self._reporter.publish_diagnostics(self._now()))

    def activate(self) -> None:
        """The drivers may have restarted while the bridge was not watching them."""
        self._driver.reset()

    def deactivate(self) -> None:
        """Brakes on the wall clock, since the simulation's may have stopped already."""
        controller = self._controller
        if controller.episode:
            controller.hold(Hold(Reason.SHUTDOWN, "The bridge was shut down or deactivated."))
        self._tick()
        while controller.moving:
            time.sleep(controller.settings.period_s)
            self._tick()
        self._requests.update(self._reporter.status)
        self._persistence.save()

    def _make_driver(self, rig: Rig, dry_run: bool) -> Driver:
        if dry_run or rig.simulated:
            return (Driver if dry_run else SimDriver)(self, rig)
        try:
            from r2a_ros.nodes.drivers.interbotix import InterbotixDriver
        except ImportError as error:
            raise ConfigError(f"{error}. Source the workspace that holds interbotix_xs_modules.") from None
        return InterbotixDriver(self, rig)

    def _now(self) -> float:
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def _obstacle(self, goal: Goal, mode: Mode) -> str:
        if not self.active:
            return "The bridge is not active. Run `ros2 lifecycle set /bridge_node activate`."
        problem = "" if self._controller.fault else next(iter(self._sensors.problems.values()), "")
        problem = problem or self._controller.obstacle(self._now(), goal, mode) or self._persistence.obstacle
        return (
            problem
            or self._driver.rival
            or self._driver.obstacle
            or (self._other_model() if goal in (Goal.TASK, Goal.START) else "")
        )

    def _other_model(self) -> str:
        others = sorted(node for node, model in self._models.items() if model != self.model_hash)
        if not (self.model_hash and others):
            return ""
        return (
            f"{others[0]} runs model {self._models[others[0]][:12] or 'none'}, and the bridge {self.model_hash[:12]}. "
            "Restart every node with the same model and mode."
        )

    def _start(self, goal: Goal, instruction: str, mode: Mode, timeout_s: float, holding: bool) -> Episode:
        if obstacle := self._obstacle(goal, mode):
            raise RobotError(obstacle)
        self._persistence.restore_grips()
        return self._controller.start(self._now(), goal, instruction, mode, timeout_s, holding)

    def _stop(self) -> None:
        self._controller.hold(Hold(Reason.STOP_REQUESTED, "An operator stopped the robot."))
        self._persistence.save()

    def _reset(self) -> None:
        self._persistence.forget_fault()
        if self._controller.fault:
            self._controller.reset()
            self._driver.reset()
        self._persistence.save()

    def _wake(self) -> None:
        """Owns up to a stall of this process, before its effects are blamed on the clock or the simulation."""
        now = time.monotonic()
        stall_s, self._awake_at = now - self._awake_at, now
        if stall_s > (BRIDGE_PATIENCE_S if self._simulated_time else CLOCK_JUMP_S):
            self._ticked_at = now
            if self._controller.episode:
                detail = f"The bridge itself stood still for {stall_s:.2f} s. Check this machine's CPU load and memory."
                self._controller.hold(Hold(Reason.BRIDGE_STALLED, detail))

    def _tick(self) -> None:
        self._wake()
        self._persistence.restore_grips()
        now, self._ticked_at = self._now(), time.monotonic()
        tick = self._controller.tick(now)
        if tick.command:
            self._driver.send(tick.command, self._controller.uses_base)
        self._queries.send(tick)
        self._reporter.publish_status(now, self._obstacle(Goal.TASK, self._mode))
        self._steps.add(now, tick, self._reporter.status)
        if not self._controller.episode:  # Results go out at once; feedback can wait for `_watch`.
            self._requests.update(self._reporter.status)

    def _watch(self) -> None:
        """What needs no command rate, and what must go on when simulated time stops."""
        self._wake()
        controller = self._controller
        stalled = time.monotonic() - self._ticked_at > SIM_STALL_S and not self._replaying
        if stalled and (controller.episode or controller.moving):
            controller.hold(Hold(Reason.CLOCK_JUMP, "The clock has stopped. Check that sim_node is running."))
            self.deactivate()
        if self.active:
            self._driver.watch(self._now() - min(controller.watchdog.joint_times.values()))
        if self._driver.failure:
            controller.hold(Hold(Reason.DRIVER_FAILED, self._driver.failure))
        if self._driver.rival and controller.episode:
            controller.hold(Hold(Reason.SECOND_DRIVER, self._driver.rival))
        self._requests.update(self._reporter.status)
        self._persistence.save()

    def _on_heartbeat(self, heartbeat: Heartbeat) -> None:
        if heartbeat.node != self.get_name():
            self._persistence.hear(heartbeat.node, heartbeat.instance)
        if heartbeat.node in SOURCE_OF:
            self._models[heartbeat.node] = heartbeat.model
            self._controller.watchdog.heartbeat_times[SOURCE_OF[heartbeat.node]] = self._now()
        elif heartbeat.node == self.get_name() and heartbeat.instance != self.instance:
            self._controller.hold(Hold(Reason.SECOND_DRIVER, "Another bridge is on the network. Stop one of them."))
        elif heartbeat.node in ("sim_node", "player_node") and not self._simulated_time:
            detail = f"{heartbeat.node} publishes this robot's joint states. Stop it, or give it its own ROS_DOMAIN_ID."
            self._controller.hold(Hold(Reason.SECOND_DRIVER, detail))


def main() -> None:
    """Runs the node."""
    run_node(BridgeNode)


if __name__ == "__main__":
    main()
