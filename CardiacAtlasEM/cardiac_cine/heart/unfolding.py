"""Keep the control points in order, so that no surface folds or passes through the one that it faces."""

from functools import cache

import numpy as np
from scipy import sparse

from cardiac_cine.cine import Array
from cardiac_cine.heart.spline import spline, weighted
from cardiac_cine.heart.topology import LV_ENDOCARDIUM, LV_EPICARDIUM, RV_ENDOCARDIUM

_LEAST_LENGTH, _MOST_TURN = 0.15, np.radians(50)
"""A link keeps at least this share of its length, and its direction to within this angle."""
_SWEEPS, _STEP, _SETTLED_MM = 25, 0.35, 0.05
"""On each sweep, both ends of a link move by this share of what it lacks, until none lacks more than this."""


def unfolded(controls: Array, reference: Array) -> Array:
    """Give nearby (..., control point, 3) points whose links are much like those of a sound heart's.

    Each link is held within a cone about its direction in the (control point, 3) `reference`.
    """
    differences = _links()
    first = differences @ reference
    lengths = np.linalg.norm(first, axis=-1)
    axes, spread = first / lengths[:, None], sparse.csr_array(_STEP * differences.T)
    hearts = controls.reshape(-1, *reference.shape).copy()
    unsettled = np.arange(len(hearts))
    for _ in range(_SWEEPS):
        links = weighted(differences, hearts[unsettled])
        along = np.einsum("hli,li->hl", links, axes)
        least = np.maximum(
            _LEAST_LENGTH * lengths, np.cos(_MOST_TURN) * np.sqrt(np.einsum("hli,hli->hl", links, links))
        )
        lacks = (least - along).clip(0)
        hearts[unsettled] += weighted(spread, lacks[..., None] * axes)
        if not len(unsettled := unsettled[lacks.max(1) > _SETTLED_MM]):
            break
    return hearts.reshape(controls.shape)


@cache
def _links() -> sparse.csr_array:
    """Give the (link, control point) differences: along each ring and meridian, across the wall, and across the RV."""
    rings = spline().rings
    right = rings[RV_ENDOCARDIUM]
    facing = (right.shape[1] // 2 - np.arange(right.shape[1])) % right.shape[1]
    ends = [(rings[LV_ENDOCARDIUM], rings[LV_EPICARDIUM]), (right, right[:, facing])]
    for net in rings.values():
        ends += [(net, np.roll(net, 1, 1)), (net[:-1], net[1:])]
    pairs = np.unique(np.sort(np.vstack([np.c_[one.ravel(), other.ravel()] for one, other in ends])), axis=0)
    first, second = pairs[pairs[:, 0] != pairs[:, 1]].T
    points = sparse.eye_array(spline().count, format="csr")
    return points[second] - points[first]
