"""Draw the manual's pictures and the icons again, from the synthetic sample, in the test host."""

import numpy as np
import slicer
from PIL import Image

import host
from cardiac_cine.cine import Segmentation
from cardiac_cine.report.pictures import Painter
from cardiac_cine.sample import synthetic_sample
from host import rendering
from host.application import screenshot
from support.processes import MODULES, ROOT

SIDE = 300


def icons():
    cine, truth = synthetic_sample()
    drawn = Painter(Segmentation(truth), 512).frame(0, [6])[0]
    alpha = 255 * drawn.any(-1, keepdims=True).astype(np.uint8)
    ring = np.where((drawn == (46, 184, 114)).all(-1, keepdims=True), (240, 176, 40), (150, 150, 150)).astype(np.uint8)
    places = {"Resources/CardiacCine.png": drawn, "CardiacAtlasEM/Resources/Icons/CardiacAtlasEM.png": drawn}
    for place, colours in (places | {"EpicardialLevelSet/Resources/Icons/EpicardialLevelSet.png": ring}).items():
        Image.fromarray(np.concatenate([colours, alpha], -1)).resize((128, 128), Image.LANCZOS).save(ROOT / place)
    Image.fromarray((cine.voxels[0, 6] * 0.6).clip(0, 255).astype(np.uint8)).save(
        ROOT / "CardiacAtlasEM/Resources/Icons/SyntheticCine.png"
    )


def panels_and_views():
    host.start()
    (folder := ROOT / "Resources" / "Screenshots").mkdir(exist_ok=True)
    for module in MODULES[::-1]:
        slicer.mrmlScene.Clear()
        for name in ("Red", "Yellow", "Green"):
            slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode").SetDimensions(SIDE, SIDE, 1)
        widget = slicer.util.getModuleWidget(module)
        widget.ui.sampleButton.click()
        widget.ui.applyButton.click()
        screenshot(widget, folder / f"{module}.png")
    rendering.three_d_view(SIDE)  # which makes the camera
    widget.ui.showButton.click()
    views = [*map(rendering.slice_view, ("Yellow", "Red", "Green")), rendering.three_d_view(SIDE)]
    Image.fromarray(np.concatenate(views, 1)).save(folder / "views.png")


if __name__ == "__main__":
    icons()
    panels_and_views()
