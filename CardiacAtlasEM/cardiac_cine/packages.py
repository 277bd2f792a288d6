"""The packages that Slicer does not bundle. Each is imported at first use, so that the rest works without it."""

import importlib
import sys
from typing import Any

from cardiac_cine.errors import CineError

REQUIREMENTS = ("onnxruntime>=1.23", "nibabel>=5.2", "pynrrd>=1.1", "Jinja2>=3.1")
_WINDOWS_REMEDY = (
    "The usual cause is a missing or old Microsoft Visual C++ runtime. Install the latest Visual C++ Redistributable "
    "(x64) from Microsoft, and start the program again."
)


class MissingPackageError(CineError):
    """A package is not installed. In Slicer, `scene.packages` catches this and offers to install it."""

    def __init__(self, package: str, purpose: str, alternative: str = "") -> None:
        remedy = f"Install it, or {alternative}." if alternative else "Install it."
        super().__init__(f"{purpose} needs {package}, which is not installed. {remedy}")
        self.package, self.purpose = package, purpose


def require(module: str, purpose: str, alternative: str = "") -> Any:
    """Import a module, or refuse: "`purpose` needs it, which is not installed. Install it, or `alternative`."."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingPackageError(module.partition(".")[0], purpose, alternative) from error
    except ImportError as error:  # its message holds paths
        remedy = _WINDOWS_REMEDY if sys.platform == "win32" else "Free some memory, or install it again."
        raise CineError(f"{purpose} needs {module}, which is installed but cannot be loaded. {remedy}") from error
