"""The options that the two commands share: how each is declared, and how it is read."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac_cine import __version__
from cardiac_cine.errors import CineError

if TYPE_CHECKING:
    from cardiac_cine.result import Choices
    from cardiac_cine.writing.exports import Exports


def new_parser(name: str, description: str) -> argparse.ArgumentParser:
    """Make a command's top parser."""
    parser = argparse.ArgumentParser(name, description=description, epilog="Research use only.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.set_defaults(is_training=False)
    return parser


def add_input(parser: argparse.ArgumentParser) -> None:
    """Add the study to segment."""
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("input", nargs="?", type=Path, metavar="INPUT", help="DICOM (folder or zip), NIfTI or NRRD")
    source.add_argument("--sample", action="store_true", help="use the built-in synthetic study")
    parser.add_argument(
        "--series", nargs="?", const="list", metavar="NAME", help='list the series, or pick: "5", "sa=5 4ch=12"'
    )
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
    parser.add_argument(
        "--subjects",
        type=Path,
        metavar="FILE.csv",
        help="height, weight, sex and age by study; other columns are carried into cohort.csv",
    )
    add_output(parser, "DIR")
    add_view(parser)
    add_discard_edits(parser)


def add_output(parser: argparse.ArgumentParser, what: str, *, required: bool = True) -> None:
    """Add where to write."""
    parser.add_argument("-o", "--output", type=Path, required=required, metavar=what, help="where to write")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results, but no edited labels")


def add_exports(parser: argparse.ArgumentParser) -> None:
    """Add the further files that a result may have."""
    parser.add_argument("--report", action="store_true", help="write report.html")
    parser.add_argument("--movie", action="store_true", help="write movie.gif: the beating views with their contours")
    parser.add_argument("--meshes", action="store_true", help="fit one heart to all views, and write its surfaces")
    parser.add_argument("--dicom-seg", action="store_true", help="write DICOM SEG (needs DICOM input)")
    parser.add_argument("--dicom-sr", action="store_true", help="write the numbers as DICOM SR (needs DICOM input)")


def add_view(parser: argparse.ArgumentParser) -> None:
    """Add what a lone slice shows."""
    parser.add_argument("--view", choices=("4ch", "3ch", "2ch"), help="what a lone cine or frame shows")


def add_choices(parser: argparse.ArgumentParser) -> None:
    """Add what a user may set of the measurements."""
    for flag, phase, size in (("--ed-frame", "end-diastole", "largest"), ("--es-frame", "end-systole", "smallest")):
        default = f"the {size} LV, judged without its basal slices"
        parser.add_argument(flag, type=int, metavar="N", help=f"{phase}, from 0 (default: {default})")
    parser.add_argument("--height", type=float, metavar="CM", help="for indexed values (default: the file's)")
    parser.add_argument("--weight", type=float, metavar="KG", help="for indexed values (default: the file's)")
    parser.add_argument("--sex", choices=("male", "female"), help="for reference ranges (default: the file's)")
    parser.add_argument("--age", type=float, metavar="YEARS", help="a child gets no ranges (default: the file's)")
    parser.add_argument("--heart-rate", type=float, metavar="BPM", help="for files that have no times")


def add_dataset(parser: argparse.ArgumentParser) -> None:
    """Add the labelled studies to learn from, and the file to write."""
    parser.set_defaults(is_training=True)
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a folder of labelled studies")
    add_output(parser, "FILE")
    add_labels(parser)
    parser.add_argument("--licence", default="", metavar="TEXT", help="licence and credit, stored in the file")


def add_labels(parser: argparse.ArgumentParser) -> None:
    """Add the declaration of label values."""
    parser.add_argument("--labels", metavar="lv=N,myocardium=N,rv=N", help="default: read off the anatomy")


def exports_of(options: argparse.Namespace) -> "Exports":
    """Read `add_exports`'s options."""
    from cardiac_cine.writing.exports import Exports

    strain = getattr(options, "strain", False)
    return Exports(
        options.report, options.meshes, options.dicom_seg, strain=strain, dicom_sr=options.dicom_sr, movie=options.movie
    )


def choices_of(options: argparse.Namespace) -> "Choices":
    """Read `add_choices`'s options."""
    from cardiac_cine.result import Choices

    return Choices(
        options.ed_frame, options.es_frame, options.height, options.weight, options.sex, options.age, options.heart_rate
    )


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


def add_comparison(parser: argparse.ArgumentParser) -> None:
    """Add what to compare, and where to write."""
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a result folder, a batch's output, or labels")
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help="labels or results, named by study")
    add_output(parser, "DIR")
    add_labels(parser)
    parser.add_argument(
        "--empty-slices",
        choices=("auto", "background", "unlabelled"),
        default="auto",
        help="whether a slice that the reference leaves empty holds no heart, or was not drawn",
    )
