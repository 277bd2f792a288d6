"""Gather what a cohort's review page shows. `templates/review.html` lays it out."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from cardiac_cine.measuring.names import curve_colour, digits, is_size, main_values, name_and_unit, numbers_in
from cardiac_cine.report.columns import Column, css_colour, grouped, measurement_column
from cardiac_cine.report.templating import render
from cardiac_cine.structures import Structure
from cardiac_cine.writing.file_names import PREVIEW

_KEY_NUMBERS = (
    *("lv_edv_ml", "lv_esv_ml", "lv_ef_percent", "lv_mass_g", "rv_edv_ml", "rv_esv_ml", "rv_ef_percent"),
    *("la_max_ml", "gls_percent"),
)
"""The table's columns, as far as any study has them."""
_NARROW = ("lv_edv_ml", "lv_ef_percent")
"""Those that a narrow window has room for."""
_FROM_LONG_AXIS = {
    f"lv_{end}": (f"lv_biplane_{end}", f"lv_single_plane_{end}") for end in ("edv_ml", "esv_ml", "ef_percent")
}
"""What stands in a column for a study that has no short axis, so that sorting does not pass over that study."""
_PLOT_WIDTH, _PLOT_HEIGHT = 160, 120
"""In pixels, as in the template."""


@dataclass(frozen=True)
class CohortRow:
    """One study of a cohort.

    Attributes
    ----------
    failure
        Why it has no result, or "".
    measurements, frames
        The content of its `measurements.json`, and the rows of its `volumes.csv`.
    structures, captions
        What its views label, and what each square of its preview shows. See `report.preview`.
    report
        The name of that file in its folder, or "" where it has none.
    rank, suspicion, outliers
        Its place in the review, from 1, and the reasons for it. See `workflow.ranking`.
    """

    name: str
    failure: str = ""
    measurements: dict[str, Any] = field(default_factory=dict)
    frames: list[dict[str, float | None]] = field(default_factory=list)
    edited: bool = False
    verdict: str = ""
    indicators: dict[str, float] = field(default_factory=dict)
    structures: list[Structure] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    report: str = ""
    carried: dict[str, str] = field(default_factory=dict)
    """The study's cells in the further columns of the table of subjects, by title."""
    rank: int = 0
    suspicion: float = 0.0
    outliers: list[str] = field(default_factory=list)

    @property
    def codes(self) -> set[str]:
        """The codes of its warnings."""
        return {warning["code"] for warning in self.measurements.get("warning_details", [])}

    @property
    def groups(self) -> list[str]:
        """The page's filters that show this row."""
        if self.failure:
            return ["failed"]
        marks = {"flagged": self.codes or self.outliers, "edited": self.edited}
        return [self.verdict or "unreviewed", *(name for name, is_marked in marks.items() if is_marked)]


def review_page(rows: Sequence[CohortRow]) -> bytes:
    """Give the page for rows in order of rank, in UTF-8."""
    numbers = [numbers_in(row.measurements) for row in rows]
    stand_ins = [_stand_ins(own) for own in numbers]
    numbers = [own | more for own, more in zip(numbers, stand_ins, strict=True)]
    keys = dict.fromkeys((key for own in numbers for key in own), 0.0)
    shown = [key for key in _KEY_NUMBERS if key in keys]
    if "lv_ef_percent" not in keys:  # such as the level set's epicardia
        shown = list(main_values(keys))[: len(_KEY_NUMBERS)]
    columns = {key: measurement_column(key, [own.get(key) for own in numbers]) for key in keys}
    warnings = [[row.failure] if row.failure else row.measurements.get("warnings", []) for row in rows]
    counts = [len(own) + len(row.outliers) for row, own in zip(rows, warnings, strict=True)]
    return render(
        "review.html",
        script="studies.js review.js",
        image_sources="file: 'self'",
        rows=rows,
        studies=list(zip(rows, numbers, stand_ins, warnings, strict=True)),
        has_stand_ins=any(stand_ins),
        columns=columns
        | {"rank": Column(name="Rank", unit="", decimals=0, values=[row.rank for row in rows])}
        | {"warnings": Column(name="Warnings", unit="", decimals=0, values=counts)},
        choices=grouped(keys),
        shown=shown,
        narrow=[key for key in shown if key in _NARROW] or shown[: len(_NARROW)],
        legend={one.name: css_colour(one.colour) for row in rows for one in row.structures},
        counts=Counter(group for row in rows for group in row.groups),
        preview=PREVIEW,
        digits=digits,
        curves=_curves,
        link=lambda row, name: f"./{quote(os.fsencode(row.name), safe='')}/{name}",
    )


def _stand_ins(numbers: dict[str, float]) -> dict[str, float]:
    return {
        key: numbers[other]
        for key, others in _FROM_LONG_AXIS.items()
        for other in others
        if other in numbers and key not in numbers
    }


def _curves(row: CohortRow) -> tuple[str, list[tuple[str, str]]]:
    """Give the top of the axis as text, and each curve's colour and SVG points. One frame has no curves."""
    keys = [key for key in row.frames[0] if is_size(key)] if len(row.frames) > 1 else []
    curves = {key: [(n, value) for n, frame in enumerate(row.frames) if (value := frame[key])] for key in keys}
    top = max((value for curve in curves.values() for _, value in curve), default=0)
    if not top:
        return "", []
    across, up = _PLOT_WIDTH / (len(row.frames) - 1), _PLOT_HEIGHT / top
    return f"{digits(keys[0], top)} {name_and_unit(keys[0])[1]}", [
        (
            css_colour(curve_colour(key)),
            " ".join(f"{round(frame * across)},{round(_PLOT_HEIGHT - value * up)}" for frame, value in curve),
        )
        for key, curve in curves.items()
    ]
