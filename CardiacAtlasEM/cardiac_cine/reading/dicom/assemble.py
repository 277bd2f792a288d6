"""Make a cine of a stack: frames in time order, geometry from positions, and only then the voxels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cardiac_cine.cine import Array, Cine, Geometry
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading.checks import check_no_frame_missing, check_size, checked, is_even, known_times
from cardiac_cine.reading.dicom.pixels import read_pixels
from cardiac_cine.reading.dicom.planes import Plane
from cardiac_cine.reading.dicom.source import DicomSource
from cardiac_cine.reading.dicom.stacks import Run, Stack, normal


def check(stack: Stack) -> Geometry:
    """Give a stack's geometry, from its headers alone, if it is a complete and regular grid."""
    check_size((stack.frames, len(stack.runs), *stack.first.shape))
    try:
        _check_frames(stack)
        return _geometry(stack)
    except CineError as error:
        raise CineError(" ".join([str(error), *stack.notes, *map(str, stack.warnings)])) from None


def load(stack: Stack, *, progress: Progress = silent) -> Cine:
    """Read a stack's voxels."""
    first, geometry = stack.first, check(stack)
    sources = tuple(zip(*map(_in_time_order, stack.runs), strict=True))
    warnings = stack.warnings
    if first.phases and first.phases > stack.frames:
        message = f"The scanner recorded {first.phases:.0f} frames a beat, but only {stack.frames} are here."
        warnings += (QualityWarning("incomplete", message),)

    times = None
    if all(plane.trigger_ms is not None for frame in sources for plane in frame):
        times = known_times([_median([plane.trigger_ms for plane in frame]) or 0 for frame in sources], "ms")
    height = first.height_m and (100 * first.height_m if first.height_m < 3 else first.height_m)  # some write cm
    cine = Cine(
        read_pixels(sources, progress),
        geometry,
        times_ms=times,
        cycle_ms=_median([run[0].cycle_ms for run in stack.runs]),
        description=str(stack),
        height_cm=height or None,
        weight_kg=first.weight_kg or None,
        notes=stack.notes,
        warnings=warnings,
        source=DicomSource(sources),
    )
    return checked(cine)


def _median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None


def _check_frames(stack: Stack) -> None:
    usual = stack.frames
    for number, run in enumerate(stack.runs):
        if len(run) != usual:
            raise CineError(
                f"Slice {number} has {len(run)} frames where most have {usual}: a frame is missing, or the slices "
                "were acquired with different numbers of frames. Export the whole cine again, or resample it in time."
            )


def _in_time_order(run: Run) -> Run:
    """Sort by the first of these that tells all frames apart."""
    triggers = [plane.trigger_ms for plane in run if plane.trigger_ms is not None]
    if 1 < len(set(triggers)) < len(triggers):
        raise CineError("Frames of one slice share a trigger time, so their order is unclear. Export one cine alone.")
    keys: list[Callable[[Plane], Any]] = [
        lambda plane: plane.trigger_ms,
        lambda plane: plane.temporal_position,
        lambda plane: None if plane.instance is None else (plane.instance, plane.index),
        lambda plane: plane.acquired or None,
    ]
    for key in keys:
        values = set(map(key, run))
        if len(run) == 1 or (len(values) == len(run) and None not in values):
            if key in keys[:3]:
                check_no_frame_missing(sorted(np.sum(value) for value in values))
            return sorted(run, key=key)
    raise CineError("The frames have no trigger time, number or acquisition time to order them by. Export them again.")


def _geometry(stack: Stack) -> Geometry:
    first, depths = stack.first, stack.depths
    gaps = np.diff(depths)
    if not is_even(depths):
        multiples = gaps / gaps.min()
        if np.abs(multiples - multiples.round()).max() < 0.05:
            raise CineError(f"A slice is missing after slice {gaps.argmax()}. Export the whole stack again.")
        raise CineError(
            f"The gaps between slices are uneven, from {gaps.min():.1f} to {gaps.max():.1f} mm. "
            "Choose evenly spaced series with --series, or resample the stack."
        )
    orientation = np.median([run[0].orientation for run in stack.runs], axis=0).reshape(2, 3)
    if not np.allclose(orientation @ orientation.T, np.eye(2), atol=0.01):
        raise CineError("The image orientation in the DICOM header is damaged. Export the study again.")
    positions = np.array([[plane.position for plane in run] for run in stack.runs])
    in_plane: Array = (positions - positions[0, 0]) @ orientation.T
    if (offset := np.ptp(in_plane, axis=(0, 1)).max()) > 0.5 * min(first.pixel_mm):
        raise CineError(
            f"The slices are offset within their plane by up to {offset:.1f} mm. Resample them to one grid."
        )
    unit = normal(first) / np.linalg.norm(normal(first))
    distance = gaps.mean() if len(gaps) else first.thickness_mm or 1.0  # one slice has no distance, nor a volume
    matrix = np.eye(4)
    matrix[:3, :2] = orientation.T * first.pixel_mm[::-1]
    matrix[:3, 2:] = np.stack([unit * distance, np.median(positions[0], axis=0)], 1)
    return Geometry(matrix, oriented=True)
