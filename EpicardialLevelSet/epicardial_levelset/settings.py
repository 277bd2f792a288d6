"""The settings of the level set. A method is a preset of them."""

from dataclasses import dataclass, replace

_UNANCHORED_ITERATIONS = 7


@dataclass(frozen=True)
class Settings:
    """The energy and its descent. The defaults are the paper's.

    Attributes
    ----------
    network
        Whether the automatic start comes from CardiacAtlasEM's learned prior, and not from its atlas.
    dynamics
        Whether the autoregressive coefficients count.
    banded
        Whether each band of distance from the contour has its own histograms, and not just inside and outside.
    learned_weights
        Whether each cue has the weight that training found. Otherwise the paper's cues have weight 1.
    adaptation
        Each histogram is a mixture of the trained one and one measured on this scan, by slice and sector. This is the
        share of the measured one. If the start has no weight, the first round uses the trained ones alone.
    kappa
        The penalty on each further shape mode in equation 12. A smaller one keeps more modes.
    shape_weight, start_weight, frame_coupling, slice_coupling
        Weights of the prior on the shape coefficients, of agreement with the start, and of the bending of the
        contour's path through frames and through slices.
    shape_limit_sd
        No shape coefficient goes beyond this many standard deviations. None sets no limit.
    coarse_descent
        Whether a start that may be far off first descends with a wide Heaviside function, from several poses.
        It needs histograms that are not `banded`.
    pose_search
        Whether a start that may be far off is first moved to the best pose nearby.
    rounds, iterations
        Each round selects the narrow band round the contours again, and takes `iterations` steps of descent.
    """

    method: str = "published"
    network: bool = False
    dynamics: bool = True
    banded: bool = False
    learned_weights: bool = False
    adaptation: float = 0.0
    kappa: float = 0.005
    shape_weight: float = 0.0
    start_weight: float = 0.0
    frame_coupling: float = 0.0
    slice_coupling: float = 0.0
    shape_limit_sd: float | None = None
    coarse_descent: bool = False
    pose_search: bool = False
    rounds: int = 6
    iterations: int = 10

    def unanchored(self, rounds: int) -> "Settings":
        """Give these settings with no weight on the start, and with at least `rounds` rounds to make up for it."""
        return replace(
            self,
            start_weight=0,
            rounds=max(self.rounds, rounds),
            iterations=max(self.iterations, _UNANCHORED_ITERATIONS),
        )


# These values were tuned by hand while looking at the ACDC validation subjects and Sunnybrook.
_BANDS = Settings(
    "bands",
    banded=True,
    learned_weights=True,
    adaptation=0.5,
    kappa=0.00001,
    shape_weight=2.0,
    start_weight=1.5,
    frame_coupling=20.0,
    slice_coupling=0.3,
    pose_search=True,
    rounds=2,
    iterations=7,
)
METHODS = {
    settings.method: settings
    for settings in (
        replace(_BANDS, method="learned", network=True, start_weight=40.0, rounds=1, iterations=5),
        _BANDS,
        Settings(shape_limit_sd=1.5, coarse_descent=True),
    )
}
DEFAULT_METHOD = "learned"
