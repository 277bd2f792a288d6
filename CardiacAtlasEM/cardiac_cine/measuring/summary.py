"""Measure a segmentation: the one function behind `segment`, `measure` and the Logics."""

from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Segmentation, View
from cardiac_cine.cycle import MIXED_HEART_RATE_RATIO
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.labels.structures import VENTRICLES
from cardiac_cine.measuring import function
from cardiac_cine.measuring.chambers import Chambers
from cardiac_cine.measuring.crossings import base_warnings
from cardiac_cine.measuring.long_axis import measure_long_axis
from cardiac_cine.measuring.measurements import HEIGHT_CM, WEIGHT_KG, Choices, Measurements
from cardiac_cine.measuring.reference_ranges import is_child, ranges_for
from cardiac_cine.measuring.view import measure_view
from cardiac_cine.motion.alignment import aligned


def measure(segmentation: Segmentation, choices: Choices = Choices(), *, strain: bool = False) -> Measurements:
    """Measure a result, with its further views. The frames in `choices` are those of its first view."""
    result = measure_view(segmentation, choices)
    if segmentation.has_chambers:
        result.long_axis.append(Chambers.of(segmentation, *phases_of(result)))
        result.values, result.curves = {}, {key: c for key, c in result.curves.items() if key == "time_ms"}
    for other in segmentation.others:
        _add_view(result, other)
    if result.long_axis:
        _add_long_axis(result, segmentation)
    _add_patient(result, segmentation, choices)
    return with_strain(result, segmentation) if strain else result


def with_strain(measurements: Measurements, segmentation: Segmentation) -> Measurements:
    """Give a result's measurements with its feature-tracking strain, unless they have that already."""
    if measurements.strain:
        return measurements
    from cardiac_cine.strain.examination import strain_of  # noqa: PLC0415 - it builds on this package

    strain = strain_of(segmentation, measurements)
    return replace(
        measurements,
        strain=strain,
        values=measurements.values | strain.values,
        warnings=measurements.warnings + strain.warnings,
        notes=measurements.notes + strain.notes,
    )


def phases_of(measurements: Measurements) -> tuple[int, int]:
    """Give ED and ES; or the only labelled frame, twice."""
    if measurements.ed_frame is not None and measurements.es_frame is not None:
        return measurements.ed_frame, measurements.es_frame
    sizes = next((curve for key, curve in measurements.curves.items() if key != "time_ms"), np.ones(1))
    return (frame := int(np.nanargmax(sizes))), frame


def _add_view(result: Measurements, view: Segmentation) -> None:
    """Add a further view's warnings, and its traced chambers or its areas. If it fails, the rest stands."""
    try:
        own = measure_view(view, Choices())
    except CineError as error:
        result.notes.append(f"The {view.view.words} view is not measured. {error}")
        return
    result.warnings += [replace(warning, view=view.view) for warning in own.warnings if warning not in result.warnings]
    result.notes += [note for note in own.notes if note not in result.notes]
    if view.has_chambers:
        result.long_axis.append(Chambers.of(view, *phases_of(own)))
    else:
        result.values |= {view.view.key_prefix + key: value for key, value in own.values.items()}


def _add_long_axis(result: Measurements, segmentation: Segmentation) -> None:
    result.long_axis.sort(key=lambda view: list(View).index(view.segmentation.view))
    found, leading = measure_long_axis(result.long_axis), result.long_axis[0]
    result.values |= found.values
    result.notes += found.notes
    result.provenance |= found.methods | {
        f"input_{view.segmentation.view}": view.segmentation.labels.description
        for view in result.long_axis
        if view.segmentation.labels.description
    }
    cine = segmentation.labels
    if leading.segmentation is segmentation:
        result.curves |= found.curves
    else:
        moments = leading.segmentation.labels.cycle, (leading.ed, leading.es), cine.cycle, phases_of(result)
        result.curves |= {key: aligned(curve, *moments) for key, curve in found.curves.items()}
    if segmentation.has_chambers and (beat_ms := function.beat_ms(cine)):
        result.values["heart_rate_bpm"] = function.heart_rate_bpm(beat_ms)
    beats = [function.beat_ms(view.labels) for view in segmentation.views]
    if (known := list(filter(None, beats))) and max(known) > MIXED_HEART_RATE_RATIO * min(known):
        rates = f"{function.heart_rate_bpm(max(known)):.0f} to {function.heart_rate_bpm(min(known)):.0f}"
        message = f"The views were acquired at heart rates from {rates} a minute. Check that none is under stress."
        result.warnings.append(QualityWarning("mixed_heart_rates", message))
    placed = [view for view in result.long_axis if view.segmentation.labels.geometry.oriented and view.has_valve]
    if placed and segmentation.label_set == VENTRICLES and cine.geometry.oriented and cine.voxels.shape[1] > 1:
        result.warnings += base_warnings(cine, *phases_of(result), placed)


def _add_patient(result: Measurements, segmentation: Segmentation, choices: Choices) -> None:
    """Index the values to the body's size, and look up their ranges."""
    cine, values = segmentation.labels, result.values
    height, weight = choices.height_cm or cine.height_cm, choices.weight_kg or cine.weight_kg
    height = height if height and HEIGHT_CM[0] <= height <= HEIGHT_CM[1] else None
    weight = weight if weight and WEIGHT_KG[0] <= weight <= WEIGHT_KG[1] else None
    if (
        height
        and weight
        and (segmentation.has_chambers or any(key.startswith("lv_") and key.endswith("_ml") for key in values))
    ):
        values |= function.indexed(values, height, weight)
    if not (sex := choices.sex or cine.sex):
        return
    result.provenance["sex"] = sex
    age = cine.age_years if choices.age_years is None else choices.age_years
    if is_child(age, height, weight, _lv_length_mm(result, segmentation)):
        result.notes.append("No reference ranges are shown: they are for adults.")
    else:
        result.ranges = ranges_for(values, sex, result.provenance)


def _lv_length_mm(result: Measurements, segmentation: Segmentation) -> float | None:
    if "lv_length_ed_mm" in result.values or result.contours is None:
        return result.values.get("lv_length_ed_mm")
    return float(result.contours.has_cavity.sum(1).max() * segmentation.labels.geometry.slice_mm)
