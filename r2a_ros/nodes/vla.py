"""vla_node: asks the frozen policy for a chunk, giving it the aligned observation."""

from typing import Any

import numpy as np
from sensor_msgs.msg import Image as ImageMessage

from r2a_msgs.msg import Observation as ObservationMessage
from r2a_ros.errors import DataError
from r2a_ros.launcher.stack import policy_url
from r2a_ros.messages import Mode, Source
from r2a_ros.method.alignment.aligner import Aligner
from r2a_ros.method.alignment.camera_monitor import CameraMonitor
from r2a_ros.nodes import topics
from r2a_ros.nodes.answering import Answer, AnsweringNode
from r2a_ros.nodes.images import to_raw
from r2a_ros.nodes.lifecycle import run_node
from r2a_ros.policies.loading import load_rig_policy
from r2a_ros.policies.policy import Observation
from r2a_ros.recording.fields import to_seconds
from r2a_ros.recording.image_messages import observed_images


class VlaNode(AnsweringNode):
    """Turns observations into policy chunks."""

    def __init__(self) -> None:
        super().__init__(Source.POLICY)

    def configure(self, values: dict[str, Any]) -> None:
        super().configure(values)
        url = policy_url(values, self.setup.rig)
        self._policy = load_rig_policy(url, self.setup.rig, values.policy_config, replaying=bool(values.bag))
        self.resources.callback(self._policy.close)
        self._period_s = 1 / (values.policy_rate_hz or self.setup.fps)
        aligner = Aligner.load(self.setup.model) if self.setup.model else None
        self._aligner, self._references = aligner if values.align else None, aligner.references if aligner else {}
        self._image_timeout_s = values.image_timeout_s
        self._aligned: list[str] = []
        self._views = {
            name: self.publisher(topics.Topic(topics.shown_image(name), ImageMessage, latched=False))
            for name in self.setup.rig.cameras
        }
        self._run: tuple[int, bool] | None = None
        self.subscribe(topics.OBSERVATION, lambda message: self.answer(message, lambda: self._infer(message)))

    def _infer(self, message: ObservationMessage) -> Answer:
        if tuple(message.joint_names) != self.robot.state:
            raise DataError("vla_node and bridge_node have different robots. Start both with the same robot:=.")
        aligner = self._aligner if message.mode == Mode.CORRECT else None
        if self._run != (run := (message.episode, message.warm_up)):
            self._policy.reset()
            if aligner:
                aligner.reset(message.instruction)
            self._run, self._aligned = run, []
            self._monitor = CameraMonitor(self.robot, self._references, self._image_timeout_s)
        observation = Observation(np.array(message.state, np.float32), observed_images(message), message.instruction)
        self._monitor.check(to_seconds(message.stamp), observation.state, observation.images)
        if aligner and not message.warm_up:
            observation = aligner.align(observation)
            if self._aligned != aligner.adjusted:
                self._aligned = aligner.adjusted
                self.get_logger().info(f"Aligning {'; '.join(self._aligned) or 'nothing'}.")
        for name in observation.images.keys() & self._views.keys():
            if self._views[name].get_subscription_count():
                self._views[name].publish(to_raw(observation.images[name]))
        return Answer(self._policy.infer(observation), self._period_s, self._aligned)


def main() -> None:
    """Runs the node."""
    run_node(VlaNode)


if __name__ == "__main__":
    main()
