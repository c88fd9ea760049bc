"""Where an object may lie, given the grasps that have missed it. Lengths are in finger widths."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import correlate
from scipy.spatial import KDTree

from r2a_ros.arrays import Floats
from r2a_ros.method.recovery.grasps import DemonstratedGrasps
from r2a_ros.method.recovery.tuning import RECOVERY


class ObjectBelief:
    """A histogram filter over a level grid around `centre` (2,), for fingers that close along `yaw`, in radians.

    The prior is a bivariate Cauchy distribution, cut off away from the demonstrated grasps.
    """

    def __init__(self, grasps: DemonstratedGrasps, centre: Floats, yaw: float) -> None:
        self.centre = centre
        self._axes = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
        ticks = np.arange(-RECOVERY.search_radius, RECOVERY.search_radius + RECOVERY.cell_size / 2, RECOVERY.cell_size)
        self._grid = np.stack(np.meshgrid(ticks, ticks, indexing="ij"), -1)
        self._positions, distances = self.centre + self._grid @ self._axes, np.linalg.norm(self._grid, axis=-1)
        self._allowed = (distances <= RECOVERY.search_radius) & (
            KDTree(grasps.positions[:, :2]).query(self._positions)[0] <= RECOVERY.demonstration_margin
        )
        self._belief = self._allowed / (1 + (distances / RECOVERY.prior_scale) ** 2) ** 1.5

    def update_on_miss(self, position: Floats, touched: bool) -> None:
        """Bayes' rule for a grasp at `position` (2,) that came up empty, and that `touched` something or did not."""
        offsets = self._grid - self._axes @ (position - self.centre)
        touch = np.interp(_soft_box(offsets, RECOVERY.touch_range), [0, 1], RECOVERY.touch_probabilities)
        miss = 1 - RECOVERY.catch_probability * _soft_box(offsets, RECOVERY.catch_range)
        self._belief *= miss * (touch if touched else 1 - touch)

    def ranked_positions(self) -> Iterator[Floats]:
        """The allowed positions (2,), from the one where a grasp is likeliest to catch the object."""
        chances = correlate(self._belief, _soft_box(self._grid, RECOVERY.catch_range), mode="constant")[self._allowed]
        return iter(self._positions[self._allowed][np.argsort(-chances.astype(np.float32), kind="stable")])


def _soft_box(offsets: Floats, ranges: tuple[float, float]) -> Floats:
    """exp(-sum((offset / range)^4)): 1 for offsets (..., 2) well inside `ranges`, and 0 outside."""
    return np.exp(-((offsets / ranges) ** 4).sum(-1))
