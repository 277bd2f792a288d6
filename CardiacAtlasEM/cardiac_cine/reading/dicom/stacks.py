"""Group planes into stacks of parallel slices, whatever their series and numbering."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from cardiac_cine.cine import Array, is_short_axis
from cardiac_cine.cycle import FEWEST_CYCLE_FRAMES
from cardiac_cine.errors import QualityWarning
from cardiac_cine.reading.checks import at_each_depth, is_even
from cardiac_cine.reading.dicom.planes import Plane

_Item = TypeVar("_Item")

Run = list[Plane]
"""The frames of one acquisition of one slice."""


@dataclass(frozen=True, eq=False)
class Stack:
    """Slices in order along their normal, and what the user should know of how they were chosen."""

    runs: list[Run]
    notes: tuple[str, ...] = ()
    warnings: tuple[QualityWarning, ...] = ()

    @property
    def first(self) -> Plane:
        """A plane that stands for all in size, orientation and kind."""
        return self.runs[0][0]

    @property
    def frames(self) -> int:
        """The usual number of frames in a slice."""
        return _usual_length(self.runs)

    @property
    def depths(self) -> Array:
        """Each slice's position along the normal, in mm."""
        return np.array([run[0].position for run in self.runs]) @ normal(self.first)

    @property
    def series_numbers(self) -> list[int]:
        """The series that the slices come from."""
        return sorted({plane.series_number for run in self.runs for plane in run})

    @property
    def is_short_axis(self) -> bool:
        """Whether the slices lie as a short axis usually does."""
        return is_short_axis(normal(self.first))

    def __str__(self) -> str:
        numbers = self.series_numbers
        series = f"series {numbers[0]}" + (f" to {numbers[-1]}" if len(numbers) > 1 else "")
        name = f' "{self.first.description}"' if self.first.description else ""
        return f"{series}{name}, {len(self.runs)} slices x {self.frames} frames"


def normal(plane: Plane) -> Array:
    """Give the normal that makes (column, row, slice) right-handed."""
    return np.cross(plane.orientation[:3], plane.orientation[3:])


def grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    """Group items by a key, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def find_stacks(planes: list[Plane]) -> list[Stack]:
    """Group planes of one study, size, orientation and kind; and part those groups that were acquired twice."""
    families: list[list[Plane]] = []
    for group in grouped(planes, lambda p: (p.study, p.kind, p.shape, p.orientation, p.pixel_mm)):
        family = next((family for family in families if alike(family[0], group[0])), None)
        if family is None:
            families.append(group)
        else:
            family += group
    return [stack for family in families for stack in _stacks_of(family)]


def alike(one: Plane, other: Plane) -> bool:
    """Tell whether two planes are of one study, kind and size, and parallel."""
    return (one.study, one.kind, one.shape) == (other.study, other.kind, other.shape) and all(
        abs(a - b) < 0.005
        for a, b in zip(one.orientation + one.pixel_mm, other.orientation + other.pixel_mm, strict=True)
    )


def _stacks_of(family: list[Plane]) -> list[Stack]:
    depths = np.array([plane.position for plane in family]) @ normal(family[0])
    places = [_runs_at([family[index] for index in part]) for part in at_each_depth(depths, family[0].pixel_mm)]
    moving = {plane.series_uid for runs in places for run in runs if len(run) > 1 for plane in run}
    stills = [plane for plane in family if plane.series_uid not in moving]
    if moving and stills:
        # A still among the cine's images, such as a localiser, is no repeat of them.
        return _stacks_of([plane for plane in family if plane.series_uid in moving]) + _stacks_of(stills)

    merged = _latest(places)
    by_series = grouped((run for runs in places for run in runs), lambda run: run[0].series_uid)
    if sum(len(runs) > 1 for runs in places) > len(places) / 2 or any(map(_differ_in_heart_rate, places)):
        layers = range(max(map(len, places)))
        if all(len(runs) == 1 for runs in by_series) or len(by_series) == 1:
            return [Stack([runs[layer] for runs in places if layer < len(runs)]) for layer in layers]
        return [Stack(runs) for runs in by_series]
    if not is_even(merged.depths) and sum(len(runs) > 2 for runs in by_series) > 1:
        ranges = sorted(tuple(Stack(runs).depths[[0, -1]]) for runs in by_series if len(runs) > 2)
        if any(later[0] < earlier[1] for earlier, later in pairwise(ranges)):  # planned again, a little aside
            return [Stack(runs) for runs in by_series]
    return [merged]


def _differ_in_heart_rate(runs: list[Run]) -> bool:
    """Tell a slice taken again under stress from one that was merely repeated."""
    spans = [max(plane.trigger_ms or 0 for plane in run) for run in runs if len(run) == len(runs[0])]
    return max(spans) > 1.3 * min(spans)


def _usual_length(runs: Iterable[Run]) -> int:
    return max(Counter(map(len, runs)).items(), key=lambda item: item[::-1])[0]


def _latest(places: list[list[Run]]) -> Stack:
    """Take at each place the last acquisition that is complete."""
    frames = _usual_length(run for runs in places for run in runs)
    stack = Stack([])
    for number, runs in enumerate(places):
        run = next((run for run in reversed(runs) if len(run) == frames), runs[-1])
        stack.runs.append(run)
        if len(runs) > 1:
            which = "the later" if run is runs[-1] else "the later has another number of frames, so the earlier"
            note = f"Slice {number} was acquired more than once: {which} (series {run[0].series_number}) is used."
            stack = replace(stack, notes=(*stack.notes, note))
    return stack


def _runs_at(planes: list[Plane]) -> list[Run]:
    """Part the planes at one place into acquisitions, earliest first."""
    series = grouped(planes, lambda plane: plane.series_uid)
    one_series_a_frame = len(series) == len(planes) == len({plane.trigger_ms for plane in planes})
    if one_series_a_frame and len(planes) >= FEWEST_CYCLE_FRAMES:
        return [planes]
    runs = [run for members in series for run in _repeats(members)]
    timed = all(run[0].acquired for run in runs)
    return sorted(
        runs, key=lambda run: (timed and min(p.acquired for p in run), run[0].series_number, run[0].instance or 0)
    )


def _repeats(planes: list[Plane]) -> list[Run]:
    """Part one series' planes at one place where the trigger time starts again from its beginning."""
    if any(plane.trigger_ms is None for plane in planes) or len(planes) < 2 * FEWEST_CYCLE_FRAMES:
        return [planes]
    orders: list[Callable[[Plane], tuple[object, ...]]] = [
        lambda plane: (plane.instance or 0, plane.index),
        lambda plane: (plane.acquired, plane.trigger_ms),
    ]
    for order in orders:
        ordered = sorted(planes, key=order)
        triggers = np.array([plane.trigger_ms for plane in ordered])
        starts = [0, *(np.flatnonzero(np.diff(triggers) < 0) + 1), len(planes)]
        runs = [ordered[start:stop] for start, stop in pairwise(starts)]
        from_the_r_wave = triggers[starts[:-1]].max() - triggers.min() < 0.5 * np.median(np.abs(np.diff(triggers)))
        if len(runs) > 1 and min(map(len, runs)) >= FEWEST_CYCLE_FRAMES and from_the_r_wave:
            return runs
    return [planes]
