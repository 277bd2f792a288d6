"""The file that holds the two networks, and what it declares about each."""

from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from atlas_em.network.inputs import NetworkInput
from cardiac_cine.errors import CineError
from cardiac_cine.reading.archive import read_archive
from cardiac_cine.structures import FOUR_CHAMBER, VENTRICLES, LabelSet, label_set_of
from cardiac_cine.writing.archive import write_archive

_MODELS = Path(__file__).parents[1] / "models"
SHIPPED_PRIORS = {VENTRICLES: _MODELS / "prior.npz", FOUR_CHAMBER: _MODELS / "long-axis.npz"}
_KIND, _VERSION = "learned prior", 3
_ROLES = ("locator", "segmenter")


@dataclass(frozen=True)
class Architecture:
    """The shape of a U-Net.

    Attributes
    ----------
    widths
        Channels at each level, finest first.
    stem_stride
        2 where the finest level has half the image's resolution.
    sees_stack
        Whether the slices of a stack attend to each other. Such a network takes their depths too. It gives the odds
        that each chamber is present in each slice, and outlines each chamber as if it were.
    """

    widths: tuple[int, ...]
    stem_stride: int = 1
    sees_stack: bool = False


@dataclass(frozen=True, eq=False)
class Network:
    """One network, with its input, its classes, its landmarks and its architecture.

    Attributes
    ----------
    graph, weights
        The ONNX graph that is run; and one that holds the unrounded weights by name, for fine-tuning.
    landmarks
        The names of the points that it places. Each has a map after those of the classes, whose softmax over the
        pixels is the probability that the point lies there.
    """

    graph: bytes
    weights: bytes
    input: NetworkInput
    label_set: LabelSet
    architecture: Architecture
    landmarks: tuple[str, ...] = ()

    def declaration(self) -> dict[str, Any]:
        """Give what the file says of this network, as JSON values."""
        return {
            "input": asdict(self.input),
            "classes": self.label_set.keys,
            "landmarks": self.landmarks,
            "architecture": asdict(self.architecture),
        }

    @classmethod
    def declared(cls, graph: bytes, weights: bytes, declaration: dict[str, Any]) -> "Network":
        """Undo `declaration`."""
        given_input, architecture = (
            {key: tuple(value) if isinstance(value, list) else value for key, value in declaration[part].items()}
            for part in ("input", "architecture")
        )
        label_set, landmarks = label_set_of(declaration["classes"]), tuple(declaration.get("landmarks", ()))
        return cls(graph, weights, NetworkInput(**given_input), label_set, Architecture(**architecture), landmarks)  # type: ignore[arg-type]


_VERSION_1_DECLARATIONS = {
    role: {
        "input": {"side": side, "side_multiple": 16, "neighbour_pixels": 10 / pixel_mm, "pixel_mm": pixel_mm},
        "classes": ["lv", "myocardium", "rv"],
        "architecture": {"widths": widths},
    }
    for role, side, pixel_mm, widths in (
        ("locator", 80, 4.0, [8, 16, 32, 48, 64]),
        ("segmenter", 112, 1.5, [16, 32, 64, 96, 128]),
    )
}
"""A version 1 file declares nothing, because all of them were alike. This is what it would have said."""


@dataclass(frozen=True, eq=False)
class PriorModel:
    """Two networks: the locator sees whole slices coarsely, and the segmenter sees the heart's window."""

    locator: Network
    segmenter: Network
    about: dict[str, Any] = field(default_factory=dict)
    identity: str = "unsaved prior"

    def save(self, path: Path) -> None:
        """Write the model. Weights hardly compress, and unpacking them would slow every start."""
        networks: dict[str, Network] = {role: getattr(self, role) for role in _ROLES}
        arrays = {role: np.frombuffer(network.graph, np.uint8) for role, network in networks.items()}
        arrays |= {f"{role}_weights": np.frombuffer(network.weights, np.uint8) for role, network in networks.items()}
        about = self.about | {"networks": {role: network.declaration() for role, network in networks.items()}}
        write_archive(path, _KIND, _VERSION, arrays, about, compress=False)

    @classmethod
    def load(cls, path: Path | None = None, label_set: LabelSet = VENTRICLES) -> "PriorModel":
        """Read a model for the view of these structures; by default the shipped one. An older one may know fewer."""
        if path is None:
            return _shipped(label_set)
        file = read_archive(path, _KIND, _VERSION, carried_as=label_set.name)
        about = file.about
        is_first = file["version"] == 1  # which runs its unrounded weights
        declarations = _VERSION_1_DECLARATIONS if is_first else about.pop("networks")
        locator, segmenter = (
            Network.declared(
                file[role].tobytes(), file[role if is_first else f"{role}_weights"].tobytes(), declarations[role]
            )
            for role in _ROLES
        )
        if (segmenter.label_set == VENTRICLES) != (label_set == VENTRICLES):
            raise CineError(
                f"The model is for another view: it labels {', '.join(segmenter.label_set.keys)}, "
                f"and not {', '.join(label_set.keys)}. Choose another file."
            )
        return cls(locator, segmenter, about, file.identity)


@cache
def _shipped(label_set: LabelSet) -> PriorModel:
    return PriorModel.load(SHIPPED_PRIORS[label_set], label_set)
