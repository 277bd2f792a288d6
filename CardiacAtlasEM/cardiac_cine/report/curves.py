"""The report's plots of curves through the cycle. `templates/plot.html` draws them as SVG."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.names import curve_colour, name_and_unit
from cardiac_cine.measuring.strain.result import OVERVIEW_COLOURS, Curve
from cardiac_cine.measuring.timeline import Timeline
from cardiac_cine.measuring.wall import LEVELS
from cardiac_cine.report.moments import matching_frames, phases_of
from cardiac_cine.result import Segmentation

_MOST_STEPS, _ROUND_STEPS = 6, (1, 2, 5, 10)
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

    @property
    def runs(self) -> list[list[tuple[float, float]]]:
        """The (place, value) points from left to right, split where a value is unknown."""
        runs: list[list[tuple[float, float]]] = [[]]
        order = self.timeline.order
        for place, value in zip(self.timeline.from_ed[order].tolist(), self.values[order].tolist(), strict=True):
            if math.isfinite(value):
                runs[-1].append((place, value))
            else:
                runs.append([])
        return list(filter(None, runs))


@dataclass(frozen=True)
class Axis:
    """The values at an axis's two ends, and the round numbers that label it."""

    low: float
    high: float
    ticks: list[float]

    @classmethod
    def of(cls, values: Array, *, least_step: float = 0) -> "Axis":
        """Give an axis that holds 0 and all the known values."""
        low, high = float(np.nanmin(values, initial=0)), float(np.nanmax(values, initial=0))
        high = high if high > low else low + 1
        least = max((high - low) / _MOST_STEPS, least_step)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in _ROUND_STEPS if power * factor >= least)
        return cls(low, high, [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)])

    def share(self, value: float) -> float:
        """Tell how far along the axis a value lies, from 0 to 1."""
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Plot:
    """Curves from ED on.

    Attributes
    ----------
    is_film
        Whether the points are joined. An ED/ES pair has no curve between its frames.
    phases
        The places of ED and ES, by name.
    frames
        For each view, the place of each of its frames. The viewer marks the one on show.
    """

    title: str
    lines: Sequence[Line]
    across: Axis
    up: Axis
    is_film: bool
    phases: dict[str, float]
    frames: list[list[float]]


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
    rows, curves = [], measurements.strain.curves if measurements.strain else []
    for direction in _DIRECTIONS:
        if not (segments := [one for one in curves if one.sectors and one.is_main and one.direction == direction]):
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
    """Plot lines on the frames of one `view`; or, with `own_times`, each at the times of the view that it came from."""
    timeline, scale_of = Timeline.of(view.labels, view.phases[0]), scale_of or lines

    def places(other: Segmentation) -> Array:
        if own_times and other.labels.frame_ms and other.labels.cycle.is_film and phases_of(other):
            return Timeline.of(other.labels, other.phases[0]).from_ed
        if timeline.is_timed != lines[0].timeline.is_timed:
            return np.zeros(0)
        return timeline.from_ed[matching_frames(other, view)]

    own = places(view)
    return Plot(
        title,
        lines,
        Axis.of(np.concatenate([line.timeline.from_ed for line in scale_of]), least_step=1),
        Axis.of(np.concatenate([line.values for line in scale_of])),
        view.labels.cycle.is_film or own_times,
        {name: float(own[frame]) for name, frame in phases_of(view).items() if len(own)},
        [places(other).round(1).tolist() for other in measurements.result.views],
    )
