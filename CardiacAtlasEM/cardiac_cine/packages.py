"""The packages that Slicer does not bundle. Each is imported at first use, so that the rest works without it."""

import importlib
from typing import Any

from cardiac_cine.errors import CineError

REQUIREMENTS = ("onnxruntime>=1.23", "nibabel>=5.2", "pynrrd>=1.1", "matplotlib>=3.9", "Jinja2>=3.1")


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
        raise CineError(
            f"{purpose} needs {module}, which is installed but cannot be loaded. Free some memory, or install it again."
        ) from error
