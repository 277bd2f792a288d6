"""Write strain: what is read off every curve, the curves themselves, and the displacements."""

import gzip
from pathlib import Path

import numpy as np

from cardiac_cine.cine import LPS_TO_RAS, RAS_SIGNS
from cardiac_cine.measuring.strain.displacements import Field, displacement_fields
from cardiac_cine.measuring.strain.result import Curve, Strain
from cardiac_cine.measuring.timeline import Timeline
from cardiac_cine.packages import require
from cardiac_cine.writing.nifti import set_matrix
from cardiac_cine.writing.tables import write_rows, write_table

_KEYS = ("view", "region", "direction", "layer", "unit")
_STEPS_A_MM = 64
"""Displacements are rounded to this, which makes their file several times smaller."""


def write_strain(strain: Strain, folder: Path) -> None:
    """Write `values.csv`, `curves.csv`, and a NIfTI file of displacements for each view."""
    folder.mkdir()
    rows = [dict(zip(_KEYS, _names(curve), strict=True)) | curve.summary() for curve in strain.curves]
    write_rows(folder / "values.csv", rows, _KEYS)
    frames = (
        (*_names(curve), frame, curve.cine.times_ms and curve.cine.times_ms[frame], value, from_ed)
        for curve in strain.curves
        for frame, (value, from_ed) in enumerate(zip(curve.values.tolist(), _times_from_ed(curve), strict=True))
    )
    write_table(folder / "curves.csv", [*_KEYS, "frame", "time_ms", "value", "time_from_ed_ms"], frames)
    for view, field in displacement_fields(strain).items():
        _write_field(field, folder / (f"displacements-{view}.nii.gz" if view.is_long_axis else "displacements.nii.gz"))


def _names(curve: Curve) -> tuple[str, ...]:
    view = "long-axis" if curve.region in ("global", "left_atrium") else curve.cine.view
    return (
        view if curve.cine.view.is_long_axis else "short-axis",
        curve.region,
        curve.direction,
        curve.layer,
        curve.unit,
    )


def _times_from_ed(curve: Curve) -> list[float]:
    timeline = Timeline.of(curve.cine, curve.ed)
    return np.where(timeline.is_timed, timeline.from_ed, np.nan).tolist()


def _write_field(field: Field, path: Path) -> None:
    """NIfTI's displacement vectors lie along the fifth axis, and are in RAS."""
    nibabel = require("nibabel", "Writing NIfTI")
    vectors = np.rint(field.vectors * (RAS_SIGNS * _STEPS_A_MM)) / _STEPS_A_MM + 0
    image = nibabel.Nifti1Image(vectors.transpose(3, 2, 1, 0, 4), None)
    cine, header = field.walls[0].cine, image.header
    set_matrix(header, LPS_TO_RAS @ field.ijk_to_lps, oriented=cine.geometry.oriented)
    header.set_intent("displacement vector")
    header.set_xyzt_units("mm", "msec" if cine.frame_ms else None)
    header["pixdim"][4] = cine.frame_ms or 1
    path.write_bytes(gzip.compress(image.to_bytes(), 1, mtime=0))
