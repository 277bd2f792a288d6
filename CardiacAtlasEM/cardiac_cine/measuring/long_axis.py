"""The numbers of the long-axis views: the atria, the LV's length and volumes, and the valves' excursions.

Volumes are by the area-length method: 8 / (3 pi) times the two views' areas, over a length. It is exact for an
ellipsoid. With one view, that view's area counts twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cardiac_cine.cine import Array, View
from cardiac_cine.cycle import Cycle
from cardiac_cine.errors import QualityWarning
from cardiac_cine.labels.hinges import Source
from cardiac_cine.labels.valves import MITRAL, hinge_names
from cardiac_cine.measuring import function
from cardiac_cine.measuring.chambers import Chambers
from cardiac_cine.measuring.diastole import FEWEST_KICK_FRAMES, pre_contraction_frame
from cardiac_cine.motion.alignment import Moments, aligned
from cardiac_cine.structures import ATRIA
from cardiac_cine.unedited import KEPT_FRAME_NOTE

MEASURING_ORDER = (View.FOUR_CHAMBER, View.TWO_CHAMBER, View.THREE_CHAMBER)
"""Where several views could give a value, the first of these does."""
_AREA_LENGTH = 8 / (3 * np.pi) / 1000
"""From mm to ml."""
_MM_PER_CM = 10
_VELOCITY_STEP_MS = 30
"""A usual cine's time between frames. Over less, a hinge's jitter would pass for speed: 1 mm in 15 ms is 7 cm/s."""
_LOSSES = {
    View.FOUR_CHAMBER: ("tricuspid", "TAPSE and the RV's values in this view are left out"),
    View.THREE_CHAMBER: ("aortic", "This view gives no strain"),
}
"""The second valve of each view that has one, and what is lost without it."""


@dataclass
class LongAxis:
    """What the long-axis views add to the measurements.

    Attributes
    ----------
    curves
        On the frames of the first view.
    methods
        For each value that may be either, "biplane" or "single-plane".
    """

    values: dict[str, float] = field(default_factory=dict)
    curves: dict[str, Array] = field(default_factory=dict)
    methods: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[QualityWarning] = field(default_factory=list)


def measure_long_axis(views: Sequence[Chambers]) -> LongAxis:
    """Measure one long-axis view or several, which come in the order of `MEASURING_ORDER`."""
    result = LongAxis()
    for key in ATRIA:
        # A three-chamber view shows the left atrium from its narrow side, and would give half its volume.
        if showing := [view for view in views if key in view.areas_mm2 and view.view is not View.THREE_CHAMBER]:
            _add_atrium(result, key, showing, views[0])
    if showing := ventricle_views(views):
        _add_ventricle(result, showing)
    for view in [view for view in views if view.has_valve and view.ed != view.es]:
        _add_mitral_motion(result, view, views[0])
        if view.view is View.FOUR_CHAMBER:
            _add_tapse(result, view, views[0])
    for view in views:
        result.warnings += _unplaced_valve(view)
        if view.view is View.FOUR_CHAMBER:
            result.values |= _right_ventricle(view)
    if any(view.segmentation.leading.key in ATRIA for view in views):
        result.notes.append("No LV is labelled to place the valves, so an atrium's length is its long diameter.")
    return result


def ventricle_views(views: Sequence[Chambers]) -> list[Chambers]:
    """Give the views that the LV's volumes come from: those with both ED and ES, or else the first with a valve."""
    closed = [view for view in views_for_volumes(views) if view.has_valve]
    return [view for view in closed if view.ed != view.es] or closed[:1]


def views_for_volumes(views: Sequence[Chambers]) -> Sequence[Chambers]:
    """Leave out the three-chamber view, unless it is alone. It cuts the outflow tract, and is square to neither."""
    return [view for view in views if view.view is not View.THREE_CHAMBER] or views


def _cycle(view: Chambers) -> Cycle:
    return view.segmentation.labels.cycle


def _onto(curve: Array, view: Chambers, other: Chambers) -> Array:
    """Give one view's curve on another's frames, with their ED and their ES together."""
    return (
        curve
        if view is other
        else aligned(curve, _cycle(view), (view.ed, view.es), _cycle(other), (other.ed, other.es), keep_peaks=True)
    )


def _extremes(areas: Array) -> Moments:
    return int(np.nanargmin(areas)), int(np.nanargmax(areas))


def _corrected_extremes(view: Chambers, key: str) -> Moments:
    """Give an atrium's smallest and largest frame. A corrected one, or a corrected ED or ES, holds that role."""
    areas, unedited = view.areas_mm2[key], view.segmentation.unedited
    extremes = _extremes(areas)
    if not (unedited and key in unedited.sizes and np.ptp(areas) > 0):
        return extremes
    share = (areas - areas.min()) / np.ptp(areas)
    kept = (
        unedited.kept_frame(key, areas, shortfall, frames, _cycle(view))
        for shortfall, *frames in zip(
            (share, 1 - share), _extremes(np.array(unedited.sizes[key])), (view.ed, view.es), strict=True
        )
    )
    smallest, largest = (free if frame is None else frame for free, frame in zip(extremes, kept, strict=True))
    return smallest, largest


