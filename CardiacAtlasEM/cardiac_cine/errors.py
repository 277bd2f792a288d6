"""The one error type for what a user can mend."""


class CineError(Exception):
    """A refusal. The message names the cause and the remedy, and holds no patient identifier."""


def no_heart() -> CineError:
    """Give the refusal that every method shares."""
    return CineError(
        "No heart was found. The image must be a short-axis cine MR stack that shows the left ventricle, "
        "with its true voxel size. Check the series, the view and the spacing."
    )
