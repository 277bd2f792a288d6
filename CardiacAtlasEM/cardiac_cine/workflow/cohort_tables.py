"""Gather a batch's results into its tables and its review page."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from cardiac_cine.measuring.checks import SEVERITIES
from cardiac_cine.measuring.names import main_values
from cardiac_cine.report.preview import captions_in
from cardiac_cine.report.review import CohortRow, review_page
from cardiac_cine.workflow.cohort import COHORT_RECORD, CURVES, REVIEW, SEGMENTS, TABLE
from cardiac_cine.workflow.ranking import suspicions
from cardiac_cine.writing import folder as files
from cardiac_cine.writing.file_names import LABELS, MEASUREMENTS, PREVIEW, REPORT, VOLUMES
from cardiac_cine.writing.folder import read_json, write_json
from cardiac_cine.writing.record import CARRIED_COLUMN, Record
from cardiac_cine.writing.tables import write_rows, write_table

_FILES = (CURVES, SEGMENTS, REVIEW, TABLE)
_SEGMENT_KEY = re.compile(
    r"(?P<model>model_|)(?P<segment>aha_\d+|(?:basal|mid|apical)_.+)_"
    r"(?P<measure>thickness_ed_mm|thickness_es_mm|thickening_percent|(?:circumferential|radial|longitudinal)_strain_percent)"
)
_RELEASED_HEADER = re.compile(rb"study,status,error,.*warnings,input,method")


def check_cohort_files(folder: Path, *, overwrite: bool) -> tuple[set[str], list[str]]:
    """Name the cohort's files that are ours, and those that are the user's. Without `overwrite`, refuse the latter."""
    recorded = read_json(folder / COHORT_RECORD).get("files", {})
    with files.refusing_write_errors():
        # Release 0.1.0 kept no checksum of its table, which may hold the user's notes. It is renamed without asking.
        released = not recorded and (folder / TABLE).is_file() and _RELEASED_HEADER.match((folder / TABLE).read_bytes())
    return files.owners(folder, _FILES, recorded, overwrite=overwrite or bool(released))


def write_cohort(folder: Path, failures: Mapping[str, str], *, overwrite: bool) -> None:
    """Write the tables and the review page for the studies in `failures`, which gives each one's cause, or ""."""
    with files.staging(folder) as staged:  # read within it, so that the last writer has the latest results
        rows = ranked([read_row(folder / name, name, failure) for name, failure in failures.items()])
        by_rank = sorted(rows, key=lambda row: row.rank)
        _write_studies(staged / TABLE, rows)
        write_rows(staged / CURVES, [{"study": row.name, **f} for row in rows for f in row.frames], ["study", "frame"])
        write_rows(staged / SEGMENTS, [entry for row in rows for entry in _segments(row)], ["study", "segment"])
        (staged / REVIEW).write_bytes(review_page(by_rank))
        order = [row.name for row in by_rank if not row.failure]
        write_json(staged / COHORT_RECORD, {"files": files.checksums(staged), "failures": failures, "order": order})
        ours, users = check_cohort_files(folder, overwrite=overwrite)
        files.move_in(staged, folder, [COHORT_RECORD, *_FILES], remove=sorted(ours), keep_aside=users)


def refresh_cohort_of(result: Path) -> None:
    """Write the tables and the review page again, if a folder with a new result is one of a cohort's."""
    result = result.resolve()
    failures = read_json(result.parent / COHORT_RECORD).get("failures", {})
    if result.name in failures:
        write_cohort(result.parent, failures | {result.name: ""}, overwrite=True)


def ranked(rows: Sequence[CohortRow]) -> list[CohortRow]:
    """Give the same rows with their suspicion and their rank. A failed study comes before any other."""
    judged = suspicions([row.codes for row in rows], [row.indicators for row in rows])
    order = sorted(range(len(rows)), key=lambda number: (not rows[number].failure, -judged[number].score))
    ranks = {number: rank for rank, number in enumerate(order, 1)}
    return [
        replace(row, rank=ranks[number], suspicion=found.score, outliers=found.outliers)
        for number, (row, found) in enumerate(zip(rows, judged, strict=True))
    ]


