"""What is known of a node and must not be saved with it, because it can name a patient: its files and folders.

It is forgotten when the node leaves the scene, which also closes any zip that its images were read from.
"""

from functools import cache
from typing import Any

import slicer
import vtk

from cardiac_cine.scene.nodes import Node

_known: dict[str, dict[str, Any]] = {}
"""By node ID, and then by name."""


def remember(node: Node, name: str, value: object) -> None:
    """Keep a value for as long as a node is in the scene."""
    _watch_scene()
    _known.setdefault(node.GetID(), {})[name] = value


def recall(node: Node, name: str) -> Any:
    """Give what `remember` kept, or None."""
    return _known.get(node.GetID(), {}).get(name)


@cache
def _watch_scene() -> None:
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAboutToBeRemovedEvent, _forget)


@vtk.calldata_type(vtk.VTK_OBJECT)
def _forget(scene: Any, event: str, node: Node) -> None:
    _known.pop(node.GetID(), None)
