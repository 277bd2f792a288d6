"""Learn a convention from studies whose ED and ES somebody has checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from atlas_em.adaptation.convention import Convention
from atlas_em.adaptation.draft import Draft
from atlas_em.adaptation.edges import BORDERS, ENDOCARDIUM, EPICARDIUM, Border, has_value
from atlas_em.adaptation.end_slices import ENDS, Choice, choices_in, fitted_shifts, with_ends_of, with_shifted_ends
from atlas_em.adaptation.features import contours
from atlas_em.adaptation.hinge_offsets import hinge_moments, with_hinges
from atlas_em.adaptation.regression import Fit, Moments, Weights, fitted, shrunk_mean
from cardiac_cine.cine import Array
from cardiac_cine.labels.papillary import cavity_muscle
from cardiac_cine.structures import LV, MYOCARDIUM

_CLEAR_OF_WALL_MM = 4.0
"""Muscle this far within the cavity is not taken into the wall by a mere offset of the endocardium."""


@dataclass(frozen=True, eq=False)
class _Contours:
    """How one border of a study differs from the reader's.

    Attributes
    ----------
    lengths_mm
        (frame,) the sum over the slices; NaN where the reader did not draw it.
    unexplained_pixels
        (frame,) the reader's area, less all that the offsets add. Labels on the reader's own slices have about this.
    """

    moments: Moments
    lengths_mm: Array
    unexplained_pixels: Array


@dataclass(frozen=True, eq=False)
class _Evidence:
    """All that a fit needs of one study, by the keys of the ends, the hinges and the borders."""

    choices: Mapping[str, list[Choice]]
    hinges: Mapping[str, Moments]
    borders: Mapping[str, _Contours]
    papillary: bool


@dataclass(frozen=True, eq=False)
class Example:
    """The checked frames of one view.

    Attributes
    ----------
    draft
        What the network makes of them.
    labels, hinges
        As the reader left them: (frame, slice, row, column), and (frame, valve, 2) with NaN for an unknown hinge. A
        structure that a frame lacks altogether was not drawn there.
    was_papillary_wall
        Whether the reader was given the papillary muscles as myocardium.
    """

    draft: Draft
    labels: Array
    hinges: Array | None = None
    was_papillary_wall: bool = False

    def cropped(self) -> "Example":
        """Give a stack's example in a box round the heart, so that a large cohort fits in memory."""
        if self.draft.view.is_long_axis:
            return self
        box = self.draft.box_round(self.labels | self.draft.labels)
        return replace(self, draft=self.draft.within(box), labels=self.labels[..., *box].copy())

    def is_drawn(self, value: int) -> Array:
        """Give (frame,) marks of where both the reader and the network drew a structure."""
        return (self.labels == value).any((1, 2, 3)) & (self.draft.labels == value).any((1, 2, 3))

    @cached_property
    def evidence(self) -> _Evidence:
        """The differences. Contours are compared once the draft has the reader's slices or hinges."""
        draft, choices, hinges = self.draft, {}, {}
        if draft.outlines:
            choices = {end.key: choices_in(draft, self.labels, end) for end in ENDS}
            draft = replace(draft, labels=with_ends_of(draft, self.labels))
        elif self.hinges is not None:
            hinges = hinge_moments(draft, self.hinges)
            draft = with_hinges(draft, self.hinges) if any(one.has_offsets for one in hinges.values()) else draft
        muscle = _muscle_drawn_as_wall(draft, self.labels)
        borders = {
            border.key: compared
            for border in BORDERS
            if (compared := self._compared(draft, border, muscle & (border is ENDOCARDIUM)))
        }
        return _Evidence(choices, hinges, borders, bool(muscle.any()))

    def _compared(self, draft: Draft, border: Border, muscle: Array) -> _Contours | None:
        """Compare a border, each frame counting the same. The `muscle` is taken out only after it has moved."""
        is_drawn = self.is_drawn(border.inside[0])
        if not (found := list(contours(draft, border)) if is_drawn.any() else []):
            return None
        frames = np.concatenate([one.edge.image for one in found])
        lengths = np.concatenate([one.edge.lengths_mm for one in found])
        offsets = np.concatenate([one.edge.offsets_to(self.labels[one.place], muscle[one.place]) for one in found])
        features = {name: np.concatenate([one.features[name] for one in found]) for name in found[0].features}
        totals, added_mm2 = (np.bincount(frames, values, len(is_drawn)) for values in (lengths, offsets * lengths))
        own = (*border.inside, *border.beside)  # any other change, as at the septum, is another border's
        is_own = has_value(draft.labels, own) & has_value(self.labels, own)
        inside = has_value(np.where(is_own, self.labels, draft.labels), border.inside)
        pixels = inside.sum((1, 2, 3)) + muscle.sum((1, 2, 3))
        return _Contours(
            Moments.of(features, offsets / draft.scale, is_drawn[frames] * lengths / totals[frames] / len(is_drawn)),
            np.where(is_drawn & (totals > 0), totals, np.nan),
            pixels - added_mm2 / np.prod(draft.geometry.pixel_mm),
        )


