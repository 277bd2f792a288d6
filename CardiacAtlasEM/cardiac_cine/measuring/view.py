"""Measure one view by itself: its size on every frame, ED and ES, the ventricles' function, and the wall."""

import numpy as np

from cardiac_cine.cine import Array, Cine, Segmentation
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.structures import ATRIA, LV
from cardiac_cine.labels.ventricles import apex_direction
from cardiac_cine.measuring import function, quality
from cardiac_cine.measuring.contours import trace_contours
from cardiac_cine.measuring.curves import moving_base_curve
from cardiac_cine.measuring.measurements import Choices, Measurements
from cardiac_cine.measuring.wall import largest_thickness_mm, strain_curves, wall_regions
from cardiac_cine.motion.phases import Contraction, wholly_labelled


def measure_view(segmentation: Segmentation, choices: Choices) -> Measurements:
    """Measure one view's labels. A stack gives volumes, and a single slice areas.

    Volume is area times slice distance. A frame with no label is unlabelled, and is passed over.
    """
    cine = segmentation.labels
    choices.check(len(cine.voxels))
    labels = np.ascontiguousarray(cine.voxels[..., *bounding_box(cine.voxels, 2)])
    stack = labels.shape[1] > 1
    unit, size = ("ml", cine.geometry.voxel_ml) if stack else ("area_mm2", float(np.prod(cine.geometry.pixel_mm)))
    names = {s.measured_as: s.value for s in segmentation.label_set}
    amounts = {name: np.count_nonzero(labels == value, (2, 3)) * size for name, value in names.items()}
    first = next(iter(amounts))
    labelled = wholly_labelled(amounts[first])
    if not labelled.any():
        raise CineError(
            f"No frame holds the {segmentation.label_set.structures[0].meaning.lower()}. Segment at least one."
        )

    to_apex = apex_direction(amounts[first] + amounts.get("myocardium", 0), cine.geometry)
    film = cine.cycle.is_film and bool(labelled.all())
    fullness = amounts[first][:, ::to_apex]
    if first in ATRIA:  # an atrium fills while the ventricle empties
        fullness = np.divide(1, fullness.sum(1, keepdims=True), out=np.zeros((len(labels), 1)), where=labelled[:, None])
    contraction = Contraction.of_slices(fullness, cine.cycle, choices.ed_frame, choices.es_frame)
    ed, es = contraction.ed, contraction.es
    chosen = choices.ed_frame is not None or choices.es_frame is not None
    emptying = fullness[ed].sum() > fullness[es].sum()
    if chosen and not (labelled[[ed, es]].all() and (emptying or labelled.sum() == 1)):
        raise CineError(
            f"Frame {ed} (ED) must be labelled, with a fuller ventricle than frame {es} (ES). Frames count from 0."
        )
    if not ((labels[ed] == names[first]) & (labels[es] == names[first])).any():
        raise CineError("The frames' labels do not overlap. Give each structure a value, not a volume of its own.")
    curves = {
        name: moving_base_curve(amount[:, ::to_apex], contraction)
        if film and amount.any(1).all() and name not in ATRIA
        else np.where(amount.any(1) & labelled, amount.sum(1), np.nan)
        for name, amount in amounts.items()
        if amount[labelled].any()
    }
    result = Measurements(
        curves=({"time_ms": np.array(cine.times_ms)} if cine.times_ms else {})
        | {f"{name}_{unit}": curve for name, curve in curves.items()},
        warnings=[*cine.warnings, *segmentation.warnings],
        notes=[*cine.notes, *segmentation.notes],
        provenance=segmentation.provenance | ({"input": cine.description} if cine.description else {}),
    )
    if ed != es:
        result.ed_frame, result.es_frame = ed, es
    if first == "lv" and stack:
        _add_function(result, cine, curves, contraction)
        _add_papillary_mass(result, segmentation, ed)
        _add_wall(result, cine, labels, amounts, contraction)
    else:
        phases = {"_ed": ed, "_es": es} if ed != es else {"": ed}
        result.values = {f"{n}{p}_{unit}": c[f] for n, c in curves.items() for p, f in phases.items() if c[f] > 0}

    warnings, has_left = result.warnings, stack and first in ("lv", "epicardial")
    warnings += quality.unlabelled(labelled)
    warnings += quality.cycle(cine, contraction) if film else ()
    warnings += quality.coverage(amounts, to_apex, cine.geometry.slice_mm, ed, es) if has_left else ()
    warnings += quality.cut_off(cine.voxels)
    for name in [name for name in curves if name != "myocardium"]:
        title = "epicardium" if name == "epicardial" else name.upper()
        warnings += quality.gaps(title, amounts[name])
        warnings += quality.jump(title, amounts[name], cine.cycle) if film else ()
    if segmentation.confidence is not None:
        warnings += quality.low_confidence(segmentation.confidence, np.sum(list(amounts.values()), 0), ed, es)
    return result


