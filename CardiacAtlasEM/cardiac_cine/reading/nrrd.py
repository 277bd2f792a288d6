"""Read NRRD, Slicer's `.seq.nrrd` and MetaImage, through SimpleITK."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.reading.checks import check_size, colour_error, geometry_of, known_times


def read_nrrd(path: Path) -> Cine:
    """Read a 3D image, a 4D one, or a 3D one with a list of frames in each voxel."""
    fields = _fields(path)
    if "color" in fields.get("kinds", "").lower():
        raise colour_error()
    reader = sitk.ImageFileReader()
    try:
        with _as_itk_takes_it(path, fields) as name:
            reader.SetFileName(str(name))
            reader.ReadImageInformation()
            check_size([*reader.GetSize(), reader.GetNumberOfComponents()])
            image = reader.Execute()
    except RuntimeError as error:
        raise CineError("The image file is damaged or cut short. Copy or export it again.") from error
    voxels = sitk.GetArrayViewFromImage(image)
    dimension, components = image.GetDimension(), image.GetNumberOfComponentsPerPixel()
    if components > 1:
        if dimension > 3 or (
            components in (3, 4) and voxels.dtype == np.uint8 and "list" not in fields.get("kinds", "")
        ):
            raise colour_error()
        voxels = np.moveaxis(voxels, -1, 0)
    if dimension > 4:
        raise CineError("The image has more than four axes. Export one cine, as three of space and one of time.")

    space = min(dimension, 3)
    matrix = np.eye(4)
    matrix[:space, :space] = (np.reshape(image.GetDirection(), (dimension, -1)) * image.GetSpacing())[:space, :space]
    matrix[:space, 3] = image.GetOrigin()[:space]
    voxels = np.array(voxels, order="C").reshape(-1, *(*image.GetSize(), 1)[2::-1])
    if "Segment0_ID" in fields and len(voxels) > 1:
        voxels = _merged_layers(voxels, fields)
    return Cine(voxels, geometry_of(matrix), times_ms=_times(fields))


def _header(path: Path) -> list[str]:
    with path.open(encoding="latin-1") as file:
        return list(takewhile(str.strip, file.read(2**20).split("\n")))


def _fields(path: Path) -> dict[str, str]:
    """Give the header's lines by name. ITK keeps neither the kinds of the axes nor their units."""
    return {name: value.lstrip("= ") for name, _, value in (line.partition(":") for line in _header(path))}


@contextmanager
def _as_itk_takes_it(path: Path, fields: dict[str, str]) -> Iterator[Path]:
    """ITK takes an axis with no direction only as a list. Where it is called time, give a header that says list."""
    kinds = [
        "list" if axis == "none" else "domain" for axis in re.findall(r"none|\(", fields.get("space directions", ""))
    ]
    if (
        "list" not in kinds
        or "list" in fields.get("kinds", "")
        or "vector" in fields.get("kinds", "")
        or "data file" in fields
    ):
        yield path
        return
    lines = [line for line in _header(path) if not line.startswith("kinds:")]
    lines += [f"kinds: {' '.join(kinds)}", f"line skip: {len(_header(path)) + 1}", f"data file: {path.resolve()}"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cine.nhdr").write_bytes(os.fsencode("\n".join(lines) + "\n"))
        yield Path(folder, "cine.nhdr")


def _merged_layers(layers: Array, fields: dict[str, str]) -> Array:
    """Merge a Slicer segmentation's overlapping segments into one frame. The smaller of two lies on top."""
    numbers = takewhile(lambda number: f"Segment{number}_ID" in fields, count())
    masks = [
        layers[int(fields.get(f"Segment{n}_Layer", n))] == int(fields.get(f"Segment{n}_LabelValue", 1)) for n in numbers
    ]
    labels = np.zeros(layers[:1].shape, np.uint8)
    for number in np.argsort([-mask.sum() for mask in masks]):
        labels[0, masks[number]] = number + 1
    return labels


def _times(fields: dict[str, str]) -> tuple[float, ...] | None:
    """Give a sequence's index values, if they are times. Slicer's own default is 0, 1, 2, ... seconds."""
    units = re.findall(r'"([^"]*)"', fields.get("units", ""))
    for axis in (0, 3):
        if (values := fields.get(f"axis {axis} index values")) and axis < len(units):
            try:
                return known_times([float(value) for value in values.split()], units[axis])
            except ValueError:
                return None
    return None
