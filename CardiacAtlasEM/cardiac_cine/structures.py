"""The name, colour and SNOMED CT code of each structure, for segments, DICOM SEG and the report."""

from dataclasses import dataclass

from cardiac_cine.cine import EPICARDIUM, LV, MYOCARDIUM, RV, Segmentation

CATEGORY = ("123037004", "Anatomical Structure")


@dataclass(frozen=True)
class Structure:
    """`key` is the segment's ID in Slicer; `value` is its label."""

    key: str
    value: int
    name: str
    colour: tuple[int, int, int]
    code: str
    meaning: str


VENTRICLES = (
    Structure("lv", LV, "LV cavity", (230, 75, 53), "87878005", "Left ventricle"),
    Structure("myocardium", MYOCARDIUM, "Myocardium", (46, 184, 114), "74281007", "Myocardium"),
    Structure("rv", RV, "RV cavity", (64, 150, 238), "53085002", "Right ventricle"),
)
EPICARDIA = {
    "lv": Structure("epicardium", 1, "LV epicardium", (240, 176, 40), "87878005", "Left ventricle"),
    "heart": Structure("epicardium", 1, "Epicardium of both ventricles", (240, 176, 40), "80891009", "Heart"),
}


def structures_of(segmentation: Segmentation) -> tuple[Structure, ...]:
    """Give the structures that a segmentation's labels stand for."""
    if segmentation.labels.content != EPICARDIUM:
        return VENTRICLES
    return (EPICARDIA[segmentation.provenance.get("region", "lv")],)
