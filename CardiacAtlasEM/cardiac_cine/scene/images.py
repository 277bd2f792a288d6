"""Cines from volume nodes, and volume sequences from cines."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import slicer
import vtk

from cardiac_cine.cine import LPS_TO_RAS, Array, Cine, View
from cardiac_cine.errors import CineError
from cardiac_cine.reading.checks import checked, colour_error
from cardiac_cine.reading.grids import geometry_of, stack_frames
from cardiac_cine.reading.times import known_times
from cardiac_cine.scene import memory, nodes, records
from cardiac_cine.scene.nodes import Node

SAME_GRID_MM = 1e-3
"""Two matrices this close, entry by entry, are one grid: a saved scene rounds them."""
_DETAILS = ("cycle_ms", "description", "series", "height_cm", "weight_kg", "sex", "age_years")
"""What a cine knows that a volume node has no place for."""


def add_cine(cine: Cine, name: str) -> Node:
    """Add a volume sequence with its browser. Its index is in ms only where the times are known."""
    with nodes.all_or_nothing():
        frames = zip(map(str, cine.times_ms or range(len(cine.voxels))), volume_nodes(cine), strict=True)
        index_name, unit = ("time", "ms") if cine.times_ms else ("frame", "")
        sequence = nodes.add_sequence(name, frames, index_name, unit)
        memory.remember(sequence, "source", cine.source)
        details = {key: getattr(cine, key) for key in _DETAILS}
        details |= {"notes": cine.notes, "warnings": list(map(asdict, cine.warnings))}
        details |= {"stored_header": cine.geometry.stored_header, "view": cine.view}
        nodes.store(sequence, "Study", details | {"oriented": cine.geometry.oriented})
        nodes.play(sequence).GetProxyNode(sequence).SetName(sequence.GetName())
    return sequence


def volume_nodes(cine: Cine) -> list[Node]:
    """Give a volume node for each frame, outside the scene."""
    voxels, matrix = cine.geometry.as_stored(cine.voxels)
    volumes = [slicer.vtkMRMLScalarVolumeNode() for _ in voxels]
    for volume, frame in zip(volumes, voxels, strict=True):
        volume.SetIJKToRASMatrix(nodes.vtk_matrix(LPS_TO_RAS @ matrix))
        # Slicer takes no 64-bit integers.
        slicer.util.updateVolumeFromArray(
            volume, frame.astype(float) if frame.dtype in (np.int64, np.uint64) else frame
        )
    return volumes


def cine_of(node: Node) -> Cine:
    """Read a volume sequence, its proxy, a multi-volume or a plain volume, in the node's own coordinates."""
    if node is None:
        raise CineError("No cine is chosen. Load a study, or the sample.")
    sequence = nodes.sequence_behind(node)
    frames = nodes.frames_of(sequence) if sequence else [node]
    if not frames or not all(frame.IsA("vtkMRMLVolumeNode") and frame.GetImageData() for frame in frames):
        raise CineError("The chosen node holds no images. Choose a volume, or a sequence of volumes.")
    if sequence is None:
        return _cine_of_frames(frames, node, None)
    # Reading and checking a cine takes longer than measuring it, and every edit is measured.
    stamp = _stamp(sequence, frames)
    if (known := memory.recall(sequence, "cine")) is None or known[0] != stamp:
        cine = _cine_of_frames(frames, sequence, sequence)
        memory.remember(sequence, "cine", known := (stamp, replace(cine, beat_frames=cine.cycle.beat_frames)))
    return known[1]


def _stamp(sequence: Node, frames: list[Node]) -> list[object]:
    """Give what changes whenever the cine in a sequence does."""
    own = [sequence.GetAttribute(name) for name in sequence.GetAttributeNames()]
    indices = [sequence.GetIndexUnit(), *map(sequence.GetNthIndexValue, range(len(frames)))]
    return [*own, *indices, *((frame.GetMTime(), frame.GetImageData().GetMTime()) for frame in frames)]


def _cine_of_frames(frames: list[Node], node: Node, sequence: Node) -> Cine:
    cines = [_read(frame) for frame in frames]
    triggers = [frame.GetAttribute("DICOM.triggerTime") for frame in frames]
    if all(triggers) and cines[0].voxels.shape[1] == 1:
        from cardiac_cine.reading.regroup import regroup  # pydicom is slow to import

        return checked(regroup(cines, [float(trigger) for trigger in triggers]))
    cine = stack_frames(cines)
    cine = replace(cine, times_ms=_times(node, len(cine.voxels)))
    if sequence and (study := records.study_record(sequence)):
        source = memory.recall(sequence, "source")
        cine = replace(
            cine,
            geometry=replace(cine.geometry, oriented=study["oriented"], stored_header=study.get("stored_header")),
            view=View(study.get("view", View.UNKNOWN)),
            notes=tuple(study["notes"]),
            warnings=records.warnings_of(study["warnings"]),
            source=source if source and source.matches(cine) else None,
            **{key: study[key] for key in _DETAILS if key in study},
        )
    return checked(cine)


