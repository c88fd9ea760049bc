"""Picks the fixed number of nodes that a query is compared with, so that cost does not grow with the graph.

Shapes: B queries, N candidates, A arms, C pose entries, J joints, H chunk steps, K knots.
"""

import math
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.method.retrieval.graph import LOOK_BACK_S, RELATION, MotionGraph

HISTORY_S = 0.8
HORIZON_S = 4.0
"""The networks see this much of a chunk at most."""
PAST = np.array([1.0, 0.5, 0.2, 0.0])
"""The moments of the history that are compared, as shares of it before now."""
KNOTS = 8
"""The steps of a chunk that are compared, spread evenly over whatever length it has."""
RETRIEVED = 8
NOW, COMMAND, CHUNK = len(PAST) - 1, len(PAST), len(PAST) + 1
"""Places in a track: the measured past up to NOW, the last COMMAND, and the knots from CHUNK on."""
TRACK = CHUNK + KNOTS
NEAR_POSE, NEAR_GOAL = 128, 32
"""The pool: nodes of the likeliest task that are near the arms, and that lead to the chunk's end."""
ALIKE, ANY_TASK = 40, 12
"""The candidates: those of the pool that move most like the query, and those near the arms in any task."""
NEAREST = 24
"""This many of the ALIKE are the nearest to the arms, whatever the chunk, which may be wrong."""


@dataclass(frozen=True)
class RetrievalQuery:
    """A batch of moments to locate, as poses.

    `states` and `commands` are (B, T, A, C) and span HISTORY_S; only the last `seen` (B,) steps before
    the newest were observed, and earlier ones repeat the oldest. `chunk` is (B, H, A, C), `tasks` holds
    probabilities (B, tasks), and `memory` (B, RETRIEVED) is where the last answer leads, or -1.
    """

    states: Floats
    commands: Floats
    seen: Indices
    chunk: Floats
    tasks: Floats
    memory: Indices


@dataclass(frozen=True)
class Candidates:
    """The nodes (B, N) that a batch is compared with; `fresh` is false where one repeats.

    `track` (B, TRACK, A, C) samples each query, and `tracks` (B, N, TRACK, A, C) samples each candidate
    at the same moments. `edges` (2, E) are source and target among the B * N * A pairs of node and arm,
    and `relations` (E,) their kinds. `context` is (B, 3): chunk length, history length and whether there
    is a memory. `prior` is (B, N, 4): task probability, progress, and two views of the gap to the memory.
    """

    nodes: Indices
    fresh: np.ndarray
    track: Floats
    tracks: Floats
    edges: Indices
    relations: Indices
    context: Floats
    prior: Floats


def last_knot(graph: MotionGraph, length: int) -> int:
    """The last step that the networks see of a chunk of `length`."""
    return min(length - 1, graph.steps(HORIZON_S))


