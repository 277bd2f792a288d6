"""Write a cine as 4D NIfTI-1, with nibabel."""

import gzip
from pathlib import Path

import numpy as np

from cardiac_cine.cine import LPS_TO_RAS, Cine
from cardiac_cine.packages import require

_FASTEST_COMPRESSION = 1


def write_nifti(cine: Cine, path: Path) -> None:
    """Write a `.nii.gz` on the input's own grid. Unknown times get no unit, and the same cine the same bytes."""
    nibabel = require("nibabel", "Writing NIfTI")
    voxels, ijk_to_lps = cine.geometry.as_stored(cine.voxels)
    image = nibabel.Nifti1Image(voxels.T, None, dtype=voxels.dtype)
    header = image.header
    space = "scanner" if cine.geometry.oriented else "aligned"
    header.set_qform(LPS_TO_RAS @ ijk_to_lps, space)
    header.set_sform(LPS_TO_RAS @ ijk_to_lps, space)
    header.set_xyzt_units("mm", "msec" if cine.times_ms else None)
    if cine.times_ms:
        header["toffset"], header["pixdim"][4] = cine.times_ms[0], np.diff(cine.times_ms).mean()
    header["intent_name"] = cine.label_set.name.encode() if cine.label_set else b""
    # `measure` needs these two to give the same rates from the file as from the study.
    header["descrip"] = f"beat_frames={cine.beat_frames or 0:.7g} rr_ms={cine.cycle_ms or 0:.7g}".encode()
    # Without a name or a date in the gzip header, the bytes depend on the cine alone.
    with path.open("wb") as stored, gzip.GzipFile("", "wb", _FASTEST_COMPRESSION, stored, mtime=0) as file:
        image.to_stream(file)
