"""From a cine to labels: prior, EM, anatomy."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from atlas_em.anatomy import valid_anatomy
from atlas_em.atlas.model import Atlas, load_ed_maps
from atlas_em.em.classify import classify
from atlas_em.learned.base import doubt_basal_rv
from atlas_em.learned.inference import learned_priors
from atlas_em.learned.model import PriorModel
from atlas_em.mending import corrupt_images, mend, steady
from atlas_em.plausibility import assess, check_is_stack
from atlas_em.prior import Prior, atlas_prior, blended, refitted_prior
from atlas_em.settings import DEFAULT_METHOD, METHODS, Settings
from cardiac_cine.cine import LV, MYOCARDIUM, Array, Cine, Segmentation
from cardiac_cine.errors import CineError, no_heart
from cardiac_cine.finding.search import find_heart
from cardiac_cine.progress import Progress, silent, span


def segment(
    cine: Cine,
    settings: Settings = METHODS[DEFAULT_METHOD],
    *,
    atlas: Path | None = None,
    model: Path | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Label the LV cavity (1), the myocardium (2) and the RV cavity (3) on every frame.

    Parameters
    ----------
    atlas, model
        Files from `build-atlas` and `train-prior`, in place of the shipped ones.

    Raises
    ------
    CineError
        Where the image is no short-axis stack of a heart.
    """
    if settings.papillary == "myocardium" and settings.em.subclasses[LV] < 2:
        raise CineError(f"The method {settings.method} has no papillary subclass. Choose learned or atlas.")
    prior, identity, warnings = make_prior(cine, settings, atlas=atlas, model=model, progress=span(progress, 0, 0.8))
    if settings.basal_doubt:
        doubt_basal_rv(prior.maps, settings.basal_doubt)
    voxels = prior.crop(cine.voxels)
    trusted = None
    if settings.mend_frames and cine.is_cycle:
        trusted = ~corrupt_images(voxels, prior.maps)
        mend(prior.maps, ~trusted)
        steady(prior.maps)
        warnings += tuple(
            f"Frame {frame} is unlike the frames on both sides of it, so its contours follow theirs."
            for frame in np.flatnonzero(trusted.mean(1) < 0.5)
        )
    result = classify(
        voxels,
        prior.maps,
        settings.em,
        cyclic=cine.is_cycle,
        background=prior.background,
        trusted=trusted,
        progress=span(progress, 0.8, 0.97),
    )
    labels = valid_anatomy(result.labels) if settings.valid_anatomy else result.labels.copy()
    if settings.papillary == "myocardium":
        labels[(labels == LV) & result.muscle_like()] = MYOCARDIUM
    if not (labels == LV).any():
        raise no_heart()
    progress(1, "Segmented")
    return Segmentation(
        replace(cine, voxels=prior.uncrop(labels, cine.voxels.shape)),
        result.confidence(),
        warnings,
        {"method": settings.method, "settings": asdict(settings), "model": identity},
    )


def make_prior(
    cine: Cine,
    settings: Settings,
    *,
    atlas: Path | None = None,
    model: Path | None = None,
    near_mm: Array | None = None,
    progress: Progress = silent,
) -> tuple[Prior, str, tuple[str, ...]]:
    """Give a method's prior, the identity of the file that it came from, and any doubts about it.

    With `near_mm`, a point in the LV down the rows and along the columns, the heart is looked for only there.
    """
    check_is_stack(cine)
    warnings: tuple[str, ...] = ()
    if settings.prior == "network":
        networks = PriorModel.load(model)
        priors, identity = (
            learned_priors(cine, networks, views=settings.views, near_mm=near_mm, progress=progress),
            networks.identity,
        )
        ed_maps = load_ed_maps(atlas)
    elif model is not None:
        raise CineError(f"The method {settings.method} uses no network. Leave the model out, or choose learned.")
    else:
        loaded = Atlas.load(atlas)
        heart = find_heart(cine, loaded.finder, near_mm=near_mm, progress=span(progress, 0, 0.8))
        priors = iter([refitted_prior(cine, heart, 24 if settings.prior == "registered" else 8)])
        identity, ed_maps, warnings = loaded.identity, loaded.maps[0], heart.warnings
    for prior in priors:
        plausibility = assess(cine, prior, ed_maps, doubted=bool(warnings))
        if plausibility.is_heart:
            break
    else:
        raise no_heart()
    if settings.prior == "registered":
        progress(0.85, "Registering the atlas")
        prior = atlas_prior(cine, prior, loaded, blur_mm=settings.blur_mm, registered=True)
    elif settings.atlas_weight:
        placed = atlas_prior(cine, prior, Atlas.load(atlas), blur_mm=settings.blur_mm, registered=False)
        prior = blended(prior, placed, settings.atlas_weight)
    return prior, identity, warnings + plausibility.warnings
