"""Compare one result, or a cohort's, with another reader's labels or with the results of a second scan."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Cine, View
from cardiac_cine.errors import CineError
from cardiac_cine.measuring.agreement import Agreement, Overlap, agreement
from cardiac_cine.measuring.names import main_values, name_and_unit, numbers_in
from cardiac_cine.measuring.other_heart import contours_are_of_two_hearts, sizes_are_of_two_hearts
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress, silent
from cardiac_cine.report.comparison import Comparison, comparison_page
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.workflow.matching import EmptySlices, Match, match
from cardiac_cine.workflow.pairing import Unmatched, paired_by_name
from cardiac_cine.workflow.readers import TRACKED, Reader
from cardiac_cine.workflow.reference import Reference, placed_on, read_own, read_reference
from cardiac_cine.writing import folder as files
from cardiac_cine.writing.file_names import labels_name
from cardiac_cine.writing.folder import read_json, write_json
from cardiac_cine.writing.tables import write_rows, write_table

TABLE, AGREEMENT, OVERLAP, PAGE = "comparison.csv", "agreement.csv", "overlap.csv", "comparison.html"
UNMATCHED = "unmatched.csv"
_FILES = (AGREEMENT, OVERLAP, PAGE, TABLE, UNMATCHED)
_RECORD = "cardiac-cine-comparison.json"
_OF_THE_SCAN = ("heart_rate_bpm", "bsa_m2")
"""Two readers of one scan cannot differ in these."""
_SAME_GRID_MM = 0.01

Pairs = dict[str, tuple[float, float]]
"""Each measurement, by the result and by the reference."""


def compare_folders(
    results: Path,
    references: Path,
    output: Path,
    *,
    values: Mapping[str, int] | None = None,
    empty_slices: EmptySlices = "auto",
    overwrite: bool = False,
    progress: Progress = silent,
) -> tuple[list[Comparison], Unmatched]:
    """Compare, and write the tables and the page. Give each study's comparison, and those that had no counterpart.

    Parameters
    ----------
    values
        The reference's label values. By default they are read off the anatomy.
    """
    _check_output(output, overwrite=overwrite)
    pairs, unmatched = paired_by_name(results, references)

    def compare_one(name: str) -> Comparison:
        try:
            return _compare_study(name, *pairs[name], values, empty_slices)
        except CineError as error:
            return Comparison(name, failure=str(error))

    comparisons = []
    for comparison in in_threads(compare_one, pairs):
        comparisons.append(comparison)
        progress(len(comparisons) / len(pairs), f"{len(comparisons)} of {len(pairs)} studies")
    if all(comparison.failure for comparison in comparisons):
        first = f'No study could be compared. Study "{comparisons[0].name}": ' if len(pairs) > 1 else ""
        raise CineError(first + comparisons[0].failure)
    _write(output, comparisons, unmatched, overwrite=overwrite)
    return comparisons, unmatched


def compare(name: str, result: Segmentation, reference: Reference, empty_slices: EmptySlices = "auto") -> Comparison:
    """Compare one view with a reference that is already on its grid."""
    matches = {labels_name(result.view): match(result, reference, empty_slices)}
    return _of_one_scan(name, matches, _measured_alike(Reader(ExaminationResult((result,))), matches))


def agreements(comparisons: Sequence[Comparison]) -> dict[str, Agreement]:
    """Give the agreement on each measurement, over the studies that have it."""
    keys = dict.fromkeys(key for comparison in comparisons for key in comparison.values)
    return {key: agreement(*np.transpose([c.values[key] for c in comparisons if key in c.values])) for key in keys}


def _compare_study(
    name: str, result: Path, reference: Path, values: Mapping[str, int] | None, empty_slices: EmptySlices
) -> Comparison:
    """Compare the views that both sides have, so that a biplane volume never stands against a single-plane one."""
    ours = read_own(result)
    theirs = read_reference(reference, ours.result.first, values)
    shared = {key: (view, theirs.views[key]) for key, view in ours.views.items() if key in theirs.views}
    if not shared:
        raise CineError("The result and the reference have no view in common. Check what each of them labels.")
    are_both_results = bool(ours.record.views and theirs.record.views) and all(
        own.label_set == other.label_set for own, other in shared.values()
    )
    is_rescan = are_both_results and ours.has_other_scan_than(theirs)
    notes = _unshared_views(ours, theirs) if theirs.folder else []

    matches = {}
    for number, (key, (own, other)) in enumerate(list(shared.items())):
        if is_rescan and not _lie_together(own.labels, other.labels):
            continue
        # A method looks at every slice, so one that it leaves empty holds no heart.
        is_background = empty_slices == "auto" and not other.is_users_work
        try:
            placed = placed_on(own.labels, other.labels, reference)
            matches[key] = match(own, placed, "background" if is_background else empty_slices)
            notes += [note for note in placed.notes if note not in notes]
        except CineError as error:
            if number == 0:
                raise
            del shared[key]
            notes.append(f"The {own.view.words} view is left out. {error}")

    if is_rescan or (are_both_results and all(one.has_every_frame for one in matches.values())):
        strain, heart = ours.has_strain or theirs.has_strain, ours.has_heart or theirs.has_heart
        numbers = _paired(*(reader.numbers(list(shared), strain=strain, heart=heart) for reader in (ours, theirs)))
        notes += _lost_measurements(ours, theirs, numbers) if len(shared) == len(ours.views) else []
    else:
        numbers = _measured_alike(ours, matches)
    sexes = {reader.published.get("sex") for reader in (ours, theirs)} - {None}
    found = _of_two_scans(name, matches, numbers, sexes) if is_rescan else _of_one_scan(name, matches, numbers)
    return replace(found, notes=found.notes + notes)


def _of_one_scan(name: str, matches: Mapping[str, Match], numbers: Pairs) -> Comparison:
    first, notes = next(iter(matches.values())), []
    if is_other_heart := contours_are_of_two_hearts(first.overlaps):
        notes.append("The reference seems to be of another heart, or else one of the two contours has failed.")
    if not first.whole:
        notes.append("The reference labels only some slices. All numbers are for those slices alone.")
    elif first.partial_frames:
        notes.append(
            f"Frames that the reference labels on only some slices: {', '.join(map(str, first.partial_frames))}. "
            "They are scored on those slices, and are not measured."
        )
    return Comparison(
        name,
        overlaps=_overlaps(matches),
        values={key: pair for key, pair in numbers.items() if key not in _OF_THE_SCAN},
        whole=first.whole,
        is_other_heart=is_other_heart,
        notes=notes,
    )


def _of_two_scans(name: str, matches: Mapping[str, Match], numbers: Pairs, sexes: Collection[object]) -> Comparison:
    notes = []
    if is_other_heart := len(sexes) > 1 or sizes_are_of_two_hearts(numbers):
        sign = "the patient's sex differs" if len(sexes) > 1 else "it differs greatly in size"
        notes.append(f"The reference seems to be of another heart: {sign}.")
    if matches:
        notes.append("The two scans lie on one grid. Their overlap includes any movement between them.")
    return Comparison(
        name, overlaps=_overlaps(matches), values=numbers, is_rescan=True, is_other_heart=is_other_heart, notes=notes
    )


def _overlaps(matches: Mapping[str, Match]) -> dict[tuple[int, str], Overlap]:
    return {place: scores for one in matches.values() for place, scores in one.overlaps.items()}


def _lie_together(own: Cine, other: Cine) -> bool:
    """Tell whether the labels of two scans have one grid and the same frames, and meet on it."""
    return (
        own.voxels.shape == other.voxels.shape
        and np.allclose(own.geometry.ijk_to_lps, other.geometry.ijk_to_lps, atol=_SAME_GRID_MM)
        and bool(np.logical_and(own.voxels, other.voxels).any())
    )


def _measured_alike(ours: Reader, matches: Mapping[str, Match]) -> Pairs:
    """Measure both sides from their labels alone, without one side's hinges or choice of frames.

    If the result has strain, a reference with every frame is tracked on the same images. If it has a fitted
    heart, one is fitted to each side.
    """
    tracked = [key for key, one in matches.items() if one.has_every_frame and one.is_on_one_grid and ours.has_strain]
    images = {key: cine for key, cine in ours.images().items() if key in tracked} if tracked else {}
    sides = [{key: one.result for key, one in matches.items()}, {key: one.reference for key, one in matches.items()}]
    is_whole = all(one.whole for one in matches.values())
    results, references = (
        ours.measured(views, images, strain=bool(images), heart=is_whole and ours.has_heart) for views in sides
    )
    if not is_whole:  # of a few slices, only the volumes mean anything
        return _paired(main_values(results), references)
    pairs = _paired(results, references)
    for key, (result, reference) in list(pairs.items()):
        if f"{key}_per_m2" in ours.published and (area := ours.published.get("bsa_m2")):
            pairs.setdefault(f"{key}_per_m2", (result / area, reference / area))
    return pairs


def _paired(results: Mapping[str, float], references: Mapping[str, float]) -> Pairs:
    pairs = {key: (float(value), float(references[key])) for key, value in results.items() if key in references}
    return {key: pair for key, pair in pairs.items() if math.isfinite(sum(pair))}


def _unshared_views(ours: Reader, theirs: Reader) -> list[str]:
    return [
        f"Only the {side} has the {(view.view if view.view.is_long_axis else View.SHORT_AXIS).words} view, which is "
        "left out."
        for side, reader, other in (("result", ours, theirs), ("reference", theirs, ours))
        for key, view in reader.views.items()
        if key not in other.views
    ]


def _lost_measurements(ours: Reader, theirs: Reader, numbers: Pairs) -> list[str]:
    """Say so if measurements that both results had, or the strain of either, could not be taken again."""
    own, others = (numbers_in(reader.published) for reader in (ours, theirs))
    expected = [key for key in own if key in others]
    expected += TRACKED & {*own, *others} if ours.has_strain != theirs.has_strain else ()
    lost = [key for key in expected if key not in numbers and key not in _OF_THE_SCAN]
    if not lost:
        return []
    return [
        f"Some measurements are left out, such as {name_and_unit(lost[0])[0]}. To bring both results up to date, run "
        "`batch` on each, with the same options."
    ]


def _check_output(output: Path, *, overwrite: bool) -> tuple[set[str], list[str]]:
    if (output / _RECORD).exists() and not overwrite:
        raise CineError("The output folder already holds a comparison. Choose another folder, or add --overwrite.")
    return files.owners(output, _FILES, read_json(output / _RECORD).get("files", {}), overwrite=overwrite)


def _write(output: Path, comparisons: Sequence[Comparison], unmatched: Unmatched, *, overwrite: bool) -> None:
    agreed = agreements(comparisons)
    by_frame = [
        {"study": comparison.name, "frame": frame, "structure": structure, **asdict(scores)}
        for comparison in comparisons
        for (frame, structure), scores in comparison.overlaps.items()
    ]
    with files.staging(output) as staged:
        write_rows(staged / TABLE, list(map(_row, comparisons)), ["study", "status", "error", "slices", "notes"])
        write_rows(
            staged / AGREEMENT, [{"measurement": key, **asdict(a)} for key, a in agreed.items()], ["measurement"]
        )
        write_rows(staged / OVERLAP, by_frame, ["study", "frame", "structure"])
        write_table(staged / UNMATCHED, ["study", "only_in"], unmatched)
        (staged / PAGE).write_bytes(comparison_page(comparisons, agreed, unmatched))
        write_json(staged / _RECORD, {"files": files.checksums(staged)})
        ours, users = _check_output(output, overwrite=overwrite)
        files.move_in(staged, output, [_RECORD, *_FILES], remove=sorted(ours), keep_aside=users)


def _row(comparison: Comparison) -> dict[str, object]:
    """Give a study's row: its mean overlap for each structure, and each measurement by both readers."""
    if comparison.failure:
        return {"study": comparison.name, "status": "failed", "error": comparison.failure}
    row: dict[str, object] = {"study": comparison.name, "status": "ok", "notes": " | ".join(comparison.notes)}
    row["slices"] = "all" if comparison.whole else "some"
    for structure, scores in comparison.mean_overlaps.items():
        row |= {f"{structure}_{score}": value for score, value in asdict(scores).items()}
    for key, (result, reference) in comparison.values.items():
        row |= {f"{key}_result": result, f"{key}_reference": reference, f"{key}_difference": result - reference}
    return row | {"rescan": comparison.is_rescan, "other_heart": comparison.is_other_heart}
