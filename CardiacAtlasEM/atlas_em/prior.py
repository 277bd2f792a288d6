"""The prior of the EM, and the two that come from the atlas."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from atlas_em.atlas.model import Atlas, phases_of
from atlas_em.atlas.placing import fit_by_moments, placed_maps, sample, spacing_of
from atlas_em.contour_regression.outline import CENTRE, HAS_LV, HAS_RV, boundaries, signed_distances
from atlas_em.contour_regression.search import ContourFit
from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.masks import Box, bounding_box, largest_class
from cardiac_cine.labels.structures import BACKGROUND, LV, MYOCARDIUM, RV, VENTRICLES, LabelSet
from cardiac_cine.parallel import in_threads

_SOFTNESS_MM = np.array([0.9, 0.9, 3.5], np.float32).reshape(3, 1, 1, 1)
"""Scale of the logistic across the endocardium, the epicardium and the RV's free wall."""
_REGISTRATION_REACH_MM = 12
"""The registration compares the images this far round the heart."""


@dataclass(frozen=True, eq=False)
class Prior:
    """Probabilities on the part of the image's grid that holds the heart.

    Attributes
    ----------
    maps
        (class, frame, slice, row, column) float32, within `box`.
    background
        (slice, row, column) subclasses of the background, where the atlas gives them.
    """

    maps: Array
    box: Box
    label_set: LabelSet
    background: Array | None = None

    def crop(self, voxels: Array) -> Array:
        """Cut (..., row, column) voxels down to the box."""
        return voxels[..., self.box[0], self.box[1]]

    def uncrop(self, voxels: Array, shape: tuple[int, ...]) -> Array:
        """Put voxels of the box back on the image's grid."""
        whole = np.zeros(shape, voxels.dtype)
        self.crop(whole)[...] = voxels
        return whole

    def tightened(self, margin: int) -> "Prior":
        """Shrink the box to the heart and a margin of pixels."""
        inner = bounding_box(self.maps[BACKGROUND].min((0, 1)) < 0.5, margin)
        rows, columns = (slice(a.start + b.start, a.start + b.stop) for a, b in zip(self.box, inner, strict=True))
        return replace(self, maps=np.ascontiguousarray(self.maps[..., *inner]), box=(rows, columns))


def refitted_prior(cine: Cine, heart: ContourFit, margin_mm: float = 8) -> Prior:
    """Give the atlas's outlines, as refitted to each frame and slice, with soft edges."""
    pixel_mm = np.array(cine.geometry.pixel_mm)
    held = heart.outlines[heart.outlines[..., HAS_LV : HAS_RV + 1].max(-1) > 0]
    reach = boundaries(held)[:, 2].max(-1, keepdims=True) + margin_mm
    low = ((held[:, CENTRE] - reach).min(0) / pixel_mm).clip(0).astype(int)
    high = np.minimum((held[:, CENTRE] + reach).max(0) / pixel_mm + 1, cine.voxels.shape[2:]).astype(int)
    rows, columns = (np.arange(low[axis], high[axis]) * pixel_mm[axis] for axis in range(2))
    maps = np.empty((VENTRICLES.class_count, *cine.voxels.shape[:2], len(rows), len(columns)), np.float32)

    def fill(frame: int) -> None:
        outlines = heart.outlines[frame]
        distances = signed_distances(outlines, rows, columns)
        depth = distances[1] - distances[2]
        cavity, epicardium, heart_ = 0.5 - 0.5 * np.tanh(distances / (2 * _SOFTNESS_MM))
        has_lv, has_rv = (outlines[:, part, None, None] > 0 for part in (HAS_LV, HAS_RV))
        maps[LV, frame] = cavity * has_lv
        maps[MYOCARDIUM, frame] = np.maximum(epicardium - cavity, 0) * has_lv
        maps[RV, frame] = (1 - epicardium) * heart_ * (depth / 3 - 0.3).clip(0, 1) * has_rv
        maps[BACKGROUND, frame] = np.maximum(1 - maps[1:, frame].sum(0), 0)

    list(in_threads(fill, range(len(cine.voxels))))
    prior = Prior(maps, (slice(int(low[0]), int(high[0])), slice(int(low[1]), int(high[1]))), VENTRICLES)
    return prior.tightened(round(margin_mm / pixel_mm.min()))


def atlas_prior(cine: Cine, rough: Prior, atlas: Atlas, *, blur_mm: float) -> Prior:
    """Register the atlas, as in the paper, in the box of a rough prior that tells ED, ES and where to start from."""
    from atlas_em.atlas.registration import register  # noqa: PLC0415 - SimpleITK is slow to import

    labels = largest_class(rough.maps)
    volumes = (labels == LV).sum((1, 2, 3)).astype(float)
    ed, spacing = int(volumes.argmax()), spacing_of(cine.geometry)
    to_atlas, _ = fit_by_moments(atlas.maps[0], labels[ed], spacing)
    region = ndimage.distance_transform_edt(labels[ed] == BACKGROUND, spacing) < _REGISTRATION_REACH_MM
    to_atlas = register(atlas.template, rough.crop(cine.voxels[ed]), spacing, to_atlas, region)
    maps = placed_maps(atlas, to_atlas, phases_of(volumes, cyclic=cine.is_cycle), labels.shape[1:], blur_mm)
    return Prior(maps, rough.box, VENTRICLES, sample(atlas.background, to_atlas, labels.shape[1:], order=0))
