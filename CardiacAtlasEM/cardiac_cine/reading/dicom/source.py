"""The DICOM images behind a cine, which a DICOM export refers to."""

from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Cine
from cardiac_cine.reading.dicom.planes import Plane

_SAME_PLACE_MM = 0.1


@dataclass(frozen=True, eq=False)
class DicomSource:
    """The image of each frame and slice."""

    planes: tuple[tuple[Plane, ...], ...]

    def matches(self, cine: Cine) -> bool:
        """Tell whether a cine still lies on the grid of these files, after whatever the user did to it."""
        first = self.planes[0][0]
        same_size = (len(self.planes), len(self.planes[0]), *first.shape) == cine.voxels.shape
        return same_size and bool(np.allclose(first.position, cine.geometry.ijk_to_lps[:3, 3], atol=_SAME_PLACE_MM))
