"""Score a convention on studies that it was not learned from, and tell whether it helps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atlas_em.adaptation.convention import Convention
from atlas_em.adaptation.draft import Draft
from atlas_em.adaptation.learning import Example, learned
from cardiac_cine.cine import CHAMBERS, Array
from cardiac_cine.imaging.masks import dice
from cardiac_cine.measuring.function import MYOCARDIUM_G_PER_ML, ventricle
from cardiac_cine.measuring.names import name_and_unit
from cardiac_cine.progress import Progress, silent
from cardiac_cine.structures import LV, MYOCARDIUM, RV, VENTRICLES

_MOST_FOLDS = 20
"""More studies than this are left out several at a time."""
_LEAST_GAIN = 0.002
"""A smaller fall in `disagreement` is worth no model."""
_VALVE_MM = 30.0
"""A hinge's distance from the reader's is set against the width of a usual valve."""


@dataclass(frozen=True)
class Score:
    """How one study's labels agree with the reader's.

    Attributes
    ----------
    values, theirs
        The measurements of both, by key.
    dice
        By structure, the mean over the frames.
    hinges_mm
        The hinges' mean distance from the reader's, in a long-axis view.
    """

    values: dict[str, float]
    theirs: dict[str, float]
    dice: dict[str, float]
    hinges_mm: float | None

    @classmethod
    def of(cls, draft: Draft, example: Example) -> "Score":
        """Score the labels and hinges of an example's draft, or of that draft redrawn."""
        values, theirs = (_measured(labels, example) for labels in (draft.labels, example.labels))
        overlaps = {
            one.key: float(
                np.mean([dice(draft.labels[f] == one.value, example.labels[f] == one.value) for f in frames])
            )
            for one in CHAMBERS.get(draft.view, VENTRICLES)
            if len(frames := np.flatnonzero(example.is_drawn(one.value)))
        }
        distances = np.abs(draft.hinges.known - example.hinges) if draft.hinges and example.hinges is not None else []
        hinges_mm = float(np.nanmean(distances)) if np.isfinite(distances).any() else None
        return cls(values, {key: value for key, value in theirs.items() if key in values}, overlaps, hinges_mm)


@dataclass(frozen=True)
class SelfCheck:
    """Each study's score as the network leaves it, and as a convention that was learned from the others redraws it."""

    before: Sequence[Score]
    after: Sequence[Score]

    @classmethod
    def of(cls, examples: Sequence[Example], progress: Progress = silent) -> "SelfCheck":
        """Leave each example out in turn."""
        folds = np.arange(len(examples)) % _MOST_FOLDS
        after: dict[int, Score] = {}
        for fold in range(folds.max() + 1):
            convention = learned([examples[number] for number in np.flatnonzero(folds != fold).tolist()])
            for number in np.flatnonzero(folds == fold).tolist():
                progress(len(after) / len(examples), "Leaving studies out")
                after[number] = scored(convention, examples[number])
        before = [scored(Convention(papillary=one.was_papillary_wall), one) for one in examples]
        return cls(before, [after[number] for number in range(len(examples))])

    @property
    def helps(self) -> bool:
        """Whether the disagreement falls by enough to be worth a model."""
        return disagreement(self.before) - disagreement(self.after) > _LEAST_GAIN

    def table(self) -> str:
        """Give the bias and the mean absolute error of each measurement, before and after, as text in columns."""
        both = self.before, self.after
        rows: list[tuple[str, ...]] = [("", "Bias", "", "Error", ""), ("", *("before", "after") * 2)]
        for key in dict.fromkeys(key for score in self.before for key in score.theirs):
            errors = [differences(scores, key) for scores in both]
            biases = (f"{round(one.mean(), 1) + 0:+.1f}" for one in errors)
            rows.append((", ".join(name_and_unit(key)), *biases, *(f"{np.abs(one).mean():.1f}" for one in errors)))
        if any(score.hinges_mm is not None for score in self.before):
            distances = ([one.hinges_mm for one in scores if one.hinges_mm is not None] for scores in both)
            rows.append(("Hinges, mm", "", "", *(f"{np.mean(one):.1f}" for one in distances)))
        lines = [f"{name:<24}" + "".join(f"{cell:>8}" for cell in cells) for name, *cells in rows]
        for key in dict.fromkeys(key for score in self.before for key in score.dice):
            old, new = (np.mean([one.dice[key] for one in scores if key in one.dice]) for scores in both)
            lines.append(
                f"Dice of the {key if key == 'myocardium' else key.upper()}: {old:.3f} before, {new:.3f} after"
            )
        return "\n".join(line.rstrip() for line in lines)


def scored(convention: Convention, example: Example) -> Score:
    """Redraw an example's draft, and score it."""
    return Score.of(convention.redrawn(example.draft), example)


def disagreement(scores: Sequence[Score]) -> float:
    """Give the sizes' mean relative error, plus the mean shortfall of Dice, plus the hinges' relative error.

    Each is a root mean square over the studies, as in the fit. By absolute errors, a few studies that were accepted as
    they stood would outweigh the same correction in all the others.
    """
    sizes = [
        _rms(differences(scores, key)) / np.mean([one.theirs[key] for one in scores if key in one.theirs])
        for key in dict.fromkeys(key for one in scores for key in one.theirs if "percent" not in key)
    ]
    shortfalls = [
        _rms([1 - one.dice[key] for one in scores if key in one.dice])
        for key in dict.fromkeys(key for one in scores for key in one.dice)
    ]
    hinges_mm = _rms([one.hinges_mm or 0 for one in scores])
    return float(np.mean(sizes or [0]) + np.mean(shortfalls) + hinges_mm / _VALVE_MM)


def _rms(values: Sequence[float] | Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def differences(scores: Sequence[Score], key: str) -> Array:
    """Give a measurement less the reader's, in each study that has it."""
    return np.array([score.values[key] - score.theirs[key] for score in scores if key in score.theirs])


def _measured(labels: Array, example: Example) -> dict[str, float]:
    """Give a stack's volumes, mass and ejection fractions, or a view's areas, for what the reader drew."""
    draft = example.draft
    values: dict[str, float] = {}
    moments = ["es" if is_systole else "ed" for is_systole in draft.is_systole]
    if draft.view.is_long_axis:
        for structure in CHAMBERS[draft.view]:
            areas = (labels == structure.value).sum((1, 2, 3)) * np.prod(draft.geometry.pixel_mm)
            frames = np.flatnonzero(example.is_drawn(structure.value))
            values |= {f"{structure.key}_{moments[frame]}_area_mm2": areas[frame] for frame in frames}
        return values
    lv, wall, rv = ((labels == value).sum((1, 2, 3)) * draft.geometry.voxel_ml for value in (LV, MYOCARDIUM, RV))
    values |= _function_of("lv", lv, example.is_drawn(LV), moments)
    if example.is_drawn(MYOCARDIUM)[0] and moments[0] == "ed":
        values["lv_mass_g"] = MYOCARDIUM_G_PER_ML * wall[0]
    return values | _function_of("rv", rv, example.is_drawn(RV), moments)


def _function_of(side: str, volumes_ml: Array, is_drawn: Array, moments: list[str]) -> dict[str, float]:
    """Give a ventricle's (frame,) volumes where it is drawn, and its ejection fraction if that is at ED and ES."""
    values = {f"{side}_{moments[frame]}v_ml": volumes_ml[frame] for frame in np.flatnonzero(is_drawn)}
    if len(moments) > 1 and is_drawn.all():
        values |= {key: one for key, one in ventricle(side, volumes_ml, 0, 1).items() if "_ef_" in key}
    return values
