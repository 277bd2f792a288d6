"""Tell a heart from something that a method only took for one, by fitting the atlas to it."""

from dataclasses import dataclass

import numpy as np

from atlas_em.atlas.placing import fit_by_moments
from atlas_em.prior import Prior
from atlas_em.probabilities import CERTAIN
from cardiac_cine.cine import FEWEST_STACK_SLICES, Array, Cine
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.imaging.masks import largest_class
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.reading.wording import counted
from cardiac_cine.structures import LV, MYOCARDIUM, RV

# These were set between the hearts of ACDC and Sunnybrook and the images without one in the benchmark `robustness`.
_OVERLAP_WEIGHT, _ELONGATION_COST, _PRESENCE_WEIGHT = 0.25, 0.4, 0.08
"""The weights of the terms of `Plausibility.score`."""
_ROUND_ENOUGH = 1.25
"""An epicardium may be this many times as long as it is wide at no cost."""
_USUAL_PRESENCE, _FULL_PRESENCE = 4.05, 4.5
"""The log-odds of presence that add nothing to the score, and those beyond which no more is added. Hearts reach 4 or
more, and other organs seldom 3.5."""
_LEAST_SCORE, _LEAST_SUSPECT_SCORE = 1.02, 1.09
"""Below the first score, nothing counts as a heart. Where other signs speak against one, it needs the second."""
_TUBE_LENGTH, _TUBE_TAPER = 1.3, 0.75
"""An LV that is this many times as long as it is wide narrows somewhere to less than this share of its width."""
_LEAST_CONFIDENCE = 0.8
"""Within a heart's epicardium, the chosen class has at least this mean probability."""
_LEAST_PART = 0.02
"""The cavity, the wall and the RV each make up at least this share of a heart."""
_UNUSUAL_OVERLAP = 0.65
"""Below this Dice with the atlas, a heart gets the warning `unusual_shape`."""
_STILL = 0.96
"""An LV that never falls below this share of its largest volume does not beat."""
_FEWEST_PIXELS = 5
"""A heart has at least this many pixels of cavity, and of wall, on average over the slices."""
_SMALLEST_SIDE = 16
"""An image with fewer rows or columns is refused."""
_HUMAN_DIAMETER_MM = (18, 130)
"""The widest epicardium lies within this, from a newborn's to the most dilated."""


@dataclass(frozen=True)
class Plausibility:
    """How a prior looks at its largest LV. Only `diameter_mm` depends on the heart's size.

    Attributes
    ----------
    smallest_part
        The least of the cavity, the wall and the RV, as a share of the three.
    overlap
        Mean Dice with the atlas, fitted by moments.
    confidence
        Mean probability of the chosen class within the epicardium.
    elongation
        Long over short diameter of the epicardium, in the median slice. A long-axis view has a long LV.
    presence_odds
        The network's log-odds that both ventricles are there, in their clearest third of the slices.
    is_tube
        Whether it is long and does not taper, like a vessel or the gut.
    suspect
        Whether other signs call for a higher bar: it does not beat, the file's orientation speaks against a short
        axis, or the method itself reports a poor fit.
    """

    slices: int = 0
    smallest_part: float = 0.0
    overlap: float = 0.0
    confidence: float = 0.0
    elongation: float = 0.0
    diameter_mm: float = 0.0
    presence_odds: float = _USUAL_PRESENCE
    is_tube: bool = False
    suspect: bool = False

    @property
    def score(self) -> float:
        """Confidence and likeness to the atlas together. A stomach can have either, but seldom both."""
        too_long = max(self.elongation - _ROUND_ENOUGH, 0)
        presence = _PRESENCE_WEIGHT * (min(self.presence_odds, _FULL_PRESENCE) - _USUAL_PRESENCE)
        return self.confidence + _OVERLAP_WEIGHT * self.overlap - _ELONGATION_COST * too_long + presence

    @property
    def is_heart(self) -> bool:
        """Whether it passes for a heart. If not, the next place is tried, or the image is refused."""
        convincing = self.score >= (_LEAST_SUSPECT_SCORE if self.suspect else _LEAST_SCORE)
        complete = self.slices >= 2 and self.smallest_part >= _LEAST_PART and not self.is_tube
        return convincing and complete and self.confidence >= _LEAST_CONFIDENCE

    @property
    def warnings(self) -> tuple[QualityWarning, ...]:
        """What the user should know of a heart that passed."""
        warnings = []
        if self.overlap < _UNUSUAL_OVERLAP:
            message = f"The shape found is unlike the atlas (overlap {self.overlap:.2f}). Check every slice."
            warnings.append(QualityWarning("unusual_shape", message))
        if not _HUMAN_DIAMETER_MM[0] <= self.diameter_mm <= _HUMAN_DIAMETER_MM[1]:
            message = (
                f"The LV is {self.diameter_mm:.0f} mm across, which no person's is. Check the voxel size in the "
                "header. The methods have not been tested on real animals."
            )
            warnings.append(QualityWarning("size", message))
        return tuple(warnings)


