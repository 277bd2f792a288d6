"""Who or what made a result's contours, in DICOM's terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from cardiac_cine import __version__
from cardiac_cine.writing.dicom.header import PRODUCT


@dataclass(frozen=True)
class Algorithm:
    """One of this program's methods."""

    name: str
    family: Code
    version: str


@dataclass(frozen=True)
class Authorship:
    """How contours were made.

    Attributes
    ----------
    kind
        The Segment Algorithm Type: AUTOMATIC, SEMIAUTOMATIC or MANUAL.
    words
        The same for people, as a sentence.
    algorithm
        None where this program did not make them.
    """

    kind: str
    words: str
    algorithm: Algorithm | None = None


def authorship(provenance: Mapping[str, Any], frame: int | None = None) -> Authorship:
    """Describe the contours of one frame, or those of the whole result."""
    if "method" not in provenance:  # DICOM has no type for "unknown", and the other two must name an algorithm
        return Authorship("MANUAL", f"Contours supplied by the user. {PRODUCT} has no record of how they were made.")
    algorithm = _algorithm(provenance)
    if provenance.get("edited"):
        return Authorship(
            "SEMIAUTOMATIC", f"Contours found by {algorithm.name}, in a result that was edited.", algorithm
        )
    if frame in provenance.get("drawn_frames", ()):
        return Authorship("MANUAL", "Contours drawn by the user.")
    if (start := provenance.get("start", "automatic")) != "automatic":
        return Authorship("SEMIAUTOMATIC", f"Contours found by {algorithm.name}, from the user's {start}.", algorithm)
    return Authorship("AUTOMATIC", f"Contours found by {algorithm.name}.", algorithm)


def _algorithm(provenance: Mapping[str, Any]) -> Algorithm:
    method, version = provenance["method"], provenance.get("segmented_by", __version__)
    if "region" in provenance:
        return Algorithm(f"{PRODUCT} level set ({method})", codes.DCM.DeformableModels, version)
    family = codes.DCM.ClusterAnalysis if method == "published" else codes.DCM.ArtificialIntelligence
    return Algorithm(f"{PRODUCT} ({method})", family, version)
