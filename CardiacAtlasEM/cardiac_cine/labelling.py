"""What the values in a label file mean. They are declared or read off the anatomy, never assumed."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations

import numpy as np

from cardiac_cine.cine import LV, MYOCARDIUM, RV, Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.rays import centroids
from cardiac_cine.shapes import bounding_box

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


def meaning_of(labels: Array, values: Mapping[str, int] | None = None) -> dict[str, int]:
    """Give the value of each structure in uint8 labels: those declared, once checked; or else read off the anatomy.

    The wall is the value that encloses another. A lone 1 is the LV's cavity, as in our own files.
    """
    if not (present := values_in(labels)):
        raise CineError("The labels are empty. Segment at least one frame.")
    if values is None:
        return _read_off(labels, present)
    if not set(values) <= set(STRUCTURES) or len(set(values.values()) & set(present)) < len(values):
        raise CineError(f"The labels hold the values {present}, which do not match {dict(values)}. {_HOW_TO_DECLARE}")
    if {"lv", "myocardium"} <= set(values) and _enclosure(labels)[values["lv"], values["myocardium"]] < 0.5:
        raise CineError(f"Label {values['myocardium']} does not surround label {values['lv']}. {_HOW_TO_DECLARE}")
    return dict(values)


def standard_labels(voxels: Array, values: Mapping[str, int] | None = None, *, keep_others: bool = False) -> Array:
    """Renumber labels as 1 LV cavity, 2 myocardium, 3 RV cavity.

    Parameters
    ----------
    values
        The file's value for `lv`, `myocardium` and `rv`.
    keep_others
        Whether values that are not declared are kept, raised by 3, and not made background.
    """
    labels, table = whole_numbers(voxels), np.zeros(256, np.uint8)
    if keep_others:
        table[1:] = np.minimum(np.arange(1, 256) + RV, 255)
    for name, value in meaning_of(labels, values).items():
        table[value] = STRUCTURES[name]
    return table[labels]


def _enclosure(labels: Array) -> Array:
    """Give [a, b]: the share of a's in-plane border that touches b.

    Only the frames with the most structures count, as the wall is often drawn at ED alone.
    """
    kinds = np.array([len(values_in(frame)) for frame in labels])
    labels = labels[..., *bounding_box(labels, 1)][kinds == kinds.max()]
    contacts = np.zeros(256 * 256)
    for one, other in ((labels[..., 1:], labels[..., :-1]), (labels[..., 1:, :], labels[..., :-1, :])):
        border = one != other
        contacts += np.bincount(one[border].astype(int) * 256 + other[border], minlength=contacts.size)
    table = contacts.reshape(256, 256) + contacts.reshape(256, 256).T
    return table / table.sum(1, keepdims=True).clip(1)


def _read_off(labels: Array, present: list[int]) -> dict[str, int]:
    if present == [LV] and not _is_ring(labels):
        return {"lv": LV}
    if len(present) in (2, 3):
        shares = _enclosure(labels)
        cavity, wall = max(permutations(present, 2), key=lambda pair: shares[pair])
        third = list(set(present) - {cavity, wall})
        # A scar or a papillary muscle touches the cavity, or lies within the wall. The RV does neither.
        if shares[cavity, wall] > 0.6 and all(shares[rv, 0] > 0.35 and shares[rv, cavity] < 0.1 for rv in third):
            return dict(zip(STRUCTURES, (cavity, wall, *third), strict=False))
    listed = present if len(present) < 9 else f"{present[0]} to {present[-1]}"
    raise CineError(f"It is unclear what the label values {listed} mean. {_HOW_TO_DECLARE}")


def _is_ring(labels: Array) -> bool:
    """Tell whether most slices of a mask miss their own centre."""
    images = labels[labels.any((2, 3))]
    rows, columns = np.rint(centroids(images, (1, 1))).astype(int).T
    return bool((images[np.arange(len(images)), rows, columns] == 0).mean() > 0.5)


def onto_grid(labels: Cine, image: Cine) -> Cine:
    """Bring labels onto an image's grid, where they only have axes reversed or swapped, or are cropped.

    Labels of the image's size that carry a placeholder orientation are in its order; but DICOM has no order.
    """
    geometry, shape = image.geometry, image.voxels.shape[1:]
    mapping = np.linalg.inv(geometry.ijk_to_lps) @ labels.geometry.ijk_to_lps
    whole = np.rint(mapping[:3]).astype(int)
    error = np.abs(mapping[:3] - whole) @ [*labels.voxels.shape[:0:-1], 1]
    if error.max() < 0.3 and (np.abs(whole[:, :3]).sum(0) == 1).all():
        frames, *places = np.nonzero(labels.voxels)
        places = list((whole @ [*places[::-1], np.ones_like(frames)])[::-1])
        if all(((place >= 0) & (place < side)).all() for place, side in zip(places, shape, strict=True)):
            voxels = np.zeros((len(labels.voxels), *shape), labels.voxels.dtype)
            voxels[frames, *places] = labels.voxels[labels.voxels != 0]
            return replace(labels, voxels=voxels, geometry=geometry)
    if not labels.geometry.oriented and image.sources is None and labels.voxels.shape[1:] == shape:
        return replace(labels, geometry=geometry)
    raise CineError("The labels do not lie on the image's grid. Resample them to it.")
