"""An atlas, and its file."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from atlas_em.contour_regression.model import ContourRegressor
from cardiac_cine.cine import Array
from cardiac_cine.reading.archive import read_archive
from cardiac_cine.writing.archive import write_archive

SHIPPED_ATLAS = Path(__file__).parents[1] / "models" / "atlas.npz"
PHASES = 20
"""Equal steps of the cycle, from ED."""
ES_PHASE = 8
"""End-systole is placed at 40% of the cycle."""
VOXEL_MM = 2.5
SHAPE = (52, 60, 72)
"""Voxels from base to apex, across the heart, and from the RV to the LV's free wall."""
_KIND, _VERSION = "atlas", 1


@dataclass(frozen=True, eq=False)
class Atlas:
    """What is learned from a set of labelled hearts.

    Attributes
    ----------
    maps
        (phase, 3, *SHAPE) probabilities of the LV, myocardium and RV in 255ths. Phase 0 is ED. They are stored
        without blur, so that each method can apply its own.
    template
        (*SHAPE) the mean ED image, uint8, with blood bright.
    background
        (*SHAPE) the subclass of the background, 0 to 3, at each voxel.
    regressor
        The atlas's mean outline, and the steps that refit it to an image.
    """

    maps: Array
    template: Array
    background: Array
    regressor: ContourRegressor
    about: dict[str, Any] = field(default_factory=dict)
    identity: str = "unsaved atlas"

    def save(self, path: Path) -> None:
        """Write the atlas. Phases are stored as differences, which compress to half."""
        changes = np.diff(self.maps, axis=0, prepend=np.uint8(0))
        arrays = {"ed": changes[0], "changes": changes[1:], "template": self.template, "background": self.background}
        write_archive(path, _KIND, _VERSION, arrays | self.regressor.to_arrays(), self.about)

    @classmethod
    def load(cls, path: Path | None = None) -> "Atlas":
        """Read an atlas; by default the shipped one."""
        file = read_archive(path or SHIPPED_ATLAS, _KIND, _VERSION)
        maps = np.concatenate([file["ed"][None], file["changes"]])
        for phase in range(1, len(maps)):
            maps[phase] += maps[phase - 1]
        return cls(
            maps, file["template"], file["background"], ContourRegressor.from_arrays(file), file.about, file.identity
        )


def load_ed_maps(path: Path | None = None) -> Array:
    """Give an atlas file's (3, *SHAPE) maps at ED, in 255ths. The check of plausibility needs no more."""
    return read_archive(path, _KIND, _VERSION)["ed"] if path else _shipped_ed_maps()


@cache
def _shipped_ed_maps() -> Array:
    return load_ed_maps(SHIPPED_ATLAS)


def phases_of(volumes: Array, *, cyclic: bool) -> Array:
    """Align frames in time (figure 2): give each one's phase, from 0 at the largest LV through ES at the smallest.

    `volumes` is the (frame,) size of the LV in any unit, and NaN for frames that are not labelled. The (frame,) phases
    run from 0 to `PHASES`. Frames that form no cycle are placed by their volume.
    """
    ed, es = int(np.nanargmax(volumes)), int(np.nanargmin(volumes))
    if ed == es:
        return np.zeros(len(volumes))
    if not cyclic:
        phases: Array = ES_PHASE * (volumes[ed] - volumes) / (volumes[ed] - volumes[es])
        return phases
    count = len(volumes)
    return np.interp((np.arange(count) - ed) % count, [0, (es - ed) % count, count], [0, ES_PHASE, PHASES])
