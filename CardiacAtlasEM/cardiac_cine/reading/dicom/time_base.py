"""The frames that a stack's slices share, and how a slice with more or fewer is put on them.

Prospective gating takes frames at a fixed interval until the beat ends, so its slices agree frame by frame and differ
in length. Retrospective gating divides each beat evenly, so its slices agree by the share of the beat. Either way the
nearest image is taken: none is made up. The beats of a real-time scan agree frame by frame through systole, which lasts
about as long in every beat, and by their share of diastole after that.
"""

from dataclasses import dataclass
from statistics import median_high

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.cycle import FEWEST_CYCLE_FRAMES
from cardiac_cine.reading.dicom.acquisitions import Acquisition
from cardiac_cine.reading.dicom.planes import Plane
from cardiac_cine.reading.heart_rate import pace

_SAME_INTERVAL = 0.02
"""The relative difference within which two frame intervals are one fixed setting of the scanner."""
_SHORTEST_BEAT, _LONGEST_BEAT = 0.75, 1.25
"""The lengths of a slice, against the usual one, that a changing heart rate explains at a fixed frame interval."""
_LATE_START = 0.7
"""A first frame this many intervals later than the other slices' is the second frame."""
_SYSTOLE = 0.4
"""The share of the usual beat that is not stretched when a real-time beat is longer or shorter."""
_MOST_SYSTOLE = 0.7
"""Of a very short beat, it is at most this share."""


def median_of(values: list[float | None]) -> float | None:
    """Return the median of the values that are known."""
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None


@dataclass(frozen=True, eq=False)
class TimeBase:
    """The usual number of frames and, where they are known, their (frame,) times, interval and R-R interval."""

    frames: int
    times_ms: Array | None
    interval_ms: float | None
    cycle_ms: float | None

    @classmethod
    def of(cls, acquisitions: list[Acquisition]) -> "TimeBase":
        """Take the median of the acquisitions that have the median number of frames."""
        cycles = [one for one in acquisitions if len(one) >= FEWEST_CYCLE_FRAMES] or acquisitions
        sound = [one for one in cycles if not one.fault] or cycles
        frames = median_high(map(len, sound))
        usual = [one for one in sound if len(one) == frames]
        triggers = [one.triggers_ms for one in usual if one.triggers_ms is not None]
        times = np.median(triggers, axis=0) if triggers else None
        interval_ms = median_of([one.interval_ms for one in usual])
        return cls(frames, times, interval_ms, median_of([one.first.cycle_ms for one in usual]))

    def fault_of(self, one: Acquisition) -> str:
        """Say what is wrong with an acquisition's frames, as the end of a sentence that starts "In slice 3,"."""
        if one.fault or len(one) == self.frames:
            return one.fault
        if len(one) < self.frames and self._frames_lost_at_start(one):
            return "the first frame is missing"
        if self._agrees_by_frame(one):
            explained = one.interval_ms is not None and len(one) >= _SHORTEST_BEAT * self.frames
        else:
            explained = len(one) >= FEWEST_CYCLE_FRAMES
        is_cycle = self.frames >= FEWEST_CYCLE_FRAMES
        return "" if explained and is_cycle else f"frames are missing: it has {len(one)} where most have {self.frames}"

    def can_fill(self, one: Acquisition) -> bool:
        """Tell whether the frames that an acquisition lacks are few, and their times known."""
        return one.interval_ms is not None and len(one) >= max(FEWEST_CYCLE_FRAMES, _SHORTEST_BEAT * self.frames)

    def is_cut_short(self, one: Acquisition) -> bool:
        """Tell whether an acquisition ends before the usual frames and before those that the scanner recorded."""
        return len(one) < min(self.frames, one.first.phases or 0) and self._agrees_by_frame(one)

    def pace_of(self, one: Acquisition) -> float:
        """Return how many times longer or shorter than usual an acquisition's beat is: 1 or more."""
        if not one.interval_ms:
            return 1.0
        return pace(one.interval_ms * (1 if self._agrees_by_frame(one) else len(one) / self.frames), self.interval_ms)

    def length_for(self, acquisitions: list[Acquisition]) -> int:
        """Return the cine's number of frames: the longest slice's, so that none loses its end of diastole."""
        most = _LONGEST_BEAT * self.frames
        if self.cycle_ms and self.interval_ms:
            most = min(most, np.ceil(self.cycle_ms / self.interval_ms))
        return max(
            [self.frames, *(len(one) for one in acquisitions if self._agrees_by_frame(one) and len(one) <= most)]
        )

    def times_for(self, length: int) -> list[float]:
        """Return the times of so many frames in ms, or none if they are unknown."""
        if self.times_ms is None or self.interval_ms is None:
            return []
        return [*self.times_ms, *(self.times_ms[-1] + self.interval_ms * np.arange(1, length - self.frames + 1))]

    def planes_of(self, one: Acquisition, length: int) -> list[Plane]:
        """Return the plane nearest to each of so many frames, round the cycle."""
        places = np.arange(len(one), dtype=float)
        if one.triggers_ms is not None and one.interval_ms and self.fault_of(one):
            places = ((one.triggers_ms - one.triggers_ms[0]) / one.interval_ms).round()
            places += self._frames_lost_at_start(one)
        elif one.is_real_time:
            systole = min(_SYSTOLE * self.frames, _MOST_SYSTOLE * len(one))
            places = np.interp(places, [0, systole, len(one)], [0, systole, self.frames])
        elif not self._agrees_by_frame(one):
            places *= self.frames / len(one)
        places = np.append(places, places[0] + max(length, places[-1] + 1))  # where the next beat starts
        return [one.planes[np.abs(places - frame).argmin() % len(one)] for frame in range(length)]

    def _frames_lost_at_start(self, one: Acquisition) -> int:
        if one.triggers_ms is None or self.times_ms is None or not one.interval_ms:
            return 0
        delay = (one.triggers_ms[0] - self.times_ms[0]) / one.interval_ms
        return round(delay) if delay > _LATE_START else 0

    def _agrees_by_frame(self, one: Acquisition) -> bool:
        """Tell whether an acquisition's frames match the usual ones one by one, and not by their share of the beat."""
        if len(one) == self.frames or one.fault:
            return True
        if one.is_real_time:
            return False
        if not (one.interval_ms and self.interval_ms):
            return one.first.phases != len(one)
        interval = one.interval_ms / self.interval_ms
        if abs(interval - 1) < _SAME_INTERVAL:
            return True
        if one.first.cycle_ms and self.cycle_ms:
            interval *= self.cycle_ms / one.first.cycle_ms
        return bool(abs(np.log(interval)) < abs(np.log(interval * len(one) / self.frames)))
