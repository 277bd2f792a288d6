"""The Potts field over four neighbours in the slice and two in time."""

from itertools import combinations

import numpy as np

from cardiac_cine.cine import Array

CLASSES = 4


def energy(interactions: Array, counts: Array) -> Array:
    """Equation 4 for each class at each voxel: G g + H h.

    `interactions` is G beside H, (class, 2 x class); `counts` is g above h, (2 x class, voxel).
    """
    return interactions @ counts


def estimate_interactions(labels: Array, spatial: Array, temporal: Array) -> Array:
    """Equation 7: fit G and H by least squares to how often each class occurs in each neighbourhood.

    A class never seen in a neighbourhood counts as seen half a time, and each equation is weighted by its
    precision. G and H are fixed only up to a constant in each column, which changes no probability: the
    smallest solution is taken.

    Parameters
    ----------
    labels
        (voxel,) hard labels.
    spatial, temporal
        (neighbour, voxel) labels of their neighbours. With no temporal neighbours, H is 0.

    Returns
    -------
    G beside H: (class, 2 x class).
    """
    bases = [len(spatial) + 1] * (CLASSES - 1) + [len(temporal) + 1] * (CLASSES - 1)
    places = np.cumprod([CLASSES, *bases])
    codes = labels.astype(np.uint16)
    for neighbours, worth in ((spatial, places[: CLASSES - 1]), (temporal, places[CLASSES - 1 : -1])):
        for neighbour in neighbours:
            codes += np.r_[0, worth].astype(np.uint16).take(neighbour)
    histogram = np.bincount(codes, minlength=places[-1]).reshape(-1, CLASSES)
    seen = np.flatnonzero(histogram.any(1))
    digits = np.transpose(np.unravel_index(seen, bases, order="F")).reshape(len(seen), 2, CLASSES - 1)
    background = np.array([len(spatial), len(temporal)]) - digits.sum(-1)
    counts = np.concatenate([background[..., None], digits], -1).reshape(len(seen), -1)

    frequency = histogram[seen] + 0.5
    rows, targets = [], []
    for one, other in combinations(range(CLASSES), 2):
        weight = (1 / frequency[:, one] + 1 / frequency[:, other]) ** -0.5 * (histogram[seen][:, [one, other]].any(1))
        rows.append(weight[:, None] * np.kron(np.eye(CLASSES)[one] - np.eye(CLASSES)[other], counts))
        targets.append(weight * np.log(frequency[:, other] / frequency[:, one]))
    design, target = np.concatenate(rows), np.concatenate(targets)
    solution = np.linalg.lstsq(design.T @ design, design.T @ target, rcond=1e-10)[0]
    return solution.reshape(CLASSES, 2 * CLASSES)


def neighbours(voxels: Array, shape: tuple[int, ...], *, cyclic: bool) -> Array:
    """Give the flat indices of the neighbours of flat `voxels` in (frame, slice, row, column): four, or six.

    At an edge of the slice, a voxel stands in for its missing neighbour. The last frame neighbours the first.
    """
    frames, slices, height, width = shape
    row, column = np.divmod(voxels % (height * width), width)
    found = [
        voxels - (column > 0),
        voxels + (column < width - 1),
        voxels - width * (row > 0),
        voxels + width * (row < height - 1),
    ]
    if cyclic:
        volume = slices * height * width
        found += [(voxels + step) % (frames * volume) for step in (-volume, volume)]
    return np.array(found)
