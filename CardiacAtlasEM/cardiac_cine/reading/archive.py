"""Read an atlas or model file. These are NumPy archives with a kind, a format version and no pickle."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError


@dataclass(frozen=True, eq=False)
class Archive:
    """An open file. Its arrays are unpacked when they are asked for, by name.

    Attributes
    ----------
    identity
        The name and digest by which results cite the file.
    """

    kind: str
    identity: str
    content: bytes = field(repr=False)

    def __getitem__(self, name: str) -> Array:
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(self.content), allow_pickle=False) as file:
                array: Array = file[name]
        except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, EOFError) as error:
            raise CineError(
                f"The {self.kind} file is damaged or was not made by this extension. Choose another."
            ) from error
        return array

    def __contains__(self, name: str) -> bool:
        try:
            return f"{name}.npy" in zipfile.ZipFile(io.BytesIO(self.content)).namelist()
        except zipfile.BadZipFile:
            return False

    @property
    def about(self) -> dict[str, Any]:
        """What the file says of its origin and licence."""
        return json.loads(str(self["about"]))


def open_archive(path: Path, kind: str) -> Archive:
    """Read a file, without checking what it is."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise CineError(f"The {kind} file cannot be opened ({error.strerror}). Check its path.") from error
    return Archive(kind, f"{Path(path).name} sha256:{hashlib.sha256(content).hexdigest()[:12]}", content)


def read_archive(path: Path, kind: str, version: int, *, carried_as: str = "") -> Archive:
    """Read an archive, and refuse one that is damaged, of another kind, or newer than `version`.

    A file may carry whole archives as arrays of bytes. If it has one named `carried_as`, that one is read, and cited
    by the file's identity and that name.
    """
    archive = open_archive(path, kind)
    if carried_as in archive:
        archive = replace(archive, identity=f"{archive.identity} {carried_as}", content=archive[carried_as].tobytes())
    if archive["kind"] != kind:
        raise CineError(f"The file is of the wrong kind: {archive['kind']}, not {kind}. Choose another.")
    if archive["version"] > version:
        raise CineError(f"The {kind} file has format {archive['version']}, newer than this release reads. Upgrade.")
    return archive
