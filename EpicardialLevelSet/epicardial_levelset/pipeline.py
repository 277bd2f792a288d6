"""From a cine to its epicardium, in the three ways of working."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from atlas_em.pipeline import VentricleMethod
from cardiac_cine.cine import Array, Cine, Segmentation
from cardiac_cine.errors import CineError, QualityWarning, no_heart
from cardiac_cine.imaging.masks import dice
from cardiac_cine.labels.structures import EPICARDIA
from cardiac_cine.progress import Progress, silent, span
from epicardial_levelset import histograms
from epicardial_levelset.cues import DYNAMIC, measure_cues
from epicardial_levelset.dynamics import WINDOW
from epicardial_levelset.initialisation.drawing import follow_slice
from epicardial_levelset.initialisation.pose_search import capture
from epicardial_levelset.initialisation.starts import (
    Start,
    automatic_start,
    given_start,
    nearest_frames,
    start_settings,
    user_mask,
)
from epicardial_levelset.model import Model
from epicardial_levelset.settings import DEFAULT_METHOD, METHODS, Settings
from epicardial_levelset.solver.evolution import Problem, evolve
from epicardial_levelset.solver.fit import Fit

_FEWEST_PIXELS = 8
_GOOD_START_DICE = 0.9
_LEAST_SUPPORT = 0.05


@dataclass(frozen=True, eq=False)
class EpicardiumMethod:
    """The automatic `segment` with its settings and model chosen, as `workflow.batch` takes it."""

    settings: Settings
    model: Model

    def __call__(self, cine: Cine, progress: Progress) -> Segmentation:
        """Segment a cine."""
        return segment(cine, self.settings, model=self.model, progress=progress)

    def fingerprint(self) -> str:
        """Give text that changes with the settings or the models. Refuse a missing package."""
        with start_settings(network=self.settings.network) as start:
            return repr((self.settings, self.model.identity, VentricleMethod(start).fingerprint()))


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
    model = model or Model.load()
    fit, warnings = fit_contours(cine, settings, model, start, progress)
    mask = fit.mask(cine)
    if not mask.any():
        raise no_heart()
    how = "automatic" if start is None else "segmentation" if isinstance(start, Cine) else "point"
    return _result(cine, mask, settings, warnings, {"region": model.region, "start": how, "model": model.identity})


def follow(
    cine: Cine,
    drawn: Cine,
    settings: Settings = METHODS[DEFAULT_METHOD],
    *,
    model: Model | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Follow what is drawn on some frames through the others, in any view. Drawn frames come back unchanged.

    Only the weights of the cues are taken from `model`. Slices with no drawing on any frame stay empty.
    """
    _check_frames(cine, settings)
    settings = settings.unanchored(2)
    model = model or Model.load()
    drawing = user_mask(cine, drawn, model.region)
    mask, others = drawing.copy(), ~drawing.any((1, 2, 3))
    slices = np.flatnonzero(drawing.any((0, 2, 3)))
    for done, index in enumerate(slices):
        progress(done / len(slices), "Following the outline")
        one = replace(cine, voxels=cine.voxels[:, index, None])
        filled = np.array([[ndimage.binary_fill_holes(m) if m.any() else m] for m in drawing[:, index]])
        fit = follow_slice(one, filled, model.cue_weights(settings), settings)
        mask[others, index] = (fit.mask(one) if fit else filled[nearest_frames(filled.any((1, 2, 3)))])[others, 0]
    about = {"region": model.region, "start": "drawing", "drawn_frames": np.flatnonzero(~others).tolist()}
    return _result(cine, mask, settings, (), about | {"model": model.identity})


