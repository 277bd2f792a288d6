"""A long-axis view's hinge points, as a sequence of point lists that the user can drag."""

import numpy as np
import slicer

from cardiac_cine.cine import RAS_SIGNS, Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.plane import from_patient, to_patient
from cardiac_cine.labels.valves import hinge_keys, snapped
from cardiac_cine.scene import nodes
from cardiac_cine.scene.nodes import Node

_GLYPH_PERCENT = 2.5


def add_hinges(result: Node, image: Node, cine: Cine, hinges: Array) -> None:
    """Add a result's (frame, valve, 2) hinges. `cine` is in its node's own coordinates."""
    points = slicer.vtkMRMLMarkupsFiducialNode()
    for key in hinge_keys(cine):
        points.AddControlPoint([0, 0, 0], key.replace("_", " "))
    points.SetFixedNumberOfControlPoints(True)
    frames = (_placed(points, positions) for positions in _positions(hinges, cine))
    sequence = nodes.add_alongside(image, f"Hinges {cine.view}", frames, editable=True)
    nodes.link(result, "Hinges", sequence)
    _note_settled(result, hinges)
    prepare_for_saving()
    with slicer.util.NodeModify(display := nodes.proxy_of(sequence).GetDisplayNode()):
        display.SetPointLabelsVisibility(False)
        display.SetGlyphScale(_GLYPH_PERCENT)
        display.SetSelectedColor(1, 1, 1)


def prepare_for_saving() -> None:
    """Give each sequence of hinges the node in which Slicer looks for its units, or it logs a warning per frame."""
    for result in nodes.nodes_of("vtkMRMLSequenceNode"):
        scene = (sequence := nodes.linked(result, "Hinges")) and sequence.GetSequenceScene()
        if scene and scene.GetFirstNodeByClass("vtkMRMLSelectionNode") is None:
            scene.AddNode(slicer.vtkMRMLSelectionNode())


def read_hinges(result: Node, cine: Cine) -> Array | None:
    """Give a result's hinges as they are now; or None if it has none, or the user has deleted them."""
    if (sequence := nodes.linked(result, "Hinges")) is None:
        return None
    frames, count = nodes.frames_of(sequence), len(hinge_keys(cine))
    if len(frames) != len(cine.voxels) or any(frame.GetNumberOfControlPoints() != count for frame in frames):
        raise CineError("Hinge points were added or removed. Undo that, or delete the hinges' sequence.")
    positions = [
        [f.GetNthControlPointPosition(n) if f.GetNthControlPointVisibility(n) else [np.nan] * 3 for n in range(count)]
        for f in frames
    ]
    return snapped(from_patient(np.array(positions) * RAS_SIGNS, cine.geometry)[0].reshape(len(frames), -1, 2))


def shown_hinges(result: Node) -> Array:
    """Give the (frame, valve, 2) complex points at which this program last put the markers; NaN for a hidden one."""
    numbers = np.array(nodes.stored(result, "SettledHinges"))
    points = numbers.view(complex).reshape(len(numbers), -1, 2)
    return np.where(points == 0, np.nan, points)


def settle(result: Node, cine: Cine, hinges: Array) -> None:
    """Move the points to these hinges, with which the labels now agree."""
    _note_settled(result, hinges)
    sequence = nodes.linked(result, "Hinges")
    for points, positions in zip(nodes.frames_of(sequence), _positions(hinges, cine), strict=True):
        _placed(points, positions)
    sequence.StorableModified()
    nodes.update_proxies(nodes.browser_of(sequence))


def _positions(hinges: Array, cine: Cine) -> Array:
    """Give (frame, valve, 2) complex hinges as (frame, point, 3) RAS positions."""
    return to_patient(hinges.reshape(len(hinges), -1), 0, cine.geometry) * RAS_SIGNS


def _placed(points: Node, positions: Array) -> Node:
    """Give a point list with its points moved to (point, 3) positions. One that is NaN is hidden."""
    for number, position in enumerate(np.nan_to_num(positions)):
        points.SetNthControlPointPosition(number, *position)
        points.SetNthControlPointVisibility(number, bool(np.isfinite(positions[number]).all()))
    return points


def _note_settled(result: Node, hinges: Array) -> None:
    numbers = np.ascontiguousarray(np.nan_to_num(hinges).reshape(len(hinges), -1)).view(float)
    nodes.store(result, "SettledHinges", numbers.tolist())
