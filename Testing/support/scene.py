"""What a user does in Slicer, for tests and benchmarks. The host must have been started."""

import time

import numpy as np
import slicer

from cardiac_cine.scene import images, nodes
from cardiac_cine.scene.result import Result


def click(*buttons):
    for button in buttons:
        assert button.enabled, button.name
        button.click()


def paint(result, key, where, erase=False):
    """Paint or erase (slice, row, column) voxels on the frame on show, through Segment Editor's own logic."""
    proxy, volume = nodes.proxy_of(result.sequence), nodes.proxy_of(result.image)
    brush = slicer.vtkSlicerSegmentationsModuleLogic.CreateOrientedImageDataFromVolumeNode(volume)
    brush.UnRegister(None)
    brush.AllocateScalars(3, 1)
    images.voxels_of(brush)[..., 0] = np.zeros(result.cine.voxels.shape[1:], bool) | where
    editor, settings = slicer.vtkSlicerSegmentEditorLogic(), nodes.add_node("vtkMRMLSegmentEditorNode", "editor")
    editor.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    editor.SetMRMLScene(slicer.mrmlScene)
    editor.SetSegmentEditorNode(settings)
    editor.SetSegmentationNode(proxy)
    editor.SetSourceVolumeNode(volume)
    editor.SetCurrentSegmentID(key)
    mode = editor.ModificationModeRemove if erase else editor.ModificationModeAdd
    editor.ModifySegmentByLabelmap(proxy, key, brush, mode, brush.GetExtent(), False, False)
    editor.SetMRMLScene(None)
    slicer.mrmlScene.RemoveNode(settings)


def wait_until(condition):
    """Let timers fire."""
    for _ in range(500):
        slicer.app.processEvents()
        if condition():
            return
        time.sleep(0.02)
    raise AssertionError("the condition never came true")


def save_and_reopen(path):
    scene = slicer.mrmlScene
    assert scene.WriteToMRB(str(path))
    scene.Clear()
    assert scene.ReadFromMRB(str(path), True)


def node_ids():
    return {node.GetID() for node in nodes.nodes_of("vtkMRMLNode")}


def numbers_in(table):
    """A table widget's cells, by the name in each row and then by its heading."""
    found, heading = {}, ["", "", ""]
    for row in range(table.rowCount):
        texts = [item.text() if (item := table.item(row, column)) else "" for column in range(3)]
        if texts[0]:
            found[texts[0]] = dict(zip(heading[1:], texts[1:], strict=True)) if texts[2] or heading[1] else texts[1]
        else:
            heading = texts
    return found


def result_in(ui):
    return Result(ui.resultSelector.currentNode())
