"""Make a cine of a stack: one acquisition for each slice, on one pixel grid and one time base."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import pairwise

import numpy as np

from cardiac_cine.cine import Array, Cine, Geometry
from cardiac_cine.cycle import FEWEST_CYCLE_FRAMES, MIXED_HEART_RATE_RATIO
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.reading.axes import are_labels
from cardiac_cine.reading.checks import check_size, checked
from cardiac_cine.reading.dicom.acquisitions import Acquisition, earliest_first
from cardiac_cine.reading.dicom.files import StoredFile
from cardiac_cine.reading.dicom.header import without_remarks
from cardiac_cine.reading.dicom.pixels import PixelReader, UnreadableImageError, voxel_type
from cardiac_cine.reading.dicom.retakes import Retakes, Take
from cardiac_cine.reading.dicom.source import DicomSource
from cardiac_cine.reading.dicom.stacks import PARALLEL_DEGREES, Position, Stack, described, series_numbers
from cardiac_cine.reading.dicom.survey import SCAN_SHARE, damaged_files_warning
from cardiac_cine.reading.dicom.time_base import TimeBase, median_of
from cardiac_cine.reading.heart_rate import without_times
from cardiac_cine.reading.synchrony import frames_in_step, shifted_slices
from cardiac_cine.reading.times import known_times
from cardiac_cine.reading.wording import counted, listed, slices_were

_PART_LEFT_OUT, _PART_FILLED_IN = 5, 3
"""A stack's ends may lie beyond the ventricles, so a defect there does not refuse the study. In the outer fifth a slice
may be left out, and in the outer third a few frames filled in."""
_CAUSES_OF_LOSS = ("damaged_files", "unreadable_folder")
_NOTED_OFFSET, _HARMFUL_OFFSET = 0.07, 0.26
"""Offsets from the planned position, in slice distances. At 10 mm, the second is 5 ml of a 20 cm2 ventricle."""


@dataclass(frozen=True, eq=False)
class _Plan:
    """The positions of a stack that go into the cine, and their frames."""

    stack: Stack
    positions: list[Position]
    time_base: TimeBase
    frames: int
    warnings: tuple[QualityWarning, ...]


def check(stack: Stack) -> None:
    """Refuse, from its headers alone, a stack that is too large or has lost images from its middle."""
    _plan(stack)


def load(stack: Stack, *, progress: Progress = silent) -> Cine:
    """Return a stack's cine. A file whose pixels turn out to be damaged counts as missing."""
    return assemble(stack, progress=progress)[0]


def assemble(stack: Stack, *, progress: Progress = silent) -> tuple[Cine, dict[Acquisition, str]]:
    """Return a stack's cine, and why each of its slices' acquisitions was passed over: "" for those that are used."""
    reader = PixelReader()
    while True:
        plan = _plan(stack)
        try:
            voxels, used, rejections = _read(plan, reader, span(progress, SCAN_SHARE, 1))
            break
        except UnreadableImageError:
            stack = _without_unreadable_files(stack, reader)

    planes = np.array([plan.time_base.planes_of(one, plan.frames) for one in used], object).T
    times, warnings = plan.time_base.times_for(plan.frames), [*plan.warnings, *_warnings(plan, used, voxels)]
    if not are_labels(voxels[0]) and (frames := frames_in_step(voxels)) is not None:
        voxels, planes = (images[frames, np.arange(len(used))] for images in (voxels, planes))
        times = times[: len(frames)]
        warnings.append(_brought_into_step(shifted_slices(frames)))
    geometry = _geometry(plan)
    cine = Cine(
        voxels,
        geometry,
        times_ms=known_times(times, "ms", is_measured=True),
        cycle_ms=median_of([one.first.cycle_ms for one in used]) or None,
        description=described(used, len(voxels)),
        **asdict(stack.first.patient),
        notes=(*stack.notes, *_notes(plan, used, rejections)),
        warnings=(*stack.warnings, *warnings),
        source=DicomSource(tuple(map(tuple, planes)), stack.grid, geometry),
        series=stack.name,
    )
    if cine.times_ms is None and len(times) >= FEWEST_CYCLE_FRAMES:
        cine = without_times(cine, f"The trigger times span {times[-1] - times[0]:.3g} ms")
    return checked(cine, is_in_step=True), _verdicts(plan, used, rejections)


def _brought_into_step(slices: list[int]) -> QualityWarning:
    message = (
        "The slices were out of step, as after poor gating or in a real-time scan without a trigger. "
        f"{slices_were(slices)} shifted in time to match the images of the rest. Check that all contract together."
    )
    return QualityWarning("out_of_step", message, slice=slices[0])


