"""A segmentation sequence, together with its image and with what a method knew of it."""

import base64
import zlib
from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Array, Cine, View
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.imaging.masks import differing_images
from cardiac_cine.labels.cropped import Cropped, shared_box
from cardiac_cine.labels.values import standard_labels, values_in
from cardiac_cine.labels.valves import snapped
from cardiac_cine.result import Choices, ExaminationResult, Segmentation
from cardiac_cine.scene import examinations, hinges, images, nodes, records, segments
from cardiac_cine.scene.nodes import Node
from cardiac_cine.structures import FOUR_CHAMBER, LV, VENTRICLES, LabelSet
from cardiac_cine.workflow.label_files import LONE_LABEL
from cardiac_cine.workflow.stored import ADDED_SEGMENTS
from cardiac_cine.writing.view_record import ViewRecord, reconciled

_QUICK_COMPRESSION = 2


def on_grid(found: Segmentation, labels: Cine) -> Segmentation:
    """Give a result with the same voxels as `labels` in their place, which a transform may have moved and scaled."""
    if not found.hinges:
        return replace(found, labels=labels)
    (down, along), points = np.divide(labels.geometry.pixel_mm, found.labels.geometry.pixel_mm), found.hinges.points
    scaled = snapped(points.real * along + 1j * points.imag * down)
    return replace(found, labels=labels, hinges=replace(found.hinges, points=scaled))


def labels_on(node: Node, image: Node) -> Cine:
    """Give any segmentation on an image's grid, numbered by segment unless it is a long-axis result of ours.

    One that is no sequence is the shown frame's.
    """
    cine, sequence = images.cine_of(image), nodes.sequence_behind(node)
    shown = (nodes.proxy_of(sequence) or nodes.frames_of(sequence)[0]) if sequence else node
    frames = (
        _frames(sequence, nodes.sequence_behind(image), len(cine.voxels)) if sequence else {_shown_frame(image): node}
    )
    keys = dict.fromkeys(key for frame in frames.values() for key in frame.GetSegmentation().GetSegmentIDs())
    matrix = np.linalg.inv(images.to_world(shown)) @ images.to_world(image) @ cine.geometry.ijk_to_lps
    labels = np.zeros(cine.voxels.shape, np.uint8)
    numbered = {key: value for value, key in enumerate(keys, 1)}
    values = FOUR_CHAMBER.value_by_key if {"lv", "la"} <= set(keys) else numbered
    for number, frame in frames.items():
        segments.read_frame(frame, replace(cine.geometry, ijk_to_lps=matrix), labels[number], values)
    return replace(images.in_world(cine, image), voxels=labels)


