"""What the values in a label file mean. They are declared or read off the anatomy, never assumed."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import bounding_box, grown
from cardiac_cine.imaging.rays import centroids
from cardiac_cine.structures import ATRIA, LA, LV, MYOCARDIUM, RA, RV, VENTRICLES, LabelSet

_VENTRICLE_VALUES = VENTRICLES.value_by_key
_UINT8_VALUES = 256
_SCALING_ERROR = 0.02
"""nibabel scales floats to store them as bytes, which moves label values up to 10 by no more than this."""
# Shares of a label's in-plane border, set well between what the experts' labels and other labellings give.
_DECLARED_ENCLOSURE, _GUESSED_ENCLOSURE = 0.5, 0.6
"""The least of the cavity's border that touches the wall, where the values are declared and where they are not."""
_RV_OPEN, _RV_ON_CAVITY = 0.35, 0.1
"""The least of the RV's border that touches the background, and the most that touches the LV's cavity."""
_MOST_ATRIAL_LENGTH = 1.15
"""In lengths of the LV. A normal left atrium has about 0.6, and with the two labels swapped it has about 1.6."""
_VALVE_GAP_PIXELS = 4
_MOST_LISTED = 8
_HOW_TO_DECLARE = "Declare the values, as in --labels lv=3,myocardium=2,rv=1."


def parse_values(text: str) -> dict[str, int]:
    """Read a declaration such as `lv=3,myocardium=2,rv=1`."""
    try:
        return {name.strip().lower(): int(value) for name, value in (part.split("=") for part in text.split(","))}
    except ValueError as error:
        raise CineError(f"The label values cannot be read. {_HOW_TO_DECLARE}") from error


def whole_numbers(voxels: Array) -> Array:
    """Give labels as uint8, and refuse an image that was given in their place."""
    labels = (voxels.round() if voxels.dtype.kind == "f" else voxels).astype(np.uint8, copy=False)
    if labels is not voxels and not np.abs(voxels - labels).max() <= _SCALING_ERROR:
        raise CineError("These are not labels: their values are not whole numbers from 0 to 255. Give the label file.")
    return labels


def values_in(labels: Array) -> list[int]:
    """List the values other than 0."""
    return np.flatnonzero(np.bincount(labels[labels > 0])).tolist()


def meaning_of(labels: Array, values: Mapping[str, int] | None = None) -> dict[str, int]:
    """Give the value of each structure in uint8 labels: those declared, once checked; or else read off the anatomy.

    The wall is the value that encloses another. A lone 1 is the LV's cavity, as in our own files.
    """
    if not (present := values_in(labels)):
        raise CineError("The labels are empty. Segment at least one frame.")
    if values is None:
        return _read_off(labels, present)
    if not set(values) <= set(_VENTRICLE_VALUES) or len(set(values.values()) & set(present)) < len(values):
        raise CineError(f"The labels hold the values {present}, which do not match {dict(values)}. {_HOW_TO_DECLARE}")
    cavity, wall = values.get("lv"), values.get("myocardium")
    if cavity and wall and _enclosure(labels)[cavity, wall] < _DECLARED_ENCLOSURE:
        raise CineError(f"Label {wall} does not surround label {cavity}. {_HOW_TO_DECLARE}")
    if len(values) == len(_VENTRICLE_VALUES) and any(_has_cavities_swapped(frame, values) for frame in labels):
        raise CineError(
            f"On some frames, labels {values['lv']} and {values['rv']} are swapped. Number all frames alike."
        )
    return dict(values)


def _has_cavities_swapped(frame: Array, values: Mapping[str, int]) -> bool:
    """Tell whether a frame's wall surrounds the RV's value and not the LV's, as if another program redrew it."""
    shares = _enclosure(frame[None])[:, values["myocardium"]]
    return bool(shares[values["rv"]] > _GUESSED_ENCLOSURE and 0 < shares[values["lv"]] < _DECLARED_ENCLOSURE)


def standard_labels(voxels: Array, values: Mapping[str, int] | None = None, *, keep_others: bool = False) -> Array:
    """Renumber labels as 1 LV cavity, 2 myocardium, 3 RV cavity.

    Parameters
    ----------
    values
        The file's value for `lv`, `myocardium` and `rv`.
    keep_others
        Whether values that are not declared are kept, raised by 3, and not made background.
    """
    labels, table = whole_numbers(voxels), np.zeros(_UINT8_VALUES, np.uint8)
    if keep_others:
        table[1:] = np.minimum(np.arange(1, _UINT8_VALUES) + RV, _UINT8_VALUES - 1)
    for name, value in meaning_of(labels, values).items():
        table[value] = _VENTRICLE_VALUES[name]
    return table[labels]


