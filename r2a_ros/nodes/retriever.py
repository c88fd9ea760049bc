"""retriever_node: locates the robot in the motion graph and blends the reference into the policy's chunk."""

import dataclasses
import functools
from collections import deque
from typing import TYPE_CHECKING, Any

import r2a_ros
from r2a_msgs.msg import ActionChunk, History, Retrieval
from r2a_ros.arrays import Floats
from r2a_ros.chunks import checked_actions
from r2a_ros.errors import DataError
from r2a_ros.messages import Mode, Source
from r2a_ros.nodes import topics
from r2a_ros.nodes.answering import Answer, AnsweringNode
from r2a_ros.nodes.conversions import to_field
from r2a_ros.nodes.lifecycle import run_node
from r2a_ros.nodes.markers import CorrectionView
from r2a_ros.pipeline.correction import Follower
from r2a_ros.recording.fields import to_chunk, to_rows

if TYPE_CHECKING:
    from r2a_ros.method.corrector import Correction

QUEUED = 16


class RetrieverNode(AnsweringNode):
    """Pairs each policy chunk with the history of the same stamp, and corrects it."""

    def __init__(self) -> None:
        super().__init__(Source.RETRIEVER)

    def configure(self, values: dict[str, Any]) -> None:
        super().configure(values)
        if self.setup.model is None:
            return
        self._follower = Follower(
            r2a_ros.Corrector.load(self.setup.model, self.robot, values.max_gate),
            values.retry,
            values.auto_end,
        )
        self._follower.corrector.warm_up(rectifier=False)
        self._view = CorrectionView(self, self.robot)
        self._shadow = values.mode == Mode.SHADOW
        self._histories: deque[tuple[int, History]] = deque(maxlen=QUEUED)
        self._received = self._followed = 0
        self._episode = 0
        self._chunk: ActionChunk | None = None
        self._retrievals = self.publisher(topics.RETRIEVAL)
        self.subscribe(dataclasses.replace(topics.HISTORY, depth=QUEUED), self._on_history)
        self.subscribe(topics.CHUNKS[Source.POLICY], self._on_chunk)

    def _on_history(self, history: History) -> None:
        if history.warm_up:
            self._episode = history.episode
            self._histories.clear()
        if history.episode == self._episode:  # After a restart, one that began earlier cannot be followed.
            self._received += 1
            self._histories.append((self._received, history))
            histories = list(self._histories)
            self.prepare(lambda: self._follow(histories))  # While the policy is still thinking.
            self._pair()

    def _on_chunk(self, chunk: ActionChunk) -> None:
        try:
            checked_actions(to_chunk(chunk, Source.POLICY), self.robot)
        except DataError:  # The bridge has this chunk too, and holds for the right reason.
            return
        self._chunk = chunk
        self._pair()

    def _pair(self) -> None:
        chunk, histories = self._chunk, list(self._histories)
        if chunk and histories and (chunk.episode, chunk.stamp) == (histories[-1][1].episode, histories[-1][1].stamp):
            self._chunk = None
            self.answer(chunk, lambda: self._correct(histories, chunk))

    def _follow(self, histories: list[tuple[int, History]]) -> None:
        """Takes each numbered history once."""
        for number, history in histories:
            if number > self._followed:
                states = to_rows(history.states, len(self.robot.state))
                commands = to_rows(history.commands, len(self.robot.action))
                self._follower.observe(history.episode, history.warm_up, history.instruction, states, commands)
                self._followed = number

    def _correct(self, histories: list[tuple[int, History]], message: ActionChunk) -> Answer:
        self._follow(histories)
        actions = checked_actions(to_chunk(message, Source.POLICY), self.robot)
        corrected, result = self._follower.correct(actions, message.step_period_s)
        verdict = self._follower.verdict.value if self._follower.verdict else ""
        show = functools.partial(self._show, message, actions, corrected, result)
        return Answer(corrected, message.step_period_s, verdict=verdict, afterwards=show)

    def _show(self, message: ActionChunk, actions: Floats, corrected: Floats, result: "Correction") -> None:
        corrector = self._follower.corrector
        retrieval = Retrieval(
            episode=message.episode,
            stamp=message.stamp,
            task=result.task,
            retries=self._follower.recovery.retries,
            share=self._follower.motion.share,
            progress=float(result.progress),
            confidence=float(result.confidence),
            demonstrations=list(result.demonstrations),
            weights=to_field(result.weights),
            step_period_s=1 / corrector.fps,
            joint_names=self.names(actions),
            reference=to_field(result.reference),
            gate=to_field(result.gate),
        )
        self._retrievals.publish(retrieval)
        if self._view.watched:
            segments, nearby = corrector.retrieved(len(result.reference))
            paths = {"policy": [actions], "reference": [result.reference], "segments": list(segments)}
            self._view.show(paths | {"executed": [actions if self._shadow else corrected]}, nearby)


def main() -> None:
    """Runs the node."""
    run_node(RetrieverNode)


if __name__ == "__main__":
    main()
