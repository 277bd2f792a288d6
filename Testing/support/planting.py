"""Errors planted over several frames of a result, to be corrected on one."""

import numpy as np
from scipy import ndimage

from atlas_em.correction.propagation import propagate_edits

KINDS = ("leak", "bite", "lost RV")


def planted(labels, kind, frames, index):
    spoiled = labels.copy()
    for frame in frames:
        image = spoiled[frame, index]
        rows, columns = np.indices(image.shape) - np.argwhere(image == 1).mean(0)[:, None, None]
        away = np.argwhere(image == 1).mean(0) - np.argwhere(image == 3).mean(0)
        lateral = rows * away[0] + columns * away[1] > 0.7 * np.hypot(rows, columns) * np.hypot(*away)
        if kind == "leak":
            image[ndimage.binary_dilation(image == 2, iterations=5) & lateral & (image == 0)] = 2
        elif kind == "bite":
            image[(image == 1) & lateral & ~ndimage.binary_erosion(image == 1, iterations=6)] = 2
        else:
            image[(image == 3) & (rows * away[1] > columns * away[0])] = 0
    return spoiled


def corrected(cine, labels, kind, frame):
    """Plant an error on seven frames and mend the middle one. Give the share of it left on the others, and the harm
    done to the remaining frames as a share of it."""
    frames = (frame + np.arange(-3, 4)) % len(labels)
    index = int((labels[frames] == 3).sum((2, 3)).min(0).argmax())
    spoiled = planted(labels, kind, frames, index)
    edited = spoiled.copy()
    edited[frame] = labels[frame]
    result = propagate_edits(cine, spoiled, edited)
    np.testing.assert_array_equal(result[frame], edited[frame])
    wrong, error = (result != labels).sum((1, 2, 3)), (edited != labels).sum()
    return wrong[frames].sum() / error, np.delete(wrong, frames).sum() / error
