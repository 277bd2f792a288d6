"""From a cine to its epicardium: found automatically, refined from a start, or followed from a drawing."""

from dataclasses import asdict, replace

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import CineError, QualityWarning, no_heart
from cardiac_cine.imaging.masks import dice, without_holes
from cardiac_cine.labels.values import values_in, whole_numbers
from cardiac_cine.labels.ventricles import between_ends
from cardiac_cine.motion.phases import wholly_labelled
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.result import Provenance, Segmentation
from cardiac_cine.structures import DRAWINGS, EPICARDIA, EPICARDIUM
from epicardial_levelset.dynamics import WINDOW
from epicardial_levelset.initialisation.drawing import follow_slice
from epicardial_levelset.initialisation.first_fit import free_fit, starting_fit
from epicardial_levelset.initialisation.starts import (
    Start,
    automatic_start,
    given_start,
    nearest_frames,
    polarity_under,
    user_mask,
)
from epicardial_levelset.model import Model
from epicardial_levelset.settings import DEFAULT_METHOD, METHODS, Settings
from epicardial_levelset.solver.fit import Fit

# These values were tuned by hand while looking at the ACDC validation subjects and Sunnybrook.
_GOOD_START_DICE = 0.9
"""A given segmentation guides the result only if it agrees this well with the result found without its guidance."""
_LEAST_SUPPORT = 0.05
"""Below this `Fit.support`, in nats a pixel, the image shows no heart at the contours."""
_FOLLOW_ROUNDS = 2
"""The fewest rounds of evolution when following a drawing."""


def segment(
    cine: Cine,
    settings: Settings = METHODS[DEFAULT_METHOD],
    *,
    model: Model | None = None,
    start: Cine | tuple[float, float] | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Label the inside of the epicardium with 1 on every frame.

    Parameters
    ----------
    model
        By default the shipped one for the LV. `Model.load(region="heart")` gives that for both ventricles.
    start
        Labels on the cine's grid; the (row, column) of a pixel in the LV; or None, to find the heart.
    """
    return segment_with_start(cine, settings, model or Model.load(), start, progress)[0]


def segment_with_start(
    cine: Cine, settings: Settings, model: Model, start: Cine | tuple[float, float] | None, progress: Progress
) -> tuple[Segmentation, Cine | None]:
    """Give the result of `segment`, and the ventricles' labels that an automatic start was made from."""
    fit, found = fit_contours(cine, settings, model, start, progress)
    mask = fit.mask(cine)
    if not mask.any():
        raise no_heart()
    how = "automatic" if start is None else "segmentation" if isinstance(start, Cine) else "point"
    return result_of(cine, mask, settings, model, how, found.warnings), found.ventricles


def follow(
    cine: Cine,
    drawn: Cine,
    settings: Settings = METHODS[DEFAULT_METHOD],
    *,
    model: Model | None = None,
    structure: str = EPICARDIUM,
    progress: Progress = silent,
) -> Segmentation:
    """Follow what is drawn on some frames through the others, in any view. What was drawn comes back unchanged.

    Only the weights of the cues are taken from `model`. Slices with no drawing on any frame stay empty.
    `structure` names what was drawn: "epicardium", or the cavity "lv", "rv", "la" or "ra".
    """
    if structure not in (EPICARDIUM, *DRAWINGS):
        raise CineError(f"There is no structure {structure}. Choose one of {', '.join((EPICARDIUM, *DRAWINGS))}.")
    _check_frames(cine, settings)
    settings = settings.unanchored(_FOLLOW_ROUNDS)
    model = model or Model.load()
    if structure != EPICARDIUM and len(values_in(whole_numbers(drawn.voxels))) > 1:
        raise CineError(f"The drawing holds several labels. Give the {structure.upper()} alone.")
    drawing = user_mask(cine, drawn, model.region)
    mask, is_drawn = drawing.copy(), np.count_nonzero(drawing, (2, 3)) > 0
    # On a frame that was drawn whole, an empty slice at either end says that the heart has left it.
    is_open = ~is_drawn & (~wholly_labelled(drawing.sum((2, 3)))[:, None] | between_ends(is_drawn))
    slices = np.flatnonzero(drawing.any((0, 2, 3)))
    for done, index in enumerate(slices):
        progress(done / len(slices), "Following the outline")
        one_slice = replace(cine, voxels=cine.voxels[:, index, None], beat_frames=cine.cycle.beat_frames)
        filled = without_holes(drawing[:, index, None])
        fit = follow_slice(one_slice, filled, model.cue_weights(settings), settings)
        followed = fit.mask(one_slice) if fit else filled[nearest_frames(filled.any((1, 2, 3)), cine.cycle)]
        mask[is_open[:, index], index] = followed[is_open[:, index], 0]
    found = result_of(cine, mask, settings, model, "drawing", ())
    return replace(
        found,
        labels=replace(found.labels, label_set=DRAWINGS.get(structure, found.label_set)),
        provenance=replace(found.provenance, drawn_frames=np.flatnonzero(is_drawn.any(1)).tolist()),
    )


def fit_contours(
    cine: Cine, settings: Settings, model: Model, start: Cine | tuple[float, float] | None, progress: Progress = silent
) -> tuple[Fit, Start]:
    """Give the contours behind `segment`, and their start."""
    _check_frames(cine, settings)
    if isinstance(start, Cine):
        return _fit_from_segmentation(cine, settings, model, start, progress)
    if start is not None and not all(0 <= at < side for at, side in zip(start, cine.voxels.shape[2:], strict=True)):
        raise CineError("The point lies outside the image. Place it in the LV's cavity.")
    point = None if start is None else np.array(start)
    found = automatic_start(cine, model.region, network=settings.network, point=point, progress=span(progress, 0, 0.7))
    return starting_fit(cine, found, settings, model).evolved(span(progress, 0.7, 1)), found


def _fit_from_segmentation(
    cine: Cine, settings: Settings, model: Model, labels: Cine, progress: Progress
) -> tuple[Fit, Start]:
    """Fit to the image alone. If the given labels agree with that fit, fit again with a weight on them."""
    mask = user_mask(cine, labels, model.region)
    start = replace(given_start(cine, mask), polarity=polarity_under(cine, labels))
    free = free_fit(cine, start, settings, model).evolved(span(progress, 0, 0.5))
    if settings.banded and free.support() < _LEAST_SUPPORT:
        raise CineError("No heart was found near the start. Check where it lies, or follow it as a drawing.")
    if settings.start_weight and mask.any((1, 2, 3)).all() and dice(free.mask(cine), mask) > _GOOD_START_DICE:
        return starting_fit(cine, start, settings, model).evolved(span(progress, 0.5, 1)), start
    return free, start


def _check_frames(cine: Cine, settings: Settings) -> None:
    """Refuse a cine that is too short for the dynamics."""
    if settings.dynamics and len(cine.voxels) < WINDOW:
        raise CineError(
            f"The dynamics need a cycle of at least {WINDOW} frames, and this has {len(cine.voxels)}. "
            "Give the whole cine, or switch the dynamics off (--no-dynamics)."
        )


def result_of(
    cine: Cine, mask: Array, settings: Settings, model: Model, start: str, warnings: tuple[QualityWarning, ...]
) -> Segmentation:
    """Give the result for a (frame, slice, row, column) mask inside the epicardium. `start` names what it came from."""
    provenance = Provenance(settings.method, asdict(settings), model.identity, region=model.region, start=start)
    return Segmentation(cine.labelled(mask.view(np.uint8), EPICARDIA[model.region]), None, warnings, provenance, cine)
