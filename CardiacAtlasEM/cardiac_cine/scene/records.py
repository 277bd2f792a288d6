"""Read the records that a saved scene keeps in its sequence nodes, and migrate those of earlier formats."""

from collections.abc import Iterable, Mapping
from typing import Any

from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.labels.structures import VENTRICLES, LabelSet, label_set_named
from cardiac_cine.scene import nodes
from cardiac_cine.scene.nodes import Node

RESULT_FORMAT = 2


def study_record(sequence: Node) -> dict[str, Any] | None:
    """Give what the reader knew of a volume sequence, or None for one that this extension did not load."""
    record = nodes.stored(sequence, "Study")
    if record and "warnings" not in record:  # format 1 showed every note as a warning
        record |= {"notes": [], "warnings": [{"code": "input", "message": note} for note in record["notes"]]}
    return record


def name_of(sequence: Node) -> str:
    """Give the name of a volume sequence's study, or "" where that is unknown."""
    return (study_record(sequence) or {}).get("name", "")


def result_record(sequence: Node) -> dict[str, Any] | None:
    """Give what a method knew of a segmentation sequence, or None for one that another tool made."""
    record = nodes.stored(sequence, "Result")
    if record and record["format"] > RESULT_FORMAT:
        raise CineError("The result was saved by a newer release of this extension. Upgrade.")
    if record and record["format"] == 1:  # its warnings were plain text, and the ventricles had no name
        record["content"] = record["content"] or VENTRICLES.name
        record["warnings"] = [{"code": "method", "message": text} for text in record["warnings"]]
    return record


def main_result(sequence: Node) -> Node:
    """Give the segmentation sequence of the first view of a sequence's examination."""
    return nodes.linked(sequence, "MainResult") or sequence


def label_set_in(sequence: Node) -> LabelSet:
    """Give what a segmentation sequence's labels stand for."""
    record = result_record(sequence)
    return label_set_named(record["content"], record["provenance"].get("region")) if record else VENTRICLES


def warnings_of(entries: Iterable[Mapping[str, Any]]) -> tuple[QualityWarning, ...]:
    """Give a record's warnings."""
    return tuple(QualityWarning(**entry) for entry in entries)
