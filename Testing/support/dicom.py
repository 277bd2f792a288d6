"""Package a cine as DICOM, in the ways that scanners and archives do."""

import io
import zipfile
from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import EnhancedMRImageStorage, ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy import ndimage

PATIENT = "Synthetic^Sample"
STUDY, FRAME_OF_REFERENCE = generate_uid(), generate_uid()


def small(cine):
    """Every second frame, second row and third column of five slices, with pixels that are not square."""
    matrix = cine.geometry.ijk_to_lps @ np.diag([3, 2, 1, 1])
    geometry = replace(cine.geometry, ijk_to_lps=matrix)
    return replace(cine, voxels=cine.voxels[::2, :5, ::2, ::3].copy(), geometry=geometry, times_ms=cine.times_ms[::2])


def numbers(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


def _encoded(values):
    """Give elements by their tags, as read from a file. Images can share those, and pydicom writes them as they are."""
    dataset, file = Dataset(), io.BytesIO()
    dataset.update(values)
    dataset.save_as(file, implicit_vr=False, little_endian=True)
    file.seek(0)
    return dict(pydicom.filereader.read_dataset(file, is_implicit_VR=False, is_little_endian=True).items())


def images(cine, series=5, **tags):
    """Give [frame][slice] datasets of one series."""
    matrix, uid = cine.geometry.ijk_to_lps, generate_uid()
    frames, slices, rows, columns = cine.voxels.shape
    datasets, given = np.empty((frames, slices), object), Dataset()
    given.update(tags)
    common = _encoded(
        {
            "SpecificCharacterSet": "ISO_IR 192",
            "SOPClassUID": MRImageStorage,
            "Modality": "MR",
            "ImageType": ["ORIGINAL", "PRIMARY", "M"],
            "PatientName": PATIENT,
            "PatientID": "ID-4711",
            "StudyInstanceUID": STUDY,
            "FrameOfReferenceUID": FRAME_OF_REFERENCE,
            "SeriesInstanceUID": uid,
            "SeriesNumber": series,
            "SeriesDescription": "cine sa",
            "SliceThickness": 6,
            "ImageOrientationPatient": numbers((matrix[:3, :2] / cine.geometry.pixel_mm[::-1]).T),
            "PixelSpacing": numbers(cine.geometry.pixel_mm),
            "Rows": rows,
            "Columns": columns,
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 12,
            "HighBit": 11,
            "PixelRepresentation": 0,
        }
    )
    of_slices = [
        _encoded(
            {
                "AcquisitionTime": f"10{series % 60:02d}{index % 60:02d}",
                "ImagePositionPatient": numbers((matrix @ [0, 0, index, 1])[:3]),
            }
        )
        for index in range(slices)
    ]
    for frame, index in np.ndindex(frames, slices):
        elements = common | of_slices[index] | {element.tag: copy(element) for element in given}
        image = datasets[frame, index] = Dataset(elements)
        image.set_original_encoding(False, True, ["UTF8"])
        image.add_new("PixelData", "OW", cine.voxels[frame, index].astype("<u2").tobytes())
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        own = {
            "SOPInstanceUID": generate_uid(),
            "InstanceNumber": index * frames + frame + 1,
            "TriggerTime": cine.times_ms[frame],
        }
        image.update({keyword: value for keyword, value in own.items() if keyword not in tags})
    return datasets


def series_per_slice(datasets, series_numbers):
    for run, number in zip(datasets.T, series_numbers, strict=True):
        uid = generate_uid()
        for frame, image in enumerate(run):
            image.SeriesInstanceUID, image.SeriesNumber, image.InstanceNumber = uid, int(number), frame + 1
    return datasets


def slice_of(cine, index, *, offset=0.0):
    """One slice as a cine of its own, said to lie `offset` slices further on."""
    step = np.eye(4)
    step[2, 3] = index + offset
    geometry = replace(cine.geometry, ijk_to_lps=cine.geometry.ijk_to_lps @ step)
    return replace(cine, voxels=cine.voxels[:, index : index + 1], geometry=geometry)


def with_other_field(cine, *, turns=0, margin=0, degrees=0.0, zoom=1.0):
    """The same anatomy at the same place: turned by quarters, with a margin of pixels, or rotated and rescaled."""
    voxels, matrix = cine.voxels, cine.geometry.ijk_to_lps.copy()
    voxels = np.pad(voxels, [(0, 0), (0, 0), (margin, 0), (2 * margin, margin)])
    matrix[:, 3] = matrix @ [-2 * margin, -margin, 0, 1]
    for _ in range(turns):
        matrix = matrix @ [[0, -1, 0, voxels.shape[3] - 1], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
        voxels = np.rot90(voxels, axes=(2, 3))
    if degrees or zoom != 1:
        sizes = np.linalg.norm(matrix[:3, :2], axis=0)
        cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        to_old = np.eye(4)
        to_old[:2, :2] = np.array([[cosine, -sine], [sine, cosine]]) / sizes[:, None] * sizes / zoom
        old_shape = np.array(voxels.shape[2:])
        shape = (old_shape * zoom).astype(int)
        to_old[:2, 3] = old_shape[::-1] / 2 - to_old[:2, :2] @ shape[::-1] / 2
        mapping = to_old[[1, 0]][:, [1, 0, 3]]
        warped = [ndimage.affine_transform(frame[0], mapping, output_shape=tuple(shape)) for frame in voxels]
        voxels, matrix = np.array(warped)[:, None].clip(0), matrix @ to_old
    return replace(cine, voxels=voxels, geometry=replace(cine.geometry, ijk_to_lps=matrix))


def mistriggered(cine):
    """Every frame is the mean of the cycle."""
    return replace(cine, voxels=np.broadcast_to(cine.voxels.mean(0).astype(cine.voxels.dtype), cine.voxels.shape))


def group(**sequences):
    """Give functional groups, from the values of each."""
    item = Dataset()
    for keyword, values in sequences.items():
        setattr(item, keyword, [Dataset()])
        getattr(item, keyword)[0].update(values)
    return item


@cache
def _encoded_group(sequence, keyword, value):
    return _encoded(group(**{sequence: {keyword: value}}))


def _groups_of(image):
    position = "\\".join(map(str, image.ImagePositionPatient))
    item = Dataset(
        _encoded_group("PlanePositionSequence", "ImagePositionPatient", position)
        | _encoded_group("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime", float(image.TriggerTime))
    )
    item.set_original_encoding(False, True, pydicom.charset.default_encoding)
    return item


def enhanced(datasets, **shared):
    """Join images into one enhanced multi-frame object, in the order given."""
    flat = list(np.ravel(datasets))
    whole = Dataset({element.tag: element for element in flat[0]})
    whole.file_meta = flat[0].file_meta
    whole.SharedFunctionalGroupsSequence = [
        group(
            PixelMeasuresSequence={"PixelSpacing": whole.PixelSpacing, "SliceThickness": 6},
            PlaneOrientationSequence={"ImageOrientationPatient": whole.ImageOrientationPatient},
            **shared,
        )
    ]
    whole.PerFrameFunctionalGroupsSequence = list(map(_groups_of, flat))
    pixels = b"".join(image.PixelData for image in flat)
    for keyword in ("PixelSpacing", "ImageOrientationPatient", "ImagePositionPatient", "TriggerTime", "SliceThickness"):
        del whole[keyword]
    whole.update({"SOPClassUID": EnhancedMRImageStorage, "NumberOfFrames": len(flat), "PixelData": pixels})
    return whole


def save(datasets, folder, name="{}.dcm"):
    """Write datasets under names in a shuffled order."""
    flat = list(datasets.ravel()) if isinstance(datasets, np.ndarray) else datasets
    for number, image in zip(np.random.default_rng(1).permutation(len(flat)), flat, strict=True):
        path = folder / name.format(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        pydicom.dcmwrite(path, image, enforce_file_format=True)
    return folder


def zipped(folder, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(folder))
    return path
