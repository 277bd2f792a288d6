"""Candidates for the centre of the LV: where edges of either sign form rings, through the stack, near motion."""

import numpy as np
from scipy import fft, ndimage

from cardiac_cine.cine import Array
from cardiac_cine.imaging.window import Window

PIXEL_MM = 2.5
_RADII_MM = (13, 19, 26, 34)
_APART_MM = 20


def ring_centres(frames: Array, pixel_mm: tuple[float, float], count: int) -> tuple[Array, Array]:
    """Give up to `count` likely centres, best first, as (count, 2) mm down the rows and along the columns.

    Also give their scores, as shares of the best.

    `frames` is (frame, slice, row, column) with mean 0: one frame, or two far apart in the cycle.
    """
    window = Window.covering(frames.shape, pixel_mm, PIXEL_MM)
    images = window.sample(frames, pixel_mm)
    score = _ring_score(images)
    if len(images) > 1:
        motion = ndimage.gaussian_filter(np.abs(images[0] - images[-1]).mean(0), 15 / PIXEL_MM)
        score *= 0.5 + motion / max(motion.max(), 1e-20)
    peaks = np.argwhere(score == ndimage.maximum_filter(score, 2 * round(_APART_MM / PIXEL_MM / 2) + 1))
    best = peaks[np.argsort(-score[tuple(peaks.T)], kind="stable")[:count]]
    return best @ window.to_mm[:2, :2].T + window.to_mm[:2, 2], score[tuple(best.T)] / max(score.max(), 1e-20)


def _ring_score(images: Array) -> Array:
    """Correlate edge directions, as doubled angles so that their sign drops out, with those of rings."""
    down, along = np.gradient(ndimage.gaussian_filter(images, 0.7, axes=(-2, -1)), axis=(-2, -1))
    energy = down**2 + along**2
    usual = ndimage.uniform_filter(energy, 9, axes=(-2, -1))
    edges = (along + 1j * down) ** 2 / (energy + 0.5 * usual + 0.1 * energy.mean() + 1e-20)
    height, width = images.shape[-2:]
    size = [fft.next_fast_len(side + 24) for side in (height, width)]
    spectrum = fft.fft2(edges.mean(0), size)
    offset = PIXEL_MM * (fft.fftfreq(size[1], 1 / size[1]) + 1j * fft.fftfreq(size[0], 1 / size[0])[:, None])
    responses = []
    for radius in _RADII_MM:
        ring = np.exp(-0.5 * ((np.abs(offset) - radius) / 4) ** 2)
        kernel = ring * np.exp(-2j * np.angle(offset)) / ring.sum()
        responses.append(fft.ifft2(spectrum * fft.fft2(kernel).astype(np.complex64)).real[:, :height, :width])
    by_slice = (np.maximum(responses, 0) ** 2).sum(0)
    return ndimage.gaussian_filter(by_slice.mean(0), 1.5)
