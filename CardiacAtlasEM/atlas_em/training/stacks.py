"""Labelled frames, held on the training device and ready to be resampled."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from atlas_em.network.inputs import NetworkInput
from cardiac_cine.cine import Array
from cardiac_cine.imaging.window import Window
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium
from cardiac_cine.structures import LA, RV, VENTRICLES, LabelSet
from cardiac_cine.workflow.dataset import Subject

_BRIGHT_PERCENTILE = 95
"""This percentile of the heart's intensities is scaled to 1."""
_FINEST_SHARE = 0.55
"""Images with pixels finer than this share of the network's are first averaged down, or sampling them would alias."""
_BLOOD_LEVEL = 0.8
"""The usual blood on that scale."""
_LEVELS = 255

Sampled = tuple[Tensor, Tensor, Tensor]
"""(slice, row, column) images, (slice, structure, row, column) shares, and a mask of the field of view.

Where landmarks are learned, their spots follow the structures' shares. That of an unknown landmark is NaN."""


@dataclass(frozen=True, eq=False)
class Stack:
    """Some slices of one labelled frame, from base to apex.

    Attributes
    ----------
    images
        (slice, row, column), with blood near 1.
    structures
        (slice, structure, row, column) shares of each pixel, in 255ths.
    window_to_grid
        (2, 3) matrix from the heart's window, in pixels from its middle, to `grid_sample`'s coordinates.
    slice_step
        The distance between slices, in units of the distance to a neighbour.
    hinges
        In a four-chamber view, the (valve, 2) hinges in the heart's window: column + i row, in pixels from its middle.
    """

    images: Tensor
    structures: Tensor
    window_to_grid: Tensor
    slice_step: float
    hinges: Array | None = None

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, slices: slice) -> "Stack":
        return replace(self, images=self.images[slices], structures=self.structures[slices])

    @property
    def above_base(self) -> "Stack":
        """The slices before the first that holds any label. They show the atria and the great vessels."""
        return self[: int(self.structures.flatten(1).any(1).int().argmax())]

    def like_an_atrium(self, wall_to_blood: float) -> "Stack":
        """Give the basal slices with no labels, and with all that was labelled brightened towards blood.

        Far above the base, the left atrium is a round pool with a thin wall. Few labelled stacks reach so far.
        """
        basal = self[len(self.above_base) :][:2]
        brightening = wall_to_blood * basal.structures.sum(1) / _LEVELS * (_BLOOD_LEVEL - basal.images).clamp_min(0)
        return replace(basal, images=basal.images + brightening, structures=torch.zeros_like(basal.structures))

    def sample(self, points: Tensor) -> Sampled:
        """Read the slices at (slice, row, column, 2) points of the heart's window."""
        grid = points @ self.window_to_grid[:, :2].T + self.window_to_grid[:, 2]
        channels = torch.cat([self.images[:, None], self.structures], 1)
        sampled = functional.grid_sample(channels, grid, align_corners=False)
        in_view = (grid[..., 0].abs() <= 1) & (grid[..., 1].abs() <= 1)
        return sampled[:, 0], sampled[:, 1:] / _LEVELS, in_view


def stacks_of(subject: Subject, network_input: NetworkInput, label_set: LabelSet, device: torch.device) -> list[Stack]:
    """Give a stack for each labelled frame. They share the window that the fullest heart needs."""
    geometry, left = subject.cine.geometry, inside_epicardium(subject.labels)
    image_to_mm = np.diag([*geometry.pixel_mm, 1.0])
    unmagnified = replace(network_input, magnification=1)
    beside = subject.labels == (RV if label_set == VENTRICLES else LA)
    window = unmagnified.heart_window(left.sum((0, 1)), beside.sum((0, 1)), image_to_mm)
    to_apex = apex_direction((left | beside).sum((2, 3)), geometry)
    stacks, polarity = [], subject.polarity  # black blood is inverted, since the augmentation expects it bright
    for frame in subject.labelled_frames:
        images = subject.cine.voxels[frame, ::to_apex].astype(np.float32) * np.float32(polarity)
        labels = subject.labels[frame, ::to_apex]
        shares = np.stack([labels == structure.value for structure in label_set], 1).astype(np.float32)
        images -= images.min()
        images /= max(float(np.percentile(images[labels > 0], _BRIGHT_PERCENTILE)), 1e-20)
        grid_to_mm = image_to_mm
        if min(geometry.pixel_mm) < _FINEST_SHARE * window.pixel_mm:
            coarse = Window.covering(images.shape, geometry.pixel_mm, _FINEST_SHARE * window.pixel_mm)
            images, shares = (coarse.sample(array, geometry.pixel_mm) for array in (images, shares))
            grid_to_mm = coarse.to_mm
        arrays = images, np.rint(shares * _LEVELS).astype(np.uint8), _window_to_grid(window, grid_to_mm, images.shape)
        on_device = [torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays]
        step = network_input.slice_step(geometry.slice_mm, window.pixel_mm)
        hinges = None if subject.hinges is None else _in_window(subject.hinges[frame], window)
        stacks.append(Stack(on_device[0], on_device[1], on_device[2], step, hinges))
    return stacks


def _in_window(points: Array, window: Window) -> Array:
    down, along = window.centre_mm
    return (points - complex(along, down)) * np.exp(-1j * window.angle) / window.pixel_mm


def _window_to_grid(window: Window, grid_to_mm: Array, shape: tuple[int, ...]) -> Array:
    """`grid_sample` counts from -1 to 1 across an image, and takes the column first."""
    to_pixels = (np.linalg.inv(grid_to_mm) @ replace(window, shape=(1, 1)).to_mm)[:2]
    to_pixels[:, 2] += 0.5
    matrix = to_pixels * 2 / np.array(shape[-2:])[:, None]
    matrix[:, 2] -= 1
    return matrix[::-1].astype(np.float32)
