"""retriever_node: locates the robot in the motion graph and blends the reference into the policy's chunk."""

from collections import deque
from typing import Any

import numpy as np

import r2a_ros
from r2a_msgs.msg import ActionChunk, History, Retrieval
from r2a_ros.control.chunks import checked_actions, resampled
from r2a_ros.control.messages import Source
from r2a_ros.nodes import topics
from r2a_ros.nodes.answering import Answer, AnsweringNode
from r2a_ros.nodes.conversions import to_chunk, to_field, to_rows
from r2a_ros.nodes.lifecycle import run_node


class RetrieverNode(AnsweringNode):
    """Pairs each policy chunk with the history of the same stamp, and corrects it."""

    def __init__(self) -> None:
        super().__init__(Source.RETRIEVER)

    def configure(self, values: dict[str, Any]) -> None:
        super().configure(values)
        if self.setup.model is None:
            return
        self._corrector = r2a_ros.Corrector.load(self.setup.model, self.robot)
        self._corrector.warm_up(rectifier=False)
        self._histories: deque[History] = deque(maxlen=16)
        self._chunk: ActionChunk | None = None
        self._run: tuple[int, bool] | None = None
        self._retrievals = self.publisher(topics.RETRIEVAL)
        self.subscribe(topics.HISTORY, self._on_history)
        self.subscribe(topics.CHUNKS[Source.POLICY], self._on_chunk)

    def _on_history(self, history: History) -> None:
        self._histories.append(history)
        self._pair()

    def _on_chunk(self, chunk: ActionChunk) -> None:
        self._chunk = None if chunk.error else chunk
        self._pair()

    def _pair(self) -> None:
        chunk, histories = self._chunk, list(self._histories)
        if (
            chunk
            and histories
            and (chunk.episode, chunk.stamp) == (histories[-1].episode, histories[-1].stamp)
        ):
            self._chunk = None
            self._histories.clear()
            self.answer(chunk, lambda: self._correct(histories, chunk))

    def _correct(self, histories: list[History], message: ActionChunk) -> Answer:
        corrector, robot = self._corrector, self.robot
        for history in histories:
            if self._run != (run := (history.episode, history.warm_up)):
                corrector.reset(history.instruction)
                self._run = run
            states, commands = (
                to_rows(history.states, len(robot.state)),
                to_rows(history.commands, len(robot.action)),
            )
            for state, command in zip(states, commands, strict=True):
                corrector.observe(state, command)

        # The graph runs at the demonstrations' rate. Only the change is resampled back, so that the
        # columns that it leaves alone stay exactly as the policy gave them.
        actions = checked_actions(to_chunk(message, Source.POLICY), robot)
        period_s, graph_period_s = message.step_period_s, 1 / corrector.fps
        steps = int(np.ceil(len(actions) * period_s / graph_period_s - 1e-6))
        chunk = resampled(actions, graph_period_s / period_s, steps)
        result = corrector.correct(chunk)
        retrieval = Retrieval(
            episode=message.episode,
            stamp=message.stamp,
            task=result.task,
            progress=float(result.progress),
            confidence=float(result.confidence),
            demonstrations=list(result.demonstrations),
            weights=to_field(result.weights),
            step_period_s=graph_period_s,
            joint_names=self.names(actions),
            reference=to_field(result.reference),
            gate=to_field(result.gate),
        )
        self._retrievals.publish(retrieval)
        return actions + resampled(result.actions - chunk, period_s / graph_period_s, len(actions)), period_s


def main() -> None:
    """Runs the node."""
    run_node(RetrieverNode)


if __name__ == "__main__":
    main()
