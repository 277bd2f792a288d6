"""Measure a segmentation: the one function behind `segment`, `measure` and the Logics."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cardiac_cine import __version__
from cardiac_cine.cine import Array, Cine, Segmentation
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.structures import EPICARDIUM
from cardiac_cine.labels.ventricles import apex_direction
from cardiac_cine.measuring import function, quality
from cardiac_cine.measuring.contours import trace_contours
from cardiac_cine.measuring.curves import moving_base_curve
from cardiac_cine.measuring.wall import Region, strain_curves, wall_regions
from cardiac_cine.motion.phases import Contraction, wholly_labelled

_HEIGHT_CM, _WEIGHT_KG = (30, 250), (1, 400)


@dataclass(frozen=True)
class Choices:
    """What the user may set. None leaves it to the labels and to the file."""

    ed_frame: int | None = None
    es_frame: int | None = None
    height_cm: float | None = None
    weight_kg: float | None = None

    def check(self, frames: int) -> None:
        """Refuse a frame that the cine lacks, and a body that nobody has."""
        if any(frame is not None and not 0 <= frame < frames for frame in (self.ed_frame, self.es_frame)):
            raise CineError(f"ED and ES must be frames from 0 to {frames - 1}.")
        for value, (low, high), what in (
            (self.height_cm, _HEIGHT_CM, "height in cm"),
            (self.weight_kg, _WEIGHT_KG, "weight in kg"),
        ):
            if value is not None and not low <= value <= high:
                raise CineError(f"Give the {what}, from {low} to {high}.")


@dataclass(eq=False)
class Measurements:
    """Numbers by name and unit. What cannot be known is absent.

    Attributes
    ----------
    curves
        A value for each frame, NaN where the frame is unlabelled. Between ED and ES, volumes follow the moving base.
    ed_frame, es_frame
        None where only one frame is labelled.
    """

    values: dict[str, float] = field(default_factory=dict)
    curves: dict[str, Array] = field(default_factory=dict)
    ed_frame: int | None = None
    es_frame: int | None = None
    regions: list[Region] = field(default_factory=list)
    warnings: list[QualityWarning] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """Give the content of `measurements.json`."""
        numbers = self.values | {key: value for region in self.regions for key, value in region.values().items()}
        frames = {} if self.ed_frame is None else {"ed_frame": self.ed_frame, "es_frame": self.es_frame}
        return {
            **{key: round(float(value), 3) for key, value in numbers.items()},
            **frames,
            "warnings": list(map(str, self.warnings)),
            "warning_details": [{"code": w.code, "frame": w.frame, "slice": w.slice} for w in self.warnings],
            "notes": self.notes,
            "version": __version__,
            **self.provenance,
        }


def measure(segmentation: Segmentation, choices: Choices = Choices()) -> Measurements:
    """Measure labels of 1 LV cavity, 2 myocardium and 3 RV cavity, or of the inside of the epicardium.

    Volume is area times slice distance. A frame with no label is unlabelled, and is passed over.
    """
    cine = segmentation.labels
    choices.check(len(cine.voxels))
    labels = np.ascontiguousarray(cine.voxels[..., *bounding_box(cine.voxels, 2)])
    stack = labels.shape[1] > 1
    unit, size = ("ml", cine.geometry.voxel_ml) if stack else ("area_mm2", float(np.prod(cine.geometry.pixel_mm)))
    names = {"epicardial" if s.key == EPICARDIUM else s.key: s.value for s in segmentation.label_set}
    amounts = {name: np.count_nonzero(labels == value, (2, 3)) * size for name, value in names.items()}
    first = next(iter(amounts))
    labelled = wholly_labelled(amounts[first])
    if not labelled.any():
        raise CineError("No frame holds the left ventricle. Segment at least one.")

    to_apex = apex_direction(amounts[first] + amounts.get("myocardium", 0), cine.geometry)
    film = cine.cycle.is_film and bool(labelled.all())
    contraction = Contraction.of_slices(amounts[first][:, ::to_apex], cine.cycle, choices.ed_frame, choices.es_frame)
    ed, es = contraction.ed, contraction.es
    chosen, emptying = (
        choices.ed_frame is not None or choices.es_frame is not None,
        amounts[first][ed].sum() > amounts[first][es].sum(),
    )
    if chosen and not (labelled[[ed, es]].all() and (emptying or labelled.sum() == 1)):
        raise CineError(f"Frame {ed} (ED) must be labelled, and larger than frame {es} (ES). Frames count from 0.")
    if not ((labels[ed] == names[first]) & (labels[es] == names[first])).any():
        raise CineError("The frames' labels do not overlap. Give each structure a value, not a volume of its own.")
    curves = {
        name: moving_base_curve(amount[:, ::to_apex], contraction)
        if film and amount.any(1).all()
        else np.where(amount.any(1) & labelled, amount.sum(1), np.nan)
        for name, amount in amounts.items()
        if amount[labelled].any()
    }
    result = Measurements(
        curves=({"time_ms": np.array(cine.times_ms)} if cine.times_ms else {})
        | {f"{name}_{unit}": curve for name, curve in curves.items()},
        warnings=[*cine.warnings, *segmentation.warnings],
        notes=list(cine.notes),
        provenance=segmentation.provenance | ({"input": cine.description} if cine.description else {}),
    )
    if ed != es:
        result.ed_frame, result.es_frame = ed, es
    if first == "lv" and stack:
        _add_function(result, cine, curves, contraction, choices)
        _add_wall(result, cine, labels, amounts, contraction)
    else:
        phases = {"_ed": ed, "_es": es} if ed != es else {"": ed}
        result.values = {f"{n}{p}_{unit}": c[f] for n, c in curves.items() for p, f in phases.items() if c[f] > 0}

    warnings = result.warnings
    warnings += quality.unlabelled(labelled)
    warnings += quality.cycle(cine, contraction) if film else ()
    warnings += quality.coverage(amounts, to_apex, cine.geometry.slice_mm, ed, es) if stack else ()
    warnings += quality.cut_off(cine.voxels)
    for name in [name for name in curves if name != "myocardium"]:
        title = "epicardium" if name == "epicardial" else name.upper()
        warnings += quality.gaps(title, amounts[name])
        warnings += quality.jump(title, amounts[name], cine.cycle) if film else ()
    if segmentation.confidence is not None:
        warnings += quality.low_confidence(segmentation.confidence, np.sum(list(amounts.values()), 0), ed, es)
    return result


def _add_function(
    result: Measurements, cine: Cine, curves: dict[str, Array], contraction: Contraction, choices: Choices
) -> None:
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
        values["heart_rate_bpm"] = 60_000 / beat_ms
    for side in [side for side in sides if f"{side}_sv_ml" in values]:
        if beat_ms and (function.passes_systole(contraction) or not cine.cycle.is_partial):
            values[f"{side}_cardiac_output_l_per_min"] = values[f"{side}_sv_ml"] * 60 / beat_ms
        if (beat_ms or cine.cycle.is_partial) and cine.frame_ms and np.isfinite(curves[side]).all():
            values |= function.peak_rates(side, curves[side], cine, contraction)
    height, weight = choices.height_cm or cine.height_cm or 0, choices.weight_kg or cine.weight_kg or 0
    if _HEIGHT_CM[0] <= height <= _HEIGHT_CM[1] and _WEIGHT_KG[0] <= weight <= _WEIGHT_KG[1]:
        values |= function.indexed(values, height, weight)


def _add_wall(
    result: Measurements, cine: Cine, labels: Array, amounts: dict[str, Array], contraction: Contraction
) -> None:
    """Add what needs the contours: segments, strain, and the checks of the wall."""
    ed, es = contraction.ed, contraction.es
    if "rv_sv_ml" in result.values:
        result.warnings += quality.stroke_volumes(amounts["lv"], amounts["rv"], ed, es)
    if "myocardium_ml" not in result.curves:
        return
    contours = trace_contours(labels, cine.geometry, ed)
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
