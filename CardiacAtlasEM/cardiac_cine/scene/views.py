"""Turn Slicer's views to a cine and its result."""

from collections.abc import Mapping

import numpy as np
import slicer

from cardiac_cine.cine import Array, Cine, View
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.heart_axis import likely_views
from cardiac_cine.measuring import Measurements
from cardiac_cine.scene import display, examinations, images, layout, nodes, tables
from cardiac_cine.scene.aiming import Target, aim, fit_depth, ijk_to_ras, layers_of, set_brightness, slice_view
from cardiac_cine.scene.layout import LONG_AXIS_VIEWS, STACK_VIEW
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result

_DEPTHS = {STACK_VIEW: 0.5, "Yellow": 0.2, "Green": 0.8}
"""How far through the heart Slicer's three slice views look. The other two show in Slicer's own layouts."""
_MAP_OPACITY = 0.5
_MARK_PIXELS = 2
"""The width of the line that marks the red view's slice in the long-axis views."""
_PARALLEL = 0.01
"""A view that crosses less than this many slices a mm lies in the plane of the stack."""


def show_study(sequence: Node) -> None:
    """Show a cine that is not yet segmented, and beside it what seem to be its examination's long-axis views."""
    examination, members = examinations.examination_of(sequence)
    beside = {}
    for view, likely in likely_views(examination).items() if len(members) > 1 else ():
        node = next(node for cine, node in members if cine.voxels is likely.voxels)
        beside[view] = Target(node, images.cine_of(node))
    layout.choose_layout(list(map(str, beside)))
    _show_cines(Target(sequence, images.cine_of(sequence)), beside)
    _hide_results()


def show_cine(sequence: Node, cine: Cine, mask: Array | None = None) -> None:
    """Show three slices of a cine that has no numbers, centred on a (frame, slice, row, column) mask if given."""
    layout.choose_four_up()
    _show_cines(Target(sequence, cine, mask), {})
    _hide_results()


def show_result(result: Result, measurements: Measurements | None = None) -> None:
    """Put an examination's contours, surfaces, table and curves on screen, and hide those of other results.

    If its `measurements` are at hand, its labels need not be read again.
    """
    views = result.views
    labels = [own.labels.voxels for own in measurements.result.views] if measurements else map(Result.labels, views)
    main, *targets = (Target(view.image, view.cine, own) for view, own in zip(views, labels, strict=True))
    beside = {target.cine.view: target for target in targets}
    layout.choose_layout(list(map(str, beside)))
    _show_cines(main, beside)
    _show_nodes(views[0], keep_strain_plot=False)
    for view in views:  # when one segmentation is removed, Slicer may hide segments of another
        nodes.proxy_of(view.sequence).GetDisplayNode().SetAllSegmentsVisibility(True)


def switch_to(result: Result) -> None:
    """Show a result in place of another. If its cines are on show already, leave the views as they are turned."""
    homes = zip((STACK_VIEW, *LONG_AXIS_VIEWS), result.views, strict=False)
    if all(shown_cine(name) is nodes.proxy_of(view.image) for name, view in homes):
        _show_nodes(result.views[0], keep_strain_plot=True)
    else:
        show_result(result)


def _show_cines(main: Target, beside: Mapping[View, Target]) -> None:
    """Show a cine in the red view and others beside it."""
    with slicer.util.RenderBlocker():
        slicer.util.setSliceViewerLayers(foreground=None)
        aim(main, _DEPTHS, camera=True)
        for name, target in zip(LONG_AXIS_VIEWS, beside.values(), strict=False):
            aim(target, {name: 0.5})
        for target in (main, *beside.values()):
            set_brightness(target)
        _mark_shown_slice()
        slicer.modules.sequences.showSequenceBrowser(nodes.browser_of(main.sequence))


def _hide_results() -> None:
    _show_only(None)
    tables.show_table(None)
    tables.show_chart(None)


def _show_nodes(first: Result, *, keep_strain_plot: bool) -> None:
    """Show a result's contours, surfaces, table and curves."""
    _show_only(first.sequence)
    keep_to_own_views(first)
    _mark_shown_slice()
    tables.show_table(nodes.linked(first.sequence, "Table"))
    if not (keep_strain_plot and tables.is_plotted(nodes.linked(first.sequence, "StrainCurvesChart"))):
        tables.show_chart(nodes.linked(first.sequence, "CurvesChart"))


