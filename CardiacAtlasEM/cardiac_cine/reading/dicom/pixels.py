"""Decode the pixels of chosen planes."""

import io
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.datadict import keyword_for_tag
from pydicom.filereader import data_element_generator
from pydicom.pixels import get_decoder  # type: ignore[attr-defined]
from pydicom.uid import UID, ImplicitVRLittleEndian

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.reading.checks import check_size
from cardiac_cine.reading.dicom.files import StoredFile
from cardiac_cine.reading.dicom.planes import Encoding, Plane

_BITS_ALLOCATED = (8, 16, 32)
_NO_RESCALE = (1, 0)
_PIXEL_GROUPS = (0x0028, 0x7FE0)
"""The groups of DICOM tags that describe and hold the pixels."""


class UnreadableImageError(CineError):
    """A file's header could be read, but its pixels cannot."""


class PixelReader:
    """Gives the images of planes, from any thread. A multi-frame file is decoded once."""

    def __init__(self) -> None:
        self._decoded: dict[StoredFile, Array] = {}
        self._locks: dict[StoredFile, threading.Lock] = {}

    def image(self, plane: Plane) -> Array:
        """Return a plane's (row, column) image, rescaled."""
        if plane.image is not None:
            return plane.image
        try:
            image = self._frames_of(plane)[plane.index]
        except (CineError, MemoryError):
            raise
        except Exception as error:
            raise UnreadableImageError(
                "The DICOM files are damaged or cut short. Copy or export them again."
            ) from error
        return image if plane.rescale == _NO_RESCALE else image * plane.rescale[0] + plane.rescale[1]

    def _frames_of(self, plane: Plane) -> Array:
        if plane.encoding.frames == 1:
            return _decode(plane)
        with self._locks.setdefault(plane.file, threading.Lock()):
            if plane.file not in self._decoded:
                self._decoded[plane.file] = _decode(plane)
        return self._decoded[plane.file]


def voxel_type(planes: Sequence[Plane]) -> np.dtype[np.number]:
    """Return the type that holds the rescaled values of all these planes."""
    if any(plane.rescale != _NO_RESCALE for plane in planes):
        return np.dtype(np.float32)
    return np.result_type(*{_stored_type(plane) if plane.image is None else plane.image.dtype for plane in planes})


def _stored_type(plane: Plane) -> np.dtype[np.integer]:
    allocated = plane.encoding.bits_allocated
    if allocated not in _BITS_ALLOCATED:
        raise UnreadableImageError(
            f"The images have {allocated} bits a pixel, which no MR image has. Export them again."
        )
    return np.dtype(f"<{'i' if plane.encoding.signed else 'u'}{allocated // 8}")


def _decode(plane: Plane) -> Array:
    """Return all (frame, row, column) images of a plane's file."""
    check_size((plane.encoding.frames, *plane.shape))
    content, encoding = plane.file.read(), plane.encoding
    syntax, shape = UID(encoding.syntax or ImplicitVRLittleEndian), (encoding.frames, *plane.shape)
    try:
        decoder: Any = get_decoder(syntax)  # pydicom's annotation of the options is wrong
        element = _pixel_element(content, syntax, encoding)
        pixels, _ = decoder.as_array(
            element.value,
            pixel_keyword=keyword_for_tag(element.tag),
            pixel_vr=element.VR,
            rows=plane.shape[0],
            columns=plane.shape[1],
            number_of_frames=encoding.frames,
            samples_per_pixel=encoding.samples,
            bits_allocated=encoding.bits_allocated,
            bits_stored=encoding.bits_stored,
            pixel_representation=encoding.signed,
            photometric_interpretation=encoding.photometric,
        )
    except (RuntimeError, NotImplementedError):
        pixels = _decode_with_itk(content, syntax)
    return pixels.reshape(shape)


def _pixel_element(content: bytes, syntax: UID, encoding: Encoding) -> Any:
    """Return the element that holds a file's pixels, without parsing its header again."""
    file = io.BytesIO(content)
    if syntax.is_deflated:  # its elements have no place in the file
        return pydicom.dcmread(file, force=True)["PixelData"]
    file.seek(encoding.offset)
    return next(data_element_generator(file, encoding.is_implicit_vr, syntax.is_little_endian))


def _decode_with_itk(content: bytes, syntax: UID) -> Array:
    """Decode what pydicom has no plugin for, above all lossless JPEG, with the GDCM inside SimpleITK."""
    import SimpleITK as sitk  # noqa: PLC0415 - slow to import

    dataset = pydicom.dcmread(io.BytesIO(content))
    # ITK reads only from disk, where nothing of the patient may go. It would also rescale, which the caller does.
    for element in list(dataset.values()):
        keyword = keyword_for_tag(element.tag)
        if keyword.startswith("Rescale") or not (element.tag.group in _PIXEL_GROUPS or keyword == "SOPClassUID"):
            del dataset[element.tag]
    dataset.PhotometricInterpretation = "MONOCHROME2"
    with tempfile.TemporaryDirectory() as folder:
        dataset.save_as(Path(folder, "image.dcm"))
        try:
            return sitk.GetArrayFromImage(sitk.ReadImage(Path(folder, "image.dcm"), imageIO="GDCMImageIO"))
        except RuntimeError as error:
            raise UnreadableImageError(
                f"The images are damaged, or their compression cannot be decoded ({syntax.name}). "
                "Export them uncompressed."
            ) from error