def in_slice_order(cine: Cine, ijk_to_lps: Array) -> Cine:
    """Give a cine whose stored slices Slicer has reversed in their first order again, which had this (4, 4) matrix.

    Slicer reverses a left-handed volume when it opens a scene. Any other cine is given back as it is.
    """
    axis = cine.geometry.stored_axes.index(2)
    reversal = np.eye(4)
    reversal[axis, [axis, 3]] = -1, cine.voxels.shape[-1 - axis] - 1
    if not np.allclose(cine.geometry.ijk_to_lps @ reversal, ijk_to_lps, atol=SAME_GRID_MM):
        return cine
    geometry = replace(cine.geometry, ijk_to_lps=ijk_to_lps)
    return replace(cine, voxels=np.ascontiguousarray(np.flip(cine.voxels, -1 - axis)), geometry=geometry)


def to_world(node: Node) -> Array:
    """Give the LPS matrix of the linear transforms above a node or its proxy. A warp is left out."""
    shown = nodes.proxy_of(node) if node.IsA("vtkMRMLSequenceNode") else node
    parent, matrix = shown and shown.GetParentTransformNode(), vtk.vtkMatrix4x4()
    if parent and parent.IsTransformToWorldLinear():
        parent.GetMatrixTransformToWorld(matrix)
    return LPS_TO_RAS @ slicer.util.arrayFromVTKMatrix(matrix) @ LPS_TO_RAS


def in_world(cine: Cine, node: Node) -> Cine:
    """Move a cine to where its node is shown, so that a transform's scale counts in the volumes."""
    return replace(cine, geometry=replace(cine.geometry, ijk_to_lps=to_world(node) @ cine.geometry.ijk_to_lps))


def pixel_at(points: Node, node: Node) -> tuple[float, float]:
    """Give the row and column, in a node's cine, of the last point of a markups node."""
    placed = [
        n
        for n in range(points.GetNumberOfControlPoints())
        if points.GetNthControlPointPositionStatus(n) == points.PositionDefined
    ]
    if not placed:
        raise CineError("No point has been placed. Click in the LV's cavity.")
    matrix = LPS_TO_RAS @ in_world(cine_of(node), node).geometry.ijk_to_lps
    column, row, *_ = np.linalg.solve(
        matrix, [*slicer.util.arrayFromMarkupsControlPoints(points, world=True)[placed[-1]], 1]
    )
    return float(row), float(column)


def check_in_scene(*cines: Node) -> None:
    """Refuse to go on with cines that the user has removed."""
    if not all(map(nodes.in_scene, cines)):
        raise CineError("The cine was removed from the scene during the run. Load it again.")


def sequence_for(node: Node, cine: Cine) -> Node:
    """Give the volume sequence that results for `cine` play with: the node's own, or else a new one in its place."""
    check_in_scene(node)
    sequence = nodes.sequence_behind(node)
    if sequence is None or sequence.GetNumberOfDataNodes() != len(cine.voxels):
        shown = nodes.proxy_of(sequence) if sequence else node
        sequence = add_cine(cine, "Cine")
        nodes.proxy_of(sequence).SetAndObserveTransformNodeID(shown.GetTransformNodeID() if shown else None)
    return sequence


def _read(volume: Node) -> Cine:
    image, matrix = volume.GetImageData(), vtk.vtkMatrix4x4()
    if image.GetNumberOfScalarComponents() > 1 and not volume.IsA("vtkMRMLMultiVolumeNode"):
        raise colour_error()
    volume.GetIJKToRASMatrix(matrix)
    first_voxel = np.eye(4)
    first_voxel[:3, 3] = image.GetExtent()[::2]
    geometry = geometry_of(LPS_TO_RAS @ slicer.util.arrayFromVTKMatrix(matrix) @ first_voxel)
    return Cine(np.moveaxis(voxels_of(image), -1, 0), geometry)


def voxels_of(image: Any) -> Array:
    """View vtkImageData as (k, j, i, component)."""
    from vtk.util.numpy_support import vtk_to_numpy

    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(*image.GetDimensions()[::-1], -1)


def _times(node: Node, count: int) -> tuple[float, ...] | None:
    """Give times that were measured. MultiVolumeImporter makes others up from the repetition time."""
    if labels := node.GetAttribute("MultiVolume.FrameLabels"):
        measured = node.GetAttribute("MultiVolume.FrameIdentifyingDICOMTagName") == "TriggerTime"
        values, unit = labels.split(","), "ms" if measured else ""
    elif node.IsA("vtkMRMLSequenceNode") and node.GetIndexType() == node.NumericIndex:
        values, unit = [node.GetNthIndexValue(number) for number in range(count)], node.GetIndexUnit()
    else:
        return None
    if not unit or len(values) != count:
        return None
    is_measured = bool(labels or records.study_record(node))
    return known_times([float(value) for value in values], unit, is_measured=is_measured)
