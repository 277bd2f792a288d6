"""What every cine must satisfy, from a file or from a scene."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiac_cine.cine import FEWEST_CYCLE_FRAMES, Array, Cine, Geometry
from cardiac_cine.errors import CineError

MOST_VOXELS = 2_000_000_000
LONGEST_SIDE = 4096
PIXEL_RANGE_MM = (0.2, 5.0)
SLICE_RANGE_MM = (0.3, 30.0)
CYCLE_RANGE_MS = (200.0, 3000.0)


def check_size(shape: Sequence[int]) -> None:
    """Refuse, from its header, an image that is empty or far larger than any study."""
    size = " x ".join(map(str, shape))
    if min(shape) < 1:
        raise CineError(f"The image is empty or its header is damaged (size {size}). Export it again.")
    if math.prod(map(int, shape)) > MOST_VOXELS or max(shape) > LONGEST_SIDE:
        raise CineError(
            f"The image is too large ({size}): the limits are {MOST_VOXELS:,} voxels and {LONGEST_SIDE} along "
            "an axis. Crop it to the heart."
        )


def colour_error() -> CineError:
    """Give the refusal of a colour image."""
    return CineError("The image is in colour, as screenshots are. Use the original grey-scale cine.")


def geometry_of(ijk_to_lps: Array) -> Geometry:
    """Make the geometry of a volume. No short axis lies exactly along a patient axis: that is a placeholder."""
    lengths = np.linalg.norm(ijk_to_lps[:3, :3], axis=0)
    if not np.isfinite(ijk_to_lps).all() or abs(np.linalg.det(ijk_to_lps[:3, :3])) <= 0.1 * lengths.prod():
        raise CineError("The image's header has no usable voxel size or axes. Export it again.")
    return Geometry(ijk_to_lps, oriented=bool(np.abs(ijk_to_lps[:3, :3] / lengths).max() < 0.99999))


def stack_frames(frames: Sequence[Cine]) -> Cine:
    """Join single frames that lie on one grid."""
    first = frames[0]
    matrix = first.geometry.ijk_to_lps
    for number, frame in enumerate(frames):
        offset = frame.geometry.ijk_to_lps - matrix
        alike = frame.voxels.shape == first.voxels.shape and np.abs(offset[:3, :3]).max() < 2e-3
        if alike and first.voxels.shape[1] == 1 and abs(offset[:3, 3] @ first.geometry.normal) > 0.5:
            raise CineError(
                "The sequence steps through slices, not through time. Load the study from its DICOM files, "
                "as one short-axis cine."
            )
        if not alike or np.abs(offset[:3, 3]).max() > 0.1:
            raise CineError(
                f"Frame {number} differs from frame 0 in size, spacing or position. Resample all frames to one grid."
            )
    check_size((len(frames), *first.voxels.shape[1:]))
    return replace(first, voxels=np.concatenate([frame.voxels for frame in frames]))


def at_each_depth(depths: Array) -> list[Array]:
    """Group the indices of images that lie in one plane, but for rounding, in order of depth."""
    order = np.argsort(depths, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(depths[order]) > 0.6) + 1)


def is_even(depths: Array) -> bool:
    """Tell whether slices are equally far apart, but for rounding."""
    gaps = np.diff(depths)
    return len(gaps) < 2 or bool(np.ptp(gaps) <= 0.08 * np.median(gaps) + 0.05)


def known_times(values: Sequence[float], unit: str) -> tuple[float, ...] | None:
    """Give frame times in ms, or None unless they could be one heartbeat's. 0, 1, 2, ... is a placeholder."""
    factor = {"s": 1000.0, "sec": 1000.0, "ms": 1.0, "msec": 1.0, "us": 0.001}.get(unit.strip().lower())
    steps = np.diff(values)
    if factor is None or len(values) < FEWEST_CYCLE_FRAMES or not (steps > 0).all() or (steps == 1).all():
        return None
    if not CYCLE_RANGE_MS[0] <= factor * steps.mean() * len(values) <= CYCLE_RANGE_MS[1]:
        return None
    return tuple(round(float(value) * factor, 3) for value in values)


def check_no_frame_missing(positions: Sequence[float]) -> None:
    """Refuse a cycle whose frame times or numbers skip a step."""
    steps = np.diff(positions)
    if len(positions) >= FEWEST_CYCLE_FRAMES and steps.max() > 1.7 * np.median(steps):
        raise CineError(f"A frame is missing after frame {steps.argmax()}. Export the whole cine again.")


def checked(cine: Cine) -> Cine:
    """Bring the slices to the second axis, and refuse values or spacing that no MR image has."""
    cine = _slices_first(cine)
    geometry = cine.geometry
    if cine.voxels.dtype.kind not in "buif":
        raise CineError("The voxels are not real numbers. Use the magnitude images.")
    if cine.voxels.dtype.kind == "f" and not np.isfinite([cine.voxels.min(), cine.voxels.max()]).all():
        raise CineError("The image holds NaN or infinite voxels. Replace them with 0, or export it again.")
    pixels_fit = all(PIXEL_RANGE_MM[0] <= mm <= PIXEL_RANGE_MM[1] for mm in geometry.pixel_mm)
    slices = cine.voxels.shape[1]
    slices_fit = SLICE_RANGE_MM[0] <= geometry.slice_mm <= SLICE_RANGE_MM[1] and geometry.slice_mm * slices > 2 * min(
        slices, 20
    )
    if not pixels_fit or (slices > 1 and not slices_fit):
        raise CineError(
            f"The spacing is implausible: pixels of {geometry.pixel_mm[1]:.3g} x {geometry.pixel_mm[0]:.3g} mm, "
            f"{slices} slices {geometry.slice_mm:.3g} mm apart. Set the true spacing in the header."
        )
    if cine.times_ms:
        check_no_frame_missing(cine.times_ms)
    return cine


def _slices_first(cine: Cine) -> Cine:
    """Take as the slice axis one that is single, or else much coarser than the others."""
    matrix = cine.geometry.ijk_to_lps
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    sizes = cine.voxels.shape[:0:-1]
    axis = sizes.index(1) if 1 in sizes else int(spacing.argmax())
    if axis == 2 or (1 not in sizes and (spacing[axis] < 1.5 * spacing[2] or sizes[axis] > sizes[2])):
        return cine
    order = (*(other for other in range(3) if other != axis), axis)
    voxels = np.moveaxis(cine.voxels, -1 - np.array(order), (-1, -2, -3))
    geometry = replace(cine.geometry, ijk_to_lps=matrix[:, [*order, 3]], stored_axes=order)
    return replace(cine, voxels=np.ascontiguousarray(voxels), geometry=geometry)
