"""Measure one view by itself: its size on every frame, ED and ES, the ventricles' function, and the wall."""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.labels.papillary import cavity_muscle
from cardiac_cine.measuring import function, quality
from cardiac_cine.measuring.contours import trace_contours
from cardiac_cine.measuring.curves import size_curve, unbent_curve
from cardiac_cine.measuring.diastole import filling_rates
from cardiac_cine.measuring.measurements import Measurements
from cardiac_cine.measuring.wall import largest_thickness_mm, strain_curves, wall_regions
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.unedited import KEPT_FRAME_NOTE

_RV_FRAMES_NOTE = "The RV has its ED on frame {} and its ES on frame {}. After any edit, it takes the LV's frames."
_FALSE_INTENSITIES = ("artefact", "failed_slice", "saturation")
"""With these warnings, a voxel's intensity does not tell how much muscle it holds."""


def measure_view(view: Segmentation) -> Measurements:
    """Measure one view's labels. A stack gives volumes in ml, and a single slice areas in mm².

    Volume is area times slice distance. A frame with no label is unlabelled, and is passed over.
    """
    cine, amounts, contraction, labelled = view.labels, view.sizes, view.contraction, view.labelled
    (ed, es), leading, unit = view.phases, view.leading, "ml" if view.is_stack else "area_mm2"
    if not (view.cropped[[ed, es]] == leading.value).all(0).any():
        raise CineError("The frames' labels do not overlap. Give each structure a value, not a volume of its own.")
    film = cine.cycle.is_film and bool(labelled.all())
    curves = {name: size_curve(view, name) for name, amount in amounts.items() if amount[labelled].any()}
    result = Measurements(
        ExaminationResult((view,)),
        curves=({"time_ms": np.array(cine.times_ms)} if cine.times_ms else {})
        | {f"{name}_{unit}": curve for name, curve in curves.items()},
        warnings=[*cine.warnings, *view.warnings],
        notes=list(cine.notes),
        measured_views=[view],
    )
    if leading.key == "lv" and view.is_stack:
        _add_function(result, view, curves)
        _add_papillary_mass(result, view, ed)
        _add_wall(result, view)
    else:
        phases = function.phase_frames(ed, es)
        result.values = {f"{n}{p}_{unit}": c[f] for n, c in curves.items() for p, f in phases.items() if c[f] > 0}

    warnings, has_left = result.warnings, view.is_stack and leading.measured_as in ("lv", "epicardial")
    warnings += quality.unlabelled(labelled)
    warnings += quality.cycle(cine, contraction) if film else ()
    warnings += quality.coverage(amounts, view.to_apex, cine.geometry.slice_mm, ed, es) if has_left else ()
    warnings += quality.cut_off(cine.voxels)
    for name in [name for name in curves if name != "myocardium"]:
        title = "epicardium" if name == "epicardial" else name.upper()
        warnings += quality.gaps(title, amounts[name])
        warnings += quality.jump(title, amounts[name], cine.cycle) if film else ()
    if view.confidence is not None:
        warnings += quality.low_confidence(view.confidence, np.sum(list(amounts.values()), 0), ed, es)
    return result


def _add_function(result: Measurements, view: Segmentation, curves: dict[str, Array]) -> None:
    values, cine, contraction, (ed, es) = result.values, view.labels, view.contraction, view.phases
    sides = [side for side in ("lv", "rv") if side in curves]
    for side in sides:
        if ed != es:
            values |= function.ventricle(side, curves[side], *(view.rv_phases if side == "rv" else view.phases))
        elif curves[side][ed] > 0:
            values[f"{side}_volume_ml"] = curves[side][ed]
    for name, size, kept, used in zip(("ED", "ES"), ("larger", "smaller"), view.kept_frames, (ed, es), strict=True):
        if kept == used:
            result.notes.append(KEPT_FRAME_NOTE.format(name, kept, "the LV", size))
    if view.rv_phases != view.phases:
        result.notes.append(_RV_FRAMES_NOTE.format(*view.rv_phases))
    if "myocardium" in curves and curves["myocardium"][ed] > 0:
        values["lv_mass_g"] = curves["myocardium"][ed] * function.MYOCARDIUM_G_PER_ML
    if beat_ms := function.beat_ms(cine):
        values["heart_rate_bpm"] = function.heart_rate_bpm(beat_ms)
    for side in [side for side in sides if f"{side}_sv_ml" in values]:
        if beat_ms and (function.passes_systole(contraction) or not cine.cycle.is_partial):
            values[f"{side}_cardiac_output_l_per_min"] = values[f"{side}_sv_ml"] * 60 / beat_ms
        if (beat_ms or cine.cycle.is_partial) and cine.frame_ms and np.isfinite(curves[side]).all():
            values |= function.peak_rates(side, curves[side], cine, contraction)
            if cine.cycle.is_closed:
                values |= filling_rates(side, curves[side], unbent_curve(view, side), cine)


def _add_papillary_mass(result: Measurements, view: Segmentation, ed: int) -> None:
    """Weigh the muscle within the cavity at ED, where the method counted it as cavity and the images can show it."""
    made = view.provenance
    if view.image is None or made.papillary != "cavity" or made.settings.get("prior") == "registered":
        return
    # In a black-blood image, slow blood between the trabeculae is as bright as they are.
    if view.is_blood_dark or any(warning.code in _FALSE_INTENSITIES for warning in view.warnings):
        result.notes.append("There is no papillary mass: it needs bright blood, and images without a fault.")
        return
    if muscle := cavity_muscle(view.image.voxels[ed], view.labels.voxels[ed]):
        volume_ml = float(muscle.shares.sum()) * view.labels.geometry.voxel_ml
        result.values["lv_papillary_mass_g"] = volume_ml * function.MYOCARDIUM_G_PER_ML


def _add_wall(result: Measurements, view: Segmentation) -> None:
    """Add what needs the contours: segments, strain, and the checks of the wall."""
    cine, amounts, (ed, es) = view.labels, view.sizes, view.phases
    if "rv_sv_ml" in result.values:
        result.warnings += quality.stroke_volumes(amounts["lv"], amounts["rv"], view.phases, view.rv_phases)
    if "myocardium_ml" not in result.curves:
        return
    result.contours = contours = trace_contours(view)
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
