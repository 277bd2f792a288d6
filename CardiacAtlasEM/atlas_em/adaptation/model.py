"""The file that `adapt` writes, and its use on a result.

A convention is a difference from one network's contours, so the file carries that network's own file, whole. It then
draws the same contours whatever networks a later release ships.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from atlas_em.adaptation.convention import Convention
from atlas_em.adaptation.draft import Draft, Outlines
from atlas_em.network.model import SHIPPED_PRIORS, PriorModel
from atlas_em.settings import Settings
from cardiac_cine.cine import View
from cardiac_cine.imaging.masks import whole_image
from cardiac_cine.reading.archive import open_archive, read_archive
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import FOUR_CHAMBER, VENTRICLES, LabelSet
from cardiac_cine.writing.archive import inherited_licence, write_archive

ADAPTED = "adapted"
"""The key, among a view's recorded settings, of how many studies its convention had, and of their network."""
_KIND, _VERSION = "adapted model", 1


@dataclass(frozen=True)
class Adaptation:
    """The conventions that some model files hold. Files that were not adapted hold none.

    Attributes
    ----------
    networks
        The identity of the networks that each view's convention was fitted to, and of the short axis's in any case.
    long_axis_model
        The file that has the long axis's networks, or None for the shipped one.
    """

    conventions: Mapping[View, Convention] = field(default_factory=dict)
    networks: Mapping[View, str] = field(default_factory=dict)
    long_axis_model: Path | None = None

    @classmethod
    def in_files(cls, model: Path | None, long_axis_model: Path | None = None) -> "Adaptation":
        """Take each view's convention from the file that its networks come from."""
        first = _about(model)
        if long_axis_model is None and FOUR_CHAMBER.name in first.get("networks", ()):
            long_axis_model = model
        second = first if long_axis_model == model else _about(long_axis_model)
        conventions, networks = {}, {View.SHORT_AXIS: first["networks"][VENTRICLES.name]} if first else {}
        for about, label_set in ((first, VENTRICLES), (second, FOUR_CHAMBER)):
            for name, content in about.get("conventions", {}).items():
                if (view := View(name)).is_long_axis == (label_set == FOUR_CHAMBER):
                    conventions[view], networks[view] = Convention(**content), about["networks"][label_set.name]
        return cls(conventions, networks, long_axis_model)

    @property
    def moves_ends(self) -> bool:
        """Whether `applied` needs a stack's outlines."""
        return bool(self.conventions.get(View.SHORT_AXIS, Convention()).ends)

    def for_drafts(self, settings: Settings) -> Settings:
        """Give the settings that the views must be drafted with: the papillary muscles wait for the new contours."""
        return replace(settings, papillary="cavity") if self.conventions else settings

    def applied(self, found: Segmentation, outlines: Outlines | None, settings: Settings) -> Segmentation:
        """Finish a view that was drafted with `for_drafts` of these settings."""
        if not self.conventions:
            return found
        convention = self.conventions.get(found.view, Convention())
        convention = replace(convention, papillary=convention.papillary or settings.papillary == "myocardium")
        whole, voxels = Draft.of(found, outlines if found.is_stack else None), np.zeros_like(found.labels.voxels)
        box = whole.box_round(whole.labels) if found.is_stack else whole_image(voxels.shape)
        draft = convention.redrawn(whole.within(box))
        voxels[..., *box] = draft.labels
        recorded = {**found.provenance.settings, "papillary": "myocardium" if convention.papillary else "cavity"}
        model = found.provenance.model
        if found.view in self.conventions:
            recorded[ADAPTED] = {"studies": convention.studies, "network": self.networks[found.view]}
        else:  # the file only carried the network, which gets the credit
            model = self.networks.get(found.view, model)
        return replace(
            found,
            labels=replace(found.labels, voxels=voxels),
            hinges=draft.hinges,
            provenance=replace(found.provenance, settings=recorded, model=model),
        )


def save_adapted(
    path: Path, conventions: Mapping[View, Convention], model: Path | None, long_axis_model: Path | None
) -> None:
    """Write conventions, with the networks that they were fitted to. None stands for the shipped ones."""
    sources: dict[LabelSet, Path | None] = {VENTRICLES: model}
    if long_axis_model or any(view.is_long_axis for view in conventions):
        sources[FOUR_CHAMBER] = long_axis_model
    arrays, networks = {}, {}
    for label_set, source in sources.items():
        name, file = label_set.name, open_archive(source or SHIPPED_PRIORS[label_set], _KIND)
        arrays[name] = file[name] if name in file else np.frombuffer(file.content, np.uint8)
        networks[name] = file.about["networks"][name] if name in file else file.identity
    about = {
        "conventions": {view: asdict(convention) for view, convention in conventions.items()},
        "networks": networks,
        **inherited_licence(PriorModel.load(source, label_set).about for label_set, source in sources.items()),
    }
    write_archive(path, _KIND, _VERSION, arrays, about, compress=False)


def _about(path: Path | None) -> dict[str, Any]:
    """Give what an adapted file says of itself; and nothing for any other, which its own reader will judge."""
    if path is None or VENTRICLES.name not in open_archive(path, "learned prior"):
        return {}
    return read_archive(path, _KIND, _VERSION).about
