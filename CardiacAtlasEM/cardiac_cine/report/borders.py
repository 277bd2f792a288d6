"""The borders of masks, as smooth closed lines. Every part and every hole gets one."""

from collections.abc import Iterator

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.imaging.loops import loops

_OUTWARDS = np.array([1, 1j, -1, -1j])
"""The four sides of a pixel, as complex (column, row) steps. Each is a quarter turn on from the one before."""
_SMOOTHING_PASSES = 2
"""Of the weights 1, 2, 1 along a border. They take out the pixels' steps, and move a line by under half a pixel."""


def borders(masks: Array) -> Iterator[tuple[int, Array]]:
    """Trace (image, row, column) masks. Give each border's image, and its complex points in pixels.

    A border runs through the middle of each side that parts a marked pixel from an unmarked one.
    """
    padded = np.pad(masks, ((0, 0), (1, 1), (1, 1)))
    inside, sides = padded.ravel(), len(_OUTWARDS)
    steps = (_OUTWARDS.real + padded.shape[-1] * _OUTWARDS.imag).astype(int)
    names = np.sort(
        np.concatenate([sides * np.flatnonzero(inside > np.roll(inside, -step)) + n for n, step in enumerate(steps)])
    )
    pixel, side = np.divmod(names, sides)

    # A border turns round its pixel's corner, or goes straight on, or turns outwards onto the diagonal neighbour.
    ahead = pixel + steps[(side + 1) % sides]
    diagonal = ahead + steps[side]
    following = np.select(
        [~inside[ahead], ~inside[diagonal]],
        [sides * pixel + (side + 1) % sides, sides * ahead + side],
        sides * diagonal + (side - 1) % sides,
    )
    after = np.searchsorted(names, following)
    before = np.empty_like(after)
    before[after] = np.arange(len(after))

    image, row, column = np.unravel_index(pixel, padded.shape)
    points = column - 1 + 1j * (row - 1) + _OUTWARDS[side] / 2
    for _ in range(_SMOOTHING_PASSES):
        points = (points[before] + 2 * points + points[after]) / 4
    return ((int(image[loop[0]]), points[loop]) for loop in loops(after))
