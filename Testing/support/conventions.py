"""Other ways to contour the same hearts. Each takes the (2, slice, row, column) labels of ED and ES, and their cine."""

import numpy as np
from scipy import ndimage

from cardiac_cine.imaging.masks import grown, signed_distance
from cardiac_cine.labels.papillary import cavity_muscle
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium
from cardiac_cine.structures import BACKGROUND, LV, MYOCARDIUM, RV

ED, ES = 0, 1


def _scaled(mask, share):
    """A (row, column) mask with this share of its area, about its own centre."""
    if not mask.any():
        return mask
    centre, step = np.argwhere(mask).mean(0), share**-0.5
    values = ndimage.affine_transform(ndimage.gaussian_filter(mask * 1.0, 0.7), [step, step], centre * (1 - step))
    return values >= np.sort(values, None)[-max(1, round(share * mask.sum()))]


def _offset(mask, mm, pixel_mm):
    return ndimage.gaussian_filter(signed_distance(mask, pixel_mm), 0.8) < mm if mask.any() else mask


def _with_cavity(image, cavity):
    image[(image == LV) | (grown(cavity) & ~cavity)] = MYOCARDIUM
    image[cavity] = LV


def cavities(frame, share, values=(LV, RV)):
    def convention(labels, cine):
        labels = labels.copy()
        for image in labels[frame]:
            if LV in values:
                _with_cavity(image, _scaled(image == LV, share))
            if RV in values:
                image[(image == BACKGROUND) & _scaled(image == RV, share)] = RV
        return labels

    return convention


def epicardium(mm):
    def convention(labels, cine):
        labels = labels.copy()
        for image in labels.reshape(-1, *labels.shape[2:]):
            left = _offset(inside_epicardium(image), mm, cine.geometry.pixel_mm) | grown(image == LV)
            freed = inside_epicardium(image) & ~left
            image[freed] = (grown(image == RV, 2) * RV)[freed]
            image[left & (image != LV)] = MYOCARDIUM
        return labels

    return convention


def wider_cavity(mm):
    """The endocardium further out by a distance, at ES only."""

    def convention(labels, cine):
        labels = labels.copy()
        for image in labels[ES]:
            _with_cavity(image, _offset(image == LV, mm, cine.geometry.pixel_mm))
        return labels

    return convention


def without_basal_slice(labels, cine):
    labels = labels.copy()
    for stack in labels[:, :: apex_direction(inside_epicardium(labels).sum((2, 3)))]:
        basal = stack[: (stack == LV).any((1, 2)).argmax() + 1]
        basal[inside_epicardium(basal)] = BACKGROUND
    return labels


def with_further_basal_slice_at_es(labels, cine):
    labels = labels.copy()
    stack = labels[ES, :: apex_direction(inside_epicardium(labels).sum((2, 3)))]
    if base := (stack == LV).any((1, 2)).argmax():
        np.copyto(stack[base - 1], stack[base], where=inside_epicardium(stack[base]))
    return labels


def papillary_as_wall(labels, cine):
    return np.where(cavity_muscle(cine.voxels, labels).mask, np.uint8(MYOCARDIUM), labels)


def combined(*conventions):
    def convention(labels, cine):
        for one in conventions:
            labels = one(labels, cine)
        return labels

    return convention
