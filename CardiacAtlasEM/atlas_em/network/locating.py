"""Find where the heart may be, at any size, and give the segmenter's window round each such place."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from atlas_em.network.inputs import NetworkInput
from atlas_em.network.session import Prediction, Session
from atlas_em.postprocess.topology import valid_anatomy
from atlas_em.postprocess.valve_plane import ventricle_slices, without_blanks
from cardiac_cine.cine import Array, Cine
from cardiac_cine.cycle import FEWEST_CYCLE_FRAMES, Cycle
from cardiac_cine.imaging.masks import Box, bounding_box, largest_class, whole_image
from cardiac_cine.imaging.reorientation import in_memory_order
from cardiac_cine.imaging.window import Window
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium, polarity_of
from cardiac_cine.motion.phases import Contraction, distant_frames
from cardiac_cine.parallel import in_threads
from cardiac_cine.structures import LV, MYOCARDIUM, RV

_MARGIN_PIXELS = 5
"""Of the prior's box round the heart, in the segmenter's pixels."""
_PEAKS_A_SCALE = 2
_UNCONVINCING_TRIES = 2
_CONVINCING, _HOPELESS = 0.9, 0.75
"""Limits of a placement's sureness. The hearts of ACDC reach 0.9 or more."""
POSSIBLE_ODDS = -1.0
"""Near ED, a slice with at least these log-odds may yet be taken into a ventricle by the valve plane."""
_BLUR_PIXELS = 4
"""The locator's ventricles span some 20 to 60 pixels. This blur merges a cavity with its wall."""
_LEAST_DEPTH_PIXELS = 0.25
"""The least depth, through the stack, of cavity and wall together that is worth a look."""
_NEAR_POINT_PIXELS = 7.5
_PART_SHARE = 0.12
"""The LV's projection ends where it falls below this share of its peak."""
_RV_REACH = 2.6
"""The RV lies within this many of the LV's radii from its centre."""
_ED_CAVITY_SHARE = 0.87
"""A frame counts as ED if the locator's rough cavity is this share of the largest."""
_FEWEST_FRAMES_TO_MIRROR_ALTERNATELY = 16
_MOST_LOOKS = 3
_SETTLED_SHARE = 0.04
"""A window has settled once a look changes its pixel size by less than this, and moves it by less of its side."""


@dataclass(frozen=True)
class Placement:
    """How a stack is shown to a network.

    Attributes
    ----------
    slices
        The slices that are shown, from base to apex where that is known.
    polarity
        -1 where the grey scale is inverted first.
    sureness
        The segmenter's mean probability of its own labels within the epicardium, on one frame.
    """

    window: Window
    slices: tuple[int, ...]
    polarity: int = 1
    sureness: float = 0.0


def predictions(
    cine: Cine, frames: Sequence[int], placement: Placement, session: Session, passes: int = 1
) -> Iterator[Prediction]:
    """Run a network on some frames. Each prediction holds the placement's slices, in the placement's order.

    With two `passes`, each frame is shown as it is and mirrored. With many frames a beat it is enough to mirror every
    second one, since the smoothing in time then averages the two.
    """
    alternates = len(frames) >= FEWEST_CYCLE_FRAMES and cine.cycle.beat_frames >= _FEWEST_FRAMES_TO_MIRROR_ALTERNATELY
    window, slices = placement.window, list(placement.slices)
    into_window = window.sampler(cine.voxels.shape, cine.geometry.pixel_mm)
    step = session.network.input.slice_step(cine.geometry.slice_mm, window.pixel_mm)

    def predict(frame: int) -> Prediction:
        voxels = cine.voxels[frame]
        stored = in_memory_order(voxels)
        black = np.float32(stored.min() if placement.polarity > 0 else stored.max())
        images = (into_window(voxels)[slices] - black * into_window.coverage) * np.float32(placement.polarity)
        mirrorings = (False,) if passes == 1 else (frame % 2 == 1,) if alternates else (False, True)
        return session.predict(images, step, mirrorings)

    return in_threads(predict, frames)


def heart_box(cine: Cine, window: Window, heart: Array) -> Box:
    """Give the box of a cine round the (row, column) probabilities of the heart in a window."""
    pixel_mm = cine.geometry.pixel_mm
    on_image = window.restorer(whole_image(cine.voxels.shape), pixel_mm)(heart)
    return bounding_box(on_image > 0.5, round(_MARGIN_PIXELS * window.pixel_mm / min(pixel_mm)))


def placements(cine: Cine, locator: Session, segmenter: Session, near_mm: Array | None) -> Iterator[Placement]:
    """Give the placements that may show the heart. A convincing one comes at once; the others wait, and are ranked."""
    waiting = []
    for frame, start in _starts(cine, locator, segmenter.network.input, near_mm):
        placement = _refined(cine, frame, start, segmenter)
        if placement.sureness >= _CONVINCING:
            yield placement
        elif placement.sureness >= _HOPELESS:
            waiting.append(placement)
    yield from sorted(waiting, key=lambda placement: -placement.sureness)[:_UNCONVINCING_TRIES]


