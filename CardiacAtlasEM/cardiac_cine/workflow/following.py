"""Keep each result of a cohort with its study, when that is moved or renamed, or gains or loses a stack."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cardiac_cine.errors import CineError
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import silent
from cardiac_cine.reading.selection import Selection
from cardiac_cine.workflow.stored import is_result
from cardiac_cine.workflow.study import Study
from cardiac_cine.writing.file_names import RECORD, label_files_in
from cardiac_cine.writing.folder import move_in, staging
from cardiac_cine.writing.origin import files_digest, images_digest
from cardiac_cine.writing.record import Record

_OF_STACK = "_series-"
"""What stands between a study's name and a stack's, in the name of the row of one of its several stacks."""


def row_suffix(series: str) -> str:
    """Give the end of the name of the row that is read with `series`, such as "_series-5" for "sa=5"."""
    return f"{_OF_STACK}{Selection.of(series).stack}"


def is_one_of_several(record: Record) -> bool:
    """Tell whether a result is the row of one of its study's several stacks."""
    return bool(record.origin and record.origin.series and record.name.endswith(row_suffix(record.origin.series)))


def results_without_study(studies: Collection[str], output: Path) -> list[Path]:
    """Give the result folders in `output` that none of the studies is named for."""
    return [folder for folder in sorted(output.glob("*")) if folder.name not in studies and is_result(folder)]


def follow_moved(study: Study, folder: Path) -> None:
    """Record where a finished result's study lies now, so that Slicer and `adapt` find it."""
    assert study.path
    if not (origin := Record.of(folder).origin) or (now := origin.moved_to(study.path).seen_from(folder)) == origin:
        return
    with staging(folder) as staged:  # read again within it, since a reviewer may be saving too
        replace(Record.of(folder), origin=now).save(staged)
        move_in(staged, folder, [RECORD])


def follow_renamed(studies: Mapping[str, Study], output: Path, left: list[Path]) -> None:
    """Give each result that is `left` its study's new name, so that its edits and its verdict stay in the table."""
    records = {folder: Record.load(folder) for folder in left}
    # A folder that no longer has its own name was copied or put aside by the user, and stays where it is.
    origins = {
        folder: record.origin
        for folder, record in records.items()
        if record and record.name == folder.name and record.origin
    }
    # The row of one stack among several passes to the study itself only once that has no other stack.
    chosen = {
        folder: None if is_one_of_several(record) else origins[folder].series
        for folder, record in records.items()
        if record and folder in origins
    }
    new = [name for name in studies if origins and not label_files_in(output / name)]

    def earlier_results(name: str) -> list[Path]:
        """Give the results that were made from a study's images, starting with any that has its very files."""
        study, found, files = studies[name], [], ""
        assert study.path
        others = set(studies) - {name}
        free = [folder for folder in origins if folder.name.rpartition(_OF_STACK)[0] not in others]
        for series in [study.series] if study.series else set(chosen.values()):
            with suppress(CineError, OSError):  # it cannot be read, which its row will say
                files, images = files_digest(study.path), images_digest(replace(study, series=series).read(silent).main)
                alike = [folder for folder in free if study.series or chosen[folder] == series]
                found += [folder for folder in alike if origins[folder].images == images]
        return sorted(found, key=lambda folder: origins[folder].files != files)

    for name, folders in zip(new, list(in_threads(earlier_results, new)), strict=True):
        if folder := next((folder for folder in folders if folder.exists()), None):
            with suppress(OSError):  # the name is taken, and a note will tell of the result that is left
                folder.rename(output / name)
