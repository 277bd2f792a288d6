"""What the two commands share: their common options, their progress bar, and how they refuse."""

import argparse
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cardiac_cine import __version__
from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress, silent

if TYPE_CHECKING:
    from cardiac_cine.cine import Cine, Segmentation
    from cardiac_cine.labels.structures import LabelSet
    from cardiac_cine.measuring import Choices, Measurements
    from cardiac_cine.workflow.methods import Method
    from cardiac_cine.writing.results import Exports

_BAR_WIDTH, _STEP_WIDTH, _LINE_WIDTH = 30, 32, 72
"""Characters of the progress bar, of the step's name beside it, and of their whole line."""
_INTERRUPTED = 130
"""The exit status that shells give after Ctrl-C."""


def new_parser(name: str, description: str) -> argparse.ArgumentParser:
    """Make a command's top parser."""
    parser = argparse.ArgumentParser(name, description=description, epilog="Research use only.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    return parser


def add_input(parser: argparse.ArgumentParser) -> None:
    """Add the study to segment."""
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("input", nargs="?", type=Path, metavar="INPUT", help="DICOM (folder or zip), NIfTI or NRRD")
    source.add_argument("--sample", action="store_true", help="use the built-in synthetic study")
    parser.add_argument("--series", nargs="?", const="list", metavar="NAME", help="list the DICOM series, or pick one")
    add_name(parser)
    add_discard_edits(parser)


def add_name(parser: argparse.ArgumentParser) -> None:
    """Add what a study is called."""
    parser.add_argument("--name", default="", metavar="TEXT", help="the study's name in the report")


def add_discard_edits(parser: argparse.ArgumentParser) -> None:
    """Add the one way to replace edited labels."""
    parser.add_argument("--discard-edits", action="store_true", help="replace labels that were edited")


def add_cohort(parser: argparse.ArgumentParser) -> None:
    """Add the folder of studies, where to run them and where to write."""
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="holds a folder, zip or file for each study")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster that sees the same paths")
    parser.add_argument("--subjects", type=Path, metavar="FILE.csv", help="height, weight and sex by study")
    add_output(parser, "DIR")
    add_discard_edits(parser)


def add_output(parser: argparse.ArgumentParser, what: str, *, required: bool = True) -> None:
    """Add where to write."""
    parser.add_argument("-o", "--output", type=Path, required=required, metavar=what, help="where to write")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results, but no edited labels")


def add_exports(parser: argparse.ArgumentParser) -> None:
    """Add the further files that a result may have."""
    parser.add_argument("--report", action="store_true", help="write report.html")
    parser.add_argument("--meshes", action="store_true", help="write surfaces as PLY")
    parser.add_argument("--dicom-seg", action="store_true", help="write DICOM SEG (needs DICOM input)")


def add_choices(parser: argparse.ArgumentParser) -> None:
    """Add what a user may set of the measurements."""
    for flag, phase, size in (("--ed-frame", "end-diastole", "largest"), ("--es-frame", "end-systole", "smallest")):
        default = f"the {size} LV, judged without its basal slices"
        parser.add_argument(flag, type=int, metavar="N", help=f"{phase}, from 0 (default: {default})")
    parser.add_argument("--height", type=float, metavar="CM", help="for indexed values (default: the file's)")
    parser.add_argument("--weight", type=float, metavar="KG", help="for indexed values (default: the file's)")
    parser.add_argument("--sex", choices=("male", "female"), help="recorded with the measurements")


def add_dataset(parser: argparse.ArgumentParser) -> None:
    """Add the labelled studies to learn from, and the file to write."""
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a folder of labelled studies")
    add_output(parser, "FILE")
    add_labels(parser)
    parser.add_argument("--licence", default="", metavar="TEXT", help="licence and credit, stored in the file")


def add_labels(parser: argparse.ArgumentParser) -> None:
    """Add the declaration of label values."""
    parser.add_argument("--labels", metavar="lv=N,myocardium=N,rv=N", help="default: read off the anatomy")


def exports_of(options: argparse.Namespace, *, labels: bool = True) -> "Exports":
    """Read `add_exports`'s options."""
    from cardiac_cine.writing.results import Exports

    return Exports(labels, options.report, options.meshes, options.dicom_seg)


def choices_of(options: argparse.Namespace) -> "Choices":
    """Read `add_choices`'s options."""
    from cardiac_cine.measuring import Choices

    return Choices(options.ed_frame, options.es_frame, options.height, options.weight)


def subject_of(options: argparse.Namespace) -> dict[str, str] | None:
    """Read what `add_choices`'s options say of the patient, beyond their size."""
    return {"sex": options.sex} if options.sex else None


def label_values(options: argparse.Namespace) -> dict[str, int] | None:
    """Read `add_labels`'s option."""
    from cardiac_cine.labels.values import parse_values

    return parse_values(options.labels) if options.labels else None


def check_new_file(options: argparse.Namespace) -> None:
    """Refuse to start long work whose file may not be written."""
    if options.output.is_dir():
        raise CineError("The output is a folder. Give a file name.")
    if options.output.exists() and not options.overwrite:
        raise CineError("The output file exists. Choose another name, or add --overwrite.")


