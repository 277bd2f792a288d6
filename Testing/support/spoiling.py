"""Ways to spoil a good result, each with the check that should catch it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium
from support.alterations import regridded


def spoiled(labels):
    """Give (check, what was done, spoiled cine, frame or None, slice or None) for a cine of labels."""
    voxels = labels.voxels[:, :: apex_direction(inside_epicardium(labels.voxels).sum((2, 3)))]
    volumes = (voxels == 1).sum((1, 2, 3))
    ed, es = int(volumes.argmax()), int(volumes.argmin())
    present = np.flatnonzero((voxels[es] == 1).any((1, 2)))
    middle = int(present[len(present) // 2])
    labels = replace(labels, times_ms=None)

    def edited(change):
        copy = voxels.copy()
        change(copy)
        return regridded(labels, copy)

    def cut_wall(copy):
        row, column = np.argwhere(copy[es, middle] == 1).mean(0).astype(int)
        corner = copy[es, middle, row:, column:]
        corner[corner == 2] = 0

    def thicken(copy):
        grown = ndimage.binary_dilation(copy[es] == 2, axes=(1, 2), iterations=round(3 / labels.geometry.pixel_mm[0]))
        copy[es][grown & (copy[es] != 1)] = 2

    def stop_rv_ejecting(copy):
        copy[es][(voxels[ed] == 3) & (copy[es] == 0)] = 3
        copy[ed][(voxels[es] != 3) & (copy[ed] == 3)] = 0

    yield "base", "basal slices cut off", regridded(labels, voxels[:, present[1] :]), None, 0
    yield "apex", "apical third cut off", regridded(labels, voxels[:, : present[-len(present) // 3]]), None, None
    yield (
        "sparse",
        "every third slice kept",
        regridded(labels, voxels[:, ::3], 3 * labels.geometry.slice_mm),
        None,
        None,
    )
    yield (
        "edge",
        "image cut through the LV",
        regridded(labels, voxels[..., : int(np.nonzero(voxels == 1)[3].mean())]),
        None,
        None,
    )
    yield "gap", "a middle slice emptied", edited(lambda copy: copy[es, middle].fill(0)), es, middle
    yield "open_wall", "a quarter of the wall removed", edited(cut_wall), es, middle
    yield "drift", "the wall 3 mm thicker at ES", edited(thicken), None, None
    yield "stroke_volumes", "the RV kept from ejecting", edited(stop_rv_ejecting), None, None
    if labels.cycle.is_film:
        frame = (es + len(voxels) // 3) % len(voxels)
        yield (
            "jump",
            "two slices lost on one frame",
            edited(lambda copy: copy[frame, present[0] : present[2]].fill(0)),
            frame,
            None,
        )
