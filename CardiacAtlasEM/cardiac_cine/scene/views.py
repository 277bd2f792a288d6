"""Turn Slicer's views to a cine and its result."""

import numpy as np
import slicer

from cardiac_cine.cine import LPS_TO_RAS, Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.ventricles import apex_direction
from cardiac_cine.scene import display, images, nodes
from cardiac_cine.scene.layout import register_layout
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result

_VIEWS = {"Red": 0.5, "Yellow": 0.2, "Green": 0.8}
"""How far through the heart each slice view looks."""
_FIELD_TO_HEART = 1.3
"""A slice view's width, in widths of the heart."""
_MAP_OPACITY = 0.5
_CAMERA_DISTANCE, _CAMERA_TILT = 2.2, 0.2
"""The 3D camera's distance, in widths of the slice views; and the slope by which it looks down on the base."""
_PARALLEL = 0.01
"""A view that crosses less than this many slices a mm lies in the plane of the stack."""


def show_cine(sequence: Node, cine: Cine, mask: Array | None = None) -> None:
    """Show a cine in its acquisition plane, where it would otherwise be a thin line; centred on a mask, if given."""
    show_only(None)
    slicer.util.setSliceViewerLayers(background=nodes.proxy_of(sequence), foreground=None)
    slicer.modules.sequences.setToolBarActiveBrowserNode(nodes.browser_of(sequence))
    matrix = _to_ras(sequence, cine)
    mask = np.ones((1, *cine.voxels.shape[1:]), bool) if mask is None or not mask.any() else mask
    rows, columns = bounding_box(mask)
    across = _FIELD_TO_HEART * max(
        (a.stop - a.start) * mm for a, mm in zip((rows, columns), cine.geometry.pixel_mm, strict=True)
    )
    right, down = (matrix[:3, :2] / np.linalg.norm(matrix[:3, :2], axis=0)).T
    up = np.cross(normal := np.cross(down, right) / np.linalg.norm(np.cross(down, right)), right)
    to_base = -apex_direction(mask.sum((2, 3))) * np.sign(normal @ matrix[:3, 2]) * normal
    for name, depth in _VIEWS.items():
        index = np.quantile(np.flatnonzero(mask.any((0, 2, 3))), depth, method="nearest")
        centre = matrix @ [(columns.start + columns.stop - 1) / 2, (rows.start + rows.stop - 1) / 2, index, 1]
        if view := _slice_view(name):
            pose = np.r_[np.stack([right, up, normal, centre[:3]], 1), [[0, 0, 0, 1]]]
            view.GetSliceToRAS().DeepCopy(nodes.vtk_matrix(pose))
            view.SetXYZOrigin(0, 0, 0)
            width, height, _ = view.GetDimensions()
            mm = across / max(min(width, height), 1)
            view.SetFieldOfView(mm * width, mm * height, view.GetFieldOfView()[2])
            view.UpdateMatrices()
        if name == "Red":
            for camera in nodes.nodes_of("vtkMRMLCameraNode"):
                camera.SetFocalPoint(*centre[:3])
                camera.SetPosition(*(centre[:3] + _CAMERA_DISTANCE * across * (up + _CAMERA_TILT * to_base)))
                camera.SetViewUp(*to_base)
                camera.ResetClippingRange()


def show_result(result: Result, labels: Array) -> None:
    """Put a result's contours, surfaces, table and curves on screen, and hide those of other results."""
    register_layout(choose=True)
    show_cine(result.image, result.cine, labels > 0)
    switch_to(result)


def switch_to(result: Result) -> None:
    """Show a result's contours, table and curves in place of another's, and leave the views as they are turned."""
    if shown_cine() is not nodes.proxy_of(result.image):
        show_cine(result.image, result.cine)
    show_only(result.sequence)
    if table := nodes.linked(result.sequence, "Table"):
        slicer.app.applicationLogic().GetSelectionNode().SetActiveTableID(table.GetID())
        slicer.app.applicationLogic().PropagateTableSelection()
    if chart := nodes.linked(result.sequence, "CurvesChart"):
        _choose_chart(chart)


def show_only(chosen: Node) -> None:
    """Hide the contours and surfaces of all our results but one, or None."""
    for sequence in nodes.nodes_of("vtkMRMLSequenceNode"):
        if sequence is chosen or nodes.stored(sequence, "Result"):
            for node in display.shown_nodes(sequence):
                node.SetDisplayVisibility(sequence is chosen)


def show_chart(chart: Node) -> None:
    """Put a chart in the plot view."""
    register_layout(choose=True)
    _choose_chart(chart)


def _choose_chart(chart: Node) -> None:
    slicer.app.applicationLogic().GetSelectionNode().SetActivePlotChartID(chart.GetID())
    slicer.app.applicationLogic().PropagatePlotChartSelection()


def overlay(sequence: Node) -> None:
    """Show a sequence of maps over the cine."""
    proxy = nodes.proxy_of(sequence)
    proxy.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileViridis.txt")
    slicer.util.setSliceViewerLayers(foreground=proxy, foregroundOpacity=_MAP_OPACITY)


def jump_to(result: Result, frame: int | None, index: int | None) -> None:
    """Stop the cine at a frame, and show a slice in the red view."""
    if frame is not None:
        result.browser.SetPlaybackActive(False)
        result.browser.SetSelectedItemNumber(frame)
    if index is not None and (view := _slice_view("Red")):
        view.JumpSliceByOffsetting(*(_to_ras(result.image, result.cine) @ [0, 0, index, 1])[:3])


def shown_cine() -> Node:
    """Give the red view's volume if it is a sequence's proxy, or else None."""
    layers = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")
    volume = layers and slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "")
    return volume if volume and nodes.sequence_behind(volume) else None


def shown_slice(result: Result) -> int:
    """Give the slice in the red view."""
    pose = np.linalg.inv(_to_ras(result.image, result.cine)) @ slicer.util.arrayFromVTKMatrix(
        _slice_view("Red").GetSliceToRAS()
    )
    index = round(float(pose[2, 3]))
    if np.abs(pose[2, :2]).max() > _PARALLEL or not 0 <= index < result.cine.voxels.shape[1]:
        raise CineError("The red view shows no slice of the stack. Press Show, and scroll to the slice.")
    return index


def _slice_view(name: str) -> Node:
    return slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")


def _to_ras(sequence: Node, cine: Cine) -> Array:
    return LPS_TO_RAS @ images.in_world(cine, sequence).geometry.ijk_to_lps
