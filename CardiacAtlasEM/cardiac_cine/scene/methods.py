"""Choose a method in Slicer, and install what it needs."""

import subprocess
from collections.abc import Mapping
from typing import TypeVar

import slicer.packaging
from slicer.i18n import tr as _

from cardiac_cine.errors import CineError

_Settings = TypeVar("_Settings")


def chosen_settings(method: str | _Settings, presets: Mapping[str, _Settings]) -> _Settings:
    """Give a preset by its name, or settings as they are."""
    if not isinstance(method, str):
        return method
    if method not in presets:
        raise CineError(f"There is no method {method}. Choose one of {', '.join(presets)}.")
    return presets[method]


def ensure_network(alternative: str) -> None:
    """Install onnxruntime at first use, with the user's consent."""
    try:
        slicer.packaging.pip_ensure("onnxruntime>=1.23", requester="Cardiac Cine")
    except (RuntimeError, subprocess.CalledProcessError) as error:
        message = _("The method learned needs onnxruntime, which was not installed. Try again, or choose {method}.")
        raise CineError(message.format(method=alternative)) from error
