"""The learned prior: locate the heart in whole slices, then segment its window on every frame."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from atlas_em.network.model import PriorModel
from atlas_em.network.session import Session
from atlas_em.postprocess.topology import valid_anatomy
from atlas_em.prior import Prior
from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.masks import bounding_box, largest_class, whole_image
from cardiac_cine.imaging.window import Window
from cardiac_cine.labels.structures import LV, MYOCARDIUM, RV
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.motion.phases import distant_frames
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress

_CANDIDATES = 3
# In pixels of the locator, in which the ventricles span about 30.
_BLUR, _NEAR_POINT, _LV_REACH, _APART, _RV_REACH = 4, 7.5, 10, 12.5, 18.75
_LEAST_DEPTH = 0.25
_MARGIN_MM = 6
_LEAST_LOGIT = -30


def learned_priors(
    cine: Cine, model: PriorModel, *, passes: int, near_mm: Array | None, progress: Progress
) -> Iterator[Prior]:
    """Give a prior for each place where the heart may be, likeliest first. Each costs a pass over all frames."""
    progress(0, "Finding the heart")
    locator, segmenter = Session(model.locator), Session(model.segmenter)
    for window in _windows(cine, locator, segmenter, near_mm):
        yield _prior(cine, window, segmenter, passes, progress)


def _softmax(logits: Array) -> Array:
    odds: Array = np.exp(np.maximum(logits - logits.max(0), _LEAST_LOGIT))
    odds /= odds.sum(0)
    return odds


def _logits(cine: Cine, frames: list[int], window: Window, session: Session, passes: int = 1) -> Iterator[Array]:
    into_window = window.sampler(cine.voxels.shape, cine.geometry.pixel_mm)
    step = session.network.input.slice_step(cine.geometry.slice_mm, window.pixel_mm)
    return in_threads(lambda frame: session.logits(cine.voxels[frame], into_window, step, passes), frames)


def _windows(cine: Cine, locator: Session, segmenter: Session, near_mm: Array | None) -> Iterator[Window]:
    """Give a window round each place where the locator sees cavity and wall pile up through the stack.

    The locator may take a stomach or a vessel for a ventricle too, so it only starts the segmenter off on one
    frame, whose result gives the window.
    """
    geometry, heart_window = cine.geometry, segmenter.network.input.heart_window
    frames = distant_frames(cine.voxels)
    for whole in locator.network.input.search_windows(cine.voxels.shape, geometry.pixel_mm):
        maps = np.array([_softmax(logits).sum(1) for logits in _logits(cine, frames, whole, locator)])
        mean = maps.mean(0)
        cavity, wall = ndimage.gaussian_filter(mean[[LV, MYOCARDIUM]], _BLUR, mode="constant", axes=(1, 2))
        depth = np.sqrt(cavity * wall) * geometry.slice_mm / whole.pixel_mm
        pixels = np.indices(whole.shape)
        if near_mm is not None:
            depth[np.hypot(*(pixels - np.linalg.solve(whole.to_mm, [*near_mm, 1])[:2, None, None])) > _NEAR_POINT] = 0
        for _ in range(_CANDIDATES):
            if depth.max() < _LEAST_DEPTH:
                break
            apart = np.hypot(*(pixels - pixels.reshape(2, -1)[:, depth.argmax(), None, None]))
            depth[apart < _APART] = 0
            left, right = (mean[LV] + mean[MYOCARDIUM]) * (apart < _LV_REACH), mean[RV] * (apart < _RV_REACH)
            rough = heart_window(left, right, whole.to_mm)
            fullest = frames[(maps[:, LV] * (apart < _LV_REACH)).sum((1, 2)).argmax()]
            labels = valid_anatomy(largest_class(next(_logits(cine, [fullest], rough, segmenter)))[None])[0]
            if (labels == LV).any():
                yield heart_window(inside_epicardium(labels).sum(0), (labels == RV).sum(0), rough.to_mm)


def _prior(cine: Cine, window: Window, segmenter: Session, passes: int, progress: Progress) -> Prior:
    pixel_mm, count, label_set = cine.geometry.pixel_mm, len(cine.voxels), segmenter.network.label_set
    found = []
    for logits in _logits(cine, list(range(count)), window, segmenter, passes):
        found.append(_softmax(logits)[1:])
        progress(0.1 + 0.85 * len(found) / count, "Running the network")
    heart = np.max([maps.sum(0).max(0) for maps in found], axis=0)
    on_image = window.restorer(whole_image(cine.voxels.shape), pixel_mm)(heart)
    box = bounding_box(on_image > 0.5, round(_MARGIN_MM / min(pixel_mm)))
    onto_image = window.restorer(box, pixel_mm)
    prior = np.empty((label_set.class_count, *cine.voxels.shape[:2], *onto_image.shape), np.float32)

    def fill(frame: int) -> None:
        prior[1:, frame] = onto_image(found[frame])
        np.maximum(1 - prior[1:, frame].sum(0), 0, out=prior[0, frame])

    list(in_threads(fill, range(count)))
    return Prior(prior, box, label_set)
