"""What is kept of a view beside its labels, in a result folder and in a saved scene alike; and how the two rejoin."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from cardiac_cine.cine import Array, Cine, View
from cardiac_cine.errors import QualityWarning
from cardiac_cine.labels.hinges import Hinges, Source
from cardiac_cine.labels.valves import closed_at_valves
from cardiac_cine.result import ExaminationResult, Provenance, Segmentation
from cardiac_cine.structures import LABEL_SETS, LabelSet
from cardiac_cine.unedited import Unedited
from cardiac_cine.writing.hinges import points_at, positions_of
from cardiac_cine.writing.origin import array_digest, images_digest


@dataclass(frozen=True)
class ViewRecord:
    """A view's result as this program last stored it, but for its voxels.

    Attributes
    ----------
    confidence, edited, unedited
        As in `Segmentation`.
    labels_digest
        A digest of the stored voxels, or "" where they are not known.
    image_digest
        A digest of a single slice's pixels, by which its cine is found again among the others.
    is_oriented
        Whether the axes are the patient's. A label file cannot tell that of a plane which lies along one of them.
    hinges, hinge_sources
        (frame, valve, 2) LPS positions in mm, None where there is none; and the `Source` of each.
    """

    view: View
    label_set: LabelSet
    provenance: Provenance = field(default_factory=Provenance)
    warnings: tuple[QualityWarning, ...] = ()
    confidence: list[list[float]] | None = None
    edited: bool = False
    labels_digest: str = ""
    image_digest: str = ""
    is_oriented: bool = False
    hinges: list[Any] | None = None
    hinge_sources: list[Any] | None = None
    unedited: Unedited | None = None

    @classmethod
    def of(cls, found: Segmentation) -> "ViewRecord":
        """Describe a view's result."""
        record = cls(
            found.view,
            found.label_set,
            found.provenance,
            found.warnings,
            None if found.confidence is None else found.confidence.tolist(),
            found.edited,
            array_digest(found.labels.voxels),
            images_digest(found.image) if found.image and not found.is_stack else "",
            found.labels.geometry.oriented,
            unedited=found.before_edits(),
        )
        return record.with_hinges(found.hinges, found.labels) if found.hinges else record

    def with_hinges(self, hinges: Hinges, grid: Cine) -> "ViewRecord":
        """Give this record with other hinges, whose points lie on a cine's grid."""
        return replace(self, hinges=positions_of(hinges.points, grid), hinge_sources=hinges.sources.tolist())

    def hinges_on(self, grid: Cine) -> Hinges | None:
        """Give the recorded hinges on a cine's grid; or None if there are none for its frames."""
        if self.hinges is None or len(self.hinges) != len(grid.voxels):
            return None
        return Hinges(points_at(self.hinges, grid), np.array(self.hinge_sources))

    def to_json(self) -> dict[str, Any]:
        """Give the record as JSON values."""
        warnings = list(map(asdict, self.warnings))
        return vars(self) | {
            "label_set": self.label_set.tag,
            "provenance": self.provenance.to_json(),
            "warnings": warnings,
            "unedited": self.unedited and asdict(self.unedited),
        }

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "ViewRecord":
        """Undo `to_json`."""
        typed: dict[str, Any] = {
            "view": View(content["view"]),
            "label_set": LABEL_SETS[content["label_set"]],
            "provenance": Provenance(**content["provenance"]),
            "warnings": tuple(QualityWarning(**entry) for entry in content["warnings"]),
            "unedited": Unedited(**content["unedited"]) if content.get("unedited") else None,
        }
        return cls(**content | typed)


def reconciled(
    record: ViewRecord, labels: Cine, points: Array | None = None, image: Cine | None = None
) -> Segmentation:
    """Give a view's result from its record, and from its labels and hinge points as the user has left them.

    This alone decides whether a view was edited. The labels and the hinges are made to agree: where a hinge was moved,
    the chambers end on its valve's new line; where only the labels were changed at a valve, its hinges follow them.
    The method's confidence lapses with any edit.

    Parameters
    ----------
    labels
        With the values of the record's label set.
    points
        (frame, valve, 2) complex points on the labels' grid. With None, the hinges are where the record has them.
    """
    are_labels_changed = array_digest(labels.voxels) != record.labels_digest
    edited, hinges = record.edited or are_labels_changed, record.hinges_on(labels)
    if hinges is None and points is not None:
        hinges = Hinges(points, np.full(points.shape, Source.FOUND))
    elif hinges and points is not None and (is_moved := hinges.differ_from(points).any(-1, keepdims=True)).any():
        hinges = hinges.moved_to(points)
        moved_valves = np.where(is_moved, hinges.known, np.nan)
        closed = closed_at_valves(labels.voxels, moved_valves, labels.geometry.pixel_mm, labels.view)
        labels = replace(labels, voxels=closed)
    if hinges:
        edited |= bool((hinges.sources == Source.PLACED).any())
        hinges = hinges.following(labels) if are_labels_changed else hinges
    return Segmentation(
        replace(labels, label_set=record.label_set),
        confidence=None if edited or record.confidence is None else np.array(record.confidence),
        warnings=record.warnings,
        provenance=record.provenance,
        image=image,
        hinges=hinges,
        edited=edited,
        unedited=record.unedited if edited else None,
    )


def result_digest(result: ExaminationResult) -> str:
    """Give a digest of every view's labels and hinges."""
    parts = [array_digest(view.labels.voxels) for view in result.views]
    parts += [array_digest(np.nan_to_num(view.hinges.points)) for view in result.views if view.hinges]
    return "".join(parts)
