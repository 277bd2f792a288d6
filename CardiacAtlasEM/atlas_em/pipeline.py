"""From a cine to labels: prior, EM, anatomy."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from atlas_em.adaptation.draft import Outlines
from atlas_em.adaptation.model import Adaptation
from atlas_em.atlas.model import Atlas, load_ed_maps
from atlas_em.contour_regression.search import find_heart
from atlas_em.em.classify import classify
from atlas_em.network.inference import learned_priors
from atlas_em.network.model import PriorModel
from atlas_em.plausibility import assess, check_is_stack
from atlas_em.postprocess.consistency import Consistent, make_consistent
from atlas_em.postprocess.right_atrium import without_right_atrium
from atlas_em.postprocess.topology import valid_anatomy
from atlas_em.prior import Prior, registered_prior, warped_prior
from atlas_em.settings import DEFAULT_METHOD, METHODS, Settings, subclasses_of
from cardiac_cine.cine import Array, Cine, View
from cardiac_cine.errors import CineError, QualityWarning, no_heart
from cardiac_cine.imaging.masks import largest_class
from cardiac_cine.imaging.reorientation import Reorientation
from cardiac_cine.labels.papillary import cavity_muscle
from cardiac_cine.measuring.images import image_warnings
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.result import Provenance, Segmentation
from cardiac_cine.structures import LV, MYOCARDIUM, VENTRICLES

_MARGIN_MM, _BLURRED_MARGIN_MM = 8, 24
"""The EM works in a box this far round the outlines; further, for the blurred atlas."""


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
        Files from `build-atlas`, and from `train-prior` or `adapt`, in place of the shipped ones.

    Raises
    ------
    CineError
        Where the image is no short-axis stack of a heart.
    """
    centre = Adaptation.in_files(model)
    draft = drafted(
        cine, centre.for_drafts(settings), atlas=atlas, model=model, keep_outlines=centre.moves_ends, progress=progress
    )
    return centre.applied(*draft, settings)


def drafted(
    cine: Cine,
    settings: Settings,
    *,
    atlas: Path | None = None,
    model: Path | None = None,
    keep_outlines: bool = False,
    progress: Progress = silent,
) -> tuple[Segmentation, Outlines | None]:
    """Do all of `segment` but a centre's adaptation. That needs the outlines."""
    if settings.papillary == "myocardium" and not settings.sets_papillary_apart:
        raise CineError(
            f"The method {settings.method} does not set the papillary muscles apart. Choose learned or atlas."
        )
    found = make_prior(
        cine, settings, atlas=atlas, model=model, keep_outlines=keep_outlines, progress=span(progress, 0, 0.8)
    )
    stack = refined(
        cine, found, settings, lambda labels: valid_anatomy(labels, cine.geometry), span(progress, 0.8, 0.97)
    )
    if not (stack.cropped == LV).any():
        raise no_heart()
    if settings.valve_plane:
        stack = without_right_atrium(stack)
    progress(1, "Segmented")
    return replace(stack, labels=replace(stack.labels, view=View.SHORT_AXIS)), found.outlines


def refined(
    cine: Cine, found: "FoundHeart", settings: Settings, clean: Callable[[Array], Array], progress: Progress = silent
) -> Segmentation:
    """Take any view from its prior to its labels: the EM, the clean-up, and the papillary muscles.

    `clean` makes valid anatomy of that view's (frame, slice, row, column) labels.
    """
    prior, label_set = found.prior, found.prior.label_set
    images = prior.crop(cine.voxels)
    em = settings.em if label_set == VENTRICLES else replace(settings.em, subclasses=subclasses_of(label_set))
    result = classify(
        images, prior.maps, em, cycle=cine.cycle, background=prior.background, trusted=found.trusted, progress=progress
    )
    labels, confidence = label_set.values[result.labels], result.confidence()
    del result  # as large as the labels of the whole image, which come next
    labels = clean(labels) if settings.valid_anatomy else labels
    provenance = Provenance(settings.method, asdict(settings), found.model)
    if settings.papillary == "myocardium" and (
        muscle := cavity_muscle(images, labels * found.trusted[..., None, None])
    ):
        labels[muscle.mask] = MYOCARDIUM
    whole = cine.labelled(prior.uncrop(labels, cine.voxels.shape), label_set)
    return Segmentation(whole, confidence, found.warnings, provenance, cine)


@dataclass(frozen=True, eq=False)
class FoundHeart:
    """A method's finished prior.

    Attributes
    ----------
    trusted
        (frame, slice) False for the images whose prior comes from other images.
    model
        The identity of the file that the prior came from.
    """

    prior: Prior
    trusted: Array
    model: str
    warnings: tuple[QualityWarning, ...]
    outlines: Outlines | None = None


def make_prior(
    cine: Cine,
    settings: Settings,
    *,
    atlas: Path | None = None,
    model: Path | None = None,
    near_pixel: Array | None = None,
    keep_outlines: bool = False,
    progress: Progress = silent,
) -> FoundHeart:
    """Find the heart, and give a method's prior on the cine's grid.

    The work is done in a canonical order of the voxels, so that the way in which a file is stored cannot matter.
    With `near_pixel`, the (row, column) of a point in the LV, the heart is looked for only there.
    """
    check_is_stack(cine)
    order = Reorientation.to_canonical(cine)
    given, cine = cine, order.apply(cine)
    near_mm = None if near_pixel is None else order.apply_to_pixel(near_pixel) * cine.geometry.pixel_mm
    warnings: tuple[QualityWarning, ...] = ()
    registered = settings.prior == "registered"
    if settings.prior == "network":
        networks = PriorModel.load(model)
        priors = learned_priors(cine, networks, passes=settings.augmentation_passes, near_mm=near_mm, progress=progress)
        identity, ed_maps = networks.identity, load_ed_maps(atlas)
    elif model is not None:
        raise CineError(f"The method {settings.method} uses no network. Leave the model out, or choose learned.")
    else:
        loaded = Atlas.load(atlas)
        heart = find_heart(cine, loaded.regressor, near_mm=near_mm, progress=span(progress, 0, 0.8))
        priors = iter([warped_prior(cine, heart, loaded, _BLURRED_MARGIN_MM if registered else _MARGIN_MM)])
        identity, ed_maps, warnings = loaded.identity, loaded.maps[0], heart.warnings
    for candidate in priors:
        outlines = Outlines.of(candidate, cine, order) if keep_outlines else None
        # The atlas is placed by a rough prior, which is always made consistent.
        found = make_consistent(
            cine,
            candidate,
            temporal_smoothing=settings.temporal_smoothing or registered,
            valve_plane=settings.valve_plane or registered,
        )
        presence = candidate.presence if settings.prior == "network" else None
        plausibility = assess(cine, found.prior, ed_maps, presence=presence, poor_fit=bool(warnings))
        if plausibility.is_heart:
            break
    else:
        raise no_heart()
    if registered:
        progress(0.85, "Registering the atlas")
        placed = registered_prior(cine, found.prior, loaded, blur_mm=settings.blur_mm).restored(order)
    stored = Consistent(found.prior.restored(order), order.undo_slices(found.corrupt), order.undo_slices(found.failed))
    defects = image_warnings(stored.prior.crop(given.voxels), largest_class(stored.prior.maps), cine.cycle)
    warnings += (*plausibility.warnings, *defects)
    if registered:
        return FoundHeart(placed, np.ones_like(stored.corrupt), identity, warnings)
    return FoundHeart(stored.prior, ~(stored.corrupt | stored.failed), identity, warnings + stored.warnings, outlines)
