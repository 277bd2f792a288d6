"""Whatever happens to a cohort, view by view, no edit is lost and the table is that of the labels."""

import json
import os
import shutil
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from atlas_em.command import main
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import measure
from cardiac_cine.reading import read_labels
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.structures import LA, LV, VENTRICLES
from cardiac_cine.workflow import batch
from cardiac_cine.workflow.naming import studies_in
from cardiac_cine.workflow.stored import read_result
from cardiac_cine.workflow.study import Job
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.file_names import labels_name
from cardiac_cine.writing.record import Record
from cardiac_cine.writing.results import Permission
from support import dicom
from support.cohorts import RELEASE, contents, edit_labels, released_study, table
from support.examinations import FOUR, STACK, THREE, TWO, Truth, acquire, true_labels

VIEWS = (STACK, FOUR, THREE, TWO)
FRAMES = 7
"""The fewest in which the reader sees every view beat. Most of the time here goes on reading."""
pytestmark = pytest.mark.usefixtures("in_this_process")


class Killed(BaseException):
    pass


@contextmanager
def killed_after(changes):
    """Stop for good after so many changes to the folders, with no chance to tidy up."""
    done = count()

    def counted(change):
        def run(*arguments, **options):
            if next(done) >= changes:
                raise Killed
            return change(*arguments, **options)

        return run

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for owner, name in ((Path, "replace"), (Path, "rename"), (Path, "unlink"), (shutil, "rmtree")):
            patch.setattr(owner, name, counted(getattr(owner, name)))
        yield


class Cohort:
    """A folder of studies and its results, together with what must be true of them."""

    def __init__(self, folder, names):
        self.studies, self.results, self._numbers = folder / "studies", folder / "results", count(1)
        self.images, self.edits = {name: {} for name in names}, {name: {} for name in names}
        for name in names:
            for view in VIEWS:
                self.acquire(name, view)

    def acquire(self, name, view):
        self.images[name][view] = number = next(self._numbers)
        acquire(self.studies / name, view, number, FRAMES)
        for path in (self.studies / name / view).iterdir():  # as if time had passed
            os.utime(path, (number * 100,) * 2)

    def remove_cine(self, name, view):
        del self.images[name][view]
        shutil.rmtree(self.studies / name / view)

    def rename(self, name, new, *, copy):
        (self.studies / name).rename(self.studies / new)
        for path in (self.studies / new).rglob("*") if copy else ():
            os.utime(path, (next(self._numbers) * 100,) * 2)
        self.images[new], self.edits[new] = self.images.pop(name), self.edits.pop(name)

    def file(self, name, view):
        return self.results / name / labels_name(view)

    def edit(self, name, view):
        def erase_a_row(voxels):
            chamber = voxels == (LV if view is STACK else LA)
            row = np.flatnonzero(chamber.any((0, 1, 3)))[-1]
            voxels[:, :, row][chamber[:, :, row]] = 0

        edit_labels(self.file(name, view), erase_a_row)
        self.edits[name][view] = self.file(name, view).read_bytes(), self.images[name][view]

    def run(self, *, overwrite=False, method=None):
        permission = Permission(overwrite, update=not overwrite)
        job = Job(method or Truth(), VENTRICLES, Exports(preview=True), permission, fingerprint="truth")
        return batch.run_batch(studies_in(self.studies, self.results), self.results, job)

    def check_edits(self):
        held = set(contents(self.results).values())
        assert all(content in held for edits in self.edits.values() for content, _ in edits.values())

    def check_table(self):
        rows = table(self.results / "cohort.csv")
        assert set(rows) == set(self.images)
        for name, row in rows.items():
            images, edits = self.images[name], self.edits[name]
            if any(images.get(view) != number for view, (_, number) in edits.items()):
                assert "made from other images" in row["error"]
                continue
            assert (row["error"], row["edited"]) == ("", "TRUE" if edits else "FALSE")
            for view in VIEWS:
                assert self.file(name, view).exists() == (view in images)
                if view in edits:
                    assert self.file(name, view).read_bytes() == edits[view][0]
                elif view in images:
                    found, truth = read_labels(self.file(name, view)).voxels, true_labels(view, images[view], FRAMES)
                    assert np.count_nonzero((found == LV) != (truth == LV)) < 0.01 * np.count_nonzero(truth == LV)
            folder = self.results / name
            fresh = measure(read_result(folder, Record.of(folder), None)[0]).values
            for key in ("lv_edv_ml", "lv_ef_percent", "la_max_ml", "lv_biplane_edv_ml", "mapse_mm"):
                assert float(row.get(key) or "nan") == pytest.approx(fresh.get(key, np.nan), abs=0.01, nan_ok=True)
            cavities = (read_labels(self.file(name, STACK)).voxels == LV).sum((1, 2, 3))
            assert float(row["lv_edv_ml"]) == pytest.approx(cavities[int(row["ed_frame"])] * 3 * 3 * 9 / 1000, abs=0.01)


