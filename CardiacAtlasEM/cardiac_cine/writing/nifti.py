"""Write a cine as 4D NIfTI-1, with nibabel."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.cine import LPS_TO_RAS, Array, Cine, Geometry
from cardiac_cine.packages import require
from cardiac_cine.reading.nifti import ijk_to_ras

_FASTEST_COMPRESSION = 1
_SAME_PLACE_MM = 1e-4


def write_nifti(cine: Cine, path: Path) -> None:
    """Write a `.nii.gz` on the input's own grid. Unknown times get no unit, and the same cine the same bytes."""
    nibabel = require("nibabel", "Writing NIfTI")
    voxels, ijk_to_lps = cine.geometry.as_stored(cine.voxels)
    image = nibabel.Nifti1Image(voxels.T, None, dtype=voxels.dtype)
    header = image.header
    _place(header, cine.geometry, LPS_TO_RAS @ ijk_to_lps)
    header.set_xyzt_units(header.get_xyzt_units()[0], "msec" if cine.times_ms else None)
    if cine.times_ms:
        header["toffset"], header["pixdim"][4] = cine.times_ms[0], cine.frame_ms
    header["intent_name"] = cine.label_set.tag.encode() if cine.label_set else b""
    # `measure` needs these two to give the same rates from the file as from the study.
    header["descrip"] = f"beat_frames={cine.beat_frames or 0:.7g} rr_ms={cine.cycle_ms or 0:.7g}".encode()
    # Without a name or a date in the gzip header, the bytes depend on the cine alone.
    with path.open("wb") as stored, gzip.GzipFile("", "wb", _FASTEST_COMPRESSION, stored, mtime=0) as file:
        image.to_stream(file)


def _place(header: Any, geometry: Geometry, matrix: Array) -> None:
    """Repeat the input's own fields while they still give this (4, 4) matrix to RAS, and else write the matrix.

    nibabel goes by the sform alone, while ITK turns to pixdim and the qform where they contradict it, as in ACDC.
    Only the same fields overlay the input in both.
    """
    if stored := geometry.stored_header:
        for name, value in stored.items():
            header[name] = [*value, *header[name][len(value) :]] if name == "pixdim" else value
        if np.allclose(ijk_to_ras(header), matrix, atol=_SAME_PLACE_MM):
            return
    set_matrix(header, matrix, oriented=geometry.oriented)


def set_matrix(header: Any, matrix: Array, *, oriented: bool) -> None:
    """Place a NIfTI header by a (4, 4) matrix to RAS in mm. `oriented` tells whether its axes are the patient's."""
    space = "scanner" if oriented else "aligned"
    header.set_qform(matrix, space)
    header.set_sform(matrix, space)
    header.set_xyzt_units("mm")
