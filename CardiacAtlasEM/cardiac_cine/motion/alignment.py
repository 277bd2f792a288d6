"""Bring a curve from one view's frames to another's. Each view is a breath-hold of its own, with its own heart rate."""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.cycle import Cycle

Moments = tuple[int, int]
"""Two frames that mark the same two moments in each view, such as ED and ES."""


def aligned(
    curve: Array, own: Cycle, own_moments: Moments, other: Cycle, other_moments: Moments, *, keep_peaks: bool = False
) -> Array:
    """Resample a view's curve onto another view's frames, stretching time evenly between two moments.

    Parameters
    ----------
    curve
        (own.frames,) values.
    keep_peaks
        Interpolation cuts off a peak that falls between two frames. With this, the nearest frame takes its value.

    Returns
    -------
    (other.frames,) values, which at `other_moments` are the curve's at `own_moments`. Where either view has only
    separate phases, the other frames are NaN. A view whose two moments are one frame gives only the first.
    """
    (first, second), (start, end) = own_moments, other_moments
    result = np.full(other.frames, np.nan)
    if own.is_film and other.is_film and first != second and start != end:
        own_beat, other_beat = own.period, other.period
        frames = np.arange(other.frames)
        if np.isfinite([own_beat, other_beat]).all():
            steps = [0, (end - start) % other_beat, other_beat], [0, (second - first) % own_beat, own_beat]
            places = (first + np.interp((frames - start) % other_beat, *steps)) % own_beat
        else:
            places = first + (frames - start) * (second - first) / (end - start)
        known = np.append(curve, curve[0]) if own.is_closed else curve
        result = np.interp(places, np.arange(len(known)), known, np.nan, np.nan)
        for peak in {np.nanargmin(curve), np.nanargmax(curve)} - {first, second} if keep_peaks else ():
            distances = np.abs(places - peak)
            if np.isfinite(own_beat):
                distances = np.minimum(distances % own_beat, -distances % own_beat)
            distances[[start, end]] = np.inf
            if distances.min() <= np.median(np.abs(np.diff(places))) + 1:  # or else the other view stops short of it
                result[distances.argmin()] = curve[peak]
    if second != first:
        result[end] = curve[second]
    result[start] = curve[first]
    return result


def same_moment(frame: int, own: Cycle, other: Cycle) -> int | None:
    """Give the frame of another view that lies as far into the beat as `frame`; or None if that view has none.

    Where the length of a beat is not known, only views with as many frames are taken to match.
    """
    if not (own.is_film and other.is_film and np.isfinite([own.period, other.period]).all()):
        return frame if own.frames == other.frames else None
    there = round(frame * other.period / own.period)
    there = there if there < other.frames else round(there % other.period)
    return there if there < other.frames else None


def places_among(cycle: Cycle, moments: Moments, onto: Cycle, onto_moments: Moments) -> Array:
    """Give the place of each frame of `onto` among those of `cycle`, with ED and ES together; NaN where it has none.

    A place may be fractional, and the second half of the cycle is counted back from 0.
    """
    angles = 2 * np.pi * np.arange(cycle.frames) / cycle.frames  # as an angle, time runs on across the cycle's end
    sine, cosine = (aligned(part(angles), cycle, moments, onto, onto_moments) for part in (np.sin, np.cos))
    return np.arctan2(sine, cosine) * cycle.frames / (2 * np.pi)
