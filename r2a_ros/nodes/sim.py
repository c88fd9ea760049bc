"""sim_node: stands in for the arms and cameras, on the real drivers' topics, and publishes /clock."""

import functools
import math

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_srvs.srv import Trigger

from r2a_msgs.msg import ActionChunk
from r2a_msgs.srv import RefuseTask, ResetScene
from r2a_ros import topic_names
from r2a_ros.control.watchdog import CLOCK_JUMP_S
from r2a_ros.errors import ConfigError, R2AError
from r2a_ros.messages import Phase, Source
from r2a_ros.nodes import topics
from r2a_ros.nodes.clocked import ClockedNode
from r2a_ros.nodes.conversions import to_stamp
from r2a_ros.nodes.drivers.sim import SimDriver
from r2a_ros.nodes.images import to_raw
from r2a_ros.nodes.lifecycle import run_node
from r2a_ros.parameters import SimParameters
from r2a_ros.robot.description import Arm
from r2a_ros.robot.rig import load_rig
from r2a_ros.sim.cameras import HEIGHT, WIDTH
from r2a_ros.sim.simulation import CAMERAS, Simulation


class SimNode(ClockedNode):
    """Runs in real time at most, and tells the bridge when the physics shows that its task is done."""

    def __init__(self) -> None:
        super().__init__("sim_node")
        self._steps = 0

    def configure(self, values: SimParameters) -> None:
        self._rig = rig = load_rig(values.robot)
        self._simulation = simulation = Simulation()
        self.resources.callback(simulation.close)
        if not rig.simulated or rig.robot.action != simulation.robot.action or set(rig.cameras) - set(CAMERAS):
            raise ConfigError(f"sim_node needs a rig like `sim`: a Mobile ALOHA with the cameras {CAMERAS}.")
        self._period_s = 1 / simulation.robot.fps
        self._steps_per_image = round(simulation.robot.fps / values.camera_rate_hz)
        self._judged = self._reported = 0
        self._driver = driver = SimDriver(rig)
        self._joints = {arm.name: self.stream(driver.state_topic(arm), JointState) for arm in rig.robot.arms}
        self._cameras = {name: self.stream(camera.topic, Image) for name, camera in rig.cameras.items()}
        self._projections = {
            name: self.publisher(topics.Topic(topic_names.projection(name), CameraInfo)) for name in rig.cameras
        }
        self._new_scene(values.task, values.seed, values.shift, values.strength)
        for arm in rig.robot.arms:
            self.subscribe(driver.command_topic(arm), functools.partial(self._on_command, arm))
        self.serve(ResetScene, topics.RESET_SCENE, self._on_reset)
        self._finish = self.client(Trigger, topics.request_service("finish"))
        self._refuse = self.client(RefuseTask, topics.REFUSE_TASK)
        self._wording = ""
        self.subscribe(topics.CHUNKS[Source.POLICY], self._on_chunk)
        self.start_clock(self._period_s)

    def _new_scene(self, task: str, seed: int, shift: str, strength: int) -> str:
        instruction = self._simulation.reset(task, seed, shift, strength)
        self._action = np.array(self._simulation.state)
        # The arms have jumped, so time does too: the bridge then ends any episode and forgets its command.
        self._steps += math.ceil(1.1 * CLOCK_JUMP_S / self._period_s)
        self._next_image = self._steps
        for name, publisher in self._projections.items():
            info = CameraInfo(width=WIDTH, height=HEIGHT, p=self._simulation.projection(name).ravel())
            info.header.frame_id = "world"
            publisher.publish(info)
        self.get_logger().info(f"New scene: {instruction}.")
        return instruction

    def _on_reset(self, request: ResetScene.Request, response: ResetScene.Response) -> ResetScene.Response:
        try:
            response.message = self._new_scene(request.task, request.seed, request.shift, request.strength)
            response.success = True
            self.step()
        except R2AError as error:
            response.message = str(error)
        return response

    def _on_command(self, arm: Arm, message: JointState) -> None:
        columns = self._rig.robot.action_index(arm.joints + arm.grippers)
        self._action[columns] = self._driver.read_command(arm, message)

    def _on_chunk(self, chunk: ActionChunk) -> None:
        """A wording that R2A finds to mean a demonstrated task is judged as that task."""
        if chunk.episode == self._judged and chunk.task not in ("", self._wording):
            self._judge(chunk.task)

    def _judge(self, instruction: str) -> None:
        self._wording = instruction
        if self._simulation.judge(instruction):
            detail = "That is already done in this scene. Set up another with `r2a scene`."
            self._refuse.call_async(RefuseTask.Request(episode=self._judged, detail=detail))

    def step(self) -> None:
        if self.bridge.episode != self._judged and self.bridge.phase in (Phase.WARMING_UP, Phase.RUNNING):
            self._judged = self.bridge.episode
            self._judge(self.bridge.instruction)
        self._simulation.step(self._action)
        self._steps += 1
        stamp, state = to_stamp(self._steps * self._period_s), self._simulation.state
        if self._steps >= self._next_image:
            self._next_image = self._steps + self._steps_per_image
            pictures = self._simulation.render()
            for name, publisher in self._cameras.items():
                image = to_raw(pictures[name])
                image.header.stamp, image.header.frame_id = stamp, f"{name}_optical"
                publisher.publish(image)
        for arm in self._rig.robot.arms:
            message = self._driver.state_message(arm, state)
            message.header.stamp = stamp
            self._joints[arm.name].publish(message)
        self.publish_time(self._steps * self._period_s)
        if self._simulation.success and self.bridge.phase == Phase.RUNNING and self._reported != self.bridge.episode:
            self._reported = self.bridge.episode
            self._finish.call_async(Trigger.Request())


def main() -> None:
    """Runs the node."""
    run_node(SimNode)


if __name__ == "__main__":
    main()
