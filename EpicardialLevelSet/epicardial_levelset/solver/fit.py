"""Fitted contours, and what can be drawn from them on the image's grid."""

from dataclasses import dataclass, replace

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.masks import Box, whole_image
from cardiac_cine.imaging.window import Window
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress, silent
from epicardial_levelset import histograms
from epicardial_levelset.cues import PIXEL_MM, RANGES
from epicardial_levelset.solver.evolution import EnergyTerms, NarrowBand, evolve, fullest_frame

_RATIO_BANDS = 2
"""The map of the log-likelihood ratio compares this many bands on each side of the contour."""


@dataclass(frozen=True, eq=False)
class Fit:
    """(frame, slice, parameter) contours in a window, and their energy. `present` marks the contours that exist."""

    terms: EnergyTerms
    window: Window
    contours: Array
    present: Array

    def evolved(self, progress: Progress = silent) -> "Fit":
        """Give this fit with its contours moved to minimise the energy."""
        return replace(self, contours=evolve(self.terms, self.contours, self.present, progress=progress))

    def distances(self, cine: Cine) -> tuple[Array, Box]:
        """Give the (frame, slice, row, column) level set in mm, and the box of the image that it covers.

        It is negative inside, and infinite on slices without the region. Its zero is the sub-pixel contour.
        """
        to_image = self.window.to_image(cine.geometry.pixel_mm)
        low, high = np.ceil((to_image @ [[0, self.window.shape[0] - 1], [0, self.window.shape[1] - 1], [1, 1]])[:2].T)
        first, last = low.clip(0).astype(int), np.minimum(high, cine.voxels.shape[2:]).astype(int)
        grid = [(np.arange(first[axis], last[axis]) - to_image[axis, 2]) / to_image[axis, axis] for axis in range(2)]
        distances = np.full((*self.present.shape, *(last - first)), np.inf, np.float32)

        def fill(frame: int) -> None:
            present = self.present[frame]
            in_pixels = self.terms.shape.distances(self.contours[frame, present], *grid)
            distances[frame, present] = self.window.pixel_mm * in_pixels

        list(in_threads(fill, range(len(distances))))
        return distances, (slice(first[0], last[0]), slice(first[1], last[1]))

    def mask(self, cine: Cine) -> Array:
        """Give a (frame, slice, row, column) mask of the voxels whose centres lie inside the contours."""
        distances, box = self.distances(cine)
        mask = np.zeros(cine.voxels.shape, bool)
        mask[..., *box] = distances < 0
        return mask

    def support(self) -> float:
        """Tell how well the image supports the contours of the frame that has most of them, in nats a pixel.

        Each pixel's likelihood in its own band is compared with its mean over all bands. The mean log ratio is
        positive only where the image shows the layers that the model expects.
        """
        terms, images = self.terms, fullest_frame(self.present)
        contours = self.contours.reshape(self.present.size, -1)[images]
        distances = PIXEL_MM * terms.shape.distances(contours, *map(np.arange, self.window.shape))
        narrow_band = NarrowBand.of(terms.cues, images, contours, distances, terms.bands_mm)
        table = histograms.log_likelihoods(terms.densities, terms.weights, narrow_band.levels)
        own = table[np.arange(len(table)), histograms.band_of(narrow_band.distances_mm)]
        return float((own - np.log(np.exp(table).mean(1))).mean())

    def maps(self, cine: Cine) -> dict[str, Array]:
        """Give the AR coefficients and the log-likelihood ratio of inside to outside, each in the cine's shape."""
        cues, densities = self.terms.cues, self.terms.densities.mean(1, keepdims=True)
        table = histograms.log_likelihoods(densities, self.terms.weights, cues.levels(np.arange(cues.values[0].size)))
        inner = self.terms.bands_mm < 0
        inside, outside = table[:, inner][:, -_RATIO_BANDS:], table[:, ~inner][:, :_RATIO_BANDS]
        ratio = (inside.mean(1) - outside.mean(1)).reshape(cues.values.shape[1:])
        named = dict(zip(RANGES, cues.values, strict=True))
        dynamics = {f"AR coefficient {name}": named[name] for name in ("a1", "a2")} if cues.has_dynamics else {}
        restore = self.window.restorer(whole_image(cine.voxels.shape), cine.geometry.pixel_mm)
        return {name: restore(values) for name, values in (dynamics | {"Log-likelihood ratio": ratio}).items()}