def _verdicts(plan: _Plan, used: list[Acquisition], rejections: dict[Acquisition, str]) -> dict[Acquisition, str]:
    verdicts = {}
    for position, one in zip(plan.positions, used, strict=True):
        for other in position.acquisitions:
            reason = rejections.get(other) or plan.stack.gravest_drawback(other, position.depth_mm)
            verdicts[other] = f"{reason or 'was acquired again'}, and series {one.first.series_number} is used instead"
    return verdicts | dict.fromkeys(used, "")


def _plan(stack: Stack) -> _Plan:
    """Refuse a defect in the stack's middle. Near an end, fill in a few missing frames, or end the stack there."""
    positions, base = stack.positions, stack.time_base
    start, stop, warnings = 0, len(positions), []
    for number, position in enumerate(positions):
        if not position.acquisitions:
            fault = f"A slice is missing after slice {number - 1}."
        elif frames_fault := base.fault_of(position.acquisitions[0]):
            fault = f"In slice {number}, {frames_fault}."
        else:
            continue
        can_fill = bool(position.acquisitions) and base.can_fill(position.acquisitions[0])
        outer = len(positions) // (_PART_FILLED_IN if can_fill else _PART_LEFT_OUT)
        if outer <= number < len(positions) - outer:
            causes = [warning.message for warning in stack.warnings if warning.code in _CAUSES_OF_LOSS]
            raise CineError(" ".join([fault, *causes, "Export the whole stack again."]))
        if not can_fill:
            start, stop = (number + 1, stop) if number < outer else (start, min(stop, number))
    for left_out, end in ((positions[:start], 0), (positions[stop:], stop - start - 1)):
        if left_out:
            count = counted(sum(bool(position.acquisitions) for position in left_out), "slice")
            message = (
                f"Images are missing near one end of the stack, so it ends there, without {count}. The volumes are "
                "too small if the ventricles reach further."
            )
            warnings.append(QualityWarning("incomplete", message, slice=end))
    positions = positions[start:stop]
    preferred = [position.acquisitions[0] for position in positions]
    # The times are those of the slices that are used, not of those that were taken again.
    base = own if (own := TimeBase.of(preferred)).frames == base.frames else base
    frames = base.length_for(preferred)
    check_size((frames, len(positions), *stack.first.shape))
    return _Plan(stack, positions, base, frames, tuple(warnings))


def _geometry(plan: _Plan) -> Geometry:
    first = plan.stack.first
    origin = first.position + first.normal * plan.positions[0].depth_mm
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([*first.pixel_steps[::-1], first.normal * plan.stack.slice_mm, origin])
    return Geometry(matrix, oriented=True)


def _read(
    plan: _Plan, reader: PixelReader, progress: Progress
) -> tuple[Array, list[Acquisition], dict[Acquisition, str]]:
    """Return the (frame, slice, row, column) voxels, each slice's acquisition, and why the images of others are worse.

    An acquisition that the headers prefer gives way to another if its images are worse.
    """
    grid = plan.stack.grid
    kind = voxel_type([plane for position in plan.positions for one in position.acquisitions for plane in one.planes])
    voxels = np.empty((plan.frames, len(plan.positions), *grid.plane.shape), kind)
    used = [position.acquisitions[0] for position in plan.positions]

    def fill(images: Array, one: Acquisition) -> Array:
        for frame, plane in enumerate(plan.time_base.planes_of(one, plan.frames)):
            images[frame] = grid.resample(plane, reader.image(plane))
        return images

    with without_remarks():
        for done, _ in enumerate(in_threads(lambda number: fill(voxels[:, number], used[number]), range(len(used)))):
            progress(done / len(used), "Reading images")
        retakes, rejections = Retakes(voxels, grid), {}
        for number, position in enumerate(plan.positions):
            for other in position.acquisitions[1:]:
                if plan.time_base.fault_of(other):
                    continue
                images = fill(np.empty_like(voxels[:, number]), other)
                if reason := retakes.why_worse(Take(used[number], voxels[:, number]), Take(other, images)):
                    rejections[used[number]] = reason
                    voxels[:, number], used[number] = images, other
    if grid.plane.encoding.photometric == "MONOCHROME1":  # the lowest value is shown as white
        voxels = voxels.max() - voxels + voxels.min()
    return voxels, used, rejections


def _without_unreadable_files(stack: Stack, reader: PixelReader) -> Stack:
    """Try every file, and leave out those that cannot be decoded. If that is most of them, give up."""
    errors: dict[StoredFile, UnreadableImageError] = {}
    planes = {plane.file: plane for one in stack.acquisitions for plane in one.planes}
    with without_remarks():
        for file, plane in planes.items():
            try:
                reader.image(plane)
            except UnreadableImageError as error:
                errors[file] = error
                if len(errors) > len(planes) / 2:
                    raise
    if not errors:
        raise CineError("A DICOM file could not be read, and then could. Check the disk or the network, and try again.")
    readable = ([plane for plane in one.planes if plane.file not in errors] for one in stack.acquisitions)
    acquisitions = [Acquisition.of(frames) for frames in readable if frames]
    return replace(stack, acquisitions=acquisitions, warnings=(*stack.warnings, damaged_files_warning(len(errors))))


