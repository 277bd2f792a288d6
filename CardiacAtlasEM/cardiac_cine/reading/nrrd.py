"""Read NRRD, Slicer's `.seq.nrrd` and MetaImage, through SimpleITK."""

import re
from itertools import takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cardiac_cine.cine import Cine
from cardiac_cine.errors import CineError
from cardiac_cine.reading.checks import check_size, colour_error, geometry_of, known_times


def read_nrrd(path: Path) -> Cine:
    """Read a 3D image, a 4D one, or a 3D one with a list of frames in each voxel."""
    fields = _fields(path)
    if "color" in fields.get("kinds", "").lower():
        raise colour_error()
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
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
    return Cine(voxels, geometry_of(matrix), times_ms=_times(fields))


def _fields(path: Path) -> dict[str, str]:
    """Give the header's lines by name. ITK keeps neither the kinds of the axes nor their units."""
    with path.open(encoding="latin-1") as file:
        lines = [line.partition(":") for line in takewhile(str.strip, file.read(2**20).splitlines())]
    return {name: value.lstrip("= ") for name, _, value in lines}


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
