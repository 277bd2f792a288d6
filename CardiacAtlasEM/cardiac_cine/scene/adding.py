"""Run a method on a cine in the scene, and add what it gives as sequences that play with that cine."""

from collections.abc import Callable
from dataclasses import replace

import slicer

from cardiac_cine.cine import Array, Cine, Examination
from cardiac_cine.labels.cropped import Cropped
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.scene import examinations, hinges, images, nodes, records, segments
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.packages import installing_packages
from cardiac_cine.scene.result import on_grid, store_baseline
from cardiac_cine.writing.view_record import ViewRecord

_FILL_OPACITY, _OUTLINE_PIXELS = 0.12, 2
"""A faint fill and a firm outline leave the image under a contour visible."""


@installing_packages
def segment_into_scene(
    node: Node,
    name: str,
    segment: Callable[[Examination], ExaminationResult],
    view: str | None = None,
    *,
    alone: bool = False,
) -> Node:
    """Segment a node's examination, and only then add the result, as new sequences: earlier ones keep their edits.

    Give the sequence of the first view. `view` and `alone` are as in `examination_of`.
    """
    examination, members = examinations.examination_of(node, view, alone=alone)
    result = segment(examination)
    images.check_in_scene(node, *(member for _, member in members))
    return add_result(result, name, members)


def add_result(result: ExaminationResult, name: str, members: list[tuple[Cine, Node]]) -> Node:
    """Add a sequence for each view, and give the first. `members` pairs the examination's cines with their nodes."""
    with nodes.all_or_nothing(), nodes.updating_once():
        sequences: list[Node] = []
        for one in result.views:
            assert one.image
            source = next(member for cine, member in members if cine.voxels is one.image.voxels)
            title = one.view.words.capitalize() if sequences else name
            sequences.append(sequence := _add_view(source, title, one))
            if one is not result.first:
                nodes.link(sequences[0], f"View{one.view}", sequence)
                nodes.link(sequence, "MainResult", sequences[0])
                examinations.name_views({one.view: nodes.linked(sequence, "Image")})
        records.store_remarks(sequences[0], result)
    return sequences[0]


def _add_view(node: Node, name: str, segmentation: Segmentation) -> Node:
    cine = replace(images.cine_of(node), view=segmentation.view)
    labels, label_set = segmentation.labels.voxels, segmentation.label_set
    image = images.sequence_for(node, cine)
    frames = segments.each_frame(labels, cine.geometry, label_set)
    sequence = nodes.add_alongside(image, f"{name} {records.name_of(image)}".strip(), frames, editable=True)
    nodes.link(sequence, "Image", image)
    segmentation = on_grid(segmentation, cine.labelled(labels, label_set))
    records.store_view_record(sequence, ViewRecord.of(segmentation), cine)
    store_baseline(sequence, Cropped.of(labels))
    if segmentation.hinges:
        hinges.add_hinges(sequence, image, cine, segmentation.hinges.points)
    with slicer.util.NodeModify(display := nodes.proxy_of(sequence).GetDisplayNode()):
        display.SetOpacity2DFill(_FILL_OPACITY)
        display.SetSliceIntersectionThickness(_OUTLINE_PIXELS)
    return sequence


@installing_packages
def maps_into_scene(node: Node, compute: Callable[[Cine], dict[str, Array]]) -> dict[str, Node]:
    """Compute maps on the grid of a node's cine, and add each as a volume sequence that plays with it."""
    cine = images.cine_of(node)
    maps = compute(images.in_world(cine, node))
    with nodes.all_or_nothing():
        image = images.sequence_for(node, cine)
        return {n: nodes.add_alongside(image, n, images.volume_nodes(replace(cine, voxels=v))) for n, v in maps.items()}
