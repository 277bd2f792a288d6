"""Read a surveyed examination: its short-axis stack, and the slices that may be its long-axis views."""

from dataclasses import replace

from cardiac_cine.cine import FEWEST_STACK_SLICES, Examination
from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading.dicom.assemble import load
from cardiac_cine.reading.dicom.long_axis import load_slices, long_axis_acquisitions
from cardiac_cine.reading.dicom.stacks import Stack
from cardiac_cine.reading.dicom.survey import Survey


def load_examination(survey: Survey, series: str | None, progress: Progress = silent) -> Examination:
    """Read the stack that `Survey.choose` gives, with its long-axis cines; or those alone, where there is no stack."""
    listed = survey.restricted_to(series)
    if series not in survey.stacks and listed.has_only_single_views:
        cines, notes = load_slices(long_axis_acquisitions(list(listed.stacks.values()), None))
        if not cines:
            raise CineError(notes[0])
        defects = listed.with_file_defects(Stack([], tuple(notes)))
        cines = [replace(c, notes=(*c.notes, *defects.notes), warnings=(*c.warnings, *defects.warnings)) for c in cines]
        return Examination({}, tuple(cines))
    return with_long_axis(listed, survey.choose(series), progress)


def with_long_axis(survey: Survey, stack: Stack, progress: Progress = silent) -> Examination:
    """Read a stack, and the survey's cines that cut it lengthwise."""
    cine = load(stack, progress=progress)
    if stack.slices < FEWEST_STACK_SLICES:
        return Examination({}, (cine,)) if stack.slices == 1 else Examination.of(cine)
    cines, notes = load_slices(long_axis_acquisitions(list(survey.stacks.values()), stack))
    return Examination.of(replace(cine, notes=(*cine.notes, *notes)), cines)
