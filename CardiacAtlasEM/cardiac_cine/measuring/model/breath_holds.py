"""Each breath-hold's shift, and its contours' distance from the fitted heart, as they are published."""

from typing import Any

import numpy as np

from cardiac_cine.heart.fitted import FittedHeart
from cardiac_cine.measuring.names import DECIMALS


def breath_holds(heart: FittedHeart) -> list[dict[str, Any]]:
    """Give an entry for each slice and long-axis view: its LPS shift, and the mean over its contours and frames."""
    entries = []
    for hold in heart.shifts:
        entry = {"view": str(hold.view), "slice": hold.slice, "shift_mm": (hold.mm.round(DECIMALS) + 0).tolist()}
        if own := [one.mm for one in heart.distances if (one.view, one.slice) == (hold.view, hold.slice)]:
            entry["distance_mm"] = round(float(np.nanmean(own)), DECIMALS)
        entries.append(entry)
    return entries