def _starts(
    cine: Cine, locator: Session, segmenter_input: NetworkInput, near_mm: Array | None
) -> Iterator[tuple[int, Placement]]:
    """Give a rough placement, and a frame near ED, wherever the locator sees cavity and wall pile up in the stack.

    Gated cines start at ED. The first frame is preferred, so that cutting a cine short does not move its window.
    """
    frames, slices = sorted({0, *distant_frames(cine)}), tuple(range(cine.voxels.shape[1]))
    for whole in locator.network.input.search_windows(cine.voxels.shape, cine.geometry.pixel_mm):
        frame, projections, left = _at_ed(cine, frames, Placement(whole, slices), locator)
        point = None if near_mm is None else np.linalg.solve(whole.to_mm, [*near_mm, 1])[:2]
        for lv, rv in _ventricles(projections, point):
            areas = left[:, lv > 0].sum(1)
            window = segmenter_input.heart_window(lv, rv, whole.to_mm)
            yield frame, Placement(window, slices[:: apex_direction(np.rint(areas), cine.geometry)])


def _at_ed(cine: Cine, frames: list[int], placement: Placement, locator: Session) -> tuple[int, Array, Array]:
    """Run the locator on some frames, and choose the one nearest ED.

    Returns
    -------
    That frame; each class's (class, row, column) depth through the stack, in pixels; and the (slice, row, column)
    probability of the LV with its wall.
    """
    found = [one.maps for one in predictions(cine, frames, placement, locator)]
    cavities = np.array([maps[LV].sum() for maps in found])
    chosen = 0 if cavities[0] >= _ED_CAVITY_SHARE * cavities.max() else int(cavities.argmax())
    maps = found[chosen]
    return frames[chosen], maps.sum(1) * cine.geometry.slice_mm / placement.window.pixel_mm, maps[LV] + maps[MYOCARDIUM]


def _ventricles(projections: Array, point: Array | None) -> Iterator[tuple[Array, Array]]:
    """Give the (row, column) projections of the LV and the RV at each peak of (class, row, column) depths."""
    cavity, wall = ndimage.gaussian_filter(projections[[LV, MYOCARDIUM]], _BLUR_PIXELS, mode="constant", axes=(1, 2))
    depth, pixels = np.sqrt(cavity * wall), np.indices(cavity.shape)
    if point is not None:
        depth[np.hypot(*(pixels - point[:, None, None])) > _NEAR_POINT_PIXELS] = 0
    left = projections[LV] + projections[MYOCARDIUM]
    for _ in range(_PEAKS_A_SCALE):
        peak = np.unravel_index(depth.argmax(), depth.shape)
        if depth[peak] < _LEAST_DEPTH_PIXELS:
            return
        parts = ndimage.label(left >= _PART_SHARE * left[peak])[0]
        own = parts == parts[peak]
        near = np.hypot(*(pixels - np.argwhere(own).mean(0)[:, None, None])) < _RV_REACH * np.sqrt(own.sum() / np.pi)
        depth[ndimage.binary_dilation(own, iterations=_BLUR_PIXELS)] = 0
        yield np.maximum(left, 1e-9) * own, projections[RV] * near


def _refined(cine: Cine, frame: int, placement: Placement, segmenter: Session) -> Placement:
    """Let the segmenter's own result on one frame set its placement, until that stops changing.

    The locator may take a stomach or a vessel for a ventricle, and its sizes are rough.
    """
    for look in range(_MOST_LOOKS):
        old, (placement, dark_blood) = placement, _look(cine, frame, placement, segmenter)
        if dark_blood and not look:  # the network knows bright blood best, so try the negative too
            other = _look(cine, frame, replace(old, polarity=-1), segmenter)[0]
            placement = max(placement, other, key=lambda one: one.sureness)
        moved = placement.window.change_from(old.window)
        if not placement.sureness or (moved < _SETTLED_SHARE and placement.slices == old.slices):
            break
    return placement


def _look(cine: Cine, frame: int, placement: Placement, segmenter: Session) -> tuple[Placement, bool]:
    """Segment one frame. Give the placement that its result calls for, and whether blood is darker than the wall.

    Slices that lie plainly above the base are dropped, so that it does not matter how far a stack runs on.
    """
    found, slices = next(predictions(cine, [frame], placement, segmenter)), np.array(placement.slices)
    labels = valid_anatomy(largest_class(found.maps)[None])[0]
    alone = Contraction.of(np.ones(1), Cycle(1, math.inf))
    presence = without_blanks(found.presence, cine.voxels[frame, slices])
    has_lv, has_rv = (ventricle_slices(odds[None], alone)[0, :, None, None] for odds in presence.T)
    left, right = inside_epicardium(labels) & has_lv, (labels == RV) & has_rv
    cavity = left & (labels == LV)
    if not (cavity.any() and (left & ~cavity).any()):
        return replace(placement, sureness=0), False
    areas = np.bincount(slices, (left | right).sum((1, 2)), cine.voxels.shape[1])
    order = np.argsort(slices * apex_direction(areas, cine.geometry))
    possible = presence[order].max(1) > POSSIBLE_ODDS
    basal = int((has_lv | has_rv)[order].argmax())
    while basal and possible[basal - 1]:
        basal -= 1
    window = segmenter.network.input.heart_window(left.sum(0), right.sum(0), placement.window.to_mm)
    sureness = float(found.maps.max(0)[left].mean())
    images = placement.window.sample(cine.voxels[frame], cine.geometry.pixel_mm)[slices]
    dark_blood = polarity_of(images, labels * left) < 0
    return Placement(window, tuple(slices[order][basal:].tolist()), placement.polarity, sureness), dark_blood
