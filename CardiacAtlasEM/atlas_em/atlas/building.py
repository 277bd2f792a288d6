"""Build an atlas from labelled subjects (figure 4 of the paper)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize
from scipy.cluster.vq import kmeans2

from atlas_em.atlas.model import PHASES, SHAPE, VOXEL_MM, Atlas, phases_of
from atlas_em.atlas.placing import heart_axes, spacing_of
from atlas_em.contour_regression.learning import learn_regressor
from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import signed_distance
from cardiac_cine.labels.structures import LV, RV
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.workflow.dataset import Subject

SUBCLASSES = 4
_LV_CENTRE = (21, 29.5, 42)
_FAR_MM = 15


@dataclass(frozen=True, eq=False)
class _Shape:
    """One frame as (3, slice, row, column) signed distances to the cavity, the epicardium and the RV."""

    distances: Array

    @classmethod
    def of(cls, labels: Array, pixel_mm: tuple[float, float]) -> "_Shape":
        """Measure each slice in its plane. An empty slice mirrors its neighbour, so a region ends halfway to it."""
        labels = np.pad(labels, ((1, 1), (0, 0), (0, 0)))
        distances = np.empty((3, *labels.shape), np.float32)
        for region, masks in enumerate((labels == LV, inside_epicardium(labels), labels == RV)):
            held = np.flatnonzero(masks.any((1, 2)))
            distances[region, held] = [signed_distance(masks[index], pixel_mm) for index in held]
            for index in np.setdiff1d(range(len(masks)), held):
                nearest = held[np.abs(held - index).argmin()]
                distances[region, index] = np.abs(distances[region, nearest]) + 5 * (abs(nearest - index) - 1)
        return cls(distances.clip(-_FAR_MM, _FAR_MM))

    def at(self, voxels: Array) -> Array:
        """Shape-based interpolation (Raya and Udupa): the distances, read linearly at (3, point) voxels."""
        padded = voxels + np.array([[1], [0], [0]])
        return np.array([ndimage.map_coordinates(d, padded, order=1, cval=_FAR_MM) for d in self.distances])


def build_atlas(subjects: Sequence[Subject], *, licence: str = "", progress: Progress = silent) -> Atlas:
    """Align the subjects to the one of median size, in space and in time, and average them."""
    grid = np.concatenate([np.indices(SHAPE).reshape(3, -1), np.ones((1, np.prod(SHAPE)))])
    reference = sorted(subjects, key=lambda s: np.nanmax(_volumes(s)))[len(subjects) // 2]
    reference_ed = reference.labels[np.nanargmax(_volumes(reference))]
    spacing = spacing_of(reference.cine.geometry)
    reference_axes = heart_axes(reference_ed, spacing)
    to_heart = np.eye(4)
    to_heart[:3] = np.c_[np.eye(3), np.negative(_LV_CENTRE)] * VOXEL_MM
    to_heart[:3] /= np.linalg.norm(reference_axes[:3, :3] * spacing[:, None], axis=0)[:, None]
    target = _Shape.of(reference_ed, reference.cine.geometry.pixel_mm).at((reference_axes @ to_heart @ grid)[:3])
    near = np.flatnonzero((np.abs(target) < 6).any(0))[::17]

    maps = np.zeros((PHASES, 3, grid.shape[1]), np.float32)
    intensity, seen = np.zeros((2, grid.shape[1]))
    organs = np.setdiff1d(np.concatenate([np.unique(s.labels) for s in subjects]), range(RV + 1))
    if len(organs) not in (0, SUBCLASSES):
        raise CineError(f"The labels mark {len(organs)} background organs. Mark {SUBCLASSES}, or none.")
    votes = np.zeros((len(organs), grid.shape[1]))
    for number, subject in enumerate(subjects):
        progress(0.4 * number / len(subjects), "Aligning subjects")
        geometry, volumes = subject.cine.geometry, _volumes(subject)
        ed = int(np.nanargmax(volumes))
        shapes = {frame: _Shape.of(subject.labels[frame], geometry.pixel_mm) for frame in subject.labelled_frames}
        axes = heart_axes(subject.labels[ed], spacing_of(geometry))
        voxels = (axes @ _align(shapes[ed], axes, to_heart @ grid[:, near], target[:, near]) @ to_heart @ grid)[:3]
        phases = phases_of(volumes, cyclic=subject.cine.is_cycle)[list(shapes)]
        maps += _through_the_cycle(np.array([shape.at(voxels) for shape in shapes.values()]), phases)
        image = ndimage.map_coordinates(_normalised(subject, ed), voxels, order=1, mode="nearest")
        covered = (
            np.abs(voxels.T - (np.array(subject.labels.shape[1:]) - 1) / 2) < np.divide(subject.labels.shape[1:], 2)
        ).all(1)
        weight = np.where(covered, 1, 0.01)
        intensity += weight * image
        seen += weight
        votes += ndimage.map_coordinates(subject.labels[ed], voxels, order=0) == organs[:, None]

    maps /= len(subjects)
    template = intensity / seen
    background = _background(votes) if len(organs) else _clustered(template, maps[0].sum(0) < 0.5)
    return Atlas(
        np.rint(255 * maps).astype(np.uint8).reshape(PHASES, 3, *SHAPE),
        np.rint(255 * template).astype(np.uint8).reshape(SHAPE),
        background.astype(np.uint8).reshape(SHAPE),
        learn_regressor(subjects, progress=span(progress, 0.4, 1)),
        {"subjects": len(subjects), "licence": licence},
    )


def _volumes(subject: Subject) -> Array:
    volumes = (subject.labels == LV).sum((1, 2, 3)) * subject.cine.geometry.voxel_ml
    return np.where(volumes > 0, volumes, np.nan)


def _align(shape: _Shape, axes: Array, points: Array, target: Array) -> Array:
    """Give the affine map of heart coordinates that best matches the reference's distances, in either mirror image."""

    def affine(change: Array, mirror: int) -> Array:
        return np.diag([1, mirror, 1, 1]) + np.r_[change.reshape(3, 4), np.zeros((1, 4))]

    def residuals(change: Array, mirror: int) -> Array:
        mismatch = shape.at((axes @ affine(change, mirror) @ points)[:3]) - target
        return np.r_[mismatch.ravel(), np.sqrt(mismatch.size) * 3 * change]

    fits = {m: optimize.least_squares(residuals, np.zeros(12), args=(m,), ftol=1e-3) for m in (1, -1)}
    mirror = min(fits, key=lambda m: fits[m].cost)
    return affine(fits[mirror].x, mirror)


