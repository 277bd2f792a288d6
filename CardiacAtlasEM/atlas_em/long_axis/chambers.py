"""Label one long-axis view, and place its hinges: prior, EM, anatomy, valves."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from atlas_em.long_axis.hinges import placed_hinges
from atlas_em.long_axis.inference import view_prior
from atlas_em.long_axis.locating import Sighting
from atlas_em.network.session import Session
from atlas_em.pipeline import FoundHeart, refined
from atlas_em.postprocess.consistency import corrupt_frames_warning
from atlas_em.postprocess.topology import one_solid_part
from atlas_em.settings import Settings
from cardiac_cine.cine import Array, Cine, View
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.imaging.masks import bounding_box, grown
from cardiac_cine.imaging.plane import PixelSize
from cardiac_cine.labels.hinges import Hinges
from cardiac_cine.labels.valves import MITRAL, TRICUSPID, closed_at_valves
from cardiac_cine.measuring.images import still_slices
from cardiac_cine.motion.smoothing import outliers, smoothed
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import BACKGROUND, LA, LV, MYOCARDIUM, RA, RV

_STIFFNESS = 0.4
"""Of the smoothing in time. It is more than on the short axis, where a volume is the sum of many slices' errors."""
_LEAST_PROBABILITY = 1e-4
_VEIN_SHARE = 0.56
"""What is narrower than this share of the left atrium's own width is a vein or the appendage."""
_ATRIUM_MARGIN_PIXELS = 8
"""The search for veins takes in this much of the LV."""
_SLIVER_PIXELS = 4
"""A strip of left atrium that is thinner than this, in the segmenter's pixels, is none: about 6 mm in an adult."""
_LEAST_SURENESS_WITHOUT_WARNING = 0.85


def segment_view(cine: Cine, sighting: Sighting, segmenter: Session, settings: Settings, model: str) -> Segmentation:
    """Label a cine whose `view` is known, in the window that was found for it, and place its hinges.

    Each chamber ends on the line between its valve's hinges. Without a tricuspid valve there is no right atrium.
    `model` is the identity of the segmenter's file.
    """
    pixel_mm, words = cine.geometry.pixel_mm, cine.view.words
    if "myocardium" not in segmenter.network.label_set.keys:  # without a wall, there is no muscle to add to
        settings = replace(settings, papillary="cavity")
    prior, landmarks = view_prior(cine, sighting, segmenter, settings.augmentation_passes)
    images, maps, corrupt = prior.crop(cine.voxels), prior.maps, np.zeros((len(cine.voxels), 1), bool)
    if settings.temporal_smoothing:
        corrupt = outliers(images, cine.cycle)
        maps = np.array([smoothed(one, cine.cycle, _STIFFNESS, corrupt) for one in maps])
    maps = maps.clip(_LEAST_PROBABILITY)
    heart = FoundHeart(replace(prior, maps=maps / maps.sum(0)), ~corrupt, model, _warnings(cine, sighting, corrupt))
    sliver_pixels = _SLIVER_PIXELS * sighting.window.pixel_mm / max(pixel_mm)
    found = refined(cine, heart, settings, lambda labels: _valid_anatomy(labels, pixel_mm, sliver_pixels))
    labels = found.labels.voxels
    cavity = prior.crop(labels[0]) == LV
    if cine.cycle.is_film and cavity.any() and any(still_slices(images, cavity, np.arange(1))):
        raise CineError(f"The heart does not beat in the {words} view, as after a missed trigger.")
    hinges = placed_hinges(landmarks, found.labels, corrupt[:, 0], smooth=settings.temporal_smoothing)
    if np.isnan(hinges[:, MITRAL]).any() or not all(found.sizes[key].all() for key in ("lv", "la")):
        raise CineError(f"The LV and the left atrium were not found on every frame of the {words} view.")
    if cine.view is View.FOUR_CHAMBER:
        labels[(labels == RA) & np.isnan(hinges[:, TRICUSPID, :1, None, None])] = BACKGROUND
    closed = replace(found.labels, voxels=closed_at_valves(labels, hinges, pixel_mm, cine.view))
    return replace(found, labels=closed, confidence=None, hinges=Hinges.found(hinges))


def _warnings(cine: Cine, sighting: Sighting, corrupt: Array) -> tuple[QualityWarning, ...]:
    warnings = [replace(corrupt_frames_warning(corrupt), view=cine.view)] if corrupt.any() else []
    if sighting.sureness < _LEAST_SURENESS_WITHOUT_WARNING:
        message = f"The network's confidence is only {sighting.sureness:.2f}. Check the contours, and the view."
        warnings.append(QualityWarning("confidence", message, 0, view=cine.view))
    return tuple(warnings)


def _valid_anatomy(labels: Array, pixel_mm: PixelSize, sliver_pixels: float) -> Array:
    """Clean (frame, 1, row, column) labels in place, and give them: whole chambers, and an atrium without its veins."""
    _keep_main_parts(labels[:, 0])
    # What is a vein on most of its frames is one on all, or the atrium's volume would leap.
    veins = np.array([_veins(image, pixel_mm) for image in labels[:, 0]])
    labels[(labels == LA) & (2 * veins.sum(0) > (labels == LA).sum(0))] = BACKGROUND
    _drop_slivers(labels[:, 0], sliver_pixels)
    return labels


def _keep_main_parts(labels: Array) -> None:
    """Leave, in (frame, row, column) labels, one solid part of each chamber, and only the wall that touches the LV."""
    for value in (RA, RV, LA, LV):
        kept = one_solid_part(labels == value)
        labels[labels == value] = BACKGROUND
        labels[kept] = value
    left = one_solid_part((labels == LV) | (labels == MYOCARDIUM))
    labels[labels == MYOCARDIUM] = BACKGROUND
    labels[left & (labels != LV)] = MYOCARDIUM


def _drop_slivers(labels: Array, width_pixels: float) -> None:
    """Take away, in (frame, row, column) labels, the thin strips of left atrium that are left beside a vein."""
    steps = max(1, round(width_pixels / 2))
    core = ~grown((labels != LA) & (labels != LV), steps)
    labels[(labels == LA) & ~grown(core, steps + 1)] = BACKGROUND


def _veins(image: Array, pixel_mm: PixelSize) -> Array:
    """Give the narrow parts of the left atrium on one frame: the pulmonary veins and the appendage."""
    veins = image == LA
    if veins.any():
        box = bounding_box(veins, _ATRIUM_MARGIN_PIXELS)
        # The LV is counted in, so that the atrium keeps its corners at the valve.
        depth = ndimage.distance_transform_edt(np.pad(veins[box] | (image[box] == LV), 1), pixel_mm)[1:-1, 1:-1]
        radius = _VEIN_SHARE * depth[veins[box]].max()
        veins[box] &= ndimage.distance_transform_edt(depth < radius, pixel_mm) > radius + min(pixel_mm) / 2
    return veins
