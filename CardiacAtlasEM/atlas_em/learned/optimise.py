"""Train one network, with checkpoints. Needs PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from atlas_em.learned.examples import Examples, View
from atlas_em.learned.unet import UNet
from cardiac_cine.dataset import Subject
from cardiac_cine.progress import Progress

CHECKPOINT_STEPS = 250


@dataclass(frozen=True)
class Recipe:
    """One network, and how it is trained."""

    widths: tuple[int, ...]
    view: View
    steps: int
    batch: int = 16
    learning_rate: float = 4e-3
    weight_decay: float = 0.05


def loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy, plus one minus the batch's soft Dice over the three structures."""
    log_probability = logits.float().log_softmax(1)
    probability = log_probability.exp()
    axes = (0, 2, 3)
    dice = (2 * (probability * truth).sum(axes) + 1) / ((probability**2 + truth**2).sum(axes) + 1)
    return 1 - dice[1:].mean() - 2 * (truth * log_probability).sum(1).mean()


def _rows(kernel: Tensor) -> Tensor:
    """View a channels-last kernel as the matrix that Muon orthogonalises."""
    return kernel.permute(0, 2, 3, 1).reshape(len(kernel), -1)


def optimise(
    network: UNet,
    subjects: Sequence[Subject],
    recipe: Recipe,
    *,
    seed: int,
    checkpoint: Path,
    progress: Progress,
) -> None:
    """Train `network` in place, going on from `checkpoint` if it exists.

    Each step's batch is drawn from the seed and the step's number, so a resumed run equals an unbroken one.
    """
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    kernels = [p for name, p in network.named_parameters() if p.ndim == 4 and not name.startswith(("stem", "head"))]
    others = [p for p in network.parameters() if all(p is not kernel for kernel in kernels)]
    matrices = [_rows(kernel.detach()) for kernel in kernels]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=recipe.weight_decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0, fused=True),
    ]
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        done = saved["step"]
        network.load_state_dict(saved["network"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)

    examples = Examples(subjects, recipe.view)
    for step in range(done, recipe.steps):
        images, truth = examples.batch(recipe.batch, np.random.default_rng([seed, step]))
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(images.contiguous(memory_format=torch.channels_last))
        value = loss(logits, truth)
        network.zero_grad()
        value.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for matrix, kernel in zip(matrices, kernels, strict=True):
            assert kernel.grad is not None
            matrix.grad = _rows(kernel.grad)
        rate = recipe.learning_rate * min((step + 1) / 100, 1, (1 - step / recipe.steps) / 0.8)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == recipe.steps:
            states = [optimiser.state_dict() for optimiser in optimisers]
            partial = checkpoint.with_suffix(".partial")
            torch.save({"step": step + 1, "network": network.state_dict(), "optimisers": states}, partial)
            partial.replace(checkpoint)
        progress((step + 1) / recipe.steps, f"loss {value.item():.3f}")
    network.eval()
