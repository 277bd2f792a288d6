"""The template: the mean heart at ED, and its modes of shape."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.spline import spline
from cardiac_cine.reading.archive import read_archive
from cardiac_cine.writing.archive import write_archive

_SHIPPED = Path(__file__).parents[1] / "models" / "template.npz"
_KIND, _VERSION = "heart template", 1
_SCORED_MODES = 10


@dataclass(frozen=True, eq=False)
class Template:
    """Control points in the template's own space (see `topology`), in mm of an average adult.

    Attributes
    ----------
    mean
        (control point, 3), with the middle of the LV's base near the origin.
    modes
        (mode, control point, 3) one standard deviation of each principal component, the largest first.
    identity
        The name and digest of its file.
    """

    mean: Array
    modes: Array
    identity: str = ""

    @staticmethod
    @cache
    def load(path: Path = _SHIPPED) -> "Template":
        """Read a template's file."""
        archive = read_archive(path, _KIND, _VERSION)
        return Template(archive["mean"].astype(float), archive["modes"].astype(float), archive.identity)

    def save(self, path: Path, about: Mapping[str, Any]) -> None:
        """Write its file, with what is to be said of its origin and licence."""
        arrays: dict[str, Array] = {"mean": self.mean.astype(np.float32), "modes": self.modes.astype(np.float16)}
        write_archive(path, _KIND, _VERSION, arrays, about)

    def aligned(self, controls: Array) -> Array:
        """Give a heart's (control point, 3) points turned, moved and scaled onto the mean, by Procrustes' method."""
        own, mean = controls - controls.mean(0), self.mean - self.mean.mean(0)
        left, _, right = np.linalg.svd(own.T @ mean)
        return own @ left @ right * np.linalg.norm(mean) / np.linalg.norm(own) + self.mean.mean(0)

    def scores(self, controls: Array) -> Array:
        """Give a heart's (mode,) scores on the first modes, in standard deviations."""
        modes = self.modes[:_SCORED_MODES].reshape(-1, 3 * spline().count)
        return modes @ (self.aligned(controls) - self.mean).ravel() / (modes**2).sum(1)
