"""Draw the two papers' figures from our results, into docs/evidence/figures. None shows an image of a patient."""

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from support.processes import ROOT

FOLDER = ROOT / "docs" / "evidence" / "figures"
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#888888"
CUES = {"mean": "Mean intensity (wall 0, blood 1)", "a1": "AR coefficient a1", "a2": "AR coefficient a2"}


def save(figure, name):
    FOLDER.mkdir(exist_ok=True)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):  # small, and the same on every run
        figure.savefig(FOLDER / f"{name}.svg", metadata={"Date": None, "Creator": None})


def regressions(name, volumes, reference):
    """Figures 6 and 7 of the atlas paper, from (structure, 2, frame) ml: the reference's and ours."""
    figure = Figure((9, 3.1), layout="constrained")
    for axes, title, (true, found) in zip(figure.subplots(1, 3), ("LV", "Myocardium", "RV"), volumes, strict=True):
        ends = np.array([0, 1.05 * max(true.max(), found.max())])
        slope, intercept = np.polyfit(true, found, 1)
        axes.plot(ends, ends, ":", color=GREY, label="Equal volumes")
        axes.plot(ends, slope * ends + intercept, color=ORANGE, label=f"y = {slope:.2f} x {intercept:+.0f}")
        axes.plot(true, found, ".", color=BLUE)
        axes.set(xlim=ends, ylim=ends, xlabel=f"{reference}, ml", ylabel="Automatic, ml")
        axes.set_title(f"{title}, r = {np.corrcoef(true, found)[0, 1]:.2f}")
        axes.legend(frameon=False, loc="upper left")
    save(figure, name)


def cue_histograms(name, model):
    """Figure 1 of the level-set paper."""
    figure = Figure((9, 2.6), layout="constrained")
    for axes, (cue, label) in zip(figure.subplots(1, 3), CUES.items(), strict=True):
        values, inside, outside = model.histogram(cue)
        axes.plot(values, inside, color=ORANGE, label="Heart")
        axes.plot(values, outside, color=BLUE, label="Background")
        axes.set(xlabel=label, ylim=0)
    figure.axes[0].set_ylabel("Share of pixels")
    figure.axes[0].legend(frameon=False)
    save(figure, name)


def positive_fractions(name, panels):
    """Figure 3 of the level-set paper. Each row has two sets of (score, slice) by scan: with dynamics, and without."""
    scans = list(next(iter(panels.values()))[0])
    figure = Figure((10.5, 5.2), layout="constrained")
    grid = figure.subplots(len(panels), len(scans), sharex="col", sharey=True)
    for row, (start, variants) in zip(grid, panels.items(), strict=True):
        row[0].set_ylabel(start)
        for axes, scan in zip(row, scans, strict=True):
            for scores, line, suffix in zip(variants, (".-", ".:"), ("", ", no dynamics"), strict=True):
                true, false = scores[scan][:2]
                slices = 1 + np.arange(len(true))
                axes.plot(slices, true, line, color=BLUE, label=f"True positive{suffix}")
                axes.plot(slices, false, line, color=ORANGE, label=f"False positive{suffix}")
            axes.set(xticks=slices)
    for top, bottom, scan in zip(grid[0], grid[-1], scans, strict=True):
        top.set(title=scan, ylim=0)
        bottom.set_xlabel("Slice, from the base")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    save(figure, name)
