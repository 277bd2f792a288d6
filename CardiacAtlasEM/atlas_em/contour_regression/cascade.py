"""Refit outlines to an image by supervised descent: a few linear steps, each learned from labelled hearts.

A step reads the image only as the likeness of each sample to this image's own blood and wall, and as unsigned
edges. So it does not depend on the sequence's contrast.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from atlas_em.contour_regression.outline import (
    ANGLE,
    CENTRE,
    HAS_LV,
    LEVEL,
    RADII,
    RAY_ANGLES,
    apex_direction,
    boundaries,
)
from cardiac_cine.cine import Array
from cardiac_cine.imaging.interpolation import Bilinear
from cardiac_cine.imaging.window import Window

PIXEL_MM = 1.5
REACH = (2.2, 1.8, 1.4, 1.1, 1.0, 1.0, 1.0)
"""How far each step looks to either side of a boundary, as a multiple of the offsets below."""

# Each sample along a ray: its shares of the three boundaries' radii, then an offset in mm.
_SAMPLES = np.array(
    [(0.3, 0, 0, 0), (0.6, 0, 0, 0)]
    + [(1, 0, 0, offset) for offset in (-5.5, -3, -1, 1, 3)]
    + [(0, 1, 0, offset) for offset in (-3, -1, 1, 3, 6)]
    + [(0, 0.75, 0.25, 6), (0, 0.55, 0.45, 3), (0, 0.35, 0.65, 0)]
    + [(0, 0, 1, offset) for offset in (-6, -3.5, -1, 1.5, 4, 7, 11, 18)],
    np.float32,
)
_CAVITY, _WALL, _RIGHT = slice(0, 3), slice(6, 8), slice(12, None)


@dataclass(frozen=True, eq=False)
class Slices:
    """(frame, slice, row, column) images in an upright window, sharp and blurred."""

    sharp: Array
    blurred: Array
    origin_mm: Array
    slice_mm: float

    @classmethod
    def of(cls, images: Array, window: Window, slice_mm: float) -> "Slices":
        """Blur images that were sampled into `window`."""
        sharp, blurred = (ndimage.gaussian_filter(images, sigma, truncate=2, axes=(-2, -1)) for sigma in (0.6, 1.5))
        return cls(sharp, blurred, window.to_mm[:2, 2].astype(np.float32), slice_mm)


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Several guesses at one heart.

    Attributes
    ----------
    outlines
        (guess, frame, slice, SIZE), with radii in units of `scale`.
    polarity
        (guess,) 1 where blood is taken to be brighter than the wall, else -1.
    handedness
        (guess,) -1 where the rays are numbered the other way round.
    scale
        (guess,) mm in a unit of radius.
    """

    outlines: Array
    polarity: Array
    handedness: Array
    scale: Array

    def __getitem__(self, chosen: Array) -> "Hypotheses":
        return Hypotheses(self.outlines[chosen], self.polarity[chosen], self.handedness[chosen], self.scale[chosen])

    def axes(self) -> Array:
        """Give (guess, 2, 2): each guess's own two axes, as rows, in the image's mm."""
        angle = self.outlines[:, 0, 0, ANGLE]
        sin, cos = np.sin(angle), np.cos(angle)
        axes = np.array([[sin, cos], [self.handedness * cos, -self.handedness * sin]]) * self.scale
        return np.moveaxis(axes, -1, 0).astype(np.float32)

    def own_offsets(self, offsets_mm: Array) -> Array:
        """Turn (guess, frame, slice, 2) offsets in the image into each guess's own axes."""
        return offsets_mm @ np.linalg.inv(self.axes())[:, None]


