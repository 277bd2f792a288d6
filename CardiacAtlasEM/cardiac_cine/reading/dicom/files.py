"""The files of an examination, in folders or zips. Nothing is unpacked to disk."""

import io
import os
import stat
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, cast

from cardiac_cine.errors import CineError

MOST_FILES = 200_000
MOST_UNPACKED_BYTES = 16 * 2**30
LARGEST_FILE_BYTES = 4 * 2**30
_HEADER_BUFFER_BYTES = 4096
"""Small, so that a zip unpacks little more than the header."""
_ENCRYPTED_FLAG = 1


@dataclass(frozen=True, eq=False)
class StoredFile:
    """A file on disk, or a member of the zip at `path`."""

    path: Path
    size: int
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None
    _held: list[bytes] = field(default_factory=list, init=False, repr=False)

    @property
    def name(self) -> str:
        """The file's own name. It may identify the patient, so it is compared and never shown."""
        return self.path.name if self.member is None else self.member[1].filename.rpartition("/")[2]

    def hold(self) -> None:
        """Read whole, and keep the content until the next `read`. Any error is left for that to raise."""
        with suppress(Exception):
            self._held.append(self.read())

    def open(self) -> BinaryIO:
        """Open for reading a little at a time."""
        if self._held:
            return io.BytesIO(self._held[0])
        if self.member is None:
            return self.path.open("rb")
        archive, entry = self.member
        return cast("BinaryIO", io.BufferedReader(cast("io.RawIOBase", archive.open(entry)), _HEADER_BUFFER_BYTES))

    def read(self) -> bytes:
        """Read whole. A zip's checksum is compared."""
        with suppress(IndexError):
            return self._held.pop()
        return self.path.read_bytes() if self.member is None else self.member[0].read(self.member[1])


def stored_files(paths: Iterable[Path]) -> tuple[list[StoredFile], int]:
    """Return every file in or under `paths` and in their zips, and how many folders and links did not open."""
    files: list[StoredFile] = []
    failures: list[OSError] = []
    for top in paths:
        for path in _walk(top, failures.append):
            # A broken zip among other files is one damaged file, not the end of the study.
            is_zip = path.suffix.lower() == ".zip" and (path == top or zipfile.is_zipfile(path))
            files += _members(path) if is_zip else [StoredFile(path, path.stat().st_size)]
            if len(files) > MOST_FILES:
                raise CineError(f"The input holds more than {MOST_FILES:,} files. Give the folder of one study.")
    return files, len(failures)


def _walk(top: Path, failed: Callable[[OSError], None]) -> Iterator[Path]:
    if not top.is_dir():
        yield top
        return
    seen = set()
    for folder, subfolders, names in os.walk(top, onerror=failed, followlinks=True):
        seen.add(os.path.realpath(folder))
        subfolders[:] = sorted(name for name in subfolders if os.path.realpath(Path(folder, name)) not in seen)
        for path in (Path(folder, name) for name in sorted(names)):
            try:
                is_file = stat.S_ISREG(path.stat().st_mode)
            except OSError as error:
                failed(error)
                continue
            if is_file:
                yield path


def _members(path: Path) -> list[StoredFile]:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise CineError("The zip file is damaged or cut short. Copy or download it again.") from error
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    sizes = [entry.file_size for entry in entries]
    if sum(sizes) > MOST_UNPACKED_BYTES or max(sizes, default=0) > LARGEST_FILE_BYTES:
        raise CineError(
            f"The zip is too large: it unpacks to {sum(sizes) / 2**30:.0f} GiB, and the limits are "
            f"{MOST_UNPACKED_BYTES // 2**30} GiB in all and {LARGEST_FILE_BYTES // 2**30} GiB a file. Zip one study."
        )
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    if any(entry.flag_bits & _ENCRYPTED_FLAG or entry.compress_type not in methods for entry in entries):
        raise CineError("The zip has a password or an unusual compression. Unpack it, and give the folder.")
    return [StoredFile(path, entry.file_size, (archive, entry)) for entry in entries]
