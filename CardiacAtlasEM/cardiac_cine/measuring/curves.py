"""Volume curves that follow the moving base.

A slice belongs to a ventricle whole or not at all, so the plain sum of the contours steps whenever the valve plane
crosses one. The plane itself moves smoothly, with the contraction.
"""

from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.motion.phases import Contraction, first_core_slice
from cardiac_cine.result import SAME_VOLUME_SHARE, Segmentation
from cardiac_cine.structures import ATRIA

_BLEND_PHASE = 0.35
"""Within this phase of ED and of ES, where the volume changes slowly, the curve passes over to their plain sums."""
_MOST_BLENDED = 0.12
"""The most that is blended in at either end, as a share of the stroke volume. With more, the curve would turn back."""
_FITTED_PHASES = 50
"""The line is fitted at this many even steps of phase, since the frames crowd round ED and ES."""


def size_curve(view: Segmentation, name: str) -> Array:
    """Give the (frame,) curve of one of a view's `sizes`. It is NaN on the frames that lack the structure."""
    amounts, contraction, cycle = view.sizes[name][:, :: view.to_apex], view.contraction, view.labels.cycle
    present = amounts.any(1) & view.labelled
    if name in ATRIA or not (cycle.is_film and present.all()):
        return np.where(present, amounts.sum(1), np.nan)
    if name == "rv" and view.rv_phases != view.phases:
        # Its base still moves with the LV's contraction, which is the better measured, but rests beyond its own frames.
        phase = contraction.phase.clip(*contraction.phase[list(view.rv_phases)])
        contraction = Contraction.of(-phase, cycle, *view.rv_phases)
    if view.kept_frames != (None, None):
        # The valve turns on a corrected ED or ES, although untouched frames now seem to go further.
        contraction = replace(contraction, phase=contraction.phase.clip(0, 1))
    curve = _moving_base_curve(amounts, contraction)
    edv, esv = curve[[contraction.ed, contraction.es]]
    is_ventricle = view.is_stack and name != "myocardium"
    return curve.clip(*_limits(view, name, esv, edv)) if is_ventricle and edv > esv else curve


def _limits(view: Segmentation, name: str, esv: float, edv: float) -> tuple[float, float]:
    """Give the least and the most that a ventricle's curve may show.

    These are its ESV and its EDV, which are sums of contours, whereas the base between them is an estimate. But a
    fuller or an emptier frame must show where the frames are not one whole beat, or are not the RV's own extremes.
    A frame that the user chose sets no limit.
    """
    sums, (chosen_ed, chosen_es) = view.sizes[name].sum(1), view.chosen_frames
    extremes = sums.min(), sums.max()
    misses_extremes = name == "rv" and not np.allclose([esv, edv], extremes, rtol=SAME_VOLUME_SHARE)
    least, most = extremes if misses_extremes or not view.labels.cycle.is_closed else (esv, edv)
    return least if chosen_es is None else -np.inf, most if chosen_ed is None else np.inf


def unbent_curve(view: Segmentation, name: str) -> Array:
    """Give a ventricle's (frame,) volume curve in a film, before it is bent to meet the sums of the contours.

    That bend is up to half a slice, and lies near ED, where it would pass for a part of the atrial wave.
    """
    return _moving_base_curve(view.sizes[name][:, :: view.to_apex], view.contraction, meets_sums=False)


def _moving_base_curve(amounts: Array, contraction: Contraction, *, meets_sums: bool = True) -> Array:
    """Give a (frame,) volume curve from (frame, slice) volumes that start at the base.

    The core, which the valve never reaches, counts as it is. Above it, the ventricle is taken to go on with the area of
    the core's first slice, up to a plane that moves in proportion to the contraction. With `meets_sums`, the curve
    passes over to the plain sums of the contours at ED and ES.
    """
    ed, es, phase = contraction.ed, contraction.es, contraction.phase
    core = first_core_slice(amounts > 0)
    area = amounts[:, core]
    if not area.all():
        return amounts.sum(1)
    heights = amounts[:, :core].sum(1) / area
    chord = heights[ed] + (heights[es] - heights[ed]) * phase
    curve = amounts[:, core:].sum(1) + area * chord
    ejection, within = contraction.ejection, phase.clip(0, 1)
    if len(ejection):
        # The moments at which slices leave tell how far the plane moves more finely than their number does.
        even = (np.arange(_FITTED_PHASES) + 0.5) / _FITTED_PHASES
        off_chord = np.interp(even, contraction.steady_phase[ejection], (heights - chord)[ejection])
        offsets = np.polyval(np.polyfit(even, off_chord, 1), [0, 1])
        # Midway, the plane lies `offsets` from the straight line between the two contoured bases.
        most = _MOST_BLENDED * abs(curve[ed] - curve[es]) / area[[ed, es]]
        at_ed, at_es = offsets.clip(-most, most)
        curve += area * (at_ed * (1 - within) + at_es * within)
        if meets_sums:
            curve -= area * (at_ed * _fading(within) + at_es * _fading(1 - within))
    return curve


def _fading(distance: Array) -> Array:
    return (1 - distance / _BLEND_PHASE).clip(0) ** 2
