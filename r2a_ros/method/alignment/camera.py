"""Chooses and keeps the adjustments for one camera."""

from collections.abc import Iterator, Sequence

import numpy as np

from r2a_ros.arrays import Image
from r2a_ros.method.alignment.adjustments import Adjustment, Relight, Warp, fit_relight, fit_warp
from r2a_ros.method.alignment.reference_view import ALIKE, ReferenceView, thumbnail

UNUSUAL = 1.25
"""An image is left alone unless it is this many times as unlike its view as a demonstration may be."""
EXPLAINED = 0.5
"""It is also left alone unless adjusting takes away this share of the excess. It may show another scene."""
WORTHWHILE = 0.9
"""A relight must leave no more than this share of the residual."""
WARP_FITS = 0.7
"""A warp must leave no more than this share of the gaps, on the arms and on the fixtures."""


class CameraAligner:
    """Follows one camera through one episode, whose first image shows the arms at a demonstrated start.

    `adjustments` are those that were applied to the last image.
    """

    def __init__(self, view: ReferenceView) -> None:
        self.adjustments: Sequence[Adjustment] = ()
        self._fitted: Sequence[Adjustment] = ()
        self._view = view
        self._shape: tuple[int, ...] = ()
        self._gap = 0.0

    def align(self, image: Image) -> Image:
        """The adjusted image. Adjustments are fitted to the first, and the light again when it changes.

        Any image in which the relight would hide something keeps its own light.
        """
        width, height = self._view.size
        if abs(image.shape[0] / image.shape[1] * width - height) > 1:  # Cropped or padded, so not comparable.
            return image
        warped, aligned = self._adjust(image)
        if image.shape != self._shape or self._measure(aligned) >= self._gap + ALIKE / 2:
            self._fitted = self._fit(image)
            warped, aligned = self._adjust(image)
            self._shape, self._gap = image.shape, self._measure(aligned)
        hidden = any(isinstance(each, Relight) and each.hides(warped, aligned) for each in self._fitted)
        self.adjustments = self._warps if hidden else self._fitted
        return warped if hidden else aligned

    @property
    def _warps(self) -> Sequence[Adjustment]:
        return [each for each in self._fitted if isinstance(each, Warp)]

    def _adjust(self, image: Image) -> tuple[Image, Image]:
        """The image warped, and then relit too."""
        warped = _apply(self._warps, image)
        return warped, _apply([each for each in self._fitted if isinstance(each, Relight)], warped)

    def _measure(self, image: Image) -> float:
        return float(np.median(self._view.gaps(thumbnail(image, self._view.size))[self._view.lasting]))

    def _residual(self, adjustments: Sequence[Adjustment], image: Image) -> float:
        return self._view.residual(thumbnail(_apply(adjustments, image), self._view.size))

    def _fit(self, image: Image) -> Sequence[Adjustment]:
        usual, before = float(self._view.usual), self._residual([], image)
        if before <= UNUSUAL * usual:
            return ()
        chosen = self._recolour(self._warps, image)
        unexplained = not self._shape and self._residual(chosen, image) > usual
        if unexplained and (warp := self._find_warp(_apply(chosen, image))):
            chosen = self._recolour([warp], image)
        return chosen if before - self._residual(chosen, image) >= EXPLAINED * (before - usual) else ()

    def _recolour(self, warps: Sequence[Adjustment], image: Image) -> Sequence[Adjustment]:
        image = _apply(warps, image)
        best = min(self._colourings(image), key=lambda each: self._residual(each, image) / WORTHWHILE ** len(each))
        return [*warps, *best]

    def _colourings(self, image: Image) -> Iterator[list[Adjustment]]:
        view, small = self._view, thumbnail(image, self._view.size)
        yield []
        for haze in (False, True):
            yield [fit_relight(view, small, view.lasting, haze)]

    def _find_warp(self, image: Image) -> Warp | None:
        """A warp that fits the arms as well as the fixtures.

        A table that has moved, or a base that has parked elsewhere, shifts only one of them. Undoing that
        would show the policy objects where they are not.
        """
        view, small = self._view, thumbnail(image, self._view.size)
        if not (view.fixtures.any() and view.parked.any() and (warp := fit_warp(view, small))):
            return None
        before, after = view.gaps(small), view.gaps(warp(small))
        fits = all(after[where].mean() < WARP_FITS * before[where].mean() for where in (view.fixtures, view.parked))
        return warp if fits else None


def _apply(adjustments: Sequence[Adjustment], image: Image) -> Image:
    for adjustment in adjustments:
        image = adjustment(image)
    return image
