"""What every cine must satisfy, whether it comes from a file or from a scene."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from cardiac_cine.cine import Cine
from cardiac_cine.errors import CineError
from cardiac_cine.patient import Patient
from cardiac_cine.reading.axes import check_axes
from cardiac_cine.reading.heart_rate import with_believable_times
from cardiac_cine.reading.missing_values import without_missing_values
from cardiac_cine.reading.times import check_no_frame_missing

MOST_VOXELS = 250_000_000
"""At 4 bytes a voxel, and 6 more for the analysis, this is 2.5 GB: what a laptop with 8 GB has to spare."""
_USUAL_BYTES_PER_VOXEL = 4
LONGEST_SIDE = 4096
COLOUR_CHANNELS = (3, 4)
"""RGB and RGBA."""

MM_PER_UNIT = {"m": 1000.0, "meter": 1000.0, "cm": 10.0, "um": 0.001, "micron": 0.001, "microns": 0.001}

PIXEL_RANGE_MM = (0.04, 5.0)
"""From a mouse at high field to the coarsest real-time scan."""
WIDEST_SLICE_DISTANCE_MM = 30.0
_SURELY_SET_SLICE_MM = 2.0
"""Slices further apart than this are no default value: a converter that loses the spacing writes 1 mm."""
_LEAST_SLICE_TO_PIXEL = 2.0
_LEAST_SLICE_TO_FIELD = 1 / 200
"""Two-dimensional cines keep these proportions at any scale. ACDC's least are 2.8 and 1/70."""
_FEWEST_ISOTROPIC_SLICES = 40
"""A stack with slices as thin as its pixels needs at least this many to hold a heart."""


_COARSE_AXIS = 1.5
"""An axis with this many times the spacing of the third is taken as the slice axis."""


def check_size(shape: Sequence[int], bytes_per_voxel: int = 1) -> None:
    """Refuse, from its header, an image that is empty or that would not fit in memory. 64-bit voxels count twice."""
    size = " x ".join(str(side) for side in shape if side != 1) or "1"
    if min(shape) < 1:
        raise CineError(f"The image is empty or its header is damaged (size {size}). Export it again.")
    most = MOST_VOXELS * _USUAL_BYTES_PER_VOXEL // max(bytes_per_voxel, _USUAL_BYTES_PER_VOXEL)
    if math.prod(map(int, shape)) > most or max(shape) > LONGEST_SIDE:
        raise CineError(
            f"The image is too large ({size}): the limits are {most:,} voxels and {LONGEST_SIDE} along "
            "an axis. Crop it to the heart."
        )


def colour_error() -> CineError:
    """Return the refusal of a colour image."""
    return CineError("The image is in colour, as screenshots are. Use the original grey-scale cine.")


def too_many_axes() -> CineError:
    """Return the refusal of an image that is more than one cine."""
    return CineError("The image has other axes than those of space and one of time. Export one cine alone.")


def checked(cine: Cine, *, is_in_step: bool = False) -> Cine:
    """Return a cine with its slices on the second axis, and without times or patient's data that cannot be right.

    Refuse values, axes or spacing that no cine has. For `is_in_step`, see `check_axes`.
    """
    cine = slices_first(cine)
    if cine.voxels.dtype.kind not in "buif":
        raise CineError("The voxels are not real numbers. Use the magnitude images.")
    cine = without_missing_values(cine)
    known = {warning.code for warning in cine.warnings}
    if new := [warning for warning in check_axes(cine, is_in_step=is_in_step) if warning.code not in known]:
        cine = replace(cine, warnings=(*cine.warnings, *new))
    _check_spacing(cine)
    if cine.times_ms:
        check_no_frame_missing(cine.times_ms)
    patient, notes = Patient(cine.height_cm, cine.weight_kg, cine.sex, cine.age_years).believed()
    if notes:
        cine = replace(cine, **asdict(patient), notes=(*cine.notes, *notes))
    return with_believable_times(cine)


def _check_spacing(cine: Cine) -> None:
    """Refuse a spacing that a converter lost. Thin slices pass where the pixels and the field are in proportion."""
    pixel_mm, slice_mm, slices = cine.geometry.pixel_mm, cine.geometry.slice_mm, cine.voxels.shape[1]
    field_mm = min(np.multiply(pixel_mm, cine.voxels.shape[2:]))
    pixels_fit = all(PIXEL_RANGE_MM[0] <= mm <= PIXEL_RANGE_MM[1] for mm in pixel_mm)
    slices_fit = slice_mm <= WIDEST_SLICE_DISTANCE_MM and (
        slice_mm > _SURELY_SET_SLICE_MM
        or slice_mm >= max(_LEAST_SLICE_TO_PIXEL * min(pixel_mm), _LEAST_SLICE_TO_FIELD * field_mm)
        or (slices > _FEWEST_ISOTROPIC_SLICES and slice_mm * slices > _FEWEST_ISOTROPIC_SLICES * min(*pixel_mm, 1))
    )
    if not pixels_fit or (slices > 1 and not slices_fit):
        raise CineError(
            f"The spacing is implausible: pixels of {pixel_mm[1]:.3g} x {pixel_mm[0]:.3g} mm, "
            f"{slices} slices {slice_mm:.3g} mm apart. Set the true spacing in the header."
        )


def slices_first(cine: Cine) -> Cine:
    """Return a cine whose slice axis is one that is single, or else much coarser than the others."""
    matrix = cine.geometry.ijk_to_lps
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    sizes = cine.voxels.shape[:0:-1]
    axis = sizes.index(1) if 1 in sizes else int(spacing.argmax())
    if axis == 2 or (1 not in sizes and (spacing[axis] < _COARSE_AXIS * spacing[2] or sizes[axis] > sizes[2])):
        return cine
    order = (*(other for other in range(3) if other != axis), axis)
    voxels = np.moveaxis(cine.voxels, -1 - np.array(order), (-1, -2, -3))
    geometry = replace(cine.geometry, ijk_to_lps=matrix[:, [*order, 3]], stored_axes=order)
    return replace(cine, voxels=np.ascontiguousarray(voxels), geometry=geometry)
