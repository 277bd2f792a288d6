"""Normal adult ranges by sex.

They are those of N. Kawel-Boehm et al., J Cardiovasc Magn Reson 2025;27:101853, tables 3, 9, 13 and 18. The figures
come from a public transcription. They were checked against their own means and deviations, and not against the paper.
Papillary muscles count as cavity in them; the left atrium is biplane, and the right single-plane.
"""

from collections.abc import Mapping
from dataclasses import dataclass

_MEN_AND_WOMEN: dict[str, tuple[tuple[int, int], tuple[int, int] | None]] = {
    "lv_edv_ml": ((81, 204), (68, 158)),
    "lv_edv_ml_per_m2": ((49, 102), (46, 90)),
    "lv_esv_ml": ((17, 88), (14, 63)),
    "lv_esv_ml_per_m2": ((11, 44), (11, 36)),
    "lv_sv_ml": ((53, 128), (45, 103)),
    "lv_sv_ml_per_m2": ((30, 64), (29, 60)),
    "lv_ef_percent": ((51, 77), (54, 79)),
    "lv_mass_g": ((60, 150), (47, 101)),
    "lv_mass_g_per_m2": ((39, 72), (33, 56)),
    "rv_edv_ml": ((74, 231), (59, 172)),
    "rv_edv_ml_per_m2": ((47, 116), (44, 99)),
    "rv_esv_ml": ((26, 104), (17, 75)),
    "rv_esv_ml_per_m2": ((16, 52), (13, 43)),
    "rv_sv_ml": ((33, 146), (32, 109)),
    "rv_sv_ml_per_m2": ((21, 76), (25, 64)),
    "rv_ef_percent": ((44, 72), (47, 75)),
    "la_max_ml": ((26, 110), (26, 94)),
    "la_max_ml_per_m2": ((16, 56), (18, 54)),
    "la_min_ml": ((2, 55), (3, 45)),
    "la_min_ml_per_m2": ((2, 28), (3, 26)),
    "la_ef_percent": ((35, 84), (39, 83)),
    "ra_max_ml": ((14, 125), (20, 95)),
    "ra_max_ml_per_m2": ((11, 64), (15, 56)),
    "ra_min_ml": ((3, 80), None),
    "ra_min_ml_per_m2": ((3, 41), (1, 40)),
    "ra_ef_percent": ((30, 69), (35, 72)),
}
_ADULT_YEARS = 18
_SMALLEST_ADULT_CM, _SMALLEST_ADULT_KG, _SHORTEST_ADULT_LV_MM = 140, 35, 55
"""Where the age is unknown, a patient under any of these is taken for a child."""


@dataclass(frozen=True)
class Range:
    """The limits of normal, in whole numbers."""

    low: int
    high: int

    def side_of(self, value: float) -> int:
        """Give -1 for a value below the range, 1 above and 0 within. It is rounded first, as it is when shown."""
        return int(round(value) > self.high) - int(round(value) < self.low)

    def __str__(self) -> str:
        return f"{self.low}\N{EN DASH}{self.high}"


def is_child(
    age_years: float | None, height_cm: float | None, weight_kg: float | None, lv_length_mm: float | None
) -> bool:
    """Tell by the age or, without it, by the size of the body or the heart."""
    if age_years is not None:
        return age_years < _ADULT_YEARS
    sizes = ((height_cm, _SMALLEST_ADULT_CM), (weight_kg, _SMALLEST_ADULT_KG), (lv_length_mm, _SHORTEST_ADULT_LV_MM))
    return any(size and size < least for size, least in sizes)


def ranges_for(values: Mapping[str, float], sex: str, papillary: str, atrium: str | None) -> dict[str, Range]:
    """Give an adult's range for each value that was measured as the ranges were.

    Those count the `papillary` muscles as "cavity", and their left `atrium` is "biplane".
    """
    left_out = []
    if papillary == "myocardium":
        left_out += ["lv_", "rv_"]
    if atrium != "biplane":
        left_out += ["la_"]
    limits = {key: both[sex == "female"] for key, both in _MEN_AND_WOMEN.items() if key in values}
    return {key: Range(*pair) for key, pair in limits.items() if pair and not key.startswith(tuple(left_out))}
