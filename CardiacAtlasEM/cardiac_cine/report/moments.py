"""Which frames of two views show the same moment of the beat."""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.motion.alignment import places_among
from cardiac_cine.result import Segmentation


def matching_frames(view: Segmentation, other: Segmentation) -> list[int]:
    """Give the other view's frame for each of a view's, with their ED and their ES together, as in the curves.

    Where those cannot tell, as in a view with no labels, it is the frame that lies as far through the cine.
    """
    own, theirs = view.labels.cycle, other.labels.cycle
    frames: Array = np.arange(own.frames) * theirs.frames / own.frames
    if view is not other and phases_of(view) and phases_of(other):
        places = places_among(theirs, other.phases, own, view.phases)
        frames = np.where(np.isnan(places), frames.astype(int), places)
    return (np.rint(frames).astype(int) % theirs.frames).tolist()


def phases_of(view: Segmentation) -> dict[str, int]:
    """Give the frames of ED and ES by name; or nothing, where the labels do not tell them apart."""
    try:
        ed, es = view.phases
    except CineError:
        return {}
    return {"ED": ed, "ES": es} if ed != es else {}
