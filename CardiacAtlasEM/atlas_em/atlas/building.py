"""Build an atlas from labelled subjects (figure 4 of the paper)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize
from scipy.cluster.vq import kmeans2

from atlas_em.atlas.model import PHASES, SHAPE, VOXEL_MM, Atlas, phases_of
from atlas_em.atlas.placing import heart_axes
from atlas_em.contour_regression.learning import learn_regressor
from atlas_em.probabilities import as_bytes
from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import signed_distance
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.structures import LV, RV
from cardiac_cine.workflow.dataset import Subject

SUBCLASSES = 4
"""Of the background, as in the paper."""

# These values were tuned by hand while looking at the ACDC validation subjects and Sunnybrook.
_LV_CENTRE = (21, 29.5, 42)
"""The atlas's voxel at the centre of the LV. It leaves room for the RV on one side."""
_FAR_MM = 15
"""Signed distances are cut off here."""
_MM_PER_EMPTY_SLICE = 5
"""How fast a region's distance grows through the slices that do not hold it."""
_ALIGNED_WITHIN_MM, _ALIGNMENT_STRIDE = 6, 17
"""Subjects are aligned on every 17th voxel of those this close to one of the reference's surfaces."""
_ALIGNMENT_STIFFNESS_MM = 3
"""A change of 1 in an entry of the affine map costs as much as this mismatch at every voxel."""
_ALIGNMENT_TOLERANCE = 1e-3
"""The alignment stops once a step lowers its cost by less than this share."""
_UNCOVERED_WEIGHT = 0.01
"""Weight in the template of a voxel beyond a subject's stack, which repeats the nearest one inside."""
_DARK_QUANTILE, _TEMPLATE_BLOOD = 0.02, 0.7
"""In the template, this quantile of each image is 0, and its blood has this value out of 1."""
_KMEANS_ITERATIONS = 30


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
            present = np.flatnonzero(masks.any((1, 2)))
            distances[region, present] = [signed_distance(masks[index], pixel_mm) for index in present]
            for index in np.setdiff1d(range(len(masks)), present):
                nearest = present[np.abs(present - index).argmin()]
                distances[region, index] = np.abs(distances[region, nearest]) + _MM_PER_EMPTY_SLICE * (
                    abs(nearest - index) - 1
                )
        return cls(distances.clip(-_FAR_MM, _FAR_MM))

    def at(self, voxels: Array) -> Array:
        """Shape-based interpolation (Raya and Udupa): the distances, read linearly at (3, point) voxels."""
        padded = voxels + np.array([[1], [0], [0]])
        return np.array([ndimage.map_coordinates(d, padded, order=1, cval=_FAR_MM) for d in self.distances])


@dataclass(frozen=True, eq=False)
class AlignedSubject:
    """One subject on the atlas's grid, whose voxels are listed flat.

    Attributes
    ----------
    masks
        (phase, 3, voxel) the LV, the myocardium and the RV.
    image, covered
        (voxel,) the normalised ED image, and where its stack reaches.
    organs
        (organ, voxel) masks of the background's organs, if they are labelled.
    """

    masks: Array
    image: Array
    covered: Array
    organs: Array


def build_atlas(subjects: Sequence[Subject], *, licence: str = "", progress: Progress = silent) -> Atlas:
    """Give the atlas of some subjects: their mean, once aligned in space and time to the one of median size."""
    aligned = align_subjects(subjects, reference_of(subjects), progress=span(progress, 0, 0.4))
    maps, template, background = average(aligned)
    regressor = learn_regressor(subjects, progress=span(progress, 0.4, 1))
    return Atlas(maps, template, background, regressor, {"subjects": len(subjects), "licence": licence})


