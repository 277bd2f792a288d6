"""Pick out, by their headers, the slices of an examination that may be its long-axis views. No name is read."""

import numpy as np

from cardiac_cine.cine import Cine
from cardiac_cine.cycle import FEWEST_CYCLE_FRAMES
from cardiac_cine.errors import CineError
from cardiac_cine.reading.dicom.acquisitions import Acquisition, earliest_first
from cardiac_cine.reading.dicom.assemble import load
from cardiac_cine.reading.dicom.stacks import STRESS_PACE, Stack

_MOST_TILT_DEGREES = 35
"""A long-axis plane holds the stack's normal, or misses it by less than this."""
_MOST_PARALLEL_SLICES = 3
"""Of a long-axis stack, only so many from the middle are read."""
MOST_CANDIDATES = 24


def long_axis_acquisitions(stacks: list[Stack], short_axis: Stack | None) -> list[Acquisition]:
    """Give the cines that could cut the heart lengthwise, the latest first: it may be a retake.

    With a short axis, they must be of its patient, day, visit, kind of image and about its heart rate. Without one,
    processed images and those under stress are used only if there are no others.
    """
    found = []
    for stack in stacks:
        held = [position for position in stack.positions if position.acquisitions]
        first = max(len(held) - _MOST_PARALLEL_SLICES, 0) // 2
        found += [one for position in held[first : first + _MOST_PARALLEL_SLICES] for one in position.acquisitions]
    found = [one for one in found if len(one) >= FEWEST_CYCLE_FRAMES and one.first.could_be_cine]
    if short_axis:
        found = [one for one in found if _belongs_with(one, short_axis)]
    elif found:
        plainest = min(one.first.kind for one in found)
        found = [one for one in found if one.first.kind == plainest]
    return earliest_first(found)[::-1][:MOST_CANDIDATES]


def load_slices(acquisitions: list[Acquisition]) -> tuple[list[Cine], list[str]]:
    """Read each as a cine of its own. Give those that can be read, and a note on each of the others."""
    cines, notes = [], []
    for one in acquisitions:
        try:
            cines.append(load(Stack([one])))
        except CineError as error:
            notes.append(f"Series {one.first.series_number} may be a long-axis view, but cannot be read. {error}")
    return cines, notes


def _belongs_with(one: Acquisition, short_axis: Stack) -> bool:
    own, other = one.first, short_axis.first
    # An anonymiser may give every series UIDs of its own. So both must differ, from a stack that has one of each.
    is_another_visit = own.frame_of_reference_uid != other.frame_of_reference_uid and own.study_uid != other.study_uid
    is_told_apart = is_another_visit and _shares_one_study(short_axis)
    is_lengthwise = abs(own.normal @ other.normal) < np.sin(np.radians(_MOST_TILT_DEGREES))
    beats = [beat for beat in (own.cycle_ms, other.cycle_ms) if beat] or [1]
    is_alike = (own.patient_day, own.kind) == (other.patient_day, other.kind) and max(beats) < STRESS_PACE * min(beats)
    return is_alike and is_lengthwise and not is_told_apart


def _shares_one_study(stack: Stack) -> bool:
    return len({one.first.study_uid for one in stack.preferred}) == 1
