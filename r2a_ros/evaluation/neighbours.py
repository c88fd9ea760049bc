"""The `knn` baseline: nearest-neighbour retrieval with a constant gate, and nothing learned."""

from collections import deque

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.control.messages import Query
from r2a_ros.method import search
from r2a_ros.method.corrector import Corrector
from r2a_ros.training.report import nearest_segments

GATE, CHUNK_WEIGHT = 0.1, 1.0
"""The best pair on tuning seeds; see docs/benchmark.md."""


class Neighbours:
    """Follows one episode. It borrows a corrector's demonstrations and its reading of the instruction."""

    def __init__(self, corrector: Corrector) -> None:
        self._graph, self._tasks = corrector.graph, corrector.match.tasks
        self._span = self._graph.steps(search.HISTORY_S) + 1
        self._history: deque[Floats] = deque(maxlen=self._span)

    def correct(self, query: Query, actions: Floats) -> Floats:
        """The chunk, with its arm joints moved by `GATE` towards the mean of the nearest segments."""
        coordinates = self._graph.coordinates
        self._history.extend(coordinates.from_states(query.states))
        past = np.array([[self._history[0]] * (self._span - len(self._history)) + list(self._history)])
        chunk, seen = coordinates.from_actions(actions[None]), np.array([len(self._history) - 1])
        asked = search.Query(past, past, seen, chunk, self._tasks[None], np.full((1, search.RETRIEVED), -1))
        reference = coordinates.flatten(nearest_segments(self._graph, asked, CHUNK_WEIGHT)[0]) * coordinates.unit
        blended, columns = actions.copy(), coordinates.joint_columns
        blended[:, columns] += GATE * (reference - actions[:, columns])
        return blended