def _mark_shown_slice() -> None:
    """Have the long-axis views draw the red view's slice as a red line."""
    view = slice_view(STACK_VIEW)
    if mark := view and (logic := slicer.app.applicationLogic().GetSliceLogic(view)) and logic.GetSliceDisplayNode():
        mark.SetIntersectingSlicesVisibility(True)
        mark.SetLineWidth(_MARK_PIXELS)


def keep_to_own_views(result: Result) -> None:
    """Draw each view's contours and points only over its own cine. Elsewhere its thick slices would be clutter."""
    if len(views := result.views) == 1:
        return
    homes = [list(_DEPTHS), *([name] for name in LONG_AXIS_VIEWS)]
    for view, names in zip(views, homes, strict=False):
        if shown_cine(names[0]) is nodes.proxy_of(view.image):
            places = [
                one.GetID() for one in (*filter(None, map(slice_view, names)), *nodes.nodes_of("vtkMRMLViewNode"))
            ]
            for shown in filter(None, (node.GetDisplayNode() for node in display.shown_nodes(view.sequence))):
                if list(shown.GetViewNodeIDs()) != places:
                    shown.SetViewNodeIDs(places)


def _show_only(chosen: Node) -> None:
    """Hide the contours and surfaces of all our results but one, or None."""
    for sequence in nodes.nodes_of("vtkMRMLSequenceNode"):
        is_chosen = chosen is not None and chosen in (sequence, nodes.linked(sequence, "MainResult"))
        if is_chosen or nodes.stored(sequence, "Result") or nodes.stored(sequence, "Exhibit"):
            for node in display.shown_nodes(sequence):
                node.SetDisplayVisibility(is_chosen)
    fit_depth()


def show_chart(chart: Node) -> None:
    """Put a chart in the plot view, and switch to a layout that has one if need be."""
    if not layout.is_chosen():
        layout.choose_layout()
    tables.show_chart(chart)


def overlay(sequence: Node) -> None:
    """Show a sequence of maps over the cine."""
    proxy = nodes.proxy_of(sequence)
    proxy.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileViridis.txt")
    slicer.util.setSliceViewerLayers(foreground=proxy, foregroundOpacity=_MAP_OPACITY)


def jump_to_phase(result: Result, measurements: Measurements, *, systole: bool) -> None:
    """Stop every view at its own ED or ES."""
    first, browsers = result.views[0], {view.cine.view: view.browser for view in result.views}
    own_frames = {
        browsers[traced.segmentation.view]: traced.es if systole else traced.ed for traced in measurements.long_axis
    }
    examinations.stop_playing(first.image)
    examinations.show_frame(first.browser, measurements.result.first.phases[systole], own_frames)


def jump_to(result: Result, frame: int | None, index: int | None) -> None:
    """Stop the cine at a frame, and show a slice in the red view."""
    if frame is not None:
        examinations.stop_playing(result.image)
        result.browser.SetSelectedItemNumber(frame)
    if index is not None and (view := slice_view(STACK_VIEW)):
        view.JumpSliceByOffsetting(*(ijk_to_ras(result.image, result.cine) @ [0, 0, index, 1])[:3])


def shown_cine(name: str = STACK_VIEW) -> Node:
    """Return a slice view's volume if it is a sequence's proxy, or else None."""
    layers = layers_of(name)
    volume = layers and slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "")
    return volume if nodes.sequence_behind(volume) else None


def slice_on_show(result: Result) -> int | None:
    """Return the index of the slice in the red view, or None if that shows none of the stack's."""
    if (view := slice_view(STACK_VIEW)) is None:
        return None
    pose = np.linalg.inv(ijk_to_ras(result.image, result.cine)) @ slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
    index = round(float(pose[2, 3]))
    return index if np.abs(pose[2, :2]).max() <= _PARALLEL and 0 <= index < result.cine.voxels.shape[1] else None


def shown_slice(result: Result) -> int:
    """Return the index of the slice in the red view, for a correction that needs one."""
    if (index := slice_on_show(result)) is None:
        raise CineError("The red view shows no slice of the stack. Press Show, and scroll to the slice.")
    return index
