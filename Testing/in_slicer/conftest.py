import gc

import pytest
import slicer

import host
from host.pythonqt import slot_errors, unwrap


@pytest.fixture
def desk():
    """An empty Slicer scene. The test fails if a slot raised, or if it leaves an error dialog unread."""
    started = host.start()
    slicer.mrmlScene.Clear()
    yield started
    for name in started.modules:
        slicer.util.getModuleWidget(name).exit()
    left = [*slot_errors, *started.errors, *started.answers]
    for log in (slot_errors, started.errors, started.answers, started.opened):
        log.clear()
    slicer.mrmlScene.Clear()
    gc.collect()
    gc.freeze()  # what is left are the libraries that the test imported, which the next search can pass over
    assert not left
    assert not unwrap(slicer.app).render_pauses


@pytest.fixture
def ui(desk):
    """The controls of CardiacAtlasEM's panel, on show."""
    widget = slicer.util.getModuleWidget("CardiacAtlasEM")
    widget.enter()
    return widget.ui


@pytest.fixture
def result(ui):
    """The sample, segmented in that panel."""
    from support.scene import click, result_in

    click(ui.sampleButton, ui.applyButton)
    return result_in(ui)
