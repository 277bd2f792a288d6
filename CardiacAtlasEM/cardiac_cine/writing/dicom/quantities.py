"""The measurements that go into the SR, and the codes that say what each one is.

Standard codes come from pydicom's copy of PS3.16. A private code is used only where the standard has none.
"""

from dataclasses import dataclass, replace

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from cardiac_cine.cine import View
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.long_axis import ventricle_views
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import ATRIA, EPICARDIUM

DCM, LN, SCT = codes.DCM, codes.LN, codes.SCT
PRIVATE_SCHEME = "99CARDIACCINE"
UNITS = {
    "ml": Code("ml", "UCUM", "ml"),
    "ml/m²": Code("ml/m2", "UCUM", "ml/m2"),
    "ml/s": Code("ml/s", "UCUM", "ml/s"),
    "l/min": Code("l/min", "UCUM", "l/min"),
    "l/min/m²": Code("l/min/m2", "UCUM", "l/min/m2"),
    "g": Code("g", "UCUM", "g"),
    "g/m²": Code("g/m2", "UCUM", "g/m2"),
    "mm": Code("mm", "UCUM", "mm"),
    "cm/s": Code("cm/s", "UCUM", "cm/s"),
    "mm²": Code("mm2", "UCUM", "mm2"),
    "m²": Code("m2", "UCUM", "m2"),
    "%": Code("%", "UCUM", "%"),
    "/min": Code("{H.B.}/min", "UCUM", "BPM"),
}
"""By the units' names in `measuring.names`."""
INDICES = {
    SCT.StrokeVolume: SCT.StrokeIndex,
    SCT.CardiacOutput: SCT.CardiacIndex,
    SCT.RVStrokeVolume: SCT.RVStrokeIndex,
    SCT.RVCardiacOutput: SCT.RVCardiacIndex,
}
"""The concepts that have another name when they are divided by the body surface area."""
VIEWS = {
    View.SHORT_AXIS: SCT.ShortAxis,
    View.FOUR_CHAMBER: SCT.FourChamber,
    View.THREE_CHAMBER: Code("THREE_CHAMBER", PRIVATE_SCHEME, "Three chamber view"),
    View.TWO_CHAMBER: SCT.TwoChamber,
}

_LV, _RV, _WALL = SCT.LeftVentricle, SCT.RightVentricle, SCT.LeftVentricleMyocardium
_ED, _ES = SCT.EndDiastole, SCT.EndSystole
_VOXELS = DCM.SumOfSegmentedVoxelMethodForVolume
_AREA_LENGTH = {"biplane": DCM.AreaLengthBiplane, "single-plane": DCM.AreaLengthSinglePlane}
_FUNCTION = {
    _LV: (
        LN.LeftVentricularEDVolume,
        LN.LeftVentricularESVolume,
        SCT.StrokeVolume,
        LN.LeftVentricularEjectionFractionByMR,
    ),
    _RV: (
        LN.RightVentricularEDVolume,
        LN.RightVentricularESVolume,
        SCT.RVStrokeVolume,
        LN.RightVentricularEjectionFractionByMR,
    ),
}
"""Each ventricle's EDV, ESV, stroke volume and ejection fraction."""
_PAPILLARY_MASS = Code("PAPILLARY_MASS", PRIVATE_SCHEME, "Papillary and trabecular mass")
_EPICARDIAL_VOLUME = Code("EPICARDIAL_VOL", PRIVATE_SCHEME, "Volume within the epicardium")
_PAPILLARY_MUSCLE = {"cavity": DCM.PapillaryMuscleExcluded, "myocardium": DCM.PapillaryMuscleIncluded}
"""Whether the LV's mass holds the papillary muscles, by what they count as."""
_LEFT_ATRIAL_EXTREMES = DCM.LeftAtrialESVolume, DCM.LeftAtrialEDVolume
"""The largest and the smallest volume. As in echocardiography, they are named by the phase of the ventricle."""
_PEAK = Code("PEAK", PRIVATE_SCHEME, "Peak over the cardiac cycle")
"""The standard's Maximum would be false of a negative strain, and its Peak Systolic of a peak after ES."""
_PASSIVE_EF = Code("PASSIVE_EF", PRIVATE_SCHEME, "Passive atrial emptying fraction")
_ACTIVE_EF = Code("ACTIVE_EF", PRIVATE_SCHEME, "Active atrial emptying fraction")


