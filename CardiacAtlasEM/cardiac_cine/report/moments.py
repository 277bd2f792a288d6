"""Which frames of two views show the same moment of the beat."""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.motion.alignment import aligned
from cardiac_cine.result import Segmentation


def matching_frames(view: Segmentation, other: Segmentation) -> list[int]:
    """Give the other view's frame for each of a view's, with their ED and their ES together, as in the curves.

    Where those cannot tell, as in a view with no labels, it is the frame that lies as far through the cine.
    """
    own, theirs = view.labels.cycle, other.labels.cycle
    frames: Array = np.arange(own.frames) * theirs.frames / own.frames
    if view is not other and phases_of(view) and phases_of(other):
        # Frames are interpolated as angles, so that the last one lies beside the first.
        angles = 2 * np.pi * np.arange(theirs.frames) / theirs.frames
        y, x = (aligned(part(angles), theirs, other.phases, own, view.phases) for part in (np.sin, np.cos))
        frames = np.where(np.isnan(x), frames.astype(int), np.arctan2(y, x) * theirs.frames / (2 * np.pi))
    return (np.rint(frames).astype(int) % theirs.frames).tolist()


def phases_of(view: Segmentation) -> dict[str, int]:
    """Give the frames of ED and ES by name; or nothing, where the labels do not tell them apart."""
    try:
        ed, es = view.phases
    except CineError:
        return {}
    return {"ED": ed, "ES": es} if ed != es else {}
