"""Resilient propagation (Rprop), the optimiser that aligns masks and evolves the level set."""

from collections.abc import Callable

import numpy as np

from cardiac_cine.cine import Array

# These values were chosen by hand.
_GROWTH, _SHRINKAGE = 1.1, 0.5
"""A step is multiplied by one of these: while its gradient keeps its sign, and when the sign changes."""
_LARGEST_STEP = 1.5
"""As a multiple of the first."""


def rprop(
    gradient: Callable[[Array], Array],
    start: Array,
    first_steps: Array,
    iterations: int,
    limits: Array | float = np.inf,
) -> Array:
    """Descend along the sign of the gradient, each parameter with a step that halves when that sign changes.

    Pose and shape differ in scale by orders of magnitude, and so do a basal and an apical slice. One step
    length cannot serve them all, and a line search would tie every image to the slowest.
    `start`, `first_steps`, the gradient and the result all have one shape. Parameters stay within `limits` of 0.
    """
    parameters, steps, before = start, first_steps, np.zeros_like(start)
    for _ in range(iterations):
        signs = np.sign(gradient(parameters))
        steps = np.minimum(
            steps * np.select([signs * before > 0, signs * before < 0], [_GROWTH, _SHRINKAGE], 1),
            _LARGEST_STEP * first_steps,
        )
        parameters, before = (parameters - signs * steps).clip(-limits, limits).astype(start.dtype), signs
    return parameters
