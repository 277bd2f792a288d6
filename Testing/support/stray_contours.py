"""Faults of one slice's contours, for the checks that the fitted heart makes."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cardiac_cine.result import ExaminationResult
from support.planting import KINDS, planted

FAULTS = (*KINDS, "large cavity", "small cavity")


def middle_slice(stack):
    present = np.flatnonzero(stack.sizes["lv"][stack.phases[1]])
    return int(present[len(present) // 2])


def _with_voxels(result, voxels):
    stack = result.first
    return ExaminationResult((replace(stack, labels=replace(stack.labels, voxels=voxels)), *result.views[1:]))


def with_fault(result, fault, frames):
    """Spoil the middle slice on some frames. A cavity's border moves 5 mm, and takes the wall with it."""
    stack, index = result.first, middle_slice(result.first)
    if fault in KINDS:
        return _with_voxels(result, planted(stack.labels.voxels, fault, frames, index))
    voxels, pixel_mm, mm = stack.labels.voxels.copy(), stack.labels.geometry.pixel_mm, 5
    for image in (voxels[frame, index] for frame in frames):
        if fault == "large cavity":
            for value in (2, 1):
                image[ndimage.distance_transform_edt(image != value, pixel_mm) <= mm] = value
        else:
            image[(image == 1) & (ndimage.distance_transform_edt(image == 1, pixel_mm) <= mm)] = 2
    return _with_voxels(result, voxels)


def with_shift(result, index, mm, axis):
    """Move a slice's labels and images on every frame, down its rows (axis 0) or along its columns (1)."""
    stack = result.first
    pixels = round(mm / stack.labels.geometry.pixel_mm[axis])

    def moved(cine):
        voxels = cine.voxels.copy()
        voxels[:, index] = np.roll(voxels[:, index], pixels, 1 + axis)
        return replace(cine, voxels=voxels)

    shifted = replace(stack, labels=moved(stack.labels), image=stack.image and moved(stack.image))
    return ExaminationResult((shifted, *result.views[1:]))
