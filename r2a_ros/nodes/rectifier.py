"""rectifier_node: the start stage."""

import numpy as np

from r2a_msgs.msg import ActionChunk, PathRequest
from r2a_ros.messages import Goal, Match, PathQuery, Source
from r2a_ros.nodes import topics
from r2a_ros.nodes.answering import StageNode
from r2a_ros.nodes.lifecycle import run_node
from r2a_ros.parameters import StackParameters
from r2a_ros.pipeline.start import StartStage
from r2a_ros.recording.fields import to_match, to_seconds


class RectifierNode(StageNode):
    """Turns path requests into paths. A reworded task waits for the match in the policy's first chunk."""

    def __init__(self) -> None:
        super().__init__(Source.RECTIFIER)

    def configure(self, values: StackParameters) -> None:
        super().configure(values)
        self._stage = StartStage(self.robot, self.components)
        self.announce(self._stage)
        self._query: PathQuery | None = None
        self._matched: tuple[int, Match | None] = (-1, None)
        self.subscribe(topics.PATH_REQUEST, self._on_request)
        self.subscribe(topics.CHUNKS[Source.POLICY], self._on_chunk)

    def _on_request(self, request: PathRequest) -> None:
        stamp, state, command = to_seconds(request.stamp), np.array(request.state), np.array(request.command)
        self._query = PathQuery(request.episode, stamp, request.instruction, Goal(request.goal), state, command)
        self._answer_if_ready()

    def _on_chunk(self, chunk: ActionChunk) -> None:
        if not chunk.error:
            self._matched = chunk.episode, to_match(chunk)
            self._answer_if_ready()

    def _answer_if_ready(self) -> None:
        """A move to the start outside a task carries the last task's instruction, and so takes its match."""
        query, (episode, match) = self._query, self._matched
        if query and (episode == query.episode or not self._stage.needs_match(query)):
            self._query = None
            self.submit(lambda: self.answer(query, lambda: self._stage.answer(query, match)))


def main() -> None:
    """Runs the node."""
    run_node(RectifierNode)


if __name__ == "__main__":
    main()
