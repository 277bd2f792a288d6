"""The prior of the EM, and the two that come from the atlas."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from atlas_em.atlas.model import Atlas, phases_of
from atlas_em.atlas.placing import fit_by_moments, placed_maps, sample
from atlas_em.atlas.warping import warped_maps
from atlas_em.contour_regression.outline import CENTRE, boundaries
from atlas_em.contour_regression.search import ContourFit
from atlas_em.probabilities import as_bytes, certain_in
from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.masks import Box, bounding_box, largest_class
from cardiac_cine.imaging.reorientation import Reorientation
from cardiac_cine.structures import BACKGROUND, LV, MYOCARDIUM, RV, VENTRICLES, LabelSet

_RV_LIKENESS = (-0.15, 0.05)
"""On the scale from the wall, at 0, to blood, at 1: under the first a voxel is never RV; from the second it may be."""
_SPECK_PIXELS, _EVEN_CERTAINTY, _ODDS_BY_CERTAINTY = 3, 0.5, 10
"""See `presence_from_maps`. A clear contour has a certainty of about 0.9, and so log-odds of 4. A speck of a few pixels
has under 0.5."""
_REGISTRATION_REACH_MM = 12
"""The registration compares the images this far round the heart."""


@dataclass(frozen=True, eq=False)
class Prior:
    """Probabilities on the part of the image's grid that holds the heart.

    Attributes
    ----------
    maps
        (class, frame, slice, row, column), within `box`. They are bytes in 255ths; but float32 for the registered
        atlas and the long axis, whose least probabilities matter.
    background
        (slice, row, column) subclasses of the background, where the atlas gives them.
    presence
        (frame, slice, chamber) log-odds that a slice holds a chamber, until the valve plane has decided. Till then,
        `maps` may outline a chamber where it is absent.
    """

    maps: Array
    box: Box
    label_set: LabelSet
    background: Array | None = None
    presence: Array | None = None

    def probability(self, number: int) -> Array:
        """Give one class's (frame, slice, row, column) map, from 0 to 1."""
        return self.maps[number] / certain_in(self.maps)

    def crop(self, voxels: Array) -> Array:
        """Give a view of the box's part of (..., row, column) voxels."""
        return voxels[..., self.box[0], self.box[1]]

    def uncrop(self, voxels: Array, shape: tuple[int, ...]) -> Array:
        """Give the box's (..., row, column) voxels on the image's grid of `shape`, with 0 round them."""
        whole = np.zeros(shape, voxels.dtype)
        self.crop(whole)[...] = voxels
        return whole

    def restored(self, order: Reorientation) -> "Prior":
        """Give a finished prior of a reoriented cine in that cine's stored order. It takes over this one's memory."""
        background = None if self.background is None else order.undo(self.background)
        own = np.ascontiguousarray(self.maps)
        maps = own.reshape(*own.shape[:2], *order.undo(own[0, 0]).shape)
        for place in np.ndindex(own.shape[:2]):
            maps[place] = order.undo(own[place])
        return Prior(maps, order.undo_box(self.box), self.label_set, background)


def presence_from_maps(maps: Array, label_set: LabelSet) -> Array:
    """Give (..., chamber) log-odds of presence for (class, ..., row, column) maps that come with none.

    For a chamber with probabilities p, certainty = sum(p^2) / (sum(p) + 3 pixels), and the log-odds are
    10 (certainty - 0.5).
    """
    chambers = [maps[classes].sum(0) for classes in label_set.chambers.values()]
    certainty = [(chamber**2).sum((-2, -1)) / (chamber.sum((-2, -1)) + _SPECK_PIXELS) for chamber in chambers]
    return _ODDS_BY_CERTAINTY * (np.stack(certainty, -1) - _EVEN_CERTAINTY)


def warped_prior(cine: Cine, fit: ContourFit, atlas: Atlas, margin_mm: float) -> Prior:
    """Give the atlas warped onto the outlines of the contour regression, in a box with this margin round them."""
    pixel_mm = np.array(cine.geometry.pixel_mm)
    likely = fit.outlines[fit.presence[..., 0] > 0]
    reach = boundaries(likely)[:, 2].max(-1, keepdims=True) + margin_mm
    low = ((likely[:, CENTRE] - reach).min(0) / pixel_mm).clip(0).astype(int)
    high = np.minimum((likely[:, CENTRE] + reach).max(0) / pixel_mm + 1, cine.voxels.shape[2:]).astype(int)
    rows, columns = (np.arange(low[axis], high[axis]) * pixel_mm[axis] for axis in range(2))
    maps = warped_maps(atlas, fit.outlines, rows, columns, cyclic=cine.cycle.is_closed)
    _keep_rv_to_blood(maps, cine.voxels[..., low[0] : high[0], low[1] : high[1]], fit.presence[..., 0] > 0)
    inner = bounding_box(maps[BACKGROUND][fit.presence[..., 0] > 0].min(0) < 0.5, round(margin_mm / pixel_mm.min()))
    in_rows, in_columns = (
        slice(int(at) + axis.start, int(at) + axis.stop) for at, axis in zip(low, inner, strict=True)
    )
    return Prior(as_bytes(maps[..., *inner]), (in_rows, in_columns), VENTRICLES, presence=fit.presence)


def _keep_rv_to_blood(maps: Array, images: Array, has_lv: Array) -> None:
    """Give to the background what lies within the RV's outline but is darker than muscle, as the chest wall is.

    Otherwise the EM would learn it as part of the RV. `has_lv` marks (frame, slice) images. The maps change in place.
    """
    likeliest = (np.where(has_lv[..., None, None], maps[value], 0) for value in (LV, MYOCARDIUM))
    blood, wall = (np.median(images[one >= one.max() / 2]) for one in likeliest)
    if blood != wall:
        likeness = (images - np.float32(wall)) / np.float32(blood - wall)
        darkest, full = _RV_LIKENESS
        removed = maps[RV] * ((full - likeness) / (full - darkest)).clip(0, 1)
        maps[RV] -= removed
        maps[BACKGROUND] += removed


def registered_prior(cine: Cine, rough: Prior, atlas: Atlas, *, blur_mm: float) -> Prior:
    """Give the atlas registered as in the paper, in the box of a rough prior that tells ED, ES and where to start."""
    from atlas_em.atlas.registration import register  # noqa: PLC0415 - SimpleITK is slow to import

    labels = largest_class(rough.maps)
    volumes = (labels == LV).sum((1, 2, 3)).astype(float)
    ed, spacing = int(volumes.argmax()), cine.geometry.spacing_mm
    to_atlas, _ = fit_by_moments(atlas.maps[0], labels[ed], spacing)
    region = ndimage.distance_transform_edt(labels[ed] == BACKGROUND, spacing) < _REGISTRATION_REACH_MM
    to_atlas = register(atlas.template, rough.crop(cine.voxels[ed]), spacing, to_atlas, region)
    maps = placed_maps(atlas, to_atlas, phases_of(volumes, cyclic=cine.cycle.is_closed), labels.shape[1:], blur_mm)
    return Prior(maps, rough.box, VENTRICLES, sample(atlas.background, to_atlas, labels.shape[1:], order=0))
