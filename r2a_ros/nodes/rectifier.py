"""rectifier_node: plans a collision-free path to a demonstrated start, or to the park pose."""

from typing import Any

import numpy as np

import r2a_ros
from r2a_msgs.msg import PathRequest
from r2a_ros.messages import Goal, Source
from r2a_ros.nodes import topics
from r2a_ros.nodes.answering import Answer, AnsweringNode
from r2a_ros.nodes.lifecycle import run_node
from r2a_ros.pipeline.correction import find_path


class RectifierNode(AnsweringNode):
    """Turns path requests into paths."""

    def __init__(self) -> None:
        super().__init__(Source.RECTIFIER)

    def configure(self, values: dict[str, Any]) -> None:
        super().configure(values)
        self._corrector = r2a_ros.Corrector.load(self.setup.model, self.robot) if self.setup.model else None
        if self._corrector:
            self._corrector.warm_up(retriever=False)
        self.subscribe(topics.PATH_REQUEST, lambda request: self.answer(request, lambda: self._plan(request)))

    def _plan(self, request: PathRequest) -> Answer:
        state, goal, fps = np.array(request.state), Goal(request.goal), self.setup.fps
        return Answer(
            find_path(self.robot, fps, self._corrector, goal, request.instruction, state, np.array(request.command)),
            1 / fps,
        )


def main() -> None:
    """Runs the node."""
    run_node(RectifierNode)


if __name__ == "__main__":
    main()
