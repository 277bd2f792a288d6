"""The measurements as people read them, in the report and the panels: left beside right, each with its range."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from cardiac_cine.measuring.measurements import Measurements
from cardiac_cine.measuring.names import MODEL_PREFIX, digits, name_and_unit

_PAIRED = {
    "Ventricles": (
        ("lv", "rv"),
        {
            "volume_ml": "Volume",
            "edv_ml": "EDV",
            "esv_ml": "ESV",
            "sv_ml": "Stroke volume",
            "ef_percent": "EF",
            "cardiac_output_l_per_min": "Cardiac output",
            "mass_g": "Mass",
            "papillary_mass_g": "Papillary mass",
            "peak_ejection_rate_ml_per_s": "Peak ejection rate",
            "peak_filling_rate_ml_per_s": "Peak filling rate",
            "early_peak_filling_rate_ml_per_s": "Early peak filling rate",
            "atrial_peak_filling_rate_ml_per_s": "Atrial peak filling rate",
        },
    ),
    "Atria": (
        ("la", "ra"),
        {
            "volume_ml": "Volume",
            "max_ml": "Largest volume",
            "pre_contraction_ml": "Before contraction",
            "min_ml": "Smallest volume",
            "ef_percent": "Total emptying",
            "passive_ef_percent": "Passive emptying",
            "active_ef_percent": "Active emptying",
        },
    ),
    "Fitted heart": (
        ("model_lv", "model_rv"),
        {
            "volume_ml": "Volume",
            "edv_ml": "EDV",
            "esv_ml": "ESV",
            "sv_ml": "Stroke volume",
            "ef_percent": "EF",
            "mass_g": "Mass",
        },
    ),
}
"""Each table's two chambers, and its rows' names by the rest of the key."""
_SINGLE = {
    "Long axis": (
        "lv_.*plane_.*|lv_length.*",
        "mapse.*",
        "mitral_._prime.*",
        "tapse_mm|rv_fac_percent|rv_basal_diameter_mm",
    ),
    "Strain": ("g[crl]s_percent", "twist_deg|torsion.*", "rv_.*strain_percent", "la_.*strain_percent"),
    "Size": (".*_(ed_ml|es_ml|area_mm2)|epicardial_ml|[lr]a_ml|rv_ml",),
    "Fitted wall and shape": (
        "model_(max_)?wall_thickness.*",
        "model_.*_strain_percent",
        "model_lv_sphericity.*",
        "model_shape_mode.*",
    ),
}
"""The tables of one column, with a pattern for the keys of each group of rows. An index follows its value."""
MODEL_TABLES = ("Fitted heart", "Fitted wall and shape")
_MARKS = {-1: "\N{BLACK DOWN-POINTING TRIANGLE}", 0: "", 1: "\N{BLACK UP-POINTING TRIANGLE}"}


@dataclass(frozen=True)
class Cell:
    """One value: its digits, its normal range or "", and a mark if it lies outside that."""

    digits: str = ""
    normal: str = ""
    mark: str = ""


@dataclass(frozen=True)
class Row:
    """One quantity, with a cell for each of its table's columns. Related rows share a `group`."""

    name: str
    unit: str
    cells: list[Cell]
    group: int = 0


@dataclass(frozen=True)
class Table:
    """Rows that belong together. `columns` names the chambers, or is one empty name."""

    columns: tuple[str, ...]
    rows: list[Row] = field(default_factory=list)

    @property
    def has_ranges(self) -> bool:
        """Whether any value has a normal range."""
        return any(cell.normal for row in self.rows for cell in row.cells)


def tables_of(measurements: Measurements, keys: Collection[str] | None = None) -> dict[str, Table]:
    """Give the tables that have any row, by title. With `keys`, only those are shown, plain and indexed."""
    values = {
        key: value for key, value in measurements.values.items() if keys is None or key.removesuffix("_per_m2") in keys
    }

    def cell(key: str) -> Cell:
        if key not in values:
            return Cell()
        normal = measurements.ranges.get(key)
        return Cell(digits(key, values[key]), str(normal or ""), _MARKS[normal.side_of(values[key])] if normal else "")

    tables = {}
    for title, (chambers, names) in _PAIRED.items():
        tables[title] = Table(tuple(chamber.removeprefix(MODEL_PREFIX).upper() for chamber in chambers))
        for rest, name in names.items():
            for ending, more in (("", ""), ("_per_m2", " index")):
                if not set(pair := [f"{chamber}_{rest}{ending}" for chamber in chambers]).isdisjoint(values):
                    tables[title].rows.append(Row(name + more, name_and_unit(pair[0])[1], list(map(cell, pair))))
    plain = [key for key in values if not (key.endswith("_per_m2") and key.removesuffix("_per_m2") in values)]
    ordered = [one for key in plain for one in (key, f"{key}_per_m2") if one in values]
    for title, patterns in _SINGLE.items():
        shown = [
            (key, group) for group, pattern in enumerate(patterns) for key in ordered if re.fullmatch(pattern, key)
        ]
        tables[title] = Table(
            ("",), [Row(*name_and_unit(key.removeprefix(MODEL_PREFIX)), [cell(key)], group) for key, group in shown]
        )
    return {title: table for title, table in tables.items() if table.rows}
