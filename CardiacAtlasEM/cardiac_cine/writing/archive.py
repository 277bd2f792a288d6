"""Write an atlas or model file. `reading.archive` describes the format."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError

_INHERITED = "inherited_licence"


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


def inherited_licence(abouts: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Give the entry of `about` for a model that is made from others: each licence that their own `abouts` name."""
    licences = (about.get(key) for about in abouts for key in (_INHERITED, "licence"))
    return {_INHERITED: "; ".join(dict.fromkeys(filter(None, licences)))}
