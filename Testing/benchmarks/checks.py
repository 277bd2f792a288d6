"""How many spoiled results the quality checks catch, how many good ones they flag, and what propagation mends."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from atlas_em.pipeline import segment
from benchmarks import table
from cardiac_cine.cine import Segmentation
from cardiac_cine.measuring import measure
from support.planting import KINDS, corrected
from support.real_data import cycles, validation
from support.spoiling import spoiled


def checks_of(segmentation):
    return {finding.check for finding in measure(segmentation).findings}


def main():
    experts = [Segmentation(replace(subject.cine, voxels=subject.labels)) for subject in validation()]
    whole = [segment(cine) for cine in cycles().values()]
    ours = [segment(subject.cine) for subject in validation()] + whole
    caught, names = defaultdict(list), {}
    for good in experts + whole:
        for check, names[check], cine, *_ in spoiled(good.labels):
            caught[check].append(check in checks_of(Segmentation(cine)))
    flagged = [Counter(check for good in group for check in checks_of(good)) for group in (experts, ours)]
    rows = [
        (
            check,
            names.get(check, ""),
            f"{sum(caught[check])} of {len(caught[check])}" * (check in names),
            *(f[check] for f in flagged),
        )
        for check in [*names, "confidence"]
    ]
    table(
        "Quality checks",
        ["Check", "Spoiling", "Caught", f"Flags on {len(experts)} experts'", f"Flags on {len(ours)} of ours"],
        rows,
    )

    cases = list(zip(cycles().values(), whole, strict=True))
    shares = {
        kind: np.array([corrected(c, r.labels.voxels, kind, f) for c, r in cases for f in (4, 14)]) for kind in KINDS
    }
    rows = [
        (kind, f"{1 - s[:, 0].mean():.0%}", f"{1 - s[:, 0].max():.0%}", f"{s[:, 1].mean():.1%}")
        for kind, s in shares.items()
    ]
    table("Propagation", ["Planted error", "Removed", "Worst case", "New error elsewhere"], rows)
