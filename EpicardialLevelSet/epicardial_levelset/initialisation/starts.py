"""Where the contours start: by themselves, from a point, or from a segmentation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from atlas_em.pipeline import make_prior
from atlas_em.postprocess.topology import valid_anatomy
from atlas_em.settings import METHODS, Settings
from cardiac_cine.cine import Array, Cine
from cardiac_cine.cycle import Cycle
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.imaging.masks import largest_class
from cardiac_cine.imaging.window import Resampler, Window
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.values import standard_labels, values_in, whole_numbers
from cardiac_cine.labels.ventricles import inside_epicardium, polarity_of
from cardiac_cine.packages import MissingPackageError
from cardiac_cine.progress import Progress
from cardiac_cine.structures import EPICARDIA, LV, MYOCARDIUM
from epicardial_levelset.cues import window_round
from epicardial_levelset.regions import MARGIN_MM, region_mask

_GIVEN_MARGIN_MM = 2.3 * MARGIN_MM
"""Of the window round a user's start. It was chosen by hand, to leave room for a start that is far off."""
_SMALL_ADULT_MM = 55
"""An LV whose epicardium is narrower than this, as none of the training subjects' is, is magnified to it."""


@dataclass(frozen=True, eq=False)
class Start:
    """(frame, slice, row, column) probabilities of the region, in a window.

    Attributes
    ----------
    polarity
        1 where blood is brighter than the wall, else -1.
    ventricles
        The labels behind an automatic start, on the cine's grid.
    """

    window: Window
    inside: Array
    polarity: int = 1
    warnings: tuple[QualityWarning, ...] = ()
    ventricles: Cine | None = None


@contextmanager
def start_settings(*, network: bool) -> Iterator[Settings]:
    """Give the CardiacAtlasEM settings that find the start. If a package is missing, advise the method `bands`."""
    try:
        yield METHODS["learned" if network else "atlas"]
    except MissingPackageError as error:
        raise MissingPackageError(error.package, error.purpose, "choose the method `bands`") from error


def automatic_start(cine: Cine, region: str, *, network: bool, point: Array | None, progress: Progress) -> Start:
    """Give a start from CardiacAtlasEM's prior, which also decides the slices that hold the region.

    Parameters
    ----------
    point
        (row, column) of a pixel in the LV, to look only there.
    """
    pixel_mm = cine.geometry.pixel_mm
    with start_settings(network=network) as settings:
        found = make_prior(cine, settings, near_pixel=point, progress=progress)
    prior, warnings = found.prior, found.warnings
    labels = valid_anatomy(largest_class(prior.maps), cine.geometry)
    mask = region_mask(labels, region)
    soft = prior.probability(LV) + prior.probability(MYOCARDIUM) if region == "lv" else 1 - prior.probability(0)
    soft = np.where(mask, np.maximum(soft, 0.5), soft * (soft < 0.5))
    corner = (prior.box[0].start, prior.box[1].start)
    diameter_mm = 2 * np.sqrt(inside_epicardium(labels).sum((2, 3)).max() * np.prod(pixel_mm) / np.pi)
    window = window_round(mask, pixel_mm, MARGIN_MM, corner, min(1, float(diameter_mm) / _SMALL_ADULT_MM))
    to_box = window.to_image(pixel_mm) - np.c_[np.zeros((3, 2)), [*corner, 0]]
    inside = Resampler(to_box, mask.shape[2:], window.shape)(soft)
    ventricles = cine.labelled(prior.uncrop(labels, cine.voxels.shape), prior.label_set)
    return Start(window, inside, polarity_of(prior.crop(cine.voxels)[0], labels[0]), warnings, ventricles)


def user_mask(cine: Cine, labels: Cine, region: str) -> Array:
    """Give a user's labels as a (frame, slice, row, column) mask on the cine's grid.

    A single filled region is taken as it is. From labels of the ventricles, `region` is picked out.
    """
    if len(labels.voxels) != len(cine.voxels):
        raise CineError(
            f"The segmentation has {len(labels.voxels)} frames and the image {len(cine.voxels)}. "
            "Give it a frame for each, and leave the others empty."
        )
    voxels = whole_numbers(onto_grid(labels, cine).voxels)
    values = values_in(voxels)
    if not values:
        raise CineError("The segmentation is empty. Fill the region on at least one frame.")
    return (
        voxels > 0
        if labels.label_set in EPICARDIA.values() or len(values) == 1
        else region_mask(standard_labels(voxels), region)
    )


def polarity_under(cine: Cine, labels: Cine) -> int:
    """Give a cine's polarity where a user's labels tell the cavity from the wall, and else 1."""
    voxels = whole_numbers(onto_grid(labels, cine).voxels)
    return polarity_of(cine.voxels, standard_labels(voxels)) if len(values_in(voxels)) > 1 else 1


def given_start(cine: Cine, mask: Array) -> Start:
    """Give a start from a (frame, slice, row, column) mask. An empty frame takes that of the nearest filled one."""
    window = window_round(mask, cine.geometry.pixel_mm, _GIVEN_MARGIN_MM)
    return Start(window, window.sample(mask, cine.geometry.pixel_mm)[nearest_frames(mask.any((1, 2, 3)), cine.cycle)])


def nearest_frames(marked: ArrayLike, cycle: Cycle) -> Array:
    """Give, for (frame,) marks, the marked frame nearest to each frame, round the cycle if it is closed."""
    apart = np.abs(np.arange(cycle.frames)[:, None] - np.flatnonzero(marked))
    return np.flatnonzero(marked)[(np.minimum(apart, cycle.frames - apart) if cycle.is_closed else apart).argmin(1)]
