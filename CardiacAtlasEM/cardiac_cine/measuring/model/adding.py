"""Fit the heart to a measured result, and add what it tells to the measurements."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from cardiac_cine.errors import QualityWarning
from cardiac_cine.heart.fit import can_fit, fit_heart
from cardiac_cine.heart.fitted import FittedHeart
from cardiac_cine.heart.gathering import tracked_lv
from cardiac_cine.measuring import function
from cardiac_cine.measuring.measurements import Measurements
from cardiac_cine.measuring.model import checks
from cardiac_cine.measuring.model.values import model_values
from cardiac_cine.result import ExaminationResult

_NO_FIT = "No heart could be fitted to these contours, so any surfaces are those of the labels themselves."


@dataclass(frozen=True, eq=False)
class Fitting:
    """All that comes of the fit. It depends on the views and on their ED and ES, and not on the patient's data."""

    heart: FittedHeart | None = None
    values: dict[str, float] = field(default_factory=dict)
    warnings: list[QualityWarning] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, measurements: Measurements) -> "Fitting":
        """Fit the heart. Where the labels allow none, the outcome is empty."""
        result = _measured_part(measurements)
        stack = result.first
        if not can_fit(result):
            return cls()
        try:
            strain = measurements.strain or tracked_lv(stack, measurements.contours, measurements.long_axis)
            heart = fit_heart(result, strain)
        except (ValueError, LookupError):  # labels can be anything, and must keep their other results
            return cls(notes=[_NO_FIT])
        if not checks.follows_contours(heart, stack):
            return cls(notes=[_NO_FIT])
        warnings = [*checks.stray_contours(heart, result), *checks.shifted_slices(heart, stack)]
        return cls(heart, model_values(heart, stack), warnings, list(_notes(heart, result)))

    def added_to(self, measurements: Measurements) -> Measurements:
        """Give measurements of the same views with all this."""
        values, patient = self.values, measurements.result.patient
        if values and patient.height_cm and patient.weight_kg:
            values = values | function.indexed(values, patient.height_cm, patient.weight_kg)
        return replace(
            measurements,
            heart=self.heart,
            values=measurements.values | values,
            warnings=measurements.warnings + self.warnings,
            notes=measurements.notes + [note for note in self.notes if note not in measurements.notes],
        )


def _measured_part(measurements: Measurements) -> ExaminationResult:
    """Give the result without the long-axis views that were not measured. Their ED or ES is missing, or is false."""
    first, *others = measurements.result.views
    measured = [view.segmentation for view in measurements.long_axis]
    return replace(measurements.result, views=(first, *(view for view in others if view in measured)))


def _notes(heart: FittedHeart, result: ExaminationResult) -> Iterator[str]:
    if missed := [end for end in ("base", "apex") if not getattr(heart.support, end)]:
        yield f"The views miss the LV's {' and '.join(missed)}. The fitted heart then gives no values."
    for view in [view.view for view in result.views[1:] if view.view not in heart.moments]:
        yield f"The heart is not fitted to the {view.words} view, which shows no LV where the stack does."