def learned(examples: Sequence[Example]) -> Convention:
    """Fit a convention to examples of one view."""
    studies = [example.evidence for example in examples]
    shifts = {key: fitted_shifts([one for s in studies for one in s.choices[key]]) for key in studies[0].choices}
    ends = {key: pair for key, pair in shifts.items() if any(pair)}
    fits = _fits([{key: one.moments for key, one in study.borders.items()} for study in studies])
    borders = _useful(fits)
    if ENDOCARDIUM.key in borders and EPICARDIUM.key in fits:  # their errors go together, and cancel in the mass
        borders[EPICARDIUM.key] = fits[EPICARDIUM.key].weights
    if examples[0].draft.outlines:
        shifted = [with_shifted_ends(example.draft, ends) for example in examples]
        borders = {border.key: _making_up(borders.get(border.key, {}), border, examples, shifted) for border in BORDERS}
    borders = {key: weights for key, weights in borders.items() if weights}
    papillary = 2 * sum(study.papillary for study in studies) > len(studies)
    return Convention(len(studies), ends, _useful(_fits([study.hinges for study in studies])), borders, papillary)


def _fits(studies: Sequence[Mapping[str, Moments]]) -> dict[str, Fit]:
    keys = dict.fromkeys(key for study in studies for key in study)
    return {key: fitted([study[key] for study in studies if key in study]) for key in keys}


def _useful(fits: Mapping[str, Fit]) -> dict[str, Weights]:
    return {key: fit.weights for key, fit in fits.items() if fit.is_useful}


def _making_up(weights: Weights, border: Border, examples: Sequence[Example], shifted: Sequence[Array]) -> Weights:
    """Add the offset that makes up for the volume by which the `shifted` labels' slices still miss, on average.

    A reader who takes one more slice in a third of the studies cannot be followed study by study, but would leave a
    bias.
    """
    offsets: tuple[list[float], list[float]] = [], []
    for example, labels in zip(examples, shifted, strict=True):
        if compared := example.evidence.borders.get(border.key):
            missing = np.rint(compared.unexplained_pixels) - has_value(labels, border.inside).sum((1, 2, 3))
            missing_mm = missing * np.prod(example.draft.geometry.pixel_mm) / compared.lengths_mm / example.draft.scale
            for frame in np.flatnonzero(np.isfinite(missing_mm)):
                offsets[int(example.draft.is_systole[frame])].append(missing_mm[frame])
    at_ed, at_es = map(shrunk_mean, offsets)
    added = {"constant": (at_ed + at_es) / 2, "phase": at_es - at_ed}
    return {**weights, **{name: weights.get(name, 0) + mm for name, mm in added.items() if mm}}


def _muscle_drawn_as_wall(draft: Draft, checked: Array) -> Array:
    """Give the mask of a draft's papillary muscles, if the checked labels have most as wall; or an empty one."""
    muscle = cavity_muscle(draft.images, draft.labels)
    mask = muscle.mask if muscle else np.zeros(checked.shape, bool)
    steps = max(1, round(_CLEAR_OF_WALL_MM * draft.scale / min(draft.geometry.pixel_mm)))
    drawn = checked[mask & ndimage.binary_erosion(draft.labels == LV, iterations=steps, axes=(2, 3))]
    return mask & (np.count_nonzero(drawn == MYOCARDIUM) > np.count_nonzero(drawn == LV))
