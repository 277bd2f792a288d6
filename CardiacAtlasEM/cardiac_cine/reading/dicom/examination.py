"""Survey an examination from its headers, and choose its short-axis cine."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cardiac_cine.cine import FEWEST_CYCLE_FRAMES
from cardiac_cine.errors import AmbiguousStudyError, CineError
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading.checks import colour_error
from cardiac_cine.reading.dicom.files import stored_files
from cardiac_cine.reading.dicom.planes import ColourImageError, Plane, read_planes
from cardiac_cine.reading.dicom.stacks import Stack, alike, find_stacks, grouped, normal


@dataclass
class Examination:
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
                raise CineError(f"{self.damaged} DICOM files are damaged or cut short. Copy or export them again.")
            raise CineError(
                "The input holds no MR image that can be read. Give DICOM with image positions (a folder or a zip), "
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
        _check_nothing_left_out(self.stacks[name], self.stacks.values())
        return self.stacks[name]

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
            chosen = replace(chosen, notes=(*chosen.notes, f"{self.damaged} damaged DICOM files were left out."))
        return chosen


def scan(paths: Iterable[Path], *, progress: Progress = silent) -> Examination:
    """Read the header of every file in or under `paths`. Copies of an image count once."""
    files = stored_files(paths)
    examination = Examination()
    planes: dict[object, Plane] = {}
    for number, file in enumerate(files):
        if number % 32 == 0:
            progress(0.6 * number / len(files), "Reading headers")
        try:
            with warnings.catch_warnings(action="ignore"):  # pydicom's remarks quote identifiers
                for p in read_planes(file):
                    key = (p.study, p.series_uid, p.uid, p.index, p.position, p.trigger_ms, p.instance)
                    if key not in planes or file.size > planes[key].file.size:
                        planes[key] = p
        except ColourImageError:
            examination.colour += 1
        except Exception:  # noqa: BLE001 - a damaged header can make pydicom raise nearly anything
            examination.damaged += 1
    examination.planes = list(planes.values())
    return examination


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("a") + index % 26)


def _question(cause: str, stacks: dict[str, Stack]) -> CineError:
    return AmbiguousStudyError(cause, {name: str(stack) for name, stack in stacks.items()})


def _short_axis(stacks: dict[str, Stack]) -> str:
    def merit(stack: Stack) -> tuple[bool, ...]:
        cycle = stack.frames >= FEWEST_CYCLE_FRAMES
        return cycle, stack.first.could_be_cine, len(stack.runs) > 2, stack.is_short_axis, len(stack.runs) > 4

    if len({stack.first.study[:2] for stack in stacks.values()}) > 1:
        raise _question("The input holds more than one patient.", stacks)
    best = max(map(merit, stacks.values()))
    equals = {name: stack for name, stack in stacks.items() if merit(stack) == best}
    if len(equals) > 1:
        raise _question("More than one stack could be the short-axis cine.", equals)
    return next(iter(equals))


def _check_nothing_left_out(chosen: Stack, stacks: Iterable[Stack]) -> None:
    """Refuse a stack whose own series, or whose next slice, goes on with another size, spacing or tilt."""
    first, depths = chosen.first, chosen.depths
    gap = np.median(np.diff(depths)) if len(depths) > 1 else 0
    series = {run[0].series_uid for run in chosen.runs}
    for other in stacks:
        if other is chosen or (other.first.study, other.first.kind) != (first.study, first.kind):
            continue
        if abs(normal(other.first) @ normal(first)) < 0.99:
            continue
        others = np.array([run[0].position for run in other.runs]) @ normal(first)
        nearest = np.abs(others[:, None] - depths).min(1)
        continues = other.frames == chosen.frames and 0.8 * gap < nearest.min() < 1.2 * gap
        if continues or (other.first.series_uid in series and not alike(other.first, first)):
            raise CineError(
                f"Images of this stack differ in size, pixel spacing or tilt: {chosen}; and {other}. "
                "Resample them to one grid, or take one part alone with --series."
            )
