"""Strain curves, what is read off each, and the tracked points behind them."""

from dataclasses import dataclass, field

import numpy as np

from cardiac_cine.cine import Array, Cine, View
from cardiac_cine.cycle import Cycle
from cardiac_cine.errors import QualityWarning
from cardiac_cine.measuring import function
from cardiac_cine.measuring.timeline import Timeline
from cardiac_cine.measuring.wall import Sector
from cardiac_cine.motion.alignment import Moments, aligned
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import FOUR_CHAMBER

_OVERVIEW = {
    ("global", "circumferential"): "GCS",
    ("global", "radial"): "GRS",
    ("global", "longitudinal"): "GLS",
    ("left_atrium", "longitudinal"): "LA",
}
OVERVIEW_COLOURS = {name: one.colour for name, one in zip(_OVERVIEW.values(), FOUR_CHAMBER, strict=False)}
"""The curves borrow the colours of the LV, the myocardium, the RV and the left atrium."""


@dataclass(frozen=True, eq=False)
class Curve:
    """One strain, in percent, or one rotation, in degrees.

    Attributes
    ----------
    region
        "global", a level, a segment's key, a wall of the LV, "left_atrium" or "rv_free_wall".
    direction
        "circumferential", "radial", "longitudinal", "rotation" or "twist".
    layer
        "endocardial", "mid-wall", "epicardial"; or "wall", for the whole thickness.
    values
        (frame,) on the frames of `cine`, whose ED and ES these are.
    sectors
        Where a segment lies on the bullseye.
    """

    region: str
    direction: str
    layer: str
    values: Array
    cine: Cine
    ed: int
    es: int
    sectors: tuple[Sector, ...] = ()

    @property
    def name(self) -> str:
        """For people, as in "Global circumferential, endocardial"."""
        layer = "" if self.is_main else f", {self.layer}"
        return f"{self.region.replace('_', ' ').capitalize().replace('Rv', 'RV')} {self.direction}{layer}"

    @property
    def unit(self) -> str:
        """As in a key."""
        return "deg" if self.direction in ("rotation", "twist") else "percent"

    @property
    def is_main(self) -> bool:
        """Whether it is the one of its layers that is reported first: the mid-wall, or the whole wall."""
        return self.layer in ("mid-wall", "wall")

    @property
    def peak_frame(self) -> int:
        """The frame on which the curve is furthest from 0. So a segment that bulges peaks with the other sign."""
        return int(np.nanargmax(np.abs(self.values)))

    @property
    def peak(self) -> float:
        """The value on that frame."""
        return float(self.values[self.peak_frame])

    def on_frames(self, cycle: Cycle, phases: Moments) -> Array:
        """Give the values on the frames of another cine, whose ED and ES are `phases`."""
        if self.cine.cycle == cycle and self.ed == phases[0] and phases[1] in (self.es, self.ed):
            return self.values
        return aligned(self.values, self.cine.cycle, (self.ed, self.es), cycle, phases, keep_peaks=True)

    def summary(self) -> dict[str, float]:
        """Give `peak` and `es`; and where times are known, `time_to_peak_ms` and, for a strain, the two rates."""
        found = {"peak": self.peak, "es": float(self.values[self.es])}
        cycle, frame_ms = self.cine.cycle, self.cine.frame_ms
        if not frame_ms:
            return found
        beat = cycle.period
        since_ed: Array = np.arange(cycle.frames) - self.ed
        since_ed = since_ed % beat if np.isfinite(beat) else since_ed
        found["time_to_peak_ms"] = since_ed[self.peak_frame] * frame_ms
        if self.unit != "percent" or not np.isfinite(self.values).all():
            return found
        way = 1 if self.direction == "radial" or self.region == "left_atrium" else -1
        rates, es = way * function.rates_per_s(self.values / 100, self.cine), since_ed[self.es]
        found["systolic_rate_per_s"] = way * rates[(since_ed >= 0) & (since_ed <= es)].max(initial=0)
        early = (since_ed > es) & (since_ed <= es + function.EARLY_DIASTOLE * (beat - es))
        if early.any() and np.isfinite(beat):
            found["diastolic_rate_per_s"] = way * rates[early].min()
        return found


@dataclass(frozen=True, eq=False)
class TrackedWall:
    """Material points of one view.

    Attributes
    ----------
    cine
        The view's labels, for their grid.
    slices, points
        (item,) the slice of each wall, and its (frame, item, along, layer) complex points, from the inside out.
    """

    cine: Cine
    slices: Array
    points: Array
    ed: int


@dataclass
class Strain:
    """All that was tracked in an examination. `values` holds what goes into `measurements.json`."""

    curves: list[Curve] = field(default_factory=list)
    walls: list[TrackedWall] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)
    gls_views: list[View] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[QualityWarning] = field(default_factory=list)

    def add(self, curve: Curve, name: str = "", *, whole: bool = False) -> None:
        """Keep a curve. With a `name`, its peak goes into the values; and if `whole`, all that is read off it."""
        self.curves.append(curve)
        if name:
            endings = {"peak": curve.unit, "es": f"es_{curve.unit}"}
            found = curve.summary() if whole else {"peak": curve.peak}
            self.values |= {f"{name}_{endings.get(key, key)}": value for key, value in found.items()}

    def extend(self, other: "Strain") -> None:
        """Add all that another holds, after what this one does."""
        self.curves += other.curves
        self.walls += other.walls
        self.values |= other.values
        self.gls_views += other.gls_views
        self.notes += other.notes
        self.warnings += other.warnings

    def segments(self, direction: str) -> list[Curve]:
        """Give the main curve of each segment, in one direction."""
        return [curve for curve in self.curves if curve.sectors and curve.is_main and curve.direction == direction]

    def overview(self, view: Segmentation) -> dict[str, Array]:
        """Give the global curves by their short names, as (frame,) percentages on the frames of a view."""
        return {name: one.on_frames(view.labels.cycle, view.phases) for name, one in self._global_curves.items()}

    def plotted(self, view: Segmentation) -> tuple[Timeline, dict[str, Array]]:
        """Give the global curves on one axis, on which each has its peak at its own time to peak.

        The views differ in heart rate, so the axis holds the frames of all. Without times, it holds those of `view`.
        """
        curves = self._global_curves
        if not (curves and all(one.cine.frame_ms and one.cine.cycle.is_film for one in curves.values())):
            return Timeline.of(view.labels, view.phases[0]), self.overview(view)
        own = {name: Timeline.of(curve.cine, curve.ed) for name, curve in curves.items()}
        times = np.unique(np.concatenate([one.from_ed for one in own.values()]))
        return Timeline(times, is_timed=True), {
            name: np.interp(times, one.from_ed[one.order], curves[name].values[one.order], np.nan, np.nan)
            for name, one in own.items()
        }

    @property
    def _global_curves(self) -> dict[str, Curve]:
        return {
            _OVERVIEW[curve.region, curve.direction]: curve
            for curve in self.curves
            if curve.is_main and (curve.region, curve.direction) in _OVERVIEW
        }
