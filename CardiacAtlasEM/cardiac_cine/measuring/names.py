"""Names, units, digits and colours for people, from the keys of the measurements."""

import math
import re
from collections.abc import Mapping
from typing import Any

from cardiac_cine.structures import EPICARDIUM_COLOUR, FOUR_CHAMBER

DECIMALS = 3
"""Of a number in any file or table that a program may read."""
MODEL_PREFIX = "model_"
"""The keys of the fitted heart's values start with this."""
_UNITS = {
    "_l_per_min_per_m2": ("l/min/m²", 1),
    "_ml_per_m2": ("ml/m²", 0),
    "_g_per_m2": ("g/m²", 0),
    "_deg_per_cm": ("°/cm", 1),
    "_cm_per_s": ("cm/s", 1),
    "_l_per_min": ("l/min", 1),
    "_ml_per_s": ("ml/s", -1),
    "_per_s": ("/s", 2),
    "_percent": ("%", 0),
    "_bpm": ("/min", 0),
    "_deg": ("°", 1),
    "_mm2": ("mm²", -1),
    "_m2": ("m²", 2),
    "_ml": ("ml", 0),
    "_mm": ("mm", 1),
    "_ms": ("ms", 0),
    "_g": ("g", 0),
    "": ("", 2),
}
"""Each unit, and the decimals that the method's precision allows."""
_FEWEST_FIGURES, _SIZES = 2, ("ml", "g", "l/min", "mm²")
"""A size keeps at least two figures, so that an infant's or an animal's does not round to nothing."""
_CAPITALS = (
    "lv",
    "rv",
    "la",
    "ra",
    "ed",
    "es",
    "edv",
    "esv",
    "ef",
    "aha",
    "mapse",
    "tapse",
    "fac",
    "gcs",
    "grs",
    "gls",
)
_WORDS = {"sv": "stroke volume", "bsa": "body surface area", "contour": "contour-based", "prime": "'"} | {
    word: word.upper() for word in _CAPITALS
}
_HYPHENATED = re.compile(r"\b(single|pre|four|three|two|free) ")
_MAIN = re.compile(
    r"[lr]v_(edv_ml|esv_ml|sv_ml|ef_percent|mass_g|volume_ml)|[lr]a_(max_ml|min_ml|ef_percent|volume_ml)"
    r"|[mt]apse_mm|g[crl]s_percent|.*_(ed_ml|es_ml|area_mm2)|epicardial_ml"
)
_MAIN_WITHOUT_STACK = re.compile(r"lv_.*plane_(edv_ml|esv_ml|ef_percent|volume_ml)|rv_fac_percent")
_STRAIN = re.compile(r"^g[crl]s_|strain")


def name_and_unit(key: str) -> tuple[str, str]:
    """Turn `lv_edv_ml_per_m2` into `LV EDV index` and `ml/m²`."""
    suffix = _suffix(key)
    name = _HYPHENATED.sub(r"\1-", " ".join(_WORDS.get(word, word) for word in key.removesuffix(suffix).split("_")))
    name = name.replace(" '", "'")
    return name[0].upper() + name[1:] + (" index" if suffix.endswith("_per_m2") else ""), _UNITS[suffix][0]


def digits(key: str, value: float) -> str:
    """Write a value with no more digits than mean something."""
    unit, decimals = _UNITS[_suffix(key)]
    if unit == "%" and _STRAIN.search(key):
        decimals = 1
    if unit.startswith(_SIZES) and value:
        decimals = max(decimals, _FEWEST_FIGURES - 1 - math.floor(math.log10(abs(value))))
    return f"{round(value, decimals) + 0:.{max(decimals, 0)}f}"


def is_size(key: str) -> bool:
    """Tell whether a curve is a volume or an area."""
    return key.endswith(("_ml", "_mm2"))


def curve_colour(key: str) -> tuple[int, int, int]:
    """Give a curve its structure's colour."""
    key = key.replace("mitral", "lv").replace("tricuspid", "rv")
    return next((s.colour for s in FOUR_CHAMBER if key.startswith(f"{s.key}_")), EPICARDIUM_COLOUR)


def numbers_in(published: Mapping[str, Any]) -> dict[str, float]:
    """Give every measurement in the content of a `measurements.json`. The number of a frame is none."""
    return {key: one for key, one in published.items() if type(one) in (int, float) and not key.endswith("_frame")}


def main_values(values: dict[str, float]) -> dict[str, float]:
    """Keep the volumes, ejection fractions, mass, excursions and global strains."""
    patterns = [_MAIN] if "lv_edv_ml" in values else [_MAIN, _MAIN_WITHOUT_STACK]
    return {key: value for key, value in values.items() if any(pattern.fullmatch(key) for pattern in patterns)}


def rows(values: dict[str, float]) -> list[tuple[str, str, str]]:
    """Give each value's name, its digits and its unit."""
    return [(name_and_unit(key)[0], digits(key, value), name_and_unit(key)[1]) for key, value in values.items()]


def _suffix(key: str) -> str:
    return next(suffix for suffix in _UNITS if key.endswith(suffix))
