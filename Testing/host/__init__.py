"""A stand-in for desktop Slicer: the real MRML scene and module logics of `slicer-core`, under PySide6.

Only what the wheel lacks is stood in for, and the Qt layer is as strict as PythonQt. The product holds no branch
for any of this.
"""

from host.application import start

__all__ = ["start"]
