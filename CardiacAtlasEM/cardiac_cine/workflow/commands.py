"""The subcommands that work on studies and results. Each imports what it needs, so that the others start quickly."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress
from cardiac_cine.workflow.flags import choices_of, exports_of, label_values
from cardiac_cine.workflow.terminal import PartlyDoneError

if TYPE_CHECKING:
    from cardiac_cine.cine import Examination
    from cardiac_cine.measuring import Measurements
    from cardiac_cine.result import ExaminationResult
    from cardiac_cine.structures import LabelSet
    from cardiac_cine.workflow.methods import Method

_MOST_NAMES = 5
"""The studies that one note in the terminal names."""


def segment_command(
    options: argparse.Namespace,
    progress: Progress,
    segment: "Callable[[Examination, Progress], ExaminationResult]",
    label_set: "LabelSet",
) -> str:
    """Read the study that the options name, segment it into `label_set`, and write the results."""
    from cardiac_cine.reading import list_series
    from cardiac_cine.workflow.cohort_tables import refresh_cohort_of
    from cardiac_cine.workflow.study import Job, Study, process
    from cardiac_cine.writing.results import Permission

    if options.series == "list" and options.input:
        return "\n".join(f"{name}: {stack}" for name, stack in list_series(options.input).items())
    if options.output is None:
        raise CineError("Give the output folder with -o DIR.")
    study = Study(options.input, options.series, options.name, choices_of(options), view=options.view)
    permission = Permission(overwrite=options.overwrite or options.discard_edits, discard_edits=options.discard_edits)
    measurements = process(
        study, Job(segment, label_set, exports_of(options), permission), options.output, progress=progress
    )
    refresh_cohort_of(options.output)
    kept = "\nThe edited labels were kept and measured again. To replace them, add --discard-edits."
    return _if_exported(measurements, summary(measurements) + (kept if measurements.result.edited else ""))


def measure_command(options: argparse.Namespace, progress: Progress) -> str:
    """Measure the label file that the options name."""
    from cardiac_cine.workflow.cohort_tables import refresh_cohort_of
    from cardiac_cine.workflow.study import Study, measure_file

    measurements = measure_file(
        options.input,
        Study(options.image, options.series, options.name, choices_of(options), view=options.view),
        options.output,
        values=label_values(options),
        exports=exports_of(options),
        overwrite=options.overwrite,
        progress=progress,
    )
    refresh_cohort_of(options.output)
    return _if_exported(measurements, summary(measurements))


def _if_exported(measurements: "Measurements", output: str) -> str:
    """Give what to print. If an export was not written, it is printed all the same, and the command then fails."""
    from cardiac_cine.writing.exports import check_exports

    try:
        check_exports(measurements)
    except CineError as error:
        raise PartlyDoneError(str(error), output) from error
    return output


def batch_command(
    options: argparse.Namespace,
    progress: Progress,
    method: "Method",
    label_set: "LabelSet",
    settings: Mapping[str, Any],
    *,
    keeps_reviewed: bool = False,
) -> str:
    """Segment the cohort that the options name. `settings` and `keeps_reviewed` are as in `Job`."""
    from cardiac_cine.workflow.batch import made_by_earlier_releases, run_batch
    from cardiac_cine.workflow.cohort import REVIEW, TABLE
    from cardiac_cine.workflow.following import results_without_study
    from cardiac_cine.workflow.methods import batch_fingerprint
    from cardiac_cine.workflow.naming import studies_in
    from cardiac_cine.workflow.study import Job
    from cardiac_cine.workflow.subjects import read_subjects
    from cardiac_cine.writing.results import Permission

    output = options.output.resolve()
    studies = studies_in(options.folder.resolve(), output)
    subjects = read_subjects(options.subjects, studies) if options.subjects else None
    job = Job(
        method,
        label_set,
        replace(exports_of(options), preview=True),
        Permission(options.overwrite, update=not options.overwrite, discard_edits=options.discard_edits),
        settings,
        batch_fingerprint(method, options.view),
        keeps_reviewed and not options.discard_edits,
    )
    failures = run_batch(
        studies,
        output,
        job,
        subjects=subjects.for_records() if subjects else None,
        view=options.view,
        scheduler=options.scheduler,
        progress=progress,
    )
    failed = sum(map(bool, failures.values()))
    if failed == len(failures):
        raise CineError(f"All {failed} studies failed. {TABLE} gives each one's cause.")
    done = f"{len(failures) - failed} studies done, {failed} failed. See {TABLE}."
    notes = [f"Note: {note}" for note in (subjects.columns_note, *subjects.notes)] if subjects else []
    if left := results_without_study(failures, output):
        notes.append(
            f'Note: Results without a study are left out of the tables: {len(left)}, such as "{left[0].name}".'
        )
    if earlier := made_by_earlier_releases(failures, output):
        notes.append(
            f"Note: Results whose contours an earlier release made, perhaps with other models: {len(earlier)}. "
            "--overwrite segments them again, and keeps your edits."
        )
    return "\n".join([done, f"To check the results, open {REVIEW}: those with signs of damage come first.", *notes])


def compare_command(options: argparse.Namespace, progress: Progress) -> str:
    """Score the results that the options name against their reference."""
    from cardiac_cine.workflow.comparison import PAGE, TABLE, UNMATCHED, compare_folders

    comparisons, unmatched = compare_folders(
        options.results,
        options.reference,
        options.output,
        values=label_values(options),
        empty_slices=options.empty_slices,
        overwrite=options.overwrite,
        progress=progress,
    )
    failed = sum(bool(comparison.failure) for comparison in comparisons)
    lines = [f"{len(comparisons) - failed} studies compared, {failed} failed. See {TABLE} and {PAGE}."]
    studies: dict[str, list[str]] = {}
    for comparison in comparisons:
        for note in [comparison.failure] if comparison.failure else comparison.notes:
            studies.setdefault(note, []).append(comparison.name)
    for name, side in unmatched:
        studies.setdefault(f"A {side} has no counterpart of the same name. See {UNMATCHED}.", []).append(name)
    for note, names in studies.items():
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        lines.append(f"Note on {', '.join(names[:_MOST_NAMES])}{more}: {note}")
    return "\n".join(lines)


def summary(measurements: "Measurements") -> str:
    """Give the main numbers and the warnings, for the terminal."""
    from cardiac_cine.measuring.names import main_values, rows

    lines = list(dict.fromkeys(measurements.inputs.values()))
    lines += [f"{name:<26}{value:>8} {unit}" for name, value, unit in rows(main_values(measurements.values))]
    lines += [f"Note: {note}" for note in measurements.notes]
    return "\n".join(lines + [f"Warning: {warning}" for warning in measurements.warnings])
