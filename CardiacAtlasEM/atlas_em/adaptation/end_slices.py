"""How many slices further a centre takes each ventricle, at its base and at its apex.

An end moves by round(lean + shift) slices. The lean, within half a slice, is which way the network was inclined to go.
So a whole shift moves the end in every study, and a fraction of one moves it only where the network was in doubt.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from atlas_em.adaptation.draft import Draft
from atlas_em.adaptation.edges import has_value
from cardiac_cine.cine import Array
from cardiac_cine.structures import BACKGROUND, LV, MYOCARDIUM, RV

Shifts = Sequence[float]
"""Slices outward, at ED and at ES."""

_SURE_ODDS = 4.0
"""Beyond these log-odds, more of them hardly change the lean."""
_STEP = 0.01
_SHIFTS = np.arange(-300, 301) * _STEP
_SHIFT_BLUR = 0.03
"""In slices. A shift should do as well on studies whose leans differ by this much."""
_TIE_BREAK = 0.01
_LEAST_DEVIATIONS = 1.4
"""A shift is kept if it mends more studies than it spoils, by this many deviations of a sign test."""
_LEAST_OVERLAP = 0.5
"""The network's outline of an added slice is believed if this share of it lies over the ventricle in the last one."""


@dataclass(frozen=True)
class End:
    """The base or the apex of a ventricle.

    Attributes
    ----------
    chamber
        Its place in the network's log-odds of presence.
    values, marks
        The ventricle's label values, and those of which a slice must hold one to count.
    outward
        1 towards the apex, and -1 away from it.
    """

    key: str
    chamber: int
    values: tuple[int, ...]
    marks: tuple[int, ...]
    outward: int

    def positions(self, labels: Array, to_apex: int) -> Array:
        """Give its (frame,) slice, counted outward from the stack's other end; or -1 without the ventricle."""
        present = has_value(labels[:, :: self.outward * to_apex], self.marks).any((2, 3))
        return np.where(present, np.arange(labels.shape[1]), -1).max(1)


ENDS = (
    End("lv base", 0, (LV, MYOCARDIUM), (LV,), -1),
    End("lv apex", 0, (LV, MYOCARDIUM), (LV, MYOCARDIUM), 1),
    End("rv base", 1, (RV,), (RV,), -1),
    End("rv apex", 1, (RV,), (RV,), 1),
)


@dataclass(frozen=True)
class Choice:
    """Where a reader ended a ventricle on one frame.

    Attributes
    ----------
    moved, room
        The slices by which they moved the end outward, and by which they could have: to the stack's end, and at ES
        to where they ended the ventricle at ED.
    """

    is_systole: bool
    lean: float
    moved: int
    room: int


def choices_in(draft: Draft, checked: Array, end: End) -> list[Choice]:
    """Compare a draft with the checked labels of its frames."""
    own, theirs = (end.positions(labels, draft.to_apex) for labels in (draft.labels, checked))
    furthest = np.where(draft.is_systole, max(theirs[draft.ed], theirs[draft.es]), checked.shape[1] - 1)
    leans, room = _leans(draft, end, own), (furthest - own).clip(0)
    return [
        Choice(draft.is_systole[frame], leans[frame], theirs[frame] - own[frame], room[frame])
        for frame in np.flatnonzero((own >= 0) & (theirs >= 0))
    ]


def fitted_shifts(choices: Sequence[Choice]) -> Shifts:
    """Give the shifts that reproduce most of the readers' choices."""
    return [_fitted_shift([one for one in choices if one.is_systole == is_systole]) for is_systole in (False, True)]


def _fitted_shift(choices: Sequence[Choice]) -> float:
    lean, moved, room = np.array([(one.lean, one.moved, one.room) for one in choices]).reshape(-1, 3).T
    misses = np.abs(np.minimum(np.rint(lean + _SHIFTS[:, None]), room) - moved)
    cost = ndimage.gaussian_filter1d(misses.sum(1), _SHIFT_BLUR / _STEP)
    best = (cost + _TIE_BREAK * (np.abs(_SHIFTS - np.rint(_SHIFTS)) + _TIE_BREAK * np.abs(_SHIFTS))).argmin()
    signs = np.sign(np.abs(moved) - misses[best])
    return round(float(_SHIFTS[best]), 2) if signs.sum() > _LEAST_DEVIATIONS * np.sqrt(signs @ signs) else 0.0


def with_shifted_ends(draft: Draft, shifts: Mapping[str, Shifts]) -> Array:
    """Give a stack's labels with each end shifted, by its key.

    Between ED and ES, the ends keep time with the beat. No shift makes a ventricle gain a slice while it contracts.
    """
    labels, extremes = draft.labels.copy(), [draft.ed, draft.es]
    for end in ENDS:
        if end.key not in shifts:
            continue
        own = end.positions(draft.labels, draft.to_apex)
        shift = np.take(shifts[end.key], draft.is_systole[extremes])
        at_ed, at_es = np.rint(_leans(draft, end, own)[extremes] + shift)
        at_es = min(at_es, at_ed + max(own[draft.ed] - own[draft.es], 0))
        if at_ed == at_es or (own[extremes] < 0).any():
            wanted = own + at_ed
        else:
            wanted = np.rint(np.interp(draft.phase, draft.phase[extremes], own[extremes] + [at_ed, at_es]))
        _move(labels, draft, end, wanted.astype(int))
    return labels


def with_ends_of(draft: Draft, checked: Array) -> Array:
    """Give a stack's labels on the slices that the checked labels have."""
    labels = draft.labels.copy()
    for end in ENDS:
        theirs = end.positions(checked, draft.to_apex)
        _move(labels, draft, end, np.where(theirs < 0, end.positions(labels, draft.to_apex), theirs))
    return labels


def _leans(draft: Draft, end: End, positions: Array) -> Array:
    """Give the (frame,) lean, from how sure the network was of the last slice in, and of the first slice out."""
    assert draft.outlines
    odds = draft.outlines.presence[:, :: end.outward * draft.to_apex, end.chamber]
    sureness = np.tanh(np.c_[odds, np.full(len(odds), -_SURE_ODDS)] / _SURE_ODDS)
    return np.take_along_axis(sureness, positions[:, None] + [0, 1], 1).mean(1) / 2


def _move(labels: Array, draft: Draft, end: End, wanted: Array) -> None:
    """End a ventricle at (frame,) positions, in place. It keeps at least one slice.

    An added slice gets the network's outline. Where that is not of the ventricle, it gets the last slice's contours.
    """
    assert draft.outlines
    own = end.positions(labels, draft.to_apex)
    stacks, outlines = (one[:, :: end.outward * draft.to_apex] for one in (labels, draft.outlines.labels))
    wanted = np.maximum(wanted, has_value(stacks, end.marks).any((2, 3)).argmax(1))
    for frame in np.flatnonzero(wanted < own):
        beyond = stacks[frame, wanted[frame] + 1 :]
        beyond[has_value(beyond, end.values)] = BACKGROUND
    for index in range(1, stacks.shape[1]):
        frames = np.flatnonzero((own >= 0) & (own < index) & (index <= wanted))
        last, added = stacks[frames, index - 1], outlines[frames, index]
        marked = has_value(added, end.marks)
        overlaps = (marked & has_value(last, end.values)).sum((1, 2)) > _LEAST_OVERLAP * marked.sum((1, 2))
        added, present = added if overlaps.all() else last, stacks[frames, index]
        is_free = has_value(present, (BACKGROUND, RV, *end.values))
        stacks[frames, index] = np.where(has_value(added, end.values) & is_free, added, present)
