"""The level set on a whole examination: the short axis, the long-axis views, or a drawing in any one cine."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from atlas_em.examination import ExaminationMethod, long_axis_views
from atlas_em.long_axis.locating import LEAST_SURENESS, find_chambers
from atlas_em.network.model import PriorModel
from atlas_em.network.session import sessions
from atlas_em.settings import METHODS
from cardiac_cine.cine import CHAMBERS, Cine, Examination, Segmentation
from cardiac_cine.errors import CineError, no_view
from cardiac_cine.imaging.plane import pixel_points
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.structures import EPICARDIUM, FOUR_CHAMBER
from cardiac_cine.labels.values import chamber_labels
from cardiac_cine.progress import Progress, silent, span
from epicardial_levelset.initialisation.starts import start_settings
from epicardial_levelset.long_axis import find_epicardium, long_axis_settings
from epicardial_levelset.model import Model
from epicardial_levelset.pipeline import follow, result_of, segment_with_start
from epicardial_levelset.settings import Settings

_SHORT_AXIS_SHARE = 0.5
"""Of the time, for the progress bar."""


@dataclass(frozen=True, eq=False)
class EpicardiumMethod:
    """Settings, a model and a start, as the commands and `workflow.batch` take them.

    Attributes
    ----------
    start
        As for `pipeline.segment`. For a long-axis view it may be labels of the LV's cavity and the left atrium.
    drawn, structure
        A drawing to follow, and its name. Without a name it is an epicardium, unless it plainly is an atrium.
    """

    settings: Settings
    model: Model
    start: Cine | tuple[float, float] | None = None
    drawn: Cine | None = None
    structure: str | None = None

    def __call__(self, examination: Examination, progress: Progress = silent) -> Segmentation:
        """Segment an examination. Its long-axis views come along where the start is automatic."""
        main = examination.main
        if self.drawn:
            cine = _cine_under(self.drawn, examination)
            structure = self.structure or _structure_drawn(cine, self.drawn)
            return follow(cine, self.drawn, self.settings, model=self.model, structure=structure, progress=progress)
        is_stack = main.voxels.shape[1] > 1
        if not is_stack and (self.start is None or main.view.is_long_axis):
            return self._with_long_axis(None, None, examination)
        cine = _cine_under(self.start, examination) if isinstance(self.start, Cine) else main
        has_others = bool(is_stack and examination.candidates and self.start is None)
        goes_on = has_others and self.settings.network and self.model.region == "lv"
        within = span(progress, 0, _SHORT_AXIS_SHARE if goes_on else 1)
        stack, ventricles = segment_with_start(cine, self.settings, self.model, self.start, within)
        if goes_on:
            return self._with_long_axis(stack, ventricles, examination)
        note = "Long-axis views come along only with the method learned and the region lv."
        return replace(stack, notes=(note,)) if has_others else stack

    def fingerprint(self) -> str:
        """Give text that changes with the settings or the models. Refuse a missing package."""
        with start_settings(network=self.settings.network) as start:
            return repr((self.settings, self.model.identity, ExaminationMethod(start).fingerprint()))

    def _with_long_axis(
        self, stack: Segmentation | None, ventricles: Cine | None, examination: Examination
    ) -> Segmentation:
        main = examination.main
        if self.model.region != "lv" or isinstance(self.start, tuple):
            raise CineError("In a long-axis view, the level set finds only the LV, by itself or from its cavity.")
        notes: list[str]
        if self.start:
            given = chamber_labels(onto_grid(self.start, main).voxels, CHAMBERS[main.view])
            if len(given) != len(main.voxels):
                raise CineError(f"The segmentation has {len(given)} frames and the image {len(main.voxels)}.")
            chambers, notes = [Segmentation(main.labelled(given, CHAMBERS[main.view]), image=main)], []
        else:
            chambers, notes = long_axis_views(examination, ventricles, METHODS["learned"])
        about = {"region": "lv", "start": "segmentation" if self.start else "automatic", "model": self.model.identity}
        found = [stack] if stack else []
        for view in chambers:
            assert view.image
            dynamics = self.settings.dynamics and view.image.cycle.is_film
            settings = long_axis_settings(replace(self.settings, dynamics=dynamics))
            found.append(
                result_of(
                    view.image, find_epicardium(view, ventricles, settings, self.model), settings, view.warnings, about
                )
            )
        if not found:
            raise no_view(notes)
        return replace(found[0], others=tuple(found[1:]), notes=tuple(notes))


def _cine_under(labels: Cine, examination: Examination) -> Cine:
    """Give the cine that some labels were drawn on. If there is none, the main one will say why they do not fit it."""
    for cine in examination.all:
        with suppress(CineError):  # they lie elsewhere
            if onto_grid(labels, cine).voxels.shape == cine.voxels.shape:
                return cine
    return examination.main


def _structure_drawn(cine: Cine, drawn: Cine) -> str:
    """Tell an atrium by the long-axis network: the drawing holds its middle, and not that of the LV."""
    if cine.voxels.shape[1] > 1 or len(drawn.voxels) != len(cine.voxels):
        return EPICARDIUM
    masks = onto_grid(drawn, cine).voxels[:, 0] > 0
    frame = int(masks.any((1, 2)).argmax())
    with suppress(CineError):  # onnxruntime is missing
        one_frame = replace(cine, voxels=cine.voxels[frame, None])
        sighting = find_chambers(one_frame, *sessions(PriorModel.load(None, FOUR_CHAMBER)))
        if sighting and sighting.sureness >= LEAST_SURENESS and masks.any():
            points = pixel_points(masks.shape, cine.geometry.pixel_mm)[masks[frame]]
            holds = np.abs(points[:, None] - sighting.centres).min(0) < max(cine.geometry.pixel_mm)
            return {(False, True, False): "la", (False, False, True): "ra"}.get(tuple(holds.tolist()), EPICARDIUM)
    return EPICARDIUM