def _record_planes(result: LongAxis, key: str, name: str | None, views: Sequence[Chambers]) -> str:
    """Record and give "biplane" or "single-plane". Values with a `name` get a note if they are single-plane."""
    result.methods[f"{key}_method"] = method = "biplane" if len(views) > 1 else "single-plane"
    if len(views) == 1 and name:
        result.notes.append(f"{name} are single-plane, from the {views[0].view.words} view alone.")
    return method


def _add_atrium(result: LongAxis, key: str, views: Sequence[Chambers], leading: Chambers) -> None:
    """Take the largest and smallest volume from the curve, on which the views' largest and smallest areas coincide."""
    moving = [view for view in views if np.nanmax(view.areas_mm2[key]) > np.nanmin(view.areas_mm2[key])]
    views = moving or views[:1]
    _record_planes(result, key, "The left atrium's volumes" if key == "la" else None, views)

    extremes = [_extremes(view.areas_mm2[key]) for view in views]
    areas, lengths = (
        [
            aligned(getattr(view, name)[key], _cycle(view), own, _cycle(views[0]), extremes[0])
            if view is not views[0]
            else getattr(view, name)[key]
            for view, own in zip(views, extremes, strict=True)
        ]
        for name in ("areas_mm2", "lengths_mm")
    )
    curve = _AREA_LENGTH * areas[0] * areas[-1] / np.min(lengths, 0)
    result.curves[f"{key}_ml"] = _onto(curve, views[0], leading)
    limits = [float(np.nanmin(curve)), float(np.nanmax(curve))]
    corrected = [_corrected_extremes(view, key) for view in views]
    for end, size in enumerate(("smaller", "larger")):
        for view, free, kept in zip(views, extremes, corrected, strict=True):
            if kept[end] != free[end]:
                limits[end] = _atrial_volume_ml(views, key, [frames[end] for frames in corrected])
                name = f"In the {view.view.words} view, the {key.upper()}'s {('minimum', 'maximum')[end]}"
                result.notes.append(KEPT_FRAME_NOTE.format(name, kept[end], "it", size))
    smallest, largest = limits
    if not moving:
        result.values[f"{key}_volume_ml"] = largest
        return
    result.values |= {
        f"{key}_max_ml": largest,
        f"{key}_min_ml": smallest,
        f"{key}_ef_percent": 100 * (1 - smallest / largest),
    }
    if key == "la":
        _add_emptying_phases(result, views, smallest, largest)


def _atrial_volume_ml(views: Sequence[Chambers], key: str, frames: Sequence[int]) -> float:
    """Give an atrium's volume from one frame of each view."""
    areas = [view.areas_mm2[key][frame] for view, frame in zip(views, frames, strict=True)]
    length = min(view.lengths_mm[key][frame] for view, frame in zip(views, frames, strict=True))
    return float(_AREA_LENGTH * areas[0] * areas[-1] / length)


def _add_emptying_phases(result: LongAxis, views: Sequence[Chambers], smallest: float, largest: float) -> None:
    """Part the left atrium's emptying, between its `largest` and `smallest` volume, where its contraction starts."""
    extremes = [_extremes(view.areas_mm2["la"]) for view in views]
    onsets = [pre_contraction_frame(view.areas_mm2["la"], _cycle(view)) for view in views]
    if known := [frame for frame in onsets if frame is not None]:
        # A view that shows no onset of its own takes the other's, at the same time before its smallest area.
        seen = onsets.index(known[0])
        lead = ((extremes[seen][0] - known[0]) / _cycle(views[seen]).frames) % 1
        frames = [
            (own[0] - round(lead * _cycle(view).frames)) % _cycle(view).frames if onset is None else onset
            for view, own, onset in zip(views, extremes, onsets, strict=True)
        ]
        if smallest < (before := _atrial_volume_ml(views, "la", frames)) < largest:
            result.values |= {
                "la_pre_contraction_ml": before,
                "la_passive_ef_percent": 100 * (1 - before / largest),
                "la_active_ef_percent": 100 * (1 - smallest / before),
            }
            return
    if _cycle(views[0]).is_film:
        result.notes.append(
            f"Passive and active emptying are left out. They need one whole beat of at least {FEWEST_KICK_FRAMES} "
            "frames, in which the atrium's contraction stands out."
        )


