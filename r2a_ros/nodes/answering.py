"""The base of the three nodes that answer the bridge with chunks."""

import contextlib
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from r2a_msgs.msg import ActionChunk
from r2a_ros.arrays import Floats
from r2a_ros.errors import BlindCameraError, R2AError
from r2a_ros.launcher.stack import load_setup
from r2a_ros.messages import Reason, Source
from r2a_ros.nodes import topics
from r2a_ros.nodes.conversions import to_field
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.nodes.worker import Worker


def _nothing() -> None:
    pass


class Answer(NamedTuple):
    """Actions (H, D), the seconds between their steps, and the fields of ActionChunk that say more about them.

    `afterwards` is work that the chunk need not wait for.
    """

    actions: Floats
    period_s: float
    aligned: Sequence[str] = ()
    verdict: str = ""
    afterwards: Callable[[], None] = _nothing


class AnsweringNode(StackNode):
    """Computes on a worker thread, so that heartbeats go on, and answers every request, if only with an error."""

    def __init__(self, source: Source) -> None:
        super().__init__(topics.NODE_OF[source])
        self._source = source

    def configure(self, values: dict[str, Any]) -> None:
        self.setup = load_setup(values)
        self.robot = self.setup.rig.driven_robot
        self.model_hash = self.setup.manifest.hash if self.setup.manifest and self.setup.model else ""
        self._chunks = self.publisher(topics.CHUNKS[self._source])
        self._worker = Worker()
        self.resources.callback(self._worker.close)

    def names(self, actions: Floats) -> list[str]:
        """The names of a chunk's columns."""
        return list((self.robot.action + self.robot.base)[: actions.shape[1]])

    def prepare(self, compute: Callable[[], None]) -> None:
        """Does part of the next answer's work early. That answer must do it again if it fails or is displaced."""

        def job() -> None:
            with contextlib.suppress(Exception):
                compute()

        if self.active:
            self._worker.submit(job)

    def answer(self, request: Any, compute: Callable[[], Answer]) -> None:
        """Publishes the result of `compute`, with the episode and stamp of `request`."""

        def job() -> None:
            chunk = ActionChunk(episode=request.episode, stamp=request.stamp, source=self._source.value)
            afterwards: Callable[[], None] = _nothing
            try:
                actions, chunk.step_period_s, chunk.aligned, chunk.verdict, afterwards = compute()
                chunk.joint_names, chunk.actions = self.names(actions), to_field(actions)
            except Exception as error:
                expected = isinstance(error, R2AError)
                chunk.error = str(error) if expected else f"{self.get_name()} failed with {error!r}. See its log."
                chunk.verdict = Reason.BLIND_CAMERA.value if isinstance(error, BlindCameraError) else ""
                self.get_logger().error(chunk.error if expected else traceback.format_exc())
            if self.configured:
                self._chunks.publish(chunk)
                try:
                    afterwards()
                except Exception:  # The chunk has gone out, and the worker must live to answer the next.
                    self.get_logger().error(traceback.format_exc())

        if self.active:
            self._worker.submit(job)
