"""Three ways to bring an image back to a demonstrated view: undo a camera's move, the light, and new surfaces.

Each is fitted to one image, and then applies to that camera's images of any size.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import map_coordinates, maximum_filter
from scipy.optimize import least_squares

from r2a_ros.arrays import Floats, Image, Indices
from r2a_ros.method.views import ALIKE, View, soften

BLURS = (4.0, 2.0, 1.0)
"""A warp is fitted from coarse to fine."""
STIFFNESS = np.array([0, 0, 0, 0, 1, 1, 2, 2])
"""Shift, zoom and turn are free. Stretch and perspective must earn their place, since few edges pin them down."""
FEWEST_EDGES = 50
GAINS = (0.25, 8.0)
CELL_BITS = 5
TILES = 12
WIDESPREAD = 0.25
"""A colour is a surface's own if it shows in this share of that surface's tiles. An object's does not."""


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


def fit_warp(view: View, small: Image) -> Warp | None:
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


def fit_relight(view: View, small: Image, where: np.ndarray, haze: bool = False) -> Relight:
    """Matches the mean colour of the pixels `where`, and with `haze` their contrast too."""
    wanted, live = (soften(image, 2.0)[where] for image in (view.median, small))
    statistic = np.std if haze else np.mean
    gain = np.clip((statistic(wanted, 0) + 0.1) / (statistic(live, 0) + 0.1), *GAINS)
    return Relight(gain, haze * (wanted.mean(0) - gain * live.mean(0)))


@dataclass(frozen=True)
class Resurface:
    """Paints the demonstrated surfaces over the colours that have taken their place.

    `table` has one bit for each surface in each cell of colour space. `places` (H, W) has the same bits for where
    each surface may be, and `paint` (H, W, 3) is what the demonstrations show there.
    """

    table: Indices
    places: Indices
    paint: Image
    name = "surfaces"

    def __call__(self, image: Image) -> Image:
        return cv2.copyTo(self.paint, self.table.take(_cells(image)) & self.places, image.copy())


def fit_resurface(view: View, image: Image) -> Resurface | None:
    """The repainting of each surface that has new colours all over it, or None if none has."""
    size = image.shape[1::-1]
    paint, behind = view.bare
    surfaces = cv2.resize(np.where(view.lasting, view.surfaces, -1), size, interpolation=cv2.INTER_NEAREST)[::2, ::2]
    sample, shown = image[::2, ::2], cv2.resize(view.median, size)[::2, ::2]
    rows, columns = (np.arange(length) * TILES // length for length in surfaces.shape)
    tiles, cells = rows[:, None] * TILES + columns, _cells(sample)
    table, places = np.zeros(8**CELL_BITS, np.uint8), np.zeros(behind.shape, np.uint8)
    for number in range(view.surfaces.max() + 1):
        inside = surfaces == number
        if not inside.any() or (cv2.absdiff(sample, shown)[inside].max(1) < ALIKE / 2).mean() > 1 - WIDESPREAD:
            continue
        seen = np.unique(cells[inside].astype(int) * TILES**2 + tiles[inside]) // TILES**2
        spread = np.bincount(seen, minlength=len(table)) >= max(WIDESPREAD * len(np.unique(tiles[inside])), 4)
        table |= maximum_filter(spread.reshape((1 << CELL_BITS,) * 3), 3).ravel().astype(np.uint8) << number
        places |= maximum_filter(behind == number, 15).astype(np.uint8) << number
    if not table.any():
        return None
    return Resurface(table, cv2.resize(places, size, interpolation=cv2.INTER_NEAREST), cv2.resize(paint, size))


def _cells(image: Image) -> Indices:
    red, green, blue = (channel.astype(np.uint16) for channel in cv2.split(image >> (8 - CELL_BITS)))
    return (red << 2 * CELL_BITS) | (green << CELL_BITS) | blue


Adjustment = Warp | Relight | Resurface
