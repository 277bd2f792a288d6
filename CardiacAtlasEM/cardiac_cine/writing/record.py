"""What a result folder remembers of itself, so that a later run neither loses an edit nor repeats work."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Literal

import numpy as np

from cardiac_cine.cine import CHAMBERS, Array, Cine, Segmentation, View
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.plane import to_patient
from cardiac_cine.writing.folder import checksum
from cardiac_cine.writing.origin import Origin, images_digest, short_digest

RECORD = "cardiac-cine.json"
LABELS, MEASUREMENTS, VOLUMES = "labels.nii.gz", "measurements.json", "volumes.csv"
REPORT, MESHES, DICOM_SEG, PREVIEW = "report.html", "meshes", "dicom-seg", "preview.webp"
DICOM_SR, STRAIN, HINGES = "measurements.dcm", "strain", "hinges.json"
LABEL_FILES = (LABELS, *(f"labels-{view}.nii.gz" for view in CHAMBERS), HINGES)
"""The files that a user may edit. They are guarded, replaced and measured together, as "the labels"."""
_FORMAT = 1

Verdict = Literal["", "accepted", "rejected"]


@dataclass(frozen=True)
class Record:
    """The content of `cardiac-cine.json`. It holds no path.

    Attributes
    ----------
    files
        The checksum of each file that this program wrote, but for the labels.
    labels_file, labels_digest
        The checksum of the label files, and a digest of their content, when they were last measured.
    edited
        Whether those labels differ from what a method made, or cannot be shown not to.
    label_set
        The name of the labels' label set, or "" where somebody else made them.
    provenance, warnings, confidence, notes
        What the method knew of its labels. Measuring them again cannot bring this back.
    view_images
        A digest of each long-axis view's pixels, by which its cine is found again.
    written_hinges
        The `hinge_positions` of each long-axis view as this program wrote them, which tell what was moved since.
    fingerprint
        A digest of the method's settings and model, where a batch ran it.
    choices, subject
        What was set for this one result, as in `Choices`; and what a table of subjects says of the patient.
        A choice goes before the table.
    verdict
        A reviewer's decision. It lapses when the labels change.
    indicators
        Numbers by which a cohort is put in order for review.
    version
        The release that last measured the labels, or "" where a batch must measure them again.
    """

    name: str = ""
    origin: Origin | None = None
    files: dict[str, str] = field(default_factory=dict)
    labels_file: str = ""
    labels_digest: str = ""
    edited: bool = False
    label_set: str = ""
    provenance: dict[str, Any] = field(default_factory=dict)
    warnings: list[dict[str, Any]] = field(default_factory=list)
    confidence: list[list[float]] | None = None
    notes: list[str] = field(default_factory=list)
    view_images: dict[str, str] = field(default_factory=dict)
    written_hinges: dict[str, list[Any]] = field(default_factory=dict)
    fingerprint: str = ""
    choices: dict[str, Any] = field(default_factory=dict)
    subject: dict[str, Any] = field(default_factory=dict)
    verdict: Verdict = ""
    indicators: dict[str, float] = field(default_factory=dict)
    version: str = ""

    @classmethod
    def load(cls, folder: Path) -> "Record | None":
        """Read a folder's record, or give None if it has none that is whole."""
        content = read_json(folder / RECORD)
        if content.pop("format", _FORMAT) != _FORMAT:
            raise CineError("The results were written by a newer release. Upgrade.")
        try:
            origin = content.pop("origin")
            record = cls(origin=origin and Origin(**origin), **content)
        except (KeyError, TypeError):
            return None
        return record if all(map(_lies_within, record.files)) else None

    def save(self, folder: Path) -> None:
        """Write the record into a folder."""
        write_json(folder / RECORD, {"format": _FORMAT, **asdict(self)})

    def describing(self, segmentation: Segmentation, labels_file: str) -> "Record":
        """Give this record for other labels, whose file has the checksum `labels_file`."""
        digest = result_digest(segmentation)
        return replace(
            self,
            labels_file=labels_file,
            labels_digest=digest,
            edited=bool(segmentation.provenance.get("edited")) or "method" not in segmentation.provenance,
            label_set=segmentation.label_set.name,
            provenance=segmentation.provenance,
            warnings=[asdict(warning) for view in segmentation.views for warning in view.warnings],
            confidence=None if segmentation.confidence is None else segmentation.confidence.tolist(),
            notes=list(segmentation.notes),
            view_images=self.view_images
            | {one.view: images_digest(one.image) for one in segmentation.views if one.image and one.view.is_long_axis},
            verdict=self.verdict if digest == self.labels_digest else "",
        )

    def guards_labels(self, folder: Path) -> bool:
        """Tell whether the folder has a label file that may hold somebody's work."""
        return bool(label_files_in(folder)) and (self.edited or labels_checksum(folder) != self.labels_file)


def verdict_in(folder: Path) -> Verdict:
    """Give the verdict on a folder's labels, or "" if their file has changed since it was given."""
    record = Record.load(folder)
    return record.verdict if record and record.verdict and record.labels_file == labels_checksum(folder) else ""


def labels_name(view: View) -> str:
    """Give the name of a view's label file."""
    return f"labels-{view}.nii.gz" if view.is_long_axis else LABELS


def label_files_in(folder: Path) -> list[str]:
    """Name those of `LABEL_FILES` that a folder holds."""
    return [name for name in LABEL_FILES if os.path.lexists(folder / name)]


def labels_checksum(folder: Path) -> str:
    """Give the checksums of a folder's label files, joined; or "" if it has none."""
    return " ".join(checksum(folder / name) for name in label_files_in(folder))


def result_digest(segmentation: Segmentation) -> str:
    """Digest the labels of every view, and their hinges."""
    parts = [labels_digest(view.labels.voxels) for view in segmentation.views]
    parts += [labels_digest(np.nan_to_num(view.hinges)) for view in segmentation.views if view.hinges is not None]
    return "".join(parts)


def hinge_positions(hinges: Array, labels: Cine) -> Array:
    """Give a view's hinges as (frame, valve, 2, 3) LPS positions, to 0.01 mm. One that is missing is at the origin."""
    return np.nan_to_num(to_patient(hinges, 0, labels.geometry)).round(2)


def labels_digest(labels: Array) -> str:
    """Digest the content of an array, such as uint8 labels."""
    return short_digest(np.ascontiguousarray(labels).data)


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object. A missing or damaged file gives an empty one."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write a JSON object."""
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def _lies_within(name: str) -> bool:
    """Tell whether a recorded name stays inside its folder. Nothing outside it may ever be removed."""
    return not any(path.anchor or ".." in path.parts for path in (PurePosixPath(name), PureWindowsPath(name)))
