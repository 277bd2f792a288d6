"""Mend the prior in time: an image unlike the frames on both sides of it is corrupt, not a new shape."""

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array

_SURE = 0.85


def corrupt_images(voxels: Array, maps: Array) -> Array:
    """Mark the (frame, slice) images of a cycle that lie far off the path from the frame before to the one after.

    Either the intensities or the prior may show it. The measure is the detour through the image, which is
    near 0 wherever a change, however fast, goes on in one direction.
    """
    image_detour, image_step = _detours(voxels[..., ::2, ::2].astype(np.float32))
    prior_detour, _ = _detours(np.moveaxis(maps[1:, ..., ::2, ::2], 0, 2))
    heart = maps[1:, ..., ::2, ::2].sum((0, 3, 4))
    usual = np.median(image_step, axis=0)
    detour = np.maximum(
        image_detour / (4 * usual + 1e-20), prior_detour / (0.35 * np.median(heart, axis=0) + 0.03 * heart.max())
    )
    return (detour > 1) & (detour >= np.roll(detour, 1, 0)) & (detour >= np.roll(detour, -1, 0))


def mend(maps: Array, corrupt: Array) -> None:
    """Replace the prior of each corrupt image, in place, by the mean of the frames before and after."""
    frames, slices = np.nonzero(corrupt)
    maps[:, frames, slices] = (maps[:, frames - 1, slices] + maps[:, (frames + 1) % len(corrupt), slices]) / 2


def steady(maps: Array) -> None:
    """Average the prior over time, in place, on the images where it hesitates.

    These are the slices that the base or the apex passes through. There a structure should fade, not flicker.
    """
    heart = maps[1:, ..., ::2, ::2]
    sureness = ((heart**2).sum((0, 3, 4)) + 5) / (heart.sum((0, 3, 4)) + 5)
    sigma = len(sureness) / 20
    doubt = ndimage.maximum_filter1d(((_SURE - sureness) / 0.1).clip(0, 1), 2 * round(sigma) + 1, 0, mode="wrap")
    kernel = ndimage.gaussian_filter1d(np.eye(len(doubt), dtype=np.float32), sigma, mode="wrap")
    for index in np.flatnonzero(doubt.any(0)):
        share = doubt[:, index, None]
        mixing = (share * kernel + (1 - share) * np.eye(len(kernel))).astype(np.float32)
        maps[:, :, index] = (mixing @ maps[:, :, index].reshape(*maps.shape[:2], -1)).reshape(maps[:, :, index].shape)


def _detours(values: Array) -> tuple[Array, Array]:
    """Give the detour through each (frame, slice), and the step to the next frame, as sums of absolute change."""
    values = values.reshape(*values.shape[:2], -1)
    following = np.roll(values, -1, 0)
    step = np.abs(following - values).sum(-1)
    return step + np.roll(step, 1, 0) - np.abs(following - np.roll(values, 1, 0)).sum(-1), step
