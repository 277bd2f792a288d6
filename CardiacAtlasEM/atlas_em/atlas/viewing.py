"""The atlas as cines, to be looked at."""

import numpy as np

from atlas_em.atlas.model import PHASES, VOXEL_MM, Atlas
from atlas_em.probabilities import CERTAIN
from cardiac_cine.cine import Cine, Geometry
from cardiac_cine.imaging.masks import largest_class
from cardiac_cine.structures import VENTRICLES


def atlas_cines(atlas: Atlas) -> tuple[dict[str, Cine], Cine]:
    """Give the probability of the whole heart and of each structure, by name; and the likeliest labels."""
    maps = atlas.maps.swapaxes(0, 1) / np.float32(CERTAIN)
    geometry, heart = Geometry.from_spacing(VOXEL_MM, VOXEL_MM, VOXEL_MM), maps.sum(0)
    named = {"Atlas": heart} | {f"Atlas {s.name}": one for s, one in zip(VENTRICLES, maps, strict=True)}
    labels = Cine(largest_class(np.array([1 - heart, *maps])), geometry, beat_frames=PHASES, label_set=VENTRICLES)
    return {name: Cine(voxels, geometry, beat_frames=PHASES) for name, voxels in named.items()}, labels
