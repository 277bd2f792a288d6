"""The two networks' file, and running them in onnxruntime."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.archive import read_archive, write_archive
from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError

SHIPPED_PRIOR = Path(__file__).parents[1] / "models" / "prior.npz"
_KIND, _VERSION = "learned prior", 1


@dataclass(frozen=True, eq=False)
class PriorModel:
    """Two ONNX graphs: the locator sees whole slices coarsely, and the segmenter the heart's window."""

    locator: bytes
    segmenter: bytes
    about: dict[str, Any] = field(default_factory=dict)
    identity: str = "unsaved prior"

    def save(self, path: Path) -> None:
        """Write the model. Weights hardly compress, and unpacking them would slow every start."""
        arrays = {
            "locator": np.frombuffer(self.locator, np.uint8),
            "segmenter": np.frombuffer(self.segmenter, np.uint8),
        }
        write_archive(path, _KIND, _VERSION, arrays, self.about, compress=False)

    @classmethod
    def load(cls, path: Path | None = None) -> "PriorModel":
        """Read a model; by default the shipped one."""
        file = read_archive(path or SHIPPED_PRIOR, _KIND, _VERSION)
        return cls(file["locator"].tobytes(), file["segmenter"].tobytes(), file.about, file.identity)


class Network:
    """One graph, on one core a call. Calls from several threads run side by side, which beats sharing one."""

    def __init__(self, graph: bytes) -> None:
        try:
            import onnxruntime  # noqa: PLC0415 - Slicer installs it at first use
        except ImportError as error:
            raise CineError(
                "The learned prior needs onnxruntime, which is not installed. Install it, or choose the method "
                "`atlas`, which needs no network."
            ) from error
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, images: Array) -> Array:
        """Take standardised (image, 3, row, column) to (image, class, row, column) logits, one image at a time."""
        return np.concatenate([self._session.run(None, {"images": image[None]})[0] for image in images])
