"""Measurements as table and plot nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from cardiac_cine.cine import Array
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.names import DECIMALS, curve_colour, is_size, name_and_unit, rows
from cardiac_cine.measuring.timeline import Timeline
from cardiac_cine.scene import nodes
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result

_MARKER_PIXELS = 4
_FONT_POINTS = 12
"""Of a plot's legend and axes. Slicer's own sizes leave a small plot no room for its curves."""


def show_table(table: Node) -> None:
    """Put a table, or None, in the table views."""
    slicer.app.applicationLogic().GetSelectionNode().SetActiveTableID(table.GetID() if table else None)
    slicer.app.applicationLogic().PropagateTableSelection()


def show_chart(chart: Node) -> None:
    """Put a chart, or None, in the plot views."""
    slicer.app.applicationLogic().GetSelectionNode().SetActivePlotChartID(chart.GetID() if chart else None)
    slicer.app.applicationLogic().PropagatePlotChartSelection()


def is_plotted(chart: Node) -> bool:
    """Return whether a plot view shows a chart. None is never plotted."""
    return chart is not None and any(view.GetPlotChartNode() is chart for view in nodes.nodes_of("vtkMRMLPlotViewNode"))


def remove_plot(owner: Node, role: str) -> None:
    """Remove the table, the chart and the series that `update_plot` made."""
    for node in nodes.all_linked(owner, role):
        slicer.mrmlScene.RemoveNode(node)


def empty_tables(result: Result) -> None:
    """Empty a result's tables, so that no earlier number stays on show."""
    for role in ("Table", "Wall", "Curves", "StrainCurves"):
        if table := nodes.linked(result.sequence, role):
            _fill(table, {})


def update_values(result: Result, measurements: Measurements) -> None:
    """Fill the table of all the measurements, making it the first time."""
    named = rows(measurements.values)
    names, digits, units = ([row[column] for row in named] for column in range(3))
    _fill(
        nodes.companion(result.sequence, "Table", "vtkMRMLTableNode", f"{result.sequence.GetName()} measurements"),
        {"Measurement": names, "Value": np.array(digits, float), "Unit": units},
    )


def update_tables(result: Result, measurements: Measurements) -> None:
    """Fill the result's three tables and its volume plot, making them the first time."""
    owner, name = result.sequence, result.sequence.GetName()
    update_values(result, measurements)
    regions = measurements.regions
    if regions or nodes.linked(owner, "Wall"):
        wall = np.round([(r.ed_mm, r.es_mm, r.thickening_percent) for r in regions], 1).reshape(-1, 3).T
        columns = dict(zip(("ED (mm)", "ES (mm)", "Thickening (%)"), wall, strict=True))
        _fill(
            nodes.companion(owner, "Wall", "vtkMRMLTableNode", f"{name} wall"),
            {"Segment": [r.name for r in regions], **columns},
        )
    titles = {key: "{} ({})".format(*name_and_unit(key)) for key in measurements.curves}
    curves = {"Frame": np.arange(len(result.cine.voxels))} | {
        titles[k]: c.round(DECIMALS) for k, c in measurements.curves.items()
    }
    drawn = {titles[key]: curve_colour(key) for key in titles if is_size(key)}
    first = measurements.result.first
    update_beat_plot(owner, "Curves", f"{name} curves", Timeline.of(first.labels, first.phases[0]), curves, drawn)


def update_beat_plot(
    owner: Node,
    role: str,
    name: str,
    timeline: Timeline,
    columns: Mapping[str, Array],
    drawn: Mapping[str, Sequence[int]],
) -> None:
    """Plot curves from ED on. A chart joins its table's rows in their order, so the table starts there too."""
    timed = {**columns, timeline.title: timeline.from_ed.round(DECIMALS)}
    update_plot(owner, role, name, {title: one[timeline.order] for title, one in timed.items()}, timeline.title, drawn)


def update_plot(
    owner: Node, role: str, name: str, columns: Mapping[str, Array], across: str, drawn: Mapping[str, Sequence[int]]
) -> Node:
    """Fill a table, and give a chart that draws some of its columns, in their colours, against another."""
    table = nodes.companion(owner, role, "vtkMRMLTableNode", name)
    _fill(table, columns)
    chart = nodes.companion(owner, f"{role}Chart", "vtkMRMLPlotChartNode", f"{name} chart")
    with slicer.util.NodeModify(chart):
        chart.SetXAxisTitle(across)
        for set_size in (chart.SetLegendFontSize, chart.SetAxisTitleFontSize, chart.SetAxisLabelFontSize):
            set_size(_FONT_POINTS)
        chart.RemoveAllPlotSeriesNodeIDs()
        for number, (column, colour) in enumerate(drawn.items()):
            series = nodes.companion(owner, f"{role}Series{number}", "vtkMRMLPlotSeriesNode", column)
            _draw_column(series, table, across, column, colour)
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart


def _draw_column(series: Node, table: Node, across: str, column: str, colour: Sequence[int]) -> None:
    with slicer.util.NodeModify(series):
        series.SetName(column)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetXColumnName(across)
        series.SetYColumnName(column)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetMarkerStyle(series.MarkerStyleCircle)
        series.SetMarkerSize(_MARKER_PIXELS)
        series.SetColor(*(channel / 255 for channel in colour))


def _fill(table: Node, columns: Mapping[str, Any]) -> None:
    with slicer.util.NodeModify(table):
        table.RemoveAllColumns()
        for title, values in columns.items():
            if isinstance(values, np.ndarray):
                column = numpy_support.numpy_to_vtk(values.astype(float), deep=True)
            else:
                column = vtk.vtkStringArray()
                for value in values:
                    column.InsertNextValue(value)
            column.SetName(title)
            table.AddColumn(column)
        table.SetUseColumnTitleAsColumnHeader(True)
        table.SetLocked(True)
