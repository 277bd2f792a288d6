"""Make a training image look as if another scanner had taken it. Needs PyTorch."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cardiac_cine.cine import LV, MYOCARDIUM, RV


def smooth_field(random: np.random.Generator, side: int, knots: int, channels: int = 1) -> Tensor:
    """Give (channel, side, side) smooth noise of deviation about 1, with `knots` independent values a side."""
    values = torch.from_numpy(random.standard_normal((1, channels, knots, knots), np.float32))
    if knots < side // 4:  # bicubic is slow, and the last doublings do not need it
        values = functional.interpolate(values, side // 4, mode="bicubic", align_corners=True)
    return functional.interpolate(values, side, mode="bilinear")[0]


def vary_appearance(image: Tensor, classes: Tensor, random: np.random.Generator, pixel_mm: float) -> Tensor:
    """Change the contrast, resolution, bias, artefacts and noise of one (3, side, side) image.

    Blood is near 1 in `image`; `classes` is the (4, side, side) truth of its middle slice.
    """
    image = _contrast(image.clamp_min(0), classes, random)
    image = _artefacts(image, classes, random, pixel_mm)
    image = _resolution(image, random, pixel_mm)
    if random.random() < 0.4:
        noise = torch.from_numpy(random.standard_normal(image.shape, np.float32))
        if random.random() < 0.5:  # reconstructed on a finer grid than it was acquired on
            noise = 2 * _blur(noise)
        image = (image + noise * random.exponential(0.035) * float(image[1].mean()) / 0.4).abs()
    return image


def _contrast(image: Tensor, classes: Tensor, random: np.random.Generator) -> Tensor:
    side = image.shape[-1]
    if random.random() < 0.2:  # contrast agent brightens the wall
        image = image + classes[MYOCARDIUM] * image * random.uniform(-0.3, 0.7)
    if random.random() < 0.25:  # inflow and turbulence change each blood pool
        flow = random.uniform(-0.3, 0.15) + 0.15 * smooth_field(random, side, 12)
        image = image * (1 + flow * (classes[LV] * random.random() + classes[RV] * random.random())).clamp_min(0.3)
    if random.random() < 0.2:  # fat is far brighter with some coils and sequences
        image = image + classes[0] * (image - random.uniform(0.4, 0.8)).clamp_min(0) * random.uniform(0, 2.5)
    if random.random() < 0.6:
        image = (image + 1e-4) ** float(np.exp(random.normal(0, 0.28)))
    if random.random() < 0.3:  # a monotonic wave in the grey scale
        frequency = random.uniform(4, 12)
        image = image + (torch.sin(image * frequency + random.uniform(0, 7)) + 1) * random.uniform(0, 0.7) / frequency
    if random.random() < 0.5:
        image = image * torch.exp(smooth_field(random, side, int(random.integers(2, 6))) * random.uniform(0, 0.4))
    if random.random() < 0.15:  # saturated, as after export to 8 bits
        image = image.clamp_max(float(image.max()) * random.uniform(0.45, 1))
    return image


def _artefacts(image: Tensor, classes: Tensor, random: np.random.Generator, pixel_mm: float) -> Tensor:
    side = image.shape[-1]
    if random.random() < 0.12:  # ghosts of motion and flow along the phase direction
        ghost = image.roll(int(random.integers(3, side // 2)), int(random.integers(1, 3)))
        image = torch.lerp(image, ghost, random.uniform(0.05, 0.25))
    if random.random() < 0.1:  # the dark bands of off-resonance in balanced SSFP
        width = random.uniform(0.03, 0.12) * pixel_mm / 1.5
        image = image * (1 - random.uniform(0.3, 0.9) * torch.exp(-((smooth_field(random, side, 3) / width) ** 2)))
    if random.random() < 0.12:  # unlike surroundings: an effusion, fat, a full stomach, a signal void
        patch = (4 * smooth_field(random, side, 8) - 3).clamp(0, 1) * classes[0]
        image = torch.lerp(image, image * 0.3 + random.uniform(0, 1), patch)
    return image


def _resolution(image: Tensor, random: np.random.Generator, pixel_mm: float) -> Tensor:
    choice = random.random()
    if choice < 0.25:
        size = [int(image.shape[-1] * min(1, pixel_mm / random.uniform(1.5, 3.2))) for _ in range(2)]
        coarse = functional.interpolate(image[None], size, mode="bilinear")
        return functional.interpolate(coarse, image.shape[-2:], mode="bilinear")[0]
    if choice < 0.5:  # a negative weight sharpens
        return torch.lerp(image, _blur(image), random.uniform(-1.2, 1))
    return image


def _blur(image: Tensor) -> Tensor:
    for axis in (1, 2):
        image = 0.5 * image + 0.25 * (image.roll(1, axis) + image.roll(-1, axis))
    return image
