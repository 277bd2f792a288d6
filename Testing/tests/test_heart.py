"""The template, and its fit to a heart whose motion is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from cardiac_cine.cine import Geometry, View
from cardiac_cine.errors import CineError
from cardiac_cine.heart.caps import domed
from cardiac_cine.heart.evidence import NO_HOLD, Part, Points
from cardiac_cine.heart.fit import can_fit, fit_heart
from cardiac_cine.heart.learning import as_result, learn_template
from cardiac_cine.heart.solid import solid
from cardiac_cine.heart.spline import spline
from cardiac_cine.heart.template import Template
from cardiac_cine.heart.topology import LV_ENDOCARDIUM, LV_EPICARDIUM, RV_ENDOCARDIUM, SURFACES, topology
from cardiac_cine.labels.hinges import Hinges
from cardiac_cine.measuring import measure
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.structures import LV, MYOCARDIUM, RV
from cardiac_cine.workflow.dataset import Subject
from support.heart_scores import contour_distances, crossing_pairs, faults_of
from support.moving_heart import MovingHeart, errors_of

NORMAL = MovingHeart()


@cache
def film():
    return NORMAL.examination(frames=15)


@cache
def fitted_film():
    return fit_heart(film()[0])


@cache
def pair(truth=NORMAL):
    """A stack alone, at ED and ES."""
    return truth.examination(frames=2, views=(), images=False, shift_mm=truth.size)


def relabelled(result, voxels, **changes):
    return replace(result, views=(Segmentation(replace(result.labels, voxels=voxels, **changes)), *result.views[1:]))


def unsupported(heart):
    return {name for name, value in vars(heart.support).items() if not np.all(value)}


def mean_heart():
    return spline().vertices(Template.load().mean)


@pytest.mark.parametrize("name", SURFACES)
def test_each_surface_is_a_closed_sphere_that_faces_outwards(name):
    surface = topology().surfaces[name]
    edges = np.c_[surface.triangles.ravel(), np.roll(surface.triangles, 1, 1).ravel()]
    assert len(np.unique(edges, axis=0)) == len(edges)
    assert np.array_equal(np.unique(edges, axis=0), np.unique(edges[:, ::-1], axis=0))
    assert len(np.unique(edges)) - len(edges) / 2 + len(surface.triangles) == 2
    assert 100 < surface.volume_ml(mean_heart()) < 300


def test_the_cells_fill_the_wall():
    vertices, mesh = mean_heart(), topology()
    corners = vertices[mesh.wall_cells[:, [[0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5]]]]
    cells_ml = np.linalg.det(corners[..., 1:, :] - corners[..., :1, :]).sum() / 6000
    inner, outer = (mesh.surfaces[name].volume_ml(vertices) for name in (LV_ENDOCARDIUM, LV_EPICARDIUM))
    assert cells_ml == pytest.approx(outer - inner, rel=0.002)


def test_all_views_give_the_volumes_the_shifts_and_the_motion():
    heart = fitted_film()
    volumes, shifts, points = errors_of(heart, NORMAL, *film())
    assert np.abs(volumes).max() < 0.03
    assert shifts.max() < 1 < np.mean([np.linalg.norm(one.mm) for one in heart.shifts])
    assert points.mean(1).max() < 2
    assert not unsupported(heart)


def test_the_heart_is_solid_and_its_wall_keeps_its_volume():
    heart = fitted_film()
    wall = heart.volumes_ml(LV_EPICARDIUM) - heart.volumes_ml(LV_ENDOCARDIUM)
    assert np.ptp(wall) < 0.005 * wall.mean()
    assert [faults_of(heart.vertices[frame], heart.topology) for frame in (heart.ed, heart.es)] == [0, 0]


def test_a_stack_alone_descends_and_twists():
    result, shifts = film()
    alone = replace(result, views=result.views[:1])
    heart = fit_heart(alone)
    assert unsupported(heart) == {"descent"}
    assert errors_of(heart, NORMAL, alone, shifts)[2][heart.es].mean() < 2
    rings = heart.topology.surfaces[LV_EPICARDIUM].rings[[2, 13]]
    at_ed, at_es = (NORMAL.material(heart.vertices[frame, rings], 0) @ [1, 1j, 0] for frame in (heart.ed, heart.es))
    basal, apical = np.degrees(np.angle((at_es * at_ed.conj()).sum(1)))
    assert basal - apical == pytest.approx(7.5, abs=3)  # 12 degrees over the whole length


def test_a_corrupt_frame_is_bridged_and_stands_out():
    result, _ = NORMAL.examination(frames=10, views=(), images=False)
    voxels = result.labels.voxels.copy()
    voxels[2, 6] = np.roll(voxels[2, 6], 8, 0)
    heart = fit_heart(relabelled(result, voxels))
    worst = max(heart.distances, key=lambda one: np.nanmax(one.mm))
    assert (worst.slice, np.nanargmax(worst.mm)) == (6, 2)
    assert np.mean(np.concatenate(contour_distances(heart, result.labels, 2, [6]))) < 1.2


@pytest.mark.parametrize(
    "truth",
    [
        MovingHeart(radius=36, wall=7, descent=5, area_lost=0.2),
        MovingHeart(radius=20, wall=17, descent=9, area_lost=0.92),
        MovingHeart(size=0.4),
    ],
    ids=["dilated", "hypertrophic", "small"],
)
def test_ed_and_es_alone_fit_unusual_hearts(truth):
    result, _ = pair(truth)
    heart = fit_heart(result)
    for frame in (0, 1):
        distances = np.concatenate(contour_distances(heart, result.labels, frame, range(15)))
        assert distances.mean() < 1.2 * truth.size
    assert faults_of(heart.vertices[heart.es], heart.topology) == 0
    assert unsupported(heart) == {"between_phases", "descent", "twist"}


def test_labels_that_show_no_descent_keep_their_volumes_while_the_wall_descends():
    result = pair(MovingHeart(descent=0))[0]
    result = relabelled(result, result.labels.voxels[:, 2:])  # the stack begins on the LV
    heart, sums = fit_heart(result), result.first.sizes["lv"].sum(1)
    assert heart.volumes_ml(LV_ENDOCARDIUM) == pytest.approx(sums, abs=3)  # the descent sweeps 20 ml
    surface, levels = heart.topology.surfaces[LV_ENDOCARDIUM], NORMAL.material(heart.vertices, 0)[..., 2]
    assert -np.diff(levels[:, surface.rings[0]].mean(1)) > 7
    assert levels[:, surface.cap_rings[1:]].min() > -3  # the first slice cuts no hole in the cap
    assert heart.support.base


def test_the_cap_rises_to_the_hinges_between_the_valves():
    stack, four, three, two = (replace(one, image=None) for one in film()[0].views)
    points = three.hinges.known.copy()
    points[:, [0, 1], [0, 1]] -= 5j
    volumes = [
        fit_heart(ExaminationResult((stack, four, view, two))).volumes_ml(LV_ENDOCARDIUM)
        for view in (three, replace(three, hinges=Hinges.found(points)))
    ]
    assert 5 < (volumes[1] - volumes[0])[0] < 10  # 5 mm over most of 18 cm²


def test_a_stack_that_may_miss_the_apex_is_supported():
    result = relabelled(pair()[0], pair()[0].labels.voxels[:, :11])
    assert "apex" in {warning.code for warning in measure(result).warnings}
    assert unsupported(fit_heart(result)) == {"between_phases", "descent", "twist"}


def test_the_segments_lie_where_they_should():
    heart = fitted_film()
    material = NORMAL.material(heart.vertices[heart.ed], 0)
    middles = np.array([material[heart.topology.segments == number].mean(0) for number in range(1, 18)])
    expected = [90, 30, -30, -90, -150, 150] * 2 + [90, 0, -90, 180]
    assert np.abs(np.angle(middles[:16] @ [1, 1j, 0] / np.exp(1j * np.radians(expected)), deg=True)).max() < 15
    assert middles[[0, 6, 12, 16], 2] == pytest.approx([-12, -40, -67, -84], abs=5)


def test_a_mirror_image_without_orientation_gives_the_mirrored_heart():
    result, _ = pair()
    matrix, mirror = result.labels.geometry.ijk_to_lps, np.array([-1, 1, 1, 1])
    one, other = (
        fit_heart(relabelled(result, result.labels.voxels, geometry=Geometry(own)))
        for own in (matrix, mirror[:, None] * matrix)
    )
    assert other.vertices[:, topology().reflection] * mirror[:3] == pytest.approx(one.vertices, abs=0.05)
    assert np.array_equal(other.topology.segments[topology().reflection], one.topology.segments)
    assert other.volumes_ml(RV_ENDOCARDIUM) == pytest.approx(one.volumes_ml(RV_ENDOCARDIUM), rel=0.002)
    assert other.scores == pytest.approx(one.scores, abs=0.02)
    assert not other.support.anterior


@pytest.mark.parametrize(
    ("alter", "missing"),
    [
        (lambda voxels: voxels * (voxels != RV), {"rv", "rv_at_ed", "anterior"}),
        (lambda voxels: voxels * (voxels != MYOCARDIUM), {"wall", "wall_at_ed"}),
        (lambda voxels: voxels[:, 5:9], {"base", "apex"}),
        (lambda voxels: voxels[:1, :9], {"apex", "motion"}),
    ],
)
def test_what_the_labels_lack_is_unsupported(alter, missing):
    result = relabelled(pair()[0], alter(pair()[0].labels.voxels), times_ms=None)
    heart = fit_heart(result)
    assert unsupported(heart) == missing | {"between_phases", "descent", "twist"}
    assert not len(heart.scores)
    assert max(np.nanmax(one.mm) for one in heart.distances if one.surface == LV_ENDOCARDIUM and one.slice < 9) < 1.2


def test_unlabelled_frames_and_a_distant_view_are_left_out():
    stack, view, *others = (replace(one, image=None) for one in film()[0].views)
    matrix = view.labels.geometry.ijk_to_lps.copy()
    matrix[:3, 3] += 60
    view = replace(view, labels=replace(view.labels, geometry=Geometry(matrix, oriented=True)))
    is_kept = np.isin(np.arange(15), stack.phases)
    voxels = stack.labels.voxels * is_kept[:, None, None, None]
    heart = fit_heart(relabelled(ExaminationResult((stack, view, *others)), voxels))
    assert np.array_equal(np.isfinite(heart.vertices).all((1, 2)), is_kept)
    assert set(heart.moments) == {View.SHORT_AXIS, View.THREE_CHAMBER, View.TWO_CHAMBER}
    assert heart.volumes_ml(LV_ENDOCARDIUM)[heart.es] == pytest.approx(NORMAL.volumes_ml(0.4)[0], rel=0.03)


def test_a_correction_of_the_wall_moves_the_heart():
    result, _ = pair()
    voxels = result.labels.voxels.copy()
    voxels[(np.roll(voxels, 2, -1) == LV) & (voxels == MYOCARDIUM)] = LV
    edited = relabelled(result, voxels)
    gain = fit_heart(edited).volumes_ml(LV_ENDOCARDIUM) - fit_heart(result).volumes_ml(LV_ENDOCARDIUM)
    assert gain == pytest.approx((edited.first.sizes["lv"] - result.first.sizes["lv"]).sum(1), rel=0.25)


def test_a_single_view_is_refused():
    result = ExaminationResult(film()[0].views[1:])
    assert not can_fit(result)
    with pytest.raises(CineError, match="short-axis stack"):
        fit_heart(result)


def test_crossings_are_mended():
    sound = mean_heart()
    inner, _, right = (surface.rings for surface in topology().surfaces.values())
    broken = sound.copy()
    broken[right[4:9, 20:28], 0] -= 2  # into the septum
    broken[right[10, 10:13]] = sound[right[10, 12:9:-1]] + [0, 0, 5]  # folded over
    broken[inner[8, 20:24], 0] -= 12  # through the wall
    assert faults_of(broken, topology()) > 0
    assert faults_of(solid(broken[None], 0, sound)[0], topology()) == 0


def test_the_cap_dips_no_further_than_a_narrow_cavity_allows():
    vertices, surface = mean_heart(), topology().surfaces[LV_ENDOCARDIUM]
    vertices[surface.rings[2:], :2] *= 0.4
    middle = vertices[surface.cap_rings[-1, 0]]
    level = Points.of(middle - [0, 0, 15], np.array([0, 0, 1]), 1.0, Part.LV_CAP, NO_HOLD, 0.0)
    [dipped] = domed(vertices[None], level, np.zeros(1))
    assert not len(crossing_pairs(dipped, replace(topology(), surfaces={LV_ENDOCARDIUM: surface})))
    assert 2 < middle[2] - dipped[surface.cap_rings[-1, 0], 2] < 13


def test_a_learned_template_has_its_subjects_mean_and_difference(tmp_path):
    stacks = [pair(MovingHeart(wall=wall))[0].labels for wall in (6, 14)]
    learn_template([Subject("", one, one.voxels) for one in stacks], rounds=1).save(tmp_path / "template.npz", {})
    template, mesh = Template.load(tmp_path / "template.npz"), topology()
    ratios = []
    for score in (-(0.5**0.5), 0.5**0.5):  # two subjects lie this many deviations from their mean
        vertices = spline().vertices(template.mean + score * template.modes[0])
        cavity, whole = (mesh.surfaces[name].volume_ml(vertices) for name in (LV_ENDOCARDIUM, LV_EPICARDIUM))
        ratios.append(whole / cavity - 1)
    truths = [MovingHeart(wall=wall).volumes_ml(0) for wall in (6, 14)]
    assert sorted(ratios) == pytest.approx([wall / cavity for cavity, wall, _ in truths], rel=0.05)


def test_a_real_heart_is_fitted_within_a_pixel(real):
    result = as_result(real.validation()[4])
    heart, slices = fit_heart(result), range(result.labels.voxels.shape[1])
    for frame in (heart.ed, heart.es):
        assert np.concatenate(contour_distances(heart, result.labels, frame, slices)).mean() < 1.2
    assert faults_of(heart.vertices[heart.es], heart.topology) == 0
