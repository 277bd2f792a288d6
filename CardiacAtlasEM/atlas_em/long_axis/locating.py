"""Find the LV and the left atrium in a single slice, at any size and angle."""

from dataclasses import dataclass

import numpy as np

from atlas_em.network.locating import Placement, predictions
from atlas_em.network.session import Session
from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.masks import grown, largest_class, largest_part
from cardiac_cine.imaging.window import Window

LV_CLASS, LA_CLASS, RA_CLASS = 1, 2, 3
"""The classes of the networks' maps."""
_CONVINCING, LEAST_SURENESS = 0.9, 0.75
"""Limits of a sighting's sureness: to stop searching, and to be a long-axis view at all."""
_MOST_LOOKS, _SETTLED_SHARE = 3, 0.03
_FEWEST_PIXELS = 6


@dataclass(frozen=True, eq=False)
class Sighting:
    """The segmenter's look at one frame.

    Attributes
    ----------
    window
        The one that this look calls for.
    centres, areas_mm2
        (chamber,) the middles of the LV, the left atrium and the right, as complex points; and their areas.
    sureness
        The segmenter's mean probability of its own labels, in the LV or the left atrium, whichever is lower.
    """

    window: Window
    centres: Array
    areas_mm2: Array
    sureness: float


def find_chambers(cine: Cine, locator: Session, segmenter: Session) -> Sighting | None:
    """Give the surest sighting on a cine's first frame, which in a gated cine is near ED; or None."""
    best = None
    for whole in locator.network.input.search_windows(cine.voxels.shape, cine.geometry.pixel_mm):
        sighting = _look(cine, whole, locator, segmenter)
        for _ in range(_MOST_LOOKS):
            if sighting is None:
                break
            old, sighting = sighting.window, _look(cine, sighting.window, segmenter, segmenter)
            if sighting and _movement(old, sighting.window) < _SETTLED_SHARE:
                break
        if sighting and (best is None or sighting.sureness > best.sureness):
            best = sighting
        if best and best.sureness >= _CONVINCING:
            break
    return best


def _look(cine: Cine, window: Window, session: Session, segmenter: Session) -> Sighting | None:
    maps = next(predictions(cine, [0], Placement(window, (0,)), session, passes=2)).maps[:, 0]
    labels = largest_class(maps)
    ventricle = largest_part(labels == LV_CLASS)
    beside = grown(ventricle, 2)
    masks = [ventricle, largest_part(labels == LA_CLASS, touching=beside), largest_part(labels == RA_CLASS)]
    if min(masks[0].sum(), masks[1].sum()) < _FEWEST_PIXELS:
        return None
    points = window.points
    centres = np.array([points[mask].mean() if mask.any() else np.nan for mask in masks])
    next_window = segmenter.network.input.heart_window(masks[0] * 1.0, masks[1] * 1.0, window.to_mm, also=masks[2])
    sureness = min(float(maps[number][mask].mean()) for number, mask in enumerate(masks[:2], LV_CLASS))
    return Sighting(next_window, centres, np.sum(masks, (1, 2)) * window.pixel_mm**2, sureness)


def _movement(old: Window, new: Window) -> float:
    """Give the largest of a window's shift as a share of its side, its change of scale, and its turn in half-turns."""
    turn = abs(np.angle(np.exp(1j * (new.angle - old.angle)))) / np.pi
    return float(max(new.change_from(old), turn))
