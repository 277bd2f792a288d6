"""The recipes of the networks; and training them from a seed, or fine-tuning them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from atlas_em.network.inputs import NetworkInput
from atlas_em.network.landmarks import HINGE_LANDMARKS
from atlas_em.network.model import Architecture, Network, PriorModel
from atlas_em.training.completing import completed, is_complete
from atlas_em.training.examples import Augmentation
from atlas_em.training.export import export, import_weights
from atlas_em.training.forecast import forecasting
from atlas_em.training.loop import Recipe, examples_of, train_network
from atlas_em.training.unet import UNet
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.structures import FOUR_CHAMBER, VENTRICLES, LabelSet
from cardiac_cine.workflow.dataset import Subject
from cardiac_cine.writing.archive import inherited_licence

LOCATOR = Recipe(
    Architecture((16, 32, 48, 64), stem_stride=2),
    NetworkInput(side=80, side_multiple=16, neighbour_pixels=3.2, heart_share=0.45, search_sides=(112, 56, 224)),
    VENTRICLES,
    Augmentation(
        shift_pixels=14, log_scale=0.28, any_angle=1, cropped=0.3, heartless=0.03, other_contrast=0.3, reversed=0.5
    ),
    steps=14000,
    batch=28,
    slices_a_stack=7,
)
SEGMENTER = Recipe(
    Architecture((32, 48, 80, 128), stem_stride=2, sees_stack=True),
    NetworkInput(side=112, side_multiple=16, neighbour_pixels=8, heart_share=0.82, magnification=1.15),
    VENTRICLES,
    Augmentation(
        shift_pixels=4, log_scale=0.1, any_angle=0.06, cropped=0.06, heartless=0.005, other_contrast=0.16, reversed=0.1
    ),
    steps=42000,
)
LONG_AXIS_LOCATOR = Recipe(
    Architecture((16, 32, 48, 64), stem_stride=2),
    NetworkInput(side=80, side_multiple=16, neighbour_pixels=0, heart_share=0.52, search_sides=(96, 56, 176)),
    FOUR_CHAMBER,
    Augmentation(
        shift_pixels=10, log_scale=0.28, any_angle=1, cropped=0.2, heartless=0.03, other_contrast=0.2, warp_pixels=1.5
    ),
    steps=7000,
    batch=28,
    slices_a_stack=7,
)
LONG_AXIS_SEGMENTER = Recipe(
    Architecture((24, 40, 64, 96), stem_stride=2),
    NetworkInput(side=128, side_multiple=16, neighbour_pixels=0, heart_share=0.78),
    FOUR_CHAMBER,
    Augmentation(
        shift_pixels=4,
        log_scale=0.1,
        any_angle=0,
        cropped=0.03,
        heartless=0.005,
        other_contrast=0.08,
        turn_radians=0.18,
        warp_pixels=3,
        unaltered=0.15,
        blank_slice=0,
    ),
    steps=18000,
    landmarks=HINGE_LANDMARKS,
    slices_a_stack=4,
)
_RECIPES = {VENTRICLES: (LOCATOR, SEGMENTER), FOUR_CHAMBER: (LONG_AXIS_LOCATOR, LONG_AXIS_SEGMENTER)}
FINE_TUNING_STEPS = 600
_FINE_TUNING_RATE = 0.1
"""The share of the learning rate that fine-tuning uses, unless the network has new classes or landmarks to learn."""
_COMPLETING_TIME, _SEGMENTER_TIME = 0.01, 0.86
"""The shares of the time by which the labels are complete and the segmenter is trained, for the progress bar."""
_SCORED_SUBJECTS = 10
"""Without validation subjects, the log scores about this many of the training subjects."""
_CALIBRATION_SUBJECTS = 20


def train_prior(
    subjects: Sequence[Subject],
    checkpoints: Path,
    *,
    label_set: LabelSet = VENTRICLES,
    validation: Sequence[Subject] = (),
    start: PriorModel | None = None,
    steps: int | None = None,
    seed: int = 0,
    licence: str = "",
    progress: Progress = silent,
    announce: Callable[[str], None] = lambda sentence: None,
) -> PriorModel:
    """Train the locator and the segmenter.

    Parameters
    ----------
    checkpoints
        A folder. A run with the same subjects, recipe and arguments goes on from what it holds.
    label_set
        The ventricles of short-axis stacks, or the chambers of four-chamber views. What the labels of those lack is
        filled in by `start`, or by the shipped model, whose licence then passes on to the result.
    validation
        Subjects that are scored for the log, and have no effect on the weights.
    start
        A model to fine-tune. Its architecture, its input and its licence pass on to the result.
    steps
        Steps of the segmenter; the locator takes a share in proportion.
    announce
        Is told, after the first few steps, how long the training should take.
    """
    locator_recipe, segmenter_recipe = _RECIPES[label_set]
    steps = steps or (FINE_TUNING_STEPS if start else segmenter_recipe.steps)
    teachers = [start] if start else []
    if label_set == FOUR_CHAMBER and not all(map(is_complete, [*subjects, *validation])):
        teacher = start if start and start.segmenter.landmarks else PriorModel.load(None, FOUR_CHAMBER)
        if not all(map(is_complete, subjects)):
            teachers.append(teacher)
        subjects = completed(subjects, teacher, span(progress, 0, _COMPLETING_TIME))
        validation = validation and completed(validation, teacher)
    validation = validation or subjects[:: max(1, len(subjects) // _SCORED_SUBJECTS)]
    checkpoints.mkdir(parents=True, exist_ok=True)
    progress = forecasting(progress, announce)
    segmenter, locator = (  # the longer one first, since its pace tells the time that both take
        trained(
            replace(recipe, steps=max(1, recipe.steps * steps // segmenter_recipe.steps)),
            subjects,
            validation,
            start=getattr(start, role, None),
            seed=seed,
            stem=checkpoints / role,
            progress=span(progress, *part),
        )
        for role, recipe, part in (
            ("segmenter", segmenter_recipe, (_COMPLETING_TIME, _SEGMENTER_TIME)),
            ("locator", locator_recipe, (_SEGMENTER_TIME, 1)),
        )
    )
    inherited = {"fine_tuned_from": start.identity} if start else {}
    if teachers:
        inherited |= inherited_licence(teacher.about for teacher in teachers)
    about = {"subjects": len(subjects), "steps": steps, "seed": seed, "licence": licence, **inherited}
    return PriorModel(locator, segmenter, about)


def trained(
    recipe: Recipe,
    subjects: Sequence[Subject],
    validation: Sequence[Subject],
    *,
    start: Network | None,
    seed: int,
    stem: Path,
    progress: Progress,
) -> Network:
    """Train one network. Its checkpoint's name is `stem` and a digest of all that decides the weights."""
    maps = _map_names(recipe)
    if start:
        rate = recipe.learning_rate * (_FINE_TUNING_RATE if _map_names(start) == maps else 1)
        recipe = replace(recipe, architecture=start.architecture, input=start.input, learning_rate=rate)
    digest = hashlib.sha256(repr((recipe, seed)).encode() + (start.weights if start else b""))
    for source in sorted(Path(__file__).parent.glob("*.py")):  # the augmentation and the loss are part of the recipe
        digest.update(source.read_bytes())
    for subject in subjects:
        for array in (subject.cine.voxels, subject.labels, subject.cine.geometry.ijk_to_lps, subject.hinges):
            digest.update(b"" if array is None else array.tobytes())
    torch.manual_seed(seed)
    network = UNet(recipe.architecture, recipe.label_set, recipe.input.channels, len(recipe.landmarks))
    if start:
        import_weights(network, start.weights, [maps.index(name) for name in _map_names(start)])
    checkpoint = stem.with_name(f"{stem.name}-{digest.hexdigest()[:12]}.pt")
    train_network(network, recipe, subjects, validation, seed=seed, checkpoint=checkpoint, progress=progress)
    return finished(network, recipe, subjects)


def finished(network: UNet, recipe: Recipe, subjects: Sequence[Subject]) -> Network:
    """Give a trained network as a model file holds it. Some of its training subjects calibrate its 8 bits."""
    some = subjects[:: max(1, len(subjects) // _CALIBRATION_SUBJECTS)]
    graph, weights = export(network, examples_of(some, recipe, torch.device("cpu")).unaltered())
    return Network(graph, weights, recipe.input, recipe.label_set, recipe.architecture, recipe.landmarks)


def _map_names(network: Network | Recipe) -> list[str]:
    return ["background", *network.label_set.keys, *network.landmarks]
