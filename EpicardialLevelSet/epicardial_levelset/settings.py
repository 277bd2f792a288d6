"""The settings of the level set. A method is a preset of them."""

from dataclasses import dataclass, replace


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
        Share of this subject's own histograms, by slice and sector. A start without pull first needs a round.
    kappa
        The price of a shape mode in equation 12.
    shape_weight, start_weight, frame_coupling, slice_coupling
        Weights of the prior on the shape coefficients, of agreement with the start, and of the bending of the
        contour's path through frames and through slices.
    capture
        Whether a start that may be far off is first moved to the best pose nearby.
    rounds, iterations
        Each round takes the pixels near the contour anew, and descends this many steps.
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
    capture: bool = False
    rounds: int = 6
    iterations: int = 10

    def unanchored(self, rounds: int) -> "Settings":
        """Give these settings for contours that no start holds in place, and that have further to go."""
        return replace(self, start_weight=0, rounds=max(self.rounds, rounds), iterations=max(self.iterations, 7))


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
    capture=True,
    rounds=2,
    iterations=7,
)
METHODS = {
    settings.method: settings
    for settings in (
        replace(_BANDS, method="learned", network=True, start_weight=40.0, rounds=1, iterations=5),
        _BANDS,
        Settings(),
    )
}
DEFAULT_METHOD = "learned"
