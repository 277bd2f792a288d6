"""A cohort's numbers as columns, which `templates/studies.js` shows and sorts by. Both pages of a cohort use them."""

import math
import re
from collections.abc import Iterable, Sequence
from statistics import median
from typing import TypedDict

from cardiac_cine.measuring.names import DECIMALS, digits, main_values, name_and_unit

MAIN, _FURTHER, _SEGMENTS = "Main measurements", "Further measurements", "Wall segments"
_ALSO_MAIN = ("rv_fac_percent", "rv_free_wall_strain_percent", "la_reservoir_strain_percent")
_OF_A_SEGMENT = re.compile(r"aha_\d|(basal|mid|apical)_.+_(thick|circumferential|radial|longitudinal)")


class Column(TypedDict):
    """One number of every study, in the order of the table's rows. An unknown value is None."""

    name: str
    unit: str
    decimals: int
    values: Sequence[float | None]


def measurement_column(key: str, values: Sequence[float | None], least_decimals: int = 0) -> Column:
    """Give a measurement's column, with the decimals that suit its usual size."""
    name, unit = name_and_unit(key)
    usual = median([abs(value) for value in values if value] or [0])
    decimals = max(least_decimals, len(digits(key, usual).partition(".")[2]))
    return Column(name=name, unit=unit, decimals=decimals, values=values)


def known(value: float) -> float | None:
    """Give a number as JSON can hold it."""
    return round(value, DECIMALS) if math.isfinite(value) else None


def grouped(keys: Iterable[str]) -> dict[str, list[str]]:
    """Sort the keys of measurements under the three headings, and leave out a heading that has none."""
    listed = dict.fromkeys(keys, 0.0)
    main = {*main_values(listed), *_ALSO_MAIN}
    groups: dict[str, list[str]] = {MAIN: [], _FURTHER: [], _SEGMENTS: []}
    for key in listed:
        groups[MAIN if key in main else _SEGMENTS if _OF_A_SEGMENT.search(key) else _FURTHER].append(key)
    return {heading: group for heading, group in groups.items() if group}


def css_colour(colour: Sequence[int]) -> str:
    """Write red, green and blue from 0 to 255 as a page does."""
    return "#" + bytes(colour).hex()
