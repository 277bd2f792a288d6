"""Measure a segmentation: the one function behind `segment`, `measure` and the Logics."""

from dataclasses import replace

from cardiac_cine.cycle import MIXED_HEART_RATE_RATIO
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.measuring import function
from cardiac_cine.measuring.chambers import Chambers
from cardiac_cine.measuring.checks import ONCE_AN_EXAMINATION
from cardiac_cine.measuring.crossings import base_warnings
from cardiac_cine.measuring.long_axis import MEASURING_ORDER, measure_long_axis
from cardiac_cine.measuring.measurements import Measurements
from cardiac_cine.measuring.reference_ranges import Range, is_child, ranges_for
from cardiac_cine.measuring.strain.examination import strain_of
from cardiac_cine.measuring.view import measure_view
from cardiac_cine.motion.alignment import aligned
from cardiac_cine.result import Choices, ExaminationResult, Segmentation
from cardiac_cine.structures import VENTRICLES


def measure(
    result: ExaminationResult | Segmentation,
    choices: Choices | None = None,
    *,
    strain: bool = False,
    heart: bool = False,
) -> Measurements:
    """Measure the result of an examination, or of one view.

    Parameters
    ----------
    choices
        ED, ES and the patient's data, in place of those that the result has.
    strain
        Whether to track the walls too, which takes about as long as segmenting.
    heart
        Whether to fit one heart to all the views, which takes as long again.

    Returns
    -------
    The numbers, curves and warnings. A further view that cannot be measured gives a note, and the rest stands.
    """
    result = result if isinstance(result, ExaminationResult) else ExaminationResult((result,))
    result = result.choosing(choices) if choices else result
    first, *others = result.views
    found = replace(measure_view(first), result=result)
    found.notes += result.notes
    if first.has_chambers:
        found.long_axis.append(Chambers.of(first))
        if found.long_axis[0].areas_mm2:  # volumes take the place of the areas, unless the labels show no valve
            found.values, found.curves = {}, {key: curve for key, curve in found.curves.items() if key == "time_ms"}
    for other in others:
        _add_view(found, other)
    if not all(view.ends_in_systole for view in result.views):
        for view in [view for view in found.long_axis if view.segmentation.ends_in_systole]:
            found.long_axis.remove(view)
            found.notes.append(f"The {view.view.words} view is not measured. Its frames stop before end-systole.")
    if found.long_axis:
        _add_long_axis(found)
    _add_patient(found)
    found = with_strain(found) if strain else found
    return with_heart(found) if heart else found


def with_strain(measurements: Measurements) -> Measurements:
    """Give measurements with their feature-tracking strain, unless they have that already."""
    if measurements.strain:
        return measurements
    strain = strain_of(measurements.result.first, measurements.contours, measurements.long_axis)
    return replace(
        measurements,
        strain=strain,
        values=measurements.values | strain.values,
        warnings=measurements.warnings + strain.warnings,
        notes=measurements.notes + strain.notes,
        planes=measurements.planes | ({"gls_views": " ".join(strain.gls_views)} if strain.gls_views else {}),
    )


def with_heart(measurements: Measurements) -> Measurements:
    """Give measurements with the fitted heart and what is read off it, unless they have that already."""
    from cardiac_cine.measuring.model.adding import Fitting  # noqa: PLC0415 - slow to load

    return measurements if measurements.heart else Fitting.of(measurements).added_to(measurements)


def _add_view(found: Measurements, view: Segmentation) -> None:
    """Add a further view's warnings, and its traced chambers or its areas."""
    try:
        own = measure_view(view)
    except CineError as error:
        found.notes.append(f"The {view.view.words} view is not measured. {error}")
        return
    found.measured_views.append(view)
    said = {warning.code for warning in found.warnings} & ONCE_AN_EXAMINATION
    fresh = [warning for warning in own.warnings if warning not in found.warnings and warning.code not in said]
    found.warnings += [replace(warning, view=view.view) for warning in fresh]
    found.notes += [note for note in own.notes if note not in found.notes]
    if view.has_chambers:
        found.long_axis.append(Chambers.of(view))
    else:
        found.values |= {view.view.key_prefix + key: value for key, value in own.values.items()}


def _add_long_axis(found: Measurements) -> None:
    """Add the numbers of the long-axis views, with their curves on the first view's frames; and compare the views."""
    found.long_axis.sort(key=lambda view: MEASURING_ORDER.index(view.view))
    first, leading = found.result.first, found.long_axis[0].segmentation
    long_axis, cine = measure_long_axis(found.long_axis), first.labels
    found.values |= long_axis.values
    found.notes += long_axis.notes
    found.warnings += long_axis.warnings
    found.planes |= long_axis.methods
    moments = leading.labels.cycle, leading.phases, cine.cycle, first.phases
    found.curves |= {
        key: c if leading is first else aligned(c, *moments, keep_peaks=True) for key, c in long_axis.curves.items()
    }
    if first.has_chambers and (beat_ms := function.beat_ms(cine)):
        found.values["heart_rate_bpm"] = function.heart_rate_bpm(beat_ms)
    beats = [function.beat_ms(view.labels) for view in found.result.views]
    if (known := list(filter(None, beats))) and max(known) > MIXED_HEART_RATE_RATIO * min(known):
        rates = f"{function.heart_rate_bpm(max(known)):.0f} to {function.heart_rate_bpm(min(known)):.0f}"
        message = f"The views were acquired at heart rates from {rates} a minute. Check that none is under stress."
        found.warnings.append(QualityWarning("mixed_heart_rates", message))
    placed = [view for view in found.long_axis if view.segmentation.labels.geometry.oriented and view.has_valve]
    if placed and first.label_set == VENTRICLES and cine.geometry.oriented and first.is_stack:
        found.warnings += base_warnings(first, placed)


def _add_patient(found: Measurements) -> None:
    """Index the values to the body's size, and look up their ranges."""
    first, patient, values = found.result.first, found.result.patient, found.values
    found.notes += found.result.patient_notes
    has_volumes = first.has_chambers or any(key.startswith("lv_") and key.endswith("_ml") for key in values)
    if patient.height_cm and patient.weight_kg and has_volumes:
        values |= function.indexed(values, patient.height_cm, patient.weight_kg)
    if not patient.sex:
        return
    if is_of_child(found):
        found.notes.append("No reference ranges are shown: they are for adults.")
    found.ranges = normal_ranges(found, patient.sex)


def normal_ranges(found: Measurements, sex: str) -> dict[str, Range]:
    """Give the ranges that hold for these values in an adult of this sex. A child has none."""
    papillary = found.result.first.provenance.papillary
    return {} if is_of_child(found) else ranges_for(found.values, sex, papillary, found.planes.get("la_method"))


def is_of_child(found: Measurements) -> bool:
    """Tell whether the patient is a child, by the age or by the size of the body or the heart."""
    patient = found.result.patient
    return is_child(patient.age_years, patient.height_cm, patient.weight_kg, _lv_length_mm(found))


def _lv_length_mm(found: Measurements) -> float | None:
    if "lv_length_ed_mm" in found.values or found.contours is None:
        return found.values.get("lv_length_ed_mm")
    return float(found.contours.has_cavity.sum(1).max() * found.result.labels.geometry.slice_mm)