def fit_contours(
    cine: Cine, settings: Settings, model: Model, start: Cine | tuple[float, float] | None, progress: Progress = silent
) -> tuple[Fit, tuple[QualityWarning, ...]]:
    """Give the contours behind `segment`, and any warnings about their start."""
    _check_frames(cine, settings)
    if not isinstance(start, Cine):
        if start is not None and not all(0 <= at < side for at, side in zip(start, cine.voxels.shape[2:], strict=True)):
            raise CineError("The point lies outside the image. Place it in the LV's cavity.")
        point = None if start is None else np.array(start)
        found = automatic_start(
            cine, model.region, network=settings.network, point=point, progress=span(progress, 0, 0.7)
        )
        return refine(starting_fit(cine, found, settings, model), span(progress, 0.7, 1)), found.warnings

    # The image decides first, alone. Only a start that agrees with it then has a say in the result.
    given = given_start(cine, mask := user_mask(cine, start, model.region))
    free = refine(free_fit(cine, given, settings, model), span(progress, 0, 0.5))
    if settings.banded and free.support() < _LEAST_SUPPORT:
        raise CineError("No heart was found near the start. Check where it lies, or follow it as a drawing.")
    if settings.start_weight and mask.any((1, 2, 3)).all() and dice(free.mask(cine), mask) > _GOOD_START_DICE:
        return refine(starting_fit(cine, given, settings, model), span(progress, 0.5, 1)), ()
    return free, ()


def free_fit(cine: Cine, start: Start, settings: Settings, model: Model) -> Fit:
    """Set the problem up for a start that may be far off, and has no pull.

    The cues depend on where the region is taken to be, so they are measured again after each capture.
    """
    settings = settings.unanchored(3)
    for slack, turns in ((5, 8), (0, 8), (0, 1)) if settings.capture else ():
        fit, inside = starting_fit(cine, start, settings, model, slack), np.zeros_like(start.inside)
        contours = capture(fit.problem, fit.contours, fit.held, turns)[fit.held]
        inside[fit.held] = (0.5 - fit.problem.shape.distances(contours, *map(np.arange, start.window.shape))).clip(0, 1)
        start = replace(start, inside=inside)
    return starting_fit(cine, start, settings, model)


def starting_fit(cine: Cine, start: Start, settings: Settings, model: Model, slack: int = 0) -> Fit:
    """Set the problem up, with the contours at the start. The paper's start is the mean shape.

    The grey scale comes from the start and `slack` pixels round it: one that is too small holds no wall.
    """
    if settings.dynamics and not settings.learned_weights and not model.counts[DYNAMIC].any():
        raise CineError("The model was trained on no whole cycle, so it has no dynamics. Switch the dynamics off.")
    held = (start.inside > 0.5).sum((2, 3)) >= _FEWEST_PIXELS
    if not held.any():
        raise CineError("The start is only a speck. Fill the region, or give a point.")
    around = ndimage.maximum_filter(start.inside > 0.5, 2 * slack + 1, axes=(2, 3))
    cues = measure_cues(cine, start.window, around, start.polarity)
    if not np.ptp(cues.values[..., ::4, ::4], (1, 2, 3, 4)).max() > 1e-3:
        raise no_heart()
    shape = model.shape.truncated(settings.kappa)
    pull = np.float32(settings.start_weight) * (2 * start.inside - 1) if settings.start_weight else None
    densities = histograms.densities(model.counts, banded=settings.banded)
    matched = shape.matching(start.inside[held], posed_only=not settings.banded)
    contours = np.zeros((*held.shape, matched.shape[1]), np.float32)
    contours[held] = matched
    return Fit(
        Problem(cues, shape, densities, model.cue_weights(settings), settings, pull), start.window, contours, held
    )


def refine(fit: Fit, progress: Progress = silent) -> Fit:
    """Evolve a fit's contours."""
    return replace(fit, contours=evolve(fit.problem, fit.contours, fit.held, progress=progress))


def _check_frames(cine: Cine, settings: Settings) -> None:
    if settings.dynamics and len(cine.voxels) < WINDOW:
        raise CineError(
            f"The dynamics need a cycle of at least {WINDOW} frames, and this has {len(cine.voxels)}. "
            "Give the whole cine, or switch the dynamics off (--no-dynamics)."
        )


def _result(
    cine: Cine, mask: Array, settings: Settings, warnings: tuple[QualityWarning, ...], about: dict[str, Any]
) -> Segmentation:
    labels = replace(cine, voxels=mask.view(np.uint8), label_set=EPICARDIA[about["region"]])
    return Segmentation(labels, None, warnings, {"method": settings.method, "settings": asdict(settings), **about})
