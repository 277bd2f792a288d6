"""Long-axis examples. Only four-chamber frames are labelled, so two-chamber views are made from them.

In the heart's window the LV's axis runs along the columns, with the apex on the right. Lengths here are shares of the
length of the LV and the left atrium together, which is some 150 mm in an adult.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from atlas_em.network.inputs import NetworkInput
from atlas_em.training.appearance import Tissues
from atlas_em.training.chance import Chance
from atlas_em.training.examples import Augmentation, Examples
from atlas_em.training.stacks import Sampled, Stack
from cardiac_cine.labels.structures import LabelSet

_TWO_CHAMBER = 0.4
"""The share of examples whose right heart is replaced by a copy of the lateral side."""
_SIDE_WIDTH, _ATRIUM_WIDTH = (0.8, 1.25), (0.85, 1.7)
"""Each side of such a view is widened by a factor in the first range, and its atrium further by one in the second."""
_ATRIUM_LENGTH = (0.7, 1.2)
_SIDE_SLIDE = 0.125
"""Each side slides along the axis, by this deviation times its distance from the axis."""
_MIDLINE_BLUR = 0.06
_DIAPHRAGM, _DIAPHRAGM_LEVEL, _DIAPHRAGM_GAP = 0.6, (0.1, 0.5), (0.05, 0.12)
"""How often liver or stomach lies against one wall, how bright it is, and how far it lies from the cavity."""
_VESSELS = (0, 0, 1, 1, 2, 3)
"""The number of unlabelled vessels that are drawn at the left atrium is one of these."""
_VESSEL_RADIUS, _VESSEL_LENGTH, _VESSEL_BRIGHTNESS = (0.02, 0.055), (0.05, 0.25), (0.7, 1.1)
_WALL = 0.06
_BLOOD_LEVEL, _BLOOD_STEEPNESS = 0.5, 12
_LV, _LA, _RA = range(3)


@dataclass(frozen=True, eq=False)
class _Anatomy:
    """What is measured once of each frame, in pixels from the middle of its window.

    Attributes
    ----------
    midline
        (column,) the row of the middle of the LV and the left atrium.
    lateral
        1 where the lateral wall lies at higher rows than the septum, and else -1.
    valve
        The column of the mitral valve.
    """

    midline: Tensor
    lateral: float
    valve: float


class LongAxisExamples(Examples):
    """Examples of the LV and the atria. A stack is a few unrelated frames that share one appearance."""

    def __init__(self, stacks: Sequence[Stack], network_input: NetworkInput, label_set: LabelSet) -> None:
        super().__init__(stacks, network_input, label_set)
        self._length = network_input.heart_share * network_input.side
        self._anatomies = [self._anatomy(stack) for stack in stacks]

    def _anatomy(self, stack: Stack) -> _Anatomy:
        shares = stack.sample(self._points[None])[1][0].cpu().numpy()
        line = np.arange(self._input.side) - (self._input.side - 1) / 2
        left = shares[_LV] + shares[_LA]
        moment, weight = ndimage.gaussian_filter1d([line @ left, left.sum(0)], _MIDLINE_BLUR * self._length)
        held = left.any(0)
        midline = np.interp(line, line[held], moment[held] / weight[held])
        lateral = -np.sign(((line[:, None] - midline) * shares[_RA]).sum()) or 1.0
        valve = line[(shares[_LV].sum(0) > shares[_LA].sum(0)).argmax()]
        return _Anatomy(torch.tensor(midline).to(self._points), float(lateral), float(valve))

    def _posed(self, count: int, augmentation: Augmentation, chance: Chance) -> tuple[list[Sampled], float]:
        return [self._frame(augmentation, chance) for _ in range(count)], 1.0

    def _frame(self, augmentation: Augmentation, chance: Chance) -> Sampled:
        number, points = chance.below(len(self._stacks)), self._posed_points(1, augmentation, chance)
        stack = self._stacks[number]
        if chance.happens(_TWO_CHAMBER):
            images, shares, in_view = stack.sample(self._folded(points, self._anatomies[number], chance))
            shares[:, _RA] = 0
            if chance.happens(_DIAPHRAGM):
                images = self._with_diaphragm(images, shares, points, chance)
        else:
            images, shares, in_view = stack.sample(points)
        for _ in range(chance.scalar.choice(_VESSELS)):
            images = self._with_vessel(images, shares, chance)
        return images, shares, in_view

    def _folded(self, points: Tensor, anatomy: _Anatomy, chance: Chance) -> Tensor:
        """Move the points on both sides of the axis to the lateral side, each side with a distortion of its own."""
        across, along = points.unbind(-1)
        atrial = torch.sigmoid((anatomy.valve - along) / (_MIDLINE_BLUR * self._length) - 1)
        distance = torch.zeros_like(across)
        along = along + (along - anatomy.valve).clamp_max(0) * (1 / chance.between(_ATRIUM_LENGTH) - 1)
        for side in (across.clamp_min(0), (-across).clamp_min(0)):
            width = chance.between(_SIDE_WIDTH) * (1 + atrial * (chance.between(_ATRIUM_WIDTH) - 1))
            distance = distance + side / width
            along = along + side * chance.scalar.normal(0, _SIDE_SLIDE)
        column = (along + (self._input.side - 1) / 2).round().long().clamp(0, self._input.side - 1)
        return torch.stack([anatomy.midline[column] + anatomy.lateral * distance, along], -1)

    def _with_diaphragm(self, images: Tensor, shares: Tensor, points: Tensor, chance: Chance) -> Tensor:
        """Fill one side with grey tissue, as lies below the inferior wall."""
        gap = chance.between(_DIAPHRAGM_GAP) * self._length
        beyond = (1 - 8 * _spread(shares.sum(1), gap)).clamp_min(0) * torch.sigmoid(points[..., 0])
        texture = 1 + 0.3 * chance.field(1, self._input.side, 6) + 0.1 * chance.field(1, self._input.side, 30)
        return torch.lerp(images, texture.abs() * chance.between(_DIAPHRAGM_LEVEL), beyond * chance.between((0.7, 1)))

    def _with_vessel(self, images: Tensor, shares: Tensor, chance: Chance) -> Tensor:
        """Draw a vein or an appendage that opens into the left atrium, and is no part of it."""
        atrium = shares[0, _LA]
        area = float(atrium.sum())
        if area < 1:
            return images
        offsets = self._points - (self._points * atrium[..., None]).sum((0, 1)) / area
        angle = chance.between((0, 2 * np.pi))
        along, across = (offsets @ offsets.new_tensor(_rotation(angle))).unbind(-1)
        end = np.sqrt(area / np.pi) + chance.between(_VESSEL_LENGTH) * self._length
        bend = chance.scalar.normal(0, 1) / self._length * along**2
        off_axis = torch.hypot(across - bend, along - along.clamp(0, end))
        vessel = (chance.between(_VESSEL_RADIUS) * self._length - off_axis).mul(0.6).clamp(0, 1)
        others = _spread(shares[:, _LV], _WALL * self._length) + _spread(shares[:, _RA], _WALL * self._length / 2)
        blood = (images * atrium).sum() / area * chance.between(_VESSEL_BRIGHTNESS)
        return images + vessel * (1 - atrium) * (1 - 8 * others).clamp_min(0) * (blood - images).clamp_min(0)

    def _tissues(self, images: Tensor, shares: Tensor) -> Tissues:
        """Tell the tissues by brightness near the labels. The labels' own edges would betray the valves."""
        wall_pixels = _WALL * self._length
        bright = torch.sigmoid((images - _BLOOD_LEVEL) * _BLOOD_STEEPNESS)
        heart = (3 * _spread(shares.sum(1), wall_pixels)).clamp_max(1)
        wall = (3 * _spread(shares[:, _LV], wall_pixels)).clamp_max(1) * (1 - bright)
        return Tissues(heart * bright, wall, 1 - heart)


def _rotation(angle: float) -> list[list[float]]:
    return [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]


def _spread(masks: Tensor, reach: float) -> Tensor:
    """Blur (slice, row, column) masks over about this many pixels."""
    size = max(1, round(reach / 1.5))
    coarse = functional.avg_pool2d(functional.avg_pool2d(masks[None], size, ceil_mode=True), 3, 1, 1)
    return functional.interpolate(coarse, scale_factor=float(size), mode="bilinear")[
        0, :, : masks.shape[1], : masks.shape[2]
    ]
