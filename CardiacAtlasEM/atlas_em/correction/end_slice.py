"""Set where a ventricle ends: the panel's "Base is here" and "Apex is here"."""

from typing import Literal

import numpy as np

from atlas_em.correction.settling import settled
from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.structures import LV, MYOCARDIUM, RV, VENTRICLES
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium


def set_end_slice(
    cine: Cine,
    labels: Array,
    frame: int,
    index: int,
    end: Literal["base", "apex"],
    ventricle: Literal["lv", "rv"] = "lv",
) -> Array:
    """Give labels in which one ventricle ends at slice `index` on `frame`.

    A ventricle is longest when it is fullest. So slices are also cleared on the frames where the LV is about as
    small or smaller, and filled on those where it is about as large or larger.
    """
    values = [LV, MYOCARDIUM] if ventricle == "lv" else [RV]
    order = apex_direction(inside_epicardium(labels).sum((2, 3)), cine.geometry) * (1 if end == "apex" else -1)
    result = labels.copy()
    outward = result[:, ::order]
    last = index if order == 1 else labels.shape[1] - 1 - index
    present = (outward == values[0]).any((2, 3))
    if not present[frame, :last].any():
        raise CineError(f"That slice lies at or past the other end of the {ventricle.upper()}. Show the {end}'s slice.")
    volumes = (labels == LV).sum((1, 2, 3))
    larger_by = (volumes - volumes[frame]) / max(np.ptp(volumes), 1)
    beyond = outward[:, last + 1 :]
    beyond[np.isin(beyond, values) & (larger_by <= 0.25)[:, None, None, None]] = 0

    copied = np.zeros(labels.shape, bool)
    for other in np.flatnonzero((larger_by >= -0.25) & present[:, :last].any(1) & ~present[:, last]):
        nearest = np.flatnonzero(present[other, :last])[-1]
        own, gap = np.isin(outward[other, nearest], values), np.s_[other, nearest + 1 : last + 1]
        outward[gap] = np.where(own, outward[other, nearest], outward[gap] * ~np.isin(outward[gap], values))
        copied[:, ::order][gap] = own
    box = np.s_[..., *bounding_box(result, 6)]
    result[box] = settled(
        cine.voxels[box], result[box], VENTRICLES, copied[box], 2.5 / min(cine.geometry.pixel_mm), cyclic=cine.is_cycle
    )
    return result
