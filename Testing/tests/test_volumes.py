"""NIfTI, NRRD and folders of frames. nibabel and SimpleITK write the inputs and read the outputs."""

from dataclasses import replace

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from cardiac_cine.cine import LPS_TO_RAS, Cine, Geometry
from cardiac_cine.errors import CineError
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.values import standard_labels
from cardiac_cine.reading import read_cine, read_labels
from cardiac_cine.writing.nifti import write_nifti
from support import dicom
from support.cines import assert_same


@pytest.fixture(scope="module")
def clean(sample):
    return dicom.small(sample[0])


def nifti(cine, voxels=None):
    return nibabel.Nifti1Image((cine.voxels if voxels is None else voxels).T, LPS_TO_RAS @ cine.geometry.ijk_to_lps)


def set_fields(path, **fields):
    """Change a `.nii` file's header behind nibabel's back, which would keep it consistent."""
    header = np.memmap(path, nibabel.nifti1.header_dtype, "r+", shape=1)
    for name, value in fields.items():
        header[name] = value
    header.flush()


def itk_image(cine, voxels, **options):
    image = sitk.GetImageFromArray(voxels, **options)
    spacing = np.linalg.norm(cine.geometry.ijk_to_lps[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((cine.geometry.ijk_to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(cine.geometry.ijk_to_lps[:3, 3].tolist())
    return image


@pytest.mark.parametrize("seed", range(25))
def test_any_grid_is_read_and_written_back(tmp_path, seed):
    random = np.random.default_rng(seed)
    order = [(0, 1, 2), (2, 0, 1), (0, 2, 1)][seed % 3]
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.random(rng=random).as_matrix() * random.choice([-1, 1], 3) * np.take([1.2, 1.7, 8], order)
    matrix[:3, 3] = random.uniform(-100, 100, 3)
    voxels = random.integers(0, 100, (*np.take([12, 11, 4], order), 3)).astype(random.choice(["u1", "<i2", "f4", "f8"]))
    source = nibabel.Nifti1Image(voxels, matrix, nibabel.Nifti1Header(endianness="<>"[seed % 2]), dtype=voxels.dtype)
    if seed % 5 == 0:
        source.set_qform(matrix, 1)
        source.set_sform(None, 0)
    source.to_filename(tmp_path / "in.nii")
    cine = read_cine(tmp_path / "in.nii")
    assert cine.voxels.shape == (3, 4, 11, 12)
    assert (cine.geometry.slice_mm, *cine.geometry.pixel_mm) == pytest.approx((8, 1.7, 1.2), abs=1e-3)
    write_nifti(cine, tmp_path / "out.nii.gz")
    written = nibabel.load(tmp_path / "out.nii.gz")
    np.testing.assert_array_equal(written.dataobj, voxels)
    np.testing.assert_allclose([written.get_sform(), written.get_qform()], [matrix] * 2, atol=5e-3)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out.nii.gz")), voxels.T)


@pytest.mark.parametrize(
    ("unit", "step", "known"),
    [
        ("sec", 0.09, True),
        ("msec", 90, True),
        ("sec", 1, False),
        ("msec", 1, False),
        (None, 90, False),
        ("sec", 90, False),
    ],
)
def test_times_are_known_only_if_they_could_be_a_heartbeat(clean, tmp_path, unit, step, known):
    image = nifti(clean)
    image.header.set_xyzt_units("mm", unit)
    image.header["pixdim"][4] = step
    image.to_filename(tmp_path / "a.nii.gz")
    assert read_cine(tmp_path / "a.nii.gz").times_ms == (pytest.approx(clean.times_ms) if known else None)


@pytest.mark.parametrize("scale", [0.1, 0.35, 1.4])
def test_any_scale_is_read_whose_spacings_are_in_proportion(sample, tmp_path, scale):
    matrix = np.diag([scale, scale, scale, 1]) @ sample[0].geometry.ijk_to_lps @ np.diag([0.5, 0.5, 5 / 9, 1])
    scaled = replace(sample[0], voxels=sample[0].voxels[:2, :6], geometry=Geometry(matrix))
    nifti(scaled).to_filename(tmp_path / "a.nii")
    assert_same(read_cine(tmp_path / "a.nii"), scaled)
    assert_same(read_cine(dicom.save(dicom.images(scaled), tmp_path / "dicom")), scaled)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1.5, 1.5, 1), (0.0015, 0.0015, 0.009), (1.5, 1.5, 90)])
def test_a_lost_spacing_is_refused(sample, tmp_path, spacing):
    nibabel.Nifti1Image(sample[0].voxels[0].T, np.diag([*spacing, 1])).to_filename(tmp_path / "a.nii")
    with pytest.raises(CineError, match="spacing is implausible"):
        read_cine(tmp_path / "a.nii")


def test_the_same_cine_gives_the_same_bytes(clean, tmp_path):
    for name in ("a.nii.gz", "b.nii.gz"):
        write_nifti(clean, tmp_path / name)
    assert (tmp_path / "a.nii.gz").read_bytes() == (tmp_path / "b.nii.gz").read_bytes()
    assert (tmp_path / "a.nii.gz").read_bytes()[4:8] == bytes(4)  # gzip's date
    assert read_cine(tmp_path / "a.nii.gz").times_ms == clean.times_ms


def test_odd_nifti_headers(clean, tmp_path):
    path = tmp_path / "a.nii"

    def with_sform(sform):
        nifti(clean).to_filename(path)
        set_fields(path, srow_x=sform[0], srow_y=sform[1], srow_z=sform[2])
        return read_cine(path)

    acdc = with_sform(LPS_TO_RAS)
    assert (acdc.geometry.slice_mm, *acdc.geometry.pixel_mm) == pytest.approx((9, 3, 4.5), abs=1e-3)
    assert not acdc.geometry.oriented
    assert with_sform(nifti(clean).affine + 0.004).geometry.voxel_ml == pytest.approx(clean.geometry.voxel_ml, rel=0.01)
    with pytest.raises(CineError, match="two voxel sizes"):
        with_sform(2 * LPS_TO_RAS)
    nifti(clean, clean.voxels[:, :1]).to_filename(path)
    assert read_cine(path).voxels.shape[:2] == (10, 1)
    nifti(clean, clean.voxels[:, None]).to_filename(path)
    assert_same(read_cine(path), clean)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.hdr", "a.img", "a.img.gz"])
@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_both_versions_of_nifti_as_one_file_or_a_pair(clean, tmp_path, kind, name):
    nibabel.save(kind(clean.voxels.T, nifti(clean).affine), tmp_path / name)
    for path in (tmp_path / name, tmp_path):
        assert_same(read_cine(path), clean)


@pytest.mark.parametrize("header", ["acdc", "qform elsewhere", "metres", "no forms"])
def test_labels_overlay_their_input_in_nibabel_and_in_itk(clean, tmp_path, header):
    source, written = tmp_path / "in.nii", tmp_path / "out.nii.gz"
    image = nifti(clean)
    if header == "qform elsewhere":
        image.set_qform(image.affine + np.outer([30, 0, 0, 0], [0, 0, 0, 1]), 1, update_affine=False)
    if header == "metres":
        image = nibabel.Nifti1Image(clean.voxels.T, np.diag([0.001, 0.001, 0.001, 1]) @ image.affine)
        image.header.set_xyzt_units("meter")
    image.to_filename(source)
    if header == "acdc":
        set_fields(source, srow_x=LPS_TO_RAS[0], srow_y=LPS_TO_RAS[1], srow_z=LPS_TO_RAS[2])
    if header == "no forms":
        set_fields(source, sform_code=0)
    cine = read_cine(source)
    write_nifti(replace(cine, voxels=(cine.voxels > 200).view(np.uint8)), written)
    np.testing.assert_allclose(nibabel.load(written).affine, nibabel.load(source).affine, atol=1e-6)
    for place in ((0, 0, 0, 0), (58, 79, 4, 0)):
        points = [sitk.ReadImage(path).TransformIndexToPhysicalPoint(place)[:3] for path in (source, written)]
        np.testing.assert_allclose(*points, atol=1e-3)
    moved = replace(cine.geometry, ijk_to_lps=np.diag([0.8, 0.8, 0.8, 1]) @ cine.geometry.ijk_to_lps)
    write_nifti(replace(cine, geometry=moved), written)
    assert_same(read_cine(written), replace(cine, geometry=moved))


def test_nan_outside_the_body_is_black(clean, tmp_path):
    voxels = clean.voxels.astype(np.float32)
    voxels[..., :6, :] = voxels[..., -3:] = np.nan
    nifti(clean, voxels).to_filename(tmp_path / "a.nii")
    assert_same(cine := read_cine(tmp_path / "a.nii"), replace(clean, voxels=np.nan_to_num(voxels)))
    assert (len(cine.notes), cine.warnings) == (1, ())
    voxels[2, 4, 38, 33] = np.inf  # in the LV's blood
    nifti(clean, voxels).to_filename(tmp_path / "a.nii")
    assert [warning.code for warning in read_cine(tmp_path / "a.nii").warnings] == ["missing_voxels"]


@pytest.mark.parametrize("lost", [np.s_[:, 2], np.s_[3], np.s_[:, 1:4, :40]])
def test_nan_that_reaches_from_the_border_into_the_body_is_warned_of(clean, tmp_path, lost):
    voxels = clean.voxels.astype(np.float32)
    voxels[lost] = np.nan
    nifti(clean, voxels).to_filename(tmp_path / "a.nii")
    assert "missing_voxels" in [warning.code for warning in read_cine(tmp_path / "a.nii").warnings]


@pytest.mark.parametrize("seed", range(16))
def test_nrrd_with_time_at_any_place_in_any_space(clean, tmp_path, seed):
    random = np.random.default_rng(seed)
    axis, form = seed % 4, ["LPS", "right-anterior-superior", "RAST", "spacings"][seed // 4]
    (time_unit, ms), (space_unit, mm) = [("ms", 1), ("s", 1000)][seed % 2], [("mm", 1), ("cm", 10)][random.integers(2)]
    matrix = (clean.geometry.ijk_to_lps if form == "LPS" else LPS_TO_RAS @ clean.geometry.ijk_to_lps)[:3] / mm

    def by_axis(spatial, time):
        return [*spatial[:axis], time, *spatial[axis:]]

    header = {"kinds": by_axis(["space"] * 3, "time"), "encoding": random.choice(["raw", "gzip"]).item()}
    if form == "spacings":
        header["spacings"] = by_axis(np.linalg.norm(matrix[:, :3], axis=0), 90 / ms)
        header["units"] = by_axis([space_unit] * 3, time_unit)
        clean = replace(clean, geometry=Geometry.from_spacing(clean.geometry.slice_mm, *clean.geometry.pixel_mm))
    elif form == "RAST":
        directions = by_axis(np.c_[matrix[:, :3].T, np.zeros(3)], [0, 0, 0, 90 / ms])
        header |= {"space": form, "space directions": np.array(directions), "space origin": np.r_[matrix[:, 3], 0]}
        header["space units"] = [space_unit] * 3 + [time_unit]
    else:
        header |= {"space": form, "space directions": np.array(by_axis(matrix[:, :3].T, [np.nan] * 3))}
        header |= {"space origin": matrix[:, 3], "space units": [space_unit] * 3}
        header |= {"spacings": by_axis([np.nan] * 3, 90 / ms), "units": by_axis([""] * 3, time_unit)}
    path = tmp_path / f"sa.nii.{random.choice(['seq.nrrd', 'nhdr'])}"
    nrrd.write(str(path), np.moveaxis(clean.voxels.T, 3, axis), header, compression_level=1)
    assert_same(cine := read_cine(path), clean)
    assert cine.times_ms == pytest.approx(clean.times_ms)


@pytest.mark.parametrize("names", ["é%02d.raw 1 10 1 3", "LIST\n" + "\n".join(f"é{n:02d}.raw" for n in range(1, 11))])
def test_a_detached_nrrd_header_with_a_file_for_each_frame(clean, tmp_path, names):
    for number, frame in enumerate(clean.voxels, 1):
        frame.astype(">i2").tofile(tmp_path / f"é{number:02d}.raw")
    fields = "NRRD0004\ntype: short\ndimension: 4\nsizes: 59 80 5 10\nspacings: 4.5 3 9 nan\nendian: big\nencoding: raw"
    (tmp_path / "a.nhdr").write_text(f"{fields}\ndata file: {names}\n", encoding="utf-8", newline="\r\n")
    assert_same(read_cine(tmp_path / "a.nhdr"), replace(clean, geometry=Geometry.from_spacing(9, 3, 4.5)))
    (tmp_path / "é04.raw").unlink()
    with pytest.raises(CineError, match=r"data file .* is missing"):
        read_cine(tmp_path / "a.nhdr")


def test_nrrd_with_time_as_the_first_component_of_its_space(clean, tmp_path):
    directions = np.diag([90.0, 0, 0, 0])
    directions[1:, 1:] = clean.geometry.ijk_to_lps[:3, :3].T
    header = {"space dimension": 4, "space directions": directions, "kinds": ["time", *["space"] * 3]}
    header |= {"space origin": np.r_[0, clean.geometry.ijk_to_lps[:3, 3]], "space units": ["ms", *["mm"] * 3]}
    nrrd.write(str(tmp_path / "a.nrrd"), np.moveaxis(clean.voxels.T, 3, 0), header)
    assert_same(cine := read_cine(tmp_path / "a.nrrd"), clean)
    assert cine.times_ms == clean.times_ms


@pytest.mark.parametrize("centerings", [{}, {"centerings": ["node", "cell", "node"]}])
def test_nrrd_without_a_space_lies_where_itk_puts_it(clean, tmp_path, centerings):
    header = {"spacings": [4.5, 3, 9], "axis mins": [10, -20, 30], **centerings}
    nrrd.write(path := str(tmp_path / "a.nrrd"), clean.voxels[0].T, header)
    np.testing.assert_allclose(read_cine(path).geometry.ijk_to_lps[:3, 3], sitk.ReadImage(path).GetOrigin())


def test_a_file_for_each_phase_as_dcm2niix_names_them(clean, tmp_path):
    for time, frame in zip(clean.times_ms, clean.voxels, strict=True):
        nifti(clean, frame).to_filename(tmp_path / f"sa_BTFE_20240102_501{f'_t{time:.0f}' if time else ''}.nii")
    assert_same(cine := read_cine(tmp_path), clean)
    assert cine.times_ms == clean.times_ms
    (tmp_path / "sa_BTFE_20240102_501_t360.nii").unlink()
    with pytest.raises(CineError, match="frame is missing after frame 3"):
        read_cine(tmp_path)


@pytest.mark.parametrize("also_for_each_phase", [False, True])
def test_a_file_for_each_slice_is_stacked_by_place(clean, tmp_path, also_for_each_phase):
    def save(part, name):
        frames = zip(part.times_ms, part.voxels, strict=True)
        files = {f"_t{t:.0f}" * (t > 0): frame for t, frame in frames} if also_for_each_phase else {"": part.voxels}
        for suffix, voxels in files.items():
            nifti(part, voxels).to_filename(tmp_path / f"{name}{suffix}.nii")

    for index, series in enumerate([9, 12, 8, 11, 10]):
        part = dicom.slice_of(clean, index)
        save(dicom.mistriggered(part) if index == 2 else part, f"cine_{series}")
    save(dicom.with_other_field(dicom.slice_of(clean, 2), turns=1), "cine_13")
    assert_same(cine := read_cine(tmp_path), clean)
    assert cine.source is None
    for path in tmp_path.glob("cine_11*"):
        path.unlink()
    with pytest.raises(CineError, match="slice is missing"):
        read_cine(tmp_path)


def test_a_converted_examination_gives_its_short_axis(clean, tmp_path):
    for index in range(clean.voxels.shape[1]):
        nifti(dicom.slice_of(clean, index)).to_filename(tmp_path / f"cine_seg_{index + 8}.nii")
    assert_same(read_cine(tmp_path), clean)
    for path in list(tmp_path.iterdir()):
        path.rename(tmp_path / path.name.replace("_seg", ""))
    across = Geometry(clean.geometry.ijk_to_lps[:, [0, 2, 1, 3]] * [1, 0.5, 2, 1])
    nifti(replace(dicom.slice_of(clean, 0), geometry=across)).to_filename(tmp_path / "cine_2.nii")
    nifti(replace(clean, geometry=across), clean.voxels[0]).to_filename(tmp_path / "localizer_1.nii")
    assert_same(read_cine(tmp_path), clean)


def test_nrrd(clean, tmp_path):
    frames = [itk_image(clean, frame) for frame in clean.voxels]
    for image in (sitk.JoinSeries(frames), sitk.Compose(frames)):
        sitk.WriteImage(image, tmp_path / "é.nrrd", useCompression=True)
        assert_same(cine := read_cine(tmp_path / "é.nrrd"), clean)
        assert cine.times_ms is None


@pytest.mark.parametrize("kind", ["list", "time"])
@pytest.mark.parametrize("axis", [0, 3])
def test_slicer_sequence_files(clean, tmp_path, axis, kind):
    def four(spatial, listed):
        return " ".join([*spatial[:axis], listed, *spatial[axis:]])

    vectors = ["({},{},{})".format(*column) for column in clean.geometry.ijk_to_lps[:3].T]
    empty = ['""'] * 3
    header = [
        "NRRD0005",
        "type: short",
        "dimension: 4",
        "space: left-posterior-superior",
        "sizes: " + four(list(map(str, clean.voxels.shape[:0:-1])), "10"),
        "space directions: " + four(vectors[:3], "none"),
        "kinds: " + four(["domain"] * 3, kind),
        "units: " + four(empty, '"ms"'),
        "endian: little",
        "encoding: raw",
        "space origin: " + vectors[3],
        f"axis {axis} index values:=" + " ".join(map(str, clean.times_ms)),
    ]
    voxels = clean.voxels if axis else np.moveaxis(clean.voxels, 0, -1)
    (tmp_path / "a.seq.nrrd").write_bytes("\n".join([*header, "", ""]).encode() + voxels.tobytes())
    assert_same(cine := read_cine(tmp_path / "a.seq.nrrd"), clean)
    assert cine.times_ms == clean.times_ms


def test_the_layers_of_a_segmentation_are_no_frames(sample, tmp_path):
    truth = sample[1].voxels[0]
    layers = np.stack([(truth == 1) | (truth == 2), truth == 1], -1).astype(np.uint8)
    image = itk_image(sample[1], layers, isVector=True)
    for number in range(2):
        for key, value in (("ID", "a"), ("Layer", number), ("LabelValue", 1)):
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(image, tmp_path / "a.seg.nrrd")
    np.testing.assert_array_equal(standard_labels(read_labels(tmp_path / "a.seg.nrrd").voxels), [truth * (truth < 3)])


def test_folders_of_frames(clean, tmp_path):
    for number, frame in enumerate(clean.voxels, 3):
        nifti(clean, frame).to_filename(tmp_path / f"p7_frame{number}.nii.gz")
    nifti(clean, clean.voxels[0] * 0).to_filename(tmp_path / "p7_frame3_gt.nii.gz")
    (tmp_path / "Info.cfg").write_text("ED: 1\nHeight: 184.0\nWeight: 95.0\n")
    assert_same(cine := read_cine(tmp_path), clean)
    assert (cine.height_cm, cine.weight_kg) == (184, 95)
    nifti(clean, clean.voxels[0, :, 1:]).to_filename(tmp_path / "p7_frame6.nii.gz")
    with pytest.raises(CineError, match="Frame 3 differs"):
        read_cine(tmp_path)
    (tmp_path / "p7_frame6.nii.gz").unlink()
    with pytest.raises(CineError, match="frame is missing"):
        read_cine(tmp_path)
    nifti(clean).to_filename(tmp_path / "p7_4d.nii.gz")
    assert_same(read_cine(tmp_path), clean)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "gzip.nrrd", "a.mha"])