@pytest.fixture
def one(tmp_path):
    cohort = Cohort(tmp_path, ["a"])
    cohort.run()
    return cohort


@pytest.mark.parametrize("seed", range(3))
def test_any_history(tmp_path, seed):
    random, cohort, names = np.random.default_rng(seed), Cohort(tmp_path, ["a", "b"]), map("s{}".format, count())
    cohort.run()
    for _ in range(7):
        # A user edits what they have opened, so a result that is up to date.
        for name, row in table(cohort.results / "cohort.csv").items():
            if not row["error"] and random.random() < 0.3:
                cohort.edit(name, random.choice(np.array([*cohort.images[name]], object)))
        for name in [name for name, row in table(cohort.results / "cohort.csv").items() if not row["error"]]:
            if random.random() < 0.25:
                cohort.rename(name, next(names), copy=random.random() < 0.5)
        for action in random.choice(["delete", "acquire", "remove"], random.integers(3)):
            name, view = str(random.choice(sorted(cohort.images))), VIEWS[random.integers(len(VIEWS))]
            is_filed = (cohort.results / name).exists()  # new images under a new name would be another study
            if action == "delete" and is_filed:
                others = ["hinges.json", "measurements.json", "volumes.csv", "preview.webp"]
                file = str(random.choice([labels_name(view), labels_name(view), *others]))
                (cohort.results / name / file).unlink(missing_ok=True)
                cohort.edits[name] = {v: edit for v, edit in cohort.edits[name].items() if labels_name(v) != file}
            elif action == "acquire" and is_filed:
                cohort.acquire(name, view)
            elif action == "remove" and view is not STACK and view in cohort.images[name]:
                cohort.remove_cine(name, view)
        overwrite = random.random() < 0.3
        with killed_after(random.integers(30)), suppress(CineError):
            cohort.run(overwrite=overwrite)
        cohort.check_edits()
        try:
            cohort.run(overwrite=overwrite)
        except CineError as refusal:
            assert "images have changed" in str(refusal)  # noqa: PT017
            cohort.run(overwrite=True)
        cohort.check_edits()
        cohort.check_table()
        assert not list(cohort.results.rglob(".*"))


def following_the_long_axis(examination, progress):
    """A method whose stack loses as many slices as the number of its four-chamber image tells."""
    found = Truth()(examination, progress)
    stack, *others = found.views
    voxels = stack.labels.voxels.copy()
    voxels[:, : sum(int(view.image.voxels.flat[0]) % 2 + 2 for view in others if view.view is FOUR)] = 0
    return replace(found, views=(replace(stack, labels=replace(stack.labels, voxels=voxels)), *others))


