"""Draw training examples from labelled subjects: random poses, fields of view and neighbours. Needs PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from atlas_em.learned.augment import smooth_field, vary_appearance
from atlas_em.learned.inputs import heart_window, neighbour_slices, standardise
from cardiac_cine.cine import LV, MYOCARDIUM, RV, Array
from cardiac_cine.dataset import Subject
from cardiac_cine.window import Window


@dataclass(frozen=True)
class View:
    """How a network sees its examples.

    Attributes
    ----------
    shift_mm
        Standard deviation of the heart's distance from the middle, along each axis.
    any_angle
        Share of examples turned at random. The rest have the RV roughly on the left.
    cropped
        Share of examples whose field of view is cut down, at times to nothing of the heart.
    heartless
        Share of examples that are texture alone.
    """

    pixel_mm: float
    side: int
    shift_mm: float
    log_scale: float
    any_angle: float
    cropped: float
    heartless: float


@dataclass(frozen=True, eq=False)
class _Stack:
    """One labelled frame. `classes` is (slice, 3, row, column) in 255ths, without the background."""

    images: Tensor
    classes: Tensor
    from_mm: Array
    slice_mm: float
    window: Window


class Examples:
    """An endless source of batches. A batch depends on the generator that it is given, and on nothing else."""

    def __init__(self, subjects: Sequence[Subject], view: View) -> None:
        self._view = view
        stacks = [_prepare(subject, frame, view) for subject in subjects for frame in subject.labelled_frames]
        self._slices = [(stack, index) for stack in stacks for index in range(len(stack.images))]
        weights = np.concatenate([_slice_weights(stack) for stack in stacks])
        self._weights = weights / weights.sum()

    def batch(self, size: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Give (size, 3, side, side) images and the (size, 4, side, side) probabilities of their classes."""
        chosen = [self._slices[int(number)] for number in random.choice(len(self._slices), size, p=self._weights)]
        images, classes = zip(*(self._example(stack, index, random) for stack, index in chosen), strict=True)
        return torch.from_numpy(standardise(torch.stack(images).numpy())), torch.stack(classes)

    def _example(self, stack: _Stack, index: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        view = self._view
        grid = self._grid(stack, random)
        grids = grid.repeat(3, 1, 1, 1)
        if random.random() < 0.3:  # breath-holds shift the neighbours
            grids[::2] += torch.from_numpy(random.normal(0, 0.015, (2, 1, 1, 2))).float()
        slices = stack.images[_neighbours(stack, index, random)]
        image = functional.grid_sample(slices[:, None], grids, align_corners=False)[:, 0]
        classes = functional.grid_sample(stack.classes[index, None] / 255, grid, align_corners=False)[0]
        seen = (grid[0, ..., 0].abs() <= 1) & (grid[0, ..., 1].abs() <= 1)
        if random.random() < view.cropped:
            low, high = random.uniform(0, 0.45, 2) * view.side, random.uniform(0.55, 1, 2) * view.side
            kept = torch.zeros_like(seen)
            kept[int(low[0]) : int(high[0]), int(low[1]) : int(high[1])] = True
            seen &= kept
        if random.random() < view.heartless:
            image = smooth_field(random, view.side, int(random.integers(4, 40)), int(random.choice([1, 3])))
            image, classes = (0.4 + 0.3 * image).expand(3, -1, -1), classes * 0
        classes = classes * seen
        classes = torch.cat([(1 - classes.sum(0, keepdim=True)).clamp_min(0), classes])
        if random.random() < 0.9:
            image = vary_appearance(image, classes, random, view.pixel_mm)
        return image * seen, classes

    def _grid(self, stack: _Stack, random: np.random.Generator) -> Tensor:
        """Give a randomly posed, stretched and warped sampling grid, in `grid_sample`'s coordinates."""
        view = self._view
        turn = random.uniform(0, 2 * math.pi) if random.random() < view.any_angle else random.normal(0, 0.3)
        down, along = stack.window.centre_mm + random.normal(0, view.shift_mm, 2)
        window = replace(
            stack.window,
            centre_mm=(down, along),
            pixel_mm=view.pixel_mm * math.exp(random.normal(0, view.log_scale)),
            shape=(view.side, view.side),
            angle=stack.window.angle + turn,
            mirrored=random.random() < 0.5,
        )
        middle = (view.side - 1) / 2
        points = torch.from_numpy(np.indices(window.shape, np.float32)) - middle
        if random.random() < 0.5:
            points += (
                smooth_field(random, view.side, int(random.integers(4, 9)), 2) * random.uniform(0, 3.5) / view.pixel_mm
            )
        to_stack = (stack.from_mm @ window.to_mm)[:2]
        scale = 2 / np.array(stack.images.shape[-2:])
        linear = scale[:, None] * to_stack[:, :2] @ (np.eye(2) + random.normal(0, 0.04, (2, 2)))
        offset = scale * (to_stack @ [middle, middle, 1] + 0.5) - 1
        grid = points.permute(1, 2, 0) @ torch.from_numpy(linear[::-1].T.astype(np.float32))
        return (grid + torch.from_numpy(offset[::-1].astype(np.float32)))[None]


def _neighbours(stack: _Stack, index: int, random: np.random.Generator) -> Array:
    """Pick a slice's neighbours as a sparser, denser, shorter or reversed stack would have them."""
    count = len(stack.images)
    slices = neighbour_slices(count, stack.slice_mm / (2 if random.random() < 0.12 else 1))[index]
    slices[random.random(3) < 0.1] = index
    return slices[:: random.choice([-1, 1])].copy()


def _slice_weights(stack: _Stack) -> Array:
    """Favour the slices on either side of where a class ends: the base and the apex."""
    present = stack.classes.flatten(2).any(2).numpy() > 0
    padded = np.pad(present, ((1, 1), (0, 0)))
    return 1.0 + 0.7 * ((padded[:-2] != present) | (padded[2:] != present)).any(1)


def _prepare(subject: Subject, frame: int, view: View) -> _Stack:
    pixel_mm = subject.cine.geometry.pixel_mm
    images, labels = subject.cine.voxels[frame].astype(np.float32), subject.labels[frame]
    classes = np.stack([labels == value for value in (LV, MYOCARDIUM, RV)], 1).astype(np.float32)
    to_mm = np.diag([*pixel_mm, 1.0])
    whole = subject.labels
    window = heart_window(((whole == LV) | (whole == MYOCARDIUM)).sum((0, 1)), (whole == RV).sum((0, 1)), to_mm)
    images -= images.min()
    images /= max(float(np.percentile(images[labels > 0], 95)), 1e-20)
    if min(pixel_mm) < 0.6 * view.pixel_mm:  # sampling a much finer image would alias
        coarse = Window.covering(images.shape, pixel_mm, 0.6 * view.pixel_mm)
        images, classes, to_mm = coarse.sample(images, pixel_mm), coarse.sample(classes, pixel_mm), coarse.to_mm
    quantised = torch.from_numpy(np.rint(classes * 255).astype(np.uint8))
    return _Stack(torch.from_numpy(images), quantised, np.linalg.inv(to_mm), subject.cine.geometry.slice_mm, window)
