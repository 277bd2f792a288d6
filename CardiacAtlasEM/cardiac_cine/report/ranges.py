"""Which of the report's values are judged against a normal range, and the words for those that are not."""

from dataclasses import replace

from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.reference_ranges import Range
from cardiac_cine.measuring.summary import is_of_child, normal_ranges
from cardiac_cine.measuring.tables import Table
from cardiac_cine.patient import SEXES

_MARKS = "\N{BLACK UP-POINTING TRIANGLE} and \N{BLACK DOWN-POINTING TRIANGLE} mark values above and below"


def with_shown_ranges(measurements: Measurements) -> Measurements:
    """Give the measurements with their ranges. Without the patient's sex, each spans that of men and that of women."""
    if measurements.result.patient.sex:
        return measurements
    one, other = (normal_ranges(measurements, sex) for sex in SEXES)
    spans = {k: Range(min(one[k].low, other[k].low), max(one[k].high, other[k].high)) for k in one if k in other}
    return replace(measurements, ranges=spans)


def judgement(measurements: Measurements, title: str, table: Table) -> str:
    """Give the note under a table: what its marks mean, and what was not judged and why."""
    patient, papillary = measurements.result.patient, measurements.result.first.provenance.papillary
    if not table.has_ranges:
        reason = "this program has no normal ranges for them"
        if title == "Strain":
            reason = "strain differs between programs, and this one has no normal ranges for it"
        elif title in ("Ventricles", "Atria") and is_of_child(measurements):
            reason = "the normal ranges are for adults"
            reason += ", and the body or the heart is as small as a child's" if patient.age_years is None else ""
        elif title == "Ventricles" and papillary == "myocardium":
            reason = "the normal ranges count the papillary muscles as cavity, and here they count as myocardium"
        elif title == "Atria" and measurements.planes.get("la_method") == "single-plane":
            reason = "the left atrium's normal ranges are biplane"
        return f"These values were not judged: {reason}."

    if patient.sex:
        sentences = [f"{_MARKS} the normal range for adult {'women' if patient.sex == 'female' else 'men'}."]
    else:
        sentences = [
            f"The patient's sex is not known, so each range spans both men's and women's. {_MARKS} both. "
            "An unmarked value may still lie outside the patient's own range; give the sex to see that."
        ]
    if patient.age_years is None:
        sentences.append("The age is not known, and is taken as an adult's.")
    if any(cell.digits and not cell.normal for row in table.rows for cell in row.cells):
        sentences.append("A value with no range beside it was not judged.")
    if title == "Atria" and measurements.planes.get("la_method") == "single-plane":
        sentences.append("The left atrium's ranges are biplane, so do not apply.")
    if title == "Ventricles" and not papillary:
        sentences.append("The ranges hold only for contours that count the papillary muscles as cavity.")
    return " ".join(sentences)
