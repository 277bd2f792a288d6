"""Gather what a comparison's page shows. `templates/comparison.html` lays it out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property

import numpy as np

from cardiac_cine.cine import CHAMBERS
from cardiac_cine.measuring.agreement import Agreement, Overlap
from cardiac_cine.measuring.names import curve_colour
from cardiac_cine.report.columns import MAIN, Column, css_colour, grouped, known, measurement_column
from cardiac_cine.report.templating import render
from cardiac_cine.structures import EPICARDIUM, FOUR_CHAMBER

_NAMES = {structure.key: structure.name for structure in FOUR_CHAMBER} | {EPICARDIUM: "Epicardium"}
_VIEWS = {"": "Short axis"} | {view.key_prefix: view.words.capitalize() for view in CHAMBERS}
"""Each view, by what the keys of its structures start with."""
_SCORES = {
    "dice": ("Dice", "", 3),
    "hausdorff_mm": ("Hausdorff distance", "mm", 2),
    "mean_surface_distance_mm": ("Mean surface distance", "mm", 2),
}
"""The name, the unit and the decimals of each field of `Overlap`."""
_MOST_DICE_COLUMNS = 3


@dataclass(frozen=True)
class Comparison:
    """One study's result against its reference.

    Attributes
    ----------
    failure
        Why they could not be compared, or "".
    overlaps
        By frame and structure.
    values
        Each measurement by the result and by the reference.
    whole
        Whether every slice was measured, and not only those that the reference labels.
    is_rescan, is_other_heart
        Whether the reference is of other images; and whether it seems to be of another patient.
    """

    name: str
    failure: str = ""
    overlaps: dict[tuple[int, str], Overlap] = field(default_factory=dict)
    values: dict[str, tuple[float, float]] = field(default_factory=dict)
    whole: bool = True
    is_rescan: bool = False
    is_other_heart: bool = False
    notes: list[str] = field(default_factory=list)

    @cached_property
    def mean_overlaps(self) -> dict[str, Overlap]:
        """Each structure's scores, averaged over the frames. A distance is NaN if the result lacks it on any."""
        by_structure: dict[str, list[tuple[float, ...]]] = {}
        for (_, structure), scores in self.overlaps.items():
            by_structure.setdefault(structure, []).append(astuple(scores))
        return {structure: Overlap(*np.mean(scores, 0).tolist()) for structure, scores in by_structure.items()}


def comparison_page(
    comparisons: Sequence[Comparison], agreements: Mapping[str, Agreement], unmatched: Sequence[tuple[str, str]]
) -> bytes:
    """Give the page, in UTF-8. `unmatched` has each study without a counterpart, and the side that has it."""
    studies = sorted(comparisons, key=_place)
    scored = {key for study in studies for key in study.mean_overlaps}
    views = {
        view: found
        for prefix, view in _VIEWS.items()
        if (found := {prefix + key: name for key, name in _NAMES.items() if prefix + key in scored})
    }
    columns = _score_columns(studies, views)
    for key in agreements:
        both = [[study.values[key][side] if key in study.values else None for study in studies] for side in (0, 1)]
        columns[f"{key}_result"] = result = measurement_column(key, both[0], least_decimals=1)
        columns[f"{key}_reference"] = result | {"values": both[1]}
    return render(
        "comparison.html",
        script="studies.js comparison.js",
        studies=studies,
        unmatched=unmatched,
        views=views,
        scores=_SCORES,
        dice_columns=[f"{key}_dice" for key in next(iter(views.values()), ())][:_MOST_DICE_COLUMNS],
        columns=columns,
        agreements=agreements,
        choices=grouped(agreements),
        plotted=MAIN,
        plots={
            "lines": {key: list(map(known, (a.bias, a.lower_limit, a.upper_limit))) for key, a in agreements.items()},
            "colours": {key: css_colour(curve_colour(key)) for key in agreements}
            | {prefix + key: css_colour(curve_colour(f"{key}_")) for prefix in _VIEWS for key in _NAMES},
        },
        mean_and_sd=_mean_and_sd,
        written=_written,
    )


def _place(study: Comparison) -> tuple[bool, bool, float]:
    """Put failures first, then what seems to be another heart, and then the lowest Dice of the first view."""
    scores = [one.dice for key, one in study.mean_overlaps.items() if key in _NAMES]
    return not study.failure, not study.is_other_heart, min(scores, default=1)


def _score_columns(studies: Sequence[Comparison], views: Mapping[str, Mapping[str, str]]) -> dict[str, Column]:
    """Give each structure's scores, under their titles in `comparison.csv`."""
    return {
        f"{key}_{score}": Column(
            name=name,
            unit=unit or title,
            decimals=decimals,
            values=[
                known(getattr(study.mean_overlaps[key], score)) if key in study.mean_overlaps else None
                for study in studies
            ],
        )
        for structures in views.values()
        for key, name in structures.items()
        for score, (title, unit, decimals) in _SCORES.items()
    }


def _mean_and_sd(column: Column) -> str:
    values = [value for value in column["values"] if value is not None]
    parts = [np.mean(values), np.std(values, ddof=1)] if len(values) > 1 else values
    return " ± ".join(_written(float(part), column["decimals"]) for part in parts)


def _written(value: float | None, decimals: int, sign: str = "") -> str:
    return "" if value is None or math.isnan(value) else f"{value:{sign}z.{decimals}f}"
