"""What a fixed camera showed in one task's demonstrations, and how unlike that an image is.

Everything here works on thumbnails, and colour differences are in grey levels from 0 to 255.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial.distance import cdist

from r2a_ros.arrays import Floats, Image, Indices

WIDTH = 128
FEWEST_IMAGES = 5
ALIKE = 16.0
"""Colours that differ by less than this in every channel count as one."""
FIXED = 0.3
"""A camera is fixed if this share of its pixels looks alike throughout the demonstrations."""
SURFACE = 0.05
"""A colour that covers this share of the image, such as a table's, is a surface."""
MAX_SURFACES, MAX_COLOURS = 8, 24
PATCH = 3
"""A colour is there if more pixels than this have it."""


def thumbnail(image: Image, size: tuple[int, int] | None = None) -> Image:
    """The image at `size`, or else WIDTH wide."""
    size = size or (WIDTH, max(round(WIDTH * image.shape[0] / image.shape[1]), 1))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def soften(image: Image, sigma: float = 1.0) -> Floats:
    """The image without the detail that noise and compression change."""
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


@dataclass(frozen=True)
class ReferenceView:
    """`median` (h, w, 3) is the usual first image. Nearly all first images agree with it where `steady` (h, w)
    is set, and most later ones too where `lasting` is.

    `colours` (N, 3) belong to things that are always there, but not always in one place. Hardly a demonstration's
    `residual` is above `usual`.
    """

    median: Image
    steady: np.ndarray
    lasting: np.ndarray
    colours: Floats
    usual: Floats

    @property
    def size(self) -> tuple[int, int]:
        """The thumbnail's width and height."""
        return self.median.shape[1], self.median.shape[0]

    @cached_property
    def soft(self) -> Floats:
        """The softened median."""
        return soften(self.median)

    @cached_property
    def surfaces(self) -> Indices:
        """For each pixel, the number of its surface, or -1."""
        labels = np.full(self.steady.shape, -1)
        while labels.max() + 1 < MAX_SURFACES and (free := self.steady & (labels < 0)).any():
            members = free & (np.abs(self.median - _commonest(self.median[free])).max(-1) < ALIKE)
            # Thin stretches of the same colour belong to something else.
            members = cv2.morphologyEx(members.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)) > 0
            if members.mean() < SURFACE:
                break
            labels[members] = labels.max() + 1
        return labels

    @cached_property
    def fixtures(self) -> np.ndarray:
        """The lasting pixels that are on no surface, such as the arms' mounts."""
        return self.lasting & (self.surfaces < 0)

    @cached_property
    def parked(self) -> np.ndarray:
        """The pixels of whatever starts in one place and then moves away: the arms, above all."""
        return self.steady & ~self.lasting & (np.abs(self.soft - self.bare).max(-1) > ALIKE)

    @cached_property
    def bare(self) -> Image:
        """The image of the surfaces alone, continued behind everything else."""
        inner = cv2.erode((self.surfaces >= 0).astype(np.uint8), np.ones((3, 3), np.uint8))
        nearest = tuple(distance_transform_edt(inner == 0, return_distances=False, return_indices=True))
        return self.median[nearest]

    def gaps(self, small: Image) -> Floats:
        """How far each pixel of a thumbnail is from the median's, bounded so that no one counts for much."""
        return np.minimum(cv2.absdiff(soften(small), self.soft) @ np.full(3, 1 / 3, np.float32), 4 * ALIKE)

    def residual(self, small: Image) -> float:
        """How far a thumbnail is from the median on surfaces and on fixtures, and from showing the usual colours."""
        gaps = self.gaps(small)
        parts = gaps[self.fixtures], gaps[self.lasting & ~self.fixtures], _lacks(self.colours, small)
        return float(sum(part.mean() for part in parts if len(part)))


def study_view(first: Sequence[Image], later: Sequence[Image]) -> ReferenceView | None:
    """The view in demonstrations' first and later images, or None if they are too few or the camera moves."""
    if len(first) < FEWEST_IMAGES:
        return None
    size = thumbnail(first[0]).shape[1::-1]
    stack, afterwards = (np.stack([thumbnail(image, size) for image in images]) for images in (first, later))
    median = np.median(stack, 0).astype(np.uint8)
    at_first, then = (
        np.mean([np.abs(soften(each) - soften(median)).max(-1) < ALIKE for each in images], 0)
        for images in (stack, afterwards)
    )
    steady = at_first >= 0.9
    if (lasting := steady & (then >= 0.75)).mean() < FIXED:
        return None
    view = ReferenceView(median, steady, lasting, _usual_colours(stack, median), np.zeros(()))
    return replace(view, usual=np.quantile([view.residual(each) for each in stack], 0.95))


def _usual_colours(stack: Image, median: Image) -> Floats:
    left = stack[np.abs(stack.astype(int) - median).max(-1) > 2 * ALIKE]
    found: list[Floats] = []
    while len(left) and len(found) < MAX_COLOURS:
        found.append(_commonest(left))
        left = left[np.abs(left - found[-1]).max(1) > 1.5 * ALIKE]
    colours = np.array(found, np.float32).reshape(-1, 3)
    return colours[np.quantile([_lacks(colours, each) for each in stack], 0.8, axis=0) < ALIKE]


def _commonest(pixels: Image) -> Floats:
    cells = pixels // int(ALIKE) @ [1 << 16, 1 << 8, 1]
    values, counts = np.unique(cells, return_counts=True)
    return pixels[cells == values[counts.argmax()]].mean(0)


def _lacks(colours: Floats, small: Image) -> Floats:
    """How far each colour is from the nearest that the thumbnail has."""
    distances = cdist(colours, small.reshape(-1, 3), "chebyshev")
    return np.minimum(np.partition(distances, PATCH, axis=1)[:, PATCH], 4 * ALIKE)
