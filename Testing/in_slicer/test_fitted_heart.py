"""The fitted heart in the panel, and its time series as Slicer reads it."""

import numpy as np
import pytest
import slicer

import host
from cardiac_cine.cine import RAS_SIGNS, Cine, Geometry
from support import known_model as known

host.start()
from cardiac_cine.result import ExaminationResult, Provenance, Segmentation  # noqa: E402
from cardiac_cine.scene import images, nodes  # noqa: E402
from cardiac_cine.scene.adding import add_result  # noqa: E402
from cardiac_cine.scene.result import Result  # noqa: E402
from cardiac_cine.structures import VENTRICLES  # noqa: E402
from CardiacAtlasEM import CardiacAtlasEMLogic  # noqa: E402
from support.scene import numbers_in, paint, wait_until  # noqa: E402


@pytest.fixture
def result(ui):
    """The known heart at ED and ES, chosen in the panel."""
    labels, matrix = known.drawn()
    cine = Cine(np.float32(np.array([100, 900, 300, 800])[labels]), Geometry(matrix))
    found = Segmentation(cine.labelled(labels, VENTRICLES), provenance=Provenance("learned"), image=cine)
    sequence = add_result(ExaminationResult((found,)), "Ventricles", [(cine, images.add_cine(cine, "Known"))])
    ui.resultSelector.setCurrentNode(nodes.proxy_of(sequence))
    yield Result(sequence)
    ui.colourComboBox.currentIndex, ui.outlineCheckBox.checked = 0, False


def surface(result, value):
    return nodes.proxy_of(nodes.linked(result.sequence, f"Surface{value}"))


def in_heart(model):
    """A model's points towards the septum, the anterior wall and the apex."""
    return slicer.util.arrayFromModelPoints(model) * RAS_SIGNS @ known.AXES.T


@pytest.mark.afresh
def test_the_heart_follows_the_contours_and_then_an_edit_with_its_colours_and_outline(ui, result):
    def shown_ml():
        return float(numbers_in(ui.heartTable).get("EDV, ml", {"RV": "nan"})["RV"])

    wait_until(lambda: numbers_in(ui.numbersTable))
    assert (ui.heartLabel.text, numbers_in(ui.heartTable)) == ("Fitting...", {})
    ui.colourComboBox.currentIndex, ui.outlineCheckBox.checked = 2, True
    wait_until(lambda: shown_ml() > 0)
    before, display = shown_ml(), surface(result, 2).GetDisplayNode()
    assert before == pytest.approx(known.model_values()["model_rv_edv_ml"], 0.1)
    assert (display.GetScalarVisibility(), display.GetActiveScalarName()) == (True, "thickness_mm")
    outline = nodes.proxy_of(nodes.linked(result.sequence, "Outline"))
    assert [in_heart(model)[:, 0].max() for model in (surface(result, 3), outline)] == pytest.approx([66, 66], abs=3)
    ui.colourComboBox.currentIndex = 4  # longitudinal strain needs a long-axis view
    assert (display.GetScalarVisibility(), "do not give" in ui.heartLabel.text) == (False, True)

    result.browser.SetSelectedItemNumber(0)
    paint(result, "rv", np.arange(96) > 80, erase=True)  # from 56 mm on
    wait_until(lambda: not numbers_in(ui.heartTable))  # no number of the earlier contours stays on show
    wait_until(lambda: shown_ml() < before)
    assert [in_heart(model)[:, 0].max() for model in (surface(result, 3), outline)] == pytest.approx([56, 56], abs=3)
    ui.outlineCheckBox.checked = False
    assert not nodes.in_scene(outline)


def test_the_console_gives_the_heart_when_asked_and_slicer_opens_its_series_in_place(result, tmp_path):
    logic = CardiacAtlasEMLogic()
    assert "model_lv_mass_g" in logic.measure(result.sequence, heart=True).values
    assert "model_lv_mass_g" not in logic.measure(result.sequence).values
    logic.export(result.sequence, tmp_path, meshes=True)
    series = slicer.modules.sequences.logic().AddSequence(str(tmp_path / "meshes" / "heart.seq.mrb"))
    assert [series.GetNthIndexValue(number) for number in range(series.GetNumberOfDataNodes())] == ["0", "1"]
    for read, shown in zip(
        nodes.frames_of(series), nodes.frames_of(nodes.linked(result.sequence, "Surface1")), strict=True
    ):
        np.testing.assert_allclose(in_heart(read)[: len(in_heart(shown))], in_heart(shown), atol=1e-3)
        assert read.GetPolyData().GetPointData().HasArray("aha_segment")
