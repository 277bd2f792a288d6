"""Segment a whole examination: the short-axis stack, and the long-axis views that are found beside it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from atlas_em.adaptation.draft import Outlines
from atlas_em.adaptation.model import Adaptation
from atlas_em.atlas.model import Atlas
from atlas_em.long_axis.choosing import long_axis_views
from atlas_em.network.model import PriorModel
from atlas_em.network.session import Session, sessions
from atlas_em.pipeline import drafted
from atlas_em.postprocess.annulus import within_annuli
from atlas_em.settings import DEFAULT_METHOD, METHODS, Settings
from cardiac_cine.cine import Cine, Examination
from cardiac_cine.errors import CineError, no_view
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.structures import FOUR_CHAMBER

_SHORT_AXIS_SHARE = 0.8
"""Of the time, for the progress bar."""


@dataclass(frozen=True)
class ExaminationMethod:
    """`segment_examination` with its settings and files chosen, as the commands and `workflow.batch` take it."""

    settings: Settings
    atlas: Path | None = None
    model: Path | None = None
    long_axis_model: Path | None = None

    def __call__(self, examination: Examination, progress: Progress) -> ExaminationResult:
        """Segment an examination."""
        files = {"atlas": self.atlas, "model": self.model, "long_axis_model": self.long_axis_model}
        return segment_examination(examination, self.settings, **files, progress=progress)

    def prepare(self) -> None:
        """Load the short axis's networks, which are then kept."""
        if self.settings.prior == "network":
            sessions(PriorModel.load(self.model))

    def fingerprint(self) -> str:
        """Give text that changes with the settings or the files. Refuse a missing file or package."""
        if self.settings.prior != "network":
            return repr((self.settings, Atlas.load(self.atlas).identity))
        model = PriorModel.load(self.model)
        Session(model.locator)  # refuses here, once, if onnxruntime is missing
        long_axis_model = Adaptation.in_files(self.model, self.long_axis_model).long_axis_model
        return repr((self.settings, model.identity, PriorModel.load(long_axis_model, FOUR_CHAMBER).identity))


def segment_examination(
    examination: Examination,
    settings: Settings = METHODS[DEFAULT_METHOD],
    *,
    atlas: Path | None = None,
    model: Path | None = None,
    long_axis_model: Path | None = None,
    progress: Progress = silent,
) -> ExaminationResult:
    """Label the chambers of the short-axis stack, and of each long-axis view that is found.

    The stack's ventricles end at the valves that those views show.

    Parameters
    ----------
    atlas, model, long_axis_model
        Files from `build-atlas`, `train-prior` and `train-prior --view 4ch`, in place of the shipped ones. A `model`
        from `adapt` also serves the long-axis views that it was adapted to.
    """
    centre = Adaptation.in_files(model, long_axis_model)
    found, outlines = drafted_examination(
        examination,
        centre.for_drafts(settings),
        atlas=atlas,
        model=model,
        long_axis_model=centre.long_axis_model,
        keep_outlines=centre.moves_ends,
        progress=progress,
    )
    return replace(found, views=tuple(centre.applied(view, outlines, settings) for view in found.views))


def drafted_examination(
    examination: Examination,
    settings: Settings,
    *,
    atlas: Path | None = None,
    model: Path | None,
    long_axis_model: Path | None,
    keep_outlines: bool,
    progress: Progress,
) -> tuple[ExaminationResult, Outlines | None]:
    """Do all of `segment_examination` but a centre's adaptation. That needs the stack's outlines."""
    outlines = None

    def short_axis(cine: Cine, progress: Progress) -> tuple[Segmentation, Cine]:
        nonlocal outlines
        stack, outlines = drafted(
            cine, settings, atlas=atlas, model=model, keep_outlines=keep_outlines, progress=progress
        )
        return stack, stack.labels

    obstacle = "" if settings.prior == "network" else "Long-axis views are segmented only by the method learned."
    found = segment_views(
        examination, short_axis, settings, model=long_axis_model, obstacle=obstacle, progress=progress
    )
    stack, *long_axis = found.views
    if not (settings.valve_plane and stack.is_stack):
        return found, outlines
    return replace(found, views=(within_annuli(stack, long_axis), *long_axis)), outlines


def segment_views(
    examination: Examination,
    short_axis: Callable[[Cine, Progress], tuple[Segmentation, Cine | None]],
    settings: Settings,
    *,
    model: Path | None = None,
    refine: Callable[[Segmentation], Segmentation] = lambda view: view,
    obstacle: str = "",
    progress: Progress = silent,
) -> ExaminationResult:
    """Take an examination through its views in turn, for either module. A long-axis view that fails gives a note.

    Parameters
    ----------
    short_axis
        Gives a stack's result, and the labels of its ventricles, which tell where the long-axis views must lie.
    settings, model
        With these the chambers of the long-axis views are labelled.
    refine
        Makes a long-axis view's result from its chambers.
    obstacle
        Why the method cannot segment a long-axis view, or "" if it can.
    """
    stack, ventricles, has_slices = None, None, any(cine.voxels.shape[1] == 1 for cine in examination.all)
    if examination.main.voxels.shape[1] > 1:
        goes_on = has_slices and not obstacle
        stack, ventricles = short_axis(examination.main, span(progress, 0, _SHORT_AXIS_SHARE if goes_on else 1))
        if not goes_on:
            reasons = {cine.series: obstacle for cine in examination.all[1:]}
            return ExaminationResult((stack,), (obstacle,) if has_slices else ()).accounting_for(examination, reasons)
    elif obstacle:
        raise CineError(f"The image is a single slice. {obstacle} Choose that, or give the short-axis stack.")
    progress(_SHORT_AXIS_SHARE if stack else 0, "Segmenting the long axis")
    found = long_axis_views(examination, ventricles, settings, model, refine)
    if not (stack or found.views):
        raise CineError(" ".join(found.notes)) if examination.main.view.is_long_axis else no_view(found.notes)
    views = (stack, *found.views) if stack else tuple(found.views)
    return ExaminationResult(views, tuple(found.notes)).accounting_for(examination, found.reasons)
