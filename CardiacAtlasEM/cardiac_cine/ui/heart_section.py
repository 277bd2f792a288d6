"""The fitted heart's section of both panels: its numbers, the colours of its surfaces, and its outline."""

from typing import Any

from slicer.i18n import tr as _

from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.tables import MODEL_TABLES, tables_of
from cardiac_cine.scene import heart, nodes, views
from cardiac_cine.scene.result import Result
from cardiac_cine.ui.numbers import fill_table

COLOURS = ("structure", *heart.SCALES)
"""In the order of the panel's list."""


class HeartSection:
    """Follows the results section, which tells it what to `present`."""

    def __init__(self, ui: Any) -> None:
        self._ui = ui
        self._shown: tuple[Result, Measurements] | None = None
        self._is_fitting = False
        ui.colourComboBox.connect("currentIndexChanged(int)", self._draw)
        ui.outlineCheckBox.connect("toggled(bool)", self._draw)

    def clear(self) -> None:
        """Show no result."""
        self._shown, self._ui.heartSection.visible = None, False

    def present(self, result: Result, measurements: Measurements, *, is_fitting: bool) -> None:
        """Show the heart of a result's measurements. While a new one is being fitted, the last one's picture stays."""
        self._shown, self._is_fitting = (result.views[0], measurements), is_fitting
        tables = tables_of(measurements)
        fill_table(self._ui.heartTable, {title: tables[title] for title in MODEL_TABLES if title in tables})
        self._ui.heartSection.visible = bool(measurements.heart or measurements.contours)
        self._draw()

    def _draw(self, *_changed: object) -> None:
        if not (self._shown and nodes.in_scene(nodes.proxy_of(self._shown[0].sequence))):
            return
        ui, (result, measurements), field = self._ui, self._shown, COLOURS[self._ui.colourComboBox.currentIndex]
        has_colours = heart.colour_by(result, field) or field == COLOURS[0]
        if not (self._is_fitting and ui.outlineCheckBox.checked):
            heart.show_outlines(result, measurements if ui.outlineCheckBox.checked else None)
            views.keep_to_own_views(result)
        if self._is_fitting:
            ui.heartLabel.text = _("Fitting...")
        elif measurements.heart is None:
            ui.heartLabel.text = _("No heart can be fitted to these contours.")
        else:
            ui.heartLabel.text = "" if has_colours else _("These views do not give that colouring.")
        ui.heartLabel.visible = bool(ui.heartLabel.text)
