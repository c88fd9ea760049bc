"""Where an object may lie, given the grasps that have missed it. Lengths are in finger widths."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import correlate
from scipy.spatial import KDTree

from r2a_ros.arrays import Floats
from r2a_ros.method.recovery.grasps import Grasps

REACH = 1.5
"""How far from the policy's own grasp a retry may be."""
MARGIN = 0.75
"""How far from the nearest demonstrated grasp a retry may be."""
SPREAD = 0.6
CATCH = (0.4, 0.3)
"""How far from a grasp, along the fingers' travel and across it, an object is still caught."""
TOUCH = (0.75, 0.5)
"""How far from it an object may be touched."""
TOUCH_ODDS = (0.05, 0.6)
"""The chance of feeling a touch, with the object out of that range and within it."""
CELL = 0.125


class ObjectBelief:
    """A belief over a level grid around `centre` (2,), for fingers that close along `heading`."""

    def __init__(self, grasps: Grasps, centre: Floats, heading: float) -> None:
        self.centre = centre
        self._axes = np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])
        ticks = np.arange(-REACH, REACH + CELL / 2, CELL)
        self._grid = np.stack(np.meshgrid(ticks, ticks, indexing="ij"), -1)
        self._places, distances = self.centre + self._grid @ self._axes, np.linalg.norm(self._grid, axis=-1)
        self._allowed = (distances <= REACH) & (KDTree(grasps.places[:, :2]).query(self._places)[0] <= MARGIN)
        self._belief = self._allowed / (1 + (distances / SPREAD) ** 2) ** 1.5

    def missed(self, place: Floats, touched: bool) -> None:
        """Takes in a grasp at `place` (2,) that came up empty, and whether it met something on the way."""
        offsets = self._grid - self._axes @ (place - self.centre)
        touch = np.interp(_within(offsets, TOUCH), [0, 1], TOUCH_ODDS)
        self._belief *= (1 - 0.9 * _within(offsets, CATCH)) * (touch if touched else 1 - touch)

    def likeliest(self) -> Iterator[Floats]:
        """The allowed places (2,), from the one where a grasp is likeliest to catch the object."""
        chances = correlate(self._belief, _within(self._grid, CATCH), mode="constant")[self._allowed]
        return iter(self._places[self._allowed][np.argsort(-chances.astype(np.float32), kind="stable")])


def _within(offsets: Floats, ranges: tuple[float, float]) -> Floats:
    """A box with soft edges: 1 for offsets (..., 2) well inside `ranges`, and 0 outside."""
    return np.exp(-((offsets / ranges) ** 4).sum(-1))
