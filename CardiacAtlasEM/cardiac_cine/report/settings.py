"""A result's settings and the user's choices, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from cardiac_cine.measuring import Measurements

_NAMES = {
    "segmented_by": "Contours made by version",
    "long_axis_model": "Long-axis model",
    "region": "Outlined",
    "start": "Started from",
    "labels": "Values in the label file",
    "papillary": "Papillary muscles count as",
    "augmentation_passes": "Passes of the network",
    "blur_mm": "Blur of the atlas, mm",
    "valve_plane": "Valve plane from all frames",
    "valid_anatomy": "Clean-up of each slice",
    "em": "Expectation maximisation",
    "subclasses": "Gaussians for each class",
    "network": "Start from the network",
    "banded": "Histograms by distance",
    "adaptation": "Share of this scan's histograms",
    "kappa": "Penalty on each shape mode",
    "shape_limit_sd": "Limit of shape, in SD",
    "ed_frame": "ED, as chosen",
    "es_frame": "ES, as chosen",
    "heart_rate_bpm": "Heart rate as given, /min",
    "height_cm": "Height, cm",
    "weight_kg": "Weight, kg",
    "lv": "LV",
    "rv": "RV",
    "la": "LA",
    "ra": "RA",
}
"""Any other key reads well enough without its underscores."""
_VALUES = {
    ("region", "lv"): "the LV",
    ("region", "heart"): "both ventricles",
    ("start", "automatic"): "the heart as it was found",
    ("prior", "network"): "U-Net",
    ("prior", "refitted"): "atlas, warped onto fitted outlines",
    ("prior", "registered"): "atlas, registered affinely",
}
_ABOUT = ("version", "segmented_by", "method", "model", "long_axis_model", "region", "start", "drawn_frames", "labels")
_ONLY_WITH_PRIOR = {"augmentation_passes": "network", "blur_mm": "registered"}


def settings_in_words(measurements: Measurements) -> list[tuple[str, str]]:
    """Give the name and the value of all that decided a result."""
    about, result = measurements.about, measurements.result
    settings = dict(about.get("settings", {}))
    unused = [key for key, prior in _ONLY_WITH_PRIOR.items() if settings.get("prior") != prior]
    chosen = {key: getattr(result.choices, key) for key in ("ed_frame", "es_frame", "heart_rate_bpm")}
    body = {"height_cm": result.patient.height_cm, "weight_kg": result.patient.weight_kg}
    shown = {key: about.get(key) for key in _ABOUT} | {k: v for k, v in settings.items() if k not in unused}
    return [(name[0].upper() + name[1:], text) for name, text in _entries(shown | chosen | body)]


def _entries(values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if value is not None:
            yield _NAMES.get(key, key.replace("_", " ")), _in_words(key, value)


def _in_words(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Mapping):
        return "; ".join(f"{name} {text}" for name, text in _entries(value))
    if isinstance(value, list | tuple):
        return ", ".join(_in_words(key, one) for one in value)
    if isinstance(value, float):
        return f"{value:f}".rstrip("0").rstrip(".")
    return f"frame {value}" if key.endswith("_frame") else _VALUES.get((key, value), str(value))
