"""The fitted heart in the scene: its beating surfaces, their colours, and its outline on each view."""

from dataclasses import dataclass

import numpy as np
import slicer

from cardiac_cine.cine import Array
from cardiac_cine.imaging.plane import to_patient
from cardiac_cine.labels.surfaces import Mesh
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.model.surfaces import OUTLINE_COLOUR, outlines
from cardiac_cine.measuring.model.wall import CIRCUMFERENTIAL, LONGITUDINAL, RADIAL, SEGMENT, THICKNESS
from cardiac_cine.scene import memory, models, nodes
from cardiac_cine.scene.aiming import fit_depth
from cardiac_cine.scene.fitting import Fitted
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result

_OUTLINE_PIXELS = 2
_FAINT_OPACITY = 0.1
"""Of the RV, while the LV is coloured. More would tint the septum."""
_LEGEND_POSITION, _LEGEND_SIZE = (0.95, 0.25), (0.15, 0.65)
"""As shares of the 3D view, which is small."""


@dataclass(frozen=True)
class Scale:
    """The colours of one of the wall's fields. The range is fixed, so that a colour means the same on every frame."""

    title: str
    table: str
    low: float
    high: float


SCALES = {
    SEGMENT: Scale("AHA", "vtkMRMLColorTableNodeRainbow", 1, 17),
    THICKNESS: Scale("mm", "vtkMRMLColorTableNodeFileViridis.txt", 0, 20),
    CIRCUMFERENTIAL: Scale("%", "vtkMRMLColorTableNodeFileDivergingBlueRed.txt", -30, 30),
    LONGITUDINAL: Scale("%", "vtkMRMLColorTableNodeFileDivergingBlueRed.txt", -30, 30),
    RADIAL: Scale("%", "vtkMRMLColorTableNodeFileDivergingBlueRed.txt", -80, 80),
}


def show_surfaces(result: Result, fitted: Fitted, shown_ijk_to_lps: Array) -> None:
    """Fill a result's surfaces. They were fitted where the cine is shown, and are kept in its own coordinates."""
    to_own = result.cine.geometry.ijk_to_lps @ np.linalg.inv(shown_ijk_to_lps)
    is_visible = nodes.proxy_of(result.sequence).GetDisplayVisibility()
    with nodes.updating_once():
        for structure in result.label_set:
            if (sequence := nodes.linked(result.sequence, role := models.surface_role(structure))) is None:
                nodes.link(result.sequence, role, sequence := models.surface_sequence(result.image, structure))
                nodes.proxy_of(sequence).SetDisplayVisibility(is_visible)
            fields = fitted.fields.get(structure.key, {})
            for frame, (model, meshes) in enumerate(zip(nodes.frames_of(sequence), fitted.meshes, strict=False)):
                mesh = meshes.get(structure.key)
                mesh = mesh and Mesh(mesh.points @ to_own[:3, :3].T + to_own[:3, 3], mesh.triangles)
                models.set_surface(model, mesh, {name: values[frame] for name, values in fields.items()})
            sequence.StorableModified()
    nodes.update_proxies(result.browser)
    fit_depth()


def colour_by(result: Result, field: str) -> bool:
    """Colour the LV's surfaces by one of `SCALES`, and tell whether they have it. If not, each has its own colour."""
    surfaces = {one.key: nodes.linked(result.sequence, models.surface_role(one)) for one in result.label_set}
    proxies = {key: proxy for key, one in surfaces.items() if one and (proxy := nodes.proxy_of(one))}
    has_field = "myocardium" in proxies and any(_has(one, field) for one in nodes.frames_of(surfaces["myocardium"]))
    for key, proxy in proxies.items():
        display, is_coloured = proxy.GetDisplayNode(), has_field and key != "rv"
        if is_coloured or display.GetScalarVisibility():  # otherwise any opacity that the user has set stays
            with slicer.util.NodeModify(display):
                display.SetScalarVisibility(is_coloured)
                display.SetOpacity(models.WALL_OPACITY if key == "myocardium" and not is_coloured else 1)
                if is_coloured:
                    _set_scale(display, field)
    if "myocardium" in proxies:
        _show_legend(proxies["myocardium"], SCALES[field] if has_field else None)
    if (right := proxies.get("rv")) and has_field != bool(nodes.stored(right, "Faint")):
        right.GetDisplayNode().SetOpacity(_FAINT_OPACITY if has_field else 1)
        nodes.store(right, "Faint", has_field)
    return has_field


def _has(model: Node, field: str) -> bool:
    return bool(field and model.GetPolyData() and model.GetPolyData().GetPointData().HasArray(field))


def _set_scale(display: Node, field: str) -> None:
    scale = SCALES[field]
    display.SetActiveScalar(field, 0)  # among the points' data
    display.SetAndObserveColorNodeID(scale.table)
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(scale.low, scale.high)


def _show_legend(model: Node, scale: Scale | None) -> None:
    logic = slicer.modules.colors.logic()
    legend = logic.AddDefaultColorLegendDisplayNode(model) if scale else logic.GetColorLegendDisplayNode(model)
    if legend:
        with slicer.util.NodeModify(legend):
            legend.SetVisibility(scale is not None)
            legend.SetVisibility2D(False)
            legend.SetTitleText(scale.title if scale else "")
            legend.SetLabelFormat("%.0f")
            legend.SetPosition(*_LEGEND_POSITION)
            legend.SetSize(*_LEGEND_SIZE)


def show_outlines(result: Result, measurements: Measurements | None) -> None:
    """Draw the outline of the measurements' heart on each view. Without one, remove it."""
    heart = measurements and measurements.heart
    if not (measurements and heart):
        nodes.remove_sequences([one for view in result.views for one in nodes.all_linked(view.sequence, "Outline")])
        return
    measured = {own.view: own for own in measurements.result.views}
    for view, own in [(view, measured[view.cine.view]) for view in result.views]:
        if (sequence := nodes.linked(view.sequence, "Outline")) is None:
            sequence = models.model_sequence(view.image, "Fitted outline", OUTLINE_COLOUR, in_slices=True)
            nodes.link(view.sequence, "Outline", sequence)
            nodes.proxy_of(sequence).GetDisplayNode().SetSliceIntersectionThickness(_OUTLINE_PIXELS)
            nodes.proxy_of(sequence).SetDisplayVisibility(nodes.proxy_of(view.sequence).GetDisplayVisibility())
        elif memory.recall(sequence, "heart") is heart:
            continue
        memory.remember(sequence, "heart", heart)
        nodes.proxy_of(sequence).SetAndObserveTransformNodeID(None)  # the heart is where the cine is shown
        geometry, frames = own.labels.geometry, nodes.frames_of(sequence)
        lines = [[np.zeros((0, 2, 3))] for _ in frames]
        for frame, index, loop in outlines(heart, own):
            lines[frame].append(to_patient(np.c_[loop[:-1], loop[1:]], index, geometry))
        for model, pieces in zip(frames, lines, strict=True):
            starts, ends = np.concatenate(pieces).swapaxes(0, 1)
            model.SetAndObservePolyData(models.lines_in_slices(starts, ends, geometry))
        sequence.StorableModified()
        nodes.update_proxies(view.browser)
