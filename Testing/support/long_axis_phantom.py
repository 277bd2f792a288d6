"""Long-axis labels with known volumes and excursions. Each chamber is half an ellipsoid on its valve."""

import numpy as np

from cardiac_cine.cine import CHAMBERS, Cine, Geometry, View

TURN = 0.7
_TIMES, _SQUEEZE = [0, 0.4, 0.6, 0.8, 1], [0, 1, 0.4, 0.4, 0]
_MAPSE, _TAPSE, _LENGTH = 14.0, 22.0, 92.0
_LV, _LA, _RA = (26, 19), (19, 25), (17, 22)
"""Half widths at ED and ES. In the two-chamber view, the left atrium is a tenth wider."""
_DEPTH = 36.0


def _half_ellipsoid_ml(a, b, length):
    return 2 / 3 * np.pi * a * b * length / 1000


def _left_atrium_ml(squeeze):
    width = np.interp(squeeze, [0, 1], _LA)
    return _half_ellipsoid_ml(width, 1.1 * width, _DEPTH + _MAPSE * squeeze)


TRUTH = {
    "la_min_ml": _left_atrium_ml(0),
    "la_pre_contraction_ml": _left_atrium_ml(0.4),
    "la_max_ml": _left_atrium_ml(1),
    "ra_min_ml": _half_ellipsoid_ml(_RA[0], _RA[0], _DEPTH),
    "ra_max_ml": _half_ellipsoid_ml(_RA[1], _RA[1], _DEPTH + _TAPSE),
    "lv_biplane_edv_ml": _half_ellipsoid_ml(_LV[0], _LV[0], _LENGTH),
    "lv_biplane_esv_ml": _half_ellipsoid_ml(_LV[1], _LV[1], _LENGTH - _MAPSE),
    "lv_length_ed_mm": _LENGTH,
    "mapse_mm": _MAPSE,
    "tapse_mm": _TAPSE,
}


def labels(view, turn=TURN, pixel_mm=(1.2, 1.2), frames=25):
    """The apex lies in the direction `turn`, from the columns towards the rows. The lateral tricuspid hinge moves
    straight towards it."""
    rows, columns = np.indices([int(260 / mm) for mm in pixel_mm])
    local = (columns * pixel_mm[1] - 130.3 + 1j * (rows * pixel_mm[0] - 129.6)) * np.exp(-1j * turn)
    z, across = local.real + 20, local.imag

    def half(middle, width, base, tip):
        depth = (z - base) / (tip - base)
        return (depth > 0) & (np.hypot(depth, (across - middle) / width) < 1)

    images = []
    for squeeze in np.interp(np.arange(frames) / frames, _TIMES, _SQUEEZE):
        lv, la, ra = (np.interp(squeeze, [0, 1], widths) for widths in (_LV, _LA, _RA))
        image = 1 * half(0, lv, _MAPSE * squeeze, _LENGTH)
        image += 4 * half(0, la * (1.1 if view is View.TWO_CHAMBER else 1), _MAPSE * squeeze, -_DEPTH)
        image += 5 * half(ra - 74, ra, _TAPSE * squeeze, -_DEPTH) * (view is View.FOUR_CHAMBER)
        images.append([image])
    times = tuple(np.arange(frames) * 900 / frames)
    geometry = Geometry.from_spacing(6, *pixel_mm)
    return Cine(np.array(images, np.uint8), geometry, times, 900, view=view, label_set=CHAMBERS[view])
