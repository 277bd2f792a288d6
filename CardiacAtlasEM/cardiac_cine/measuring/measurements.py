"""What a user may set of the measurements, and what comes of them."""

from dataclasses import asdict, dataclass, field
from typing import Any

from cardiac_cine import __version__
from cardiac_cine.cine import Array
from cardiac_cine.errors import QualityWarning
from cardiac_cine.heart.fitted import FittedHeart
from cardiac_cine.measuring.chambers import Chambers
from cardiac_cine.measuring.contours import Contours
from cardiac_cine.measuring.model.breath_holds import breath_holds
from cardiac_cine.measuring.names import DECIMALS
from cardiac_cine.measuring.reference_ranges import Range
from cardiac_cine.measuring.strain.result import Strain
from cardiac_cine.measuring.wall import Region
from cardiac_cine.result import ExaminationResult, Segmentation


@dataclass(eq=False)
class Measurements:
    """Numbers by name and unit. What cannot be known is absent.

    Attributes
    ----------
    result
        What was measured, with the user's choices.
    curves
        A value for each frame of the first view, NaN where the frame is unlabelled. Between ED and ES, the ventricles'
        volumes follow the moving base.
    planes
        "biplane" or "single-plane" for the values that may be either, under keys such as `la_method`; and
        under `gls_views`, the views that gave GLS.
    ranges
        The normal range of each value that has one, for this patient.
    measured_views
        The views of `result` that could be measured, and so have an ED and an ES.
    contours, long_axis
        The traced short axis, and each traced long-axis view.
    strain
        The curves and the tracked points, where strain was asked for.
    heart
        The heart that was fitted to all the views, where one was asked for and the labels allow it.
    """

    result: ExaminationResult = field(repr=False)
    values: dict[str, float] = field(default_factory=dict)
    curves: dict[str, Array] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    warnings: list[QualityWarning] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    planes: dict[str, str] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)
    measured_views: list[Segmentation] = field(default_factory=list, repr=False)
    contours: Contours | None = field(default=None, repr=False)
    long_axis: list[Chambers] = field(default_factory=list, repr=False)
    strain: Strain | None = field(default=None, repr=False)
    heart: FittedHeart | None = field(default=None, repr=False)

    @property
    def ed_frame(self) -> int | None:
        """The first view's frame of end-diastole, or None where only one frame is labelled."""
        ed, es = self.result.first.phases
        return None if ed == es else ed

    @property
    def es_frame(self) -> int | None:
        """The same for end-systole."""
        return None if self.ed_frame is None else self.result.first.contraction.es

    @property
    def inputs(self) -> dict[str, str]:
        """The description of each series that was measured, as `input` and `input_4ch` and so on."""
        cines = {"input": self.result.labels}
        cines |= {f"input_{view.segmentation.view}": view.segmentation.labels for view in self.long_axis}
        return {key: cine.description for key, cine in cines.items() if cine.description}

    @property
    def about(self) -> dict[str, Any]:
        """How the numbers came about, as JSON values: the end of `measurements.json`, and the report's details."""
        result = self.result
        about = {"version": __version__, **result.first.provenance.to_json()}
        if about["segmented_by"] == __version__ or "method" not in about:
            del about["segmented_by"]
        long_axis = [view for view in result.views if view.has_chambers and result.first.is_stack]
        further = {
            "long_axis_model": long_axis and long_axis[0].provenance.model,
            "adapted": {
                view.view.value: adapted
                for view in result.views
                if (adapted := view.provenance.settings.get("adapted"))
            },
            "edited": result.edited,
            **self.inputs,
            **self.planes,
            "sex": result.patient.sex,
        }
        return about | {key: value for key, value in further.items() if value}

    def to_json(self) -> dict[str, Any]:
        """Give the content of `measurements.json`."""
        numbers = self.values | {key: value for region in self.regions for key, value in region.values().items()}
        frames = {} if self.ed_frame is None else {"ed_frame": self.ed_frame, "es_frame": self.es_frame}
        if "rv_edv_ml" in self.values:
            frames["rv_ed_frame"], frames["rv_es_frame"] = self.result.first.rv_phases
        outside = [key for key, normal in self.ranges.items() if normal.side_of(self.values[key])]
        return {
            **{key: round(float(value), DECIMALS) for key, value in numbers.items()},
            **frames,
            **({"outside_range": outside} if self.ranges else {}),
            "warnings": list(map(str, self.warnings)),
            "warning_details": [
                {"code": w.code, "frame": w.frame, "slice": w.slice, **({"view": w.view} if w.view else {})}
                for w in self.warnings
            ],
            "notes": self.notes,
            **({"breath_holds": breath_holds(self.heart)} if self.heart else {}),
            **({"series": list(map(asdict, self.result.series))} if self.result.series else {}),
            **self.about,
        }
