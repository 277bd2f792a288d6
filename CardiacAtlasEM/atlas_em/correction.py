"""Carry a user's correction from one frame to others."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy import ndimage

from atlas_em.em.classify import classify
from atlas_em.settings import METHODS
from cardiac_cine.cine import LV, MYOCARDIUM, RV, Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.motion import carried, places_before
from cardiac_cine.progress import Progress, silent
from cardiac_cine.shapes import apex_direction, bounding_box, inside_epicardium, largest_class

_NEAR_MM = 4.5
_CLASSES = np.arange(4).reshape(-1, 1, 1)


def propagate_edits(cine: Cine, before: Array, edited: Array, progress: Progress = silent) -> Array:
    """Give labels in which the frames round each edited one have the same correction.

    An edit follows the tissue's motion from frame to frame, for at most a quarter of the cycle either way, and
    stops at a frame that no longer has the error. The EM then settles its borders. Edited images stay as they are.
    """
    if not cine.is_cycle:
        raise CineError("Edits can only be carried through a whole cycle. Edit each of these frames itself.")
    touched = (before != edited).any((2, 3))
    if not touched.any():
        raise CineError("Nothing has been edited since the last run. Correct one frame in Segment Editor first.")
    pixel_mm = cine.geometry.pixel_mm
    box = np.s_[..., *bounding_box(before | edited, round(12 / min(pixel_mm)))]
    voxels, result = cine.voxels[box], edited.copy()
    labels, count = result[box], len(voxels)
    for done, (frame, index) in enumerate(np.argwhere(touched)):
        progress(0.9 * done / touched.sum(), "Carrying edits")
        for step in (1, -1):
            ahead = (frame + step * np.arange(count)) % count
            to_next_edit = 1 + np.r_[touched[ahead[1:], index], True].argmax()
            frames = ahead[: 1 + min(count // 4, (to_next_edit - (step < 0)) // 2)]
            labels[frames, index] = _carry(
                voxels[frames, index], labels[frames, index], before[box][frame, index], pixel_mm
            )
    moved = labels != edited[box]
    moved[moved.any((2, 3))] = ndimage.maximum_filter(moved[moved.any((2, 3))], 3, axes=(1, 2))
    labels[:] = _settled(voxels, labels, moved, 1.0, cyclic=True)
    return result


def set_end_slice(
    cine: Cine,
    labels: Array,
    frame: int,
    index: int,
    end: Literal["base", "apex"],
    ventricle: Literal["lv", "rv"] = "lv",
) -> Array:
    """Give labels in which one ventricle ends at slice `index` on `frame`.

    A ventricle is longest when it is fullest. So slices are also cleared on the frames where the LV is about as
    small or smaller, and filled on those where it is about as large or larger.
    """
    values = [LV, MYOCARDIUM] if ventricle == "lv" else [RV]
    order = apex_direction(inside_epicardium(labels).sum((2, 3)), cine.geometry) * (1 if end == "apex" else -1)
    result = labels.copy()
    outward = result[:, ::order]
    last = index if order == 1 else labels.shape[1] - 1 - index
    held = (outward == values[0]).any((2, 3))
    if not held[frame, :last].any():
        raise CineError(f"That slice lies at or past the other end of the {ventricle.upper()}. Show the {end}'s slice.")
    volumes = (labels == LV).sum((1, 2, 3))
    larger_by = (volumes - volumes[frame]) / max(np.ptp(volumes), 1)
    beyond = outward[:, last + 1 :]
    beyond[np.isin(beyond, values) & (larger_by <= 0.25)[:, None, None, None]] = 0

    copied = np.zeros(labels.shape, bool)
    for other in np.flatnonzero((larger_by >= -0.25) & held[:, :last].any(1) & ~held[:, last]):
        nearest = np.flatnonzero(held[other, :last])[-1]
        own, gap = np.isin(outward[other, nearest], values), np.s_[other, nearest + 1 : last + 1]
        outward[gap] = np.where(own, outward[other, nearest], outward[gap] * ~np.isin(outward[gap], values))
        copied[:, ::order][gap] = own
    box = np.s_[..., *bounding_box(result, 6)]
    result[box] = _settled(
        cine.voxels[box], result[box], copied[box], 2.5 / min(cine.geometry.pixel_mm), cyclic=cine.is_cycle
    )
    return result


def _carry(images: Array, labels: Array, before: Array, pixel_mm: tuple[float, float]) -> Array:
    """Carry the edit of the first of these (frame, row, column) images through the others, in place."""
    images, edit = images.astype(np.float32), before != labels[0]
    changes = np.bincount(4 * before[edit] + labels[0][edit], minlength=16).reshape(4, 4) >= 0.03 * edit.sum()
    reach = [2 * round(_NEAR_MM / mm) + 1 for mm in pixel_mm]
    maps = np.concatenate([labels[0] == _CLASSES, [edit]]).astype(np.float32)
    places = places_before(images[1:], images[:-1], min(pixel_mm)) if len(images) > 1 else images
    for frame in range(1, len(images)):
        maps = carried(maps, places[:, frame - 1])
        expected, where = largest_class(maps[:-1]), maps[-1]
        near = ndimage.maximum_filter(where > 0.25, reach)
        wrong = near & changes[labels[frame], expected]
        if wrong.sum() < 0.3 * edit.sum():
            break
        labels[frame][wrong] = expected[wrong]
        maps[:-1] = np.where(near, maps[:-1], labels[frame] == _CLASSES)
    return labels


def _settled(voxels: Array, labels: Array, free: Array, softness: float, *, cyclic: bool) -> Array:
    """Classify the `free` voxels again, with their labels, blurred by `softness` pixels, as the prior."""
    slices = np.flatnonzero(free.any((0, 2, 3)))
    if not len(slices):
        return labels
    certain = (labels[:, slices] == _CLASSES[..., None, None]).astype(np.float32)
    prior = np.where(free[:, slices], ndimage.gaussian_filter(certain, softness, axes=(3, 4)), certain)
    settled = labels.copy()
    settled[:, slices] = classify(
        voxels[:, slices], prior, replace(METHODS["atlas"].em, iterations=4), cyclic=cyclic
    ).labels
    return settled