def read_row(folder: Path, name: str, failure: str) -> CohortRow:
    """Read what the tables and the page show of the result in a folder."""
    if failure:
        return CohortRow(name, failure)
    record, measurements = Record.load(folder), read_json(folder / MEASUREMENTS)
    try:
        with (folder / VOLUMES).open(newline="", encoding="utf-8") as file:
            header, *lines = csv.reader(file)
        frames = [dict(zip(header, map(_number, cells), strict=True)) for cells in lines if cells]
    except (OSError, ValueError, csv.Error):  # it was cut short, or a spreadsheet saved it in another form
        frames = []
    if record is None or not measurements:
        return CohortRow(name, "Its result is missing or damaged. Run `batch` again.")
    is_stack = LABELS in record.views and not all(key.endswith("_area_mm2") for key in main_values(measurements))
    return CohortRow(
        name,
        measurements=measurements,
        frames=frames,
        edited=record.edited,
        verdict=record.verdict,
        indicators=record.indicators,
        structures=[structure for view in record.views.values() for structure in view.label_set],
        captions=captions_in(folder / PREVIEW, is_stack=is_stack) if PREVIEW in record.files else [],
        report=REPORT if REPORT in record.files else "",
        carried={
            key.removeprefix(CARRIED_COLUMN): text
            for key, text in record.subject.items()
            if key.startswith(CARRIED_COLUMN)
        },
    )


def _number(cell: str) -> float | None:
    return int(cell) if cell.isdigit() else float(cell) if cell else None


def _write_studies(path: Path, rows: Sequence[CohortRow]) -> None:
    """Write a row a study. The columns up to `method` are those of release 0.1.0, in its order."""
    numbers = list(
        {key: None for row in rows for key, value in row.measurements.items() if type(value) in (int, float)}
    )
    codes = [*SEVERITIES, *sorted({code for row in rows for code in row.codes} - set(SEVERITIES))]
    header = ["study", "status", "error", *numbers, "warnings", "input", "method", "notes", "model", "sex"]
    header += ["edited", "verdict", "review_rank", "suspicion", *(f"flag_{code}" for code in codes)]
    header += ["la_method", "outside_range", "long_axis_model", "gls_views"]
    carried = list(dict.fromkeys(title for row in rows for title in row.carried))

    def cells(row: CohortRow) -> list[object]:
        found: dict[str, Any] = {"study": row.name, "status": "failed", "error": row.failure, "review_rank": row.rank}
        if not row.failure:
            found = row.measurements | found | {"status": "ok", "edited": row.edited, "verdict": row.verdict}
            found |= {key: " | ".join(row.measurements.get(key, ())) for key in ("warnings", "notes", "outside_range")}
            found |= {"suspicion": row.suspicion} | {f"flag_{code}": code in row.codes for code in codes}
        return [*map(found.get, header), *map(row.carried.get, carried)]

    write_table(path, _with_titles(header, carried), map(cells, rows))


def _with_titles(header: Sequence[str], carried: Sequence[str]) -> list[str]:
    """Add the user's titles to ours. One that is taken, in any case, gets `subject_` before it."""
    titles = list(header)
    for title in carried:
        taken = {one.casefold() for one in titles}
        names = ("subject_" * times + title for times in count())
        titles.append(next(name for name in names if name.casefold() not in taken))
    return titles


def _segments(row: CohortRow) -> Iterator[dict[str, object]]:
    """Give a row for each of a study's wall segments."""
    segments: dict[str, dict[str, object]] = {}
    for key, value in sorted(row.measurements.items(), key=lambda item: item[0].startswith("model_")):
        if match := _SEGMENT_KEY.fullmatch(key):
            segments.setdefault(match["segment"], {})[match["model"] + match["measure"]] = value
    return ({"study": row.name, "segment": segment, **values} for segment, values in segments.items())
