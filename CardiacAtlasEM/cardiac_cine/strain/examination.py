"""Track every view of a result that allows it."""

from cardiac_cine.cine import CHAMBERS, Segmentation
from cardiac_cine.labels.structures import VENTRICLES
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.summary import phases_of
from cardiac_cine.strain.long_axis import add_long_axis
from cardiac_cine.strain.result import Strain
from cardiac_cine.strain.short_axis import add_short_axis


def strain_of(segmentation: Segmentation, measurements: Measurements) -> Strain:
    """Give a result's strain. What cannot be tracked is left out, with a note."""
    strain = Strain()
    long_axis = [view for view in measurements.long_axis if view.has_valve and _is_trackable(view.segmentation)]
    if measurements.contours and _is_trackable(segmentation):
        add_short_axis(strain, segmentation, measurements.contours, phases_of(measurements)[0], measurements.es_frame)
    elif not long_axis and segmentation.label_set in (VENTRICLES, *CHAMBERS.values()):
        strain.notes.append(
            "There is no strain. It needs the images of a whole cine, with the LV's cavity and wall on the short axis, "
            "or its cavity and the left atrium on the long axis."
        )
    add_long_axis(strain, long_axis)
    return strain


def _is_trackable(view: Segmentation) -> bool:
    return view.image is not None and view.labels.cycle.is_film
