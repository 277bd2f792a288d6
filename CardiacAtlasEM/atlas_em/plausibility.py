"""Tell a heart from something that a method only took for one, by fitting the atlas to it."""

from dataclasses import dataclass

import numpy as np

from atlas_em.atlas.placing import fit_by_moments, spacing_of
from atlas_em.prior import Prior
from cardiac_cine.cine import FEWEST_STACK_SLICES, Array, Cine
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.imaging.masks import largest_class
from cardiac_cine.labels.structures import LV, MYOCARDIUM, RV
from cardiac_cine.labels.ventricles import inside_epicardium


@dataclass(frozen=True)
class Plausibility:
    """How a prior looks at its largest LV.

    Attributes
    ----------
    smallest_ml
        The least of the cavity, the wall and the RV.
    overlap
        Mean Dice with the atlas, fitted by moments.
    decisiveness
        Mean probability of the chosen class within the epicardium.
    elongation
        Long over short diameter of the epicardium, in the median slice. A long-axis view has a long LV.
    suspect
        Whether other signs call for a higher bar: it does not beat, the file's orientation speaks against a short
        axis, or the method itself reports a poor fit.
    """

    slices: int = 0
    smallest_ml: float = 0.0
    overlap: float = 0.0
    decisiveness: float = 0.0
    elongation: float = 0.0
    suspect: bool = False

    @property
    def is_heart(self) -> bool:
        """Whether to go on. A stomach can have the shape or the clarity of an LV, but seldom both."""
        score = self.decisiveness + self.overlap / 4 - 0.4 * max(self.elongation - 1.25, 0)
        convincing = self.decisiveness >= 0.8 and score >= (1.09 if self.suspect else 1.02)
        return convincing and self.slices >= 2 and self.smallest_ml >= 4

    @property
    def warnings(self) -> tuple[QualityWarning, ...]:
        """What the user should know of a heart that only just passed."""
        message = f"The shape found is unlike the atlas (overlap {self.overlap:.2f}). Check every slice."
        return (QualityWarning("unusual_shape", message),) if self.overlap < 0.65 else ()


def check_is_stack(cine: Cine) -> None:
    """Refuse a single view, and slices too small to hold a heart."""
    _, slices, *shape = cine.voxels.shape
    if slices < FEWEST_STACK_SLICES:
        raise CineError(
            f"The image has {slices} slice{'s' * (slices > 1)}, as a long-axis view has. Volumes need a short-axis "
            f"stack of at least {FEWEST_STACK_SLICES}: give the whole study, or choose another series."
        )
    if min(np.multiply(shape, cine.geometry.pixel_mm)) < 40:
        raise CineError("The field of view is under 40 mm, too small for a heart. Check the spacing in the header.")


def assess(cine: Cine, prior: Prior, ed_maps: Array, *, poor_fit: bool = False) -> Plausibility:
    """Measure a prior against the atlas's (3, ...) maps at ED."""
    geometry = cine.geometry
    volumes = prior.maps[LV].sum((1, 2, 3))
    if cine.is_cycle:  # so that a corrupt frame cannot be the one
        volumes = np.min([np.roll(volumes, step) for step in (-1, 0, 1)], axis=0)
    maps = prior.maps[:, volumes.argmax()]
    labels = largest_class(maps)
    cavity, wall, inside = labels == LV, labels == MYOCARDIUM, inside_epicardium(labels)
    if min(cavity.sum(), wall.sum()) < 5 * len(labels):
        return Plausibility()
    still = cine.is_cycle and volumes.min() > 0.96 * volumes.max()
    return Plausibility(
        slices=int(cavity.any((1, 2)).sum()),
        smallest_ml=float(min(cavity.sum(), wall.sum(), (labels == RV).sum()) * geometry.voxel_ml),
        overlap=fit_by_moments(ed_maps, labels, spacing_of(geometry))[1],
        decisiveness=float(maps.max(0)[inside].mean()),
        elongation=float(np.median([_elongation(mask, geometry.pixel_mm) for mask in inside if mask.sum() > 5])),
        suspect=poor_fit or still or geometry.is_off_axis,
    )


def _elongation(mask: Array, pixel_mm: tuple[float, float]) -> float:
    short, long = np.linalg.eigvalsh(np.cov((np.argwhere(mask) * pixel_mm).T)) + 1e-6
    return float(np.sqrt(long / short))
