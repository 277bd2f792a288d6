"""The architecture of both networks. Needs PyTorch."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional


def _convolution(inputs: int, outputs: int, *, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = _convolution(channels, channels)
        self.second = _convolution(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.second(self.first(features).relu())).relu()


class UNet(nn.Module):
    """A residual 2D U-Net from a slice and its two neighbours to the logits of the four classes.

    Skips are added, not concatenated, and the finest level has two convolutions only: on a CPU, time goes
    with the area of a level far more than with its weights.
    """

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.stem = _convolution(3, widths[0])
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(fine, coarse, stride=2), nn.ReLU(), _Residual(coarse)) for fine, coarse in steps
        )
        self.narrow = nn.ModuleList(_convolution(coarse, fine, size=1) for fine, coarse in steps)
        self.up = nn.ModuleList(_convolution(fine, fine) for fine, _ in steps)
        self.head = nn.Conv2d(widths[0], 4, 1)

    def forward(self, images: Tensor) -> Tensor:
        """Take standardised (image, 3, row, column) to (image, 4, row, column)."""
        levels = [self.stem(images).relu()]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for level in reversed(range(len(levels))):
            coarse = functional.interpolate(self.narrow[level](features), scale_factor=2.0)
            features = self.up[level](coarse + levels[level]).relu()
        return self.head(features)
