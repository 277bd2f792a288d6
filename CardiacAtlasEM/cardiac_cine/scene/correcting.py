"""Work out a correction of a result in the scene, on the part of its images round the heart."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from cardiac_cine.cine import Array, Cine
from cardiac_cine.labels.cropped import Cropped, shared_box
from cardiac_cine.scene.result import Result

Correction = Callable[[Result, Cine, Array, Array], tuple[Array, Array]]
"""From a result, and its image, labels and baseline in one box, to new labels and a new baseline in that box."""
_MARGIN_MM = 30
"""No correction looks further than this from the labels."""


@dataclass(frozen=True, eq=False)
class Step:
    """A view's labels and their baseline, before and after a correction."""

    old: Cropped
    old_baseline: Cropped
    new: Cropped
    new_baseline: Cropped


def corrected(result: Result, correct: Correction) -> Step:
    """Give what a correction would make of a result. The scene's labels stay as they are."""
    cine, labels, baseline = result.cine, Cropped.of(result.labels()), result.baseline
    box = shared_box(labels, baseline, round(_MARGIN_MM / min(cine.geometry.pixel_mm)))
    near = replace(cine, voxels=cine.voxels[..., *box], beat_frames=cine.cycle.beat_frames)
    found = correct(result, near, labels.within(box), baseline.within(box))
    return Step(labels, baseline, *(Cropped.in_box(one, box, labels.shape) for one in found))
