"""vla_node: the policy stage."""

import math
import time

import numpy as np
from sensor_msgs.msg import Image as ImageMessage

from r2a_msgs.msg import Observation as ObservationMessage
from r2a_ros.errors import DataError
from r2a_ros.launcher.setup import policy_url
from r2a_ros.messages import Chunk, Mode, Query, Source
from r2a_ros.nodes import topics
from r2a_ros.nodes.answering import StageNode
from r2a_ros.nodes.conversions import to_message
from r2a_ros.nodes.images import to_raw
from r2a_ros.nodes.lifecycle import run_node
from r2a_ros.parameters import PolicySettings, VlaParameters, select
from r2a_ros.pipeline.policy import PolicyStage
from r2a_ros.policies.loading import load_rig_policy
from r2a_ros.policies.policy import Observation
from r2a_ros.recording.fields import to_query
from r2a_ros.recording.image_messages import observed_images

CALL_MARGIN = 1.2
"""A second call to the policy is expected to take at most this many times as long as the first."""


class VlaNode(StageNode):
    """Turns observations into policy chunks, and in shadow mode into aligned ones too."""

    def __init__(self) -> None:
        super().__init__(Source.POLICY)

    def configure(self, values: VlaParameters) -> None:
        super().configure(values)
        settings = select(PolicySettings, dict(values) | {"policy": policy_url(values, self.rig)})
        policy = load_rig_policy(settings.policy, self.rig, settings.policy_config or None, bool(values.bag))
        self.resources.callback(policy.close)
        self._stage = PolicyStage(self.robot, self.components, policy, settings)
        self.announce(self._stage)
        self._aligned_chunks = self.publisher(topics.ALIGNED_CHUNK)
        self._views = {
            name: self.publisher(topics.Topic(topics.shown_image(name), ImageMessage, latched=False))
            for name in self.rig.cameras
        }
        self._logged: tuple[int, tuple[str, ...]] = (0, ())
        self._asked_at = -math.inf
        self.subscribe(topics.OBSERVATION, self._on_observation)

    def _on_observation(self, message: ObservationMessage) -> None:
        now = time.monotonic()
        next_due = 2 * now - self._asked_at  # The bridge keeps its rhythm, which a warm-up does not show.
        self._asked_at = -math.inf if message.warm_up else now
        self.submit(lambda: self._serve(message, next_due))

    def _serve(self, message: ObservationMessage, next_due: float) -> None:
        query, began = to_query(message), time.monotonic()
        chunk = self.answer(query, lambda: self._stage.answer(query, self._read(message)))
        if chunk.error:
            return
        if query.mode is Mode.SHADOW:
            latest_start = next_due - CALL_MARGIN * (time.monotonic() - began)
            chunk = self._shadow(query, chunk, latest_start)
        self._show(chunk)

    def _read(self, message: ObservationMessage) -> Observation:
        if tuple(message.joint_names) != self.robot.state:
            raise DataError("vla_node and bridge_node have different robots. Start both with the same robot:=.")
        return Observation(np.array(message.state, np.float32), observed_images(message), message.instruction)

    def _shadow(self, query: Query, executed: Chunk, latest_start: float) -> Chunk:
        """Publishes what `correct` mode would have corrected, unless the next executed chunk would wait for that."""
        assert self._stage.shown
        chunk = self._stage.answer_aligned(query, self._stage.shown, executed, lambda: time.monotonic() < latest_start)
        if chunk is None:
            self.get_logger().warning(
                "There was no time to ask the policy about the aligned observation too, so this one has no shadow "
                "correction. Lower speed:=, or raise query_period_s.",
                throttle_duration_sec=10.0,
            )
        elif self.configured:
            self._aligned_chunks.publish(to_message(chunk))
        return chunk or executed

    def _show(self, chunk: Chunk) -> None:
        if chunk.aligned != (self._logged[1] if self._logged[0] == chunk.episode else ()):
            self._logged = chunk.episode, chunk.aligned
            self.get_logger().info(f"Aligning {'; '.join(chunk.aligned) or 'nothing'}.")
        images = self._stage.shown.images if self._stage.shown and self.configured else {}
        for name in images.keys() & self._views.keys():
            if self._views[name].get_subscription_count():
                self._views[name].publish(to_raw(images[name]))


def main() -> None:
    """Runs the node."""
    run_node(VlaNode)


if __name__ == "__main__":
    main()
