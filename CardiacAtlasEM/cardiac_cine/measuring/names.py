"""Names, units and colours for people, from the keys of the measurements."""

from cardiac_cine.labels.structures import EPICARDIUM_COLOUR, VENTRICLES

_UNITS = {
    "_l_per_min_per_m2": "l/min/m²",
    "_ml_per_m2": "ml/m²",
    "_g_per_m2": "g/m²",
    "_l_per_min": "l/min",
    "_ml_per_s": "ml/s",
    "_percent": "%",
    "_bpm": "/min",
    "_mm2": "mm²",
    "_m2": "m²",
    "_ml": "ml",
    "_ms": "ms",
    "_g": "g",
}
_WORDS = {"sv": "stroke volume", "bsa": "body surface area", "contour": "contour-based"} | {
    word: word.upper() for word in ("lv", "rv", "ed", "es", "edv", "esv", "ef")
}


def name_and_unit(key: str) -> tuple[str, str]:
    """Turn `lv_edv_ml_per_m2` into `LV EDV index` and `ml/m²`."""
    suffix = next(suffix for suffix in _UNITS if key.endswith(suffix))
    name = " ".join(_WORDS.get(word, word) for word in key.removesuffix(suffix).split("_"))
    return name[0].upper() + name[1:] + " index" * suffix.endswith("_per_m2"), _UNITS[suffix]


def curve_colour(key: str) -> tuple[int, int, int]:
    """Give a curve its structure's colour. Circumferential strain is the cavity's, and radial the wall's."""
    key = key.replace("contour_circumferential", "lv").replace("contour_radial", "myocardium")
    return next((s.colour for s in VENTRICLES if key.startswith(s.key)), EPICARDIUM_COLOUR)


def main_values(values: dict[str, float]) -> dict[str, float]:
    """Keep the volumes, ejection fractions and mass."""
    return {key: value for key, value in values.items() if key.endswith(("_ml", "ef_percent", "_g", "_mm2"))}


def rows(values: dict[str, float]) -> list[tuple[str, str, str]]:
    """Give each value's name, its digits and its unit."""
    return [(name_and_unit(k)[0], f"{v:.{2 if abs(v) < 10 else 1}f}", name_and_unit(k)[1]) for k, v in values.items()]