def chamber_labels(voxels: Array, label_set: LabelSet, values: Mapping[str, int] | None = None) -> Array:
    """Renumber the (frame, 1, row, column) labels of a long-axis view, which may have only some of its structures.

    Values other than our own must be declared. Either way they are checked against the anatomy.
    """
    labels, own = whole_numbers(voxels), label_set.value_by_key
    present, meaning = set(values_in(labels)), values or own
    declared = set(meaning.values())
    is_clear = (set(meaning) <= set(own) and len(declared & present) == len(meaning)) if values else present <= declared
    remedy = f"Declare the values, as in --labels {','.join(f'{key}={value}' for key, value in own.items())}."
    if not (is_clear and present & {meaning.get(key) for key in ("lv", *ATRIA)}):
        raise CineError(
            f"A {label_set.name} view needs labels of the LV's cavity or an atrium, and these hold the values "
            f"{sorted(present)[:_MOST_LISTED]}. {remedy}"
        )
    labels = renumbered(labels, meaning, label_set)
    if fault := _long_axis_fault(labels):
        raise CineError(f"The label values do not fit the anatomy: {fault}. {remedy}")
    return labels


def _long_axis_fault(labels: Array) -> str:
    """Say how long-axis labels with our own values contradict the anatomy, or give "" if they do not."""
    present, shares = set(values_in(labels)), _enclosure(labels)
    if LV not in present:
        return ""
    if MYOCARDIUM in present and (
        shares[:, MYOCARDIUM][1:].argmax() + 1 != LV or shares[LV, MYOCARDIUM] < _DECLARED_ENCLOSURE
    ):
        return "the wall does not surround the LV's cavity"
    if LA not in present:
        return ""
    images = labels[:, 0][..., *bounding_box(labels)]
    pixels = {value: np.argwhere(images == value)[:, 1:] for value in present - {MYOCARDIUM}}
    middles = {value: places.mean(0) for value, places in pixels.items()}
    axis = middles[LV] - middles[LA]
    if MYOCARDIUM not in present and np.ptp(pixels[LA] @ axis) > _MOST_ATRIAL_LENGTH * np.ptp(pixels[LV] @ axis):
        return "the left atrium is far longer than the LV"
    near_lv = images[grown(images == LV, _VALVE_GAP_PIXELS)]
    if np.count_nonzero(near_lv == LA) <= np.count_nonzero(near_lv == RA):
        return "the left atrium does not open into the LV"
    if {RV, RA} <= present and (middles[RV] - middles[RA]) @ axis < 0:
        return "the right atrium lies nearer the apex than the RV"
    return ""


def renumbered(labels: Array, meaning: Mapping[str, int], label_set: LabelSet) -> Array:
    """Give uint8 labels a label set's own values. `meaning` has theirs by key, and any other becomes background."""
    table = np.zeros(_UINT8_VALUES, np.uint8)
    for structure in label_set:
        if structure.key in meaning:
            table[meaning[structure.key]] = structure.value
    return table[labels]


def _enclosure(labels: Array) -> Array:
    """Give [a, b]: the share of a's in-plane border that touches b.

    Only the frames with the most structures count, as the wall is often drawn at ED alone.
    """
    kinds = np.array([len(values_in(frame)) for frame in labels])
    labels = labels[..., *bounding_box(labels, 1)][kinds == kinds.max()]
    contacts = np.zeros(_UINT8_VALUES**2)
    for one, other in ((labels[..., 1:], labels[..., :-1]), (labels[..., 1:, :], labels[..., :-1, :])):
        border = one != other
        contacts += np.bincount(one[border].astype(int) * _UINT8_VALUES + other[border], minlength=contacts.size)
    table = contacts.reshape(_UINT8_VALUES, -1) + contacts.reshape(_UINT8_VALUES, -1).T
    return table / table.sum(1, keepdims=True).clip(1)


def _read_off(labels: Array, present: list[int]) -> dict[str, int]:
    if present == [LV] and not _is_ring(labels):
        return {"lv": LV}
    if len(present) in (2, 3):
        shares = _enclosure(labels)
        cavity, wall = max(permutations(present, 2), key=lambda pair: shares[pair])
        third = list(set(present) - {cavity, wall})
        # A scar or a papillary muscle touches the cavity, or lies within the wall. The RV does neither.
        like_an_rv = all(shares[rv, 0] > _RV_OPEN and shares[rv, cavity] < _RV_ON_CAVITY for rv in third)
        if shares[cavity, wall] > _GUESSED_ENCLOSURE and like_an_rv:
            return dict(zip(_VENTRICLE_VALUES, (cavity, wall, *third), strict=False))
    listed = present if len(present) <= _MOST_LISTED else f"{present[0]} to {present[-1]}"
    raise CineError(f"It is unclear what the label values {listed} mean. {_HOW_TO_DECLARE}")


def _is_ring(labels: Array) -> bool:
    """Tell whether most slices of a mask miss their own centre."""
    images = labels[labels.any((2, 3))]
    rows, columns = np.rint(centroids(images, (1, 1))).astype(int).T
    return bool((images[np.arange(len(images)), rows, columns] == 0).mean() > 0.5)
