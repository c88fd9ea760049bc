"""The base of the three nodes that each wrap a stage of the pipeline, and answer the bridge with chunks."""

import traceback
from collections.abc import Callable
from typing import Any

from std_msgs.msg import String

from r2a_ros.errors import R2AError
from r2a_ros.launcher.setup import load_setup
from r2a_ros.messages import Chunk, Source
from r2a_ros.method.components import Components
from r2a_ros.nodes import topics
from r2a_ros.nodes.conversions import to_message
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.nodes.worker import Worker
from r2a_ros.pipeline.stage import Request, Stage, failure


class StageNode(StackNode):
    """Computes on a worker thread, so that heartbeats go on, and answers every request, if only with an error."""

    def __init__(self, source: Source) -> None:
        super().__init__(topics.NODE_OF[source])
        self._source = source

    def configure(self, values: Any) -> None:
        setup = load_setup(values)
        self.rig, self.robot = setup.rig, setup.rig.driven_robot
        self.components = Components.load(setup.model, self.robot) if setup.model else None
        self.model_hash = self.components.hash if self.components else ""
        self._chunks = self.publisher(topics.CHUNKS[self._source])
        self._worker = Worker()
        self.resources.callback(self._worker.close)

    def announce(self, stage: Stage) -> None:
        """Publishes what the stage runs with, for recordings."""
        self.publisher(topics.REPORTS[self._source]).publish(String(data=stage.report.model_dump_json()))

    def submit(self, job: Callable[[], object]) -> None:
        """Has a job run next, in place of any that is waiting. Its errors are logged."""

        def guarded() -> None:
            try:
                job()
            except Exception as error:  # The worker must live to answer the next request.
                self._log(error)

        if self.active:
            self._worker.submit(guarded)

    def answer(self, request: Request, compute: Callable[[], Chunk]) -> Chunk:
        """Publishes and returns the computed chunk, or the error in its place. Call it from a job."""
        try:
            chunk = compute()
        except Exception as error:
            self._log(error)
            text = "" if isinstance(error, R2AError) else f"{self.get_name()} failed with {error!r}. See its log."
            chunk = failure(self._source, request, error, text)
        if self.configured:
            self._chunks.publish(to_message(chunk))
        return chunk

    def _log(self, error: Exception) -> None:
        self.get_logger().error(str(error) if isinstance(error, R2AError) else traceback.format_exc())
