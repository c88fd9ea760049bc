"""Two ways to bring an image back to a demonstrated view: undo a camera's move, and a change of light.

Each is fitted to one image, and then applies to that camera's images of any size.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.optimize import least_squares

from r2a_ros.arrays import Floats, Image, Indices
from r2a_ros.method.alignment.reference_view import ReferenceView, smooth, thumbnail
from r2a_ros.method.alignment.tuning import ALIGNMENT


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
    """The warp that lays a thumbnail's edges on the view's, or None if the view has too few.

    This is direct image registration, by Levenberg-Marquardt from coarse to fine. An edge's weight falls with the cube
    of its distance from the workspace, since one homography cannot fit every depth.
    """
    if view.steady.all():
        return None
    workspace = np.mean(np.nonzero(~view.steady), 1)
    parameters = np.zeros(len(ALIGNMENT.warp_stiffness))
    for blur in ALIGNMENT.blur_sigmas:
        # In single precision, the solver's tiny trial steps would be lost to rounding.
        reference, live = (smooth(image, blur).mean(2, dtype=np.float64) for image in (view.median, small))
        rows, columns = np.nonzero(view.steady & (np.hypot(*np.gradient(reference)) > 2 / blur))
        if len(rows) < ALIGNMENT.min_edge_pixels:
            return None
        distances = np.hypot(rows - workspace[0], columns - workspace[1])
        weights = np.maximum(distances / max(np.quantile(distances, 0.2), 1), 1) ** -3
        edges = np.stack([columns, rows, np.ones_like(rows)])
        arguments = live, edges, reference[rows, columns], np.sqrt(weights / weights.sum())
        parameters = least_squares(_warp_residuals, parameters, method="lm", max_nfev=120, ftol=1e-3, args=arguments).x
    return _warp(parameters)


def _warp(parameters: Floats) -> Warp:
    x, y, zoom, rotation, stretch, shear, *tilt = parameters
    return Warp(
        np.array([[1 + zoom + stretch, shear - rotation, x], [shear + rotation, 1 + zoom - stretch, y], [*tilt, 1]])
    )


def _warp_residuals(parameters: Floats, live: Floats, edges: Indices, reference: Floats, weights: Floats) -> Floats:
    """Residuals (N + 8,) whose squares are the Cauchy loss at homogeneous pixels `edges` (3, N), and the penalty."""
    moved = _warp(parameters).in_pixels(live.shape[::-1]) @ edges
    sampled = map_coordinates(live, moved[1::-1] / moved[2], order=1, mode="nearest")
    errors = (sampled - reference) / (ALIGNMENT.colour_tolerance / 2)
    robust = np.sign(errors) * np.sqrt(np.log1p(errors**2))
    return np.append(robust * weights, np.multiply(ALIGNMENT.warp_stiffness, parameters))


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
        expected = (_contrast(image) * np.minimum(self.gain, 1)).max(-1)
        return bool(
            np.count_nonzero(
                (expected > ALIGNMENT.colour_tolerance)
                & (_contrast(relit).max(-1) < ALIGNMENT.min_contrast_share * expected)
            )
            > ALIGNMENT.speck_pixels
        )


def _contrast(image: Image) -> Floats:
    """The morphological gradient of the image's thumbnail, for each channel. Smoothing keeps grain out of it."""
    return cv2.morphologyEx(smooth(thumbnail(image)), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def fit_relight(view: ReferenceView, small: Image, mask: np.ndarray, haze: bool = False) -> Relight:
    """Matches the mean colour of the pixels in `mask` (h, w), and with `haze` their standard deviation too."""
    reference, live = (smooth(image, 2.0)[mask] for image in (view.median, small))
    statistic = np.std if haze else np.mean
    gain = np.clip((statistic(reference, 0) + 0.1) / (statistic(live, 0) + 0.1), *ALIGNMENT.gain_range)
    return Relight(gain, haze * (reference.mean(0) - gain * live.mean(0)))


Adjustment = Warp | Relight
