"""What a fixed camera showed in one task's demonstrations, and an image's residual against that.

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
from r2a_ros.method.alignment.tuning import ALIGNMENT


def thumbnail(image: Image, size: tuple[int, int] | None = None) -> Image:
    """The image at `size`, or else `ALIGNMENT.thumbnail_width` wide."""
    size = size or (
        ALIGNMENT.thumbnail_width,
        max(round(ALIGNMENT.thumbnail_width * image.shape[0] / image.shape[1]), 1),
    )
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def smooth(image: Image, sigma: float = 1.0) -> Floats:
    """A Gaussian blur of `sigma` pixels, which removes the detail that noise and compression change."""
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


@dataclass(frozen=True)
class ReferenceView:
    """`median` (h, w, 3) is the usual first image. Nearly all first images agree with it where `steady` (h, w)
    is set, and most later ones too where `lasting` is.

    `colours` (N, 3) belong to things that are always there, but not always in one place. Hardly a demonstration's
    `residual` is above `usual`. The fields' names are those in a model folder.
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
    def smoothed(self) -> Floats:
        """The smoothed median."""
        return smooth(self.median)

    @cached_property
    def surfaces(self) -> Indices:
        """For each pixel, the number of its surface, or -1."""
        labels = np.full(self.steady.shape, -1)
        while labels.max() + 1 < ALIGNMENT.max_surfaces and (free := self.steady & (labels < 0)).any():
            members = free & (
                np.abs(self.median - _dominant_colour(self.median[free])).max(-1) < ALIGNMENT.colour_tolerance
            )
            # Thin stretches of the same colour belong to something else.
            members = cv2.morphologyEx(members.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)) > 0
            if members.mean() < ALIGNMENT.surface_share:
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
        return (
            self.steady & ~self.lasting & (np.abs(self.smoothed - self.background).max(-1) > ALIGNMENT.colour_tolerance)
        )

    @cached_property
    def background(self) -> Image:
        """The image of the surfaces alone, continued behind everything else."""
        inner = cv2.erode((self.surfaces >= 0).astype(np.uint8), np.ones((3, 3), np.uint8))
        nearest = tuple(distance_transform_edt(inner == 0, return_distances=False, return_indices=True))
        return self.median[nearest]

    def pixel_errors(self, small: Image) -> Floats:
        """The mean absolute difference (h, w) of a thumbnail from the median, truncated so that no pixel dominates."""
        return np.minimum(
            cv2.absdiff(smooth(small), self.smoothed) @ np.full(3, 1 / 3, np.float32), 4 * ALIGNMENT.colour_tolerance
        )

    def residual(self, small: Image) -> float:
        """How far a thumbnail is from the median on surfaces and on fixtures, and from showing the usual colours."""
        pixel_errors = self.pixel_errors(small)
        parts = (
            pixel_errors[self.fixtures],
            pixel_errors[self.lasting & ~self.fixtures],
            _colour_distances(self.colours, small),
        )
        return float(sum(part.mean() for part in parts if len(part)))


def build_reference_view(first: Sequence[Image], later: Sequence[Image]) -> ReferenceView | None:
    """The view in demonstrations' first and later images, or None if they are too few or the camera moves."""
    if len(first) < ALIGNMENT.min_images:
        return None
    size = thumbnail(first[0]).shape[1::-1]
    stack, afterwards = (np.stack([thumbnail(image, size) for image in images]) for images in (first, later))
    median = np.median(stack, 0).astype(np.uint8)
    first_agreement, later_agreement = (
        np.mean([np.abs(smooth(each) - smooth(median)).max(-1) < ALIGNMENT.colour_tolerance for each in images], 0)
        for images in (stack, afterwards)
    )
    steady = first_agreement >= 0.9
    if (lasting := steady & (later_agreement >= 0.75)).mean() < ALIGNMENT.fixed_share:
        return None
    view = ReferenceView(median, steady, lasting, _object_colours(stack, median), np.zeros(()))
    return replace(view, usual=np.quantile([view.residual(each) for each in stack], 0.95))


def _object_colours(stack: Image, median: Image) -> Floats:
    foreground = stack[np.abs(stack.astype(int) - median).max(-1) > 2 * ALIGNMENT.colour_tolerance]
    found: list[Floats] = []
    while len(foreground) and len(found) < ALIGNMENT.max_colours:
        found.append(_dominant_colour(foreground))
        foreground = foreground[np.abs(foreground - found[-1]).max(1) > 1.5 * ALIGNMENT.colour_tolerance]
    colours = np.array(found, np.float32).reshape(-1, 3)
    return colours[
        np.quantile([_colour_distances(colours, each) for each in stack], 0.8, axis=0) < ALIGNMENT.colour_tolerance
    ]


def _dominant_colour(pixels: Image) -> Floats:
    """The mean (3,) of the pixels (N, 3) in the fullest bin of their colour histogram."""
    cells = pixels // int(ALIGNMENT.colour_tolerance) @ [1 << 16, 1 << 8, 1]
    values, counts = np.unique(cells, return_counts=True)
    return pixels[cells == values[counts.argmax()]].mean(0)


def _colour_distances(colours: Floats, small: Image) -> Floats:
    """The Chebyshev distance (N,) from each colour (N, 3) to the thumbnail's nearest, specks aside."""
    distances = cdist(colours, small.reshape(-1, 3), "chebyshev")
    return np.minimum(
        np.partition(distances, ALIGNMENT.speck_pixels, axis=1)[:, ALIGNMENT.speck_pixels],
        4 * ALIGNMENT.colour_tolerance,
    )