class Result:
    """A view of a segmentation sequence or its proxy: ours, or another tool's that plays with a volume sequence."""

    def __init__(self, node: Node) -> None:
        sequence = nodes.sequence_behind(node)
        if not sequence or sequence.GetDataNodeClassName() != "vtkMRMLSegmentationNode":
            raise CineError("That is not a segmentation sequence. Choose one, or press Apply to make one.")
        self.sequence, self.browser = sequence, nodes.browser_of(sequence)
        self._others: dict[Node, Result] = {}
        self.image = records.image_of(sequence)
        if not self.browser or not self.image or self.image is sequence:
            raise CineError("The segmentation does not play with a cine. Add both to one sequence browser.")
        self.cine = images.cine_of(self.image)
        """The image, in its node's own coordinates. Its slices are in the order of the baseline and the warnings."""
        self.record = records.view_record(sequence, self.cine)
        """What our method knew of the labels, or None for those of another tool."""
        if self.record:  # release 0.1.0 recorded no matrix, but its segmentation nodes kept theirs
            grid = nodes.stored(sequence, "Result").get("ijk_to_lps") or segments.reference_grid(
                sequence.GetNthDataNode(0), self.cine.geometry
            )
            view = self.cine.view if self.record.view is View.UNKNOWN else self.record.view
            self.cine = replace(images.in_slice_order(self.cine, np.array(grid)), view=view)

    @property
    def label_set(self) -> LabelSet:
        """What the labels stand for."""
        return self.record.label_set if self.record else VENTRICLES

    @property
    def choices(self) -> Choices:
        """What was set in a panel for this result and its further views."""
        return Choices(**nodes.stored(records.main_result(self.sequence), "Choices") or {})

    def labels(self) -> Array:
        """Read the labels as they are now, edits included."""
        if not self.record:
            return standard_labels(labels_on(self.sequence, self.image).voxels)
        labels = np.zeros(self.cine.voxels.shape, np.uint8)
        for number, frame in _frames(self.sequence, self.image, len(labels)).items():
            self._read(frame, labels[number])
        return labels

    @property
    def views(self) -> list["Result"]:
        """The results of all of the examination's views, the first one first."""
        sequences = [
            one for one in records.view_sequences(self.sequence) if one is self.sequence or nodes.proxy_of(one)
        ]
        self._others = {one: self._others.get(one) or Result(one) for one in sequences if one is not self.sequence}
        return [self._others.get(one, self) for one in sequences]

    def examination(self) -> ExaminationResult:
        """Give the whole examination's result as it is now, where it is shown. The user's `choices` are left out."""
        examinations.share_transform(self.image)
        return records.result_of(self.sequence, (view.segmentation() for view in self.views))

    def stamp(self) -> list[object]:
        """Give what changes with any edit of the examination's result or choices, and not with the frame on show."""
        found: list[object] = [self.choices]
        for view in self.views:
            points = hinges.read_hinges(view.sequence, view.cine)
            found += [images.to_world(view.image).tobytes(), None if points is None else points.tobytes()]
            found += map(segments.stamp, nodes.frames_of(view.sequence))
        return found

    def segmentation(self) -> Segmentation:
        """Give this view's result as it is now, where it is shown.

        The labels and the hinges are first made to agree, in the scene too: whichever the user moved, the other
        follows.
        """
        voxels = self.labels()
        if self.record:
            found = self._reconciled(self.record, self.cine.labelled(voxels, self.label_set))
        else:
            warnings = (LONE_LABEL,) if values_in(voxels) == [LV] else ()
            found = Segmentation(self.cine.labelled(voxels, None), warnings=warnings)
        if self.has_added_segments:
            added = "Segments that were added by hand are not measured. Paint in the result's own segments."
            found = replace(found, warnings=(*found.warnings, QualityWarning(ADDED_SEGMENTS, added)))
        found = on_grid(found, images.in_world(found.labels, self.image))
        return replace(found, image=images.in_world(self.cine, self.image))

    def _reconciled(self, record: ViewRecord, labels: Cine) -> Segmentation:
        """Join the labels and the markers to their record, and show the outcome.

        The record keeps only what the user dragged. Hinges that follow a stroke of the brush go back with its Undo.
        """
        points, recorded = hinges.read_hinges(self.sequence, self.cine), record.hinges_on(labels)
        if points is None or recorded is None:
            return reconciled(record, labels)
        shown = replace(recorded, points=hinges.shown_hinges(self.sequence))
        if (is_dragged := shown.differ_from(points).any(-1, keepdims=True)).any():
            start = replace(recorded, points=np.where(is_dragged, shown.points, recorded.points))
            wanted = np.where(is_dragged, points, recorded.points)
            found = reconciled(record.with_hinges(start, labels), labels, wanted)
            self.change(Cropped.of(labels.voxels), Cropped.of(found.labels.voxels), self.baseline)
            record = record.with_hinges(start.moved_to(wanted), labels)
        else:
            found = reconciled(record, labels)
        assert found.hinges
        if not np.array_equal(found.hinges.points, shown.points, equal_nan=True):
            self.record = record
            records.store_view_record(self.sequence, record, self.cine)
            hinges.settle(self.sequence, self.cine, found.hinges.points)
        return found

    @property
    def has_added_segments(self) -> bool:
        """Whether a result of ours has segments beyond its label set. They are neither measured nor exported."""
        keys = {key for frame in nodes.frames_of(self.sequence) for key in frame.GetSegmentation().GetSegmentIDs()}
        return bool(self.record and keys - set(self.label_set.keys))

    @property
    def baseline(self) -> Cropped:
        """The labels after the last automatic step. What differs from them is the user's edit."""
        self._check_ours()
        stored, shape = nodes.stored(self.sequence, "Baseline"), self.cine.voxels.shape
        if isinstance(stored, str):  # release 0.1.0 stored the whole image
            stored = {"corner": [0, 0], "shape": shape, "whole": shape, "labels": stored}
        content = np.frombuffer(zlib.decompress(base64.b64decode(stored["labels"])), np.uint8)
        if tuple(stored["whole"]) != shape or content.size != np.prod(stored["shape"]):
            raise CineError("The cine has changed size since it was segmented. Press Apply again.")
        return Cropped(content.reshape(stored["shape"]), stored["corner"], shape)

    def is_edited(self) -> bool:
        """Tell whether the labels, once closed at any dragged hinge, have changed since the last automatic step."""
        return bool(differing_images(self.segmentation().labels.voxels, self.baseline.whole()).any())

    def note_edited_images(self, edited: Array) -> Array:
        """Add (frame, slice) marks to those of the images that the user has ever edited, and give the earlier ones."""
        earlier = np.zeros_like(edited)
        for frame, index in nodes.stored(self.sequence, "EditedImages") or ():
            earlier[frame, index] = True
        nodes.store(self.sequence, "EditedImages", np.argwhere(earlier | edited).tolist())
        return earlier

    def change(self, old: Cropped, new: Cropped, baseline: Cropped) -> bool:
        """Turn `old` labels into `new`, but for voxels that the user has edited since. Tell whether the two differ."""
        self._check_ours()
        frames, box = _frames(self.sequence, self.image, old.shape[0]), shared_box(old, new, 0)
        was, becomes = old.within(box), new.within(box)
        differing = [number for number in frames if not np.array_equal(was[number], becomes[number])]
        for number in differing:
            current = self._read(frames[number], np.zeros(old.shape[1:], np.uint8))
            np.copyto(current[:, *box], becomes[number], where=current[:, *box] == was[number])
            segments.write_frame(frames[number], current, self.cine.geometry, self.label_set)
            frames[number].StorableModified()
        self.sequence.StorableModified()
        store_baseline(self.sequence, baseline)
        return bool(differing)

    def _read(self, frame: Node, labels: Array) -> Array:
        return segments.read_frame(frame, self.cine.geometry, labels, self.label_set.value_by_key)

    def _check_ours(self) -> None:
        if not self.record:
            raise CineError("Only a result of this extension can be corrected here. Use Segment Editor.")


def _frames(sequence: Node, image: Node, count: int) -> dict[int, Node]:
    """Match a sequence's items to an image's frames by index value. A frame with none is unlabelled."""
    if image is None or image.GetNumberOfDataNodes() != count:
        raise CineError("The segmentation sequence does not have the cine's frames. Segment the cine's own sequence.")
    found = {number: sequence.GetDataNodeAtValue(image.GetNthIndexValue(number), True) for number in range(count)}
    return {number: frame for number, frame in found.items() if frame is not None}


def _shown_frame(image: Node) -> int:
    sequence = nodes.sequence_behind(image)
    browser = sequence and nodes.browser_of(sequence)
    return max(int(browser.GetSelectedItemNumber()), 0) if browser else 0


def store_baseline(sequence: Node, labels: Cropped) -> None:
    """Keep a view's labels as the `Result.baseline` of its sequence."""
    part, corner = labels.part, labels.corner
    packed = base64.b64encode(zlib.compress(part.tobytes(), _QUICK_COMPRESSION)).decode()
    nodes.store(sequence, "Baseline", {"corner": corner, "shape": part.shape, "whole": labels.shape, "labels": packed})
