"""The settings of a segmentation. A method is a preset of them."""

from dataclasses import dataclass, field, replace
from typing import Literal

from atlas_em.em.classify import EMSettings
from cardiac_cine.structures import VENTRICLES, LabelSet


@dataclass(frozen=True)
class Settings:
    """Everything that decides a result, but for the image and the model files.

    Attributes
    ----------
    prior
        The atlas registered affinely, the atlas warped onto outlines refitted to each image, or the network.
    augmentation_passes
        1, or 2 to average the network's answers for the image and for its mirror image: see `locating.predictions`.
    blur_mm
        Deviation of the Gaussian that blurs the registered atlas's maps.
    temporal_smoothing
        Whether the prior is smoothed through the frames, which also replaces that of a corrupt image.
    valve_plane
        Whether all frames together, and any long-axis views, decide where each ventricle ends. Otherwise each image
        decides alone.
    valid_anatomy
        Whether stray parts are removed, holes filled and the wall closed.
    papillary
        Where the papillary muscles and trabeculae count.
    """

    method: str
    prior: Literal["registered", "refitted", "network"]
    em: EMSettings = field(default_factory=EMSettings)
    augmentation_passes: int = 1
    blur_mm: float = 8.0
    temporal_smoothing: bool = True
    valve_plane: bool = True
    valid_anatomy: bool = True
    papillary: Literal["cavity", "myocardium"] = "cavity"

    @property
    def sets_papillary_apart(self) -> bool:
        """Whether the papillary muscles can count on either side. The paper's registered atlas has no such step."""
        return self.prior != "registered"


_GAUSSIANS = {"background": 4, "lv": 3}
"""The LV's cavity needs a third for its papillary muscles. Every other structure has two."""


def subclasses_of(label_set: LabelSet) -> tuple[int, ...]:
    """Give the number of Gaussians for each class, in every method but `published`."""
    return tuple(_GAUSSIANS.get(key, 2) for key in ("background", *label_set.keys))


def _refining(*, likelihood_power: float, spatial_weight: float, temporal_weight: float) -> EMSettings:
    """Give the EM that refines a sharp prior. Its weights were chosen on acdc/validation and Sunnybrook."""
    return EMSettings(
        subclasses=subclasses_of(VENTRICLES),
        best_subclass=False,
        likelihood_power=likelihood_power,
        spatial_weight=spatial_weight,
        temporal_weight=temporal_weight,
        iterations=6,
        certainty=0.95,
    )


METHODS = {
    settings.method: settings
    for settings in (
        Settings(
            "learned",
            "network",
            replace(_refining(likelihood_power=0.05, spatial_weight=0.2, temporal_weight=0.1), iterations=3),
            augmentation_passes=2,
        ),
        Settings("atlas", "refitted", _refining(likelihood_power=0.6, spatial_weight=0.4, temporal_weight=0.3)),
        Settings("published", "registered", temporal_smoothing=False, valve_plane=False, valid_anatomy=False),
    )
}
DEFAULT_METHOD = "learned"
