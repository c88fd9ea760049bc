"""bridge_node: the only writer to the robot. It connects the command loop to ROS, and decides nothing itself."""

import sys
import time

from rclpy.parameter import Parameter

from r2a_msgs.msg import Heartbeat
from r2a_ros.control.journal import JournalledController
from r2a_ros.launcher.setup import load_setup
from r2a_ros.messages import Goal, Hold, Reason, Source
from r2a_ros.nodes import topics
from r2a_ros.nodes.bridge.interlock import Interlock
from r2a_ros.nodes.bridge.motors import Motors
from r2a_ros.nodes.bridge.peers import Peers
from r2a_ros.nodes.bridge.persistence import Persistence
from r2a_ros.nodes.bridge.queries import Queries
from r2a_ros.nodes.bridge.recorder import Recorder
from r2a_ros.nodes.bridge.reporting import Reporter
from r2a_ros.nodes.bridge.requests import Requests, serve_tasks
from r2a_ros.nodes.bridge.stalls import StallMonitor
from r2a_ros.nodes.bridge.steps import Steps
from r2a_ros.nodes.drivers import load_driver
from r2a_ros.nodes.drivers.sensors import Sensors
from r2a_ros.nodes.lifecycle import HEARTBEAT_S, StackNode, run_node
from r2a_ros.nodes.markers import show_arms
from r2a_ros.parameters import BridgeParameters

SOURCE_OF = {node: source for source, node in topics.NODE_OF.items()}


class BridgeNode(StackNode):
    """Ticks the controller at the command rate."""

    def __init__(self) -> None:
        super().__init__("bridge_node")
        self._task_server: object = None

    def configure(self, values: BridgeParameters) -> None:
        # The recorder's and the images' threads then give way to the tick within half a millisecond.
        sys.setswitchinterval(0.0005)
        self._replaying = bool(values.bag)
        values = values.model_copy(update={"dry_run": values.dry_run or self._replaying})
        setup = load_setup(values)
        rig, self._mode = setup.rig, values.mode
        simulated_time = rig.simulated or self._replaying
        self.set_parameters([Parameter("use_sim_time", value=simulated_time)])
        # Episode numbers must not repeat after a restart.
        first_episode = time.time_ns() // 10**6
        controller = JournalledController(
            rig.driven_robot, values, setup.fps, list(rig.cameras), list(Source), first_episode
        )
        self._controller = controller
        driver = load_driver(rig)
        self._motors = Motors(self, driver, values.dry_run)
        self._persistence = Persistence(self, rig, controller)
        self.model_hash = setup.manifest.hash if setup.manifest and setup.model else ""
        self._peers = Peers(self.get_name(), self.instance, self.model_hash, SOURCE_OF, simulated_time)
        self._sensors = Sensors(self, driver, controller.watchdog, self._now)
        self.resources.callback(self._sensors.close)
        recorder = Recorder(self, values.record, self._now)
        self._steps = Steps(self, setup, values, controller, self._sensors, recorder)
        self._queries = Queries(self, controller, self._sensors, recorder, self._now)
        self._reporter = Reporter(self, rig, controller, self._sensors, recorder)
        show_arms(self, rig.robot, lambda: controller.watchdog.pose)
        self._interlock = Interlock(
            controller, self._sensors, self._motors, self._persistence, self._peers, lambda: self.active, self._now
        )
        self._requests = Requests(self, self._interlock, self._mode)
        self._task_server = self._task_server or serve_tasks(self, lambda: self._requests)
        self._stalls = StallMonitor(time.monotonic())
        self.subscribe(topics.HEARTBEAT, self._on_heartbeat)
        self.every(values.period_s, self._tick, simulated=simulated_time)
        self.every(HEARTBEAT_S, self._watch)
        self.every(1.0, lambda: self._reporter.publish_diagnostics(self._now()))

    def activate(self) -> None:
        """The drivers may have restarted while the bridge was not watching them."""
        self._motors.reset()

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

    def _now(self) -> float:
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def _tick(self) -> None:
        self._stalls.wake(time.monotonic())
        self._persistence.restore_grips()
        now = self._now()
        if (stall := self._stalls.ticked(time.monotonic(), now)) and self._controller.episode:
            self._controller.hold(stall)
        tick = self._controller.tick(now)
        if tick.command:
            self._motors.send(tick.command, self._controller.uses_base)
        self._queries.send(tick)
        self._reporter.publish_status(now, self._interlock.obstacle(Goal.TASK, self._mode))
        self._steps.add(now, tick, self._reporter.status)
        if not self._controller.episode:  # Results go out at once; feedback can wait for `_watch`.
            self._requests.update(self._reporter.status)

    def _watch(self) -> None:
        """What needs no command rate, and what must go on when simulated time stops."""
        self._stalls.wake(time.monotonic())
        controller = self._controller
        stopped = None if self._replaying else self._stalls.check_clock(time.monotonic())
        if stopped and (controller.episode or controller.moving):
            controller.hold(stopped)
            self.deactivate()
        if self.active:
            self._motors.watch(self._now() - min(controller.watchdog.joint_times.values()))
        if hold := self._motors.check(in_episode=controller.episode is not None):
            controller.hold(hold)
        self._requests.update(self._reporter.status)
        self._persistence.save()

    def _on_heartbeat(self, heartbeat: Heartbeat) -> None:
        if heartbeat.node != self.get_name():
            self._persistence.hear(heartbeat.node, heartbeat.instance)
        if heartbeat.node in SOURCE_OF:
            self._controller.watchdog.heartbeat_times[SOURCE_OF[heartbeat.node]] = self._now()
        if hold := self._peers.hear(heartbeat.node, heartbeat.instance, heartbeat.model):
            self._controller.hold(hold)


def main() -> None:
    """Runs the node."""
    run_node(BridgeNode)


if __name__ == "__main__":
    main()
