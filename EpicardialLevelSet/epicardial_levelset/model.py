"""A trained level-set model, and its file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.reading.archive import read_archive
from cardiac_cine.writing.archive import write_archive
from epicardial_levelset.cues import DYNAMIC, PUBLISHED, RANGES
from epicardial_levelset.histograms import densities
from epicardial_levelset.settings import Settings
from epicardial_levelset.shape import ShapeModel

REGIONS = ("lv", "heart")
_KIND, _VERSION = "level-set model", 1


@dataclass(frozen=True, eq=False)
class Model:
    """The priors for one region.

    Attributes
    ----------
    counts
        (cue, 1, level, band) histograms. Those of the dynamics are empty if no subject was a whole cycle.
    weights
        (cue,) learned weights.
    """

    region: str
    shape: ShapeModel
    counts: Array
    weights: Array
    about: dict[str, Any] = field(default_factory=dict)
    identity: str = "unsaved model"

    def cue_weights(self, settings: Settings) -> Array:
        """Give the (cue,) weights under some settings."""
        return (self.weights if settings.learned_weights else PUBLISHED * 1.0) * (settings.dynamics | ~DYNAMIC)

    def histogram(self, cue: str) -> tuple[Array, Array, Array]:
        """Give a cue's values, and their probabilities inside and outside the region (figure 1 of the paper)."""
        if cue not in RANGES:
            raise CineError(f"There is no cue {cue}. Choose one of {', '.join(RANGES)}.")
        inside, outside = densities(self.counts[list(RANGES).index(cue), 0], banded=False).T
        return np.linspace(*RANGES[cue], 2 * len(inside) + 1)[1::2], inside, outside

    def save(self, path: Path) -> None:
        """Write the model."""
        shape = {"mean": self.shape.mean, "modes": self.shape.modes, "singular_values": self.shape.singular_values}
        arrays = shape | {"counts": self.counts, "weights": self.weights}
        write_archive(path, _KIND, _VERSION, arrays, self.about | {"region": self.region})

    @classmethod
    def load(cls, path: Path | None = None, region: str | None = None) -> "Model":
        """Read a model, which must be for `region` if that is given; by default the shipped one."""
        if region not in (None, *REGIONS):
            raise CineError(f"There is no region {region}. Choose {' or '.join(REGIONS)}.")
        file = read_archive(path or Path(__file__).parent / "models" / f"{region or 'lv'}.npz", _KIND, _VERSION)
        about = file.about
        if region not in (None, about["region"]):
            raise CineError(f"The model is for the region {about['region']}, not {region}. Choose another.")
        shape = ShapeModel(file["mean"], file["modes"], file["singular_values"])
        return cls(about["region"], shape, file["counts"], file["weights"], about, file.identity)
