"""The level set on Sunnybrook, which no shipped model has seen, and on acdc/validation."""

from dataclasses import replace

import numpy as np

from atlas_em.pipeline import segment as segment_ventricles
from benchmarks import table, triple
from benchmarks.levelset_paper import STARTS
from cardiac_cine.imaging.masks import dice, whole_image
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium
from cardiac_cine.progress import silent
from epicardial_levelset.cues import PIXEL_MM
from epicardial_levelset.initialisation.first_fit import free_fit, starting_fit
from epicardial_levelset.initialisation.starts import automatic_start, given_start
from epicardial_levelset.model import Model
from epicardial_levelset.pipeline import follow, segment
from epicardial_levelset.regions import region_mask
from epicardial_levelset.settings import METHODS
from epicardial_levelset.shape import COEFFICIENTS, POSE
from support.real_data import contoured_dice, flicker, sunnybrook, validation

VARIANTS = [replace(METHODS[name], dynamics=dynamics) for name in METHODS for dynamics in (True, False)]


def name_of(settings):
    return f"`{settings.method}`" + ", no dynamics" * (not settings.dynamics)


def fractions(mask, study):
    """True and false positive fractions (figure 3 of the paper) in the basal, middle and apical thirds."""
    truth = study.epi[study.ed]
    slices = np.flatnonzero(truth.any((1, 2)))[:: apex_direction(truth.sum((1, 2)))]
    each = np.array([[(mask[s] & truth[s]).sum(), (mask[s] & ~truth[s]).sum()] / truth[s].sum() for s in slices])
    return [third.mean(0) for third in np.array_split(each, 3)]


def automatic():
    def row(name, masks):
        scores = [contoured_dice(mask, study.epi) for mask, study in zip(masks, sunnybrook(), strict=True)]
        true, false = np.mean([fractions(m[s.ed], s) for m, s in zip(masks, sunnybrook(), strict=True)], 0).T
        return (
            name,
            np.mean(scores),
            min(scores),
            triple(true, 2),
            triple(false, 2),
            f"{np.mean(list(map(flicker, masks))):.2%}",
        )

    for settings in VARIANTS:
        yield row(name_of(settings), [segment(study.cine, settings).labels.voxels > 0 for study in sunnybrook()])
    for network in (True, False):
        masks = []
        for cine in (study.cine for study in sunnybrook()):
            start = automatic_start(cine, "lv", network=network, point=None, progress=silent)
            whole = whole_image(cine.voxels.shape)
            masks.append(start.window.restorer(whole, cine.geometry.pixel_mm)(start.inside) > 0.5)
        yield row(f"the start of `{'learned' if network else 'bands'}` alone", masks)


def pairs():
    for name in METHODS:
        settings, scores = replace(METHODS[name], dynamics=False), []
        for region in ("lv", "heart"):
            model = Model.load(region=region)
            masks = [
                (segment(s.cine, settings, model=model).labels.voxels > 0, region_mask(s.labels, region))
                for s in validation()
            ]
            scores.append(np.mean([dice(found[f], truth[f]) for found, truth in masks for f in range(2)]))
        yield f"`{name}`", *scores


def starts():
    """Move the mean shape, posed on the experts' ED contours, in the paper's 81 ways. The start has no weight."""
    model = Model.load()
    for settings in [*(variant for variant in VARIANTS if variant.method == "bands"), METHODS["published"]]:
        scores = []
        for study in sunnybrook():
            # The five frames of ED's own window are all that its contours depend on.
            frames = (study.ed + np.arange(-2, 3)) % len(study.epi)
            cine, truth = replace(study.cine, voxels=study.cine.voxels[frames]), study.epi[frames]
            start = given_start(cine, truth)
            fit = starting_fit(cine, start, settings, model)
            fit.contours[..., COEFFICIENTS] = 0
            scores.append([])
            for move in STARTS * [*[cine.geometry.pixel_mm[0] / PIXEL_MM] * 2, 1, 1]:  # in pixels of the image
                contours, inside = fit.contours[2, fit.present[2]], np.zeros_like(start.inside)
                contours[:, :POSE] += move
                inside[2, fit.present[2]] = fit.terms.shape.distances(contours, *map(np.arange, start.window.shape)) < 0
                mask = free_fit(cine, replace(start, inside=inside), settings, model).evolved().mask(cine)
                scores[-1].append(contoured_dice(mask, truth))
        scores = np.array(scores)
        yield (
            name_of(settings),
            scores.mean(),
            scores.min(),
            f"{(scores >= scores.max(1, keepdims=True) - 0.02).mean():.1%}",
        )


def drawn():
    """Draw the cavity at ED and score it at ES, both by the experts; and likewise a model-labelled epicardium."""
    cases = []
    for study in sunnybrook():
        es = study.es
        modelled = inside_epicardium(segment_ventricles(study.cine).labels.voxels)
        cases.append([(study.cine, masks, study.ed, es) for masks in (study.endo, modelled)])

    def score(cine, masks, ed, es, settings):
        drawing = masks * (np.arange(len(masks)) == ed)[:, None, None, None]
        found = follow(cine, replace(cine, voxels=drawing), settings).labels.voxels[es] > 0 if settings else masks[ed]
        return contoured_dice(found[None], masks[es, None])

    for settings in [None, *(variant for variant in VARIANTS if variant.method != "learned")]:
        scores = np.mean([[score(*case, settings) for case in both] for both in cases], 0)
        yield name_of(settings) if settings else "the drawing, copied", *scores


def main():
    header = ["Method", "Dice", "Worst", "TPF base / mid / apex", "FPF base / mid / apex", "Flicker"]
    table("Sunnybrook LV epicardium at ED, automatic", header, automatic())
    table("acdc/validation, ED and ES, no dynamics", ["Method", "Dice, `lv`", "Dice, `heart`"], pairs())
    table("The paper's 81 starts", ["Method", "Mean Dice", "Worst", "Within 0.02 of the best"], starts())
    table("ED drawn, Dice at ES", ["Method", "Experts' endocardium", "Model-labelled epicardium"], drawn())
