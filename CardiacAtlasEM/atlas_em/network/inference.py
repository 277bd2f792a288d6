"""The learned prior: locate the heart in whole slices, then segment its window on every frame."""

from collections.abc import Iterator

import numpy as np

from atlas_em.network.calibration import calibrated_presence
from atlas_em.network.locating import POSSIBLE_ODDS, Placement, heart_box, placements, predictions
from atlas_em.network.model import PriorModel
from atlas_em.network.session import Session, sessions
from atlas_em.prior import Prior
from atlas_em.probabilities import CERTAIN, as_bytes, rounded
from cardiac_cine.cine import Array, Cine
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress
from cardiac_cine.structures import BACKGROUND

_UNSEEN_ODDS = -10.0
"""Of the slices above the base that the segmenter is not shown."""


def learned_priors(
    cine: Cine, model: PriorModel, *, passes: int, near_mm: Array | None, progress: Progress
) -> Iterator[Prior]:
    """Give a prior for each place where the heart may be, likeliest first. Each costs a pass over all frames."""
    progress(0, "Finding the heart")
    locator, segmenter = sessions(model)
    for placement in placements(cine, locator, segmenter, near_mm):
        yield _prior(cine, placement, segmenter, passes, progress)


def _prior(cine: Cine, placement: Placement, segmenter: Session, passes: int, progress: Progress) -> Prior:
    window, label_set = placement.window, segmenter.network.label_set
    pixel_mm, count = cine.geometry.pixel_mm, len(cine.voxels)
    presence = np.full((*cine.voxels.shape[:2], len(label_set.chambers)), _UNSEEN_ODDS, np.float32)
    tells_presence = segmenter.network.architecture.sees_stack
    slices, heart = list(placement.slices), np.zeros(window.shape, np.uint16)
    found = []
    for frame, prediction in enumerate(predictions(cine, range(count), placement, segmenter, passes)):
        levels = np.array([as_bytes(one) for one in prediction.maps[1:]])
        found.append(levels)
        presence[frame, slices] = calibrated_presence(prediction) if tells_presence else prediction.presence
        for odds, classes in zip(prediction.presence.T, label_set.chambers.values(), strict=True):
            chamber = sum(levels[number - 1, odds > POSSIBLE_ODDS].astype(np.uint16) for number in classes)
            heart = np.maximum(heart, np.max(chamber, 0, initial=0))
        progress(0.1 + 0.85 * (frame + 1) / count, "Running the network")
    box = heart_box(cine, window, heart / CERTAIN)
    onto_image = window.restorer(box, pixel_mm)
    maps = np.zeros((label_set.class_count, *cine.voxels.shape[:2], *onto_image.shape), np.uint8)

    def fill(frame: int) -> None:
        for by_slice, levels in zip(maps[1:, frame], found[frame], strict=True):
            by_slice[slices] = rounded(onto_image(levels))
        maps[BACKGROUND, frame] = (int(CERTAIN) - maps[1:, frame].sum(0, np.int16)).clip(0)

    list(in_threads(fill, range(count)))
    return Prior(maps, box, label_set, presence=presence)