def _add_ventricle(result: LongAxis, views: Sequence[Chambers]) -> None:
    """Take the longer of the views' lengths, since a view that misses the apex shortens it."""
    name = "lv_" + _record_planes(result, "lv_long_axis", "The LV's long-axis volumes", views).replace("-", "_")
    areas, lengths = (
        np.array([getattr(view, kind)["lv"][[view.ed, view.es]] for view in views])
        for kind in ("areas_mm2", "lengths_mm")
    )
    volumes = _AREA_LENGTH * areas[0] * areas[-1] / lengths.max(0)
    at_ed, at_es = lengths.max(0)
    if views[0].ed == views[0].es:
        result.values |= {f"{name}_volume_ml": volumes[0], "lv_length_mm": at_ed}
    else:
        result.values |= function.ventricle(name, volumes, 0, 1) | {"lv_length_ed_mm": at_ed, "lv_length_es_mm": at_es}


def _add_mitral_motion(result: LongAxis, view: Chambers, leading: Chambers) -> None:
    """MAPSE is the mean of the first view's two hinges, where it is greatest. s', e' and a' are means too."""
    descent, names = view.mitral_descent_mm(), hinge_names(view.segmentation.labels)[MITRAL]
    peaks, is_first = descent[np.nanargmax(descent.mean(1))], "mapse_mm" not in result.values
    if is_first:
        result.values["mapse_mm"] = peaks.mean()
        result.curves["mitral_descent_mm"] = _onto(descent.mean(1), view, leading)
    result.values |= {f"mapse_{name}_mm": peak for name, peak in zip(names, peaks, strict=True)}
    for wave, velocities in _annular_velocities(view, descent).items() if is_first else ():
        result.values[f"mitral_{wave}_prime_cm_per_s"] = velocities.mean()
        result.values |= {f"mitral_{n}_{wave}_prime_cm_per_s": one for n, one in zip(names, velocities, strict=True)}


def _annular_velocities(view: Chambers, descent_mm: Array) -> dict[str, Array]:
    """Give each mitral hinge's (2,) peak speeds in cm/s, by wave: "s" in systole, "e" in early filling, "a" in late.

    They need the times of one whole beat. "e" and "a" need an atrial contraction that stands out, or else cannot be
    told apart. Without one, the first part of diastole gives "e" alone.
    """
    cine = view.segmentation.labels
    cycle = cine.cycle
    if not (cine.frame_ms and cycle.is_closed and cycle.frames >= FEWEST_KICK_FRAMES and np.isfinite(descent_mm).all()):
        return {}
    speeds = np.stack([function.rates_per_s(one / _MM_PER_CM, cine, _VELOCITY_STEP_MS) for one in descent_mm.T], 1)
    speeds, es = np.roll(speeds, -view.ed, 0), (view.es - view.ed) % cycle.frames
    onset = pre_contraction_frame(view.areas_mm2["la"], cycle) if "la" in view.areas_mm2 else None
    late = None if onset is None else (onset - view.ed) % cycle.frames
    waves = {"s": speeds[: es + 1].max(0)}
    if late is not None and late > es:
        return waves | {"e": -speeds[es : late + 1].min(0), "a": -speeds[late:].min(0)}
    return waves | {"e": -speeds[es : es + 1 + int(function.EARLY_DIASTOLE * (cycle.frames - es))].min(0)}


def _add_tapse(result: LongAxis, view: Chambers, leading: Chambers) -> None:
    """TAPSE needs the tricuspid valve at ED and at ES, where the method found it or the user put it."""
    if np.isfinite((travel := view.tricuspid_travel_mm())[view.es]) and not _unplaced_valve(view):
        result.values["tapse_mm"] = np.nanmax(travel)
        result.curves["tricuspid_descent_mm"] = _onto(travel, view, leading)


def _right_ventricle(view: Chambers) -> dict[str, float]:
    """Give a four-chamber view's RV fractional area change, 100 (1 - ES area / ED area), and its basal diameter.

    A method's RV counts only where its valve is placed. Otherwise it may run on into the atrium.
    """
    values, outlined = {}, set(view.outlines.get("rv", ()))
    at_ed, at_es = view.segmentation.sizes["rv"][[view.ed, view.es], 0]
    is_closed = view.segmentation.hinges is None or {view.ed, view.es} <= outlined
    if view.ed != view.es and at_ed and at_es and is_closed:
        values["rv_fac_percent"] = 100 * (1 - at_es / at_ed)
    if view.ed in outlined:
        values["rv_basal_diameter_mm"] = view.rv_basal_diameter_mm()
    return values


def _unplaced_valve(view: Chambers) -> list[QualityWarning]:
    """Warn if a view's tricuspid or aortic valve has hinges that only stand in, at ED or at ES."""
    hinges = view.segmentation.hinges
    if not (hinges and (hinges.sources[[view.ed, view.es], MITRAL + 1 :] == Source.GUESSED).any()):
        return []
    valve, loss = _LOSSES[view.view]
    message = (
        f"The {valve} valve was not found. {loss} until you have moved its hinges into place, at ED (frame "
        f"{view.ed}) and at ES (frame {view.es})."
    )
    return [QualityWarning("lost_hinge", message, view=view.view)]