@dataclass(frozen=True)
class Quantity:
    """What a number means.

    Attributes
    ----------
    derivation
        For the largest, the smallest or the peak of several values.
    papillary_muscle
        Whether a mass includes it.
    view
        Where one view alone gave it.
    frames
        The view and frame of its images, where it was read off known frames.
    """

    concept: Code
    site: Code | None = None
    method: Code | None = None
    phase: Code | None = None
    derivation: Code | None = None
    papillary_muscle: Code | None = None
    view: View = View.UNKNOWN
    frames: tuple[tuple[View, int], ...] = ()


def quantities(measurements: Measurements) -> dict[str, Quantity]:
    """Give the meaning of each of a result's values that the SR holds, by its key and in the report's order."""
    first = measurements.result.first
    known = _short_axis(first.view, measurements) | _atria(measurements) | _long_axis_lv(measurements)
    known |= _excursions() | _strains()
    for view in measurements.measured_views:
        if not view.has_chambers:
            known |= _sizes(view, "" if view is first else view.view.key_prefix)
    known |= {
        "heart_rate_bpm": Quantity(LN.HeartRate),
        "bsa_m2": Quantity(LN.BSA, method=DCM.BSAEqualsHTWT360Point5),
    }
    return {key: quantity for key, quantity in known.items() if key in measurements.values}


def _function(name: str, common: Quantity, moments: dict[View, tuple[int, int]]) -> dict[str, Quantity]:
    """Describe a ventricle's volumes and EF. `moments` holds the ED and ES of each view that gave them."""
    assert common.site
    edv, esv, stroke, fraction = _FUNCTION[common.site]
    at_ed, at_es = _frames(moments)
    return {
        f"{name}_edv_ml": replace(common, concept=edv, phase=_ED, frames=at_ed),
        f"{name}_esv_ml": replace(common, concept=esv, phase=_ES, frames=at_es),
        f"{name}_sv_ml": replace(common, concept=stroke),
        f"{name}_ef_percent": replace(common, concept=fraction),
        f"{name}_volume_ml": replace(common, frames=at_ed),
    }


def _frames(moments: dict[View, tuple[int, int]]) -> list[tuple[tuple[View, int], ...]]:
    """Give the views' frames at ED, and those at ES."""
    return [tuple((view, frames[phase]) for view, frames in moments.items()) for phase in (0, 1)]


def _short_axis(view: View, measurements: Measurements) -> dict[str, Quantity]:
    first = measurements.result.first
    moments = {view: first.phases}
    found: dict[str, Quantity] = {}
    for name, site, output in (("lv", _LV, SCT.CardiacOutput), ("rv", _RV, SCT.RVCardiacOutput)):
        common = Quantity(SCT.Volume, site, _VOXELS, view=view)
        filling = replace(common, concept=DCM.PeakFillingRate)
        found |= _function(name, common, {view: first.rv_phases} if name == "rv" else moments) | {
            f"{name}_cardiac_output_l_per_min": replace(common, concept=output),
            f"{name}_peak_ejection_rate_ml_per_s": replace(common, concept=DCM.PeakEjectionRate),
            f"{name}_peak_filling_rate_ml_per_s": filling,
            f"{name}_early_peak_filling_rate_ml_per_s": replace(filling, phase=SCT.DiastolicRapidInflow),
            f"{name}_atrial_peak_filling_rate_ml_per_s": replace(filling, phase=SCT.AtrialSystole),
        }
    phase = None if measurements.ed_frame is None else _ED  # a lone frame may be of any phase
    mass = Quantity(LN.LeftVentricleMass, _LV, _VOXELS, phase, view=view, frames=_frames(moments)[0])
    return found | {
        "lv_mass_g": replace(mass, papillary_muscle=_PAPILLARY_MUSCLE.get(first.provenance.papillary)),
        "lv_papillary_mass_g": replace(mass, concept=_PAPILLARY_MASS),
        "max_wall_thickness_mm": replace(mass, concept=DCM.WallThickness, method=None, derivation=SCT.Maximum),
    }


def _atria(measurements: Measurements) -> dict[str, Quantity]:
    found: dict[str, Quantity] = {}
    for name, site in zip(ATRIA, (SCT.LeftAtrium, SCT.RightAtrium), strict=True):
        volume = Quantity(SCT.Volume, site, _AREA_LENGTH.get(measurements.planes.get(f"{name}_method", "")))
        largest, smallest = _LEFT_ATRIAL_EXTREMES if name == "la" else (SCT.Volume, SCT.Volume)
        found |= {
            f"{name}_max_ml": replace(volume, concept=largest, derivation=SCT.Maximum),
            f"{name}_min_ml": replace(volume, concept=smallest, derivation=SCT.Minimum),
            f"{name}_ef_percent": replace(volume, concept=SCT.CardiacEjectionFraction),
            f"{name}_pre_contraction_ml": replace(volume, phase=DCM.StartOfAtrialContraction),
            f"{name}_passive_ef_percent": replace(volume, concept=_PASSIVE_EF),
            f"{name}_active_ef_percent": replace(volume, concept=_ACTIVE_EF),
            f"{name}_volume_ml": volume,
        }
    return found


