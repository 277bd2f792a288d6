"""Apply a correction to a result in the scene, and take it back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from slicer.i18n import tr as _

from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.labels.cropped import Cropped, shared_box
from cardiac_cine.scene import memory, nodes, records
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result

Correction = Callable[[Result, Cine, Array, Array], tuple[Array, Array]]
"""From a result, and its image, labels and baseline in one box, to new labels and a new baseline in that box."""
_MARGIN_MM = 30
"""No correction looks further than this from the labels."""
_UNDO_STEPS = 10
"""For each result. A step keeps four copies of the box round the heart in memory."""


@dataclass(frozen=True, eq=False)
class _Step:
    """A view's labels and their baseline, before and after a correction."""

    sequence: Node
    old: Cropped
    old_baseline: Cropped
    new: Cropped
    new_baseline: Cropped


def apply_correction(views: Sequence[Result], correct: Correction) -> bool:
    """Correct some views of one examination, or none if that fails on one. Return whether the labels changed."""
    if any(len(view.label_set.structures) == 1 for view in views):
        raise CineError(_("That is a result of the level set. Draw the frame there, and follow it."))
    steps = [_corrected(view, correct) for view in views]
    changes = [view.change(step.old, step.new, step.new_baseline) for view, step in zip(views, steps, strict=True)]
    if any(changes):
        main = records.main_result(views[0].sequence)
        memory.remember(main, "history", [*_history(main), steps][-_UNDO_STEPS:])
    return any(changes)


def can_undo(segmentation: Node) -> bool:
    """Return whether a segmentation sequence, its proxy or None has a correction to take back."""
    return bool(_history(segmentation))


def undo(segmentation: Node) -> None:
    """Take back the last correction. What the user has painted since is kept."""
    if not (history := _history(segmentation)):
        raise CineError(_("There is no correction to undo."))
    for step in history.pop():
        Result(step.sequence).change(step.new, step.old, step.old_baseline)


def _history(segmentation: Node) -> list[list[_Step]]:
    """Return the corrections of a result, the latest last. Each has a step for each view that it changed."""
    sequence = nodes.sequence_behind(segmentation)
    return (sequence and memory.recall(records.main_result(sequence), "history")) or []


def _corrected(result: Result, correct: Correction) -> _Step:
    """Work a correction out in the box round the heart. The scene's labels stay as they are."""
    cine, labels, baseline = result.cine, Cropped.of(result.labels()), result.baseline
    box = shared_box(labels, baseline, round(_MARGIN_MM / min(cine.geometry.pixel_mm)))
    near = replace(cine, voxels=cine.voxels[..., *box], beat_frames=cine.cycle.beat_frames)
    found = correct(result, near, labels.within(box), baseline.within(box))
    return _Step(result.sequence, labels, baseline, *(Cropped.in_box(one, box, labels.shape) for one in found))
