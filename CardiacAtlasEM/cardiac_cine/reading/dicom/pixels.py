"""Decode the pixels of chosen planes."""

import io
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress
from cardiac_cine.reading.dicom.planes import Plane
from cardiac_cine.reading.dicom.stacks import grouped

_ELEMENT_HEADER_BYTES: dict[str, int] = {ExplicitVRLittleEndian: 12, ImplicitVRLittleEndian: 8}
_PIXEL_DATA = b"\xe0\x7f\x10\x00"


def read_pixels(sources: Sequence[Sequence[Plane]], progress: Progress) -> Array:
    """Give (frame, slice, row, column) voxels, rescaled, with each file read once."""
    places = [(frame, index, plane) for frame, planes in enumerate(sources) for index, plane in enumerate(planes)]
    rescaled = any(plane.rescale != (1, 0) for *_, plane in places)
    kind = np.dtype(np.float32) if rescaled else np.result_type(*{_stored_type(plane) for *_, plane in places})
    voxels = np.empty((len(sources), len(sources[0]), *sources[0][0].shape), kind)

    def fill(in_one_file: list[tuple[int, int, Plane]]) -> None:
        try:
            images = _decode(in_one_file[0][2])
        except CineError:
            raise
        except Exception as error:
            frame, index, _ = in_one_file[0]
            raise CineError(
                f"The DICOM file of frame {frame}, slice {index} is damaged or cut short. Copy or export it again."
            ) from error
        for frame, index, plane in in_one_file:
            image = images[plane.index]
            voxels[frame, index] = image * plane.rescale[0] + plane.rescale[1] if rescaled else image

    files = grouped(places, lambda place: place[2].file)
    with warnings.catch_warnings(action="ignore"):
        for done, _ in enumerate(in_threads(fill, files)):
            if done % 32 == 0:
                progress(0.6 + 0.4 * done / len(files), "Reading images")
    if sources[0][0].encoding.photometric == "MONOCHROME1":  # the lowest value is shown as white
        voxels = voxels.max() - voxels + voxels.min()
    return voxels


def _stored_type(plane: Plane) -> np.dtype[np.integer]:
    allocated = plane.encoding.bits_allocated
    if allocated not in (8, 16, 32):
        raise CineError(f"The images have {allocated} bits a pixel, which no MR image has. Export them again.")
    return np.dtype(f"<{'i' if plane.encoding.signed else 'u'}{allocated // 8}")


def _decode(plane: Plane) -> Array:
    """Give all (frame, row, column) images of a plane's file."""
    content = plane.file.read()
    syntax, spare = plane.encoding.syntax, plane.encoding.bits_allocated - plane.encoding.bits_stored
    shape = (plane.encoding.frames, *plane.shape)
    if syntax in _ELEMENT_HEADER_BYTES and content.startswith(_PIXEL_DATA, plane.pixels_at):
        # Plain pixels lie where the header ended, so the file need not be parsed again. For the 240 files of a
        # Sunnybrook study this takes 0.10 s of CPU time, against 0.20 s through `pixel_array`.
        start = plane.pixels_at + _ELEMENT_HEADER_BYTES[syntax]
        images = np.frombuffer(content, _stored_type(plane), int(np.prod(shape)), start).reshape(shape)
        return (images << spare) >> spare if spare else images
    dataset = pydicom.dcmread(io.BytesIO(content), force=True)
    if not syntax:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    try:
        return dataset.pixel_array.reshape(shape)
    except (RuntimeError, NotImplementedError):
        return _decode_with_itk(content, UID(syntax)).reshape(shape)


def _decode_with_itk(content: bytes, syntax: UID) -> Array:
    """Decode what pydicom has no plugin for, above all lossless JPEG, with the GDCM inside SimpleITK."""
    import SimpleITK as sitk  # noqa: PLC0415 - slow to import

    dataset = pydicom.dcmread(io.BytesIO(content))
    for keyword in (
        "RescaleSlope",
        "RescaleIntercept",
        "SharedFunctionalGroupsSequence",
        "PerFrameFunctionalGroupsSequence",
    ):
        dataset.pop(keyword, None)  # ITK would apply them, and the caller does
    dataset.PhotometricInterpretation = "MONOCHROME2"
    with tempfile.TemporaryDirectory() as folder:
        dataset.save_as(Path(folder, "image.dcm"))
        try:
            return sitk.GetArrayFromImage(sitk.ReadImage(Path(folder, "image.dcm"), imageIO="GDCMImageIO"))
        except RuntimeError as error:
            raise CineError(
                f"The images are damaged, or their compression cannot be decoded ({syntax.name}). "
                "Export them uncompressed."
            ) from error