def _add_function(result: Measurements, cine: Cine, curves: dict[str, Array], contraction: Contraction) -> None:
    values, ed, es = result.values, contraction.ed, contraction.es
    sides = [side for side in ("lv", "rv") if side in curves]
    for side in sides:
        if ed != es:
            values |= function.ventricle(side, curves[side], ed, es)
        elif curves[side][ed] > 0:
            values[f"{side}_volume_ml"] = curves[side][ed]
    if "myocardium" in curves and curves["myocardium"][ed] > 0:
        values["lv_mass_g"] = curves["myocardium"][ed] * function.MYOCARDIUM_G_PER_ML
    if beat_ms := function.beat_ms(cine):
        values["heart_rate_bpm"] = function.heart_rate_bpm(beat_ms)
    for side in [side for side in sides if f"{side}_sv_ml" in values]:
        if beat_ms and (function.passes_systole(contraction) or not cine.cycle.is_partial):
            values[f"{side}_cardiac_output_l_per_min"] = values[f"{side}_sv_ml"] * 60 / beat_ms
        if (beat_ms or cine.cycle.is_partial) and cine.frame_ms and np.isfinite(curves[side]).all():
            values |= function.peak_rates(side, curves[side], cine, contraction)


def _add_papillary_mass(result: Measurements, segmentation: Segmentation, ed: int) -> None:
    """Weigh what lies within the cavity at ED and has the intensities that the EM found for muscle there."""
    if segmentation.image and (limits := segmentation.provenance.get("papillary_intensities")):
        inside = segmentation.image.voxels[ed][segmentation.labels.voxels[ed] == LV]
        volume_ml = (
            np.count_nonzero((inside >= limits[0]) & (inside <= limits[1])) * segmentation.labels.geometry.voxel_ml
        )
        result.values["lv_papillary_mass_g"] = volume_ml * function.MYOCARDIUM_G_PER_ML


def _add_wall(
    result: Measurements, cine: Cine, labels: Array, amounts: dict[str, Array], contraction: Contraction
) -> None:
    """Add what needs the contours: segments, strain, and the checks of the wall."""
    ed, es = contraction.ed, contraction.es
    if "rv_sv_ml" in result.values:
        result.warnings += quality.stroke_volumes(amounts["lv"], amounts["rv"], ed, es)
    if "myocardium_ml" not in result.curves:
        return
    result.contours = contours = trace_contours(labels, cine.geometry, ed)
    if thickest := largest_thickness_mm(contours, ed):
        result.values["max_wall_thickness_mm"] = thickest
    result.warnings += quality.open_wall(contours)
    result.warnings += quality.drift(result.curves["myocardium_ml"], amounts["myocardium"])
    if ed == es:
        return
    result.regions = wall_regions(contours, cine.geometry, ed, es)
    if contours.septum is None:
        result.notes.append("No RV touches the wall, so the AHA segments cannot be placed.")
    elif not cine.geometry.oriented:
        result.notes.append(
            "The file has no patient orientation, so anterior and inferior segments are reported together."
        )
    strains = strain_curves(contours, ed)
    result.curves |= strains
    result.values |= {f"es_{name}": curve[es] for name, curve in strains.items()}
