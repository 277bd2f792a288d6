"""The Series section of both panels: what became of each series, and taking another one for a view."""

from collections.abc import Callable
from typing import Any

from slicer.i18n import tr as _

from cardiac_cine.cine import CHAMBERS, Series, SeriesStatus, View
from cardiac_cine.errors import CineError
from cardiac_cine.scene import examinations, nodes, records
from cardiac_cine.scene.nodes import Node

_VIEWS = (View.SHORT_AXIS, *CHAMBERS)
"""In the order of the panel's list."""


class SeriesSection:
    """Lists the series of the chosen cine's examination: as the chosen result used them, or else as they were read."""

    def __init__(self, ui: Any, select: Callable[[Node], None]) -> None:
        self._ui, self._select = ui, select
        self._series: list[Series] = []

    def update(self) -> None:
        """Show the series, the used ones first. The section is hidden where there is nothing to choose."""
        ui, cine = self._ui, self._cine()
        result = nodes.sequence_behind(ui.resultSelector.currentNode())
        series = (result and records.result_of(result, ()).series) or (examinations.series_of(cine) if cine else ())
        ordered = sorted(series, key=lambda one: list(SeriesStatus).index(one.status))
        if ordered != self._series:
            self._series = ordered
            ui.seriesList.clear()
            ui.seriesList.addItems([f"{one.status.capitalize()}: {one.description}. {one.reason}" for one in ordered])
        used = sum(one.status is not SeriesStatus.PASSED_OVER for one in ordered)
        ui.seriesSection.text = _("Series: {used} of {all}").format(used=used, all=len(ordered))
        ui.seriesSection.visible = len(ordered) > 1
        ui.useSeriesButton.enabled = bool(cine) and examinations.can_take_other_series(cine)

    def use_chosen(self) -> None:
        """Load the examination again, with the series that is chosen in the list as the view that is chosen."""
        if (row := self._ui.seriesList.currentRow) < 0:
            raise CineError(_("Click a series in the list first."))
        view = _VIEWS[self._ui.seriesViewComboBox.currentIndex]
        self._select(examinations.with_series(self._cine(), view, self._series[row].name))

    def _cine(self) -> Node:
        return nodes.sequence_behind(self._ui.inputSelector.currentNode())
