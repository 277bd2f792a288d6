"""The random numbers of one training step."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_BICUBIC_SHARE = 4
"""Bicubic interpolation is slow, so a field is interpolated that way to only a quarter of its side."""


class Chance:
    """Draws scalars on the CPU, and tensors on the training device, all from one seed and step."""

    def __init__(self, seed: int, step: int, device: torch.device) -> None:
        self.scalar = np.random.default_rng([seed, step])
        self.device = device
        self._generator = torch.Generator(device).manual_seed(int(self.scalar.integers(2**62)))

    def happens(self, share: float) -> bool:
        """Give True with this probability."""
        return bool(self.scalar.random() < share)

    def between(self, limits: tuple[float, float]) -> float:
        """Give a uniform number."""
        return float(self.scalar.uniform(*limits))

    def below(self, limit: int) -> int:
        """Give a whole number from 0, and under `limit`."""
        return int(self.scalar.integers(limit))

    def normal(self, *shape: int) -> Tensor:
        """Give standard normal noise."""
        return torch.randn(shape, generator=self._generator, device=self.device)

    def field(self, count: int, side: int, knots: int) -> Tensor:
        """Give (count, side, side) smooth noise of deviation about 1, with `knots` independent values a side."""
        values = self.normal(1, count, knots, knots)
        if knots < side // _BICUBIC_SHARE:
            values = functional.interpolate(values, side // _BICUBIC_SHARE, mode="bicubic", align_corners=True)
        return functional.interpolate(values, side, mode="bilinear")[0]
