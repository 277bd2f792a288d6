"""Put files into a folder that the user writes to as well.

Files are first written to a hidden folder, and then moved in. A file is replaced or removed only if its checksum shows
that this program wrote it and that nobody has changed it since. Files are named by their path within the folder, such
as `meshes/lv_endocardium_000.ply`.
"""

import errno
import hashlib
import itertools
import json
import os
import secrets
import shutil
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from cardiac_cine.errors import CineError

_UNFINISHED = ".partial-"
"""How the name of a hidden folder with unfinished files starts."""
_WRITING_LOCK, _WRITING_WAIT_S = f"{_UNFINISHED}lock", 120
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class DiskFullError(CineError):
    """There is no room for the results. A batch stops at this, since every further study would fail too."""


@contextmanager
def refusing_write_errors() -> Iterator[None]:
    """Turn the system's errors into refusals. Paths often hold a patient's name, so none is repeated."""
    try:
        yield
    except OSError as error:
        cause = error if error.errno else error.__cause__  # pydicom raises a copy that lacks the number
        number = getattr(cause, "errno", None) or errno.EIO
        if number in _NO_ROOM:
            raise DiskFullError(
                "The disk is full. Free some space and run the same command again. Finished results are kept."
            ) from error
        raise CineError(
            f"The results cannot be written ({os.strerror(number)}). Close any program that has them open, or choose "
            "another folder."
        ) from error


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object. A missing or damaged file gives an empty one."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write a JSON object."""
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def checksum(path: Path) -> str:
    """Give a file's SHA-256, or "" if there is no such file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Path) -> dict[str, str]:
    """Give the checksum of every file in or under a folder, by name."""
    return {path.relative_to(folder).as_posix(): checksum(path) for path in sorted(folder.rglob("*")) if path.is_file()}


def unchanged(folder: Path, recorded: Mapping[str, str]) -> set[str]:
    """Name the files that still have their recorded checksums."""
    return {name for name, written in recorded.items() if checksum(folder / name) == written}


def users_files(folder: Path, names: Iterable[str], ours: Collection[str], *, overwrite: bool) -> list[str]:
    """Give those of `names` that exist and are not ours. Without `overwrite`, refuse if there are any."""
    found = [name for name in names if name not in ours and os.path.lexists(folder / name)]
    if found and not overwrite:
        raise CineError(
            f"The output folder holds a {found[0]} that another program wrote or changed. Move it away, or add "
            "--overwrite, which keeps it under another name."
        )
    return found


def owners(
    folder: Path, names: Collection[str], recorded: Mapping[str, str], *, overwrite: bool
) -> tuple[set[str], list[str]]:
    """Sort those of `names` that a folder holds into ours and the user's. Without `overwrite`, refuse the latter."""
    check_is_folder(folder)
    with refusing_write_errors():
        ours = unchanged(folder, {name: recorded[name] for name in names if name in recorded})
    return ours, users_files(folder, names, ours, overwrite=overwrite)


def check_is_folder(folder: Path) -> None:
    """Refuse an output that exists and is no folder."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise CineError("The output is a file. Give a folder.")


def _set_aside(path: Path) -> None:
    """Rename a file that is in the way: `cohort.csv` becomes `cohort.kept-1.csv`."""
    stem, _, suffixes = path.name.partition(".")
    names = (path.with_name(f"{stem}.kept-{number}.{suffixes}") for number in itertools.count(1))
    path.rename(next(name for name in names if not os.path.lexists(name)))


def move_in(
    staged: Path, folder: Path, names: Iterable[str], *, remove: Iterable[str] = (), keep_aside: Iterable[str] = ()
) -> None:
    """Rename or remove some of a folder's files, and then move staged ones in, in the order given."""
    for name in keep_aside:
        _set_aside(folder / name)
    for name in remove:
        (folder / name).unlink(missing_ok=True)
        if (folder / name).parent != folder:
            with suppress(OSError):  # it holds further files
                (folder / name).parent.rmdir()
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (staged / name).replace(folder / name)


@contextmanager
def locked(path: Path, wait_s: float, refusal: str) -> Iterator[None]:
    """Hold a lock file, making its folder if need be. If another run holds it for longer than `wait_s`, refuse.

    Afterwards remove the file, and any new folder that has stayed empty. SQLite's lock is the one in Python's library
    that works on every system, and the system releases it when a process is killed.
    """
    with refusing_write_errors():
        new_folders = [place for place in path.parents if not place.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(closing(sqlite3.connect(path, timeout=wait_s, isolation_level=None)))
            connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:  # a folder that is read-only will say so, and some network drives have no locks
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise CineError(refusal) from error
        try:
            yield
        finally:
            stack.close()
            with suppress(OSError):
                path.unlink()
            for place in new_folders:
                with suppress(OSError):  # it holds results
                    place.rmdir()


def clear_unfinished(folder: Path) -> None:
    """Remove what a killed run left of its files in `folder`. They may include DICOM that names the patient."""
    if any(folder.glob(f"{_UNFINISHED}*")):
        with staging(folder):
            pass


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Give an empty hidden folder within `folder`, once no other run writes there. Afterwards remove it."""
    busy = "Another run is writing to the output folder. Try again when it has ended."
    with locked(folder / _WRITING_LOCK, _WRITING_WAIT_S, busy), refusing_write_errors():
        for unfinished in folder.glob(f"{_UNFINISHED}*"):
            shutil.rmtree(unfinished, ignore_errors=True)
        # On Windows, files from one of `tempfile`'s private folders would stay readable by their author alone.
        hidden = folder / f"{_UNFINISHED}{secrets.token_hex(4)}"
        try:
            hidden.mkdir()
            yield hidden
        finally:
            shutil.rmtree(hidden, ignore_errors=True)
