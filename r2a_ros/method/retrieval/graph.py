"""The motion graph: short stretches of demonstrations, joined in time and in space."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from r2a_ros.arrays import Floats, Indices
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.retrieval.shapes import RELATIONS, SPANS
from r2a_ros.method.retrieval.tuning import RETRIEVAL

RELATION = np.repeat(
    np.arange(RELATIONS), [1] * len(SPANS) + [RETRIEVAL.same_task_neighbours, RETRIEVAL.other_task_neighbours]
)
"""The relation that each column of the neighbour table stands for."""
_BARRIER = 1e3
"""A coordinate offset that no search crosses, to keep tasks and gripper states apart."""


class MotionGraph:
    """Nodes are shared by the arms, so that a node is one moment of one demonstration; edges are per arm.

    `states` and `actions` hold the normalized positions (frames, A, C) of all frames end to end, and `node_at` their
    nodes. `frame`, `demonstration`, `task` and `progress` are per node. `neighbours` is (nodes, A, len(RELATION)), with
    -1 for no edge.
    """

    def __init__(self, demonstrations: Sequence[Demonstration], tasks: Indices, normalizer: Normalizer):
        self.normalizer = normalizer
        self.fps = demonstrations[0].fps
        self.states = normalizer.from_states(np.concatenate([demo.states for demo in demonstrations]))
        self.actions = normalizer.from_actions(np.concatenate([demo.actions for demo in demonstrations]))
        lengths = np.array([len(demo.states) for demo in demonstrations])
        owner = np.repeat(np.arange(len(lengths)), lengths)
        first = np.cumsum(lengths) - lengths

        grip = self.actions[..., normalizer.joints :].mean(-1)
        low, high = grip.min(0), grip.max(0)
        gripping = (grip > (low + high) / 2) & (high - low > 0.1)
        cut = (np.arange(len(owner)) - first[owner]) % max(1, self.steps(RETRIEVAL.node_s)) == 0
        cut[1:] |= (gripping[1:] != gripping[:-1]).any(1)
        self.frame = np.flatnonzero(cut)
        self.node_at = np.cumsum(cut) - 1
        self.demonstration = owner[self.frame]
        self.task = tasks[self.demonstration]
        self._first = first[self.demonstration]
        self._last = self._first + lengths[self.demonstration] - 1
        self.progress = self._measure_progress()
        self.neighbours = self._neighbour_table(tasks, gripping[self.frame])
        self._index_keys()

    def __len__(self) -> int:
        return len(self.frame)

    def steps(self, seconds: float) -> int:
        """The nearest whole number of frames."""
        return round(seconds * self.fps)

    def frames(self, nodes: Indices, offsets: Indices | int) -> Indices:
        """The frames (..., T) at `offsets` from nodes (...), held at the ends of their demonstrations."""
        nodes = nodes[..., None]
        frames = self.frame.take(nodes) + offsets
        np.maximum(frames, self._first.take(nodes), out=frames)
        return np.minimum(frames, self._last.take(nodes), out=frames)

    def advance(self, nodes: Indices, steps: int) -> Indices:
        """The nodes that lie `steps` frames further along the same demonstrations."""
        return self.node_at.take(self.frames(nodes, steps)[..., 0])

    def key(self, now: Floats, before: Floats) -> Floats:
        """Search keys (N, key size): the principal components of commands (N, A, C) now and a look-back earlier."""
        return np.concatenate([now, before], 1).reshape(len(now), -1) @ self._axes

    def nearest(self, keys: Floats, count: int, task: int | None = None) -> Indices:
        """The nodes (N, count) near each key, within one task if the graph has it. Nodes may repeat."""
        tree, members = self._trees.get(task, self._trees[None])
        return members.take(tree.query(keys, count, eps=RETRIEVAL.search_slack)[1], mode="clip")

    def _measure_progress(self) -> Floats:
        """Distance travelled as a share of the whole, so that pauses do not advance it."""
        positions = self.actions[self.frame].reshape(len(self), -1)
        travelled = np.cumsum(np.linalg.norm(np.diff(positions, axis=0, prepend=positions[:1]), axis=1), dtype=float)
        start, end = travelled[self.node_at[self._first]], travelled[self.node_at[self._last]]
        return ((travelled - start) / np.maximum(end - start, 1e-9)).astype(np.float32)

    def _neighbour_table(self, tasks: Indices, gripping: np.ndarray) -> Indices:
        """The neighbours (nodes, A, len(RELATION)), given whether each arm grips at each node (nodes, A)."""
        temporal = np.arange(len(self), dtype=np.int32)[:, None] + np.array(SPANS, np.int32)
        temporal[(temporal < self.node_at[self._first, None]) | (temporal > self.node_at[self._last, None])] = -1
        rank_in_task = np.empty_like(tasks)
        rank_in_task[np.argsort(tasks, kind="stable")] = np.arange(len(tasks))
        tables = []
        for arm in range(self.normalizer.arms):
            joints = np.column_stack(
                [self.states[self.frame, arm, : self.normalizer.joints], gripping[:, arm] * _BARRIER]
            )
            same_task = _nearest_in_other_half(
                np.column_stack([joints, self.task * _BARRIER]),
                rank_in_task[self.demonstration],
                RETRIEVAL.same_task_neighbours,
            )
            other_task = _nearest_in_other_half(
                np.column_stack([joints, self.progress * 10]), self.task, RETRIEVAL.other_task_neighbours
            )
            tables.append(np.hstack([temporal, same_task, other_task]))
        return np.stack(tables, 1)

    def _index_keys(self) -> None:
        """Trees over the keys' principal components: one for each task and, under None, one for all."""
        nodes = np.arange(len(self))
        positions = self.actions[self.frames(nodes, np.array([-1, -1 - self.steps(RETRIEVAL.look_back_s)]))]
        centred = (positions - positions.mean(0)).reshape(len(self), -1)
        self._axes = np.linalg.eigh(centred.T @ centred)[1][:, -RETRIEVAL.key_size :]
        keys = self.key(positions[:, 0], positions[:, 1])
        groups = {None: nodes, **{task: nodes[self.task == task] for task in np.unique(self.task).tolist()}}
        self._trees = {task: (_tree(keys[members]), members) for task, members in groups.items()}


def _tree(points: Floats) -> KDTree:
    # Plain midpoint splits suit motion, which clusters tightly; the defaults search several times slower.
    return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)


def _nearest_in_other_half(points: Floats, group: Indices, count: int) -> Indices:
    """Each point's nearest neighbours among the groups of the other parity, or -1 if they are _BARRIER.

    Searching the other half never finds a point's own group, however long that lingers in one place.
    """
    table = np.full((len(points), count), -1, np.int32)
    halves = [np.flatnonzero(group % 2 == parity) for parity in (0, 1)]
    if all(map(len, halves)):
        trees = [_tree(points[half]) for half in halves]
        for side in (0, 1):
            # Asked in a tree's order, one search finds in the processor's cache what the last one left there.
            queried = halves[side][trees[side].indices]
            found = trees[1 - side].query(
                points[queried], count, RETRIEVAL.search_slack, distance_upper_bound=_BARRIER / 4
            )[1]
            table[queried] = np.append(halves[1 - side], -1)[found]
    return table
