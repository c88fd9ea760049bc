"""Turns moments of demonstrations into queries for a graph that does not hold those demonstrations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.demos.demonstration import Demonstration
from r2a_ros.method.coordinates import Coordinates
from r2a_ros.method.graph import MotionGraph
from r2a_ros.method.instructions import number_tasks
from r2a_ros.method.search import HISTORY_S, RETRIEVED, Query

USUAL_LENGTH = 50


@dataclass(frozen=True)
class Proposals:
    """A policy's `chunks` (N, H, len(robot.action)) at `frames` (N,) of all demonstrations end to end."""

    frames: Indices
    chunks: Floats


@dataclass(frozen=True)
class Examples:
    """A batch of queries with their answers: the demonstrated chunk, progress and task.

    `sound` (B,) marks the queries whose chunk has not been spoiled on purpose.
    """

    query: Query
    truth: Floats
    progress: Floats
    task: Indices
    sound: np.ndarray


class Source:
    """All demonstrations, from which queries and the graphs to ask are drawn."""

    def __init__(
        self, demonstrations: Sequence[Demonstration], coordinates: Coordinates, proposals: Proposals | None
    ) -> None:
        self.demonstrations, self.coordinates, self.proposals = demonstrations, coordinates, proposals
        self.instructions, self.tasks = number_tasks([demo.instruction for demo in demonstrations])
        self.whole = MotionGraph(demonstrations, self.tasks, coordinates)
        self.usual_length = proposals.chunks.shape[1] if proposals else USUAL_LENGTH

    def poses(self, frames: Indices, offsets: Floats, measured: bool = False) -> Floats:
        """The actions or measured states (B, T, A, C) at fractional `offsets` (B, T) from frames (B,)."""
        whole = self.whole
        nodes, poses = whole.node_at[frames], whole.states if measured else whole.actions
        below, share = np.divmod(offsets + (frames - whole.frame[nodes])[:, None], 1)
        before, after = (poses.take(whole.frames(nodes, below.astype(int) + step), 0) for step in (0, 1))
        return before + (after - before) * share[..., None, None].astype(np.float32)

    def examples(self, frames: Indices, length: int, speed: Floats) -> Examples:
        """Faultless queries at `frames`, as if their demonstrations had run `speed` times as fast."""
        history = self.whole.steps(HISTORY_S)
        past, future = np.arange(-history, 1), np.arange(length)
        nodes = self.whole.node_at[frames]
        truth = self.poses(frames, speed[:, None] * future)
        query = Query(
            states=self.poses(frames, speed[:, None] * past, measured=True),
            commands=self.poses(frames, speed[:, None] * (past - 1)),
            seen=np.minimum(frames - self.whole.frames(nodes, np.array([-history]))[:, 0], history),
            chunk=truth,
            tasks=np.eye(len(self.instructions), dtype=np.float32)[self.whole.task[nodes]],
            memory=np.full((len(frames), RETRIEVED), -1),
        )
        return Examples(
            query, truth, self.whole.progress[nodes], self.whole.task[nodes], np.ones(len(frames), bool)
        )


class Fold:
    """The demonstrations numbered `asking`, and a graph of those numbered `answering`."""

    def __init__(self, source: Source, asking: Indices, answering: Indices) -> None:
        self.source = source
        answers = [source.demonstrations[index] for index in answering]
        self.graph = MotionGraph(answers, source.tasks[answering], source.coordinates)
        asked = np.isin(source.whole.demonstration[source.whole.node_at], asking)
        self.frames = np.flatnonzero(asked)
        self.replayed = np.flatnonzero(asked[source.proposals.frames] if source.proposals else [])
        """The places among the source's proposals that belong to this fold."""

    def demonstrated(self, rng: np.random.Generator, count: int, length: int, pace: float = 0) -> Examples:
        """Random moments whose chunk is the demonstration's own; `pace` is the spread of their log speed."""
        speed = np.exp(rng.normal(0, pace, count))
        return self.source.examples(rng.choice(self.frames, count), length, speed)

    def proposed(self, rng: np.random.Generator, count: int, length: int) -> Examples:
        """Random moments with up to `length` steps of the policy's chunk, or else the demonstration's."""
        proposals = self.source.proposals
        if not proposals or not len(self.replayed):
            return self.demonstrated(rng, count, length)
        picks = rng.choice(self.replayed, count)
        chunk = self.source.coordinates.from_actions(proposals.chunks[picks, :length])
        examples = self.source.examples(proposals.frames[picks], chunk.shape[1], np.ones(count))
        return replace(examples, query=replace(examples.query, chunk=chunk))
