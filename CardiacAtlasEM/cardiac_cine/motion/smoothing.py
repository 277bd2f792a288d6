"""The one smoother in time. It passes over corrupt images, and wraps round only a closed cycle."""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.cycle import Cycle

_REFERENCE_FRAMES = 20
"""A stiffness is given for a beat of this many frames. With fewer, it falls with the fourth power of their
number, which keeps the smoothing the same in time, so that it does not shrink the stroke volume."""
_FAR_OFF = 2.0
"""An image is an outlier if it lies this many usual steps from the median of the five frames round it. In the five
whole studies, clean images stay under 1.3."""
_LEAST_STEP = 0.1
"""The usual step of a slice is taken as at least this share of the largest slice's."""
_ACROSS_SHARE = 0.3
"""And as this share of the change across the five frames, which is large where a valve passes through the slice."""
_OUTLIER_WEIGHT = 1e-6
"""The weight of an ignored image. It is not 0, so that a slice with no other still has a solution."""
_SAMPLES = 48
"""Images are compared on about this many rows and columns."""


def outliers(images: Array, cycle: Cycle) -> Array:
    """Give (frame, slice) marks of the (frame, slice, row, column) images that are unlike the frames round them.

    Each image is compared with the median of the five frames centred on it. A steady change, however fast, equals that
    median, so only an image that departs and comes back is marked.
    """
    if not cycle.is_film:
        return np.zeros(images.shape[:2], bool)
    (distances, across), steps = np.empty((2, *images.shape[:2])), np.empty((len(images) - 1, images.shape[1]))
    around = np.pad(range(len(images)), 2, "wrap" if cycle.is_closed else "reflect")
    for index in range(images.shape[1]):
        values = thinned(images[:, index, None])[:, 0]
        padded = values[around]
        distances[:, index] = np.abs(values - _medians_of_five(padded)).sum(-1)
        across[:, index] = np.abs(padded[4:] - padded[:-4]).sum(-1)
        steps[:, index] = np.abs(np.diff(values, axis=0)).sum(-1)
    usual = np.median(steps, axis=0)
    expected = np.maximum(np.maximum(usual, _LEAST_STEP * usual.max()), _ACROSS_SHARE * across)
    if not cycle.is_closed:  # an end frame lies a whole step from its median, and the heart may be moving fast there
        expected[[0, -1]] = np.maximum(expected[[0, -1]], steps[[1, -2]])
    coarseness = max(1, _REFERENCE_FRAMES / cycle.beat_frames)  # with few frames, ED and ES stand out by themselves
    return distances > _FAR_OFF * coarseness * expected + 1e-20


def _medians_of_five(films: Array) -> Array:
    """Give the median of each run of five frames: the middle one, held within the middle two of the other four."""
    lower, upper = np.minimum(films[:-1], films[1:]), np.maximum(films[:-1], films[1:])
    one, other = np.maximum(lower[:-3], lower[3:]), np.minimum(upper[:-3], upper[3:])
    return films[2:-2].clip(np.minimum(one, other), np.maximum(one, other))


def thinned(images: Array) -> Array:
    """Give a sample of each of (frame, slice, row, column) images, as (frame, slice, pixel) float32."""
    stride = max(1, round(min(images.shape[2:]) / _SAMPLES))
    return images[..., ::stride, ::stride].reshape(*images.shape[:2], -1).astype(np.float32)


def smoothed(values: Array, cycle: Cycle, stiffness: float, ignored: Array | None = None) -> Array:
    """Give (frame, slice, ...) values smoothed through the frames, by Whittaker's method.

    For values y, the result z minimises

        sum(w[t] (z[t] - y[t])^2) + stiffness sum((z[t - 1] - 2 z[t] + z[t + 1])^2).

    The weight w is 1, but nearly 0 for the `ignored` (frame, slice) images, which so get their values from the frames
    round them. Frames that are separate phases, such as ED and ES, are given back as they are.
    """
    if not cycle.is_film:
        return values
    identity = np.eye(cycle.frames)
    bends = np.diff(np.pad(identity, ((1, 1), (0, 0)), "wrap") if cycle.is_closed else identity, 2, axis=0)
    penalty = stiffness * min(1, cycle.beat_frames / _REFERENCE_FRAMES) ** 4 * bends.T @ bends
    trusted = np.ones(values.shape[:2]) if ignored is None else np.where(ignored, _OUTLIER_WEIGHT, 1)
    weights = trusted.T[:, None] * identity
    mixing = np.linalg.solve(weights + penalty, weights).astype(values.dtype)
    by_slice = values.reshape(*values.shape[:2], -1).swapaxes(0, 1)
    result = np.empty(values.shape, values.dtype)
    np.matmul(mixing, by_slice, out=result.reshape(*values.shape[:2], -1).swapaxes(0, 1))
    return result
