"""Two ways to bring an image back to a demonstrated view: undo a camera's move, and a change of light.

Each is fitted to one image, and then applies to that camera's images of any size.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.optimize import least_squares

from r2a_ros.arrays import Floats, Image, Indices
from r2a_ros.method.alignment.reference_view import ALIKE, PATCH, ReferenceView, soften, thumbnail

BLURS = (4.0, 2.0, 1.0)
"""A warp is fitted from coarse to fine."""
STIFFNESS = np.array([0, 0, 0, 0, 1, 1, 2, 2])
"""Shift, zoom and turn are free. Stretch and perspective must earn their place, since few edges pin them down."""
FEWEST_EDGES = 50
GAINS = (0.25, 8.0)
KEPT = 0.5
"""An edge is hidden if clipping leaves less than this share of its contrast."""


@dataclass(frozen=True)
class Warp:
    """A homography from the demonstrated view to the live one, about the middle and in half widths."""

    matrix: Floats
    name = "camera"

    def __call__(self, image: Image) -> Image:
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, image.shape[1::-1]
        return cv2.warpPerspective(image, self.in_pixels(size), size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def in_pixels(self, size: tuple[int, ...]) -> Floats:
        """The homography for images of this width and height."""
        half, (x, y) = size[0] / 2, np.array(size) / 2 - 0.5
        to_pixels = np.array([[half, 0, x], [0, half, y], [0, 0, 1]])
        return to_pixels @ self.matrix @ np.linalg.inv(to_pixels)


def fit_warp(view: ReferenceView, small: Image) -> Warp | None:
    """The warp that lays a thumbnail's edges on the view's, above all near the work; None if it has too few."""
    if view.steady.all():
        return None
    work = np.mean(np.nonzero(~view.steady), 1)
    values = np.zeros(len(STIFFNESS))
    for blur in BLURS:
        # In single precision, the solver's tiny trial steps would be lost to rounding.
        wanted, live = (soften(image, blur).mean(2, dtype=np.float64) for image in (view.median, small))
        rows, columns = np.nonzero(view.steady & (np.hypot(*np.gradient(wanted)) > 2 / blur))
        if len(rows) < FEWEST_EDGES:
            return None
        distances = np.hypot(rows - work[0], columns - work[1])
        weights = np.maximum(distances / max(np.quantile(distances, 0.2), 1), 1) ** -3
        edges = np.stack([columns, rows, np.ones_like(rows)])
        given = live, edges, wanted[rows, columns], np.sqrt(weights / weights.sum())
        values = least_squares(_misfit, values, method="lm", max_nfev=120, ftol=1e-3, args=given).x
    return _warp(values)


def _warp(values: Floats) -> Warp:
    x, y, zoom, turn, stretch, shear, *tilt = values
    return Warp(np.array([[1 + zoom + stretch, shear - turn, x], [shear + turn, 1 + zoom - stretch, y], [*tilt, 1]]))


def _misfit(values: Floats, live: Floats, edges: Indices, wanted: Floats, weights: Floats) -> Floats:
    moved = _warp(values).in_pixels(live.shape[::-1]) @ edges
    gaps = (map_coordinates(live, moved[1::-1] / moved[2], order=1, mode="nearest") - wanted) / (ALIKE / 2)
    return np.append(np.sign(gaps) * np.sqrt(np.log1p(gaps**2)) * weights, STIFFNESS * values)


@dataclass(frozen=True)
class Relight:
    """A gain and an offset (3,) for each channel."""

    gain: Floats
    offset: Floats
    name = "light"

    def __call__(self, image: Image) -> Image:
        table = np.arange(256)[:, None, None] * self.gain + self.offset
        return cv2.LUT(image, table.round().clip(0, 255).astype(np.uint8))

    def hides(self, image: Image, relit: Image) -> bool:
        """Whether relighting `image` to `relit` has clipped away an edge, as of a pale object in a patch of sun."""
        # A gain below 1 dims every edge alike, which hides none.
        due = (_contrast(image) * np.minimum(self.gain, 1)).max(-1)
        return bool(np.count_nonzero((due > ALIKE) & (_contrast(relit).max(-1) < KEPT * due)) > PATCH)


def _contrast(image: Image) -> Floats:
    """The morphological gradient of the image's thumbnail, for each channel. Softening keeps grain out of it."""
    return cv2.morphologyEx(soften(thumbnail(image)), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def fit_relight(view: ReferenceView, small: Image, where: np.ndarray, haze: bool = False) -> Relight:
    """Matches the mean colour of the pixels `where`, and with `haze` their contrast too."""
    wanted, live = (soften(image, 2.0)[where] for image in (view.median, small))
    statistic = np.std if haze else np.mean
    gain = np.clip((statistic(wanted, 0) + 0.1) / (statistic(live, 0) + 0.1), *GAINS)
    return Relight(gain, haze * (wanted.mean(0) - gain * live.mean(0)))


Adjustment = Warp | Relight
