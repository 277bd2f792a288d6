"""Run one network in onnxruntime, on a stack of slices."""

import numpy as np

from atlas_em.network.inputs import neighbour_slices
from atlas_em.network.model import Network
from cardiac_cine.cine import Array
from cardiac_cine.imaging.window import Resampler
from cardiac_cine.packages import require

_ERRORS_ONLY = 3


class Session:
    """One network, on one core a call. Calls from several threads run side by side, which beats sharing one."""

    def __init__(self, network: Network) -> None:
        onnxruntime = require("onnxruntime", "The learned prior", "choose the method `atlas`, which needs no network")
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _ERRORS_ONLY
        self.network = network
        self._session = onnxruntime.InferenceSession(network.graph, options, providers=["CPUExecutionProvider"])

    def logits(self, voxels: Array, into_window: Resampler, slice_step: float, passes: int = 1) -> Array:
        """Give the (class, slice, row, column) logits, in a window, of one frame's (slice, row, column) voxels.

        With two passes, they are the mean of the stack's own and those of its mirror image, with the slices reversed.
        """
        images = self.network.input.standardise(into_window(voxels) - np.float32(voxels.min()) * into_window.coverage)
        images = images[neighbour_slices(len(images), slice_step)]
        total = self._session.run(None, {"images": images})[0]
        if passes > 1:
            total += self._session.run(None, {"images": np.ascontiguousarray(images[:, ::-1, ::-1])})[0][:, :, ::-1]
            total /= 2
        return np.moveaxis(total, 1, 0)