def _notes(plan: _Plan, used: list[Acquisition], rejections: dict[Acquisition, str]) -> Iterator[str]:
    """Say what was used, passed over and resampled."""
    stack = plan.stack
    in_beats = []
    for number, (position, one) in enumerate(zip(plan.positions, used, strict=True)):
        turns = earliest_first(position.acquisitions)
        if len(turns) > 1 and all(later.continues(earlier) for earlier, later in pairwise(turns)):
            in_beats.append(number)
        elif len(turns) > 1:
            others = listed(series_numbers([other for other in turns if other is not one]))
            which = "the later"
            if one is not turns[-1]:
                reason = rejections.get(turns[-1]) or stack.gravest_drawback(turns[-1], position.depth_mm)
                which = f"the later {reason}, so the earlier"
            yield (
                f"Slice {number} was acquired more than once: {which} (series {one.first.series_number}) is used, "
                f"and series {others} is passed over."
            )
    if in_beats:
        which = "the one of the most usual length" if used[in_beats[0]].is_real_time else "the last whole one"
        yield f"{slices_were(in_beats)} stored as several beats, of which {which} is used."
    if moved := [n for n, one in enumerate(used) if not all(map(stack.grid.holds, one.planes))]:
        yield f"{slices_were(moved)} resampled onto the stack's grid, from another field of view or rotation."
    if retimed := [n for n, one in enumerate(used) if len(one) != plan.frames and not plan.time_base.fault_of(one)]:
        yield (
            f"{slices_were(retimed)} acquired with another number of frames. Each of the cine's {plan.frames} frames "
            "takes the image nearest in the cycle."
        )
    offsets = _offsets(plan, used)
    if (shifted := np.flatnonzero((offsets > _NOTED_OFFSET) & (offsets <= _HARMFUL_OFFSET))).size:
        distance = offsets[shifted].max() * stack.slice_mm
        yield f"{slices_were(shifted)} moved by up to {distance:.2g} mm, onto evenly spaced positions."


def _has_unused_retake(plan: _Plan, position: Position, used: Acquisition) -> bool:
    """Tell whether a whole retake was passed over for its header alone. The operator may have had cause to take it."""
    latest = earliest_first(position.acquisitions)[-1]
    is_whole = not plan.time_base.fault_of(latest) and not plan.time_base.is_cut_short(latest)
    is_retake = latest is not used and not (latest.is_real_time and latest.continues(used))
    return is_retake and is_whole and bool(plan.stack.gravest_drawback(latest, position.depth_mm))


def _offsets(plan: _Plan, used: list[Acquisition]) -> Array:
    """Return each slice's distance from its position, as a share of the slice distance."""
    return np.array([plan.stack.offset_of(one, at.depth_mm) for one, at in zip(used, plan.positions, strict=True)])


def _warnings(plan: _Plan, used: list[Acquisition], voxels: Array) -> Iterator[QualityWarning]:
    """Warn of the slices that were used for want of better."""
    stack, base, retakes = plan.stack, plan.time_base, Retakes(voxels, plan.stack.grid)
    tilts = np.array([stack.grid.tilt_degrees(one.first) for one in used])
    defects: dict[str, tuple[Array | list[bool], str]] = {
        "missing_frames": (
            [bool(base.fault_of(one)) for one in used],
            "exported without some frames. The nearest frames stand in for them.",
        ),
        "uneven_slices": (
            (_offsets(plan, used) > _HARMFUL_OFFSET) | (tilts > PARALLEL_DEGREES),
            "acquired at an uneven gap or a tilt, and taken as in line with the rest. Volumes may be a few ml off.",
        ),
        "mixed_sequences": (
            [stack.has_other_sequence(one) for one in used],
            "acquired with another pulse sequence than the rest, so the contrast may differ.",
        ),
        "small_field": (
            [retakes.cuts_heart(one) for one in used],
            "acquired with a field of view that leaves out part of the heart.",
        ),
        "unused_retake": (
            [_has_unused_retake(plan, position, one) for position, one in zip(plan.positions, used, strict=True)],
            "acquired again, but the retake does not match the stack and is not used. The first may be spoilt.",
        ),
        "mixed_heart_rates": (
            [base.pace_of(one) > MIXED_HEART_RATE_RATIO for one in used],
            "acquired at a very different heart rate from the rest, so the ventricles may have filled differently.",
        ),
    }
    for code, (affected, text) in defects.items():
        if (numbers := np.flatnonzero(affected)).size:
            yield QualityWarning(code, f"{slices_were(numbers)} {text}", slice=int(numbers[0]))
    recorded = min(one.first.phases or 0 for one in used)
    if recorded > plan.frames:
        message = f"The scanner recorded {recorded:.0f} frames a beat, but only {plan.frames} are here."
        yield QualityWarning("incomplete", message)
