"""The settings of a segmentation. A method is a preset of them."""

from dataclasses import dataclass, field
from typing import Literal

from atlas_em.em.classify import EMSettings


@dataclass(frozen=True)
class Settings:
    """Everything that decides a result, but for the image and the model files.

    Attributes
    ----------
    prior
        The atlas registered affinely, its outlines refitted to each frame and slice, or the network.
    views
        Passes of the network to average, from 1 to 4.
    basal_doubt
        How far the odds of a basal RV fall in systole, where the network hesitates.
    blur_mm
        Deviation of the Gaussian that blurs the atlas's maps.
    atlas_weight
        Power of the atlas's maps in a refitted or learned prior.
    mend_frames
        Whether an image unlike both its neighbours in time takes its prior from them, and one on which the
        prior hesitates shares theirs.
    valid_anatomy
        Whether stray parts are removed, holes filled and the wall closed.
    papillary
        Where the papillary muscles and trabeculae count.
    """

    method: str
    prior: Literal["registered", "refitted", "network"]
    em: EMSettings = field(default_factory=EMSettings)
    views: int = 1
    basal_doubt: float = 0.0
    blur_mm: float = 8.0
    atlas_weight: float = 0.0
    mend_frames: bool = True
    valid_anatomy: bool = True
    papillary: Literal["cavity", "myocardium"] = "cavity"


def _adapting(likelihood_power: float, spatial_weight: float, temporal_weight: float) -> EMSettings:
    return EMSettings(
        subclasses=(4, 3, 2, 2),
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
        Settings("learned", "network", _adapting(0.05, 0.2, 0.5), views=2, basal_doubt=12),
        Settings("atlas", "refitted", _adapting(0.6, 0.4, 0.3)),
        Settings("published", "registered", mend_frames=False, valid_anatomy=False),
    )
}
DEFAULT_METHOD = "learned"
