"""From a corrected cohort to an adapted model, and back to the studies that nobody has reviewed."""

from dataclasses import dataclass, replace
from pathlib import Path

from atlas_em.adaptation.checked import CohortReader
from atlas_em.adaptation.learning import Example, learned
from atlas_em.adaptation.model import ADAPTED, Adaptation, save_adapted
from atlas_em.adaptation.self_check import SelfCheck
from atlas_em.examination import ExaminationMethod
from atlas_em.settings import METHODS
from cardiac_cine.cine import CHAMBERS, View
from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.structures import VENTRICLES
from cardiac_cine.workflow.redoing import redo_unreviewed
from cardiac_cine.writing.record import Record

FEWEST_STUDIES = 5
"""With fewer, leaving one out cannot tell a convention from chance."""
_READ = 0.8
"""The share of the time that reading and segmenting the studies takes."""


@dataclass(frozen=True)
class Outcome:
    """What `adapt` found.

    Attributes
    ----------
    checks
        Of each view that enough studies had.
    report, conclusion
        For the user: the checks as tables, and whether the model was written.
    """

    checks: dict[View, SelfCheck]
    report: str
    conclusion: str

    @property
    def is_written(self) -> bool:
        """Whether the model helps on any view, and so was written."""
        return any(check.helps for check in self.checks.values())


def adapt(
    results: Path,
    file: Path,
    *,
    model: Path | None = None,
    long_axis_model: Path | None = None,
    studies: Path | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Learn from a cohort's corrected and accepted studies, and write the model if it helps on those left out.

    Parameters
    ----------
    model, long_axis_model
        The networks to adapt, in place of the shipped ones. Of an adapted file, only the networks count.
    studies
        The folder of the images, if they have moved.
    """
    long_axis_model = Adaptation.in_files(model, long_axis_model).long_axis_model
    ExaminationMethod(METHODS["learned"], None, model, long_axis_model).fingerprint()  # refuses a wrong file at once
    reader = CohortReader(results, model, long_axis_model, studies)
    if (count := len(reader.candidates())) < FEWEST_STUDIES:
        raise _too_few(count, [])
    examples: dict[View, list[Example]] = {view: [] for view in (View.SHORT_AXIS, *CHAMBERS)}
    for checked in reader.views(span(progress, 0, _READ)):
        examples[checked.result.view].append(checked.example)
    usable = {view: own for view, own in examples.items() if len(own) >= FEWEST_STUDIES}
    if not usable:
        raise _too_few(max(map(len, examples.values())), reader.notes)

    checks, share = {}, (1 - _READ) / len(usable)
    for number, (view, own) in enumerate(usable.items()):
        checks[view] = SelfCheck.of(own, span(progress, _READ + number * share, _READ + (number + 1) * share))
    parts = [_about_view(view, len(own), checks.get(view)) for view, own in examples.items() if own]
    report = "\n\n".join([*parts, *(f"Note: {note}" for note in reader.notes)])
    conventions = {view: learned(usable[view]) for view, check in checks.items() if check.helps}
    if not conventions:
        return Outcome(checks, report, "Adapting does not help on the studies left out, so no model was written.")
    save_adapted(file, conventions, model, long_axis_model)
    views = ", ".join(view.words for view in conventions)
    return Outcome(checks, report, f"The model was written. It is adapted to these views: {views}.")


def redo_with(
    results: Path, model: Path, *, studies: Path | None = None, progress: Progress = silent
) -> dict[str, str]:
    """Segment a cohort's unreviewed studies again with a model. Give each one's cause of failure, or ""."""

    def method_for(record: Record) -> ExaminationMethod:
        made = [view.provenance.settings for view in record.views.values()]
        chosen = [settings.get("papillary") for settings in made if ADAPTED not in settings]  # by the user
        settings = replace(METHODS["learned"], papillary="myocardium" if "myocardium" in chosen else "cavity")
        return ExaminationMethod(settings, model=model)

    return redo_unreviewed(results, method_for, VENTRICLES, look_in=[studies] if studies else [], progress=progress)


def _too_few(count: int, notes: list[str]) -> CineError:
    advice = "Correct or accept more: ten to twenty are best."
    need = f"Too few corrected or accepted studies can be used: {count}, and at least {FEWEST_STUDIES} are needed."
    return CineError(" ".join([need, *(notes or [advice])]))


def _about_view(view: View, count: int, check: SelfCheck | None) -> str:
    title = f"{view.words.capitalize()} view"
    if check is None:
        return f"{title}: not adapted, since only {count} of the {FEWEST_STUDIES} studies needed were checked."
    lines = [f"{title}: {count} studies, each scored by a fit to the others. Ours less yours:", check.table()]
    return "\n".join(lines + ["Adapting does not help here."] * (not check.helps))
