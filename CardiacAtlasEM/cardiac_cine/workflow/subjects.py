"""Read a table of subjects: height, weight, sex and age by study, as a spreadsheet saves it."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cardiac_cine.cine import TALLEST_M
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import Choices
from cardiac_cine.workflow.naming import without_suffixes

_SEPARATORS = ",;\t|"
_STUDY_TITLES = (
    "study",
    "study name",
    "study id",
    "subject",
    "subject id",
    "id",
    "case",
    "patient",
    "patient id",
    "name",
)
"""What the column of names may be called. Of several, the first in this list is taken."""
_TITLE = re.compile(
    r"(?:body |patient )?(?P<what>height|weight|sex|gender|age(?=(?: in)? (?:years?|yrs?|y)$|$))"
    r"(?: in)?(?: (?P<unit>.*))?"
)
_UNITS = {
    "height": {"cm": 1.0, "m": 100.0, "mm": 0.1, "in": 2.54, "inch": 2.54, "inches": 2.54},
    "weight": {"kg": 1.0, "lb": 0.45359237, "lbs": 0.45359237},
    "age": dict.fromkeys(("y", "yr", "yrs", "year", "years"), 1.0),
}
"""Centimetres, kilograms or years in each unit."""
_KEYS = {"height": "height_cm", "weight": "weight_kg", "age": "age_years"}
_QUANTITY = re.compile(r"(?P<number>\d+(?:[.,]\d*)?(?:e[+-]?\d+)?)\s*(?P<unit>[a-z]*)")
_SEXES = dict.fromkeys(("m", "male", "man"), "male") | dict.fromkeys(("f", "female", "w", "woman"), "female")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "?", "."}
_NEITHER_SEX = {"o", "other", "u"}
"""DICOM's and others' words for a sex that is neither, or is not known."""
_BMI_RANGE = (7, 100)
"""In kg/m². Beyond it, the height and weight were swapped or are in other units."""
_CODE_PAGES = (*(f"cp{page}" for page in (874, 932, 936, 949, 950, *range(1250, 1259))), "mac_roman")
"""The encodings in which Excel saves plain CSV. It takes the computer's own, and the file does not say which."""
_MOST_LINES_LISTED = 5


@dataclass(frozen=True)
class Subjects:
    """What a table says of a cohort.

    Attributes
    ----------
    by_study
        `height_cm`, `weight_kg`, `sex` and `age_years`, as far as they are given.
    notes
        What did not match. It names lines and no cells, which may identify a patient.
    """

    by_study: dict[str, dict[str, Any]]
    notes: list[str]


@dataclass(frozen=True)
class _Columns:
    """The column of the studies' names; and that of each of height, weight, sex and age, with its title's unit."""

    study: int
    values: dict[str, tuple[int, str]]
    count: int


def read_subjects(path: Path, studies: Collection[str]) -> Subjects:
    """Read a table, and match its rows to the names of `studies`. A row for no study is passed over."""
    columns, rows = _table(path)
    index = _Names(studies)
    by_study: dict[str, dict[str, Any]] = {}
    unmatched = []
    for line, cells in rows.items():
        try:
            if (study := index.match(cells[columns.study])) is None:
                unmatched.append(line)
            elif by_study.setdefault(study, values := _values(cells, columns)) != values:
                raise CineError("An earlier line gives other values for the same study. Remove one of the two.")
        except CineError as error:
            raise CineError(f"Line {line} of the subjects file: {error}") from error
    if not by_study:
        raise CineError("No line of the subjects file names a study. Use the names of the studies' files or folders.")
    notes = []
    if unmatched:
        listed = ", ".join(map(str, unmatched[:_MOST_LINES_LISTED])) + ", ..." * (len(unmatched) > _MOST_LINES_LISTED)
        notes.append(f"Lines of the subjects file that name no study: {len(unmatched)} (line {listed}).")
    if absent := len(studies) - len(by_study):
        notes.append(f"Studies that the subjects file does not list: {absent}.")
    return Subjects(by_study, notes)


