"""Train both networks from a seed, or fine-tune them, and export them. Needs PyTorch and onnx."""

import hashlib
import io
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import onnx
import torch

from atlas_em.learned.examples import View
from atlas_em.learned.inputs import LOCATOR_PIXEL_MM, SEGMENTER_PIXEL_MM, SEGMENTER_SIDE
from atlas_em.learned.model import PriorModel
from atlas_em.learned.optimise import Recipe, optimise
from atlas_em.learned.unet import UNet
from cardiac_cine.dataset import Subject
from cardiac_cine.progress import Progress, silent, span

LOCATOR = Recipe(
    widths=(8, 16, 32, 48, 64),
    view=View(LOCATOR_PIXEL_MM, 80, shift_mm=45, log_scale=0.2, any_angle=1.0, cropped=0.35, heartless=0.03),
    steps=9000,
)
SEGMENTER = Recipe(
    widths=(16, 32, 64, 96, 128),
    view=View(
        SEGMENTER_PIXEL_MM, SEGMENTER_SIDE, shift_mm=7, log_scale=0.14, any_angle=0.1, cropped=0.1, heartless=0.005
    ),
    steps=28000,
)
FINE_TUNING_STEPS = 2000


def train_prior(
    subjects: Sequence[Subject],
    checkpoints: Path,
    *,
    start: PriorModel | None = None,
    steps: int | None = None,
    seed: int = 0,
    licence: str = "",
    progress: Progress = silent,
) -> PriorModel:
    """Train the locator and the segmenter.

    Parameters
    ----------
    checkpoints
        A folder. A run with the same subjects and arguments goes on from what it holds.
    start
        A model to fine-tune, at a tenth of the learning rate. Its licence passes on to the result.
    steps
        Steps of the segmenter; the locator takes a share in proportion.
    """
    steps = steps or (FINE_TUNING_STEPS if start else SEGMENTER.steps)
    run = hashlib.sha256(repr((steps, seed, start and start.identity)).encode())
    for subject in subjects:
        run.update(subject.cine.voxels.tobytes() + subject.labels.tobytes())
    checkpoints.mkdir(parents=True, exist_ok=True)
    graphs = []
    for name, recipe, part in (("locator", LOCATOR, (0, 0.1)), ("segmenter", SEGMENTER, (0.1, 1))):
        torch.manual_seed(seed)
        network = UNet(recipe.widths)
        if start:
            _import_weights(network, getattr(start, name))
        scaled = replace(
            recipe,
            steps=max(1, recipe.steps * steps // SEGMENTER.steps),
            learning_rate=recipe.learning_rate / (10 if start else 1),
        )
        checkpoint = checkpoints / f"{name}-{run.hexdigest()[:12]}.pt"
        optimise(network, subjects, scaled, seed=seed, checkpoint=checkpoint, progress=span(progress, *part))
        graphs.append(export(network))
    inherited = {"fine_tuned_from": start.identity, "inherited_licence": start.about.get("licence")} if start else {}
    about = {"subjects": len(subjects), "steps": steps, "seed": seed, "licence": licence, **inherited}
    return PriorModel(graphs[0], graphs[1], about)


def export(network: UNet) -> bytes:
    """Give the ONNX graph. Its weights keep their names and stay unfused, so that they can be fine-tuned."""
    graph = io.BytesIO()
    free = {0: "image", 2: "row", 3: "column"}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 3, 32, 32),),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            do_constant_folding=False,
            input_names=["images"],
            output_names=["logits"],
            dynamic_axes={"images": free, "logits": free},
        )
    return graph.getvalue()


def _import_weights(network: UNet, graph: bytes) -> None:
    stored = onnx.load_from_string(graph).graph
    weights = {item.name: torch.from_numpy(onnx.numpy_helper.to_array(item).copy()) for item in stored.initializer}
    # The exporter stores equal weights once, and names the others through Identity nodes.
    weights |= {
        n.output[0]: weights[n.input[0]] for n in stored.node if n.op_type == "Identity" and n.input[0] in weights
    }
    counters = {name: value for name, value in network.state_dict().items() if name.endswith("num_batches_tracked")}
    network.load_state_dict(weights | counters)
