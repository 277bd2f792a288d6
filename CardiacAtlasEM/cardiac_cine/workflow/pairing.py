"""Tell which reference belongs to which result, in a comparison."""

from collections import Counter
from pathlib import Path

from cardiac_cine.errors import CineError
from cardiac_cine.reading.volumes import image_name, volumes_in
from cardiac_cine.workflow.reference import is_labelled_study
from cardiac_cine.workflow.stored import is_result
from cardiac_cine.writing.file_names import LABELS
from cardiac_cine.writing.record import Record

Unmatched = list[tuple[str, str]]
"""Each study without a counterpart, and the side that has it: "result" or "reference"."""


def paired_by_name(results: Path, references: Path) -> tuple[dict[str, tuple[Path, Path]], Unmatched]:
    """Match results and references by the study's name. Give the pairs, and the studies that have no match."""
    if not results.exists() or not references.exists():
        raise CineError(f"The {'reference' if results.exists() else 'results'} cannot be found. Check the path.")
    results = results.parent if results.name == LABELS and is_result(results.parent) else results
    ours = _by_name(results)
    if _is_one_study(results) and _is_one_study(references):
        return {next(iter(ours)): (results, references)}, []
    theirs = _by_name(references)
    # Case is ignored, except where it alone tells two results or two references apart.
    uses = Counter(map(str.casefold, ours)) | Counter(map(str.casefold, theirs))
    keys = {name: name if uses[name.casefold()] > 1 else name.casefold() for name in ours | theirs}
    by_key = {keys[name]: path for name, path in theirs.items()}
    pairs = {name: (path, by_key[keys[name]]) for name, path in ours.items() if keys[name] in by_key}
    if not pairs:
        raise CineError(
            "No result has a reference of the same name. Name each reference after its study, as a folder NAME or a "
            "file such as NAME_gt.nii.gz."
        )
    paired = {keys[name] for name in pairs}
    sides = (("result", ours), ("reference", theirs))
    return pairs, [(name, side) for side, names in sides for name in names if keys[name] not in paired]


def _is_one_study(path: Path) -> bool:
    return path.is_file() or is_labelled_study(path)


def _names_its_study(folder: Path) -> bool:
    """Tell whether a folder's only label file says whose it is, as in a cohort of one."""
    found = volumes_in(folder, labels=True)
    return len(found) == 1 and bool(image_name(found[0])) and not is_result(folder)


def _by_name(path: Path) -> dict[str, Path]:
    """Give the labels in or at a path, by their study's name."""
    if _is_one_study(path) and not (path.is_dir() and _names_its_study(path)):
        record = Record.load(path) if path.is_dir() else None
        return {(record and record.name) or (path.resolve().name if path.is_dir() else image_name(path)): path}
    # A file that is named as labels goes before one that is not, which may be the image beside it.
    found = {image_name(file): file for marked in (False, True) for file in volumes_in(path, labels=marked)}
    folders = [
        one for one in path.iterdir() if one.is_dir() and not one.name.startswith(".") and is_labelled_study(one)
    ]
    return dict(sorted((found | {folder.name: folder for folder in folders}).items()))
