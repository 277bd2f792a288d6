"""Segment a whole examination: the short-axis stack, and the long-axis views that are found beside it."""

from dataclasses import dataclass, replace
from pathlib import Path

from atlas_em.atlas.model import Atlas
from atlas_em.long_axis.chambers import segment_view
from atlas_em.long_axis.locating import LEAST_SURENESS, Sighting, find_chambers
from atlas_em.long_axis.views import choose_views, doubts_about
from atlas_em.network.model import PriorModel
from atlas_em.network.session import Session, sessions
from atlas_em.pipeline import segment
from atlas_em.settings import DEFAULT_METHOD, METHODS, Settings
from cardiac_cine.cine import CHAMBERS, Cine, Examination, Segmentation
from cardiac_cine.errors import CineError, no_view
from cardiac_cine.labels.structures import FOUR_CHAMBER
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress, silent, span

_SHORT_AXIS_SHARE = 0.8
"""Of the time, for the progress bar."""


@dataclass(frozen=True)
class ExaminationMethod:
    """`segment_examination` with its settings and files chosen, as the commands and `workflow.batch` take it."""

    settings: Settings
    atlas: Path | None = None
    model: Path | None = None
    long_axis_model: Path | None = None

    def __call__(self, examination: Examination, progress: Progress) -> Segmentation:
        """Segment an examination."""
        files = {"atlas": self.atlas, "model": self.model, "long_axis_model": self.long_axis_model}
        return segment_examination(examination, self.settings, **files, progress=progress)

    def fingerprint(self) -> str:
        """Give text that changes with the settings or the files. Refuse a missing file or package."""
        if self.settings.prior != "network":
            return repr((self.settings, Atlas.load(self.atlas).identity))
        model = PriorModel.load(self.model)
        Session(model.locator)  # refuses here, once, if onnxruntime is missing
        return repr((self.settings, model.identity, PriorModel.load(self.long_axis_model, FOUR_CHAMBER).identity))


def segment_examination(
    examination: Examination,
    settings: Settings = METHODS[DEFAULT_METHOD],
    *,
    atlas: Path | None = None,
    model: Path | None = None,
    long_axis_model: Path | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Give the short axis's result with those of the long-axis views as its `others`; or these alone.

    If a long-axis view fails, the short axis's result stands, with a note.
    """
    main, stack = examination.main, None
    if main.voxels.shape[1] > 1:
        within = span(progress, 0, _SHORT_AXIS_SHARE if examination.candidates else 1)
        stack = segment(main, settings, atlas=atlas, model=model, progress=within)
        if not examination.candidates:
            return stack
    if settings.prior != "network":
        cause = "Long-axis views are segmented only by the method learned."
        if stack is None:
            raise CineError(f"The image is a single slice. {cause} Choose that, or give the short-axis stack.")
        return replace(stack, notes=(cause,))
    progress(_SHORT_AXIS_SHARE if stack else 0, "Segmenting the long axis")
    views, notes = long_axis_views(examination, stack.labels if stack else None, settings, long_axis_model)
    if not (stack or views):
        raise no_view(notes)
    first, *others = [stack, *views] if stack else views
    about = {"long_axis_model": views[0].provenance["model"]} if stack and views else {}
    return replace(first, others=tuple(others), notes=tuple(notes), provenance=first.provenance | about)


def long_axis_views(
    examination: Examination, stack: Cine | None, settings: Settings, model: Path | None = None
) -> tuple[list[Segmentation], list[str]]:
    """Find and segment the long-axis views. `stack` is the short axis's labels. Also say what was not found."""
    networks = PriorModel.load(model, FOUR_CHAMBER)
    locator, segmenter = sessions(networks)
    if (named := examination.main).view.is_long_axis:
        sighting = find_chambers(named, locator, segmenter)
        if sighting is None or sighting.sureness < LEAST_SURENESS:
            raise CineError(f"No LV with its atrium was found. Check that the image is a {named.view.words} view.")
        found = segment_view(named, sighting, segmenter, settings, networks.identity)
        return [replace(found, warnings=doubts_about(named, sighting) + found.warnings)], []
    if not examination.candidates:
        return [], ["The image is a single slice, and nothing says which view it is."]
    chosen = choose_views(examination.candidates, stack, locator, segmenter)

    def attempt(choice: tuple[Cine, Sighting]) -> Segmentation | str:
        try:
            return segment_view(*choice, segmenter, settings, networks.identity)
        except CineError as error:
            return str(error)

    outcomes = list(in_threads(attempt, chosen))
    missing = " or ".join(view.words for view in CHAMBERS if view not in {cine.view for cine, _ in chosen})
    notes = [f"None of the single-slice cines was recognised as a {missing} view."] if missing else []
    return [one for one in outcomes if not isinstance(one, str)], notes + [o for o in outcomes if isinstance(o, str)]
