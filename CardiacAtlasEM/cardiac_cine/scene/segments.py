"""Labels as segmentation nodes, and back."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
import slicer
import vtk

from cardiac_cine.cine import LPS_TO_RAS, Array, Geometry
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.scene import nodes
from cardiac_cine.scene.images import SAME_GRID_MM, voxels_of
from cardiac_cine.scene.nodes import Node
from cardiac_cine.structures import CATEGORY, LabelSet, Structure

TERMINOLOGY = "Cardiac cine MR"
"""The name of the context in CardiacAtlasEM/Resources/CardiacCine.term.json."""
_LABELMAP = "Binary labelmap"


def new_frame(labels: Array, geometry: Geometry, label_set: LabelSet) -> Node:
    """Give a segmentation node, outside the scene, for one frame's (slice, row, column) labels."""
    node = slicer.vtkMRMLSegmentationNode()
    write_frame(node, labels, geometry, label_set)
    return node


def each_frame(labels: Array, geometry: Geometry, label_set: LabelSet) -> Iterator[Node]:
    """Give one node again and again, with each frame of (frame, slice, row, column) labels, for a sequence to copy.

    Slicer takes far longer to discard a node whose segments share a labelmap than to copy it.
    """
    node = new_frame(labels[0], geometry, label_set)
    voxels = voxels_of(node.GetSegmentation().GetNthSegment(0).GetRepresentation(_LABELMAP))
    for frame in geometry.as_stored(labels)[0]:
        voxels[..., 0] = frame
        yield node


def write_frame(node: Node, labels: Array, geometry: Geometry, label_set: LabelSet) -> None:
    """Put labels into the structures' segments, which share one labelmap. Other segments stay as they are."""
    segmentation, image = node.GetSegmentation(), _oriented_image(labels, geometry)
    converter = slicer.vtkSegmentationConverter
    segmentation.SetConversionParameter(
        converter.GetReferenceImageGeometryParameterName(), converter.SerializeImageGeometry(image)
    )
    for structure in label_set:
        segment = segmentation.GetSegment(structure.key) or _new_segment(structure)
        segment.SetLabelValue(structure.value)
        segment.AddRepresentation(_LABELMAP, image)
        if segmentation.GetSegment(structure.key) is None:
            segmentation.AddSegment(segment, structure.key)
    image.Modified()


def read_frame(node: Node, geometry: Geometry, labels: Array, values: Mapping[str, int]) -> Array:
    """Fill empty (slice, row, column) labels with the segments that `values` names by ID. The first wins an overlap."""
    segmentation = node.GetSegmentation()
    held = [(segment, value) for key, value in values.items() if (segment := segmentation.GetSegment(key))]
    for image, layer in groupby(reversed(held), lambda one: one[0].GetRepresentation(_LABELMAP)):
        if image is None:
            raise CineError("The segmentation has no labelmap. Create one in the Segmentations module.")
        if placed := _overlap(image, labels, geometry):
            inside, target = placed
            for segment, value in layer:
                np.copyto(target, np.uint8(value), where=inside == segment.GetLabelValue())
    return labels


def _overlap(image: Any, labels: Array, geometry: Geometry) -> tuple[Array, Array] | None:
    """Give the labelled part of a labelmap, on the grid of `labels`; and a view of the same part of those."""
    stored, matrix = geometry.as_stored(labels)
    own = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(own)
    is_on_grid = np.abs(slicer.util.arrayFromVTKMatrix(own) - LPS_TO_RAS @ matrix).max() <= SAME_GRID_MM
    if not image.IsEmpty() and not is_on_grid:
        resample = slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage
        resample(image, _oriented_image(labels, geometry), resampled := slicer.vtkOrientedImageData())
        image = resampled
    if image.IsEmpty() or image.GetPointData().GetScalars() is None:
        return None
    first = np.array(image.GetExtent()[4::-2])  # editing shrinks a labelmap to its content
    inside = voxels_of(image)[..., 0][
        tuple(slice(max(-at, 0), max(n - at, 0)) for at, n in zip(first, stored.shape, strict=True))
    ]
    if not inside.size:
        return None
    target = stored[tuple(slice(max(at, 0), max(at, 0) + n) for at, n in zip(first, inside.shape, strict=True))]
    box = bounding_box(inside)
    return inside[:, *box], target[:, *box]


def drop_labelmaps(node: Node) -> None:
    """Empty a segmentation that has left the scene. Slicer would first give each segment a labelmap of its own."""
    segmentation = node.GetSegmentation()
    for key in segmentation.GetSegmentIDs():
        segmentation.GetSegment(key).RemoveRepresentation(_LABELMAP)


def stamp(node: Node) -> list[object]:
    """Give what changes whenever a segmentation's labels do, without reading them."""
    segmentation, found = node.GetSegmentation(), []
    for key in segmentation.GetSegmentIDs():
        segment = segmentation.GetSegment(key)
        image = segment.GetRepresentation(_LABELMAP)
        found += [key, segment.GetLabelValue(), image and image.GetMTime()]
    return found


def reference_grid(node: Node, geometry: Geometry) -> Array:
    """Give the (4, 4) matrix to LPS of the grid that a segmentation was made on, in `geometry`'s axis order."""
    converter, matrix = slicer.vtkSegmentationConverter, vtk.vtkMatrix4x4()
    text = node.GetSegmentation().GetConversionParameter(converter.GetReferenceImageGeometryParameterName())
    converter.DeserializeImageGeometry(text, matrix, [0] * 6)  # the list takes the extent
    return (LPS_TO_RAS @ slicer.util.arrayFromVTKMatrix(matrix))[:, [*geometry.stored_axes, 3]]


def _new_segment(structure: Structure) -> Any:
    segment = slicer.vtkSegment()
    segment.SetName(structure.name)
    segment.SetColor(*(channel / 255 for channel in structure.colour))
    category, kind = f"SCT^{'^'.join(CATEGORY)}", f"SCT^{structure.code}^{structure.meaning}"
    entry = f"{TERMINOLOGY}~{category}~{kind}~^^~Anatomic codes - DICOM master list~^^~^^"
    segment.SetTag(segment.GetTerminologyEntryTagName(), entry)
    return segment


def _oriented_image(labels: Array, geometry: Geometry) -> Any:
    stored, matrix = geometry.as_stored(labels)
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(stored.shape[::-1])
    image.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
    image.SetImageToWorldMatrix(nodes.vtk_matrix(LPS_TO_RAS @ matrix))
    voxels_of(image)[..., 0] = stored
    return image
