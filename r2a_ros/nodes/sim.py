"""sim_node: stands in for the arms and cameras, on the real drivers' topics, and publishes /clock."""

import functools
import math
import time
from typing import Any

import numpy as np
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, JointState
from std_srvs.srv import Trigger

from r2a_msgs.msg import Status
from r2a_msgs.srv import ResetScene
from r2a_ros.control.messages import Phase
from r2a_ros.control.watchdog import CLOCK_JUMP_S
from r2a_ros.errors import ConfigError, R2AError
from r2a_ros.nodes import topics
from r2a_ros.nodes.conversions import to_seconds, to_stamp
from r2a_ros.nodes.drivers import sim_commands
from r2a_ros.nodes.images import to_raw
from r2a_ros.nodes.lifecycle import StackNode, run_node
from r2a_ros.nodes.sensors import FINGER, MOTOR, joint_names, joints_topic
from r2a_ros.robot.description import Arm
from r2a_ros.robot.rig import load_rig
from r2a_ros.sim.simulation import CAMERAS, Simulation

BRIDGE_PATIENCE_S = 2.0
"""How long time waits for a bridge that has fallen silent."""


class SimNode(StackNode):
    """Steps in real time at most, and never ahead of the bridge, so a slow machine slows time."""

    def __init__(self) -> None:
        super().__init__("sim_node")
        self._steps = 0

    def configure(self, values: dict[str, Any]) -> None:
        self._rig = rig = load_rig(values["robot"])
        self._simulation = simulation = Simulation()
        self.resources.callback(simulation.close)
        if (
            not rig.simulated
            or rig.robot.action != simulation.robot.action
            or set(rig.cameras) - set(CAMERAS)
        ):
            raise ConfigError(f"sim_node needs a rig like `sim`: a Mobile ALOHA with the cameras {CAMERAS}.")
        self._period_s = 1 / simulation.robot.fps
        self._steps_per_image = round(simulation.robot.fps / values["camera_rate_hz"])
        self._new_scene(values["task"], values["seed"], values["shift"], values["strength"])
        self._bridge, self._heard_at = Status(), -math.inf
        self._step_is_due = False
        self._reported = 0

        def stream(name: str, kind: Any) -> Any:
            return self.publisher(topics.Topic(name, kind, latched=False, depth=2))

        self._joints = {arm.name: stream(joints_topic(rig, arm), JointState) for arm in rig.robot.arms}
        self._cameras = {name: stream(camera.topic, Image) for name, camera in rig.cameras.items()}
        self._clock_publisher = stream("/clock", Clock)
        for arm in rig.robot.arms:
            self.subscribe(
                sim_commands(rig.arms[arm.name].namespace), functools.partial(self._on_command, arm)
            )
        self.subscribe(topics.STATUS, self._on_status)
        self.serve(ResetScene, topics.RESET_SCENE, self._on_reset)
        self._finish = self.create_client(Trigger, topics.request_service("finish"))
        self.resources.callback(self.destroy_client, self._finish)
        self.every(self._period_s, self._on_timer)

    def _new_scene(self, task: str, seed: int, shift: str, strength: int) -> str:
        instruction = self._simulation.reset(task, seed, shift, strength)
        self._action = np.array(self._simulation.state)
        # The arms have jumped, so time does too: the bridge then ends any episode and forgets its command.
        self._steps += math.ceil(1.1 * CLOCK_JUMP_S / self._period_s)
        self._next_image, self._heard_at = self._steps, -math.inf
        self.get_logger().info(f"New scene: {instruction}.")
        return instruction

    def _on_reset(self, request: ResetScene.Request, response: ResetScene.Response) -> ResetScene.Response:
        try:
            response.message = self._new_scene(request.task, request.seed, request.shift, request.strength)
            response.success = True
            self._step()
        except R2AError as error:
            response.message = str(error)
        return response

    def _on_command(self, arm: Arm, message: JointState) -> None:
        angles = dict(zip(message.name, message.position, strict=True))
        opening = self._rig.arms[arm.name].gripper.action_from_motor(angles[MOTOR])
        columns = self._rig.robot.action_index(arm.joints + arm.grippers)
        self._action[columns] = [*(angles[name] for name in joint_names(arm)), opening]

    def _on_status(self, status: Status) -> None:
        if status.episode != self._bridge.episode:
            pass  # JUDGE
        self._bridge, self._heard_at = status, time.monotonic()
        self._step_if_ready()

    def _on_timer(self) -> None:
        self._step_is_due = self.active
        self._step_if_ready()

    def _step_if_ready(self) -> None:
        if self._step_is_due and time.monotonic() - self._heard_at < BRIDGE_PATIENCE_S:
            lead_s = self._steps * self._period_s - to_seconds(self._bridge.stamp)
            if lead_s > 1 / self._bridge.rate_hz - 1e-4:
                return
        if self._step_is_due:
            self._step_is_due = False
            self._step()

    def _step(self) -> None:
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
            *joints, opening = state[self._rig.robot.state_index(arm.joints + arm.grippers)].tolist()
            gripper = self._rig.arms[arm.name].gripper
            travel_m = gripper.finger_from_state(opening)
            message = JointState(
                name=[*joint_names(arm), MOTOR, FINGER, "right_finger"],
                position=[*joints, gripper.motor_from_action(opening), travel_m, -travel_m],
            )
            message.header.stamp = stamp
            self._joints[arm.name].publish(message)
        self._clock_publisher.publish(Clock(clock=stamp))
        if (
            self._simulation.success
            and self._bridge.phase == Phase.RUNNING
            and self._reported != self._bridge.episode
        ):
            self._reported = self._bridge.episode
            self._finish.call_async(Trigger.Request())


def main() -> None:
    """Runs the node."""
    run_node(SimNode)


if __name__ == "__main__":
    main()
