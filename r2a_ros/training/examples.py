"""Turns moments of demonstrations into queries for a graph that does not hold those demonstrations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.retrieval.graph import MotionGraph
from r2a_ros.method.retrieval.search import RetrievalQuery
from r2a_ros.method.retrieval.tuning import RETRIEVAL

USUAL_LENGTH = 50


@dataclass(frozen=True)
class Proposals:
    """A policy's `chunks` (N, H, len(robot.action)), each with the number of its demonstration and frame.

    `degraded` (N,) marks those for which the policy was shown degraded images.
    """

    demonstrations: Indices
    frames: Indices
    chunks: Floats
    degraded: np.ndarray


@dataclass(frozen=True)
class Examples:
    """A batch of queries with their answers: the demonstrated chunk, progress and task.

    `clean` (B,) marks the queries whose chunk has not been corrupted on purpose.
    """

    query: RetrievalQuery
    truth: Floats
    progress: Floats
    task: Indices
    clean: np.ndarray


@dataclass(frozen=True)
class TrainingSet:
    """All demonstrations with their task numbers, and the policy's chunks if it was replayed."""

    demonstrations: Sequence[Demonstration]
    tasks: Indices
    normalizer: Normalizer
    proposals: Proposals | None

    def graph(self, numbers: Indices) -> MotionGraph:
        """The graph of some of the demonstrations."""
        chosen = [self.demonstrations[number] for number in numbers]
        return MotionGraph(chosen, self.tasks[numbers], self.normalizer)


class Fold:
    """Queries from the demonstrations numbered `asking`, for the `graph` of those numbered `answering`."""

    def __init__(self, source: TrainingSet, query_numbers: Indices, graph_numbers: Indices) -> None:
        self.graph, self._query_graph = source.graph(graph_numbers), source.graph(query_numbers)
        self._task_count = source.tasks.max() + 1
        self._frames: Indices = np.empty(0, int)
        self._chunks: Floats = np.empty(0)
        self._degraded = np.empty(0, bool)
        if proposals := source.proposals:
            lengths = [len(source.demonstrations[number].states) for number in query_numbers]
            first = np.full(len(source.demonstrations), -1)
            first[query_numbers] = np.cumsum(lengths) - lengths
            ours = first[proposals.demonstrations] >= 0
            self._frames = (first[proposals.demonstrations] + proposals.frames)[ours]
            self._chunks = source.normalizer.from_actions(proposals.chunks[ours])
            self._degraded = proposals.degraded[ours]
        self.replayed, self.has_degraded = not self._degraded.all(), bool(self._degraded.any())
        self.usual_length = self._chunks.shape[1] if proposals else USUAL_LENGTH

    def demonstrated(self, rng: np.random.Generator, count: int, length: int, pace: float = 0) -> Examples:
        """Random moments whose chunk is the demonstration's own; `pace` is the spread of their log speed."""
        frames = rng.integers(len(self._query_graph.states), size=count)
        return self._examples(frames, length, np.exp(rng.normal(0, pace, (count, 1))))

    def proposed(self, rng: np.random.Generator, count: int, length: int, degraded: bool = False) -> Examples:
        """Random moments with up to `length` steps of the policy's chunk, or else the demonstration's."""
        if not self.replayed:
            return self.demonstrated(rng, count, length)
        picks = rng.choice(np.flatnonzero(self._degraded == degraded), count)
        chunk = self._chunks[picks, :length]
        examples = self._examples(self._frames[picks], chunk.shape[1], np.ones((count, 1)))
        return replace(examples, query=replace(examples.query, chunk=chunk))

    def _examples(self, frames: Indices, length: int, speed: Floats) -> Examples:
        """Clean queries at `frames`, as if their demonstrations had run `speed` (B, 1) times as fast."""
        graph = self._query_graph
        nodes, history = graph.node_at[frames], graph.steps(RETRIEVAL.history_s)
        past = np.arange(-history, 1)

        def sample(positions: Floats, offsets: Indices) -> Floats:
            below, share = np.divmod(speed * offsets + (frames - graph.frame[nodes])[:, None], 1)
            before, after = (positions.take(graph.frames(nodes, below.astype(int) + step), 0) for step in (0, 1))
            return before + (after - before) * share[..., None, None].astype(np.float32)

        truth = sample(graph.actions, np.arange(length))
        query = RetrievalQuery(
            states=sample(graph.states, past),
            commands=sample(graph.actions, past - 1),
            seen=np.minimum(frames - graph.frames(nodes, past[:1])[:, 0], history),
            chunk=truth,
            tasks=(graph.task[nodes, None] == np.arange(self._task_count)).astype(np.float32),
            memory=np.full((len(frames), RETRIEVAL.segments), -1),
        )
        return Examples(query, truth, graph.progress[nodes], graph.task[nodes], np.ones(len(frames), bool))
