"""Turn Slicer's views to a cine and its result."""

import numpy as np
import slicer

from cardiac_cine.cine import LPS_TO_RAS, Array, Cine, View
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.heart_axis import likely_views
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.ventricles import apex_direction
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.summary import phases_of
from cardiac_cine.scene import display, examinations, images, nodes
from cardiac_cine.scene.layout import register_layout
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result

_DEPTHS = {"Red": 0.5, "Yellow": 0.2, "Green": 0.8}
"""How far through the heart each slice view looks, unless it shows a long-axis view."""
_HOMES = {View.FOUR_CHAMBER: "Yellow", View.TWO_CHAMBER: "Green"}
_FIELD_TO_HEART = 1.3
"""A slice view's width, in widths of the heart."""
_MAP_OPACITY = 0.5
_CAMERA_DISTANCE, _CAMERA_TILT = 2.2, 0.2
"""The 3D camera's distance, in widths of the slice views; and the slope by which it looks down on the base."""
_PARALLEL = 0.01
"""A view that crosses less than this many slices a mm lies in the plane of the stack."""


def show_study(sequence: Node) -> None:
    """Show a cine that is not yet segmented, and beside it what seem to be its examination's long-axis views."""
    examination, members = examinations.examination_of(sequence)
    show_cine(sequence, images.cine_of(sequence))
    if len(members) > 1:
        register_layout(choose=True)
        for view, likely in likely_views(examination).items():
            node = next(node for cine, node in members if cine.voxels is likely.voxels)
            _aim(_HOMES[view], node, images.cine_of(node), None)


def show_cine(sequence: Node, cine: Cine, mask: Array | None = None) -> None:
    """Show a cine in its acquisition plane, where it would otherwise be a thin line; centred on a mask, if given."""
    show_only(None)
    slicer.util.setSliceViewerLayers(background=nodes.proxy_of(sequence), foreground=None)
    slicer.modules.sequences.showSequenceBrowser(nodes.browser_of(sequence))
    for name in _DEPTHS:
        _aim(name, sequence, cine, mask)


def _aim(name: str, sequence: Node, cine: Cine, mask: Array | None) -> None:
    """Turn one slice view to a cine. The red one takes the 3D camera along."""
    matrix = _to_ras(sequence, cine)
    mask = np.ones((1, *cine.voxels.shape[1:]), bool) if mask is None or not mask.any() else mask
    rows, columns = bounding_box(mask)
    across = _FIELD_TO_HEART * max(
        (a.stop - a.start) * mm for a, mm in zip((rows, columns), cine.geometry.pixel_mm, strict=True)
    )
    right, down = (matrix[:3, :2] / np.linalg.norm(matrix[:3, :2], axis=0)).T
    up = np.cross(normal := np.cross(down, right) / np.linalg.norm(np.cross(down, right)), right)
    areas = np.count_nonzero(mask[..., rows, columns], (2, 3))
    index = np.quantile(np.flatnonzero(areas.any(0)), _DEPTHS[name], method="nearest")
    centre = matrix @ [(columns.start + columns.stop - 1) / 2, (rows.start + rows.stop - 1) / 2, index, 1]
    if view := _slice_view(name):
        _layers(name).SetBackgroundVolumeID(nodes.proxy_of(sequence).GetID())
        pose = np.r_[np.stack([right, up, normal, centre[:3]], 1), [[0, 0, 0, 1]]]
        view.GetSliceToRAS().DeepCopy(nodes.vtk_matrix(pose))
        view.SetXYZOrigin(0, 0, 0)
        width, height, _ = view.GetDimensions()
        mm = across / max(min(width, height), 1)
        view.SetFieldOfView(mm * width, mm * height, view.GetFieldOfView()[2])
        view.UpdateMatrices()
    to_base = -apex_direction(areas) * np.sign(normal @ matrix[:3, 2]) * normal
    for camera in nodes.nodes_of("vtkMRMLCameraNode") if name == "Red" else ():
        camera.SetFocalPoint(*centre[:3])
        camera.SetPosition(*(centre[:3] + _CAMERA_DISTANCE * across * (up + _CAMERA_TILT * to_base)))
        camera.SetViewUp(*to_base)
        camera.ResetClippingRange()


def show_result(result: Result) -> None:
    """Put an examination's contours, surfaces, table and curves on screen, and hide those of other results."""
    register_layout(choose=True)
    first, *others = result.views
    show_cine(first.image, first.cine, first.labels())
    for other in others:
        _aim(_HOMES[other.cine.view], other.image, other.cine, other.labels())
    switch_to(first)


def switch_to(result: Result) -> None:
    """Show a result's contours, table and curves in place of another's, and leave the views as they are turned."""
    first = result.views[0]
    if shown_cine() is not nodes.proxy_of(first.image):
        show_result(first)
        return
    show_only(first.sequence)
    keep_to_own_views(first)
    if table := nodes.linked(first.sequence, "Table"):
        slicer.app.applicationLogic().GetSelectionNode().SetActiveTableID(table.GetID())
        slicer.app.applicationLogic().PropagateTableSelection()
    if chart := nodes.linked(first.sequence, "CurvesChart"):
        _choose_chart(chart)


def keep_to_own_views(result: Result) -> None:
    """Draw each view's contours and points only over its own cine. Elsewhere its thick slices would be clutter."""
    first, *others = result.views
    homes = [[_HOMES[other.cine.view]] for other in others]
    homes.insert(0, [name for name in _DEPTHS if [name] not in homes])
    for view, names in zip((first, *others), homes, strict=True) if others else ():
        places = [*filter(None, map(_slice_view, names)), *nodes.nodes_of("vtkMRMLViewNode")]
        for shown in filter(None, (node.GetDisplayNode() for node in display.shown_nodes(view.sequence))):
            if not shown.GetNumberOfViewNodeIDs():
                for place in places:
                    shown.AddViewNodeID(place.GetID())


def show_only(chosen: Node) -> None:
    """Hide the contours and surfaces of all our results but one, or None."""
    for sequence in nodes.nodes_of("vtkMRMLSequenceNode"):
        is_chosen = chosen is not None and chosen in (sequence, nodes.linked(sequence, "MainResult"))
        if is_chosen or nodes.stored(sequence, "Result") or nodes.stored(sequence, "Exhibit"):
            for node in display.shown_nodes(sequence):
                node.SetDisplayVisibility(is_chosen)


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


def jump_to_phase(result: Result, measurements: Measurements, *, systole: bool) -> None:
    """Stop every view at its own ED or ES."""
    views = {view.cine.view: view for view in result.views}
    jump_to(next(iter(views.values())), phases_of(measurements)[systole], None)
    for traced in measurements.long_axis:
        examinations.show_alone(views[traced.segmentation.view].browser, traced.es if systole else traced.ed)


def jump_to(result: Result, frame: int | None, index: int | None) -> None:
    """Stop the cine at a frame, and show a slice in the red view."""
    if frame is not None:
        for browser in examinations.browsers_with(result.image):
            browser.SetPlaybackActive(False)
        result.browser.SetSelectedItemNumber(frame)
    if index is not None and (view := _slice_view("Red")):
        view.JumpSliceByOffsetting(*(_to_ras(result.image, result.cine) @ [0, 0, index, 1])[:3])


def shown_cine() -> Node:
    """Give the red view's volume if it is a sequence's proxy, or else None."""
    layers = _layers("Red")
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


def _layers(name: str) -> Node:
    return slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode")


def _to_ras(sequence: Node, cine: Cine) -> Array:
    return LPS_TO_RAS @ images.in_world(cine, sequence).geometry.ijk_to_lps