def segment_command(
    options: argparse.Namespace,
    progress: Progress,
    segment: "Callable[[Cine, Progress], Segmentation]",
    label_set: "LabelSet",
) -> str:
    """Read the study that the options name, segment it into `label_set`, and write the results."""
    from cardiac_cine.reading import list_series
    from cardiac_cine.workflow.cohort import refresh_cohort_of
    from cardiac_cine.workflow.study import Job, Study, process
    from cardiac_cine.writing.results import Permission

    if options.series == "list" and options.input:
        return "\n".join(f"{name}: {stack}" for name, stack in list_series(options.input).items())
    if options.output is None:
        raise CineError("Give the output folder with -o DIR.")
    study = Study(options.input, options.series, options.name, choices_of(options), subject_of(options))
    permission = Permission(overwrite=options.overwrite or options.discard_edits, discard_edits=options.discard_edits)
    measurements = process(
        study, Job(segment, label_set, exports_of(options), permission), options.output, progress=progress
    )
    refresh_cohort_of(options.output)
    kept = "\nThe edited labels were kept and measured again. To replace them, add --discard-edits."
    return summary(measurements) + kept * bool(measurements.provenance.get("edited"))


def measure_command(options: argparse.Namespace, progress: Progress) -> str:
    """Measure the label file that the options name."""
    from cardiac_cine.workflow.cohort import refresh_cohort_of
    from cardiac_cine.workflow.study import Study, measure_file

    measurements = measure_file(
        options.input,
        Study(options.image, options.series, options.name, choices_of(options), subject_of(options)),
        options.output,
        values=label_values(options),
        exports=exports_of(options, labels=False),
        overwrite=options.overwrite,
        progress=progress,
    )
    refresh_cohort_of(options.output)
    return summary(measurements)


def batch_command(
    options: argparse.Namespace,
    progress: Progress,
    method: "Method",
    label_set: "LabelSet",
    settings: Mapping[str, Any],
) -> str:
    """Segment the cohort that the options name. `settings` are the method's, by name."""
    from cardiac_cine.workflow.batch import results_without_study, run_batch
    from cardiac_cine.workflow.cohort import REVIEW, TABLE
    from cardiac_cine.workflow.naming import studies_in
    from cardiac_cine.workflow.study import Job
    from cardiac_cine.workflow.subjects import read_subjects
    from cardiac_cine.writing.origin import short_digest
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
        short_digest(method.fingerprint().encode()),
    )
    failures = run_batch(
        studies,
        output,
        job,
        subjects=subjects.by_study if subjects else None,
        scheduler=options.scheduler,
        progress=progress,
    )
    failed = sum(map(bool, failures.values()))
    if failed == len(failures):
        raise CineError(f"All {failed} studies failed. {TABLE} gives each one's cause.")
    done = f"{len(failures) - failed} studies done, {failed} failed. See {TABLE}."
    notes = [f"Note: {note}" for note in subjects.notes] if subjects else []
    if left := results_without_study(studies, output):
        notes.append(
            f'Note: Results without a study are left out of the tables: {len(left)}, such as "{left[0].name}".'
        )
    return "\n".join([done, f"To check the results, open {REVIEW}: the most suspect come first.", *notes])


def add_comparison(parser: argparse.ArgumentParser) -> None:
    """Make a subcommand `compare`."""
    parser.set_defaults(run=_compare_command)
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a result folder, a batch's output, or labels")
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help="the other reader's labels, named by study")
    add_output(parser, "DIR")
    add_labels(parser)
    parser.add_argument(
        "--empty-slices",
        choices=("auto", "background", "unlabelled"),
        default="auto",
        help="whether a slice that the reference leaves empty holds no heart, or was not drawn",
    )


def _compare_command(options: argparse.Namespace, progress: Progress) -> str:
    from cardiac_cine.workflow.comparison import PAGE, TABLE, compare_folders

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
    lines += [f"Note: {unmatched} results or references have no counterpart of the same name."] * bool(unmatched)
    return "\n".join(lines + [f"Note: {note}" for note in sorted({n for c in comparisons for n in c.notes})])


def summary(measurements: "Measurements") -> str:
    """Give the main numbers and the warnings, for the terminal."""
    from cardiac_cine.measuring.names import main_values, rows

    lines = [measurements.provenance["input"]] if "input" in measurements.provenance else []
    lines += [f"{name:<22}{value:>8} {unit}" for name, value, unit in rows(main_values(measurements.values))]
    lines += [f"Note: {note}" for note in measurements.notes]
    return "\n".join(lines + [f"Warning: {warning}" for warning in measurements.warnings])


def run(parser: argparse.ArgumentParser, arguments: Sequence[str] | None) -> int:
    """Run the chosen subcommand, print what it returns, and turn a refusal into one message."""
    options = parser.parse_args(arguments)
    if not hasattr(options, "dataset"):  # only learning has large matrices; elsewhere BLAS's threads spin against ours
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    on_terminal = sys.stderr.isatty()
    try:
        try:
            message = options.run(options, _bar if on_terminal else silent)
        finally:
            if on_terminal:
                print(f"\r{'':{_LINE_WIDTH}}\r", end="", file=sys.stderr)
    except CineError as error:
        print(f"{parser.prog}: {_printable(str(error))}", file=sys.stderr)
        return 1
    except MemoryError:
        print(f"{parser.prog}: The study does not fit in memory. Crop it to the heart.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{parser.prog}: Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    print(_printable(message))
    return 0


def _printable(text: str) -> str:
    """Keep control characters in a series' name from reaching the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)


def _bar(fraction: float, step: str) -> None:
    bar = ("#" * round(_BAR_WIDTH * fraction)).ljust(_BAR_WIDTH)
    print(f"\r[{bar}] {fraction:4.0%} {step[:_STEP_WIDTH]:<{_STEP_WIDTH}}", end="", file=sys.stderr, flush=True)
