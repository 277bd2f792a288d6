"""Join DICOM elements that are already encoded, in Explicit VR Little Endian (PS3.5 section 7).

A cine's SEG files repeat the same few elements thousands of times. pydicom encodes each of them once, and only the
nesting is done here. With highdicom's and pydicom's nested datasets in its place, the 20 files of a Sunnybrook study
take 0.5 s of CPU time instead of 0.05 s.
"""

import struct
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pydicom
from pydicom.datadict import dictionary_VR
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element, write_file_meta_info
from pydicom.tag import ItemTag, Tag

from cardiac_cine.writing.dicom.header import UTF_8

_PREAMBLE = bytes(128) + b"DICM"
_ITEM_START = struct.pack("<HH", ItemTag.group, ItemTag.element)
_REMEMBERED_ELEMENTS = 512
"""Enough for all that one frame's file shares with the next."""


class Element(NamedTuple):
    """One attribute as it is stored. Elements sort into the order that a file needs."""

    tag: int
    content: bytes


Item = list[Element]
"""A dataset, or one item of a sequence."""


def item(**values: Any) -> Item:
    """Encode attributes by keyword. A list holds a sequence's items, and a tuple an attribute's several values."""
    return [
        _sequence(keyword, value) if isinstance(value, list) else _element(keyword, value)
        for keyword, value in values.items()
    ]


def item_of(dataset: pydicom.Dataset) -> Item:
    """Encode a dataset."""
    return [_encoded(element) for element in dataset]


def write_file(path: Path, sop_class_uid: pydicom.uid.UID, uid: pydicom.uid.UID, dataset: Item) -> None:
    """Write one object, with its class and its own UID."""
    meta = pydicom.FileMetaDataset()
    meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID = sop_class_uid, uid
    meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    write_file_meta_info(start := DicomBytesIO(), meta)
    content = _joined(dataset + item(SOPClassUID=sop_class_uid, SOPInstanceUID=uid))
    path.write_bytes(_PREAMBLE + start.getvalue() + content)


@lru_cache(_REMEMBERED_ELEMENTS)
def _element(keyword: str, value: Any) -> Element:
    return _encoded(
        pydicom.DataElement(keyword, dictionary_VR(keyword), list(value) if isinstance(value, tuple) else value)
    )


def _encoded(element: pydicom.DataElement) -> Element:
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    write_data_element(buffer, element, [UTF_8])
    return Element(int(element.tag), buffer.getvalue())


def _sequence(keyword: str, items: Iterable[Item]) -> Element:
    tag = _tag(keyword)
    content = b"".join(_ITEM_START + struct.pack("<I", len(one)) + one for one in map(_joined, items))
    return Element(tag, struct.pack("<HH2s2xI", tag >> 16, tag & 0xFFFF, b"SQ", len(content)) + content)


@lru_cache
def _tag(keyword: str) -> int:
    return int(Tag(keyword))


def _joined(elements: Item) -> bytes:
    return b"".join(element.content for element in sorted(elements))
