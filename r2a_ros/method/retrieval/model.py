"""Retrieval and harmonizing in one call, for a batch of queries. `Corrector` and training both use it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from r2a_ros.arrays import Floats, Indices
from r2a_ros.method.layers import one_thread, restore
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.retrieval.graph import MotionGraph
from r2a_ros.method.retrieval.harmonizer import Harmonizer, bezier_basis, blend
from r2a_ros.method.retrieval.retriever import Retriever, weighted_mean
from r2a_ros.method.retrieval.search import RetrievalQuery, find_candidates, last_knot
from r2a_ros.method.retrieval.shapes import COMMAND
from r2a_ros.method.retrieval.tuning import RETRIEVAL
from r2a_ros.method.store.folder import Model


@dataclass(frozen=True)
class RetrievalResult:
    """`reference` and `gate` are (B, H, A, J), `nodes` and `weights` (B, R), and the rest (B,)."""

    reference: Floats
    gate: Floats
    nodes: Indices
    weights: Floats
    progress: Floats
    confidence: Floats
    task: Indices


@dataclass(frozen=True)
class RetrievalModel:
    """A graph with the two networks that read it, on the CPU."""

    graph: MotionGraph
    retriever: Retriever
    harmonizer: Harmonizer

    @classmethod
    def restore(cls, model: Model, tasks: Indices, normalizer: Normalizer) -> "RetrievalModel":
        """Builds the graph of a stored model, whose demonstrations have these task numbers, and loads its networks."""
        return cls(
            MotionGraph(model.demonstrations, tasks, normalizer),
            restore(Retriever(normalizer), model.part("retriever")),
            restore(Harmonizer(normalizer), model.part("harmonizer")),
        )

    def warm_up(self) -> None:
        """Answers one query, since the first is slow."""
        positions = self.graph.actions[None, np.zeros(self.graph.steps(RETRIEVAL.history_s) + 1, int)]
        tasks = np.eye(1, self.graph.task.max() + 1, dtype=np.float32)
        no_memory = np.full((1, RETRIEVAL.segments), -1)
        self(RetrievalQuery(positions, positions, np.zeros(1, int), positions, tasks, no_memory))

    def __call__(self, query: RetrievalQuery) -> RetrievalResult:
        """The reference for each query's chunk, and how far to follow it."""
        with one_thread(), torch.inference_mode():
            return self._answer(query)

    def _answer(self, query: RetrievalQuery) -> RetrievalResult:
        graph, joints = self.graph, self.graph.normalizer.joints
        candidates = find_candidates(graph, query)
        retrieved = self.retriever(candidates)
        curves = self.harmonizer(*self.harmonizer.describe(candidates, retrieved))
        familiarity = self.harmonizer.familiarity(retrieved.distance)

        rows, steps = np.arange(len(familiarity))[:, None], np.arange(query.chunk.shape[1])
        nodes, weights = candidates.nodes[rows, retrieved.ranking[:, : RETRIEVAL.segments]], retrieved.weights.numpy()
        segments = graph.actions.take(graph.frames(nodes, steps), 0)
        positions = weighted_mean(weights, segments)[..., :joints]
        basis, fade = _along_chunk(len(steps), max(last_knot(graph, len(steps)), 1), graph.fps)
        offset = candidates.track[:, COMMAND, :, :joints] - retrieved.mean[:, COMMAND, :, :joints]
        reference, gate = blend(curves, *map(torch.from_numpy, (basis, positions, offset)))
        gates = np.minimum(gate.numpy() * (familiarity[:, None] * fade)[..., None, None], 1)

        belief, progress = retrieved.belief, graph.progress.take(candidates.nodes)
        best_progress = progress[rows, belief.argmax(1)[:, None]]
        agreeing = belief * (np.abs(progress - best_progress) < RETRIEVAL.progress_tolerance)
        agreement = agreeing.sum(1)
        tasks = np.zeros(query.tasks.shape, np.float32)
        np.add.at(tasks, (rows, graph.task.take(candidates.nodes)), belief)
        return RetrievalResult(
            reference=reference.numpy(),
            gate=gates,
            nodes=nodes,
            weights=weights,
            progress=np.minimum((agreeing * progress).sum(1) / agreement, 1),
            confidence=np.minimum(agreement, 1) * familiarity,
            task=tasks.argmax(1),
        )


@lru_cache(maxsize=8)
def _along_chunk(length: int, last: int, fps: float) -> tuple[Floats, Floats]:
    """For each step of a chunk that the networks see up to step `last`: the curves' basis, and the gate's fade."""
    steps = np.arange(length)
    return bezier_basis(np.minimum(steps / last, 1)), np.interp(steps, [last, last + RETRIEVAL.fade_s * fps], [1, 0])