def _through_the_cycle(distances: Array, phases: Array) -> Array:
    """Give (phase, 3, voxel) masks, easing the (frame, 3, voxel) distances from each labelled frame to the next."""
    order = np.argsort(phases, kind="stable")
    position = np.interp(range(PHASES), [*phases[order], PHASES], range(len(order) + 1))
    masks = np.empty((PHASES, *distances.shape[1:]), bool)
    for phase, place in enumerate(position):
        ease = np.float32((1 - np.cos(np.pi * (place % 1))) / 2)
        blended = (1 - ease) * distances[order[int(place)]] + ease * distances[order[(int(place) + 1) % len(order)]]
        cavity, epicardium, right = blended < 0
        masks[phase] = cavity, epicardium & ~cavity, right & ~epicardium & ~cavity
    return masks


def _normalised(subject: Subject, frame: int) -> Array:
    image = subject.cine.voxels[frame].astype(np.float32) * subject.polarity
    dark, blood = np.quantile(image, 0.02), np.median(image[subject.labels[frame] == LV])
    return np.asarray((0.7 * (image - dark) / max(blood - dark, 1e-20)).clip(0, 1))


def _background(votes: Array) -> Array:
    """Give each voxel the organ most often labelled there, or else at the nearest voxel where any was."""
    nearest = ndimage.distance_transform_edt(~votes.any(0).reshape(SHAPE), return_distances=False, return_indices=True)
    return votes.argmax(0).reshape(SHAPE)[tuple(nearest)]


def _clustered(template: Array, outside: Array) -> Array:
    """Cluster the template's intensities outside the heart."""
    start = np.quantile(template[outside], (np.arange(SUBCLASSES) + 0.5) / SUBCLASSES)
    centres, _ = kmeans2(template[outside], start, 30, minit="matrix")
    return np.abs(template[:, None] - centres).argmin(1)