def reference_of(subjects: Sequence[Subject]) -> Subject:
    """Give the subject with the median LV volume at ED."""
    return sorted(subjects, key=lambda s: np.nanmax(_volumes(s)))[len(subjects) // 2]


def align_subjects(
    subjects: Sequence[Subject], reference: Subject, *, progress: Progress = silent
) -> Iterator[AlignedSubject]:
    """Give each subject aligned to the reference: affinely at ED, and in time by its ED and ES."""
    grid = np.concatenate([np.indices(SHAPE).reshape(3, -1), np.ones((1, np.prod(SHAPE)))])
    to_heart, target = _reference_on_grid(reference, grid)
    near = np.flatnonzero((np.abs(target) < _ALIGNED_WITHIN_MM).any(0))[::_ALIGNMENT_STRIDE]
    organs = _background_organs(subjects)
    for number, subject in enumerate(subjects):
        progress(number / len(subjects), "Aligning subjects")
        geometry, volumes = subject.cine.geometry, _volumes(subject)
        ed = int(np.nanargmax(volumes))
        shapes = {frame: _Shape.of(subject.labels[frame], geometry.pixel_mm) for frame in subject.labelled_frames}
        axes = heart_axes(subject.labels[ed], geometry.spacing_mm)
        voxels = (axes @ _align(shapes[ed], axes, to_heart @ grid[:, near], target[:, near]) @ to_heart @ grid)[:3]
        phases = phases_of(volumes, cyclic=subject.cine.cycle.is_closed)[list(shapes)]
        yield AlignedSubject(
            _through_the_cycle(np.array([shape.at(voxels) for shape in shapes.values()]), phases),
            ndimage.map_coordinates(_normalised(subject, ed), voxels, order=1, mode="nearest"),
            _within(voxels, subject.labels.shape[1:]),
            ndimage.map_coordinates(subject.labels[ed], voxels, order=0) == organs[:, None],
        )


def average(subjects: Iterable[AlignedSubject]) -> tuple[Array, Array, Array]:
    """Average aligned subjects.

    Returns
    -------
    The uint8 `maps` (phase, 3, *SHAPE), `template` (*SHAPE) and `background` (*SHAPE) of an `Atlas`.
    """
    maps = np.zeros((PHASES, 3, np.prod(SHAPE)), np.float32)
    intensity, total_weight = np.zeros((2, np.prod(SHAPE)))
    organs = []
    for subject in subjects:
        maps += subject.masks
        weight = np.where(subject.covered, 1, _UNCOVERED_WEIGHT)
        intensity += weight * subject.image
        total_weight += weight
        organs.append(subject.organs)
    maps /= len(organs)
    template, votes = intensity / total_weight, np.sum(organs, 0)
    background = _voted_background(votes) if len(votes) else _clustered_background(template, maps[0].sum(0) < 0.5)
    return (
        as_bytes(maps).reshape(PHASES, 3, *SHAPE),
        as_bytes(template).reshape(SHAPE),
        background.astype(np.uint8).reshape(SHAPE),
    )


def _reference_on_grid(reference: Subject, grid: Array) -> tuple[Array, Array]:
    """Give the (4, 4) matrix from the atlas's voxels to heart coordinates, and the reference's signed distances.

    Those are (3, voxel), at the atlas's (4, voxel) `grid`.
    """
    labels = reference.labels[np.nanargmax(_volumes(reference))]
    spacing = reference.cine.geometry.spacing_mm
    axes = heart_axes(labels, spacing)
    to_heart = np.eye(4)
    to_heart[:3] = np.c_[np.eye(3), np.negative(_LV_CENTRE)] * VOXEL_MM
    to_heart[:3] /= np.linalg.norm(axes[:3, :3] * spacing[:, None], axis=0)[:, None]
    return to_heart, _Shape.of(labels, reference.cine.geometry.pixel_mm).at((axes @ to_heart @ grid)[:3])


def _background_organs(subjects: Sequence[Subject]) -> Array:
    """Give the label values beyond those of the heart."""
    organs = np.setdiff1d(np.concatenate([np.unique(s.labels) for s in subjects]), range(RV + 1))
    if len(organs) not in (0, SUBCLASSES):
        raise CineError(f"The labels mark {len(organs)} background organs. Mark {SUBCLASSES}, or none.")
    return organs


def _within(voxels: Array, shape: tuple[int, ...]) -> Array:
    """Mark those of (3, point) voxel positions that lie inside a stack."""
    return (np.abs(voxels.T - (np.array(shape) - 1) / 2) < np.divide(shape, 2)).all(1)


def _volumes(subject: Subject) -> Array:
    """Give the LV's volume in ml on each frame, or NaN where it is not labelled."""
    volumes = (subject.labels == LV).sum((1, 2, 3)) * subject.cine.geometry.voxel_ml
    return np.where(volumes > 0, volumes, np.nan)


def _align(shape: _Shape, axes: Array, points: Array, target: Array) -> Array:
    """Give the affine map of heart coordinates that best matches the reference's distances, in either mirror image."""

    def affine(change: Array, mirror: int) -> Array:
        return np.diag([1, mirror, 1, 1]) + np.r_[change.reshape(3, 4), np.zeros((1, 4))]

    def residuals(change: Array, mirror: int) -> Array:
        mismatch = shape.at((axes @ affine(change, mirror) @ points)[:3]) - target
        return np.r_[mismatch.ravel(), np.sqrt(mismatch.size) * _ALIGNMENT_STIFFNESS_MM * change]

    fits = {m: optimize.least_squares(residuals, np.zeros(12), args=(m,), ftol=_ALIGNMENT_TOLERANCE) for m in (1, -1)}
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
        cavity, epicardium, rv = blended < 0
        masks[phase] = cavity, epicardium & ~cavity, rv & ~epicardium & ~cavity
    return masks


def _normalised(subject: Subject, frame: int) -> Array:
    image = subject.cine.voxels[frame].astype(np.float32) * subject.polarity
    dark, blood = np.quantile(image, _DARK_QUANTILE), np.median(image[subject.labels[frame] == LV])
    return np.asarray((_TEMPLATE_BLOOD * (image - dark) / max(blood - dark, 1e-20)).clip(0, 1))


def _voted_background(votes: Array) -> Array:
    """Give each voxel the organ most often labelled there, or else at the nearest voxel where any was."""
    nearest = ndimage.distance_transform_edt(~votes.any(0).reshape(SHAPE), return_distances=False, return_indices=True)
    return votes.argmax(0).reshape(SHAPE)[tuple(nearest)]


def _clustered_background(template: Array, outside: Array) -> Array:
    """Cluster the template's intensities outside the heart."""
    start = np.quantile(template[outside], (np.arange(SUBCLASSES) + 0.5) / SUBCLASSES)
    centres, _ = kmeans2(template[outside], start, _KMEANS_ITERATIONS, minit="matrix")
    return np.abs(template[:, None] - centres).argmin(1)
