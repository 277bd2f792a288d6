"""People correct ED and ES, and leave the other frames. An untouched frame must not then become the extreme instead."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.cycle import Cycle

_PLATEAU_SHARE = 0.1
"""A true extreme has a neighbour within this share of the curve's range. A frame that was one by a fault has none."""
KEPT_FRAME_NOTE = "{} stays on frame {}, which was corrected, although {} is now {} on an untouched frame."


@dataclass(frozen=True)
class Unedited:
    """What is remembered of a method's own labels: ED and ES, and each structure's size on each frame."""

    phases: list[int]
    sizes: dict[str, list[float]]

    def kept_frame(self, key: str, sizes: Array, shortfall: Array, frames: Sequence[int], cycle: Cycle) -> int | None:
        """Give the corrected frame that stands for an extreme of size, where an untouched frame now goes further.

        Parameters
        ----------
        sizes, shortfall
            (frame,) the structure's present sizes; and how far each is from the extreme, as a share of their range.
        frames
            The unedited labels' extreme, and then any frames on which a user may correct it instead. One of those
            counts only if its correction outweighs its distance from that extreme.
        """
        before = np.array(self.sizes.get(key, []))
        if not cycle.is_film or before.shape != sizes.shape:
            return None
        change = np.where(np.isclose(sizes, before), 0, np.abs(sizes - before))
        if change[shortfall.argmin()]:
            return None
        for frame in [frame for frame in frames if change[frame] > abs(before[frame] - before[frames[0]])]:
            if shortfall[_beside([frame], cycle)].min() <= _PLATEAU_SHARE:
                return frame
            run = [frame]  # corrected together, as by Propagate edits
            while further := [other for other in _beside(run, cycle) if change[other]]:
                run += further
            if shortfall[_beside(run, cycle)].min() <= _PLATEAU_SHARE:
                return min(run, key=lambda other: shortfall[other])
        return None


def _beside(frames: list[int], cycle: Cycle) -> list[int]:
    """Give the other frames that neighbour these."""
    around = {frame + step for frame in frames for step in (-1, 1)}
    within = {frame % cycle.frames for frame in around if cycle.is_closed or 0 <= frame < cycle.frames}
    return sorted(within - set(frames))
