"""What the two commands share: their common options, their progress bar, and how they refuse."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac_cine import __version__
from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress, silent, span

if TYPE_CHECKING:
    from cardiac_cine.cine import Cine, Segmentation
    from cardiac_cine.measuring import Choices, Measurements
    from cardiac_cine.workflow.methods import Method
    from cardiac_cine.writing.results import Exports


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


def add_cohort(parser: argparse.ArgumentParser) -> None:
    """Add the folder of studies, where to run them and where to write."""
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="holds a folder, zip or file for each study")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster that sees the same paths")
    add_output(parser, "DIR")


def add_output(parser: argparse.ArgumentParser, what: str, *, required: bool = True) -> None:
    """Add where to write."""
    parser.add_argument("-o", "--output", type=Path, required=required, metavar=what, help="where to write")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results")


def add_exports(parser: argparse.ArgumentParser) -> None:
    """Add the further files that a result may have."""
    parser.add_argument("--report", action="store_true", help="write report.html")
    parser.add_argument("--meshes", action="store_true", help="write surfaces as PLY")
    parser.add_argument("--dicom-seg", action="store_true", help="write DICOM SEG (needs DICOM input)")


def add_choices(parser: argparse.ArgumentParser) -> None:
    """Add what a user may set of the measurements."""
    parser.add_argument("--ed-frame", type=int, metavar="N", help="end-diastole, from 0 (default: the largest LV)")
    parser.add_argument("--es-frame", type=int, metavar="N", help="end-systole, from 0 (default: the smallest LV)")
    parser.add_argument("--height", type=float, metavar="CM", help="for indexed values (default: the file's)")
    parser.add_argument("--weight", type=float, metavar="KG", help="for indexed values (default: the file's)")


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
    options: argparse.Namespace, progress: Progress, segment: "Callable[[Cine, Progress], Segmentation]"
) -> str:
    """Read the study that the options name, segment it, and write the results."""
    from cardiac_cine.cine import Examination
    from cardiac_cine.reading import list_series, read_examination
    from cardiac_cine.sample import synthetic_sample
    from cardiac_cine.workflow.study import process

    if options.series == "list" and options.input:
        return "\n".join(f"{name}: {stack}" for name, stack in list_series(options.input).items())
    if options.output is None:
        raise CineError("Give the output folder with -o DIR.")

    def read() -> Examination:
        if options.sample:
            return Examination.of(synthetic_sample()[0])
        return read_examination(options.input, series=options.series, progress=span(progress, 0, 0.15))

    return summary(
        process(
            read,
            segment,
            options.output,
            choices=choices_of(options),
            exports=exports_of(options),
            overwrite=options.overwrite,
            progress=progress,
        )
    )


def batch_command(options: argparse.Namespace, progress: Progress, method: "Method") -> str:
    """Segment the cohort that the options name."""
    from cardiac_cine.workflow.batch import TABLE, Job, run_batch

    job = Job(method, exports_of(options), options.overwrite)
    failures = run_batch(options.folder, options.output, job, scheduler=options.scheduler, progress=progress)
    failed = sum(map(bool, failures.values()))
    if failed == len(failures):
        raise CineError(f"All {failed} studies failed. {TABLE} gives each one's cause.")
    return f"{len(failures) - failed} studies done, {failed} failed. See {TABLE}."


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
                print(f"\r{'':72}\r", end="", file=sys.stderr)
    except CineError as error:
        print(f"{parser.prog}: {_printable(str(error))}", file=sys.stderr)
        return 1
    except MemoryError:
        print(f"{parser.prog}: The study does not fit in memory. Crop it to the heart.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{parser.prog}: Interrupted.", file=sys.stderr)
        return 130
    print(_printable(message))
    return 0


def _printable(text: str) -> str:
    """Keep control characters in a series' name from reaching the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)


def _bar(fraction: float, step: str) -> None:
    print(f"\r[{'#' * round(30 * fraction):<30}] {fraction:4.0%} {step:<32.32}", end="", file=sys.stderr, flush=True)
