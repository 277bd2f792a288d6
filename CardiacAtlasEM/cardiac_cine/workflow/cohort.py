"""What a batch's output folder remembers of its cohort, for the review in Slicer and for later changes to it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from cardiac_cine.errors import CineError
from cardiac_cine.writing.folder import locked, read_json

TABLE, CURVES, SEGMENTS, REVIEW = "cohort.csv", "curves.csv", "segments.csv", "review.html"
COHORT_RECORD = "cardiac-cine-cohort.json"
"""Holds the checksums of the four files above, each study's cause of failure, and the order of review."""
_LOCK = ".batch-lock"


def batch_lock(folder: Path) -> AbstractContextManager[None]:
    """Keep a second batch out of a cohort's folder."""
    return locked(folder / _LOCK, 0, "Another batch is running in the output folder. Wait until it has ended.")


@dataclass(frozen=True)
class Cohort:
    """A folder that `batch` wrote.

    Attributes
    ----------
    failures
        Each study's cause of failure, or "".
    order
        The studies that have a result, in the order of review.
    """

    folder: Path
    failures: dict[str, str]
    order: list[str]

    @classmethod
    def load(cls, folder: Path) -> "Cohort":
        """Read a cohort's record."""
        content = read_json(folder / COHORT_RECORD)
        if not {"failures", "order"} <= set(content):
            raise CineError(
                "The folder has no order of review. Choose the output folder of `batch`. If an earlier release wrote "
                "it, run `batch` on it once more, which keeps every label."
            )
        return cls(folder, content["failures"], content["order"])
