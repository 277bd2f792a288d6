"""Small helpers for MRML nodes."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import slicer

from cardiac_cine.cine import Array
from cardiac_cine.scene import tree

Node = Any
_PREFIX = "CardiacCine."


def add_node(kind: str, name: str) -> Node:
    """Add a node with a name that no other has."""
    return slicer.mrmlScene.AddNewNodeByClass(kind, slicer.mrmlScene.GenerateUniqueName(name))


def nodes_of(kind: str) -> list[Node]:
    """List the scene's nodes of a class."""
    return list(slicer.util.getNodesByClass(kind))


def in_scene(node: Node) -> bool:
    """Tell whether a node is still in the scene."""
    return node is not None and bool(slicer.mrmlScene.IsNodePresent(node))


def store(node: Node, name: str, value: object) -> None:
    """Keep a JSON value in a node, where it is saved with the scene."""
    node.SetAttribute(_PREFIX + name, json.dumps(value))


def stored(node: Node, name: str) -> Any:
    """Give what `store` kept, or None."""
    return json.loads(node.GetAttribute(_PREFIX + name) or "null")


def link(node: Node, role: str, other: Node) -> None:
    """Refer from one node to another, or to None."""
    node.SetNodeReferenceID(_PREFIX + role, other.GetID() if other else None)


def linked(node: Node, role: str) -> Node:
    """Give the node that `link` referred to, or None."""
    return node.GetNodeReference(_PREFIX + role)


def all_linked(node: Node, start: str = "") -> list[Node]:
    """List the nodes that `link` referred to under any role that starts with this text."""
    roles = map(node.GetNthNodeReferenceRole, range(node.GetNumberOfNodeReferenceRoles()))
    return [other for role in roles if role.startswith(_PREFIX + start) and (other := node.GetNodeReference(role))]


def companion(owner: Node, role: str, kind: str, name: str) -> Node:
    """Give the node that plays a role for another, and make it if there is none."""
    if linked(owner, role) is None:
        link(owner, role, node := add_node(kind, name))
        if owner.IsA("vtkMRMLSequenceNode"):
            tree.put_beside([node], proxy_of(owner))
    return linked(owner, role)


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """Remove the nodes that the block added, if it raises. It must not process events, or a user's would go too."""
    before = {node.GetID() for node in nodes_of("vtkMRMLNode")}
    try:
        yield
    except BaseException:
        for node in nodes_of("vtkMRMLNode"):
            if node.GetID() not in before and in_scene(node):
                slicer.mrmlScene.RemoveNode(node)
        tree.remove_empty_studies()
        raise


@contextmanager
def updating_once() -> Iterator[None]:
    """Have each browser refresh its proxies after the block, and not at each change to one of its sequences.

    The block must not change a proxy's content, which would be lost, nor process events.
    """
    with ExitStack() as stack:
        for browser in nodes_of("vtkMRMLSequenceBrowserNode"):
            stack.enter_context(slicer.util.NodeModify(browser))
        yield


def vtk_matrix(matrix: Array) -> Any:
    """Return a (3, 3) or (4, 4) array as a VTK matrix."""
    return slicer.util.vtkMatrixFromArray(matrix)


def frames_of(sequence: Node) -> list[Node]:
    """List a sequence's data nodes."""
    return [sequence.GetNthDataNode(number) for number in range(sequence.GetNumberOfDataNodes())]


def browser_of(sequence: Node) -> Node:
    """Give the first browser that plays a sequence, or None."""
    return slicer.modules.sequences.logic().GetFirstBrowserNodeForSequenceNode(sequence)


def sequence_behind(node: Node) -> Node:
    """Give a sequence itself, the sequence of a proxy, or None for any other node and for None."""
    if node is None or node.IsA("vtkMRMLSequenceNode"):
        return node
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(node)
    return browser.GetSequenceNode(node) if browser else None


def proxy_of(sequence: Node) -> Node:
    """Give the node that shows a sequence's current frame, or None."""
    browser = browser_of(sequence)
    return browser.GetProxyNode(sequence) if browser else None


def update_proxies(browser: Node) -> None:
    """Have a browser's proxies show what its sequences now hold."""
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)


def sequences_of(browser: Node) -> list[Node]:
    """List the sequences that a browser plays."""
    return [sequence for sequence in nodes_of("vtkMRMLSequenceNode") if browser_of(sequence) is browser]


def remove_sequences(sequences: list[Node]) -> None:
    """Remove sequences with their proxies, and with the tables, plots and models that were made for them."""
    proxies = list(filter(None, map(proxy_of, sequences)))
    made = [
        n
        for one in sequences
        for n in all_linked(one)
        if not n.IsA("vtkMRMLSequenceNode") and not n.IsA("vtkMRMLTransformNode")
    ]
    shown = [node for node in (*proxies, *made) if node.IsA("vtkMRMLDisplayableNode")]
    displays = [node.GetNthDisplayNode(n) for node in shown for n in range(node.GetNumberOfDisplayNodes())]
    storage = [node.GetStorageNode() for node in (*proxies, *sequences)]
    browsers = [b for one in sequences if (b := browser_of(one)) and b.GetMasterSequenceNode() is one]
    for sequence in sequences:  # or its browser would make it a new proxy
        if (browser := browser_of(sequence)) and browser not in browsers:
            browser.RemoveSynchronizedSequenceNode(sequence.GetID())
    for node in (*browsers, *proxies, *displays, *made, *sequences, *storage):
        if in_scene(node):
            slicer.mrmlScene.RemoveNode(node)
    if browsers:
        tree.remove_empty_studies()


def play(sequence: Node) -> Node:
    """Give a sequence's browser, and make one if it has none."""
    if browser_of(sequence) is None:
        browser = add_node("vtkMRMLSequenceBrowserNode", f"{sequence.GetName()} browser")
        browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
        browser.SetPlaybackRateFps(sequence.GetNumberOfDataNodes())
        update_proxies(browser)
    return browser_of(sequence)


def add_sequence(
    name: str, frames: Iterable[tuple[str, Node]], index_name: str, unit: str, index_type: int | None = None
) -> Node:
    """Add a sequence of copies of some nodes, each at its index value. The scene sees it only once it is full."""
    sequence = slicer.vtkMRMLSequenceNode()
    sequence.SetName(slicer.mrmlScene.GenerateUniqueName(name))
    sequence.SetIndexName(index_name)
    sequence.SetIndexUnit(unit)
    sequence.SetIndexType(sequence.NumericIndex if index_type is None else index_type)
    for value, frame in frames:
        sequence.SetDataNodeAtValue(frame, value)
    return slicer.mrmlScene.AddNode(sequence)


def add_alongside(image: Node, name: str, frames: Iterable[Node], *, editable: bool = False) -> Node:
    """Add a sequence with an image sequence's index values, in its browser and under its transform."""
    browser = play(image)
    values = map(image.GetNthIndexValue, range(image.GetNumberOfDataNodes()))
    sequence = add_sequence(
        name, zip(values, frames, strict=False), image.GetIndexName(), image.GetIndexUnit(), image.GetIndexType()
    )
    browser.AddSynchronizedSequenceNodeID(sequence.GetID())
    if editable:  # without this, edits vanish at the next frame; and turning it off again erases the current one
        browser.SetSaveChanges(sequence, True)
    update_proxies(browser)
    proxy = browser.GetProxyNode(sequence)
    proxy.SetName(sequence.GetName())
    proxy.SetAndObserveTransformNodeID(browser.GetProxyNode(image).GetTransformNodeID())
    tree.put_beside([proxy], browser.GetProxyNode(image))
    return sequence
