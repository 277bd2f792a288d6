"""Read NIfTI-1."""

import gzip
import io
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cardiac_cine import nifti_header
from cardiac_cine.cine import LPS_TO_RAS, Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.labels.structures import EPICARDIA, EPICARDIUM
from cardiac_cine.reading.checks import check_size, colour_error, geometry_of, known_times


def read_nifti(path: Path) -> Cine:
    """Read a 2D to 4D image. Time may be the fourth axis, or the fifth after a single fourth."""
    try:
        with path.open("rb") as stored:
            zipped = stored.peek(2)[:2] == b"\x1f\x8b"
            return _read(gzip.GzipFile(fileobj=stored) if zipped else stored)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CineError("The NIfTI file is damaged or cut short. Copy or export it again.") from error


def _read(file: io.BufferedIOBase) -> Cine:
    start = file.read(nifti_header.HEADER.itemsize)
    if start[344:] != b"n+1\0":
        raise CineError("The file is not NIfTI-1, or its header is damaged. Export it again as NIfTI-1 or NRRD.")
    order: Literal["<", ">"] = "<" if int.from_bytes(start[:4], "little") == len(start) else ">"
    header = np.frombuffer(start, nifti_header.HEADER.newbyteorder(order))[0]
    sizes = [int(size) if axis < header["dim"][0] else 1 for axis, size in enumerate(header["dim"][1:])]
    check_size(sizes)
    if header["datatype"] in nifti_header.COLOUR_TYPES or (sizes[4] in (3, 4) and header["datatype"] == 2):
        raise colour_error()
    if header["datatype"] not in nifti_header.VOXEL_TYPES or sum(size > 1 for size in sizes[3:]) > 1:
        raise CineError("The NIfTI file holds more than one number a voxel. Export the magnitude images alone.")
    if not len(start) <= header["vox_offset"] < 2**28:
        raise EOFError

    file.seek(int(header["vox_offset"]))
    kind = np.dtype(nifti_header.VOXEL_TYPES[header["datatype"]])
    voxels = np.empty((max(sizes[3:]), *sizes[2::-1]), kind.newbyteorder(order))
    if any(file.readinto(frame.reshape(-1).view(np.uint8).data) < frame.nbytes for frame in voxels):
        raise EOFError
    file.read(1)  # gzip compares its checksum on reaching the end
    voxels = voxels.astype(kind, copy=False)
    slope, intercept = header["scl_slope"], np.nan_to_num(header["scl_inter"])
    if np.isfinite(slope) and slope and (slope, intercept) != (1, 0):
        voxels = voxels.astype(np.float32) * slope + intercept

    times = float(header["toffset"]) + float(header["pixdim"][4]) * np.arange(len(voxels))
    # dcm2niix, which signs so, puts the repetition time where the time between frames belongs.
    unit = "" if header["descrip"].startswith(b"TE=") else nifti_header.TIME_UNITS.get(header["xyzt_units"] & 56, "")
    return Cine(
        voxels,
        geometry_of(LPS_TO_RAS @ _ijk_to_ras(header)),
        times_ms=known_times(times.tolist(), unit),
        label_set=EPICARDIA["lv"] if header["intent_name"] == EPICARDIUM.encode() else None,
    )


def _ijk_to_ras(header: Any) -> Array:
    """Take the sform, unless it is absent. One with unit axes, as ACDC has, takes its spacing from pixdim."""
    spacing = np.abs(header["pixdim"][1:4]).astype(float)
    if header["dim"][0] < 3 or (header["dim"][3] == 1 and not spacing[2]):
        spacing[2] = 1
    matrix = np.eye(4)
    lengths = np.linalg.norm(header["srow"][:, :3], axis=0)
    has_sform = header["sform_code"] > 0 and lengths.all()
    if has_sform and (np.allclose(lengths, spacing, rtol=0.01) or (spacing == 1).all()):
        matrix[:3] = header["srow"]
    elif has_sform and not np.allclose(lengths, 1, atol=1e-3):
        raise CineError(
            f"The NIfTI header gives two voxel sizes: {np.round(spacing, 3).tolist()} in pixdim and "
            f"{np.round(lengths.astype(float), 3).tolist()} in the sform. Correct the wrong one."
        )
    elif header["qform_code"] > 0:
        b, c, d = vector = header["quatern"].astype(float)
        cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
        rotation = np.eye(3) + 2 * np.sqrt(max(1 - vector @ vector, 0)) * cross + 2 * cross @ cross
        matrix[:3, :3] = rotation * spacing * [1, 1, -1 if header["pixdim"][0] < 0 else 1]
        matrix[:3, 3] = header["qoffset"]
    elif has_sform:
        matrix[:3] = header["srow"] * [*spacing, 1]
    else:
        matrix[:3, :3] = np.diag(spacing * [-1, -1, 1])
    matrix[:3] *= nifti_header.SPACE_UNITS_MM.get(header["xyzt_units"] & 7, 1)
    return matrix
