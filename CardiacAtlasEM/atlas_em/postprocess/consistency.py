"""Make a prior consistent: smooth through the frames, and one unbroken run of slices for each ventricle."""

from dataclasses import dataclass, replace

import numpy as np

from atlas_em.postprocess.valve_plane import atrial_odds, ventricle_slices, without_blanks
from atlas_em.prior import Prior
from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import QualityWarning, listed
from cardiac_cine.imaging.masks import largest_class, signed_distance
from cardiac_cine.labels.structures import BACKGROUND, LV, MYOCARDIUM
from cardiac_cine.labels.ventricles import apex_direction, between_ends
from cardiac_cine.measuring.images import is_blank
from cardiac_cine.motion.phases import Contraction
from cardiac_cine.motion.smoothing import outliers, smoothed
from cardiac_cine.parallel import in_threads

_STIFFNESS = 0.15
"""It halves the flicker from one frame to the next, and takes under 1% off a normal heart's stroke volume."""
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
    """Warn of the marked (frame, slice) images."""
    frames = np.flatnonzero(corrupt.any(1))
    message = f"Images of {listed('frame', frames)} are corrupt. Their contours follow the frames round them."
    where = None if corrupt[frames[0]].mean() > 0.5 else int(corrupt[frames[0]].argmax())
    return QualityWarning("corrupt_frame", message, int(frames[0]), where)


def make_consistent(cine: Cine, prior: Prior, *, temporal_smoothing: bool, valve_plane: bool) -> Consistent:
    """Smooth a prior in time, keep each ventricle to its slices, and fill failed slices. The maps change in place."""
    assert prior.presence is not None
    images, maps = prior.crop(cine.voxels), prior.maps
    evidence = without_blanks(prior.presence, images)
    corrupt = failed = np.zeros(evidence.shape[:2], bool)
    if temporal_smoothing and cine.cycle.is_film:
        corrupt = outliers(images, cine.cycle)

        def smooth(index: int) -> None:
            by_class = maps[:, :, index].swapaxes(0, 1)
            ignored = np.broadcast_to(corrupt[:, index, None], by_class.shape[:2])
            smoothed(by_class, cine.cycle, _STIFFNESS, ignored).clip(0, np.inf, out=by_class)

        list(in_threads(smooth, range(maps.shape[2])))
        evidence = smoothed(evidence, cine.cycle, _STIFFNESS, corrupt)
    present = evidence > 0
    if valve_plane and present[..., 0].any():
        cavity, wall = (maps[number].sum((2, 3)) for number in (LV, MYOCARDIUM))
        from_base = np.s_[:, :: apex_direction((cavity + wall) * present[..., 0], cine.geometry)]
        contraction = Contraction.of_slices((cavity * present[..., 0])[from_base], cine.cycle)
        evidence[from_base][..., 0] -= atrial_odds((cavity * present[..., 0].any(0))[from_base], contraction)
        for chamber, odds in enumerate(np.moveaxis(evidence[from_base], 2, 0)):
            present[from_base][..., chamber] = ventricle_slices(odds, contraction)
        failed = between_ends(present[..., 0]) & ((evidence[..., 0] < _FAILED_ODDS) | is_blank(images) & ~corrupt)
    for chamber, classes in enumerate(prior.label_set.chambers.values()):
        for number in classes:
            maps[number][~present[..., chamber]] = 0
    for by_class in maps.swapaxes(0, 1):
        by_class[BACKGROUND] += np.float32(_LEAST_BACKGROUND)
        by_class[:] /= by_class.sum(0)
    for frame, index in np.argwhere(failed):
        maps[:, frame, index] = _between(maps[:, frame], np.flatnonzero(~failed[frame]), index)
    return Consistent(replace(prior, presence=None), corrupt & present.any(2), failed)


def _between(maps: Array, sound: Array, index: int) -> Array:
    """Give a slice's (class, row, column) maps by shape-based interpolation between the nearest sound slices.

    The regions that are interpolated each hold the one before (cavity, cavity and wall, the whole heart), so that a
    thin wall is not lost between two that do not overlap.
    """
    before, after = sound[sound < index][-1], sound[sound > index][0]
    share = (index - before) / (after - before)
    labels = [largest_class(maps[:, other]) for other in (before, after)]
    regions = [np.zeros(maps.shape[2:])]
    for last in range(1, len(maps)):
        near, far = (_distance((image > 0) & (image <= last), image > 0) for image in labels)
        inside = 0.5 - 0.5 * np.tanh(((1 - share) * near + share * far) / _EDGE_PIXELS)
        regions.append(np.maximum(inside, regions[-1]))
    return np.array([1 - regions[-1], *np.diff(regions, axis=0)])


def _distance(region: Array, heart: Array) -> Array:
    """Give the signed distance in pixels. A region that is absent has shrunk to the middle of the heart."""
    if region.any():
        return signed_distance(region, (1, 1))
    middle = np.argwhere(heart if heart.any() else ~heart).mean(0)
    return np.hypot(*(np.indices(region.shape) - middle[:, None, None]))
