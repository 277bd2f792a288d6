"""The one optimiser, for aligning masks and for the level set."""

from collections.abc import Callable

import numpy as np

from cardiac_cine.cine import Array


def descend(gradient: Callable[[Array], Array], start: Array, first_steps: Array, iterations: int) -> Array:
    """Descend along the sign of the gradient, each parameter with a step that halves when that sign turns (Rprop).

    Pose and shape differ in scale by orders of magnitude, and so do a basal and an apical slice. One step
    length cannot serve them all, and a line search would tie every image to the slowest.
    """
    parameters, steps, before = start, first_steps, np.zeros_like(start)
    for _ in range(iterations):
        signs = np.sign(gradient(parameters))
        steps = np.minimum(
            steps * np.select([signs * before > 0, signs * before < 0], [1.1, 0.5], 1), 1.5 * first_steps
        )
        parameters, before = (parameters - signs * steps).astype(start.dtype), signs
    return parameters
