"""People correct ED and ES and leave the other frames. Their corrections must reach the numbers."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from atlas_em.command import main
from cardiac_cine.measuring.curves import size_curve
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LA, LV, VENTRICLES
from cardiac_cine.writing.view_record import ViewRecord, reconciled
from support.cohorts import edit_labels

PLANE = np.ones((1, 3, 3))


def widen(frame, pixels=1):
    frame[ndimage.binary_dilation(frame == LV, PLANE, pixels)] = LV


def narrow(frame, pixels=1):
    frame[(frame == LV) & ~ndimage.binary_erosion(frame == LV, PLANE, pixels)] = 2


def after(before, *changes):
    """Give a result as it is read back once each (change, frame) has been made."""
    voxels = before.labels.voxels.copy()
    for change, frame in changes:
        change(voxels[frame])
    record = ViewRecord.from_json(json.loads(json.dumps(ViewRecord.of(before).to_json())))
    return reconciled(record, replace(before.labels, voxels=voxels))


@pytest.fixture
def found(sample):
    return Segmentation(replace(sample[1], label_set=VENTRICLES))


def test_a_wider_es_and_a_narrower_ed_stay_es_and_ed(found):
    ed, es = found.phases
    edited = after(found, (widen, es), (narrow, ed))
    assert set(Segmentation(edited.labels).phases).isdisjoint({ed, es})
    assert edited.phases == after(edited, (narrow, es + 5)).phases == (ed, es)
    assert replace(edited, chosen_frames=(None, es + 1)).phases == (ed, es + 1)


def test_es_stays_within_a_run_of_corrected_frames(found):
    es = found.phases[1]
    run = [es - 1, es, es + 1]
    edited = after(found, *((widen, frame) for frame in run))
    assert Segmentation(edited.labels).phases[1] not in run
    assert edited.phases[1] == es


def test_a_large_correction_of_es_leaves_the_wall_of_the_other_frames(found):
    es = found.phases[1]
    edited = after(found, (lambda frame: widen(frame, 4), es))
    walls = [np.delete(size_curve(one, "myocardium"), es) for one in (edited, found)]
    assert edited.phases[1] == es
    assert walls[0] == pytest.approx(walls[1], rel=0.15)


def test_another_corrected_frame_may_become_es(found):
    es = found.phases[1]
    assert after(found, (widen, es), (narrow, es + 1)).phases[1] == es + 1
    assert after(found, (narrow, es + 1)).phases[1] == es + 1


def test_a_frame_that_was_es_only_by_a_fault_is_not_kept(found):
    es, voxels = found.phases[1], found.labels.voxels.copy()
    narrow(voxels[es - 3], 8)
    faulty = Segmentation(replace(found.labels, voxels=voxels))
    assert faulty.phases[1] == es - 3
    assert reconciled(ViewRecord.of(faulty), found.labels).phases[1] == es


def test_a_corrected_es_reaches_a_folders_numbers_and_stays_there(tmp_path):
    def numbers():
        return json.loads((tmp_path / "measurements.json").read_text())

    assert main(["segment", "--sample", "-o", str(tmp_path)]) == 0
    before = numbers()
    voxels = edit_labels(tmp_path / "labels.nii.gz", lambda voxels: widen(voxels[before["es_frame"]]))
    volumes = (voxels == LV).sum((1, 2, 3))
    for _ in range(2):
        assert main(["measure", str(tmp_path), "-o", str(tmp_path), "--overwrite"]) == 0
        expected = 100 * (1 - volumes[before["es_frame"]] / volumes[before["ed_frame"]])
        assert numbers()["lv_ef_percent"] == pytest.approx(expected, abs=0.01)
        assert any("ES stays on frame" in note for note in numbers()["notes"])


def test_an_atrium_that_is_drawn_smaller_at_es_has_a_smaller_maximum(tmp_path):
    def measured():
        assert main(["measure", str(tmp_path), "-o", str(tmp_path), "--overwrite"]) == 0
        return json.loads((tmp_path / "measurements.json").read_text())

    def shrink(voxels):
        es = voxels[(voxels == LV).sum((1, 2, 3)).argmin()]
        es[(es == LA) & ndimage.binary_dilation(es == 0, PLANE, 2)] = 0

    assert main(["segment", "--sample", "-o", str(tmp_path)]) == 0
    before = measured()
    edit_labels(tmp_path / "labels-4ch.nii.gz", shrink)
    found = measured()
    assert 0.7 < found["la_max_ml"] / before["la_max_ml"] < 0.9
    assert found["la_min_ml"] == pytest.approx(before["la_min_ml"], rel=0.02)
    assert any("LA's maximum stays on frame" in note for note in found["notes"])
