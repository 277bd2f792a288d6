"""Fitted contours, and what can be drawn from them on the image's grid."""

from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.masks import Box, whole_image
from cardiac_cine.imaging.window import Window
from cardiac_cine.parallel import in_threads
from epicardial_levelset import histograms
from epicardial_levelset.cues import PIXEL_MM, RANGES
from epicardial_levelset.solver.evolution import Near, Problem


@dataclass(frozen=True, eq=False)
class Fit:
    """(frame, slice, parameter) contours in a window, where `held`, and the problem that they solve."""

    problem: Problem
    window: Window
    contours: Array
    held: Array

    def distances(self, cine: Cine) -> tuple[Array, Box]:
        """Give the level set in mm, on the rows and columns of the image that the window covers.

        It is negative inside, and infinite on slices without the region. Its zero is the sub-pixel contour.
        """
        to_image = self.window.to_image(cine.geometry.pixel_mm)
        low, high = np.ceil((to_image @ [[0, self.window.shape[0] - 1], [0, self.window.shape[1] - 1], [1, 1]])[:2].T)
        first, last = low.clip(0).astype(int), np.minimum(high, cine.voxels.shape[2:]).astype(int)
        grid = [(np.arange(first[axis], last[axis]) - to_image[axis, 2]) / to_image[axis, axis] for axis in range(2)]
        distances = np.full((*self.held.shape, *(last - first)), np.inf, np.float32)

        def fill(frame: int) -> None:
            held = self.held[frame]
            distances[frame, held] = PIXEL_MM * self.problem.shape.distances(self.contours[frame, held], *grid)

        list(in_threads(fill, range(len(distances))))
        return distances, (slice(first[0], last[0]), slice(first[1], last[1]))

    def mask(self, cine: Cine) -> Array:
        """Mark the voxels whose centres lie inside the contours."""
        distances, box = self.distances(cine)
        mask = np.zeros(cine.voxels.shape, bool)
        mask[..., *box] = distances < 0
        return mask

    def support(self) -> float:
        """Give the mean gain in log-likelihood, near one frame's contours, of each pixel's band over any band.

        It is positive only where the image shows the layers that the model expects.
        """
        problem, frame = self.problem, int(self.held.sum(1).argmax())
        contours, images = (
            self.contours[frame, self.held[frame]],
            frame * self.held.shape[1] + np.flatnonzero(self.held[frame]),
        )
        distances = PIXEL_MM * problem.shape.distances(contours, *map(np.arange, self.window.shape))
        near = Near.of(problem.cues, images, contours, distances, problem.bands_mm)
        table = histograms.log_likelihoods(problem.densities, problem.weights, near.levels)
        own = table[np.arange(len(table)), histograms.band_of(near.distances_mm)]
        return float((own - np.log(np.exp(table).mean(1))).mean())

    def maps(self, cine: Cine) -> dict[str, Array]:
        """Give what drove the contours: the AR coefficients, and the log-likelihood ratio across the contour."""
        cues, densities = self.problem.cues, self.problem.densities.mean(1, keepdims=True)
        table = histograms.log_likelihoods(densities, self.problem.weights, cues.levels(np.arange(cues.values[0].size)))
        inner = self.problem.bands_mm < 0
        ratio = (table[:, inner][:, -2:].mean(1) - table[:, ~inner][:, :2].mean(1)).reshape(cues.values.shape[1:])
        named = dict(zip(RANGES, cues.values, strict=True))
        dynamics = {f"AR coefficient {name}": named[name] for name in ("a1", "a2")} if cues.has_dynamics else {}
        restore = self.window.restorer(whole_image(cine.voxels.shape), cine.geometry.pixel_mm)
        return {name: restore(values) for name, values in (dynamics | {"Log-likelihood ratio": ratio}).items()}
