"""Write a cine as 4D NIfTI-1."""

import gzip
from pathlib import Path

import numpy as np

from cardiac_cine import nifti_header
from cardiac_cine.cine import LPS_TO_RAS, Array, Cine


def write_nifti(cine: Cine, path: Path) -> None:
    """Write a `.nii.gz` on the input's own grid. Unknown times get no unit, and the same cine the same bytes."""
    voxels, matrix = cine.geometry.as_stored(cine.voxels)
    matrix = LPS_TO_RAS @ matrix
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    handedness = np.sign(np.linalg.det(matrix[:3, :3]))
    header = np.zeros((), nifti_header.HEADER)
    header["sizeof_hdr"], header["vox_offset"], header["magic"] = 348, 352, b"n+1"
    header["dim"] = [4, *voxels.shape[::-1], 1, 1, 1]
    header["datatype"] = next(code for code, kind in nifti_header.VOXEL_TYPES.items() if voxels.dtype == kind)
    header["bitpix"], header["scl_slope"] = 8 * voxels.itemsize, 1
    header["pixdim"] = [handedness, *spacing, np.diff(cine.times_ms).mean() if cine.times_ms else 1, 1, 1, 1]
    header["toffset"] = cine.times_ms[0] if cine.times_ms else 0
    header["xyzt_units"] = nifti_header.MILLIMETRES | (nifti_header.MILLISECONDS if cine.times_ms else 0)
    header["intent_name"] = cine.label_set.name.encode() if cine.label_set else b""
    header["qform_code"] = header["sform_code"] = 1 if cine.geometry.oriented else 2
    header["quatern"] = _quaternion(matrix[:3, :3] / spacing * [1, 1, handedness])
    header["qoffset"], header["srow"] = matrix[:3, 3], matrix[:3]
    with path.open("wb") as stored, gzip.GzipFile("", "wb", 1, stored, mtime=0) as file:
        file.write(header.tobytes() + bytes(4))
        for frame in voxels:
            file.write(frame.tobytes())


def _quaternion(rotation: Array) -> Array:
    """Give b, c and d of the nearest rotation: the top eigenvector of Horn's matrix, with a made positive."""
    twist = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    trace = np.trace(rotation)
    horn = np.block([[trace, twist], [twist[:, None], rotation + rotation.T - trace * np.eye(3)]])
    quaternion = np.linalg.eigh(horn)[1][:, -1]
    return quaternion[1:] * (-1 if quaternion[0] < 0 else 1)
