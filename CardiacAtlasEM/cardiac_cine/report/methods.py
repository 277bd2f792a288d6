"""A paragraph to paste into a paper. It says only what was done, for one study or for a cohort.

Each topic reads a study's `measurements.json`, and gives its sentences. `[key]` cites one of `_SOURCES`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cardiac_cine.cine import View
from cardiac_cine.errors import VIEW_NAMES
from cardiac_cine.measuring.function import MYOCARDIUM_G_PER_ML
from cardiac_cine.measuring.wall import LEVELS, SECTORS

Study = Mapping[str, Any]
"""The content of a `measurements.json`. It may also say, under `chosen_frames`, whether the user set ED or ES."""

_SOURCES = {
    "unet": (
        "Ronneberger O, Fischer P, Brox T. U-Net: convolutional networks for biomedical image segmentation. "
        "MICCAI 2015:234-241."
    ),
    "acdc": (
        "Bernard O, Lalande A, Zotti C, et al. Deep learning techniques for automatic MRI cardiac "
        "multi-structures segmentation and diagnosis: is the problem solved? IEEE Trans Med Imaging "
        "2018;37(11):2514-2525."
    ),
    "em": (
        "Lorenzo-Valdés M, Sanchez-Ortiz GI, Mohiaddin R, Rueckert D. Segmentation of 4D cardiac MR images using "
        "a probabilistic atlas and the EM algorithm. MICCAI 2003:440-450."
    ),
    "descent": (
        "Xiong X, De la Torre F. Supervised descent method and its applications to face alignment. CVPR 2013:532-539."
    ),
    "level set": (
        "Ghoreyshi A, Vidal R. Epicardial segmentation in dynamic cardiac MR sequences using priors on shape, "
        "intensity, and dynamics, in a level set framework. ISBI 2007."
    ),
    "bowl": (
        "National Heart, Lung, and Blood Institute. Data Science Bowl Cardiac Challenge Data. Kaggle, 2016; with "
        "contours by Lee T and Liu Q."
    ),
    "aha": (
        "Cerqueira MD, Weissman NJ, Dilsizian V, et al. Standardized myocardial segmentation and nomenclature for"
        " tomographic imaging of the heart. Circulation 2002;105(4):539-542."
    ),
    "bsa": "Mosteller RD. Simplified calculation of body-surface area. N Engl J Med 1987;317(17):1098.",
    "ranges": (
        "Kawel-Boehm N, et al. J Cardiovasc Magn Reson 2025;27:101853. The ranges are from a public transcription"
        " of its tables, and were not checked against the paper."
    ),
}
_CITATION = re.compile(rf"\[({'|'.join(_SOURCES)})\]")
_PRIORS = {
    "learned": "a U-Net [unet]",
    "atlas": "a probabilistic atlas, fitted by cascaded contour regression [descent]",
    "published": "an affinely registered probabilistic atlas",
}
_SHIPPED_DIGESTS = frozenset({"c4559ef3b301", "abac49b331cc", "9c5e8f235d00", "a91f61d4eb39", "3296da9f2ceb"})
"""Of every release's priors, atlas and long-axis models. A user's own file may have the same name."""
_SEGMENT_KEYS = [f"{sector.key}_thickness_ed_mm" for sector in SECTORS]
_REGION_KEYS = [
    f"{level}_{wall}_thickness_ed_mm" for level in LEVELS for wall in ("septal", "lateral", "anterior_and_inferior")
]


@dataclass(frozen=True)
class Methods:
    """The paragraph, and the works that it cites in their order."""

    text: str
    references: list[str]


def methods_of(studies: Sequence[Study]) -> Methods:
    """Describe some studies. A sentence that does not hold for all of them says for how many it does."""
    sentences = []
    for topic in _TOPICS:
        for sentence, count in Counter(one for study in studies for one in topic(study)).items():
            sentences.append(
                f"{sentence}." if count == len(studies) else f"{sentence} ({count} of {len(studies)} studies)."
            )
    text = " ".join(sentences)
    cited = list(dict.fromkeys(_CITATION.findall(text)))
    return Methods(_CITATION.sub(lambda key: f"[{cited.index(key[1]) + 1}]", text), [_SOURCES[key] for key in cited])


def listed_views(names: str) -> str:
    """Turn "4ch 2ch" into "four-chamber and two-chamber views"."""
    *earlier, last = (VIEW_NAMES.get(name, name) for name in names.split())
    return f"{', '.join(earlier)} and {last} views" if earlier else f"{last} view"


def _has_stack(study: Study) -> bool:
    return "lv_edv_ml" in study or "lv_volume_ml" in study


def _has_long_axis(study: Study) -> bool:
    return any(f"{key}_method" in study for key in ("lv_long_axis", "la", "ra"))


def _program(study: Study) -> Iterator[str]:
    yield f"Cine images were analysed with Cardiac Cine {study.get('version', '')}, an extension of 3D Slicer"
    if "segmented_by" in study:
        yield f"The contours were made by its version {study['segmented_by']}"


def _contours(study: Study) -> Iterator[str]:
    method, settings = study.get("method"), study.get("settings", {})
    if not method:
        which = "short-axis " if "long_axis_model" in study else ""
        yield f"The {which}contours were supplied, and were not made by it"
    elif study.get("start") == "drawing":
        yield "An outline that was drawn on some frames was followed through the others by a level set [level set]"
    elif "region" in study:
        yield (
            "The epicardium was outlined on each frame by a level set with priors on shape"
            + (", intensity and dynamics [level set]" if settings.get("dynamics") else " and intensity [level set]")
            + ("" if method == "published" else ", extended by histograms for each distance from the contour")
            + (", and started from the result of a U-Net [unet]" if _starts_from_network(study) else "")
        )
    elif _has_stack(study):
        is_shipped = _is_shipped(study.get("model", ""), study.get("adapted", {}).get(View.SHORT_AXIS))
        yield (
            f"Both ventricles were segmented on each frame of the short-axis stack by {_PRIORS.get(method, method)}, "
            + ("which was learned from the ACDC data [acdc], " if is_shipped else "with a model of the user's, ")
            + "followed by expectation maximisation with a 4D Markov random field [em]"
        )


def _is_shipped(model: str, adaptation: Mapping[str, Any] | None) -> bool:
    """Tell whether a model, or the network that an adapted one was fitted to, came with some release."""
    return (adaptation["network"] if adaptation else model).rpartition(":")[2] in _SHIPPED_DIGESTS


def _starts_from_network(study: Study) -> bool:
    return study["method"] == "learned" and study.get("start") != "segmentation"


def _long_axis_contours(study: Study) -> Iterator[str]:
    if not _has_long_axis(study):
        return
    if model := study.get("long_axis_model" if _has_stack(study) else "model"):
        adapted = [one for view, one in study.get("adapted", {}).items() if View(view).is_long_axis]
        yield "In the long-axis views, the chambers were segmented by a U-Net [unet]" + (
            " that was learned from public four-chamber images [bowl], in which all but the LV's cavity had been "
            "labelled by a model and not by experts"
            if _is_shipped(model, adapted[0] if adapted else None)
            else ", with a model of the user's"
        )
    elif study.get("method"):
        yield "The long-axis contours were supplied"


def _adaptations(study: Study) -> Iterator[str]:
    for view, adaptation in study.get("adapted", {}).items():
        yield (
            f"The {VIEW_NAMES[view]} contours were adapted to the contours of {adaptation['studies']} studies that had "
            "been checked locally, by a regression on their differences"
        )


def _edits(study: Study) -> Iterator[str]:
    if study.get("method") and study.get("edited"):
        yield "The contours were then edited"


def _phases(study: Study) -> Iterator[str]:
    if "ed_frame" not in study:
        return
    if chosen := study.get("chosen_frames"):
        yield "The frame of end-diastole (ED) or end-systole (ES), or both, was chosen by the user"
    elif _has_stack(study) or "lv_length_ed_mm" in study:
        unless = ", unless the user chose others" if chosen is None else ""
        yield f"End-diastole (ED) and end-systole (ES) were the frames on which the LV was largest and smallest{unless}"
    else:
        yield "End-diastole (ED) and end-systole (ES) were told by the size of the outline"
    if any(study.get(f"rv_{key}", study.get(key)) != study.get(key) for key in ("ed_frame", "es_frame")):
        yield "The RV was measured on its own largest and smallest frames"


def _ventricles(study: Study) -> Iterator[str]:
    if _has_stack(study):
        papillary = study.get("settings", {}).get("papillary")
        yield "Ventricular volumes are the sum of the contours' areas times the distance between slices" + (
            f", with the papillary muscles counted as {papillary}" if papillary and study.get("method") else ""
        )
    if "lv_mass_g" in study:
        yield f"Mass is the myocardial volume{' at ED' if 'ed_frame' in study else ''} times {MYOCARDIUM_G_PER_ML} g/ml"
    if "lv_papillary_mass_g" in study:
        yield (
            "Papillary mass is that of the muscle within the cavity, trabeculae included, allowing for partial volume "
            "and the coil's shading"
        )
    if "lv_peak_ejection_rate_ml_per_s" in study:
        yield "Peak rates are the steepest slopes of the volume curve"


def _wall(study: Study) -> Iterator[str]:
    measured = "Wall thickness was measured at right angles to the wall's midline"
    if count := sum(key in study for key in _SEGMENT_KEYS):
        yield f"{measured}, in {'' if count == len(SECTORS) else f'{count} of the '}16 segments [aha]"
    elif count := sum(key in study for key in _REGION_KEYS):
        yield (
            f"{measured}, in {'' if count == len(_REGION_KEYS) else f'{count} of '}nine regions: the images had no "
            "patient orientation, so each standard segment [aha] was merged with its mirror image, "
            "anterior with inferior"
        )


def _long_axis_sizes(study: Study) -> Iterator[str]:
    for key, volumes, length in (
        ("lv_long_axis_method", "Long-axis LV volumes", "longer"),
        ("la_method", "Left atrial volumes", "shorter"),
        ("ra_method", "Right atrial volumes", ""),
    ):
        if planes := study.get(key):
            views = f", from the four- and two-chamber views and the {length} of their lengths"
            yield f"{volumes} are by the {planes} area-length method{views if planes == 'biplane' else ''}"
    if "lv_long_axis_method" in study and "la_method" in study:
        yield "Each chamber was closed by a straight line between its valve's hinges"


def _long_axis_motion(study: Study) -> Iterator[str]:
    if "mapse_mm" in study:
        view = " in the four-chamber view" if "mapse_septal_mm" in study else ""
        yield f"MAPSE is the greatest mean descent of the two mitral hinges along the LV's axis{view}"
    if "mitral_s_prime_cm_per_s" in study:
        yield "Mitral annular velocities are the means of those hinges' peak speeds"
    if "tapse_mm" in study:
        yield "TAPSE is the furthest that the lateral tricuspid hinge moved from ED, in a straight line"
    if "rv_fac_percent" in study:
        yield "The RV's fractional area change is from the four-chamber view, at the LV's ED and ES"


def _tracking(study: Study) -> Iterator[str]:
    if any(key in study for key in ("gcs_percent", "gls_percent", "la_reservoir_strain_percent")):
        yield (
            "Lagrangian strain from ED was measured by feature tracking, in which a spline model of the wall was "
            "registered to each frame and held to the contours, and global values are the peaks of the global curves"
        )
    if "gcs_percent" in study:
        yield (
            "Circumferential strain is that of the mid-wall, and radial strain that of the compact wall, whose "
            "thickening was limited to what conservation of volume allows, so that it is not an independent measure"
        )
    if "twist_deg" in study:
        yield "Twist is the peak of apical less basal rotation"


def _long_axis_strain(study: Study) -> Iterator[str]:
    if views := study.get("gls_views"):
        yield f"Longitudinal strain is that of the mid-wall from hinge to hinge, in the {listed_views(views)}"
    if "rv_free_wall_strain_percent" in study:
        yield "The RV's free-wall strain is the change in the length of its outline in the four-chamber view"
    if "la_reservoir_strain_percent" in study:
        yield "Left atrial strain is the change in the length of its outline from hinge to hinge"


def _fitted_heart(study: Study) -> Iterator[str]:
    if "model_lv_edv_ml" in study or "model_lv_volume_ml" in study:
        yield (
            "The fitted heart's values are those of a biventricular spline template, learned from public contours "
            "[acdc], that was fitted to the contours of all views and frames with a shift for each breath-hold"
        )
    if "model_radial_strain_percent" in study:
        yield "Its strain is that of the mid-wall at ES, in three dimensions, with the wall's volume held constant"
        if "model_longitudinal_strain_percent" not in study:
            yield "With no long-axis view, its base's descent was estimated from the stroke volume"


def _patient(study: Study) -> Iterator[str]:
    if "bsa_m2" in study:
        yield "Values were indexed to the body surface area [bsa]"
    if "outside_range" in study:
        whose = "by sex" if study.get("sex") else "of either sex"
        yield f"Reference ranges are those for adults {whose} [ranges]"


_TOPICS = (
    _program,
    _contours,
    _long_axis_contours,
    _adaptations,
    _edits,
    _phases,
    _ventricles,
    _wall,
    _long_axis_sizes,
    _long_axis_motion,
    _tracking,
    _long_axis_strain,
    _fitted_heart,
    _patient,
)
