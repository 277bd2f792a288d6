"""Model nodes: beating surfaces, and thin marks that show as lines in a slice view."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from cardiac_cine.cine import RAS_SIGNS, Array, Geometry
from cardiac_cine.labels.surfaces import Mesh
from cardiac_cine.scene import nodes
from cardiac_cine.scene.nodes import Node
from cardiac_cine.structures import Structure

WALL_OPACITY = 0.35
"""The cavity shows through the epicardium."""
_HALF_DEPTH_SLICES = 0.45
"""A mark reaches through most of its own slice, and into no other."""


def surface_role(structure: Structure) -> str:
    """Give the role under which a result links to the sequence of a structure's surfaces."""
    return f"Surface{structure.value}"


def surface_sequence(image: Node, structure: Structure) -> Node:
    """Add a sequence of empty models for a structure's surface."""
    sequence = model_sequence(image, f"{structure.name} surface", structure.colour, in_slices=False)
    nodes.proxy_of(sequence).GetDisplayNode().SetOpacity(WALL_OPACITY if structure.key == "myocardium" else 1)
    return sequence


def set_surface(model: Node, mesh: Mesh | None, fields: Mapping[str, Array] | None = None) -> None:
    """Give a model a mesh with smooth shading and with (point,) values by name, or nothing."""
    if mesh is None:
        model.SetAndObservePolyData(vtk.vtkPolyData())
        return
    normals = vtk.vtkTriangleMeshPointNormals()
    normals.SetInputData(_poly_data(mesh))
    normals.Update()
    for name, values in (fields or {}).items():
        array = numpy_support.numpy_to_vtk(values.astype(np.float32), deep=True)
        array.SetName(name)
        normals.GetOutput().GetPointData().AddArray(array)
    model.SetAndObservePolyData(normals.GetOutput())


def model_sequence(image: Node, name: str, colour: Sequence[int], *, in_slices: bool) -> Node:
    """Add a sequence of empty models that plays with a volume sequence."""
    sequence = nodes.add_alongside(image, name, [slicer.vtkMRMLModelNode() for _ in nodes.frames_of(image)])
    style(nodes.proxy_of(sequence), colour, in_slices=in_slices)
    return sequence


def style(model: Node, colour: Sequence[int], *, in_slices: bool) -> None:
    """Colour a model, and show it either in the slice views or in 3D."""
    model.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(display := model.GetDisplayNode()):
        display.SetColor(*(channel / 255 for channel in colour))
        display.SetScalarVisibility(False)
        display.SetVisibility2D(in_slices)
        display.SetVisibility3D(not in_slices)


def lines_in_slices(starts: Array, ends: Array, geometry: Geometry) -> Any:
    """Give lines between (line, 3) LPS points in a cine's slices. Each shows on its own slice alone."""
    return ribbons(starts, ends, _HALF_DEPTH_SLICES * geometry.ijk_to_lps[:3, 2])


def ribbons(starts: Array, ends: Array, half_depth: Array) -> Any:
    """Give lines between (line, 3) LPS points. Each reaches out of its slice, since a view draws what it cuts."""
    corners = np.stack([starts - half_depth, starts + half_depth, ends + half_depth, ends - half_depth], 1)
    triangles = 4 * np.arange(len(corners))[:, None] + [0, 1, 2, 0, 2, 3]
    return _poly_data(Mesh(corners.reshape(-1, 3), triangles.reshape(-1, 3)))


def _poly_data(mesh: Mesh) -> Any:
    points, cells, surface = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_support.numpy_to_vtk((mesh.points * RAS_SIGNS).astype(np.float32), deep=True))
    cells.SetData(3, numpy_support.numpy_to_vtkIdTypeArray(mesh.triangles.astype(np.int64).ravel(), deep=True))
    surface.SetPoints(points)
    surface.SetPolys(cells)
    return surface
