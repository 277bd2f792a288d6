"""Make a prior consistent: smooth through the frames, and one unbroken run of slices for each ventricle."""

from dataclasses import dataclass, replace

import numpy as np

from atlas_em.postprocess.valve_plane import atrial_odds, ventricle_slices, without_blanks
from atlas_em.prior import Prior
from atlas_em.probabilities import CERTAIN, as_bytes, rounded
from cardiac_cine.cine import Array, Cine
from cardiac_cine.cycle import Cycle
from cardiac_cine.errors import QualityWarning, listed
from cardiac_cine.imaging.masks import largest_class, signed_distance
from cardiac_cine.labels.ventricles import apex_direction, between_ends
from cardiac_cine.measuring.images import is_blank
from cardiac_cine.motion.phases import Contraction
from cardiac_cine.motion.smoothing import outliers, smoothed
from cardiac_cine.parallel import in_threads
from cardiac_cine.structures import BACKGROUND, LV, MYOCARDIUM, RV

_STIFFNESS = 0.15
"""Smoothing this much halves the flicker between frames, and takes under 1% off a normal heart's stroke volume."""
_LEAST_BACKGROUND = 1e-3
"""Where a chamber is taken away, and no other is likelier than this, the background takes its place."""
_FAILED_ODDS = -1.5
"""An image within the LV has failed if its own log-odds of holding it are below this."""
_EDGE_PIXELS = 0.7
"""The softness of an interpolated contour."""


@dataclass(frozen=True, eq=False)
class Consistent:
    """A finished prior, and the (frame, slice) images whose own intensities say nothing of their labels."""

    prior: Prior
    corrupt: Array
    failed: Array

    @property
    def warnings(self) -> tuple[QualityWarning, ...]:
        """Where contours come from other images than their own."""
        warnings = [corrupt_frames_warning(self.corrupt)] if self.corrupt.any() else []
        if len(slices := np.flatnonzero(self.failed.any(0))):
            message = f"No heart shows in {listed('slice', slices)}. The contours come from the slices on either side."
            warnings.append(
                QualityWarning("failed_slice", message, int(self.failed[:, slices[0]].argmax()), int(slices[0]))
            )
        return tuple(warnings)


def corrupt_frames_warning(corrupt: Array) -> QualityWarning:
    """Give the warning for these (frame, slice) marks of corrupt images, of which there is at least one."""
    frames = np.flatnonzero(corrupt.any(1))
    message = f"Images of {listed('frame', frames)} are corrupt. Their contours follow the frames round them."
    where = None if corrupt[frames[0]].mean() > 0.5 else int(corrupt[frames[0]].argmax())
    return QualityWarning("corrupt_frame", message, int(frames[0]), where)


def make_consistent(cine: Cine, prior: Prior, *, temporal_smoothing: bool, valve_plane: bool) -> Consistent:
    """Give a prior that is smooth in time, with each ventricle kept to its slices and failed slices filled.

    The maps of `prior` are bytes, and change in place.
    """
    assert prior.presence is not None
    images, maps = prior.crop(cine.voxels), prior.maps
    evidence = without_blanks(prior.presence, images)
    corrupt = failed = np.zeros(evidence.shape[:2], bool)
    if temporal_smoothing and cine.cycle.is_film:
        corrupt = outliers(images, cine.cycle)
        _smooth_in_time(maps, cine.cycle, corrupt)
        evidence = smoothed(evidence, cine.cycle, _STIFFNESS, corrupt)
    present = evidence > 0
    if valve_plane and present[..., 0].any():
        present, lv_odds = _fit_valve_plane(cine, maps, evidence)
        failed = between_ends(present[..., 0]) & ((lv_odds < _FAILED_ODDS) | is_blank(images) & ~corrupt)
    _remove_absent_chambers(prior, present)
    for frame, index in np.argwhere(failed).tolist():
        maps[:, frame, index] = _interpolated(maps[:, frame], np.flatnonzero(~failed[frame]), index)
    return Consistent(replace(prior, presence=None), corrupt & present.any(2), failed)


def _smooth_in_time(maps: Array, cycle: Cycle, corrupt: Array) -> None:
    """Smooth (class, frame, slice, row, column) maps in place. The `corrupt` (frame, slice) images have no say."""

    def smooth(index: int) -> None:
        by_class = maps[:, :, index].swapaxes(0, 1)
        ignored = np.broadcast_to(corrupt[:, index, None], by_class.shape[:2])
        by_class[:] = rounded(smoothed(by_class.astype(np.float32), cycle, _STIFFNESS, ignored))

    list(in_threads(smooth, range(maps.shape[2])))


def _fit_valve_plane(cine: Cine, maps: Array, evidence: Array) -> tuple[Array, Array]:
    """Give (frame, slice, chamber) marks of where each ventricle is, from each image's own log-odds of that.

    Also give the LV's (frame, slice) log-odds, less those that a slice is atrium.
    """
    has_lv = evidence[..., 0] > 0
    cavity, wall, right = (maps[number].sum((2, 3), np.uint32) / CERTAIN for number in (LV, MYOCARDIUM, RV))
    areas = (cavity + wall + right * (evidence[..., 1] > 0)) * has_lv
    from_base = np.s_[:, :: apex_direction(areas, cine.geometry)]
    contraction = Contraction.of_slices((cavity * has_lv)[from_base], cine.cycle)
    odds = evidence[from_base].copy()
    odds[..., 0] -= atrial_odds((cavity * has_lv.any(0))[from_base], contraction)
    present = np.stack([ventricle_slices(one, contraction) for one in np.moveaxis(odds, 2, 0)], 2)
    return present[from_base], odds[from_base][..., 0]


def _remove_absent_chambers(prior: Prior, present: Array) -> None:
    """Set a chamber's maps to 0 in the images where it is not `present`, and make the classes sum to 1 again."""
    for chamber, classes in enumerate(prior.label_set.chambers.values()):
        for number in classes:
            prior.maps[number][~present[..., chamber]] = 0
    for by_class, has in zip(prior.maps.swapaxes(0, 1), present, strict=True):
        lacks_one = ~has.all(1)
        rest = by_class[:, lacks_one] / CERTAIN
        rest[BACKGROUND] += _LEAST_BACKGROUND
        by_class[:, lacks_one] = as_bytes(rest / rest.sum(0))


def _interpolated(maps: Array, usable: Array, index: int) -> Array:
    """Give a slice's (class, row, column) maps by shape-based interpolation between the nearest usable slices.

    The regions that are interpolated each hold the one before (cavity, cavity and wall, the whole heart), so that a
    thin wall is not lost between two that do not overlap.
    """
    before, after = usable[usable < index][-1], usable[usable > index][0]
    share = (index - before) / (after - before)
    labels = [largest_class(maps[:, other]) for other in (before, after)]
    regions = [np.zeros(maps.shape[2:])]
    for last in range(1, len(maps)):
        near, far = (_distance((image > 0) & (image <= last), image > 0) for image in labels)
        inside = 0.5 - 0.5 * np.tanh(((1 - share) * near + share * far) / _EDGE_PIXELS)
        regions.append(np.maximum(inside, regions[-1]))
    return as_bytes(np.array([1 - regions[-1], *np.diff(regions, axis=0)]))


def _distance(region: Array, heart: Array) -> Array:
    """Give the signed distance in pixels. A region that is absent has shrunk to the middle of the heart."""
    if region.any():
        return signed_distance(region, (1, 1))
    middle = np.argwhere(heart if heart.any() else ~heart).mean(0)
    return np.hypot(*(np.indices(region.shape) - middle[:, None, None]))
