"""What a study, a cohort and a Logic need to know of a segmentation method."""

from collections.abc import Mapping
from typing import Protocol

from cardiac_cine.cine import Examination
from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress
from cardiac_cine.result import ExaminationResult
from cardiac_cine.writing.origin import short_digest


class Method(Protocol):
    """Settings and model files, ready to segment any examination. It is pickled on its way to a cohort's workers."""

    def __call__(self, examination: Examination, progress: Progress) -> ExaminationResult:
        """Segment an examination."""

    def fingerprint(self) -> str:
        """Give text that changes with the settings or the models. Refuse a missing file or package."""


def batch_fingerprint(method: Method, view: str | None) -> str:
    """Give the digest by which a batch knows its own results. `view` is what the user said that lone slices show."""
    return short_digest((method.fingerprint() + (view or "")).encode())


def chosen_settings[Settings](method: str | Settings, presets: Mapping[str, Settings]) -> Settings:
    """Give a preset by its name, or settings as they are."""
    if not isinstance(method, str):
        return method
    if method not in presets:
        raise CineError(f"There is no method {method}. Choose one of {', '.join(presets)}.")
    return presets[method]
