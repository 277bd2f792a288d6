"""Measurements as tables and plots, and labels as beating surfaces."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.surfaces import Mesh, frame_surfaces
from cardiac_cine.measuring import Choices, Measurements, measure
from cardiac_cine.measuring.names import curve_colour, name_and_unit, rows
from cardiac_cine.parallel import in_threads
from cardiac_cine.scene import nodes
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.records import label_set_in
from cardiac_cine.scene.result import Result

_WALL_OPACITY = 0.35
"""The cavity shows through the epicardium."""
_MARKER_PIXELS = 4


def synchronise(result: Result, choices: Choices | None = None, *, surfaces: bool = True) -> Measurements:
    """Measure a result as it is now, and bring its tables, plot and surfaces up to date.

    Tables that cannot be filled are emptied, so that no earlier number stays on show.
    """
    try:
        segmentation = result.segmentation()
        measurements = measure(segmentation, choices or result.choices)
    except CineError:
        for role in ("Table", "Wall", "Curves"):
            if table := nodes.linked(result.sequence, role):
                _fill(table, {})
        raise
    _update_tables(result, measurements)
    if surfaces:
        _update_surfaces(result, segmentation.labels)
    for node in shown_nodes(result.sequence) if result.about else ():
        node.SetAndObserveTransformNodeID(nodes.proxy_of(result.image).GetTransformNodeID())
    return measurements


def _update_tables(result: Result, measurements: Measurements) -> None:
    """Fill the result's three tables and its volume plot, making them the first time."""
    owner, name = result.sequence, result.sequence.GetName()
    names, _, units = zip(*rows(measurements.values), strict=True)
    _fill(
        nodes.companion(owner, "Table", "vtkMRMLTableNode", f"{name} measurements"),
        {"Measurement": names, "Value": np.round(list(measurements.values.values()), 2), "Unit": units},
    )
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
        titles[k]: c.round(2) for k, c in measurements.curves.items()
    }
    drawn = {titles[key]: curve_colour(key) for key in titles if key.endswith(("_ml", "_mm2"))}
    update_plot(owner, "Curves", f"{name} curves", curves, titles.get("time_ms", "Frame"), drawn)


def update_plot(
    owner: Node, role: str, name: str, columns: Mapping[str, Array], across: str, drawn: Mapping[str, Sequence[int]]
) -> Node:
    """Fill a table, and give a chart that draws some of its columns, in their colours, against another."""
    table = nodes.companion(owner, role, "vtkMRMLTableNode", name)
    _fill(table, columns)
    chart = nodes.companion(owner, f"{role}Chart", "vtkMRMLPlotChartNode", f"{name} chart")
    chart.SetXAxisTitle(across)
    chart.RemoveAllPlotSeriesNodeIDs()
    for number, (column, colour) in enumerate(drawn.items()):
        series = nodes.companion(owner, f"{role}Series{number}", "vtkMRMLPlotSeriesNode", column)
        series.SetName(column)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetXColumnName(across)
        series.SetYColumnName(column)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetMarkerStyle(series.MarkerStyleCircle)
        series.SetMarkerSize(_MARKER_PIXELS)
        series.SetColor(*(channel / 255 for channel in colour))
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart


def _update_surfaces(result: Result, segmented: Cine) -> None:
    """Mesh the frames that have changed; or all, into a new model sequence for each structure, the first time."""
    labels = segmented.voxels
    missing = [s for s in result.label_set if nodes.linked(result.sequence, f"Surface{s.value}") is None]
    for structure in missing:
        models = [slicer.vtkMRMLModelNode() for _ in labels]
        sequence = nodes.add_alongside(result.image, f"{structure.name} surface", models)
        nodes.link(result.sequence, f"Surface{structure.value}", sequence)
        display = nodes.proxy_of(sequence).GetDisplayNode()
        display.SetColor(*(channel / 255 for channel in structure.colour))
        display.SetOpacity(_WALL_OPACITY if structure.key == "myocardium" else 1)
        display.SetScalarVisibility(False)
        display.SetVisibility2D(False)
    digests, meshed = [zlib.crc32(frame.data) for frame in labels], nodes.stored(result.sequence, "Meshed") or []
    numbers = [number for number, digest in enumerate(digests) if missing or meshed[number : number + 1] != [digest]]
    if not numbers:
        return
    nodes.store(result.sequence, "Meshed", digests)
    cine = replace(segmented, geometry=result.cine.geometry)
    for number, meshes in zip(numbers, in_threads(lambda number: frame_surfaces(cine, number), numbers), strict=True):
        for structure in result.label_set:
            model = nodes.linked(result.sequence, f"Surface{structure.value}").GetNthDataNode(number)
            model.SetAndObservePolyData(
                _poly_data(meshes[structure.key]) if structure.key in meshes else vtk.vtkPolyData()
            )
    for structure in result.label_set:
        nodes.linked(result.sequence, f"Surface{structure.value}").StorableModified()
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(result.browser)


def shown_nodes(sequence: Node) -> list[Node]:
    """List the proxies that show a result: its segmentation and its surfaces."""
    sequences = [sequence, *(nodes.linked(sequence, f"Surface{s.value}") for s in label_set_in(sequence))]
    return [proxy for one in sequences if one and (proxy := nodes.proxy_of(one))]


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


def _poly_data(mesh: Mesh) -> Any:
    points, cells, surface = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_support.numpy_to_vtk(mesh.points * np.array([-1, -1, 1], np.float32), deep=True))
    cells.SetData(3, numpy_support.numpy_to_vtkIdTypeArray(mesh.triangles.astype(np.int64).ravel(), deep=True))
    surface.SetPoints(points)
    surface.SetPolys(cells)
    normals = vtk.vtkTriangleMeshPointNormals()
    normals.SetInputData(surface)
    normals.Update()
    return normals.GetOutput()
