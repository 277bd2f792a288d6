"""Global function: volumes at ED and ES, and what follows from them, from time, and from body size."""

import math

import numpy as np

from cardiac_cine.cine import Array, Cine

MYOCARDIUM_G_PER_ML = 1.05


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


def cycle_ms(cine: Cine) -> float | None:
    """Give the R-R interval: the scanner's, as prospective gating stops short of it; or else the frames' span.

    Where the two contradict each other, the frames are not one beat, and it is unknown.
    """
    if cine.times_ms is None:
        return None
    covered = float(np.diff(cine.times_ms).mean()) * len(cine.times_ms)
    if not cine.cycle_ms:
        return covered
    return cine.cycle_ms if 0.8 < cine.cycle_ms / covered < 1.4 else None


def peak_rates(side: str, volumes: Array, times_ms: Array, beat_ms: float) -> dict[str, float]:
    """Give the fastest ejection and filling, by central differences round the cycle."""
    times = np.r_[times_ms[-1] - beat_ms, times_ms, times_ms[0] + beat_ms]
    padded = np.r_[volumes[-1], volumes, volumes[0]]
    rates = 1000 * (padded[2:] - padded[:-2]) / (times[2:] - times[:-2])
    return {f"{side}_peak_ejection_rate_ml_per_s": -rates.min(), f"{side}_peak_filling_rate_ml_per_s": rates.max()}


def indexed(values: dict[str, float], height_cm: float, weight_kg: float) -> dict[str, float]:
    """Give the body surface area (Mosteller), and volumes, mass and output divided by it."""
    area = math.sqrt(height_cm * weight_kg / 3600)
    sizes = {
        f"{key}_per_m2": value / area for key, value in values.items() if key.endswith(("_ml", "_g", "_l_per_min"))
    }
    return {"bsa_m2": area, **sizes}
