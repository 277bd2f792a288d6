"""Run one network in onnxruntime, on a stack of slices."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from atlas_em.network.landmarks import mirrored_order
from atlas_em.network.model import Network, PriorModel
from atlas_em.prior import presence_from_maps
from cardiac_cine.cine import Array
from cardiac_cine.imaging.reorientation import in_memory_order
from cardiac_cine.packages import require

_NO_LOG = 4
"""onnxruntime raises its errors too."""
_LEAST_LOGIT = -30
_kept: dict[str, tuple["Session", "Session"]] = {}
_keeping = threading.Lock()


@dataclass(frozen=True, eq=False)
class Prediction:
    """A network's answer for one frame.

    Attributes
    ----------
    maps
        (class, slice, row, column) probabilities.
    presence
        (slice, chamber) log-odds that the slice holds the chamber.
    landmarks
        (slice, landmark, row, column) logits, for `landmarks.peaks_of`.
    """

    maps: Array
    presence: Array
    landmarks: Array


class Session:
    """One network, on one core a call. Calls from several threads run side by side, which beats sharing one."""

    def __init__(self, network: Network) -> None:
        onnxruntime = require("onnxruntime", "The learned prior", "choose the method `atlas`, which needs no network")
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # they would hold memory through the EM
        options.log_severity_level = _NO_LOG
        self.network = network
        with _memory_errors():
            self._session = onnxruntime.InferenceSession(network.graph, options, providers=["CPUExecutionProvider"])

    def predict(self, images: Array, slice_step: float, mirrorings: Sequence[bool] = (False,)) -> Prediction:
        """Label (slice, row, column) images of a window, in which black is 0.

        The stack is shown once for each of `mirrorings`, as it is or as its mirror image, and the logits are averaged.
        """
        images = self.network.input.standardise(images)
        neighbours = self.network.input.neighbour_slices(len(images), slice_step)
        depths = np.arange(len(images), dtype=np.float32) * np.float32(slice_step)
        inputs = {"depths": depths} if self.network.architecture.sees_stack else {}
        answers, presence = [], []
        classes = self.network.label_set.class_count
        for mirrored in mirrorings:
            rows = np.s_[..., :: -1 if mirrored else 1, :]
            logits, *odds = self._run({"images": images[rows].take(neighbours, axis=0), **inputs})
            if mirrored:
                logits[:, classes:] = logits[:, classes:][:, mirrored_order(self.network.landmarks)]
            answers.append(logits[rows])
            presence += odds
        logits, landmarks = np.split(answers[0] if len(answers) == 1 else np.mean(answers, 0), [classes], 1)
        maps = logits.swapaxes(0, 1)
        _softmax(in_memory_order(maps))
        mean_odds = np.mean(presence, 0) if presence else presence_from_maps(maps, self.network.label_set)
        return Prediction(maps, mean_odds, landmarks)

    def _run(self, inputs: dict[str, Array]) -> list[Array]:
        with _memory_errors():
            return self._session.run(None, inputs)


def _softmax(logits: Array) -> None:
    """Turn (class, ...) logits into probabilities, in place."""
    logits -= logits.max(0)
    np.exp(logits.clip(_LEAST_LOGIT, 0, out=logits), out=logits)
    logits /= logits.sum(0)


def sessions(model: PriorModel) -> tuple[Session, Session]:
    """Give a model's locator and segmenter. Those of the last two models are kept, for the next study."""
    with _keeping:
        if model.identity not in _kept or model.identity == PriorModel.identity:
            for identity in list(_kept)[:-1]:
                del _kept[identity]
            _kept[model.identity] = Session(model.locator), Session(model.segmenter)
        return _kept[model.identity]


@contextmanager
def _memory_errors() -> Iterator[None]:
    """Raise a failed allocation as Python's own error. onnxruntime tells it from other failures by its text alone."""
    try:
        yield
    except Exception as error:
        if "bad_alloc" in str(error) or "allocate memory" in str(error):
            raise MemoryError from error
        raise
