"""What the values in a label file mean. They are declared or read off the anatomy, never assumed."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations

import numpy as np

from cardiac_cine.cine import LV, MYOCARDIUM, RV, Array, Cine, Geometry
from cardiac_cine.errors import CineError

STRUCTURES = {"lv": LV, "myocardium": MYOCARDIUM, "rv": RV}
_HOW_TO_DECLARE = "Declare the values, as in --labels lv=3,myocardium=2,rv=1."


def parse_values(text: str) -> dict[str, int]:
    """Read a declaration such as `lv=3,myocardium=2,rv=1`."""
    try:
        return {name.strip().lower(): int(value) for name, value in (part.split("=") for part in text.split(","))}
    except ValueError as error:
        raise CineError(f"The label values cannot be read. {_HOW_TO_DECLARE}") from error


def whole_numbers(voxels: Array) -> Array:
    """Give labels as uint8, and refuse an image that was given in their place."""
    labels = voxels.astype(np.uint8, copy=False)
    if labels is not voxels and not np.array_equal(labels, voxels):
        raise CineError("These are not labels: their values are not whole numbers from 0 to 255. Give the label file.")
    return labels


def values_in(labels: Array) -> list[int]:
    """List the values other than 0."""
    return np.flatnonzero(np.bincount(labels[labels > 0])).tolist()


def standard_labels(voxels: Array, values: Mapping[str, int] | None = None, *, keep_others: bool = False) -> Array:
    """Renumber labels as 1 LV cavity, 2 myocardium, 3 RV cavity.

    Parameters
    ----------
    values
        The file's value for `lv`, `myocardium` and `rv`. Without it, the wall is the label that encloses another.
    keep_others
        Whether values that are not declared are kept, raised by 3, and not made background.
    """
    labels = whole_numbers(voxels)
    present = values_in(labels)
    if not present:
        raise CineError("The labels are empty. Segment at least one frame.")
    if values is None:
        values = _read_off(labels, present)
    elif not set(values) <= set(STRUCTURES) or len(set(values.values()) & set(present)) < len(values):
        raise CineError(f"The labels hold the values {present}, which do not match {dict(values)}. {_HOW_TO_DECLARE}")
    elif {"lv", "myocardium"} <= set(values) and _enclosure(labels)[values["lv"], values["myocardium"]] < 0.5:
        raise CineError(f"Label {values['myocardium']} does not surround label {values['lv']}. {_HOW_TO_DECLARE}")
    table = np.zeros(256, np.uint8)
    if keep_others:
        table[present] = np.minimum(np.add(present, RV), 255)
    for name, value in values.items():
        table[value] = STRUCTURES[name]
    return table[labels]


def _enclosure(labels: Array) -> Array:
    """Give [a, b]: the share of a's in-plane border that touches b."""
    contacts = np.zeros(256 * 256)
    for one, other in ((labels[..., 1:], labels[..., :-1]), (labels[..., 1:, :], labels[..., :-1, :])):
        border = one != other
        contacts += np.bincount(one[border].astype(int) * 256 + other[border], minlength=contacts.size)
    table = contacts.reshape(256, 256) + contacts.reshape(256, 256).T
    return table / table.sum(1, keepdims=True).clip(1)


def _read_off(labels: Array, present: list[int]) -> dict[str, int]:
    if present == [LV]:
        return {"lv": LV}
    if len(present) in (2, 3):
        shares = _enclosure(labels)
        cavity, wall = max(permutations(present, 2), key=lambda pair: shares[pair])
        if shares[cavity, wall] > 0.6:
            return dict(zip(STRUCTURES, (cavity, wall, *set(present) - {cavity, wall}), strict=False))
    listed = present if len(present) < 9 else f"{present[0]} to {present[-1]}"
    raise CineError(f"It is unclear what the label values {listed} mean. {_HOW_TO_DECLARE}")


def onto_grid(labels: Cine, geometry: Geometry, shape: tuple[int, ...]) -> Cine:
    """Bring labels onto an image's (slice, row, column) grid, where they only have axes reversed or swapped."""
    mapping = np.linalg.inv(labels.geometry.ijk_to_lps) @ geometry.ijk_to_lps
    axes = np.abs(mapping[:3, :3]).argmax(0)
    if sorted(axes) == [0, 1, 2]:
        voxels = np.moveaxis(labels.voxels, -1 - axes, (-1, -2, -3))
        backwards = mapping[axes, range(3)] < 0
        exact = np.eye(4)
        exact[:3, :3] = np.eye(3)[:, axes] * np.where(backwards, -1, 1)
        exact[axes, 3] = backwards * (np.array(voxels.shape[:0:-1]) - 1)
        if voxels.shape[1:] == shape and np.abs(mapping - exact) @ [*shape[::-1], 1] @ np.ones(4) < 0.5:
            return replace(labels, voxels=np.flip(voxels, tuple(-1 - np.flatnonzero(backwards))), geometry=geometry)
    raise CineError("The labels do not lie on the image's grid. Resample them to it.")