def features(slices: Slices, guesses: Hypotheses, reach: float) -> Array:
    """Give (guess, frame, slice, feature): what the image shows along each outline, and the outlines near it."""
    likeness = _blood_likeness(_profiles(slices, guesses, reach), guesses)
    clipped = likeness.clip(-0.6, 1.4)
    edges = np.sqrt(np.abs(np.diff(clipped, axis=-2)))
    blood = (2.5 * likeness - 0.75).clip(0, 1)
    wall = (1 - 3 * np.abs(likeness - 0.05)).clip(0, 1)
    # The least likeness so far along a ray marks where it first leaves the RV's blood, even if fat lies beyond.
    blood[..., _RIGHT, :] = np.minimum.accumulate(blood[..., _RIGHT, :], -2)
    lead = guesses.outlines.shape[:-1]
    parts = [part.reshape(*lead, -1) for part in (blood, wall, edges)]
    # Averages round the ring, and their squares, let a linear step tell a closed wall from an open one.
    summary = np.concatenate([blood.mean(-1), wall.mean(-1), edges.mean(-1), blood.std(-1), blood.max(-1)], -1)
    own = np.concatenate([guesses.outlines[..., RADII.start :], summary], -1)
    context = [own, own.mean(1, keepdims=True) - own]
    centres = guesses.outlines[..., CENTRE]
    for neighbour in _neighbours(guesses.outlines, slices.slice_mm):
        shift = np.take_along_axis(centres, neighbour, 2) - centres
        context += [np.take_along_axis(own, neighbour, 2) - own, guesses.own_offsets(shift)]
    context.append(guesses.own_offsets(centres.mean(1, keepdims=True) - centres))
    context.append(summary * guesses.outlines[..., LEVEL, None].clip(-1, 1))
    return np.concatenate([*parts, *context, np.ones((*lead, 1), np.float32)], -1)


def advance(guesses: Hypotheses, change: Array) -> Hypotheses:
    """Add a (guess, frame, slice, SIZE) step, whose centres are in each guess's own axes."""
    outlines = guesses.outlines + change
    outlines[..., CENTRE] = guesses.outlines[..., CENTRE] + change[..., CENTRE] @ guesses.axes()[:, None]
    turn = np.average(change[..., ANGLE], (1, 2), _presence(outlines)) * guesses.handedness
    outlines[..., ANGLE] = guesses.outlines[..., ANGLE] + turn[:, None, None]
    outlines[..., RADII] = outlines[..., RADII].clip(0, 90)
    outlines[..., HAS_LV:] = outlines[..., HAS_LV:].clip(-1.5, 1.5)
    return replace(guesses, outlines=outlines)


def predict(features: Array, weights: Array) -> Array:
    """Apply (feature, ...) weights as one matrix product."""
    flat: Array = features.reshape(-1, len(weights)) @ weights
    return flat.reshape(features.shape[:-1] + weights.shape[1:])


def _presence(outlines: Array) -> Array:
    return outlines[..., HAS_LV].clip(0.02, 1)


def _profiles(slices: Slices, guesses: Hypotheses, reach: float) -> Array:
    """Sample (guess, frame, slice, sample, ray) intensities, with blood bright."""
    outlines = guesses.outlines
    radii = _SAMPLES[:, :3] @ boundaries(outlines) + _SAMPLES[:, 3, None] * np.float32(reach)
    directions = np.stack([np.cos(RAY_ANGLES), np.sin(RAY_ANGLES)], -1) @ guesses.axes() / np.float32(PIXEL_MM)
    centres = (outlines[..., CENTRE] - slices.origin_mm) / np.float32(PIXEL_MM)
    rows, columns = (
        centres[..., axis, None, None] + radii * directions[:, None, None, None, :, axis] for axis in range(2)
    )
    images = slices.blurred if reach > 1.5 else slices.sharp
    index = np.arange(images.shape[0] * images.shape[1]).reshape(*images.shape[:2], 1, 1)
    values = Bilinear(images.shape, index, rows, columns).read(images)
    values *= guesses.polarity.reshape(-1, 1, 1, 1, 1)
    return values


def _blood_likeness(values: Array, guesses: Hypotheses) -> Array:
    """Scale intensities so that the wall is 0 and blood is 1, halfway between the slice's levels and the stack's."""
    weight = _presence(guesses.outlines)
    levels = []
    for samples, quantile in ((_WALL, 0.3), (_CAVITY, 0.8)):
        ordered = np.sort(values[..., samples, :].reshape(*weight.shape, -1))
        own = ordered[..., int(quantile * ordered.shape[-1])]
        whole = np.average(own, (1, 2), weight, keepdims=True)
        levels.append((whole + 0.5 * weight * (own - whole))[..., None, None])
    wall, blood = levels
    spread = values[..., ::4].std((1, 2, 3, 4), keepdims=True)
    return (values - wall) / np.maximum(blood - wall, spread + np.float32(1e-20))


def _neighbours(outlines: Array, slice_mm: float) -> list[Array]:
    """Index each guess's slices about 10 mm towards the base, and towards the apex."""
    count = outlines.shape[2]
    step = apex_direction(outlines).reshape(-1, 1, 1, 1) * max(1, round(10 / slice_mm))
    return [(np.arange(count)[:, None] + sign * step).clip(0, count - 1) for sign in (-1, 1)]
