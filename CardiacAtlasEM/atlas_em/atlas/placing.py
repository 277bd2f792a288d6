"""Place the atlas on a stack. Every matrix here is 4 x 4 and acts on (slice, row, column, 1)."""

import numpy as np
from scipy import ndimage

from atlas_em.atlas.model import PHASES, VOXEL_MM, Atlas
from atlas_em.probabilities import CERTAIN
from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import dice, largest_class
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium
from cardiac_cine.parallel import in_threads
from cardiac_cine.structures import LV, RV


def with_background(heart: Array) -> Array:
    """Give (class, ...) probabilities: the background's, 1 less their sum, before the (structure, ...) `heart`."""
    return np.concatenate([np.maximum(1 - heart.sum(0, keepdims=True), 0), heart])


def heart_axes(labels: Array, spacing: Array) -> Array:
    """Give the matrix from a heart's own coordinates to voxels, by the moments of (slice, row, column) labels.

    Its origin is the LV's centre; its axes point to the apex, across, and away from the RV; its units are
    the LV's standard deviations along and across its axis. `spacing` is the (3,) size of a voxel in mm.
    """
    inside = inside_epicardium(labels)
    points = np.argwhere(inside) * spacing
    centre = points.mean(0)
    covariance = np.cov(points.T) + np.diag(spacing**2 / 12)  # the variance within a voxel
    along = covariance[0] / np.sqrt(covariance[0, 0])
    radius = np.sqrt(np.trace(covariance - np.outer(along, along)) / 2)
    rv_points = np.argwhere(labels == RV) * spacing - centre
    away = -(rv_points - rv_points[:, :1] * along / along[0]).sum(0) + [0, 0, 1e-9]
    away *= radius / np.linalg.norm(away)
    axes = np.eye(4)
    axes[:3] = np.stack([along * apex_direction(inside.sum((1, 2))), [0, away[2], -away[1]], away, centre], 1)
    axes[:3] /= spacing[:, None]
    return axes


def sample(volume: Array, to_atlas: Array, shape: tuple[int, ...], *, order: int = 1) -> Array:
    """Give one volume of the atlas resampled onto a stack of (slice, row, column) `shape`, as float32."""
    return ndimage.affine_transform(volume, to_atlas, output_shape=shape, output=np.float32, order=order)


def fit_by_moments(ed_maps: Array, labels: Array, spacing: Array) -> tuple[Array, float]:
    """Place the atlas on one frame's labels by their moments, in the better of the two mirror images.

    `ed_maps` is (3, *SHAPE) in 255ths, `labels` is (slice, row, column), and `spacing` is (3,) in mm.

    Returns
    -------
    The (4, 4) matrix from the stack's voxels to the atlas's; and the mean Dice of the placed atlas with `labels`, over
    the LV's cavity, its epicardium and the RV.
    """
    atlas_labels = largest_class(with_background(ed_maps / CERTAIN))
    from_heart, to_heart = heart_axes(atlas_labels, np.full(3, VOXEL_MM)), np.linalg.inv(heart_axes(labels, spacing))

    def fit(mirror: int) -> tuple[Array, float]:
        to_atlas = from_heart @ np.diag([1, mirror, 1, 1]) @ to_heart
        placed = sample(atlas_labels, to_atlas, labels.shape, order=0)
        regions = [(one == LV, inside_epicardium(one), one == RV) for one in (placed, labels)]
        return to_atlas, float(np.mean(list(map(dice, *regions))))

    return max(in_threads(fit, (1, -1)), key=lambda one: one[1])


def placed_maps(atlas: Atlas, to_atlas: Array, phases: Array, shape: tuple[int, ...], blur_mm: float) -> Array:
    """Give the (class, frame, *shape) probabilities of the atlas, at (frame,) `phases`, blurred and resampled."""
    placed = {}
    for phase in np.unique(np.r_[np.floor(phases), np.ceil(phases)].astype(int) % PHASES):
        maps = ndimage.gaussian_filter(atlas.maps[phase] / CERTAIN, blur_mm / VOXEL_MM, truncate=3, axes=(1, 2, 3))
        placed[phase] = np.array([sample(volume, to_atlas, shape) for volume in maps])
    frames = [
        placed[int(phase) % PHASES] * np.float32(1 - phase % 1)
        + placed[int(np.ceil(phase)) % PHASES] * np.float32(phase % 1)
        for phase in phases
    ]
    return with_background(np.stack(frames, 1))
