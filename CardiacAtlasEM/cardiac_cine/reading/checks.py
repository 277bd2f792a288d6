"""What every cine must satisfy, whether it comes from a file or from a scene."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Array, Cine, Geometry
from cardiac_cine.cycle import FEWEST_CYCLE_FRAMES
from cardiac_cine.errors import CineError
from cardiac_cine.reading.axes import check_axes
from cardiac_cine.reading.missing_values import without_missing_values

MOST_VOXELS = 250_000_000
"""At 4 bytes a voxel, and 6 more for the analysis, this is 2.5 GB: what a laptop with 8 GB has to spare."""
_USUAL_BYTES_PER_VOXEL = 4
LONGEST_SIDE = 4096
COLOUR_CHANNELS = (3, 4)
"""RGB and RGBA."""

MM_PER_UNIT = {"m": 1000.0, "meter": 1000.0, "cm": 10.0, "um": 0.001, "micron": 0.001, "microns": 0.001}
_MS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1000.0),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1.0),
    **dict.fromkeys(("us", "usec"), 0.001),
}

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

DURATION_RANGE_MS = (200.0, 12_000.0)
"""From one beat at 300 a minute to a real-time scan of a breath-hold."""
_LONGEST_FRAME_INTERVAL_MS = 500.0
SKIPPED_STEP = 1.7
"""A step this many times the usual one has lost a frame. Rounded times stay well below it."""

_LEAST_AXIS_VOLUME = 0.1
"""The volume that three unit axes span, below which they are taken to lie in a plane."""
_ALONG_A_PATIENT_AXIS = 0.99999
"""The cosine of a quarter of a degree."""
_SAME_AXES_MM, _SAME_ORIGIN_MM = 2e-3, 0.1
"""The rounding allowed between the headers of two frames."""
_SAME_PLANE_MM, _SAME_PLANE_PIXELS = 0.6, 0.4
"""Images nearer than both of these lie in one plane, but for rounding. The second holds for small animals."""
_EVEN_GAPS = 0.085
"""The range of the gaps in an even stack, as a share of the gap: 0.85 mm in 10, for positions rounded to 0.5 mm."""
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
    """Give the refusal of a colour image."""
    return CineError("The image is in colour, as screenshots are. Use the original grey-scale cine.")


def too_many_axes() -> CineError:
    """Give the refusal of an image that is more than one cine."""
    return CineError("The image has other axes than those of space and one of time. Export one cine alone.")


def geometry_of(ijk_to_lps: Array) -> Geometry:
    """Make a volume's geometry from its (4, 4) matrix in mm.

    No short axis lies exactly along a patient axis, so a matrix that does is taken as a placeholder.
    """
    axes = ijk_to_lps[:3, :3]
    lengths = np.linalg.norm(axes, axis=0)
    if not np.isfinite(ijk_to_lps).all() or abs(np.linalg.det(axes)) <= _LEAST_AXIS_VOLUME * lengths.prod():
        raise CineError("The image's header has no usable voxel size or axes. Export it again.")
    return Geometry(ijk_to_lps, oriented=bool(np.abs(axes / lengths).max() < _ALONG_A_PATIENT_AXIS))


def same_plane_mm(pixel_mm: Sequence[float]) -> float:
    """Give the distance within which two images with these pixels lie in one plane, but for rounding."""
    return min(_SAME_PLANE_MM, _SAME_PLANE_PIXELS * min(pixel_mm))


def stack_frames(frames: Sequence[Cine]) -> Cine:
    """Join single frames that lie on one grid."""
    first = frames[0]
    geometry = first.geometry
    for number, frame in enumerate(frames):
        offset = frame.geometry.ijk_to_lps - geometry.ijk_to_lps
        alike = frame.voxels.shape == first.voxels.shape and np.abs(offset[:3, :3]).max() < _SAME_AXES_MM
        in_another_plane = abs(offset[:3, 3] @ geometry.normal) > same_plane_mm(geometry.pixel_mm)
        if alike and first.voxels.shape[1] == 1 and in_another_plane:
            raise CineError(
                "The sequence steps through slices, not through time. Load the study from its DICOM files, "
                "as one short-axis cine."
            )
        if not alike or np.abs(offset[:3, 3]).max() > _SAME_ORIGIN_MM:
            raise CineError(
                f"Frame {number} differs from frame 0 in size, spacing or position. Resample all frames to one grid."
            )
    check_size((len(frames), *first.voxels.shape[1:]), first.voxels.itemsize)
    return replace(first, voxels=np.concatenate([frame.voxels for frame in frames]))


def at_each_depth(depths_mm: Array, pixel_mm: Sequence[float]) -> list[Array]:
    """Group the indices of images that lie in one plane, in order of their (image,) depths along the normal."""
    order = np.argsort(depths_mm, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(depths_mm[order]) > same_plane_mm(pixel_mm)) + 1)


def is_even(depths_mm: Array) -> bool:
    """Tell whether slices at these ascending (slice,) depths are equally far apart, but for rounding."""
    gaps = np.diff(depths_mm)
    return len(gaps) < 2 or bool(np.ptp(gaps) <= _EVEN_GAPS * np.median(gaps))


def known_times(
    values: Sequence[float], unit: str, shortest_ms: float = DURATION_RANGE_MS[0]
) -> tuple[float, ...] | None:
    """Give frame times in ms, or None unless they could be those of a cine. 0, 1, 2, ... is a placeholder."""
    factor = _MS_PER_UNIT.get(unit.strip().lower())
    steps = np.diff(values)
    if factor is None or len(values) < FEWEST_CYCLE_FRAMES or not (steps > 0).all() or (steps == 1).all():
        return None
    interval_ms = factor * steps.mean()
    if interval_ms > _LONGEST_FRAME_INTERVAL_MS or not shortest_ms <= interval_ms * len(values) <= DURATION_RANGE_MS[1]:
        return None
    return tuple(round(float(value) * factor, 3) for value in values)


def frame_before_gap(times: Sequence[float]) -> int | None:
    """Give the frame after which a cycle's ascending times or numbers skip a step, if they do."""
    steps = np.diff(times)
    skips = len(times) >= FEWEST_CYCLE_FRAMES and steps.max() > SKIPPED_STEP * np.median(steps)
    return int(steps.argmax()) if skips else None


def check_no_frame_missing(times: Sequence[float]) -> None:
    """Refuse a cycle whose ascending times or numbers skip a step."""
    if (frame := frame_before_gap(times)) is not None:
        raise CineError(f"A frame is missing after frame {frame}. Export the whole cine again.")


def checked(cine: Cine) -> Cine:
    """Bring the slices to the second axis, and refuse values, axes or spacing that no cine has."""
    cine = _slices_first(cine)
    if cine.voxels.dtype.kind not in "buif":
        raise CineError("The voxels are not real numbers. Use the magnitude images.")
    cine = without_missing_values(cine)
    if new := [warning for warning in check_axes(cine) if warning not in cine.warnings]:
        cine = replace(cine, warnings=(*cine.warnings, *new))
    _check_spacing(cine)
    if cine.times_ms:
        check_no_frame_missing(cine.times_ms)
    return cine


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


def _slices_first(cine: Cine) -> Cine:
    """Take as the slice axis one that is single, or else much coarser than the others."""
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
