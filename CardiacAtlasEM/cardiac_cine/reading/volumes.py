"""Read volume files: one, a folder of frames, or an ACDC patient's folder."""

import re
from dataclasses import replace
from pathlib import Path

from cardiac_cine.cine import Cine
from cardiac_cine.errors import CineError
from cardiac_cine.reading.checks import check_no_frame_missing, stack_frames
from cardiac_cine.reading.metaimage import read_metaimage
from cardiac_cine.reading.nifti import partner, read_nifti
from cardiac_cine.reading.nrrd import read_nrrd

_READERS = {
    **dict.fromkeys(("nii", "nii.gz", "hdr", "hdr.gz"), read_nifti),
    **dict.fromkeys(("nrrd", "nhdr"), read_nrrd),
    **dict.fromkeys(("mha", "mhd"), read_metaimage),
}
_SUFFIX = re.compile(rf"(?:\.seq|\.seg)?\.({'|'.join(map(re.escape, _READERS))})$", re.IGNORECASE)
_LABEL_MARK = re.compile(r"(?:^|[_.-])(?:gt|labels?|seg|segmentation|mask)(?=$|[_.-])", re.IGNORECASE)


def is_volume(path: Path) -> bool:
    """Tell by its name whether a file is a volume. macOS leaves hidden twins of files on foreign disks."""
    return bool(_SUFFIX.search(path.name)) and not path.name.startswith(".")


def header_of(path: Path) -> Path:
    """Give the `.hdr` file where `path` is the `.img` of a pair, and else `path` itself."""
    is_image = path.name.lower().endswith((".img", ".img.gz"))
    return (partner(path, "hdr") if is_image else None) or path


def stem(path: Path) -> str:
    """Give a volume's name without its suffixes."""
    return _SUFFIX.sub("", path.name)


def image_name(labels: Path) -> str:
    """Give the name of the image that a label file belongs to."""
    return _LABEL_MARK.sub("", stem(labels)).strip("_.-")


def volumes_in(folder: Path, *, labels: bool) -> list[Path]:
    """List the volumes that are named as labels, or those that are not."""
    return sorted(
        path for path in folder.iterdir() if is_volume(path) and bool(_LABEL_MARK.search(path.name)) == labels
    )


def read_volume(path: Path) -> Cine:
    """Read one file, with the height and weight in ACDC's `Info.cfg` if one lies beside it."""
    cine = _READERS[_SUFFIX.findall(path.name)[0].lower()](path)
    info = path.with_name("Info.cfg")
    text = info.read_text(errors="replace") if info.is_file() else ""
    found = {key: float(value) for key, value in re.findall(r"(Height|Weight): *(\d+\.?\d*)", text)}
    return replace(cine, height_cm=found.get("Height"), weight_kg=found.get("Weight"))


def frame_number(path: Path) -> int:
    """Give the last number in a volume's name."""
    return int((["0", *re.findall(r"\d+", stem(path))])[-1])


def read_frames(paths: list[Path]) -> Cine:
    """Read a folder's volumes: its one 4D file, or frames whose names differ in one number only."""
    whole = [path for path in paths if stem(path).lower().endswith("_4d")]
    if len(whole) == 1 or len(paths) == 1:
        return read_volume((whole or paths)[0])
    numbers = [[int(number) for number in re.findall(r"\d+", stem(path))] for path in paths]
    patterns = {re.sub(r"\d+", "#", stem(path)) for path in paths}
    varying = [column for column in zip(*numbers, strict=False) if len(set(column)) > 1]
    several = CineError(
        f"The folder holds {len(paths)} volumes that are not numbered frames of one cine. Name the one to use."
    )
    if len(patterns) > 1 or len(varying) != 1 or len(set(varying[0])) < len(paths):
        raise several
    frames = []
    for _, path in sorted(zip(varying[0], paths, strict=True)):
        frames.append(read_volume(path))
        if len(frames[-1].voxels) > 1:
            raise several
    check_no_frame_missing(sorted(varying[0]))
    return stack_frames(frames)
