"""Bring contours that may be far off to the best pose nearby. Descent alone sees only a few mm."""

from itertools import product

import numpy as np
from scipy import fft

from cardiac_cine.cine import Array
from epicardial_levelset.cues import PIXEL_MM
from epicardial_levelset.histograms import BAND_MM, BANDS_MM
from epicardial_levelset.shape import ANGLE, CENTRE, LOG_SCALE
from epicardial_levelset.solver.evolution import EnergyTerms, fullest_frame

# These values were tuned by hand while looking at the ACDC validation subjects and Sunnybrook.
_REACH_PIXELS = 9
"""The largest shift tried, along each axis."""
_GROWTH_COST = 0.15
"""Score lost for each unit of log scale. Without it a contour may grow out to the outline of both ventricles, which
also has a bright inside and a dark rim."""
_LOG_SCALES = np.linspace(-0.28, 0.28, 9)
"""The scales tried: from about three quarters to four thirds."""


def pose_search(terms: EnergyTerms, contours: Array, present: Array, rotations: int) -> Array:
    """Give (frame, slice, parameter) contours after the one shift, scaling and rotation that suits them all best.

    The slices decide together, as the small ones at the apex would be drawn to any dark spot on their own.
    `present` marks the (frame, slice) contours that exist. `rotations` angles are tried, evenly round the circle.
    """
    size = terms.cues.values.shape[-2:]
    images = fullest_frame(present)
    chosen = contours.reshape(present.size, -1)[images]
    table = terms.log_likelihoods_of(images)
    gains = np.moveaxis((table - np.log(np.exp(table).mean(1, keepdims=True))).reshape(len(images), *size, -1), -1, 0)
    padded = [fft.next_fast_len(side + _REACH_PIXELS, real=True) for side in size]
    spectra = fft.rfft2(gains, padded)

    best, change = -np.inf, np.zeros(contours.shape[-1], np.float32)
    for log_scale, angle in product(_LOG_SCALES, np.linspace(0, 2 * np.pi, rotations, endpoint=False)):
        trial = np.zeros_like(change)
        trial[LOG_SCALE], trial[ANGLE] = log_scale, angle
        distances = PIXEL_MM * terms.shape.distances(chosen + trial, *map(np.arange, size))
        # Only the ring round the contour counts, by its mean: the whole heart would outscore the LV on area alone.
        bands = np.rint((distances - BANDS_MM[0]) / BAND_MM) == np.arange(len(gains)).reshape(-1, 1, 1, 1)
        kernels = fft.rfft2(bands / np.float32(max(bands.sum(), 1)), padded)
        scores = fft.irfft2((spectra * kernels.conj()).sum((0, 1)), padded) - _GROWTH_COST * log_scale
        scores = np.roll(scores, _REACH_PIXELS, (0, 1))[: 2 * _REACH_PIXELS + 1, : 2 * _REACH_PIXELS + 1]
        if scores.max() > best:
            trial[CENTRE] = np.subtract(np.unravel_index(scores.argmax(), scores.shape), _REACH_PIXELS)
            best, change = scores.max(), trial
    return contours + change