def _table(path: Path) -> tuple[_Columns, dict[int, list[str]]]:
    """Find the header, whatever stands above it and whatever separates its cells. Give the rows below it, by line."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise CineError(f"The subjects file cannot be opened ({error.strerror}). Check its path.") from error
    encoding = json.detect_encoding(content)  # UTF-8, 16 or 32, with or without a byte-order mark
    text = content.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        try:
            if (columns := next(filter(None, map(_columns, reader)), None)) is None:
                continue
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error:  # it is no text
            break
        by_line = {
            line: cells + [""] * (columns.count - len(cells))
            for line, cells in rows
            if any(cells) and _columns(cells) != columns
        }
        for line, cells in list(by_line.items())[:1]:
            if units := _units(cells, columns):
                columns = replace(columns, values=columns.values | units)
                del by_line[line]
        return columns, by_line
    raise CineError(
        "The subjects file has no header with the column `study` and one of `height`, `weight`, `sex` and `age`. "
        "Add one, and save the sheet as CSV."
    )


def _columns(cells: list[str]) -> _Columns | None:
    """Read a row as the header, or give None if it is not that."""
    titles = [" ".join(re.findall(r"[^\W_]+", cell.casefold())) for cell in cells]
    study = next((titles.index(title) for title in _STUDY_TITLES if title in titles), None)
    if study is None:
        return None
    values: dict[str, tuple[int, str]] = {}
    for column, title in enumerate(titles):
        if match := _TITLE.fullmatch(title):
            what, unit = match["what"].replace("gender", "sex"), match["unit"] or "in" * title.endswith(" in")
            if what in values or (unit and what in _UNITS and unit not in _UNITS[what]):
                raise CineError(
                    f"Column {column + 1} of the subjects file gives the {what} a second time, or in an unknown unit. "
                    "Keep one column each for height in cm, weight in kg, sex and age."
                )
            values[what] = column, unit
    return _Columns(study, values, len(cells)) if values else None


def _units(cells: list[str], columns: _Columns) -> dict[str, tuple[int, str]]:
    """Give the columns whose unit a row names, as one under the header may."""
    named = {what: (column, cells[column].strip("()[] ").casefold()) for what, (column, _) in columns.values.items()}
    return {what: (column, unit) for what, (column, unit) in named.items() if unit in _UNITS.get(what, ())}


def _values(cells: list[str], columns: _Columns) -> dict[str, Any]:
    if any(cells[columns.count :]):
        raise CineError("It has more cells than the header. Put a number with a decimal comma in quotes.")
    texts = {what: (cells[column].casefold(), unit) for what, (column, unit) in columns.values.items()}
    body: dict[str, Any] = {
        _KEYS[w]: _quantity(w, text, unit) for w, (text, unit) in texts.items() if w in _KEYS and text not in _MISSING
    }
    Choices(**body).check(frames=1)
    if {"height_cm", "weight_kg"} <= set(body):
        bmi = body["weight_kg"] / (body["height_cm"] / _UNITS["height"]["m"]) ** 2
        if not _BMI_RANGE[0] <= bmi <= _BMI_RANGE[1]:
            raise CineError(f"The height and weight give a BMI of {bmi:.0f}. Check their order, and use cm and kg.")
    sex = texts.get("sex", ("", ""))[0]
    if sex not in {*_SEXES, *_MISSING, *_NEITHER_SEX}:
        raise CineError("The sex is not understood. Write male or female, M or F, or leave it empty.")
    return body | ({"sex": _SEXES[sex]} if sex in _SEXES else {})


def _quantity(what: str, text: str, column_unit: str) -> float:
    """Read a height in cm, a weight in kg or an age in years. None has thousands, so a comma is a decimal one."""
    match = _QUANTITY.fullmatch(text)
    if match is None or match["unit"] not in {"", *_UNITS[what]}:
        raise CineError(f"The {what} is not a number. Write it as in 172.5, or leave it empty.")
    number = float(match["number"].replace(",", "."))
    usual = {"weight": "kg", "age": "y", "height": "m" if number < TALLEST_M else "cm"}[what]
    return round(number * _UNITS[what][match["unit"] or column_unit or usual], 2)


class _Names:
    """Finds a study by its name, also after a spreadsheet has changed that."""

    def __init__(self, studies: Collection[str]) -> None:
        self._studies = set(studies)
        self._loosely: dict[str, list[str]] = {}
        for study in studies:
            self._loosely.setdefault(_loose(study), []).append(study)

    def match(self, cell: str) -> str | None:
        """Give the study that a cell names, or None."""
        if cell in self._studies:
            return cell
        found = {study for reading in _readings(cell) for study in self._loosely.get(_loose(reading), [])}
        if len(found) > 1:
            raise CineError("Its name fits several studies. Write it exactly as in cohort.csv.")
        return found.pop() if found else None


def _readings(cell: str) -> set[str]:
    """Give a cell's text; or, where its bytes are not UTF-8, what they spell in each of Excel's other encodings."""
    stored = cell.encode(errors="surrogateescape")
    if stored.decode(errors="replace") == cell:
        return {cell}
    return {stored.decode(page, "replace") for page in _CODE_PAGES}


def _loose(name: str) -> str:
    """Leave out of a name its case, its suffixes, a leading apostrophe, and the zeros that a number gains or loses."""
    name = unicodedata.normalize("NFC", without_suffixes(name.lstrip("'"))).casefold()
    return re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", name)
