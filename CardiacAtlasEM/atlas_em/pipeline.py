"""From a cine to labels: prior, EM, anatomy."""

import hashlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from atlas_em.atlas.model import Atlas, load_ed_maps
from atlas_em.contour_regression.search import find_heart
from atlas_em.em.classify import classify
from atlas_em.network.inference import learned_priors
from atlas_em.network.model import PriorModel
from atlas_em.network.session import Session
from atlas_em.plausibility import assess, check_is_stack
from atlas_em.postprocess.basal_rv import penalise_basal_rv
from atlas_em.postprocess.temporal import corrupt_images, mend, steady
from atlas_em.postprocess.topology import valid_anatomy
from atlas_em.prior import Prior, atlas_prior, refitted_prior
from atlas_em.settings import DEFAULT_METHOD, METHODS, Settings
from cardiac_cine.cine import Array, Cine, Segmentation
from cardiac_cine.errors import CineError, QualityWarning, no_heart
from cardiac_cine.labels.structures import LV, MYOCARDIUM
from cardiac_cine.progress import Progress, silent, span


@dataclass(frozen=True)
class VentricleMethod:
    """`segment` with its settings and files chosen, as the commands and `workflow.batch` take it."""

    settings: Settings
    atlas: Path | None = None
    model: Path | None = None

    def __call__(self, cine: Cine, progress: Progress) -> Segmentation:
        """Segment a cine."""
        return segment(cine, self.settings, atlas=self.atlas, model=self.model, progress=progress)

    def fingerprint(self) -> str:
        """Give text that changes with the settings or the files. Refuse a missing file or package."""
        load_ed_maps(self.atlas)
        identities = [hashlib.sha256(self.atlas.read_bytes()).hexdigest()] if self.atlas else []
        if self.settings.prior == "network":
            model = PriorModel.load(self.model)
            Session(model.locator)
            identities.append(model.identity)
        return repr((self.settings, identities))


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
    if settings.basal_rv_penalty:
        penalise_basal_rv(prior.maps, settings.basal_rv_penalty)
    voxels = prior.crop(cine.voxels)
    trusted = None
    if settings.temporal_smoothing and cine.is_cycle:
        trusted = ~corrupt_images(voxels, prior.maps)
        mend(prior.maps, ~trusted)
        steady(prior.maps)
        warnings += tuple(
            QualityWarning(
                "corrupt_frame", "A frame is unlike those on both sides, so its contours follow theirs.", int(frame)
            )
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
        labels[(labels == LV) & result.muscle_like(LV, MYOCARDIUM)] = MYOCARDIUM
    if not (labels == LV).any():
        raise no_heart()
    progress(1, "Segmented")
    return Segmentation(
        replace(cine, voxels=prior.uncrop(labels, cine.voxels.shape), label_set=prior.label_set),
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
) -> tuple[Prior, str, tuple[QualityWarning, ...]]:
    """Give a method's prior, the identity of the file that it came from, and any warnings about it.

    With `near_mm`, a point in the LV down the rows and along the columns, the heart is looked for only there.
    """
    check_is_stack(cine)
    warnings: tuple[QualityWarning, ...] = ()
    if settings.prior == "network":
        networks = PriorModel.load(model)
        priors, identity = (
            learned_priors(cine, networks, passes=settings.augmentation_passes, near_mm=near_mm, progress=progress),
            networks.identity,
        )
        ed_maps = load_ed_maps(atlas)
    elif model is not None:
        raise CineError(f"The method {settings.method} uses no network. Leave the model out, or choose learned.")
    else:
        loaded = Atlas.load(atlas)
        heart = find_heart(cine, loaded.regressor, near_mm=near_mm, progress=span(progress, 0, 0.8))
        priors = iter([refitted_prior(cine, heart, 24 if settings.prior == "registered" else 8)])
        identity, ed_maps, warnings = loaded.identity, loaded.maps[0], heart.warnings
    for prior in priors:
        plausibility = assess(cine, prior, ed_maps, poor_fit=bool(warnings))
        if plausibility.is_heart:
            break
    else:
        raise no_heart()
    if settings.prior == "registered":
        progress(0.85, "Registering the atlas")
        prior = atlas_prior(cine, prior, loaded, blur_mm=settings.blur_mm)
    return prior, identity, warnings + plausibility.warnings
