"""What the panel of Cardiac Atlas EM adds to the shared one: its methods, the corrections and the atlas."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

from slicer.i18n import tr as _

from atlas_em.settings import METHODS
from atlas_em.ui.adapting import learn_from_cohort
from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress
from cardiac_cine.scene import nodes, views
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result
from cardiac_cine.ui.overview import overview
from cardiac_cine.ui.panel import Panel

_CHOICES = {
    "methodComboBox": ("learned", "atlas", "published"),
    "papillaryComboBox": ("cavity", "myocardium"),
    "ventricleComboBox": ("lv", "rv"),
}
"""The names of each combo box's items, in order."""


class AtlasPanel(Panel):
    """Calls `CardiacAtlasEMLogic` with what its controls hold."""

    def __init__(self, widget: Any) -> None:
        corrections = Path(__file__).with_name("correction.ui")
        super().__init__(widget, ("atlasPath", "modelPath", "longAxisModelPath"), _CHOICES, corrections)
        ui = self.ui
        self.runner.on_click(ui.atlasButton, lambda progress: self.logic.showAtlas(ui.atlasPath.currentPath))
        self.runner.on_click(ui.editButton, lambda progress: self.open_editor(self.results.result()))
        self.runner.on_click(ui.propagateButton, self._propagate)
        self.runner.on_click(ui.undoButton, self._undo)
        self.runner.on_click(ui.baseButton, partial(self._set_end, "base", None))
        self.runner.on_click(ui.apexButton, partial(self._set_end, "apex", None))
        self.runner.on_click(ui.leaveOutButton, self._leave_out)
        self.runner.on_click(ui.priorsButton, self._show_priors)
        self.runner.on_click(ui.buildButton, self._build_atlas)
        ui.adaptButton.visible = True
        self.runner.on_click(ui.adaptButton, self._adapt)
        in_menu: dict[str, Callable[[Progress], None]] = {
            _("LV base is here"): partial(self._set_end, "base", "lv"),
            _("RV base is here"): partial(self._set_end, "base", "rv"),
            _("LV apex is here"): partial(self._set_end, "apex", "lv"),
            _("RV apex is here"): partial(self._set_end, "apex", "rv"),
            _("Leave this slice out"): self._leave_out,
        }
        overview().offer({text: partial(self._correct_from_overview, work) for text, work in in_menu.items()})

    def update_own_controls(self) -> str:
        """Enable what can be used now. Return the reason why Apply cannot, or ""."""
        ui, options = self.ui, self._options()
        ui.undoButton.enabled = self.logic.canUndo(ui.resultSelector.currentNode())
        ui.priorsButton.enabled = ui.inputSelector.currentNode() is not None
        ui.modelPath.enabled = ui.longAxisModelPath.enabled = "model" in options
        ui.atlasPath.enabled = "atlas" in options
        ui.papillaryComboBox.enabled = METHODS[options["method"]].sets_papillary_apart
        files = [file for file in (options.get("model"), options.get("atlas"), self._long_axis_model()) if file]
        return "" if all(Path(file).is_file() for file in files) else _("A file under Advanced does not exist.")

    def segment(self, progress: Progress) -> Node:
        """Segment the chosen cine, and return the new segmentation sequence."""
        options = self._options()
        if METHODS[options["method"]].sets_papillary_apart:
            options["papillary"] = self.parameters.choice("papillaryComboBox")
        options |= {"long_axis_model": self._long_axis_model(), "view": self.view()}
        return self.logic.segment(self.ui.inputSelector.currentNode(), progress=progress, **options)

    def _correct_from_overview(self, work: Callable[[Progress], None], result: Result) -> None:
        """Correct the overview's result, which the console or the other panel may have put there."""

        def correct(progress: Progress) -> None:
            self.ui.resultSelector.setCurrentNode(nodes.proxy_of(result.sequence))
            work(progress)

        self.runner.run(correct)

    def _propagate(self, progress: Progress) -> None:
        self.logic.propagateEdits(self.ui.resultSelector.currentNode(), progress)
        self.results.refresh()

    def _undo(self, progress: Progress) -> None:
        self.logic.undo(self.ui.resultSelector.currentNode())
        self.results.refresh()

    def _set_end(self, end: Literal["base", "apex"], ventricle: str | None, progress: Progress) -> None:
        """End a ventricle, by default the chosen one, at the frame and the slice in the red view."""
        if not self.logic.setEndSlice(
            *self._shown_slice(), end, ventricle or self.parameters.choice("ventricleComboBox")
        ):
            raise CineError(_("The ventricle already ends at that slice on this frame, so nothing has changed."))
        self.results.refresh()

    def _leave_out(self, progress: Progress) -> None:
        self.logic.leaveSliceOut(*self._shown_slice())
        self.results.refresh()

    def _show_priors(self, progress: Progress) -> None:
        priors = self.logic.priors(self.ui.inputSelector.currentNode(), progress=progress, **self._options())
        views.overlay(priors["Myocardium prior"])

    def _build_atlas(self, progress: Progress) -> None:
        """Build an atlas, and choose it."""
        if asked := self.ask_dataset("atlas"):
            self.logic.buildAtlas(*asked, self.label_values(), progress)
            self.ui.atlasPath.currentPath = str(asked[1])
            if self._options()["method"] == "learned":
                self.parameters.choose("methodComboBox", "atlas")

    def _adapt(self, progress: Progress) -> None:
        learn_from_cohort(self.logic, self.ui, self.cohort, self.opener.studies, progress)

    def _shown_slice(self) -> tuple[Node, int, int]:
        """Return the short axis's result, and the frame and the slice in the red view."""
        result = self.results.result().views[0]
        return result.sequence, result.browser.GetSelectedItemNumber(), views.shown_slice(result)

    def _long_axis_model(self) -> str:
        return self.ui.longAxisModelPath.currentPath if "model" in self._options() else ""

    def _options(self) -> dict[str, Any]:
        """Return the method, and the file that it uses, as arguments of the Logic."""
        method = self.parameters.choice("methodComboBox")
        if method == "learned":
            return {"method": method, "model": self.ui.modelPath.currentPath}
        return {"method": method, "atlas": self.ui.atlasPath.currentPath}
