"""Survey an examination from its headers, and choose its short-axis cine."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.cycle import FEWEST_CYCLE_FRAMES
from cardiac_cine.errors import AmbiguousStudyError, CineError, QualityWarning
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading.checks import colour_error
from cardiac_cine.reading.dicom.files import stored_files
from cardiac_cine.reading.dicom.planes import ColourImageError, Plane, read_planes
from cardiac_cine.reading.dicom.stacks import Stack, alike, find_stacks, grouped, normal


@dataclass
class Survey:
    """The images among some files, and how many files were damaged or in colour."""

    planes: list[Plane] = field(default_factory=list)
    damaged: int = 0
    colour: int = 0

    @cached_property
    def stacks(self) -> dict[str, Stack]:
        """Every stack, named by its first series number, with a letter where two share one."""
        if not self.planes:
            if self.colour:
                raise colour_error()
            if self.damaged:
                raise CineError(f"{self.damaged} files are damaged or have no position. Export them again.")
            raise CineError(
                "The input holds no MR image that can be read. Give DICOM (a folder, or a zip with no zip in it), "
                "a NIfTI or NRRD file, or a folder of such frames."
            )
        stacks = sorted(find_stacks(self.planes), key=lambda stack: stack.series_numbers[0])
        return {
            f"{stack.series_numbers[0]}{_letters(index) if len(same) > 1 else ''}": stack
            for same in grouped(stacks, lambda stack: stack.series_numbers[0])
            for index, stack in enumerate(same)
        }

    def whole(self, name: str) -> Stack:
        """Give a stack, unless some of its images fell into another."""
        return _with_nothing_left_out(self.stacks[name], self.stacks.values())

    def choose(self, series: str | None = None) -> Stack:
        """Give the stack that the user named, or else the one short-axis cine. Anything less clear is refused."""
        stacks = self.stacks
        if series in stacks:
            chosen = stacks[series]
        elif series is not None:
            numbers = series.replace(",", " ").split()
            planes = [plane for plane in self.planes if str(plane.series_number) in numbers]
            if {str(plane.series_number) for plane in planes} != set(numbers) or not numbers:
                raise _question(f"There is no series {series}.", stacks)
            return replace(self, planes=planes).choose()
        else:
            chosen = self.whole(_short_axis(stacks))
        if self.damaged:
            warning = QualityWarning("damaged_files", f"{self.damaged} damaged files were left out.")
            chosen = replace(chosen, warnings=(*chosen.warnings, warning))
        return chosen


def scan(paths: Iterable[Path], *, progress: Progress = silent) -> Survey:
    """Read the header of every file in or under `paths`. Copies of an image count once."""
    files = stored_files(paths)
    survey = Survey()
    planes: dict[object, Plane] = {}
    for number, file in enumerate(files):
        if number % 32 == 0:
            progress(0.6 * number / len(files), "Reading headers")
        try:
            with warnings.catch_warnings(action="ignore"):  # pydicom's remarks quote identifiers
                for p in read_planes(file):
                    key = (
                        p.study,
                        p.series_uid,
                        p.index,
                        p.position,
                        p.kind,
                        p.instance,
                        p.acquired,
                        p.uid if p.trigger_ms is None else p.trigger_ms,
                    )
                    if key not in planes or file.size > planes[key].file.size:
                        planes[key] = p
        except ColourImageError:
            survey.colour += 1
        except Exception:  # noqa: BLE001 - a damaged header can make pydicom raise nearly anything
            survey.damaged += 1
    survey.planes = list(planes.values())
    return survey


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("a") + index % 26)


def _question(cause: str, stacks: dict[str, Stack]) -> CineError:
    return AmbiguousStudyError(cause, {name: str(stack) for name, stack in stacks.items()})


def _short_axis(stacks: dict[str, Stack]) -> str:
    def merit(stack: Stack) -> tuple[bool, ...]:
        cycle = stack.frames >= FEWEST_CYCLE_FRAMES
        return (
            cycle,
            stack.first.could_be_cine,
            len(stack.runs) > 2,
            stack.is_short_axis,
            len(stack.runs) > 4,
            not stack.first.derived,
        )

    if len({stack.first.study[:2] for stack in stacks.values()}) > 1:
        raise _question("The input holds more than one patient.", stacks)
    best = max(map(merit, stacks.values()))
    equals = {name: stack for name, stack in stacks.items() if merit(stack) == best}
    if len(equals) > 1:
        raise _question("More than one stack could be the short-axis cine.", equals)
    return next(iter(equals))


def _with_nothing_left_out(chosen: Stack, stacks: Iterable[Stack]) -> Stack:
    """Refuse a stack whose own series, or whose next slice, goes on in images that do not fit it.

    Losing the basal slice changes the volumes most, and leaves no gap to show it.
    """
    first = chosen.first
    series = {run[0].series_uid for run in chosen.runs}
    depths = _middles(chosen) @ normal(first)
    gap = np.median(np.diff(depths)) if len(depths) > 1 else 0
    for other in stacks:
        if (
            other.runs is chosen.runs
            or not other.first.could_be_cine
            or abs(normal(other.first) @ normal(first)) < 0.95
        ):
            continue
        nearest = np.abs((_middles(other) @ normal(first))[:, None] - depths).min()
        continues = 0.6 * gap < nearest < 1.4 * gap
        if continues and other.frames == 1 < chosen.frames:
            message = f"A single image lies where the next slice would ({other}): the export may be incomplete."
            chosen = replace(chosen, warnings=(*chosen.warnings, QualityWarning("incomplete", message)))
        elif continues or (
            other.first.series_uid in series and other.first.kind == first.kind and not alike(other.first, first)
        ):
            raise CineError(
                f"Images of this stack differ in size, pixel spacing, tilt or pulse sequence: {chosen}; and {other}. "
                "Resample them to one grid, or take one part alone with --series."
            )
    return chosen


def _middles(stack: Stack) -> Array:
    """Give the middle of each slice. Unlike its corner, that hardly moves with a tilt."""
    first = stack.first
    half = np.multiply(first.shape, first.pixel_mm)[::-1] / 2 @ np.reshape(first.orientation, (2, 3))
    return np.array([run[0].position for run in stack.runs]) + half
