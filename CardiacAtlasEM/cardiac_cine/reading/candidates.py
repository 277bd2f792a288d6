"""Put the cines that may be long-axis views in order, the best first, and pass over those that are unfit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.cycle import MIXED_HEART_RATE_RATIO
from cardiac_cine.reading.heart_rate import pace, stated_beat_ms
from cardiac_cine.reading.judge import Appearance, Judge

STRESS_PACE = 1.6
"""A beat this many times shorter or longer than the stack's is stress, or missed triggers, and no mere retake."""
NOT_LENGTHWISE = "does not cut the heart along its long axis"
_MOST_TILT_DEGREES = 35
"""A long-axis plane holds the stack's normal, or misses it by less than this."""
_SAME_VIEW_DEGREES, _SAME_VIEW_PIXELS = 15, 4
"""Two cines show the same view if their planes differ by less than this angle and this distance: about 6 mm."""
_COARSER = 1.6
"""A cine with this many times the stack's pixel size, or so many times fewer frames, is a planning scan."""


class Candidate(NamedTuple):
    """A single-slice cine, and what its header has against it.

    Attributes
    ----------
    in_another_state
        Whether it was taken under stress and the stack at rest, or the reverse.
    drawbacks
        Further faults, the gravest first. All candidates list the same ones.
    """

    cine: Cine
    in_another_state: bool = False
    drawbacks: tuple[bool, ...] = ()


def is_lengthwise(normal: Array, stack_normal: Array) -> bool:
    """Tell by the (3,) unit normals whether a plane could hold the axis of a short-axis stack."""
    return bool(abs(normal @ stack_normal) < np.sin(np.radians(_MOST_TILT_DEGREES)))


def best_first(latest_first: Sequence[Candidate], stack: Cine | None) -> tuple[list[Cine], dict[str, str]]:
    """Return the fit cines in order of merit; and why each of the others is unfit, by the name of its series.

    The latest comes first only among equals. The stack, where there is one, shows how this heart beats.
    """
    if not latest_first:
        return [], {}
    looks = {one.cine: Appearance.of(one.cine.voxels[:, 0]) for one in latest_first}
    is_cine = stack is not None and stack.cycle.is_film
    usual = list(map(Appearance.of, stack.voxels.swapaxes(0, 1))) if stack and is_cine else list(looks.values())
    judge, stack_beat_ms = Judge(usual), stated_beat_ms(stack) if stack else None
    paces = {cine: pace(stated_beat_ms(cine), stack_beat_ms) for cine in looks}
    unfit = {
        cine.series: cause
        for cine, look in looks.items()
        if (cause := judge.why_unfit(look) or ("has a very different heart rate" if paces[cine] > STRESS_PACE else ""))
    }
    fit = [one for one in latest_first if one.cine.series not in unfit]
    if not fit:
        return [], unfit
    among_views = Judge([looks[one.cine] for one in fit])

    def state(one: Candidate) -> tuple[bool, bool]:
        return paces[one.cine] > MIXED_HEART_RATE_RATIO, one.in_another_state

    def drawbacks(one: Candidate) -> tuple[bool, ...]:
        cine = one.cine
        rivals = [other.cine for other in fit if state(other) == state(one) and _show_one_view(cine, other.cine)]
        has_a_better = any(among_views.why_worse(looks[cine], looks[rival]) for rival in rivals)
        is_coarse = stack is not None and _is_coarser(cine, stack)
        return *state(one), has_a_better, not cine.cycle.is_closed, is_coarse, *one.drawbacks, cine.times_ms is None

    return [one.cine for one in sorted(fit, key=drawbacks)], unfit


def _show_one_view(one: Cine, other: Cine) -> bool:
    rows, columns = one.voxels.shape[2:]
    middle = one.geometry.ijk_to_lps[:3] @ [columns / 2, rows / 2, 0, 1]
    distance_mm = abs((middle - other.geometry.ijk_to_lps[:3, 3]) @ other.geometry.normal)
    is_parallel = abs(one.geometry.normal @ other.geometry.normal) > np.cos(np.radians(_SAME_VIEW_DEGREES))
    return bool(is_parallel and distance_mm < _SAME_VIEW_PIXELS * max(one.geometry.pixel_mm))


def _is_coarser(cine: Cine, stack: Cine) -> bool:
    has_few_frames = _COARSER * cine.cycle.seen_beat_frames < stack.cycle.seen_beat_frames
    return has_few_frames or max(cine.geometry.pixel_mm) > _COARSER * max(stack.geometry.pixel_mm)
