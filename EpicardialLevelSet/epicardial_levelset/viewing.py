"""The shape model as a cine, to be looked at."""

import numpy as np

from cardiac_cine.cine import Cine, Geometry
from epicardial_levelset.cues import PIXEL_MM
from epicardial_levelset.shape import ShapeModel

MODES, _FRAMES, _DEVIATIONS = 5, 20, 3


def modes_cine(shape: ShapeModel) -> Cine:
    """Give a slice for each of the first modes, which swings by three standard deviations about the mean shape.

    The voxels are signed distances in mm, negative inside.
    """
    swing = _DEVIATIONS * np.sin(2 * np.pi * np.arange(_FRAMES, dtype=np.float32) / _FRAMES)
    distances = PIXEL_MM * (shape.mean + np.multiply.outer(swing, shape.modes[:MODES]))
    return Cine(distances.astype(np.float32), Geometry.from_spacing(10, PIXEL_MM, PIXEL_MM), beat_frames=_FRAMES)
