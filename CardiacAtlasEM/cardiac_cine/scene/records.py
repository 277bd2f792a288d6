"""The records that a saved scene keeps in its sequence nodes. That of a result is the same as in a result folder."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from cardiac_cine.cine import Cine, Series, View
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.scene import nodes
from cardiac_cine.scene.nodes import Node
from cardiac_cine.structures import VENTRICLES, LabelSet
from cardiac_cine.writing import earlier_records
from cardiac_cine.writing.view_record import ViewRecord

_RESULT_FORMAT = 3


def study_record(sequence: Node) -> dict[str, Any] | None:
    """Give what the reader knew of a volume sequence, or None for one that this extension did not load."""
    record = nodes.stored(sequence, "Study")
    return record and earlier_records.study_from_scene(record)


def name_of(sequence: Node) -> str:
    """Give the name of a volume sequence's study, or "" where that is unknown."""
    return (study_record(sequence) or {}).get("name", "")


def view_record(sequence: Node, grid: Cine | None = None) -> ViewRecord | None:
    """Give what a method knew of a segmentation sequence, or None for one that another tool made.

    The hinges of a scene from an earlier release come along only with the `grid` that they lie on.
    """
    if not (content := nodes.stored(sequence, "Result")):
        return None
    if content["format"] > _RESULT_FORMAT:
        raise CineError("The result was saved by a newer release of this extension. Upgrade.")
    if content["format"] < _RESULT_FORMAT:
        return ViewRecord.from_json(earlier_records.from_scene(content, nodes.stored(sequence, "SettledHinges"), grid))
    return ViewRecord.from_json(content["record"])


def store_view_record(sequence: Node, record: ViewRecord, grid: Cine) -> None:
    """Keep a view's record with its segmentation sequence, with the grid of its labels."""
    content = {"record": record.to_json(), "ijk_to_lps": grid.geometry.ijk_to_lps.tolist()}
    earlier = nodes.stored(sequence, "Result") or {}
    remarks = {key: earlier[key] for key in ("notes", "series") if key in earlier}
    nodes.store(sequence, "Result", {"format": _RESULT_FORMAT, **content, **remarks})


def store_remarks(sequence: Node, result: ExaminationResult) -> None:
    """Add to the first view's record what the method said of the whole examination."""
    remarks = {"notes": result.notes, "series": list(map(asdict, result.series))}
    nodes.store(sequence, "Result", nodes.stored(sequence, "Result") | remarks)


def result_of(sequence: Node, views: Iterable[Segmentation]) -> ExaminationResult:
    """Give the result that has these views, and what `store_remarks` kept for a sequence's examination."""
    content = nodes.stored(main_result(sequence), "Result") or {}
    return ExaminationResult(tuple(views), tuple(content.get("notes", ())), Series.all_in(content.get("series", ())))


def image_of(sequence: Node) -> Node:
    """Give the volume sequence of a segmentation sequence: its own, or the one that leads its browser; or None."""
    browser = nodes.browser_of(sequence)
    return nodes.linked(sequence, "Image") or (browser and browser.GetMasterSequenceNode())


def main_result(sequence: Node) -> Node:
    """Give the segmentation sequence of the first view of a sequence's examination."""
    return nodes.linked(sequence, "MainResult") or sequence


def view_sequences(sequence: Node) -> list[Node]:
    """List the segmentation sequences of all views of a sequence's examination, in the order of the views."""
    main = main_result(sequence)
    return [main, *filter(None, (nodes.linked(main, f"View{view}") for view in View))]


def label_set_in(sequence: Node) -> LabelSet:
    """Give what a segmentation sequence's labels stand for."""
    record = view_record(sequence)
    return record.label_set if record else VENTRICLES


def warnings_of(entries: Iterable[Mapping[str, Any]]) -> tuple[QualityWarning, ...]:
    """Give a record's warnings."""
    return tuple(QualityWarning(**entry) for entry in entries)
