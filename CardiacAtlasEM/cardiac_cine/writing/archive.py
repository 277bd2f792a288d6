"""Write an atlas or model file. `reading.archive` describes the format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError


def write_archive(
    path: Path, kind: str, version: int, arrays: Mapping[str, Array], about: Mapping[str, Any], *, compress: bool = True
) -> None:
    """Write an archive whole, or leave what was at `path`."""
    content: dict[str, Any] = {"kind": kind, "version": version, "about": json.dumps(about), **arrays}
    partial = path.with_name(path.name + ".partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            (np.savez_compressed if compress else np.savez)(file, allow_pickle=False, **content)
        partial.replace(path)
    except OSError as error:
        raise CineError(f"The {kind} cannot be written ({error.strerror}). Choose another place.") from error
