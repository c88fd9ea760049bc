"""retriever_node: the correction stage."""

import dataclasses
import functools
from collections import deque

from r2a_msgs.msg import ActionChunk, History, Retrieval
from r2a_ros.chunks import checked_actions
from r2a_ros.messages import Chunk, Mode, Query, Source
from r2a_ros.nodes import topics
from r2a_ros.nodes.answering import StageNode
from r2a_ros.nodes.conversions import to_field, to_stamp
from r2a_ros.nodes.lifecycle import run_node
from r2a_ros.nodes.markers import CorrectionView
from r2a_ros.parameters import CorrectionSettings, RetrieverParameters, select
from r2a_ros.pipeline.correction import CorrectedChunk, CorrectionStage
from r2a_ros.recording.fields import to_chunk, to_query, to_rows

QUEUED = 16


class RetrieverNode(StageNode):
    """Pairs each history with the chunk of the same stamp: the policy's, or in shadow mode the aligned one."""

    def __init__(self) -> None:
        super().__init__(Source.RETRIEVER)

    def configure(self, values: RetrieverParameters) -> None:
        super().configure(values)
        if self.components is None:
            return
        self._stage = CorrectionStage(self.components, select(CorrectionSettings, values))
        self.announce(self._stage)
        self._view = CorrectionView(self, self.robot)
        self._queries: deque[tuple[int, Query]] = deque(maxlen=QUEUED)
        self._received = self._observed = self._episode = 0
        self._proposals: dict[bool, Chunk] = {}
        self._retrievals = self.publisher(topics.RETRIEVAL)
        self.subscribe(dataclasses.replace(topics.HISTORY, depth=QUEUED), self._on_history)
        self.subscribe(topics.CHUNKS[Source.POLICY], functools.partial(self._on_chunk, False))
        self.subscribe(topics.ALIGNED_CHUNK, functools.partial(self._on_chunk, True))

    def _on_history(self, history: History) -> None:
        if history.warm_up:
            self._episode = history.episode
            self._queries.clear()
        if history.episode == self._episode:  # After a restart, one that began earlier cannot be followed.
            rows = to_rows(history.states, len(self.robot.state)), to_rows(history.commands, len(self.robot.action))
            self._received += 1
            self._queries.append((self._received, to_query(history, *rows)))
            self.submit(functools.partial(self._observe, list(self._queries)))  # While the policy is still thinking.
            self._pair()

    def _on_chunk(self, for_shadow: bool, message: ActionChunk) -> None:
        if not message.error:
            self._proposals[for_shadow] = to_chunk(message, Source.POLICY)
            self._pair()

    def _pair(self) -> None:
        query = self._queries[-1][1] if self._queries else None
        chunk = self._proposals.get(query.mode is Mode.SHADOW) if query else None
        if query and chunk and (chunk.episode, chunk.stamp) == (query.episode, query.stamp):
            del self._proposals[query.mode is Mode.SHADOW]
            self.submit(functools.partial(self._correct, list(self._queries), chunk))

    def _observe(self, queries: list[tuple[int, Query]]) -> None:
        """Takes each numbered query once, since a newer job may have displaced the one that brought it."""
        for number, query in queries:
            if number > self._observed:
                self._observed = number
                self._stage.observe(query)

    def _correct(self, queries: list[tuple[int, Query]], proposed: Chunk) -> None:
        results: list[CorrectedChunk] = []

        def compute() -> Chunk:
            self._observe(queries)
            results.append(self._stage.answer(proposed))
            return results[0].chunk

        if not self.answer(proposed, compute).error and self.configured:
            self._show(proposed, results[0], queries[-1][1].mode)

    def _show(self, proposed: Chunk, result: CorrectedChunk, mode: Mode) -> None:
        correction = result.correction
        retrieval = Retrieval(
            episode=proposed.episode,
            stamp=to_stamp(proposed.stamp),
            task=correction.task,
            retries=result.retries,
            share=result.share,
            progress=correction.progress,
            confidence=correction.confidence,
            demonstrations=list(correction.demonstrations),
            weights=to_field(correction.weights),
            step_period_s=1 / self._stage.fps,
            joint_names=list(result.chunk.names),
            reference=to_field(correction.reference),
            gate=to_field(correction.gate),
        )
        self._retrievals.publish(retrieval)
        if self._view.watched:
            actions = checked_actions(proposed, self.robot)
            executed = self._proposals.get(False, proposed) if mode is Mode.SHADOW else result.chunk
            segments, nearby = self._stage.corrector.retrieved(len(correction.reference))
            paths = {"policy": [actions], "reference": [correction.reference], "segments": list(segments)}
            self._view.show(paths | {"executed": [checked_actions(executed, self.robot)]}, nearby)


def main() -> None:
    """Runs the node."""
    run_node(RetrieverNode)


if __name__ == "__main__":
    main()
