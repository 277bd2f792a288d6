"""Strain in the scene: its curves, the tracked points on the cine, and the motion as a sequence of transforms."""

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from cardiac_cine.cine import LPS_TO_RAS, RAS_SIGNS, Array, View
from cardiac_cine.imaging.plane import to_patient
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.strain.displacements import displacement_fields, thinned_points
from cardiac_cine.measuring.strain.result import OVERVIEW_COLOURS, Strain
from cardiac_cine.scene import models, nodes, tables
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result
from cardiac_cine.structures import MARK_COLOUR

_ARM_PIXELS = 0.45
"""A point is drawn as a cross."""


def show_strain(result: Result, measurements: Measurements) -> None:
    """Fill the plot and the points of a result's strain. Without strain, remove them, and plot the volumes."""
    strain = measurements.strain or Strain()
    for view in result.views:
        walls = [wall for wall in strain.walls if wall.cine.view is view.cine.view]
        if not walls:
            nodes.remove_sequences(nodes.all_linked(view.sequence, "Points"))
            continue
        if (sequence := nodes.linked(view.sequence, "Points")) is None:
            sequence = models.model_sequence(view.image, "Tracked points", MARK_COLOUR, in_slices=True)
            nodes.link(view.sequence, "Points", sequence)
        nodes.proxy_of(sequence).SetAndObserveTransformNodeID(None)  # the points are where the cine is shown
        geometry, slices = walls[0].cine.geometry, walls[0].slices[:, None, None]
        points = thinned_points(walls)
        arms = _ARM_PIXELS * min(geometry.pixel_mm) * np.array([1, 1j])
        for model, frame in zip(nodes.frames_of(sequence), points, strict=True):
            starts, ends = (
                to_patient(frame[..., None] + way * arms, slices, geometry).reshape(-1, 3) for way in (-1, 1)
            )
            model.SetAndObservePolyData(models.lines_in_slices(starts, ends, geometry))
        sequence.StorableModified()
        nodes.update_proxies(view.browser)
    if not measurements.strain:
        if tables.is_plotted(nodes.linked(result.sequence, "StrainCurvesChart")):
            tables.show_chart(nodes.linked(result.sequence, "CurvesChart"))
        tables.remove_plot(result.sequence, "StrainCurves")
    else:
        timeline, curves = strain.plotted(measurements.result.first)
        columns = {f"{name} (%)": values.round(2) for name, values in curves.items()}
        drawn = {f"{name} (%)": OVERVIEW_COLOURS[name] for name in curves}
        title = f"{result.sequence.GetName()} strain"
        tables.update_beat_plot(result.sequence, "StrainCurves", title, timeline, columns, drawn)


def add_transforms(result: Result, strain: Strain) -> dict[View, Node]:
    """Add, for each view, a sequence of grid transforms that take tissue from its place at ED to that on each frame."""
    fields, added = displacement_fields(strain), {}
    with nodes.all_or_nothing():
        for view in result.views:
            if field := fields.get(view.cine.view):
                frames = [_grid_transform(vectors, field.ijk_to_lps) for vectors in field.vectors]
                added[view.cine.view] = nodes.add_alongside(view.image, f"Motion {view.cine.view}", frames)
                nodes.proxy_of(added[view.cine.view]).SetAndObserveTransformNodeID(None)
    return added


def _grid_transform(vectors: Array, ijk_to_lps: Array) -> Node:
    matrix, grid, directions = LPS_TO_RAS @ ijk_to_lps, vtk.vtkImageData(), np.eye(4)
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    directions[:3, :3] = matrix[:3, :3] / spacing
    grid.SetDimensions(vectors.shape[2::-1])
    grid.SetSpacing(*spacing)
    grid.SetOrigin(*matrix[:3, 3])
    in_ras = vectors.reshape(-1, 3) * RAS_SIGNS
    grid.GetPointData().SetScalars(numpy_support.numpy_to_vtk(in_ras, deep=True))
    transform, node = slicer.vtkOrientedGridTransform(), slicer.vtkMRMLGridTransformNode()
    transform.SetDisplacementGridData(grid)
    transform.SetGridDirectionMatrix(nodes.vtk_matrix(directions))
    node.SetAndObserveTransformToParent(transform)
    return node