def test_a_stack_follows_a_changed_long_axis_unless_it_was_edited(tmp_path):
    cohort = Cohort(tmp_path, ["a"])

    def first_slice():
        cohort.run(method=following_the_long_axis)
        return read_labels(cohort.file("a", STACK)).voxels.any((0, 2, 3)).argmax()

    assert first_slice() == 2
    folder = str(cohort.results / "a")
    assert main(["measure", folder, "-o", folder, "--es-frame", "3", "--overwrite"]) == 0
    cohort.edit("a", TWO)
    cohort.acquire("a", FOUR)
    assert first_slice() == 3
    assert Record.of(cohort.results / "a").choices == {"es_frame": 3}
    cohort.remove_cine("a", FOUR)
    assert first_slice() < 2
    cohort.edit("a", STACK)
    cohort.acquire("a", FOUR)
    assert first_slice() < 2
    cohort.check_edits()


def test_a_kill_at_any_moment_makes_no_edit_and_loses_none(one):
    one.edit("a", TWO)
    for changes in range(22):
        one.acquire("a", STACK), one.acquire("a", FOUR)
        with killed_after(changes):
            one.run(overwrite=True)
        one.run(overwrite=True)
        one.check_table()
        assert [
            view.edited for view in read_result(one.results / "a", Record.of(one.results / "a"), None)[0].views
        ] == [False, False, False, True]


def test_a_replaced_or_added_cine_is_segmented_beside_an_edited_stack(one):
    one.edit("a", STACK)
    for change in (lambda: one.remove_cine("a", TWO), lambda: one.acquire("a", FOUR), lambda: one.acquire("a", TWO)):
        change()
        one.run()
        one.check_table()


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_missing_label_file_is_no_edit(one, overwrite):
    before = contents(one.results)
    for name in ("labels.nii.gz", "labels-2ch.nii.gz", "hinges.json"):
        (one.results / "a" / name).unlink()
        one.run(overwrite=overwrite)
        assert contents(one.results) == before


def test_a_moved_hinge_stays_when_another_view_is_made_again(one):
    path = one.results / "a" / "hinges.json"
    hinges = json.loads(path.read_text())
    hinges["4ch"]["mitral_septal"][3] = hinges["4ch"]["mitral_septal"][0]
    path.write_text(json.dumps(hinges))
    one.acquire("a", TWO)
    one.run(overwrite=True)
    after = json.loads(path.read_text())
    assert (after["4ch"] == hinges["4ch"], after["2ch"] == hinges["2ch"]) == (True, False)
    assert table(one.results / "cohort.csv")["a"]["edited"] == "TRUE"


def test_a_study_that_was_renamed_and_copied_keeps_its_edit(one):
    one.edit("a", STACK)
    one.rename("a", "z", copy=True)
    one.run()
    one.check_table()


def test_an_edited_result_of_0_1_0_gains_its_atria(sample, command, tmp_path):
    for number, cine in enumerate((released_study(sample[0]), synthetic_long_axis(FOUR)[0]), 1):
        dicom.save(dicom.images(cine, number), tmp_path / "studies" / "a" / str(number))
    labels = shutil.copytree(RELEASE, tmp_path / "results" / "a") / "labels.nii.gz"
    edit_labels(labels, lambda voxels: voxels[:, 5].put(np.flatnonzero(voxels[:, 5] == LV)[0], 0))
    edited = labels.read_bytes()
    assert command(main, "batch", tmp_path / "studies", "-o", tmp_path / "results")[0] == 0
    row = table(tmp_path / "results" / "cohort.csv")["a"]
    assert (row["edited"], float(row["la_max_ml"]) > 0, labels.read_bytes()) == ("TRUE", True, edited)


def test_a_second_batch_on_one_folder_says_so(one, command):
    def second_batch(fraction, step):
        refusals.append(command(main, "batch", one.studies, "-o", one.results)[2])

    refusals = []
    job = Job(Truth(), VENTRICLES, permission=Permission(update=True), fingerprint="truth")
    batch.run_batch(studies_in(one.studies, one.results), one.results, job, progress=second_batch)
    assert refusals
    assert all("Another batch is running" in refusal for refusal in refusals)
