"""Bring labels from a file onto the grid of their image."""

from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Cine
from cardiac_cine.errors import CineError

_MOST_ERROR_VOXELS = 0.3
"""How far the furthest voxel may lie off the image's grid, for rounding in the headers."""


def onto_grid(labels: Cine, image: Cine) -> Cine:
    """Give labels with the image's geometry and (slice, row, column) shape. They may be flipped, turned or cropped.

    Labels with a placeholder orientation are taken voxel for voxel if they have the image's shape. That is not done
    for a DICOM image: its slices have no stored order, so another program may have stacked them the other way.
    """
    geometry, shape = image.geometry, image.voxels.shape[1:]
    mapping = np.linalg.inv(geometry.ijk_to_lps) @ labels.geometry.ijk_to_lps
    # Flips, turns and crops map whole voxels to whole voxels, and each axis to one axis.
    whole = np.rint(mapping[:3]).astype(int)
    error = np.abs(mapping[:3] - whole) @ [*labels.voxels.shape[:0:-1], 1]
    if error.max() < _MOST_ERROR_VOXELS and (whole == np.eye(3, 4)).all() and labels.voxels.shape[1:] == shape:
        return replace(labels, geometry=geometry)
    if error.max() < _MOST_ERROR_VOXELS and (np.abs(whole[:, :3]).sum(0) == 1).all():
        frames, *places = np.nonzero(labels.voxels)
        places = list((whole @ [*places[::-1], np.ones_like(frames)])[::-1])
        if all(((place >= 0) & (place < side)).all() for place, side in zip(places, shape, strict=True)):
            voxels = np.zeros((len(labels.voxels), *shape), labels.voxels.dtype)
            voxels[frames, *places] = labels.voxels[labels.voxels != 0]
            return replace(labels, voxels=voxels, geometry=geometry)
    if not labels.geometry.oriented and image.source is None and labels.voxels.shape[1:] == shape:
        return replace(labels, geometry=geometry)
    raise CineError("The labels do not lie on the image's grid. Resample them to it.")
