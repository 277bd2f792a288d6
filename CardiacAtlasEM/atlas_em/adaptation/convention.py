"""A centre's way of contouring one view, as its differences from the network's; and a draft redrawn in that way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from atlas_em.adaptation.draft import Draft
from atlas_em.adaptation.edges import BORDERS
from atlas_em.adaptation.end_slices import Shifts, with_shifted_ends
from atlas_em.adaptation.features import REACH_MM, contours
from atlas_em.adaptation.hinge_offsets import offset_hinges, with_hinges
from atlas_em.adaptation.regression import Weights, predicted
from atlas_em.postprocess.topology import valid_anatomy
from cardiac_cine.labels.papillary import cavity_muscle
from cardiac_cine.structures import MYOCARDIUM


@dataclass(frozen=True)
class Convention:
    """It holds only JSON values. An empty one changes nothing.

    Attributes
    ----------
    studies
        How many it was learned from.
    ends, hinges, borders
        By key: the shifts of the ventricles' ends in a stack, and the weights of the offsets of hinges and contours.
    papillary
        Whether the papillary muscles count as myocardium.
    """

    studies: int = 0
    ends: Mapping[str, Shifts] = field(default_factory=dict)
    hinges: Mapping[str, Weights] = field(default_factory=dict)
    borders: Mapping[str, Weights] = field(default_factory=dict)
    papillary: bool = False

    def redrawn(self, draft: Draft) -> Draft:
        """Give a draft with the centre's slices or hinges, then its contours, and then its papillary muscles."""
        if self.ends:
            draft = replace(draft, labels=with_shifted_ends(draft, self.ends))
        if self.hinges:
            draft = with_hinges(draft, offset_hinges(draft, self.hinges))
        if self.borders:
            draft = self._with_offset_contours(draft)
        if (self.ends or self.borders) and not draft.hinges:
            draft = replace(draft, labels=valid_anatomy(draft.labels, draft.geometry))
        if self.papillary and (muscle := cavity_muscle(draft.images, draft.labels)):
            draft = replace(draft, labels=np.where(muscle.mask, np.uint8(MYOCARDIUM), draft.labels))
        return draft

    def _with_offset_contours(self, draft: Draft) -> Draft:
        labels = draft.labels.copy()
        for border in [border for border in BORDERS if border.key in self.borders]:
            for contour in contours(draft, border):
                offsets_mm = predicted(self.borders[border.key], contour.features).clip(-REACH_MM, REACH_MM)
                contour.edge.move(draft.scale * offsets_mm, labels[contour.place])
        draft = replace(draft, labels=labels)
        return with_hinges(draft, draft.hinges.known) if draft.hinges else draft
