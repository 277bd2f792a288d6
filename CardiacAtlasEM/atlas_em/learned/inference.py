"""The learned prior: locate the heart in whole slices, then segment its window on every frame."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from atlas_em.anatomy import valid_anatomy
from atlas_em.learned.inputs import LOCATOR_PIXEL_MM, SIDE_MULTIPLE, heart_window, neighbour_slices, standardise
from atlas_em.learned.model import Network, PriorModel
from atlas_em.prior import Prior
from cardiac_cine.cine import LV, MYOCARDIUM, RV, Array, Cine
from cardiac_cine.finding.search import distant_frames
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress
from cardiac_cine.shapes import bounding_box, inside_epicardium, largest_class
from cardiac_cine.window import Resampler, Window

_CANDIDATES = 3
_LEAST_DEPTH_MM = 1.0
_MARGIN_MM = 6


def learned_priors(
    cine: Cine, model: PriorModel, *, views: int, near_mm: Array | None, progress: Progress
) -> Iterator[Prior]:
    """Give a prior for each place where the heart may be, likeliest first. Each costs a pass over all frames.

    Parameters
    ----------
    views
        Passes of the segmenter to average: as it lies; mirrored with the slices reversed; and each of those alone.
    """
    progress(0, "Finding the heart")
    locator, segmenter = Network(model.locator), Network(model.segmenter)
    for window in _windows(cine, locator, segmenter, near_mm):
        yield _prior(cine, window, segmenter, views, progress)


def _softmax(logits: Array) -> Array:
    """Take (slice, class, ...) logits to (class, slice, ...) probabilities."""
    scores = np.moveaxis(logits, 1, 0)
    odds: Array = np.exp(np.maximum(scores - scores.max(0), -30))
    odds /= odds.sum(0)
    return odds


def _logits(cine: Cine, frame: int, into_window: Resampler, network: Network, views: int) -> Array:
    voxels = cine.voxels[frame]
    images = standardise(into_window(voxels) - np.float32(voxels.min()) * into_window.coverage)
    images = images[neighbour_slices(len(images), cine.geometry.slice_mm)]
    total = network(images)
    for order, mirror in ((-1, -1), (1, -1), (-1, 1))[: views - 1]:
        total += network(np.ascontiguousarray(images[:, ::order, ::mirror]))[:, :, ::mirror]
    total /= views
    return total


def _windows(cine: Cine, locator: Network, segmenter: Network, near_mm: Array | None) -> Iterator[Window]:
    """Give a window round each place where the locator sees cavity and wall pile up through the stack.

    The locator may take a stomach or a vessel for a ventricle too, so it only starts the segmenter off on one
    frame, whose result gives the window.
    """
    geometry = cine.geometry
    whole = Window.covering(cine.voxels.shape, geometry.pixel_mm, LOCATOR_PIXEL_MM, multiple=SIDE_MULTIPLE)
    into_window = whole.sampler(cine.voxels.shape, geometry.pixel_mm)
    frames = distant_frames(cine.voxels)
    maps = np.array(list(in_threads(lambda f: _softmax(_logits(cine, f, into_window, locator, 1)).sum(1), frames)))
    mean = maps.mean(0)
    cavity, wall = ndimage.gaussian_filter(mean[[LV, MYOCARDIUM]], 16 / LOCATOR_PIXEL_MM, mode="constant", axes=(1, 2))
    depth_mm = np.sqrt(cavity * wall) * geometry.slice_mm
    points_mm = np.tensordot(whole.to_mm[:2, :2], np.indices(whole.shape), 1) + whole.to_mm[:2, 2, None, None]
    if near_mm is not None:
        depth_mm[np.hypot(*(points_mm - near_mm[:, None, None])) > 30] = 0
    for _ in range(_CANDIDATES):
        if depth_mm.max() < _LEAST_DEPTH_MM:
            return
        apart_mm = np.hypot(*(points_mm - points_mm.reshape(2, -1)[:, depth_mm.argmax(), None, None]))
        depth_mm[apart_mm < 50] = 0
        rough = heart_window((mean[LV] + mean[MYOCARDIUM]) * (apart_mm < 40), mean[RV] * (apart_mm < 75), whole.to_mm)
        fullest = frames[(maps[:, LV] * (apart_mm < 40)).sum((1, 2)).argmax()]
        logits = _logits(cine, fullest, rough.sampler(cine.voxels.shape, geometry.pixel_mm), segmenter, 1)
        labels = valid_anatomy(largest_class(np.moveaxis(logits, 1, 0))[None])[0]
        if (labels == LV).any():
            yield heart_window(inside_epicardium(labels).sum(0), (labels == RV).sum(0), rough.to_mm)


def _prior(cine: Cine, window: Window, segmenter: Network, views: int, progress: Progress) -> Prior:
    pixel_mm, count = cine.geometry.pixel_mm, len(cine.voxels)
    into_window = window.sampler(cine.voxels.shape, pixel_mm)
    found = []
    for maps in in_threads(lambda f: _softmax(_logits(cine, f, into_window, segmenter, views))[1:], range(count)):
        found.append(maps)
        progress(0.1 + 0.85 * len(found) / count, "Running the network")
    heart = np.max([maps.sum(0).max(0) for maps in found], axis=0)
    on_image = window.restorer((slice(0, cine.voxels.shape[2]), slice(0, cine.voxels.shape[3])), pixel_mm)(heart)
    box = bounding_box(on_image > 0.5, round(_MARGIN_MM / min(pixel_mm)))
    onto_image = window.restorer(box, pixel_mm)
    prior = np.empty((4, *cine.voxels.shape[:2], *onto_image.shape), np.float32)

    def fill(frame: int) -> None:
        prior[1:, frame] = onto_image(found[frame])
        np.maximum(1 - prior[1:, frame].sum(0), 0, out=prior[0, frame])

    list(in_threads(fill, range(count)))
    return Prior(prior, box)
