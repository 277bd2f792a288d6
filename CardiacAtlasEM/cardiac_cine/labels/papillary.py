"""The muscle within the LV's cavity: the papillary muscles and trabeculae.

A voxel of the cavity holds blood, muscle, or a partial volume of both:

    intensity = bias field x (blood share + (1 - blood share) x the wall's signal relative to blood's) + noise

An EM estimates the field and the noise, which gives each voxel's share of blood. The compact wall's own blurred edge
also lies within the contour. So muscle counts only where it dents the blood pool, or is an island in it.
All this needs only the images and their labels: nothing is stored, and any edit is followed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from cardiac_cine.cine import Array
from cardiac_cine.imaging.bias_field import BiasField
from cardiac_cine.imaging.masks import bounding_box, grown
from cardiac_cine.labels.ventricles import BRIGHTEST_WALL, inside_epicardium, polarity_of
from cardiac_cine.structures import LV, MYOCARDIUM

# These values were chosen on acdc/training and on the phantom of the benchmark `papillary`.
_ITERATIONS = 10
_FIRST_NOISE, _LEAST_NOISE = 0.1, 0.01
"""The deviation of pure blood, as a share of its contrast with the wall."""
_FEWEST_WALL_PIXELS = 10
"""Fewer than these do not tell the wall's signal in an image."""
_SMOOTHING_PIXELS = 0.5
_LEAST_MUSCLE, _LEAST_DEVIATIONS = 0.25, 2.5
"""A voxel surely holds muscle if it lacks this share of blood, and this many deviations. Flow and noise take less."""
_BLUR_PIXELS = 2
"""A muscle's partial volume reaches this far beyond those voxels."""
_DISCS, _DISC_OFFSET = 32, 0.25
"""The blood pool's outline is made of arcs of so many discs, whose centres lie this many radii from the cavity's."""
_DISTANCE_STEPS = 4096
"""Distances are rounded to so many steps a radius, since 16-bit integers sort several times faster."""


@dataclass(frozen=True, eq=False)
class CavityMuscle:
    """The papillary muscles and trabeculae. Both arrays are shaped as the images.

    Attributes
    ----------
    shares
        The share of each voxel that they fill. Its sum is their volume.
    mask
        The voxels that they would be labelled in: those that surely hold some, and are more muscle than blood.
    """

    shares: Array
    mask: Array


def cavity_muscle(images: Array, labels: Array) -> CavityMuscle | None:
    """Find the muscle in the LV's cavity, in (..., row, column) images of one view and their labels.

    Gives None where no wall is labelled round a cavity, or where the wall looks like blood.
    """
    box = np.s_[(labels == LV).any((-2, -1)), *bounding_box(inside_epicardium(labels), 1)]
    signal, marks = images[box].astype(np.float32), labels[box]
    signal = signal.max() - signal if polarity_of(signal, marks) < 0 else signal - signal.min(initial=0)
    cavity = (marks == LV) & (signal > 0)
    wall = _middle_of_wall(marks) & cavity.any((1, 2), keepdims=True)
    if not wall.any() or (unmixed := _blood_shares(signal, cavity, wall)) is None:
        return None
    blood, noise = unmixed
    blood, weight = ndimage.gaussian_filter(np.array([blood, cavity], np.float32), _SMOOTHING_PIXELS, axes=(2, 3))
    blood[cavity] /= weight[cavity]
    muscle = np.zeros_like(blood)
    for dents, shares, inside in zip(muscle, blood.clip(0, 1), cavity, strict=True):
        if inside.any():
            dents[inside] = _without_dents(shares[inside], np.array(np.nonzero(inside))) - shares[inside]
    is_sure = muscle > max(_LEAST_MUSCLE, _LEAST_DEVIATIONS * noise)
    found = CavityMuscle(np.zeros(labels.shape, np.float32), np.zeros(labels.shape, bool))
    found.shares[box] = muscle * grown(is_sure, _BLUR_PIXELS)
    found.mask[box] = is_sure & (blood < 0.5)
    return found


