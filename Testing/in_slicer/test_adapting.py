"""Adapt to a cohort's corrections, through the real panel."""

import slicer

import host
from support.cohorts import edit_labels, give_verdict, table, widen_cavity_at_es

host.start()

from support.scene import click  # noqa: E402


def test_the_button_learns_and_redoes_only_the_unreviewed_studies(ui, desk, uncorrected, tmp_path):
    _, results, names = uncorrected
    file, before = tmp_path / "centre.npz", table(results / "cohort.csv")
    desk.answers += [str(results), str(file)]
    click(ui.cohortButton, ui.adaptButton)
    assert "Too few" in desk.errors.pop()

    slicer.mrmlScene.Clear()
    for name in names[:5]:
        edit_labels(results / name / "labels.nii.gz", widen_cavity_at_es)
    give_verdict(results / names[5], "accepted")
    reviewed = [(results / name / "labels.nii.gz").read_bytes() for name in names[:6]]
    desk.answers += [str(results), str(file), True]
    click(ui.cohortButton, ui.adaptButton)
    rows = table(results / "cohort.csv")
    assert [(results / name / "labels.nii.gz").read_bytes() for name in names[:6]] == reviewed
    assert [name for name in names if rows[name]["model"].startswith(file.name)] == names[6:]
    assert float(rows[names[6]]["lv_ef_percent"]) < float(before[names[6]]["lv_ef_percent"]) - 4
    assert (ui.modelPath.currentPath, ui.acceptButton.enabled) == (str(file), True)
    assert not slicer.util.getModuleWidget("EpicardialLevelSet").ui.adaptButton.visible
