"""player_node: plays a bag's joint states and cameras into the live nodes. It publishes nothing else from it."""

from collections.abc import Iterator
from typing import Any

from rclpy.action import ActionClient
from sensor_msgs.msg import CompressedImage, Image, JointState
from std_srvs.srv import SetBool, Trigger

from r2a_msgs.action import RunTask
from r2a_ros import topic_names
from r2a_ros.errors import DataError
from r2a_ros.launcher.process import FINISHED
from r2a_ros.messages import Phase
from r2a_ros.nodes import topics
from r2a_ros.nodes.clocked import ClockedNode
from r2a_ros.nodes.conversions import to_stamp
from r2a_ros.nodes.drivers import load_driver
from r2a_ros.nodes.images import to_jpeg, to_raw
from r2a_ros.nodes.lifecycle import run_node
from r2a_ros.parameters import PlayerParameters
from r2a_ros.recording.bag import Bag, camera_topics
from r2a_ros.recording.image_messages import to_rgb
from r2a_ros.robot.rig import load_rig

STEP_S = 0.02
NO_TIME_LIMIT_S = 3600.0


class PlayerNode(ClockedNode):
    """Plays once the other nodes are up, and keeps a task running whenever there is an instruction for one."""

    def __init__(self) -> None:
        super().__init__("player_node")

    def configure(self, values: PlayerParameters) -> None:
        self._bag, rig = Bag(values.bag), load_rig(values.robot)
        state_topics = dict.fromkeys(map(load_driver(rig).state_topic, rig.robot.arms))
        self._joints = {topic: self.stream(topic, JointState) for topic in state_topics}
        recorded = camera_topics(self._bag, rig)
        missing = [topic for topic in self._joints if topic not in self._bag.types]
        if missing := missing + [camera.topic for name, camera in rig.cameras.items() if name not in recorded]:
            raise DataError(
                f"{self._bag.path} has no messages on {', '.join(missing)}; it has {', '.join(self._bag.types)}. "
                "Give the rig that it was recorded on as robot:=."
            )
        self._cameras = {
            recorded[name]: (
                camera.compressed,
                self.stream(camera.topic, CompressedImage if camera.compressed else Image),
            )
            for name, camera in rig.cameras.items()
        }
        self._given, self._loop = values.instruction, values.loop
        if not (self._given or topic_names.CONTROL in self._bag.types):
            self.get_logger().info("The bag holds no instruction. Give instruction:=TEXT, or use `r2a run`.")
        self._paused = False
        self._instruction, self._episode = self._given, 0
        self._asked: Any = None
        self._waiting_for = {"bridge_node", *topics.NODE_OF.values()}
        self._steps = self._play()
        self._tasks = ActionClient(self, RunTask, topics.RUN_TASK)
        self.resources.callback(self._tasks.destroy)
        self._requests = {name: self.client(Trigger, topics.request_service(name)) for name in ("reset", "finish")}
        self.serve(SetBool, topics.PAUSE_REPLAY, self._on_pause)
        self.subscribe(topics.HEARTBEAT, lambda heartbeat: self._waiting_for.discard(heartbeat.node))
        self.start_clock(STEP_S / values.rate)

    def step(self) -> None:
        if not (self._paused or self._waiting_for):
            next(self._steps, None)
            self._keep_task_running()

    def _on_pause(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self._paused, response.success = request.data, True
        return response

    def _play(self) -> Iterator[None]:
        """Yields after each step of the clock. Stamps are replaced, since a bag's own may be from another day."""
        while True:
            first_s, steps = None, 0
            for topic, time_s, message in self._bag.read([*self._joints, *self._cameras, topic_names.CONTROL]):
                first_s = time_s if first_s is None else first_s
                while time_s > first_s + steps * STEP_S + 1e-6:
                    self.publish_time(first_s + steps * STEP_S)
                    steps += 1
                    yield
                self._publish(topic, time_s, message)
            if not self._loop:
                self.get_logger().info("The bag has ended.")
                self.exit_status = FINISHED
                return
            yield

    def _publish(self, topic: str, time_s: float, recorded: Any) -> None:
        if topic == topic_names.CONTROL:
            running = recorded.status.phase in (Phase.WARMING_UP, Phase.MOVING, Phase.RUNNING, Phase.PAUSED)
            self._instruction = self._given or (recorded.status.instruction if running else "")
            return
        if topic in self._joints:
            message = JointState(name=list(recorded.name), position=recorded.position.tolist())
            publisher = self._joints[topic]
        else:
            compressed, publisher = self._cameras[topic]
            message = to_raw(to_rgb(recorded, topic))
            message = to_jpeg(message, topic) if compressed else message
        message.header.stamp = to_stamp(time_s)
        publisher.publish(message)

    def _keep_task_running(self) -> None:
        """A dry run's faults, such as the clock jump of a loop, endanger nothing and are reset."""
        bridge = self.bridge
        if not bridge.dry_run or (self._asked and not self._asked.done()):
            return
        if bridge.phase == Phase.FAULT:
            self._asked = self._requests["reset"].call_async(Trigger.Request())
        elif bridge.phase == Phase.IDLE and self._instruction and not bridge.obstacle:
            if bridge.episode != self._episode - 1 and self._tasks.server_is_ready():
                self._episode = bridge.episode + 1
                goal = RunTask.Goal(instruction=self._instruction, timeout_s=NO_TIME_LIMIT_S)
                self._asked = self._tasks.send_goal_async(goal)
        elif bridge.phase == Phase.RUNNING and not self._instruction and topic_names.CONTROL in self._bag.types:
            self._asked = self._requests["finish"].call_async(Trigger.Request())


def main() -> None:
    """Runs the node."""
    run_node(PlayerNode)


if __name__ == "__main__":
    main()
