"""Make a stack look as if another scanner, sequence or export had made it.

Each effect changes all the slices of a stack at once. Its keyword arguments are its ranges, in units in which blood
is about 1. They were set by eye, to reach somewhat beyond what real scans show.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from atlas_em.training.chance import Chance

Range = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Tissues:
    """(slice, row, column) shares of each pixel that are blood pool, wall, and neither."""

    blood: Tensor
    wall: Tensor
    outside: Tensor


def vary_appearance(images: Tensor, tissues: Tissues, chance: Chance, *, other_contrast: float) -> Tensor:
    """Change the contrast, artefacts, resolution and noise of (slice, row, column) images.

    `other_contrast` is the share of stacks that are not bright-blood.
    """
    effects: list[tuple[float, Callable[[Tensor, Tissues, Chance], Tensor]]] = [
        (0.25, _enhanced_wall),
        (0.25, _inflow),
        (0.2, _bright_fat),
        (other_contrast, _other_contrast),
        (0.7, _gamma),
        (0.25, _grey_scale_wave),
        (0.5, _coil_bias),
        (0.15, _saturation),
        (0.12, _ghosts),
        (0.1, _dark_bands),
        (0.12, _other_surroundings),
        (0.2, _coarse_pixels),
        (0.25, _sharpness),
        (0.4, _noise),
    ]
    for share, effect in effects:
        if chance.happens(share):
            images = effect(images, tissues, chance).clamp_min(0)
    return images


def _enhanced_wall(images: Tensor, tissues: Tissues, chance: Chance, *, gain: Range = (-0.15, 0.65)) -> Tensor:
    """Contrast agent brings the wall towards the blood's level: evenly or in patches, and at times all muscle."""
    muscle = tissues.wall + tissues.blood * chance.happens(0.6) + tissues.outside * chance.between((0, 0.3))
    patches = (1 + chance.between((0, 0.5)) * chance.field(1, images.shape[-1], 10)).clamp(0, 1.4)
    blood = (images * tissues.blood).sum((1, 2), keepdim=True) / (tissues.blood.sum((1, 2), keepdim=True) + 1)
    return images + _blur(muscle) * patches * chance.between(gain) * (blood - images).clamp_min(0)


def _inflow(images: Tensor, tissues: Tissues, chance: Chance, *, gain: Range = (-0.25, 0.12)) -> Tensor:
    """Inflow and turbulence change the blood pools."""
    flow = chance.between(gain) + 0.15 * chance.field(len(images), images.shape[-1], 10)
    return images * (1 + flow * tissues.blood * chance.between((0.3, 1))).clamp_min(0.3)


def _bright_fat(
    images: Tensor, tissues: Tissues, chance: Chance, *, above: Range = (0.4, 0.8), gain: Range = (0, 2.5)
) -> Tensor:
    """Fat is far brighter with some coils and sequences."""
    return images + tissues.outside * (images - chance.between(above)).clamp_min(0) * chance.between(gain)


def _other_contrast(images: Tensor, tissues: Tissues, chance: Chance) -> Tensor:
    kinds = (_inverted, _black_blood, _black_blood, _any_grey_scale)
    return kinds[chance.below(len(kinds))](images, tissues, chance)


def _inverted(images: Tensor, tissues: Tissues, chance: Chance, *, white: Range = (1.1, 2.5)) -> Tensor:
    """Invert the grey scale, as some viewers do on export."""
    level = chance.between(white)
    return 1 - images / level


def _black_blood(
    images: Tensor, tissues: Tissues, chance: Chance, *, cut: Range = (0.4, 0.65), left: Range = (0, 0.25)
) -> Tensor:
    """Darken what was bright, but for slow blood and, without fat suppression, for fat. Lung stays dark."""
    level = chance.between(cut)
    muscle = (images / (level * chance.between((0.4, 0.9)))).clamp_max(1.2) * 0.7
    bright = torch.sigmoid((images - level) * chance.between((8, 20))) * (1 - 0.8 * tissues.wall)
    slow = chance.between(left) * (1 + 0.5 * chance.field(len(images), images.shape[-1], 16)).clamp_min(0)
    fat = tissues.outside * images * chance.between((0.3, 1.5)) * chance.happens(0.5)
    return torch.lerp(muscle, slow + fat, bright)


