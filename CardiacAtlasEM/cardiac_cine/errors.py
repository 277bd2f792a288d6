"""The one error type for what a user can mend."""


class CineError(Exception):
    """A refusal. The message names the cause and the remedy, and holds no patient identifier."""


class AmbiguousStudyError(CineError):
    """A question for the user. `choices` describes each stack, by the name that picks it."""

    def __init__(self, cause: str, choices: dict[str, str]) -> None:
        listed = "".join(f"\n  {name}: {text}" for name, text in choices.items())
        super().__init__(f"{cause} Choose with --series:{listed}")
        self.cause, self.choices = cause, choices


def no_heart() -> CineError:
    """Give the refusal that every method shares."""
    return CineError(
        "No heart was found. The image must be a short-axis cine MR stack that shows the left ventricle, "
        "with its true voxel size. Check the series, the view and the spacing."
    )
