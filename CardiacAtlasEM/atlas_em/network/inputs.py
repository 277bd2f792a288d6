"""What a network is shown. A model file declares it, and training and inference both follow this file."""

import math
from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.imaging.window import Window

_FAINT_SHARE = 0.05
"""Where a projection through the stack is below this share of its peak, it is stray labels and not heart."""
_MARGIN_PIXELS = 8
"""The least room between the ventricles and each edge of the segmenter's window."""


@dataclass(frozen=True)
class NetworkInput:
    """The scale, the neighbours and the normalisation of a network's images.

    Attributes
    ----------
    side
        Pixels along each side of a training image, and the least of the segmenter's window.
    side_multiple
        The network takes any image whose sides are a multiple of this.
    neighbour_pixels
        Each slice is shown between the two that lie about this far to either side, in pixels of the window.
        With 0 it is shown alone, as a long-axis view is.
    pixel_mm
        A fixed pixel size; or None, where the scale is set by the heart.
    heart_share
        Where the scale is set by the heart: the share of `side` that `heart_window`'s two chambers span.
    magnification
        How much larger the heart is shown in use than on average in training. The window grows to hold it.
    search_sides
        For a locator whose scale is set by the heart: the sides, in pixels, to which the whole field of view is
        scaled in search of it, likeliest first.
    outlier_deviations
        Each image is clipped this many standard deviations above its mean, and then brought to mean 0 and deviation 1.
    """

    side: int
    side_multiple: int
    neighbour_pixels: float
    pixel_mm: float | None = None
    heart_share: float = 1.0
    magnification: float = 1.0
    search_sides: tuple[int, ...] = ()
    outlier_deviations: float = 5.0

    @property
    def channels(self) -> int:
        """The number of images that the network is shown for each slice."""
        return 3 if self.neighbour_pixels else 1

    def slice_step(self, slice_mm: float, pixel_mm: float) -> float:
        """Give the distance between slices, in units of the distance to a neighbour."""
        return round(slice_mm / (self.neighbour_pixels * pixel_mm), 3) if self.neighbour_pixels else 1.0

    def search_windows(self, shape: tuple[int, ...], image_pixel_mm: tuple[float, float]) -> list[Window]:
        """Give the locator's windows, each of which covers a whole (..., row, column) image."""
        field_mm = math.sqrt(math.prod(shape[-2:]) * math.prod(image_pixel_mm))
        sizes = [self.pixel_mm] if self.pixel_mm else [field_mm / side for side in self.search_sides]
        return [Window.covering(shape, image_pixel_mm, mm, multiple=self.side_multiple) for mm in sizes]

    def heart_window(self, lv: Array, beside: Array, grid_to_mm: Array, also: Array | None = None) -> Window:
        """Give the window that is centred on two chambers, has the LV on the right, and is large enough for them.

        Parameters
        ----------
        lv, beside
            (row, column) projections through the stack of the LV with its wall, and of the RV. In a long-axis view,
            the LV's cavity and the left atrium: together they are nearly as long at ES as at ED.
        grid_to_mm
            (3, 3) matrix from their (row, column, 1) to the image's mm.
        also
            A mask of a further chamber, for which the window grows if it must.
        """
        points = np.tensordot(grid_to_mm[:2, :2], np.indices(lv.shape), 1) + grid_to_mm[:2, 2, None, None]
        to_lv = (points * lv).sum((1, 2)) / lv.sum() - (points * beside).sum((1, 2)) / max(beside.sum(), 1e-6)
        angle = math.atan2(*to_lv) if beside.any() else 0.0
        axes = Window((0, 0), 1, (1, 1), angle).to_mm[:2, :2]
        heart = axes.T @ points[:, lv + beside > _FAINT_SHARE * (lv + beside).max()]
        down, along = axes @ (heart.min(1) + heart.max(1)) / 2
        span_mm = np.ptp(heart, axis=1)
        grid_mm = float(np.linalg.norm(grid_to_mm[:2, 0]))
        pixel_mm = self.pixel_mm or float(span_mm.max() + grid_mm) / (self.magnification * self.heart_share * self.side)
        if also is not None and also.any():
            span_mm = np.maximum(span_mm, 2 * np.abs(axes.T @ (points[:, also] - [[down], [along]])).max(1))
        needed = np.ceil((span_mm / pixel_mm + 2 * _MARGIN_PIXELS) / self.side_multiple) * self.side_multiple
        rows, columns = np.maximum(needed, self.side)
        return Window((float(down), float(along)), pixel_mm, (int(rows), int(columns)), angle)

    def standardise(self, images: Array) -> Array:
        """Normalise each image of a (..., row, column) array or tensor by itself."""

        def mean(values: Array) -> Array:
            return values.mean((-2, -1))[..., None, None]

        def deviation(values: Array) -> Array:
            return mean((values - mean(values)) ** 2) ** 0.5

        ceiling = mean(images) + self.outlier_deviations * deviation(images)
        images = images.clip(max=ceiling)
        images -= mean(images)
        return images / deviation(images).clip(min=1e-20)

    def neighbour_slices(self, count: int, slice_step: float) -> Array:
        """Give (slice, channel) indices: each slice between its neighbours. At an end, the end slice stands in."""
        step = max(1, round(1 / slice_step))
        offsets = np.array([-step, 0, step] if self.neighbour_pixels else [0])
        return (np.arange(count)[:, None] + offsets).clip(0, count - 1)
