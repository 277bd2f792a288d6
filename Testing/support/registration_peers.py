"""Open registration methods as wall trackers, for the benchmark `strain`.

Each takes two images, in units of the blood's signal, and gives the complex displacement in pixels from the first to
the second. `GRIDS` holds the settings from which the benchmark picks each one's best.
"""

import shutil
import tempfile
from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from cardiac_cine.parallel import in_threads


def _field(image):
    return sitk.GetArrayFromImage(image) @ [1, 1j]


def demons(fixed, moving, sigma, iterations):
    fixed, moving, field = sitk.GetImageFromArray(fixed), sitk.GetImageFromArray(moving), None
    for shrink in (4, 2, 1):
        pair = [sitk.BinShrink(image, [shrink] * 2) for image in (fixed, moving)]
        method = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        method.SetNumberOfIterations(iterations)
        method.SetStandardDeviations(sigma)
        start = [] if field is None else [sitk.Resample(field, pair[0], useNearestNeighborExtrapolator=True)]
        field = method.Execute(*pair, *start)
    return _field(field)


def b_spline(fixed, moving, spacing, iterations):
    fixed, moving = sitk.GetImageFromArray(fixed), sitk.GetImageFromArray(moving)
    spline = sitk.BSplineTransformInitializer(fixed, [max(round(side / spacing), 1) for side in fixed.GetSize()])
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMeanSquares()
    method.SetOptimizerAsLBFGSB(numberOfIterations=iterations, gradientConvergenceTolerance=1e-7)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetInitialTransform(spline, True)
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([2, 0])
    method.Execute(fixed, moving)
    return _field(sitk.TransformToDisplacementField(spline, size=fixed.GetSize()))


def syn(fixed, moving, metric, sigma):
    import ants

    folder = tempfile.mkdtemp()
    found = ants.registration(
        *(ants.from_numpy(image.T.copy()) for image in (fixed, moving)),
        "SyNOnly",
        initial_transform="Identity",
        outprefix=f"{folder}/",
        syn_metric=metric,
        syn_sampling=2,
        flow_sigma=sigma,
        reg_iterations=(30, 20, 10),
    )
    field = ants.image_read(found["fwdtransforms"][0]).numpy()
    shutil.rmtree(folder)
    return (field @ [1, 1j]).T


def dis(fixed, moving, patch, smoothness):
    import cv2

    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(0)
    flow.setPatchSize(patch)
    flow.setPatchStride(patch // 4)
    flow.setVariationalRefinementAlpha(smoothness)
    return flow.calc(*((170 * image).clip(0, 255).astype(np.uint8) for image in (fixed, moving)), None) @ [1, 1j]


GRIDS = {
    "SimpleITK's demons": (demons, list(product((0.7, 1.2, 2.0, 3.0), (15, 50)))),
    "SimpleITK's B-spline": (b_spline, list(product((6, 10, 16), (10, 25)))),
    "ANTs SyN": (syn, list(product(("CC", "meansquares"), (1.5, 3, 8)))),
    "OpenCV's DIS flow": (dis, list(product((4, 8, 12), (5, 20, 80)))),
}


def followed(register, settings, images, points, last, is_stepwise):
    """Give where (slice, ...) complex pixel positions on the first of (frame, slice, row, column) images lie on
    another.

    That `last` frame is registered to the first or, if `is_stepwise`, each frame up to it to the one before.
    """

    def follow(index):
        path = [points[index]]
        for frame in range(1, last + 1) if is_stepwise else [last]:
            field = register(images[(frame - 1) * is_stepwise, index], images[frame, index], *settings)
            at = path[-1 if is_stepwise else 0]
            path.append(at + ndimage.map_coordinates(field, [at.imag, at.real], order=1, mode="nearest"))
        return path[-1]

    if register is syn:  # it is not safe in threads, and uses the cores itself
        return np.array(list(map(follow, range(len(points)))))
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)  # the slices are shared among the cores instead
    return np.array(list(in_threads(follow, range(len(points)))))
