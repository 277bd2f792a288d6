"""Labels as segmentation nodes, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import slicer
import vtk

from cardiac_cine.cine import LPS_TO_RAS, Array, Geometry
from cardiac_cine.errors import CineError
from cardiac_cine.labels.structures import CATEGORY, LabelSet, Structure
from cardiac_cine.scene import nodes
from cardiac_cine.scene.images import SAME_GRID_MM, voxels_of
from cardiac_cine.scene.nodes import Node

TERMINOLOGY = "Cardiac cine MR"
"""The name of the context in CardiacAtlasEM/Resources/CardiacCine.term.json."""
_LABELMAP = "Binary labelmap"


def new_frame(labels: Array, geometry: Geometry, label_set: LabelSet) -> Node:
    """Give a segmentation node, outside the scene, for one frame's (slice, row, column) labels."""
    node = slicer.vtkMRMLSegmentationNode()
    write_frame(node, labels, geometry, label_set)
    return node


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


def read_frame(node: Node, geometry: Geometry, shape: tuple[int, ...], values: Mapping[str, int]) -> Array:
    """Give the (slice, row, column) labels of the segments that `values` names by ID. The first wins an overlap."""
    labels = np.zeros(shape, np.uint8)
    stored, matrix = geometry.as_stored(labels)
    segmentation = node.GetSegmentation()
    for key, value in reversed(list(values.items())):
        if (segment := segmentation.GetSegment(key)) is None:
            continue
        if (image := segment.GetRepresentation(_LABELMAP)) is None:
            raise CineError("The segmentation has no labelmap. Create one in the Segmentations module.")
        own = vtk.vtkMatrix4x4()
        image.GetImageToWorldMatrix(own)
        if not image.IsEmpty() and not np.allclose(
            slicer.util.arrayFromVTKMatrix(own), LPS_TO_RAS @ matrix, atol=SAME_GRID_MM
        ):
            resample = slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage
            resample(image, _oriented_image(labels, geometry), resampled := slicer.vtkOrientedImageData())
            image = resampled
        if image.IsEmpty() or image.GetPointData().GetScalars() is None:
            continue
        first = np.array(image.GetExtent()[4::-2])  # editing shrinks a labelmap to its content
        inside = voxels_of(image)[..., 0][
            tuple(slice(max(-at, 0), max(n - at, 0)) for at, n in zip(first, stored.shape, strict=True))
        ]
        target = stored[tuple(slice(max(at, 0), max(at, 0) + n) for at, n in zip(first, inside.shape, strict=True))]
        target[inside == segment.GetLabelValue()] = value
    return labels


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
