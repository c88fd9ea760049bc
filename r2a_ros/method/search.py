"""Picks the fixed number of nodes that a query is compared with, so that cost does not grow with the graph.

Shapes: B queries, N candidates, A arms, C pose entries, J joints, H chunk steps, K knots.
"""

from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.method.graph import LOOK_BACK_S, RELATION, MotionGraph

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
NEAR_POSE, NEAR_GOAL, ANY_TASK = 40, 20, 12
"""Seeds near the arms and near the chunk's end in the likeliest task, and near the arms in any task."""


@dataclass(frozen=True)
class Query:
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


def knot_steps(graph: MotionGraph, length: int) -> Indices:
    """The steps at which a chunk of `length` is sampled."""
    last = min(length - 1, graph.steps(HORIZON_S))
    return (np.arange(KNOTS) * last + (KNOTS - 1) // 2) // (KNOTS - 1)


def find_candidates(graph: MotionGraph, query: Query) -> Candidates:
    """Seeds the search, and cuts the seeds' motion and the edges among them out of the graph."""
    knots = knot_steps(graph, query.chunk.shape[1])
    nodes = _seed(graph, query, int(knots[-1]))
    fresh = np.ones(nodes.shape, bool)
    fresh[:, 1:] = nodes[:, 1:] != nodes[:, :-1]
    rows = np.arange(len(nodes))[:, None]

    history = query.states.shape[1] - 1
    past = -np.minimum(np.rint(PAST * history).astype(int), query.seen[:, None])
    track = np.concatenate([query.states[rows, past - 1], query.commands[:, -1:], query.chunk[:, knots]], 1)
    measured = graph.states.take(graph.frames(nodes, past[:, None]), 0)
    commanded = graph.actions.take(graph.frames(nodes, np.append(-1, knots)), 0)

    remembers = query.memory[:, :1] >= 0
    context = np.empty((len(nodes), 3), np.float32)
    context[:, 0] = np.log(knots[-1] / graph.fps + 0.1)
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


def _seed(graph: MotionGraph, query: Query, last: int) -> Indices:
    """Sorted nodes (B, N). Those near the chunk's end are walked back to where the chunk would start."""
    timeline = np.concatenate([query.commands, query.chunk[:, : last + 1]], 1)
    now, back = query.commands.shape[1] - 1, graph.steps(LOOK_BACK_S)
    here = graph.key(timeline[:, now], timeline[:, now - back])
    goal = graph.key(timeline[:, -1], timeline[:, -1 - back])
    near_pose = np.empty((len(here), NEAR_POSE), np.intp)
    near_goal = np.empty((len(here), NEAR_GOAL), np.intp)
    likeliest = query.tasks.argmax(1)
    for task in set(likeliest.tolist()):
        rows = likeliest == task
        near_pose[rows] = graph.nearest(here[rows], NEAR_POSE, task)
        near_goal[rows] = graph.nearest(goal[rows], NEAR_GOAL, task)
    memory = np.where(query.memory >= 0, query.memory, near_pose[:, :1])
    seeds = [near_pose, graph.advance(near_goal, -1 - last), graph.nearest(here, ANY_TASK), memory]
    return np.sort(np.concatenate(seeds, 1))


def _edges(graph: MotionGraph, nodes: Indices, fresh: np.ndarray) -> tuple[Indices, Indices]:
    # Numbering each query's nodes apart, with a gap for -1, lets one sorted search serve the whole batch.
    apart = np.arange(len(nodes))[:, None] * (len(graph) + 1)
    present = (nodes + apart).ravel()
    wanted = (graph.neighbours.take(nodes, 0) + apart[..., None, None]).reshape(len(present), -1)
    place = np.searchsorted(present, wanted)
    found = np.flatnonzero((present.take(place, mode="clip") == wanted) & fresh.reshape(-1, 1))
    target, column = np.divmod(found, len(RELATION))
    arms = graph.coordinates.arms
    return np.stack([place.take(found) * arms + target % arms, target]), RELATION[column]
