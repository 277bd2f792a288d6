"""The `cardiac-atlas-em` command. Each subcommand imports what it needs, so that the others start quickly."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress, span
from cardiac_cine.workflow import commands, flags, terminal

if TYPE_CHECKING:
    from atlas_em.examination import ExaminationMethod
    from cardiac_cine.workflow.dataset import Subject


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status."""
    parser = flags.new_parser("cardiac-atlas-em", "Segment and measure the heart in cine MR.")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")

    segment = subcommands.add_parser("segment", help="label and measure one study")
    segment.set_defaults(run=_segment)
    flags.add_input(segment)
    flags.add_output(segment, "DIR", required=False)

    measure = subcommands.add_parser("measure", help="measure a label file, ours or another tool's")
    measure.set_defaults(run=commands.measure_command)
    measure.add_argument("input", type=Path, metavar="LABELS", help="NIfTI or NRRD labels, or a result folder")
    measure.add_argument("--image", type=Path, metavar="INPUT", help="their study, for strain, the report and DICOM")
    measure.add_argument("--series", metavar="NAME", help="the DICOM series of --image")
    flags.add_output(measure, "DIR")
    flags.add_labels(measure)
    flags.add_name(measure)

    batch = subcommands.add_parser("batch", help="segment a folder of studies; run again to resume")
    batch.set_defaults(run=_batch)
    flags.add_cohort(batch)

    compare = subcommands.add_parser("compare", help="score results against another reader's labels")
    compare.set_defaults(run=commands.compare_command)
    flags.add_comparison(compare)

    for subcommand in (segment, batch):
        subcommand.add_argument("--method", choices=("learned", "atlas", "published"), default="learned")
        subcommand.add_argument("--atlas", type=Path, metavar="FILE", help="an atlas from build-atlas")
        subcommand.add_argument("--model", type=Path, metavar="FILE", help="a model from adapt or train-prior")
        subcommand.add_argument("--long-axis-model", type=Path, metavar="FILE", help="from train-prior --view 4ch")
        subcommand.add_argument(
            "--papillary", choices=("cavity", "myocardium"), default="cavity", help="where they count"
        )
    for subcommand in (segment, measure):
        flags.add_choices(subcommand)
        flags.add_view(subcommand)
    for subcommand in (segment, measure, batch):
        flags.add_exports(subcommand)
        subcommand.add_argument("--strain", action="store_true", help="track the wall, and write its strain")

    build = subcommands.add_parser("build-atlas", help="build an atlas from labelled studies")
    build.set_defaults(run=_build_atlas)
    flags.add_dataset(build)

    adapt = subcommands.add_parser("adapt", help="learn a centre's way of contouring from a corrected cohort")
    adapt.set_defaults(run=_adapt)
    adapt.add_argument("results", type=Path, metavar="RESULTS", help="the output folder of batch")
    flags.add_output(adapt, "FILE")
    adapt.add_argument("--model", type=Path, metavar="FILE", help="the networks to adapt (default: the shipped ones)")
    adapt.add_argument("--long-axis-model", type=Path, metavar="FILE", help="the same for the long axis")

    train = subcommands.add_parser("train-prior", help="train the learned prior; run again to resume")
    train.set_defaults(run=_train_prior)
    flags.add_dataset(train)
    train.add_argument(
        "--fine-tune", nargs="?", const="", metavar="FILE", help="start from this prior, or the shipped one"
    )
    train.add_argument("--steps", type=int, metavar="N", help="default: 42000; 18000 with --view; 600 when fine-tuning")
    train.add_argument("--view", choices=("4ch",), help="learn the long axis, from four-chamber slices")
    train.add_argument("--validation", type=Path, metavar="DATASET", help="other studies, scored for the log")
    train.add_argument("--seed", type=int, default=0, metavar="N")
    for subcommand in (adapt, train):
        subcommand.add_argument("--studies", type=Path, metavar="FOLDER", help="a cohort's images, if they have moved")
    return terminal.run(parser, arguments)


def _method(options: argparse.Namespace) -> "ExaminationMethod":
    from atlas_em.examination import ExaminationMethod
    from atlas_em.settings import METHODS

    if options.atlas and options.method == "learned":
        raise CineError("An atlas serves the methods atlas and published. Add --method atlas, or leave it out.")
    if options.method != "learned" and (options.model or options.long_axis_model):
        raise CineError(f"The method {options.method} uses no network. Leave the model out, or choose learned.")
    files = (path and path.resolve() for path in (options.atlas, options.model, options.long_axis_model))
    return ExaminationMethod(replace(METHODS[options.method], papillary=options.papillary), *files)


