"""Linear equations on the motion of all frames, and their solution with one factorisation.

The motion of the control points is `time @ coefficients @ space.T`, where the coefficients are standard normal. If all
frames had the same equations, the eigenvectors of one frame's normal matrix would make the whole system diagonal. They
nearly have, so that serves as the preconditioner of conjugate gradients.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy import linalg, sparse

from cardiac_cine.cine import Array
from cardiac_cine.heart.matching import sites

_STEPS = 7
"""Of conjugate gradients, on each round of matching. Each round goes on from the last."""


@dataclass(frozen=True, eq=False)
class Equations:
    """direction . (motion of a site at a moment) = target, with a weight. All arrays start with (equation,).

    Where `against` is not -1, it is a second site, whose motion is taken from the first's.
    """

    sites: Array
    against: Array
    moments: Array
    directions: Array
    targets: Array
    weights: Array

    @classmethod
    def joined(cls, several: Sequence["Equations"]) -> "Equations":
        """Put several sets into one."""
        return cls(*(np.concatenate([getattr(one, field.name) for one in several]) for field in fields(cls)))

    def matrix(self, frames: int) -> sparse.csr_array:
        """Give their sparse (equation, site x 3 x frame) matrix. A moment between two frames takes a share of each."""
        before, share, rows = self.moments.astype(int), self.moments % 1, np.arange(len(self.sites))
        is_pair, entries = self.against >= 0, []
        for site, frame, factor in (
            (self.sites, before, 1 - share),
            (self.sites, (before + 1) % frames, share),
            (self.against, before, -1.0 * is_pair),
        ):
            used = factor != 0
            columns = (3 * site[used, None] + np.arange(3)) * frames + frame[used, None]
            entries.append((factor[used, None] * self.directions[used], rows[used, None].repeat(3, 1), columns))
        values, row, column = (np.concatenate(part).ravel() for part in zip(*entries, strict=True))
        shape = len(rows), sites().weights.shape[0] * frames * 3
        return sparse.csr_array((values.astype(np.float32), (row, column)), shape)


class Solver:
    """Holds the one factorisation, and the solution so far."""

    def __init__(self, space: Array, time: Array, typical: Equations) -> None:
        """Factorise the mean over the frames of some equations. `space` and `time` are bases from `priors`."""
        by_site = sparse.vstack([sites().weights, sparse.csr_array((1, sites().weights.shape[1]))], format="csr")
        pairs, pair = np.unique(
            typical.sites * by_site.shape[0] + typical.against % by_site.shape[0], return_inverse=True
        )
        first, second = np.divmod(pairs, by_site.shape[0])
        by_pair, count = by_site[first] - by_site[second], by_site.shape[1]
        normal = np.zeros((count, 3, count, 3), np.float32)
        for i, j in zip(*np.triu_indices(3), strict=True):
            sums = np.bincount(pair, typical.weights * typical.directions[:, i] * typical.directions[:, j])
            normal[:, i, :, j] = normal[:, j, :, i] = (by_pair.T @ (by_pair * sums[:, None])).toarray()
        frames = max(len(np.unique(np.rint(typical.moments))), 1)
        strengths, turn = linalg.eigh(space.T @ normal.reshape(3 * count, -1) @ space / frames, driver="evd")
        self._space, self._time = space @ turn, time.astype(np.float32)
        self._diagonal = (1 + np.outer((time**2).sum(0), strengths.clip(0))).astype(np.float32)
        self._weights = sites().weights.astype(np.float32)
        self._coefficients = np.zeros(self._diagonal.shape, np.float32)

    def solve(self, equations: Equations) -> Array:
        """Give the likeliest (frame, control point, 3) motion."""
        matrix, weights = equations.matrix(len(self._time)), equations.weights.astype(np.float32)
        solution = self._coefficients
        misses = equations.targets.astype(np.float32) - matrix @ self._at_sites(solution)
        residual = self._from_sites(matrix.T @ (weights * misses)) - solution
        direction = residual / self._diagonal
        size = np.vdot(residual, direction)
        for _ in range(_STEPS):
            if not size > 0:
                break
            response = self._from_sites(matrix.T @ (weights * (matrix @ self._at_sites(direction)))) + direction
            step = size / np.vdot(direction, response)
            solution, residual = solution + step * direction, residual - step * response
            size, last_size = np.vdot(residual, residual / self._diagonal), size
            direction = residual / self._diagonal + size / last_size * direction
        self._coefficients = solution
        return (self._time @ (solution @ self._space.T)).reshape(len(self._time), -1, 3).astype(float)

    def _at_sites(self, coefficients: Array) -> Array:
        """Give the motion as site x 3 x frame. It is spread over the frames last, as there are fewer curves of time."""
        by_site = self._weights @ (self._space @ coefficients.T).reshape(self._weights.shape[1], -1)
        return (by_site.reshape(-1, len(coefficients)) @ self._time.T).ravel()

    def _from_sites(self, forces: Array) -> Array:
        """Apply the transpose of `_at_sites`."""
        by_site = (forces.reshape(-1, len(self._time)) @ self._time).reshape(self._weights.shape[0], -1)
        return (self._weights.T @ by_site).reshape(len(self._space), -1).T @ self._space
