"""Global function: volumes at ED and ES, and what follows from them, from time, and from body size."""

import math

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.motion.phases import Contraction
from cardiac_cine.reading.heart_rate import MS_PER_MINUTE

MYOCARDIUM_G_PER_ML = 1.05
EARLY_DIASTOLE = 0.55
"""This first share of diastole comes before the atrium contracts."""
_FIVE_POINT_SLOPE = np.array([1, -8, 0, 8, -1]) / 12
"""Three points would flatten the short peak of early filling."""
_BEAT_TOLERANCE = 0.2
"""The share by which the scanner's R-R interval may differ from the beat that the images show."""


def ventricle(side: str, volumes: Array, ed: int, es: int) -> dict[str, float]:
    """Give EDV, ESV, stroke volume and ejection fraction; nothing for a ventricle that either frame lacks."""
    edv, esv = volumes[ed], volumes[es]
    if not (edv > 0 and esv > 0):
        return {}
    stroke = edv - esv
    return {
        f"{side}_edv_ml": edv,
        f"{side}_esv_ml": esv,
        f"{side}_sv_ml": stroke,
        f"{side}_ef_percent": 100 * stroke / edv,
    }


def phase_frames(ed: int, es: int) -> dict[str, int]:
    """Give the frames of ED and ES by what a key says of them, which for a lone frame is nothing."""
    return {"_ed": ed, "_es": es} if ed != es else {"": ed}


def beat_ms(cine: Cine) -> float | None:
    """Give the R-R interval, or None where it is unknown or the scanner's contradicts the images."""
    if cine.frame_ms is None or math.isinf(cine.cycle.beat_frames):
        return None
    seen = cine.cycle.beat_frames * cine.frame_ms
    if cine.cycle_ms and abs(cine.cycle_ms / seen - 1) > _BEAT_TOLERANCE:
        return None
    return cine.cycle_ms or seen


def heart_rate_bpm(interval_ms: float) -> float:
    """Give the heart rate of an R-R interval."""
    return MS_PER_MINUTE / interval_ms


def rates_per_s(curve: Array, cine: Cine, least_step_ms: float = 0) -> Array:
    """Give the slope of a (frame,) curve, by five-point central differences.

    The points are a frame apart, or `least_step_ms` if that is longer.
    """
    assert cine.frame_ms
    step = max(1, least_step_ms / cine.frame_ms)
    reach = math.ceil(2 * step)
    if cine.cycle.is_closed:
        padded = np.pad(curve, reach, "wrap")
    else:
        padded = np.pad(curve, reach, "reflect", reflect_type="odd")
    places = reach + np.arange(len(curve))[:, None] + step * np.arange(-2, 3)
    return 1000 * np.interp(places, np.arange(len(padded)), padded) @ _FIVE_POINT_SLOPE / (step * cine.frame_ms)


def peak_rates(side: str, volumes: Array, cine: Cine, contraction: Contraction) -> dict[str, float]:
    """Give the fastest ejection and filling of a (frame,) volume curve in ml.

    In a part of a beat, the fastest filling may be unseen, and so may the fastest ejection unless ES is passed.
    """
    rates = rates_per_s(volumes, cine)
    ejection = {f"{side}_peak_ejection_rate_ml_per_s": -rates.min()}
    if cine.cycle.is_partial:
        return ejection if passes_systole(contraction) else {}
    return ejection | {f"{side}_peak_filling_rate_ml_per_s": rates.max()}


def passes_systole(contraction: Contraction) -> bool:
    """Tell whether the frames show a whole ejection, and the start of the filling after it."""
    return contraction.ed < contraction.es < len(contraction.phase) - 1


def indexed(values: dict[str, float], height_cm: float, weight_kg: float) -> dict[str, float]:
    """Give the body surface area (Mosteller), and volumes, mass and output divided by it."""
    area = math.sqrt(height_cm * weight_kg / 3600)
    sizes = {
        f"{key}_per_m2": value / area for key, value in values.items() if key.endswith(("_ml", "_g", "_l_per_min"))
    }
    return {"bsa_m2": area, **sizes}
