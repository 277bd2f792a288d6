"""The report's plots of curves through the cycle. `templates/plot.html` draws them as SVG."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cardiac_cine.cine import Array
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.names import curve_colour, name_and_unit
from cardiac_cine.measuring.strain.result import OVERVIEW_COLOURS, Curve
from cardiac_cine.measuring.timeline import Timeline
from cardiac_cine.measuring.wall import LEVELS
from cardiac_cine.report.moments import matching_frames, phases_of
from cardiac_cine.result import Segmentation

_MOST_STEPS, _ROUND_STEPS = 6, (1, 2, 5, 10)
# In pixels.
_LARGE, _SMALL = (380, 220), (300, 190)
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 14, 22, 38
_WALL_COLOURS = {
    "anterior": (213, 94, 0),
    "anteroseptal": (204, 121, 167),
    "septal": (0, 114, 178),
    "inferoseptal": (0, 114, 178),
    "inferior": (0, 158, 115),
    "inferolateral": (230, 159, 0),
    "lateral": (60, 60, 60),
    "anterolateral": (60, 60, 60),
}
"""Each wall has one colour at every level."""
_DIRECTIONS = ("circumferential", "radial", "longitudinal")


@dataclass(frozen=True, eq=False)
class Line:
    """A curve: its (frame,) values, NaN where they are unknown, and their places on its timeline."""

    name: str
    colour: tuple[int, ...]
    timeline: Timeline
    values: Array


@dataclass(frozen=True)
class Axis:
    """The values at an axis's two ends, their places in the SVG's pixels, and the round numbers that label it."""

    low: float
    high: float
    start: int
    end: int
    ticks: list[float]

    @classmethod
    def of(cls, values: Array, start: int, end: int, *, least_step: float = 0) -> "Axis":
        """Give an axis that holds 0 and all the known values."""
        low, high = float(np.nanmin(values, initial=0)), float(np.nanmax(values, initial=0))
        high = high if high > low else low + 1
        least = max((high - low) / _MOST_STEPS, least_step)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in _ROUND_STEPS if power * factor >= least)
        ticks = [number * step for number in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return cls(low, high, start, end, ticks)

    def at(self, values: ArrayLike) -> Any:
        """Give the place in pixels of a value, or a list of those of several."""
        return np.interp(np.asarray(values), (self.low, self.high), (self.start, self.end)).round(1).tolist()


@dataclass(frozen=True)
class Plot:
    """Curves from ED on.

    Attributes
    ----------
    is_film
        Whether the points are joined. An ED/ES pair has no curve between its frames.
    phases
        The x of ED and ES, by name.
    frames
        For each view, the x of each of its frames. The viewer marks the one on show.
    """

    title: str
    size: tuple[int, int]
    lines: Sequence[Line]
    across: Axis
    up: Axis
    is_film: bool
    phases: dict[str, float]
    frames: list[list[float]]

    def paths(self, line: Line) -> tuple[str, str]:
        """Give a line as two SVG paths: its stretches of curve, and its points that have no known neighbour."""
        order = line.timeline.order
        is_known = np.isfinite(line.values[order])
        is_joined = np.r_[False, is_known[:-1] & is_known[1:] & self.is_film, False]
        points = zip(self.across.at(line.timeline.from_ed[order]), self.up.at(line.values[order]), strict=True)
        curve, dots = "", ""
        for number, (x, y) in enumerate(points):
            if is_joined[number] or is_joined[number + 1]:
                curve += f"{'L' if is_joined[number] else 'M'}{x} {y}"
            elif is_known[number]:
                dots += f"M{x} {y}h0"
        return curve, dots


def plot_of(measurements: Measurements, title: str, keys: Collection[str]) -> Plot | None:
    """Plot some of the measured curves, which share a unit and lie on the first view's frames."""
    first = measurements.result.first
    if not keys or measurements.ed_frame is None:
        return None
    timeline = Timeline.of(first.labels, first.phases[0])
    lines = [Line(name_and_unit(key)[0], curve_colour(key), timeline, measurements.curves[key]) for key in keys]
    return _plot(measurements, f"{title}, {name_and_unit(next(iter(keys)))[1]}", lines, first)


def global_strain_plot(measurements: Measurements) -> Plot | None:
    """Plot GCS, GRS, GLS and the left atrium's strain."""
    first = measurements.result.first
    timeline, curves = measurements.strain.plotted(first) if measurements.strain else (None, {})
    if not (timeline and curves):
        return None
    lines = [Line(name, OVERVIEW_COLOURS[name], timeline, values) for name, values in curves.items()]
    return _plot(measurements, "Global strain, %", lines, first, own_times=timeline.is_timed)


def segment_strain_plots(measurements: Measurements) -> list[list[Plot]]:
    """Plot the segments' strain: a row for each direction, with a plot for each level, all on one scale."""
    rows = []
    for direction in _DIRECTIONS:
        if not (segments := measurements.strain.segments(direction) if measurements.strain else []):
            continue
        view = next(one for one in measurements.result.views if one.view is segments[0].cine.view)
        own_times = all(one.cine.frame_ms for one in segments)
        lines = [_segment_line(one, view, own_times=own_times) for one in segments]
        row = []
        for level, name in enumerate(LEVELS):
            if own := [line for line, one in zip(lines, segments, strict=True) if one.sectors[0].level == level]:
                title = f"{name.capitalize()} {direction} strain, %"
                row.append(_plot(measurements, title, own, view, own_times=own_times, scale_of=lines))
        rows.append(row)
    return rows


def _segment_line(curve: Curve, view: Segmentation, *, own_times: bool) -> Line:
    if curve.region.startswith("aha_"):
        wall = curve.sectors[0].wall
        name = f"{curve.sectors[0].number} {wall}"
    else:  # such as "basal_septal", or "mid_anterior_and_inferior"
        _, wall, *further = curve.region.split("_")
        name = " ".join([wall, *further])
    colour = _WALL_COLOURS[wall]
    if own_times:
        return Line(name, colour, Timeline.of(curve.cine, curve.ed), curve.values)
    return Line(name, colour, Timeline.of(view.labels, view.phases[0]), curve.on_frames(view.labels.cycle, view.phases))


def _plot(
    measurements: Measurements,
    title: str,
    lines: Sequence[Line],
    view: Segmentation,
    *,
    own_times: bool = False,
    scale_of: Sequence[Line] = (),
) -> Plot:
    """Plot lines on the frames of one `view`; or, with `own_times`, each at the times of the view that it came from.

    A plot that has the `scale_of` further lines is one of a row, and is small.
    """
    width, height = size = _SMALL if scale_of else _LARGE
    times = np.concatenate([line.timeline.from_ed for line in scale_of or lines])
    across = Axis.of(times, _LEFT, width - _RIGHT, least_step=1)
    up = Axis.of(np.concatenate([line.values for line in scale_of or lines]), height - _BOTTOM, _TOP)
    timeline = Timeline.of(view.labels, view.phases[0])

    def places(other: Segmentation) -> list[float]:
        if own_times and other.labels.frame_ms and other.labels.cycle.is_film and phases_of(other):
            return across.at(Timeline.of(other.labels, other.phases[0]).from_ed)
        if timeline.is_timed != lines[0].timeline.is_timed or (own_times and not view.labels.cycle.is_film):
            return []
        return across.at(timeline.from_ed[matching_frames(other, view)])

    phases = {name: own[frame] for name, frame in phases_of(view).items()} if (own := places(view)) else {}
    frames = list(map(places, measurements.result.views))
    return Plot(title, size, lines, across, up, view.labels.cycle.is_film or own_times, phases, frames)
