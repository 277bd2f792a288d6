"""How the user is told of trouble: an error refuses the work, and a warning goes with its result."""

from collections.abc import Iterable
from dataclasses import dataclass

OUT_OF_MEMORY = "The study does not fit in memory. Crop it to the heart."
_MOST_CHOICES_LISTED = 4
VIEW_NAMES = {
    "short-axis": "short-axis",
    "4ch": "four-chamber",
    "3ch": "three-chamber",
    "2ch": "two-chamber",
    "unknown": "single-slice",
}


@dataclass(frozen=True)
class QualityWarning:
    """A reason to check a result. Harmless facts about the input are notes, which are plain text.

    Attributes
    ----------
    code
        The kind of warning, for programs, such as `open_wall`. docs/measurements.md lists them.
    frame, slice
        Where to look, if anywhere in particular. Both count from 0.
    view
        "4ch", "3ch" or "2ch" where the warning is about a long-axis view, whose frames are then meant.
    """

    code: str
    message: str
    frame: int | None = None
    slice: int | None = None
    view: str | None = None

    def __str__(self) -> str:
        places = [f"{name} {at}" for name, at in (("frame", self.frame), ("slice", self.slice)) if at is not None]
        if self.view:
            places = [f"the {VIEW_NAMES[self.view]} view", *([] if self.frame is None else [f"frame {self.frame}"])]
        return f"{self.message} Look at {', '.join(places)}." if places else self.message


def listed(noun: str, numbers: Iterable[int]) -> str:
    """Give "slice 4", or "slices 4, 5", for a message."""
    texts = list(map(str, numbers))
    return f"{noun}{'s' if len(texts) > 1 else ''} {', '.join(texts)}"


class CineError(Exception):
    """A refusal. The message names the cause and the remedy, and holds no patient identifier."""


class AmbiguousStudyError(CineError):
    """A question for the user. `choices` describes each stack, by the name that picks it."""

    def __init__(self, cause: str, choices: dict[str, str]) -> None:
        lines = "".join(f"\n  {name}: {text}" for name, text in list(choices.items())[:_MOST_CHOICES_LISTED])
        if len(choices) > _MOST_CHOICES_LISTED:
            lines += f"\n  and {len(choices) - _MOST_CHOICES_LISTED} more, which `--series list` shows"
        super().__init__(f"{cause} Choose with --series:{lines}")
        self.cause, self.choices = cause, choices


def no_heart() -> CineError:
    """Give the refusal that every method shares."""
    return CineError(
        "No heart was found. The image must be a short-axis cine MR stack that shows the left ventricle, "
        "with its true voxel size. Check the series, the view and the spacing, and that no fold-over hides the heart."
    )


def no_view(notes: Iterable[str]) -> CineError:
    """Give the refusal of single slices in which no view was found. `notes` say why."""
    return CineError(" ".join([*notes, "Give a short-axis stack, or name the view of one slice (--view)."]))
