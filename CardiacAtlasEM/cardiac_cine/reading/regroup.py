"""Make a stack of single images that each have a trigger time, as Slicer's image-sequence importer gives them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Cine
from cardiac_cine.errors import CineError
from cardiac_cine.reading.checks import at_each_depth, is_even, known_times, stack_frames


def regroup(images: Sequence[Cine], triggers_ms: Sequence[float]) -> Cine:
    """Sort images into slices by position, and into frames by trigger time."""
    matrix = images[0].geometry.ijk_to_lps.copy()
    normal = np.cross(matrix[:3, 0], matrix[:3, 1])
    normal /= np.linalg.norm(normal)
    origins = np.array([image.geometry.ijk_to_lps[:3, 3] for image in images])
    planes = at_each_depth(origins @ normal, images[0].geometry.pixel_mm)
    places = [sorted(plane, key=lambda index: triggers_ms[index]) for plane in planes]
    origins = origins[[place[0] for place in places]]
    aside = np.cross(origins - origins[0], normal)
    counts = {len(place) for place in places} | {len({triggers_ms[index] for index in place}) for place in places}
    if len(places) > 1 and counts == {1}:
        return stack_frames(images)  # which refuses a sequence of slices
    if (
        len(counts) > 1
        or not is_even(origins @ normal)
        or np.abs(aside).max() > 0.5
        or len({i.voxels.shape for i in images}) > 1
    ):
        raise CineError("The images of the sequence form no regular stack. Load the study from its DICOM files.")
    if len(places) > 1:
        matrix[:3, 2:] = np.stack([normal * np.diff(origins @ normal).mean(), origins[0]], 1)
    voxels = np.concatenate([stack_frames([images[index] for index in place]).voxels for place in places], 1)
    times = known_times(np.median(np.take(triggers_ms, places), axis=0).tolist(), "ms")
    return Cine(voxels, replace(images[0].geometry, ijk_to_lps=matrix), times)