def _any_grey_scale(images: Tensor, tissues: Tissues, chance: Chance, *, steepness: Range = (4, 14)) -> Tensor:
    """Sum a few sigmoids of either sign, of which the first keeps the wall apart from the blood."""
    levels = [chance.between((0.4, 0.6)), *(chance.between((0, 1.3)) for _ in range(3))]
    heights = [chance.scalar.choice([-1.0, -1.0, 1.0]), *chance.scalar.normal(0, 0.35, 3)]
    changed = tissues.blood * chance.scalar.normal(0, 0.08) + tissues.wall * chance.scalar.normal(0, 0.08)
    for level, height in zip(levels, heights, strict=True):
        changed = changed + float(height) * torch.sigmoid((images - level) * chance.between(steepness))
    changed = changed - changed.min()
    return changed / changed.max().clamp_min(1e-6)


def _gamma(
    images: Tensor, tissues: Tissues, chance: Chance, *, of_stack: float = 0.25, of_slice: float = 0.1
) -> Tensor:
    exponent = (chance.scalar.normal(0, of_stack) + of_slice * chance.normal(len(images), 1, 1)).exp()
    return ((images + 1e-4).log() * exponent).exp()


def _grey_scale_wave(images: Tensor, tissues: Tissues, chance: Chance, *, frequency: Range = (4, 12)) -> Tensor:
    """Add a wave to the grey scale that leaves the order of the intensities as it was."""
    turns = chance.between(frequency)
    return (
        images + (torch.sin(images * turns + chance.between((0, 2 * torch.pi))) + 1) * chance.between((0, 0.7)) / turns
    )


def _coil_bias(images: Tensor, tissues: Tissues, chance: Chance, *, log_gain: Range = (0, 0.4)) -> Tensor:
    field = chance.field(1, images.shape[-1], int(chance.scalar.integers(2, 6)))
    return images * torch.exp(field * chance.between(log_gain))


def _saturation(images: Tensor, tissues: Tissues, chance: Chance, *, white: Range = (0.35, 1.4)) -> Tensor:
    """Clip as an export to 8 bits does. `white` is a level on the scale from the wall, at 0, to the blood, at 1."""
    wall, blood = ((images * share).sum() / (share.sum() + 1) for share in (tissues.wall, tissues.blood))
    return images.clamp_max(torch.lerp(wall, blood, chance.between(white))) if blood > wall else images


def _ghosts(images: Tensor, tissues: Tissues, chance: Chance, *, weight: Range = (0.05, 0.25)) -> Tensor:
    """Ghosts of motion and flow along the phase direction."""
    ghost = images.roll(int(chance.scalar.integers(3, images.shape[-1] // 2)), int(chance.scalar.integers(1, 3)))
    return torch.lerp(images, ghost, chance.between(weight))


def _dark_bands(
    images: Tensor, tissues: Tissues, chance: Chance, *, width: Range = (0.03, 0.12), depth: Range = (0.3, 0.9)
) -> Tensor:
    """Add the bands of off-resonance in balanced SSFP."""
    phase = chance.field(len(images), images.shape[-1], 3) / chance.between(width)
    return images * (1 - chance.between(depth) * torch.exp(-(phase**2).clamp_max(20)))


def _other_surroundings(images: Tensor, tissues: Tissues, chance: Chance, *, level: Range = (0, 1)) -> Tensor:
    """Put an effusion, fat, a full stomach or a signal void beside the heart."""
    patch = (4 * chance.field(1, images.shape[-1], 8) - 3).clamp(0, 1) * tissues.outside
    return torch.lerp(images, images * 0.3 + chance.between(level), patch)


def _coarse_pixels(images: Tensor, tissues: Tissues, chance: Chance, *, coarser: Range = (1.1, 2.6)) -> Tensor:
    """Fewer pixels across the heart, as in a child or a fast scan."""
    size = [int(side / chance.between(coarser)) for side in images.shape[-2:]]
    coarse = functional.interpolate(images[None], size, mode="bilinear")
    return functional.interpolate(coarse, images.shape[-2:], mode="bilinear")[0]


def _sharpness(images: Tensor, tissues: Tissues, chance: Chance, *, blur: Range = (-1.2, 1)) -> Tensor:
    """Another reconstruction filter. A negative blur sharpens."""
    return torch.lerp(images, _blur(images), chance.between(blur))


def _noise(images: Tensor, tissues: Tissues, chance: Chance, *, share_of_mean: float = 0.09) -> Tensor:
    """Noise, which is correlated where the image was reconstructed on a finer grid than it was acquired on."""
    noise = chance.normal(*images.shape)
    if chance.happens(0.5):
        noise = 2 * _blur(noise)
    return (images + noise * chance.scalar.exponential(share_of_mean) * images.mean()).abs()


def _blur(images: Tensor) -> Tensor:
    for axis in (1, 2):
        images = 0.5 * images + 0.25 * (images.roll(1, axis) + images.roll(-1, axis))
    return images
