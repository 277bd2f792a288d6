"""Which study a result came from, recorded so that it can be found again and yet is not named.

A path often holds a patient's name, and results get passed on. So each name along the path is kept only as a short
digest. That is enough to pick the right entry out of a folder, and too little to tell what the name was.
"""

import hashlib
import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Array, Cine

_NAME_DIGITS = 4
"""Hexadecimal digits kept of a name's digest. One name in 65,536 fits by chance, so it cannot be worked out."""
_EVERY_ROW = 4
"""One in so many rows tells one image from another."""
_DIGITS = 16
"""Hexadecimal digits kept of other digests."""


@dataclass(frozen=True)
class Origin:
    """A study's place and content.

    Attributes
    ----------
    root, route
        The root or drive of the study's path, and the digest of each name from there down.
    shared, up
        How many names of the route also lead to the result's folder, and how far above that folder they end. With
        these the study is still found after both were moved together.
    series
        The DICOM series that the user chose, if any.
    files
        A digest of the names, sizes and times of the study's files. It is quick to compare, and changes with a copy.
    images
        A digest of the pixels.
    """

    root: str
    route: Sequence[str]
    series: str | None
    files: str
    images: str
    shared: int = 0
    up: int = 0

    @classmethod
    def of(cls, path: Path, series: str | None, cine: Cine) -> "Origin":
        """Describe the study that was read from `path`."""
        return cls(_root(path), _route(path), series, files_digest(path), images_digest(cine))

    def moved_to(self, path: Path) -> "Origin":
        """Describe the same study in another place."""
        return replace(self, root=_root(path), route=_route(path))

    def seen_from(self, folder: Path) -> "Origin":
        """Add where the study lies in relation to its result's folder."""
        route = _route(folder)
        shared = sum(route[:count] == list(self.route[:count]) for count in range(1, len(route) + 1))
        return replace(self, shared=shared, up=len(route) - shared)

    def has_files_of(self, other: "Origin") -> bool:
        """Tell whether both are the same series of the same files, in the same place."""
        return (list(self.route), self.series, self.files) == (list(other.route), other.series, other.files)

    def is_named_like(self, path: Path) -> bool:
        """Tell whether a file or folder has the study's name, as far as the digest shows."""
        return _route(path)[-1:] == list(self.route[-1:])

    def places(self, folder: Path) -> Iterator[Path]:
        """Give the paths that may be the study of the result in `folder`. Only their images can confirm it."""
        for start in [folder.resolve(), *folder.resolve().parents][self.up :][:1]:
            yield from _follow(start, self.route[self.shared :])
        if self.root:
            yield from _follow(Path(self.root), self.route)


def short_digest(content: bytes | memoryview) -> str:
    """Give a digest that tells one content from another."""
    return hashlib.sha256(content).hexdigest()[:_DIGITS]


def array_digest(values: Array) -> str:
    """Give a digest of an array's content, such as uint8 labels."""
    return short_digest(np.ascontiguousarray(values).data)


def files_digest(path: Path) -> str:
    """Digest the names, sizes and times of a study's files."""
    files = [file for file in (sorted(path.rglob("*")) if path.is_dir() else [path]) if file.is_file()]
    listing = [(file.relative_to(path).as_posix(), (s := file.stat()).st_size, int(s.st_mtime)) for file in files]
    return short_digest(ascii(listing).encode())


def images_digest(cine: Cine) -> str:
    """Digest a cine's pixels, whatever their type and the order of the slices."""
    frames = [
        sorted(zlib.crc32(np.ascontiguousarray(image[::_EVERY_ROW], np.float32).data) for image in f)
        for f in cine.voxels
    ]
    return short_digest(ascii(frames).encode())


def _root(path: Path) -> str:
    anchor = path.resolve().anchor
    return "" if anchor.startswith("\\\\") else anchor  # the name of a Windows share could identify its owner


def _route(path: Path) -> list[str]:
    return [_name_digest(name) for name in path.resolve().parts[1:]]


def _name_digest(name: str) -> str:
    return short_digest(os.fsencode(name))[:_NAME_DIGITS]


def _follow(place: Path, route: Sequence[str]) -> Iterator[Path]:
    if not route:
        yield place
        return
    for entry in sorted(place.glob("*")):
        if _name_digest(entry.name) == route[0]:
            yield from _follow(entry, route[1:])
