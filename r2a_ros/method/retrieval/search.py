"""Picks the fixed number of nodes that a query is compared with, so that cost does not grow with the graph.

Shapes are named as in `shapes`.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.method.retrieval.graph import RELATION, MotionGraph
from r2a_ros.method.retrieval.shapes import KNOTS, PAST
from r2a_ros.method.retrieval.tuning import RETRIEVAL


@dataclass(frozen=True)
class RetrievalQuery:
    """A batch of moments to locate, as normalized positions.

    `states` and `commands` are (B, T, A, C) and span `RETRIEVAL.history_s`; only the last `seen` (B,) steps before
    the newest were observed, and earlier ones repeat the oldest. `chunk` is (B, H, A, C), `tasks` holds
    probabilities (B, tasks), and `memory` (B, R) is where the last answer leads, or -1.
    """

    states: Floats
    commands: Floats
    seen: Indices
    chunk: Floats
    tasks: Floats
    memory: Indices


@dataclass(frozen=True)
class Candidates:
    """The nodes (B, N) that a batch is compared with; `is_first` is false where one repeats.

    `track` (B, TRACK, A, C) samples each query, and `tracks` (B, N, TRACK, A, C) samples each candidate
    at the same moments. `edges` (2, E) are source and target among the B * N * A pairs of node and arm,
    and `relations` (E,) their kinds. `context` is (B, 3): chunk length, history length and whether there
    is a memory. `prior` is (B, N, 4): task probability, progress, and two views of the offset from the memory.
    """

    nodes: Indices
    is_first: np.ndarray
    track: Floats
    tracks: Floats
    edges: Indices
    relations: Indices
    context: Floats
    prior: Floats


def last_knot(graph: MotionGraph, length: int) -> int:
    """The last step that the networks see of a chunk of `length`."""
    return min(length - 1, graph.steps(RETRIEVAL.horizon_s))


def knot_steps(graph: MotionGraph, length: int) -> Indices:
    """The steps (KNOTS,) at which a chunk of `length` is sampled."""
    return _spread_knots(last_knot(graph, length)).copy()


@lru_cache(maxsize=8)
def _spread_knots(last: int) -> Indices:
    return (np.arange(KNOTS) * last + (KNOTS - 1) // 2) // (KNOTS - 1)


@lru_cache(maxsize=8)
def past_steps(history: int) -> Indices:
    """How many steps ago (len(PAST),) a history of that many steps is sampled. The result is read-only."""
    steps = np.rint(PAST * history).astype(int)
    steps.setflags(write=False)
    return steps


def find_candidates(graph: MotionGraph, query: RetrievalQuery) -> Candidates:
    """Seeds the search, and cuts the seeds' motion and the edges among them out of the graph."""
    knots = knot_steps(graph, query.chunk.shape[1])
    rows, history = np.arange(len(query.seen))[:, None], query.states.shape[1] - 1
    past = -np.minimum(past_steps(history), query.seen[:, None])
    track = np.concatenate([query.states[rows, past - 1], query.commands[:, -1:], query.chunk.take(knots, 1)], 1)

    nodes = _seed(graph, query)
    is_first = _first_of_each(nodes)
    measured = graph.states.take(graph.frames(nodes, past[:, None]), 0)
    commanded = graph.actions.take(graph.frames(nodes, np.concatenate([[-1], knots])), 0)

    has_memory = query.memory[:, :1] >= 0
    context = np.empty((len(nodes), 3), np.float32)
    context[:, 0] = math.log(knots[-1] / graph.fps + 0.1)
    context[:, 1] = np.minimum(query.seen / max(history, 1), 1)
    context[:, 2:] = has_memory
    prior = np.empty((*nodes.shape, 4), np.float32)
    prior[..., 0] = query.tasks[rows, graph.task.take(nodes)]
    prior[..., 1] = progress = graph.progress.take(nodes)
    remembered = graph.progress.take(query.memory).sum(1, keepdims=True) / RETRIEVAL.segments
    prior[..., 2] = lead = np.tanh(10 * (progress - remembered) * has_memory)
    prior[..., 3] = np.abs(lead)
    edges, relations = _edges(graph, nodes, is_first)
    tracks = np.concatenate([measured, commanded], 2)
    return Candidates(nodes, is_first, track, tracks, edges, relations, context, prior)