def test_a_file_cut_anywhere_is_refused(clean, tmp_path, name):
    path = tmp_path / name
    sitk.WriteImage(itk_image(clean, clean.voxels[0]), path, useCompression="gz" in name)
    content = path.read_bytes()
    for length in [0, 30, 350, *np.random.default_rng(0).integers(0, len(content), 10), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(CineError, match="damaged"):
            read_cine(path)


def test_refusals(clean, tmp_path):
    path = tmp_path / "a.nii"
    with pytest.raises(CineError, match="cannot be opened"):
        read_cine(path)
    with pytest.raises(CineError, match="no MR image"):
        read_cine(tmp_path)
    nifti(clean, np.where(clean.voxels > 250, np.nan, clean.voxels)).to_filename(path)
    with pytest.raises(CineError, match="NaN"):
        read_cine(path)
    nibabel.Nifti1Image(clean.voxels.T, np.eye(4)).to_filename(path)
    with pytest.raises(CineError, match="implausible"):
        read_cine(path)
    set_fields(path, dim=[4, 512, 512, 20, 50, 1, 1, 1])
    with pytest.raises(CineError, match="too large"):
        read_cine(path)
    for name in ("rgb.nii", "rgb.nrrd"):
        sitk.WriteImage(itk_image(clean, np.zeros((5, 20, 20, 3), np.uint8), isVector=True), tmp_path / name)
        with pytest.raises(CineError, match="colour"):
            read_cine(tmp_path / name)


def test_label_values_are_read_off_the_anatomy_or_checked(sample):
    truth = sample[1].voxels[:2]
    for table in ([0, 3, 2, 1], [0, 2, 1, 3], [0, 200, 7, 9]):
        np.testing.assert_array_equal(standard_labels(np.take(table, truth)), truth)
    with pytest.raises(CineError, match="does not surround"):
        standard_labels(truth, {"lv": 3, "myocardium": 2, "rv": 1})
    wall_at_ed_only = truth * ((truth != 2) | (np.arange(2) == 0)[:, None, None, None])
    np.testing.assert_array_equal(standard_labels(wall_at_ed_only), wall_at_ed_only)
    scarred = np.where(truth == 2, 2 + (np.arange(176) > 115), truth == 1)
    for unclear in (truth == 2, scarred):
        with pytest.raises(CineError, match="unclear"):
            standard_labels(unclear)
    with pytest.raises(CineError, match="not labels"):
        standard_labels(sample[0].voxels[:1])


def test_labels_on_a_flipped_grid_are_brought_back_and_shifted_ones_refused(clean):
    flip = np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 4], [0, 0, 0, 1]])
    flipped = Cine(clean.voxels[:, ::-1].swapaxes(2, 3), Geometry(clean.geometry.ijk_to_lps @ flip))
    assert_same(onto_grid(flipped, clean), clean)
    cropped = Cine(
        clean.voxels[:, 1:],
        Geometry(clean.geometry.ijk_to_lps + np.outer(clean.geometry.ijk_to_lps[:, 2], [0, 0, 0, 1])),
    )
    np.testing.assert_array_equal(onto_grid(cropped, clean).voxels, clean.voxels * (np.arange(5) > 0)[:, None, None])
    shifted = replace(clean, geometry=Geometry(clean.geometry.ijk_to_lps + np.outer([5, 0, 0, 0], [0, 0, 0, 1]), True))
    with pytest.raises(CineError, match="grid"):
        onto_grid(shifted, clean)


def test_declared_values_must_hold_on_every_frame(sample):
    labels = sample[1].voxels.copy()
    labels[7] = np.uint8([0, 3, 2, 1])[labels[7]]
    with pytest.raises(CineError, match="swapped"):
        standard_labels(labels, {"lv": 1, "myocardium": 2, "rv": 3})
