"""Chooses and keeps the adjustments for one camera."""

from collections.abc import Iterator, Sequence

import numpy as np

from r2a_ros.arrays import Image
from r2a_ros.method.alignment.adjustments import Adjustment, Relight, Warp, fit_relight, fit_warp
from r2a_ros.method.alignment.reference_view import ReferenceView, thumbnail
from r2a_ros.method.alignment.tuning import ALIGNMENT


class CameraAligner:
    """Follows one camera through one episode, whose first image shows the arms at a demonstrated start.

    `adjustments` are those that were applied to the last image.
    """

    def __init__(self, view: ReferenceView) -> None:
        self.adjustments: Sequence[Adjustment] = ()
        self._fitted: Sequence[Adjustment] = ()
        self._view = view
        self._shape: tuple[int, ...] = ()
        self._fitted_error = 0.0

    def align(self, image: Image) -> Image:
        """The adjusted image. Adjustments are fitted to the first, and the light again when it changes.

        Any image in which the relight would hide something keeps its own light.
        """
        width, height = self._view.size
        if abs(image.shape[0] / image.shape[1] * width - height) > 1:  # Cropped or padded, so not comparable.
            return image
        warped, aligned = self._adjust(image)
        refit_error = self._fitted_error + ALIGNMENT.colour_tolerance / 2
        if image.shape != self._shape or self._median_error(aligned) >= refit_error:
            self._fitted = self._fit(image)
            warped, aligned = self._adjust(image)
            self._shape, self._fitted_error = image.shape, self._median_error(aligned)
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

    def _median_error(self, image: Image) -> float:
        return float(np.median(self._view.pixel_errors(thumbnail(image, self._view.size))[self._view.lasting]))

    def _residual(self, adjustments: Sequence[Adjustment], image: Image) -> float:
        return self._view.residual(thumbnail(_apply(adjustments, image), self._view.size))

    def _fit(self, image: Image) -> Sequence[Adjustment]:
        usual, before = float(self._view.usual), self._residual([], image)
        if before <= ALIGNMENT.trigger_ratio * usual:
            return ()
        chosen = self._with_best_relight(self._warps, image)
        unexplained = not self._shape and self._residual(chosen, image) > usual
        if unexplained and (warp := self._find_warp(_apply(chosen, image))):
            chosen = self._with_best_relight([warp], image)
        explained = before - self._residual(chosen, image)
        return chosen if explained >= ALIGNMENT.min_explained_share * (before - usual) else ()

    def _with_best_relight(self, warps: Sequence[Adjustment], image: Image) -> Sequence[Adjustment]:
        image = _apply(warps, image)
        best = min(
            self._relight_options(image),
            key=lambda each: self._residual(each, image) / ALIGNMENT.relight_ratio ** len(each),
        )
        return [*warps, *best]

    def _relight_options(self, image: Image) -> Iterator[list[Adjustment]]:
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
        before, after = view.pixel_errors(small), view.pixel_errors(warp(small))
        fits = all(
            after[mask].mean() < ALIGNMENT.warp_ratio * before[mask].mean() for mask in (view.fixtures, view.parked)
        )
        return warp if fits else None


def _apply(adjustments: Sequence[Adjustment], image: Image) -> Image:
    for adjustment in adjustments:
        image = adjustment(image)
    return image