def knot_steps(graph: MotionGraph, length: int) -> Indices:
    """The steps at which a chunk of `length` is sampled."""
    return (np.arange(KNOTS) * last_knot(graph, length) + (KNOTS - 1) // 2) // (KNOTS - 1)


def find_candidates(graph: MotionGraph, query: RetrievalQuery) -> Candidates:
    """Seeds the search, and cuts the seeds' motion and the edges among them out of the graph."""
    knots = knot_steps(graph, query.chunk.shape[1])
    rows, history = np.arange(len(query.seen))[:, None], query.states.shape[1] - 1
    past = -np.minimum(np.rint(PAST * history).astype(int), query.seen[:, None])
    track = np.concatenate([query.states[rows, past - 1], query.commands[:, -1:], query.chunk.take(knots, 1)], 1)

    nodes = _seed(graph, query)
    fresh = _first_of_each(nodes)
    measured = graph.states.take(graph.frames(nodes, past[:, None]), 0)
    commanded = graph.actions.take(graph.frames(nodes, np.concatenate([[-1], knots])), 0)

    remembers = query.memory[:, :1] >= 0
    context = np.empty((len(nodes), 3), np.float32)
    context[:, 0] = math.log(knots[-1] / graph.fps + 0.1)
    context[:, 1] = np.minimum(query.seen / max(history, 1), 1)
    context[:, 2:] = remembers
    prior = np.empty((*nodes.shape, 4), np.float32)
    prior[..., 0] = query.tasks[rows, graph.task[nodes]]
    prior[..., 1] = graph.progress[nodes]
    expected = graph.progress[query.memory].sum(1, keepdims=True) / RETRIEVED
    prior[..., 2] = np.tanh(10 * (prior[..., 1] - expected) * remembers)
    prior[..., 3] = np.abs(prior[..., 2])
    edges, relations = _edges(graph, nodes, fresh)
    tracks = np.concatenate([measured, commanded], 2)
    return Candidates(nodes, fresh, track, tracks, edges, relations, context, prior)


def _seed(graph: MotionGraph, query: RetrievalQuery) -> Indices:
    """Sorted nodes (B, N). Those near the chunk's end are walked back to where the chunk would start."""
    last, back = last_knot(graph, query.chunk.shape[1]), graph.steps(LOOK_BACK_S)
    timeline = np.concatenate([query.commands, query.chunk[:, : last + 1]], 1)
    now = query.commands.shape[1] - 1
    here = graph.key(timeline[:, now], timeline[:, now - back])
    goal = graph.key(timeline[:, -1], timeline[:, -1 - back])
    pool = np.empty((len(here), NEAR_POSE + NEAR_GOAL), np.intp)
    likeliest = query.tasks.argmax(1)
    for task in set(likeliest.tolist()):
        rows = likeliest == task
        near_goal = graph.advance(graph.nearest(goal[rows], NEAR_GOAL, task), -1 - last)
        pool[rows] = np.concatenate([graph.nearest(here[rows], NEAR_POSE, task), near_goal], 1)
    offsets = np.array([[-1, -1 - min(back, seen), last // 3, last] for seen in query.seen.tolist()])
    alike = _most_alike(graph, pool, offsets, timeline[np.arange(len(here))[:, None], now + 1 + offsets])
    memory = np.where(query.memory >= 0, query.memory, pool[:, :1])
    return np.sort(np.concatenate([alike, graph.nearest(here, ANY_TASK), memory], 1))


def _most_alike(graph: MotionGraph, pool: Indices, offsets: Indices, poses: Floats) -> Indices:
    """The ALIKE nodes of a pool (B, P) whose commands at `offsets` (B, T) best match `poses` (B, T, A, C).

    Like the retriever, this compares places, and motion from the first offset, on a logarithmic scale.
    One moment that is far off, as a spoiled chunk's end is, then does not outweigh the rest.
    """
    rows, order = np.arange(len(pool))[:, None], pool.argsort(kind="stable")
    pool = pool[rows, order]
    gap = graph.actions.take(graph.frames(pool, offsets[:, None]), 0) - poses[:, None]
    both = np.concatenate([gap, gap[:, :, 1:] - gap[:, :, :1]], 2).reshape(-1, poses[0, 0].size)
    unlike = np.log(np.einsum("ij,ij->i", both, both) + 0.01).reshape(*pool.shape, -1).sum(2)
    unlike[order < NEAREST] = -np.inf
    best = np.where(_first_of_each(pool), unlike, np.inf).argsort(kind="stable")[:, :ALIKE]
    return pool[rows, best]


def _first_of_each(nodes: Indices) -> np.ndarray:
    """False where sorted nodes (B, N) repeat."""
    first = np.ones(nodes.shape, bool)
    first[:, 1:] = nodes[:, 1:] != nodes[:, :-1]
    return first


def _edges(graph: MotionGraph, nodes: Indices, fresh: np.ndarray) -> tuple[Indices, Indices]:
    # Numbering each query's nodes apart, with a gap for -1, lets one sorted search serve the whole batch.
    apart = np.arange(len(nodes))[:, None] * (len(graph) + 1)
    present = (nodes + apart).ravel()
    wanted = (graph.neighbours.take(nodes, 0) + apart[..., None, None]).reshape(len(present), -1)
    place = present.searchsorted(wanted)
    found = np.flatnonzero((present.take(place, mode="clip") == wanted) & fresh.reshape(-1, 1))
    target, column = np.divmod(found, len(RELATION))
    arms = graph.normalizer.arms
    return np.array([place.take(found) * arms + target % arms, target]), RELATION[column]
