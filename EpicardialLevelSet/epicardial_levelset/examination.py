"""The level set on a whole examination: the short axis, the long-axis views, or a drawing in any one cine."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from atlas_em.examination import ExaminationMethod, segment_views
from atlas_em.long_axis.locating import LEAST_SURENESS, find_chambers
from atlas_em.network.model import PriorModel
from atlas_em.network.session import sessions
from atlas_em.settings import METHODS
from cardiac_cine.cine import CHAMBERS, Cine, Examination
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.plane import pixel_points
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.values import chamber_labels
from cardiac_cine.progress import Progress, silent
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.structures import EPICARDIUM, FOUR_CHAMBER
from cardiac_cine.workflow.label_files import cine_under, on_image
from epicardial_levelset.initialisation.starts import start_settings
from epicardial_levelset.long_axis import find_epicardium, long_axis_settings
from epicardial_levelset.model import Model
from epicardial_levelset.pipeline import follow, result_of, segment_with_start
from epicardial_levelset.settings import Settings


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

    def __call__(self, examination: Examination, progress: Progress = silent) -> ExaminationResult:
        """Segment an examination. Its long-axis views come along where the start is automatic."""
        main, is_lv = examination.main, self.model.region == "lv"
        if self.drawn:
            cine = cine_under(self.drawn, examination.all) or main  # which will say why the drawing does not fit it
            structure = self.structure or _structure_drawn(cine, self.drawn)
            found = follow(cine, self.drawn, self.settings, model=self.model, structure=structure, progress=progress)
            return ExaminationResult((found,))
        is_stack = main.voxels.shape[1] > 1
        if not is_stack and (self.start is None or main.view.is_long_axis):
            if not is_lv or isinstance(self.start, tuple):
                raise CineError("In a long-axis view, the level set finds only the LV, by itself or from its cavity.")
            if self.start:
                return ExaminationResult((self._long_axis(_given_chambers(self.start, main)),))
        elif self.start is not None:
            under = cine_under(self.start, examination.all) if isinstance(self.start, Cine) else None
            return ExaminationResult((self._short_axis(under or main, progress)[0],))
        can_go_on = not is_stack or (self.settings.network and is_lv)
        obstacle = "" if can_go_on else "Long-axis views come along only with the method learned and the region lv."
        return segment_views(
            examination,
            self._short_axis,
            METHODS["learned"],
            refine=self._long_axis,
            obstacle=obstacle,
            progress=progress,
        )

    def fingerprint(self) -> str:
        """Give text that changes with the settings or the models. Refuse a missing package."""
        with start_settings(network=self.settings.network) as start:
            return repr((self.settings, self.model.identity, ExaminationMethod(start).fingerprint()))

    def _short_axis(self, cine: Cine, progress: Progress) -> tuple[Segmentation, Cine | None]:
        return segment_with_start(cine, self.settings, self.model, self.start, progress)

    def _long_axis(self, chambers: Segmentation) -> Segmentation:
        """Give the epicardium round a long-axis view's LV."""
        assert chambers.image
        dynamics = self.settings.dynamics and chambers.image.cycle.is_film
        settings = long_axis_settings(replace(self.settings, dynamics=dynamics))
        mask = find_epicardium(chambers, settings, self.model)
        start = "segmentation" if self.start else "automatic"
        return result_of(chambers.image, mask, settings, self.model, start, chambers.warnings)


def _given_chambers(labels: Cine, cine: Cine) -> Segmentation:
    """Give a user's labels of the chambers in a long-axis view, on its cine."""
    label_set = CHAMBERS[cine.view]
    voxels = chamber_labels(on_image(labels, cine).voxels, label_set)
    return Segmentation(cine.labelled(voxels, label_set), image=cine)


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
