"""Tell a heart from something that a method only took for one, by fitting the atlas to it."""

from dataclasses import dataclass

import numpy as np

from atlas_em.atlas.placing import fit_by_moments, spacing_of
from atlas_em.prior import Prior
from cardiac_cine.cine import LV, MYOCARDIUM, Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.shapes import inside_epicardium, largest_class

FEWEST_SLICES = 3


@dataclass(frozen=True)
class Plausibility:
    """How a prior looks at its largest LV.

    Attributes
    ----------
    overlap
        Mean Dice with the atlas, fitted by moments.
    decisiveness
        Mean probability of the chosen class within the epicardium.
    """

    slices: int = 0
    cavity_ml: float = 0.0
    wall_ml: float = 0.0
    overlap: float = 0.0
    decisiveness: float = 0.0

    @property
    def is_heart(self) -> bool:
        """Whether to go on."""
        large_enough = self.slices >= 2 and min(self.cavity_ml, self.wall_ml) >= 6
        return large_enough and self.overlap >= 0.5 and self.decisiveness >= 0.8

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the user should know of a heart that only just passed."""
        doubt = f"The shape found is unlike the atlas (overlap {self.overlap:.2f}). Check every slice."
        return (doubt,) if self.overlap < 0.65 else ()


def check_is_stack(cine: Cine) -> None:
    """Refuse a single view, and slices too small to hold a heart."""
    _, slices, *shape = cine.voxels.shape
    if slices < FEWEST_SLICES:
        raise CineError(
            f"The image has {slices} slice{'s' * (slices > 1)}, as a long-axis view has. Volumes need a short-axis "
            f"stack of at least {FEWEST_SLICES}: give the whole study, or choose another series."
        )
    if min(np.multiply(shape, cine.geometry.pixel_mm)) < 40:
        raise CineError("The field of view is under 40 mm, too small for a heart. Check the spacing in the header.")


def assess(cine: Cine, prior: Prior, ed_maps: Array) -> Plausibility:
    """Measure a prior against the atlas's (3, ...) maps at ED."""
    maps = prior.maps[:, prior.maps[LV].sum((1, 2, 3)).argmax()]
    labels = largest_class(maps)
    cavity, wall = labels == LV, labels == MYOCARDIUM
    if min(cavity.sum(), wall.sum()) < 10:
        return Plausibility()
    return Plausibility(
        slices=int(cavity.any((1, 2)).sum()),
        cavity_ml=float(cavity.sum() * cine.geometry.voxel_ml),
        wall_ml=float(wall.sum() * cine.geometry.voxel_ml),
        overlap=fit_by_moments(ed_maps, labels, spacing_of(cine.geometry))[1],
        decisiveness=float(maps.max(0)[inside_epicardium(labels)].mean()),
    )