def _long_axis_lv(measurements: Measurements) -> dict[str, Quantity]:
    if not (method := measurements.planes.get("lv_long_axis_method")):
        return {}
    moments = {view.view: (view.ed, view.es) for view in ventricle_views(measurements.long_axis)}
    at_ed, at_es = _frames(moments)
    return _function(f"lv_{method.replace('-', '_')}", Quantity(SCT.Volume, _LV, _AREA_LENGTH[method]), moments) | {
        "lv_length_ed_mm": Quantity(SCT.Length, _LV, phase=_ED, frames=at_ed),
        "lv_length_es_mm": Quantity(SCT.Length, _LV, phase=_ES, frames=at_es),
        "lv_length_mm": Quantity(SCT.Length, _LV, frames=at_ed),
    }


def _excursions() -> dict[str, Quantity]:
    view = View.FOUR_CHAMBER
    return {
        "mapse_mm": Quantity(DCM.ExcursionDistance, SCT.MitralAnnulus),
        "mapse_septal_mm": Quantity(DCM.ExcursionDistance, SCT.MedialMitralAnnulus, view=view),
        "mapse_lateral_mm": Quantity(DCM.ExcursionDistance, SCT.LateralMitralAnnulus, view=view),
        "tapse_mm": Quantity(LN.TricuspidAnnularPlaneSystolicExcursionTAPSE, SCT.TricuspidAnnulus, view=view),
        "rv_fac_percent": Quantity(LN.RightVentricularFractionalAreaChange, _RV, view=view),
        "rv_basal_diameter_mm": Quantity(SCT.Diameter, _RV, phase=_ED, view=view),
        "mitral_s_prime_cm_per_s": Quantity(SCT.LeftVentricularPeakSystolicTissueVelocity, SCT.MitralAnnulus),
        "mitral_e_prime_cm_per_s": Quantity(SCT.LeftVentricularPeakEarlyDiastolicTissueVelocity, SCT.MitralAnnulus),
        "mitral_a_prime_cm_per_s": Quantity(SCT.LVPeakDiastolicTissueVelocityDuringAtrialSystole, SCT.MitralAnnulus),
    }


def _strains() -> dict[str, Quantity]:
    """Describe the global peaks. Radial strain is of the whole wall, and the LV's other two are of its middle layer."""
    middle, view = DCM.MyocardialMidlayerMethod, View.SHORT_AXIS
    strains = {
        "gcs_percent": Quantity(DCM.CircumferentialLagrangianStrain, _WALL, middle, view=view),
        "grs_percent": Quantity(DCM.RadialLagrangianStrain, _WALL, view=view),
        "gls_percent": Quantity(DCM.PeakLongitudinalLagrangianStrain, _WALL, middle),
        "la_reservoir_strain_percent": Quantity(DCM.PeakLongitudinalLagrangianStrain, SCT.LeftAtrium),
        "rv_free_wall_strain_percent": Quantity(DCM.PeakLongitudinalLagrangianStrain, _RV, view=View.FOUR_CHAMBER),
    }
    return {key: replace(strain, derivation=_PEAK) for key, strain in strains.items()}


def _sizes(view: Segmentation, prefix: str) -> dict[str, Quantity]:
    """Describe a view that has no measures of function: an epicardium, a drawn cavity, or a lone short-axis slice.

    `prefix` is what its keys start with.
    """
    at_ed, at_es = _frames({view.view: view.phases})
    found: dict[str, Quantity] = {}
    for structure in view.label_set:
        is_outline = structure.key == EPICARDIUM
        name = prefix + structure.measured_as
        volume = Quantity(SCT.Volume, Code(structure.code, "SCT", structure.meaning), _VOXELS, view=view.view)
        area = replace(volume, concept=LN.EpicardialArea if is_outline else SCT.Area, method=None)
        if is_outline:
            volume = replace(volume, concept=_EPICARDIAL_VOLUME)
        for unit, size in (("ml", volume), ("area_mm2", area)):
            found |= {
                f"{name}_ed_{unit}": replace(size, phase=_ED, frames=at_ed),
                f"{name}_es_{unit}": replace(size, phase=_ES, frames=at_es),
                f"{name}_{unit}": replace(size, frames=at_ed),
            }
    return found
