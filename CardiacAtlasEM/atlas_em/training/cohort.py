"""A corrected cohort as a dataset: the frames that people have checked."""

from dataclasses import replace

import numpy as np

from atlas_em.adaptation.checked import CohortReader
from cardiac_cine.cine import View
from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress
from cardiac_cine.structures import LV, VENTRICLES
from cardiac_cine.workflow.dataset import Subject


def cohort_subjects(reader: CohortReader, view: View, progress: Progress) -> list[Subject]:
    """Give a subject for each study in which that view was checked. A stack's frames need all three structures."""
    subjects, needed = [], VENTRICLES.values if view is View.SHORT_AXIS else [LV]
    for checked in reader.views(progress):
        found = checked.result
        frames = [frame for frame in checked.frames if np.isin(needed, found.labels.voxels[frame]).all()]
        if found.view is view and found.image and frames:
            cine = replace(found.image, voxels=found.image.voxels[frames], times_ms=None, beat_frames=None, source=None)
            hinges = found.hinges.known[frames] if found.hinges else None
            subjects.append(Subject(checked.study, cine, found.labels.voxels[frames], hinges))
    if not subjects:
        lack = f"No study of the cohort has a {view.words} view that was corrected or accepted."
        raise CineError(" ".join([lack, *(reader.notes or ["Review some first."])]))
    return subjects