def _seed(graph: MotionGraph, query: RetrievalQuery) -> Indices:
    """Sorted nodes (B, N). Those near the chunk's end are walked back to where the chunk would start."""
    last, back = last_knot(graph, query.chunk.shape[1]), graph.steps(RETRIEVAL.look_back_s)
    timeline = np.concatenate([query.commands, query.chunk[:, : last + 1]], 1)
    now = query.commands.shape[1] - 1
    here = graph.key(timeline[:, now], timeline[:, now - back])
    goal = graph.key(timeline[:, -1], timeline[:, -1 - back])
    pool = np.empty((len(here), RETRIEVAL.pool_near_arms + RETRIEVAL.pool_near_goal), np.intp)
    likeliest = query.tasks.argmax(1)
    for task in set(likeliest.tolist()):
        rows = likeliest == task
        near_goal = graph.advance(graph.nearest(goal[rows], RETRIEVAL.pool_near_goal, task), -1 - last)
        pool[rows] = np.concatenate([graph.nearest(here[rows], RETRIEVAL.pool_near_arms, task), near_goal], 1)
    offsets = np.array([[-1, -1 - min(back, seen), last // 3, last] for seen in query.seen.tolist()])
    similar = _most_similar(graph, pool, offsets, timeline[np.arange(len(here))[:, None], now + 1 + offsets])
    memory = np.where(query.memory >= 0, query.memory, pool[:, :1])
    nodes = np.concatenate([similar, graph.nearest(here, RETRIEVAL.any_task_candidates), memory], 1)
    nodes.sort()
    return nodes


def _most_similar(graph: MotionGraph, pool: Indices, offsets: Indices, positions: Floats) -> Indices:
    """The nodes of a pool (B, P) whose commands at `offsets` (B, M) best match `positions` (B, M, A, C).

    Like the retriever, this compares positions, and motion from the first offset, on a logarithmic scale.
    One moment that is far off, as a corrupted chunk's end is, then does not outweigh the rest.
    """
    rows, order = np.arange(len(pool))[:, None], pool.argsort(kind="stable")
    pool = pool[rows, order]
    position_error = graph.actions.take(graph.frames(pool, offsets[:, None]), 0) - positions[:, None]
    motion_error = position_error[:, :, 1:] - position_error[:, :, :1]
    errors = np.concatenate([position_error, motion_error], 2).reshape(-1, positions[0, 0].size)
    cost = np.log(np.einsum("ij,ij->i", errors, errors) + 0.01).reshape(*pool.shape, -1).sum(2)
    cost[order < RETRIEVAL.nearest_candidates] = -np.inf
    best = np.where(_first_of_each(pool), cost, np.inf).argsort(kind="stable")[:, : RETRIEVAL.pool_candidates]
    return pool[rows, best]


def _first_of_each(nodes: Indices) -> np.ndarray:
    """False where sorted nodes (B, N) repeat."""
    first = np.ones(nodes.shape, bool)
    first[:, 1:] = nodes[:, 1:] != nodes[:, :-1]
    return first


def _edges(graph: MotionGraph, nodes: Indices, is_first: np.ndarray) -> tuple[Indices, Indices]:
    """The induced subgraph of the nodes (B, N): its `Candidates.edges` (2, E) and their relations (E,)."""
    # Numbering each query's nodes apart, with room for -1, lets one sorted search serve the whole batch.
    batch_offset = np.arange(len(nodes))[:, None] * (len(graph) + 1)
    present = (nodes + batch_offset).ravel()
    neighbours = (graph.neighbours.take(nodes, 0) + batch_offset[..., None, None]).reshape(len(present), -1)
    slot = present.searchsorted(neighbours)
    is_edge = (present.take(slot, mode="clip") == neighbours) & is_first.reshape(-1, 1)
    (found,) = is_edge.ravel().nonzero()
    target, column = np.divmod(found, len(RELATION))
    arms = graph.normalizer.arms
    return np.array([slot.take(found) * arms + target % arms, target]), RELATION[column]