def check_is_stack(cine: Cine) -> None:
    """Refuse a single view, and slices too small to hold a heart."""
    _, slices, *shape = cine.voxels.shape
    if slices < FEWEST_STACK_SLICES:
        raise CineError(
            f"The image has {counted(slices, 'slice')}, as a long-axis view has. Volumes need a short-axis "
            f"stack of at least {FEWEST_STACK_SLICES}: give the whole study, or choose another series."
        )
    if min(shape) < _SMALLEST_SIDE:
        raise CineError(f"The slices are under {_SMALLEST_SIDE} pixels across, too small to show a heart.")


def assess(cine: Cine, prior: Prior, ed_maps: Array, *, presence: Array | None, poor_fit: bool) -> Plausibility:
    """Give the measures of a finished prior, against the atlas's (structure, *SHAPE) maps at ED.

    `presence` is a network's (frame, slice, chamber) log-odds, if the prior came from one.
    """
    geometry = cine.geometry
    volumes = prior.maps[LV].sum((1, 2, 3))
    maps = prior.maps[:, volumes.argmax()]
    labels = largest_class(maps)
    parts, inside = [np.count_nonzero(labels == value) for value in (LV, MYOCARDIUM, RV)], inside_epicardium(labels)
    if min(parts[:2]) < _FEWEST_PIXELS * len(labels):
        return Plausibility()
    still = len(volumes) > 1 and not cine.cycle.is_partial and volumes.min() > _STILL * volumes.max()
    diameters = np.array([_diameters(mask, geometry.pixel_mm) for mask in inside if mask.sum() > _FEWEST_PIXELS])
    widths = diameters.mean(1)
    presence_odds = _USUAL_PRESENCE
    if presence is not None:
        clearest = np.sort(presence[volumes.argmax()], 0)[-max(1, len(widths) // 3) :]
        presence_odds = float(clearest.mean())
    return Plausibility(
        slices=int((labels == LV).any((1, 2)).sum()),
        smallest_part=min(parts) / sum(parts),
        overlap=fit_by_moments(ed_maps, labels, geometry.spacing_mm)[1],
        confidence=float(maps.max(0)[inside].mean() / CERTAIN),
        elongation=float(np.median(diameters[:, 1] / diameters[:, 0])),
        diameter_mm=float(widths.max()),
        presence_odds=presence_odds,
        is_tube=len(widths) * geometry.slice_mm > _TUBE_LENGTH * widths.max()
        and widths.min() > _TUBE_TAPER * widths.max(),
        suspect=poor_fit or still or geometry.is_off_axis,
    )


def _diameters(mask: Array, pixel_mm: tuple[float, float]) -> Array:
    """Give the short and the long diameter in mm of the ellipse with a mask's second moments."""
    return 4 * np.sqrt(np.linalg.eigvalsh(np.cov((np.argwhere(mask) * pixel_mm).T)) + 1e-9)
