"""Altered copies of a study. Each alteration takes a cine and its labels, and gives both again."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Geometry
from cardiac_cine.imaging.masks import bounding_box

ORIENTATIONS = list(product(range(4), (False, True), (False, True)))


def regridded(cine, voxels, slice_mm=None, pixel_mm=None):
    geometry = Geometry.from_spacing(slice_mm or cine.geometry.slice_mm, *(pixel_mm or cine.geometry.pixel_mm))
    return replace(cine, voxels=np.ascontiguousarray(voxels), geometry=geometry, source=None)


def reoriented(cine, labels, turns, mirrored, reversed_slices):
    def move(voxels):
        return np.rot90(voxels[:, :: -1 if reversed_slices else 1, :: -1 if mirrored else 1], turns, (2, 3))

    return regridded(cine, move(cine.voxels), pixel_mm=cine.geometry.pixel_mm[:: -1 if turns % 2 else 1]), move(labels)


def rotated(cine, labels, degrees=37):
    voxels = ndimage.rotate(cine.voxels.astype(np.float32), degrees, (2, 3), order=1)
    return regridded(cine, voxels), np.argmax(
        [ndimage.rotate((labels == k) * 1.0, degrees, (2, 3), order=1) for k in range(4)], 0
    ).astype(np.uint8)


def inverted(cine, labels):
    return replace(cine, voxels=cine.voxels.max() - cine.voxels), labels


def tight(cine, labels):
    box = bounding_box(labels, 3)
    return regridded(cine, cine.voxels[..., *box]), labels[..., *box]


def near_edge(cine, labels):
    rows, columns = bounding_box(labels, 2)
    kept = np.s_[..., rows.start :, : columns.stop]
    return regridded(cine, cine.voxels[kept]), labels[kept]


def large_field(cine, labels):
    """Add as much again of empty, noisy field on two sides."""
    padding = [(0, 0), (0, 0), (cine.voxels.shape[2], 0), (0, cine.voxels.shape[3])]
    voxels = np.pad(cine.voxels.astype(np.float32), padding)
    voxels += np.random.default_rng(0).rayleigh(0.03 * cine.voxels.mean(), voxels.shape) * (voxels == 0)
    return regridded(cine, voxels), np.pad(labels, padding)


def bright_fat(cine, labels):
    """Triple what is bright away from the heart, as a surface coil does."""
    away = ndimage.gaussian_filter(~ndimage.binary_dilation(labels.any((0, 1)), iterations=6) * 1.0, 2)
    level = 0.6 * np.median(cine.voxels[labels == 1])
    return replace(cine, voxels=(cine.voxels + 2 * away * (cine.voxels - level).clip(0)).astype(np.float32)), labels


def resampled(cine, labels, pixel_mm):
    factors = np.divide(cine.geometry.pixel_mm, pixel_mm)

    def zoom(voxels):
        images = voxels.reshape(-1, *voxels.shape[2:]).astype(np.float32)
        zoomed = np.array([ndimage.zoom(image, factors, order=1, grid_mode=True, mode="nearest") for image in images])
        return zoomed.reshape(*voxels.shape[:2], *zoomed.shape[1:])

    voxels = zoom(cine.voxels)
    exact = tuple(np.multiply(cine.geometry.pixel_mm, cine.voxels.shape[2:]) / voxels.shape[2:])
    return regridded(cine, voxels, pixel_mm=exact), np.argmax([zoom(labels == k) for k in range(4)], 0).astype(np.uint8)


def respaced(cine, labels, slice_mm):
    """Take the nearest slice at each new position, so that slices are dropped or repeated."""
    count = cine.voxels.shape[1]
    kept = np.arange(0.25, count, slice_mm / cine.geometry.slice_mm).astype(int)
    return regridded(cine, cine.voxels[:, kept], slice_mm), labels[:, kept]


def noisy(cine, labels, share=0.15):
    """Add Rician noise with a deviation of `share` of the blood's intensity."""
    noise = np.random.default_rng(0).standard_normal((2, *cine.voxels.shape), np.float32)
    noise *= share * np.median(cine.voxels[labels == 1])
    return replace(cine, voxels=np.hypot(cine.voxels + noise[0], noise[1])), labels


def corrupted(cine, frame, kind):
    voxels = cine.voxels.astype(np.float32)
    if kind == "noise":
        voxels[frame] = np.abs(voxels[frame] + np.random.default_rng(0).normal(0, 2 * voxels.std(), voxels[0].shape))
    elif kind == "ghosts":
        voxels[frame] = np.mean([np.roll(voxels[frame], shift, 1) for shift in (-19, 0, 11, 23)], 0)
    else:
        voxels[frame] = 0
    return replace(cine, voxels=voxels)


def heartless(cine, labels):
    """Real anatomy with no heart, and images with no anatomy."""
    random = np.random.default_rng(0)
    rows, columns = bounding_box(labels, 4)
    sides = [
        np.s_[..., : rows.start, :],
        np.s_[..., rows.stop :, :],
        np.s_[..., : columns.start],
        np.s_[..., columns.stop :],
    ]
    noise = random.random(cine.voxels.shape, np.float32)
    images = {f"beside {number}": cine.voxels[side] for number, side in enumerate(sides)}
    images |= {"blank": noise * 0, "noise": noise, "blobs": ndimage.gaussian_filter(noise, (1, 1, 5, 5))}
    return {name: regridded(cine, voxels) for name, voxels in images.items() if min(voxels.shape[2:]) > 40}
