"""Draw batches from labelled stacks: in random poses, cut short or run on into the atria, and with any appearance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from atlas_em.network.inputs import NetworkInput, neighbour_slices
from atlas_em.training.appearance import Tissues, vary_appearance
from atlas_em.training.chance import Chance
from atlas_em.training.stacks import Stack
from atlas_em.training.unet import STACKS_APART
from cardiac_cine.labels.structures import LabelSet

_LEAST_AREA_PIXELS = 2
"""A chamber with less than this in a slice is absent from it."""
_SHORTEST_TO_CUT = 5
"""In slices."""
_WARP_KNOTS, _TEXTURE_KNOTS = (4, 9), (4, 40)
_TEXTURE_MEAN, _TEXTURE_DEVIATION = 0.4, 0.3
_MOCK_WALL_TO_BLOOD = (0.4, 1)
_KEPT_HALF_WIDTH = (0.05, 0.5)
"""How far a cropped field of view reaches from the middle on each side, as a share of the window."""
_END_SLICE_WEIGHT = 2.0
"""How much more often a slice is chosen if a chamber begins or ends beside it."""
_DENSE_SLICES, _DENSE_THINNED = 14, 0.6
"""A stack of more slices than this is thinned this often, which saves resampling slices that are not learned from."""


@dataclass(frozen=True)
class Augmentation:
    """How much the examples vary. A share is a probability for each stack.

    Attributes
    ----------
    shift_pixels, log_scale, turn_radians, shear
        Standard deviations of the pose.
    warp_pixels
        The largest deviation of a smooth warp.
    breath_pixels
        Deviation of each slice's own shift, in the stacks whose breath-holds differed.
    warped, shifted_by_breath
        Shares that get that warp, and those shifts.
    any_angle
        Share turned at random. The rest have the RV roughly on the left.
    cropped, heartless
        Shares whose field of view is cut down, and that are texture alone.
    atrial, most_atrial_slices
        Share that run on above the base, by slices of this and other subjects; and by how many at most.
    mock_atrium
        How often such a slice has something like a left atrium beyond it.
    cut_short, reversed, thinned
        Shares that lack some slices at one end, that run from apex to base, and that keep every second slice.
    unaltered, other_contrast, blank_slice
        Shares with their own appearance, that are not bright-blood, and in which one slice is blank.
    """

    shift_pixels: float
    log_scale: float
    any_angle: float
    cropped: float
    heartless: float
    other_contrast: float
    reversed: float
    turn_radians: float = 0.3
    shear: float = 0.05
    warp_pixels: float = 2.5
    breath_pixels: float = 1.5
    warped: float = 0.6
    shifted_by_breath: float = 0.3
    atrial: float = 0.45
    most_atrial_slices: int = 4
    mock_atrium: float = 0.15
    cut_short: float = 0.15
    thinned: float = 0.1
    unaltered: float = 0.12
    blank_slice: float = 0.03


@dataclass(frozen=True, eq=False)
class Batch:
    """Slices of several stacks.

    Attributes
    ----------
    images, depths
        The network's input.
    classes
        (slice, class, row, column) true shares.
    present
        (slice, chamber) whether the slice holds the chamber.
    """

    images: Tensor
    depths: Tensor
    classes: Tensor
    present: Tensor


class Examples:
    """An endless source of batches. A batch depends on the `Chance` that it is given, and on nothing else."""

    def __init__(self, stacks: Sequence[Stack], network_input: NetworkInput, label_set: LabelSet) -> None:
        self._stacks, self._input, self._label_set = stacks, network_input, label_set
        self._atrial = [top for stack in stacks if len(top := stack.above_base)]
        line = torch.arange(network_input.side, device=stacks[0].images.device) - (network_input.side - 1) / 2
        self._points = torch.stack(torch.meshgrid(line, line, indexing="ij"), -1)

    def unaltered(self) -> Iterator[Batch]:
        """Give each whole stack as inference would see it, if the heart had been located perfectly."""
        for stack in self._stacks:
            images, shares, _ = stack.sample(self._points.expand(len(stack), -1, -1, -1))
            yield self._as_batch(images, shares, stack.slice_step, np.arange(len(stack)))

    def batch(self, size: int, slices_a_stack: int, augmentation: Augmentation, chance: Chance) -> Batch:
        """Give `size` slices, from as many stacks as it takes."""
        parts: list[Batch] = []
        while (wanted := size - sum(len(part.images) for part in parts)) > 0:
            parts.append(self._example(min(wanted, slices_a_stack), augmentation, chance))
            parts[-1].depths.add_(len(parts) * STACKS_APART)
        return Batch(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(Batch)))

    def _example(self, count: int, augmentation: Augmentation, chance: Chance) -> Batch:
        pieces, step = self._pieces(augmentation, chance)
        points = self._posed_points(sum(map(len, pieces)), augmentation, chance).split(list(map(len, pieces)))
        sampled = [piece.sample(at) for piece, at in zip(pieces, points, strict=True)]
        images, shares, in_view = (torch.cat(part) for part in zip(*sampled, strict=True))
        if chance.happens(augmentation.cropped):
            in_view &= self._random_field_of_view(chance)
        if chance.happens(augmentation.heartless):
            texture = chance.field(
                chance.scalar.choice([1, len(images)]), self._input.side, int(chance.scalar.integers(*_TEXTURE_KNOTS))
            )
            images, shares = (_TEXTURE_MEAN + _TEXTURE_DEVIATION * texture).clamp_min(0).expand_as(images), shares * 0
        if not chance.happens(augmentation.unaltered):
            images = vary_appearance(images, self._tissues(shares), chance, other_contrast=augmentation.other_contrast)
        if chance.happens(augmentation.blank_slice):
            in_view[chance.below(len(images))] = False
        images, shares = images * in_view, shares * in_view[:, None]
        if chance.happens(augmentation.reversed):
            images, shares = images.flip(0), shares.flip(0)
        present = np.pad(self._present(shares).cpu().numpy(), ((1, 1), (0, 0)), "edge")
        at_an_end = ((present[:-2] != present[1:-1]) | (present[2:] != present[1:-1])).any(1)
        weights = np.where(at_an_end, _END_SLICE_WEIGHT, 1)
        chosen = chance.scalar.choice(len(images), min(count, len(images)), replace=False, p=weights / weights.sum())
        return self._as_batch(images, shares, step, np.sort(chosen))

    def _pieces(self, augmentation: Augmentation, chance: Chance) -> tuple[list[Stack], float]:
        """Choose a stack, cut it or lengthen it, and give its pieces from base to apex with their slice step."""
        stack = self._stacks[chance.below(len(self._stacks))]
        step = stack.slice_step * math.exp(chance.scalar.normal(0, augmentation.log_scale))
        if chance.happens(_DENSE_THINNED if len(stack) > _DENSE_SLICES else augmentation.thinned):
            stack, step = stack[chance.below(2) :: 2], 2 * step
        pieces = [stack]
        if chance.happens(augmentation.cut_short) and len(stack) >= _SHORTEST_TO_CUT:
            cut = int(chance.scalar.integers(1, len(stack) // 2))
            pieces = [stack[cut:] if chance.happens(0.5) else stack[:-cut]]
        elif self._atrial and chance.happens(augmentation.atrial):
            wanted = len(stack) + chance.below(augmentation.most_atrial_slices) + 1
            while (missing := wanted - sum(map(len, pieces))) > 0:
                pieces.insert(0, self._atrial[chance.below(len(self._atrial))][-missing:])
                if chance.happens(augmentation.mock_atrium):
                    pieces.insert(0, stack.like_an_atrium(chance.between(_MOCK_WALL_TO_BLOOD)))
        return pieces, step

    def _posed_points(self, slices: int, augmentation: Augmentation, chance: Chance) -> Tensor:
        """Give (slice, row, column, 2) points in the heart's window: turned, mirrored, stretched and warped."""
        random = chance.scalar
        any_angle = chance.happens(augmentation.any_angle)
        turn = random.uniform(0, 2 * math.pi) if any_angle else random.normal(0, augmentation.turn_radians)
        rotation = np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
        stretch = np.diag([random.choice([-1, 1]), 1]) + random.normal(0, augmentation.shear, (2, 2))
        linear = math.exp(random.normal(0, augmentation.log_scale)) * rotation @ stretch
        points = self._points + augmentation.shift_pixels * chance.normal(2)
        if chance.happens(augmentation.warped):
            warp = chance.field(2, self._input.side, int(random.integers(*_WARP_KNOTS))).permute(1, 2, 0)
            points = points + warp * random.uniform(0, augmentation.warp_pixels)
        points = points @ torch.tensor(linear.T, dtype=points.dtype, device=points.device)
        return points + augmentation.breath_pixels * chance.happens(augmentation.shifted_by_breath) * chance.normal(
            slices, 1, 1, 2
        )

    def _random_field_of_view(self, chance: Chance) -> Tensor:
        """Mark a rectangle that holds the middle of the window, and may hold little else."""
        low, high = (chance.scalar.uniform(*_KEPT_HALF_WIDTH, 2) * self._input.side for _ in range(2))
        rows, columns = self._points.unbind(-1)
        return (rows > -low[0]) & (rows < high[0]) & (columns > -low[1]) & (columns < high[1])

    def _tissues(self, shares: Tensor) -> Tissues:
        blood = shares[:, [classes[0] - 1 for classes in self._label_set.chambers.values()]].sum(1)
        heart = shares.sum(1)
        return Tissues(blood, heart - blood, 1 - heart)

    def _present(self, shares: Tensor) -> Tensor:
        areas = shares.sum((2, 3))
        chambers = [areas[:, np.subtract(classes, 1)].sum(1) for classes in self._label_set.chambers.values()]
        return torch.stack(chambers, 1) > _LEAST_AREA_PIXELS

    def _as_batch(self, images: Tensor, shares: Tensor, slice_step: float, chosen: np.ndarray) -> Batch:
        standardised: Tensor = self._input.standardise(images)  # type: ignore[arg-type, assignment]
        shares = shares[chosen]
        return Batch(
            standardised[neighbour_slices(len(images), slice_step)[chosen]],
            torch.tensor(chosen * slice_step, dtype=images.dtype, device=images.device),
            torch.cat([(1 - shares.sum(1, keepdim=True)).clamp_min(0), shares], 1),
            self._present(shares),
        )