def _segment(options: argparse.Namespace, progress: Progress) -> str:
    from cardiac_cine.parallel import in_advance
    from cardiac_cine.structures import VENTRICLES

    method = _method(options)
    if options.output:
        in_advance(method.prepare)  # while the headers are read, which takes one core
    return commands.segment_command(options, progress, method, VENTRICLES)


def _batch(options: argparse.Namespace, progress: Progress) -> str:
    from atlas_em.adaptation.model import Adaptation
    from cardiac_cine.structures import VENTRICLES

    method = _method(options)
    is_adapted = bool(Adaptation.in_files(method.model, method.long_axis_model).conventions)
    settings = asdict(method.settings)
    return commands.batch_command(options, progress, method, VENTRICLES, settings, keeps_reviewed=is_adapted)


def _adapt(options: argparse.Namespace, progress: Progress) -> str:
    from atlas_em.adaptation.cohort import adapt

    flags.check_new_file(options)
    files = {"model": options.model, "long_axis_model": options.long_axis_model}
    outcome = adapt(options.results, options.output, studies=options.studies, **files, progress=progress)
    if not outcome.is_written:
        raise terminal.PartlyDoneError(outcome.conclusion, outcome.report)
    return f"{outcome.report}\n\n{outcome.conclusion} Use it with --model."


def _build_atlas(options: argparse.Namespace, progress: Progress) -> str:
    from atlas_em.atlas.building import build_atlas
    from cardiac_cine.workflow.dataset import read_dataset

    flags.check_new_file(options)
    subjects = read_dataset(options.dataset, values=flags.label_values(options), progress=span(progress, 0, 0.05))
    build_atlas(subjects, licence=options.licence, progress=span(progress, 0.05, 1)).save(options.output)
    return f"Built an atlas from {len(subjects)} subjects."


def _train_prior(options: argparse.Namespace, progress: Progress) -> str:
    from atlas_em.adaptation.checked import CohortReader
    from atlas_em.network.model import SHIPPED_PRIORS, PriorModel
    from atlas_em.training.cohort import cohort_subjects
    from cardiac_cine.cine import View
    from cardiac_cine.structures import FOUR_CHAMBER, VENTRICLES
    from cardiac_cine.workflow.cohort import COHORT_RECORD
    from cardiac_cine.workflow.dataset import read_dataset, read_four_chamber_dataset

    try:
        from atlas_em.training.prior import train_prior
    except ImportError as error:
        raise CineError("Training needs PyTorch and onnx. Install the `train` extra.") from error
    if options.seed < 0 or (options.steps is not None and options.steps < 1):
        raise CineError("Give at least 1 step, and a seed of 0 or more.")
    label_set = FOUR_CHAMBER if options.view else VENTRICLES
    start = None
    if options.fine_tune is not None:
        start = PriorModel.load(Path(options.fine_tune or SHIPPED_PRIORS[label_set]), label_set)
    flags.check_new_file(options)

    def read(folder: Path) -> "list[Subject]":
        reading = span(progress, 0, 0.01)
        if not (folder / COHORT_RECORD).is_file():
            read_files = read_four_chamber_dataset if options.view else read_dataset
            return read_files(folder, values=flags.label_values(options), progress=reading)
        reader = CohortReader(folder, studies=options.studies)
        found = cohort_subjects(reader, View(options.view or View.SHORT_AXIS), reading)
        for note in reader.notes:
            terminal.announce(f"Note: {note}")
        return found

    subjects = read(options.dataset)
    checkpoints = options.output.with_name(options.output.name + ".checkpoints")
    model = train_prior(
        subjects,
        checkpoints,
        label_set=label_set,
        validation=read(options.validation) if options.validation else (),
        start=start,
        steps=options.steps,
        seed=options.seed,
        licence=options.licence,
        progress=progress,
        announce=terminal.announce,
    )
    model.save(options.output)
    used = model.about["subjects"]
    left_out = f" In {len(subjects) - used} more, no heart was found to complete the labels from."
    return f"Trained on {used} subjects." + (left_out if used < len(subjects) else "")