def _middle_of_wall(labels: Array) -> Array:
    """Mark the wall less its borders, in (..., row, column) labels. Where too little is left, all of it is marked."""
    wall = labels == MYOCARDIUM
    middle = wall & ~grown(~wall)
    return np.where(middle.sum((-2, -1), keepdims=True) >= _FEWEST_WALL_PIXELS, middle, wall)


def _blood_shares(signal: Array, cavity: Array, wall: Array) -> tuple[Array, float] | None:
    """Give each cavity voxel's share of blood, and the deviation of that share in pure blood; or None without contrast.

    The arrays are (image, row, column). The E step gives each voxel's probability of being pure blood. The M step fits
    the bias field to the voxels so weighted, and sets the wall's signal against it.
    """
    (images, positions), in_wall = _places(cavity), _places(wall)
    values, wall_values = signal[cavity], signal[wall]
    logs = np.log(values)
    field = BiasField.of_brightest(logs, images, positions)
    noise, pure_prior = _FIRST_NOISE, 0.5
    for _ in range(_ITERATIONS):
        muscle_signal = np.median(wall_values / np.exp(field.at(*in_wall)))
        if muscle_signal > BRIGHTEST_WALL:
            return None
        shares = (values / np.exp(field.at(images, positions)) - muscle_signal) / (1 - muscle_signal)
        is_pure = _pure_blood_posterior(shares, noise, pure_prior)
        field, pure_prior = BiasField.fit(logs, images, positions, is_pure), is_pure.mean()
        excess = shares[shares >= 1] - 1  # no muscle makes a voxel brighter, so this side is noise alone
        noise = max(float(np.sqrt(excess @ excess / max(len(excess), 1))), _LEAST_NOISE)
    blood = np.zeros_like(signal)
    blood[cavity] = shares
    return blood, noise


def _places(mask: Array) -> tuple[Array, Array]:
    """Give the (voxel,) image numbers and the (2, voxel) rows and columns of an (image, row, column) mask."""
    images, *positions = np.nonzero(mask)
    return images, np.array(positions, float)


def _pure_blood_posterior(shares: Array, noise: float, prior: float) -> Array:
    """Give the (voxel,) probability that a measured share of blood is 1 but for noise.

    Otherwise it is a partial volume, in which any lower share is as likely as another.
    """
    shortfall = (1 - shares).clip(0) / noise
    pure = prior * np.exp(-0.5 * shortfall**2) / (noise * np.sqrt(2 * np.pi))
    mixed = (1 - prior) * special.ndtr((1 - shares) / noise)
    return pure / (pure + mixed)


def _without_dents(shares: Array, positions: Array) -> Array:
    """Give the (voxel,) shares of blood that one cavity would have within a smooth wall. `positions` are (2, voxel).

    Blood can then only fall off outward. So a voxel has at least as much as the fullest voxel that lies further out,
    whichever disc's centre that is seen from. This is a convex hull of every grey level, with arcs for its sides: a
    straight side would cut off the foot of a muscle that stands on the wall.
    """
    offsets = positions - positions.mean(1, keepdims=True)
    variances, axes = np.linalg.eigh(offsets @ offsets.T / len(shares) + np.eye(2) / 12)
    down, along = axes / (2 * np.sqrt(variances)) @ axes.T @ offsets  # an elliptical cavity becomes the unit disc
    angles = np.linspace(0, 2 * np.pi, _DISCS, endpoint=False)[:, None]
    distances = np.sqrt((down - _DISC_OFFSET * np.sin(angles)) ** 2 + (along - _DISC_OFFSET * np.cos(angles)) ** 2)
    steps = (distances * _DISTANCE_STEPS).clip(max=np.iinfo(np.int16).max).astype(np.int16)
    inward = (-steps).argsort(1, kind="stable")
    fullest_beyond = np.empty(inward.shape, shares.dtype)
    np.put_along_axis(fullest_beyond, inward, np.maximum.accumulate(shares[inward], 1), 1)
    return fullest_beyond.min(0)
