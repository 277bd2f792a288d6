"""Many tests draw, segment and measure the same images. Let each process do such work once.

A step's answer is kept under a digest of all its arguments, and each caller gets a copy of its own. Nothing is written
to disk, so every answer comes from the code under test. A refusal is an answer too.
"""

import hashlib
import inspect
import io
import pickle
import sys
import threading
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

from atlas_em.network.session import Session
from cardiac_cine.cine import Cine
from cardiac_cine.errors import CineError
from cardiac_cine.structures import LabelSet

ALWAYS = (
    "atlas_em.contour_regression.search:find_heart",
    "atlas_em.network.session:Session._run",
    "cardiac_cine.cycle:frame_distances",
    "cardiac_cine.sample.long_axis:synthetic_long_axis",
    "cardiac_cine.sample.short_axis:synthetic_sample",
)
"""No test patches anything that these call."""
UNLESS_AFRESH = (
    "atlas_em.long_axis.chambers:segment_view",
    "atlas_em.long_axis.locating:find_chambers",
    "atlas_em.pipeline:drafted",
    "atlas_em.pipeline:make_prior",
    "cardiac_cine.heart.fit:fit_heart",
    "cardiac_cine.labels.surfaces:frame_surfaces",
    "cardiac_cine.measuring.summary:measure",
    "cardiac_cine.motion.tracker:track",
    "epicardial_levelset.pipeline:segment_with_start",
)
"""A step may be listed if its answer depends on its arguments alone, it changes none, and all can be pickled."""
_MOST_BYTES = 2e8
"""Of each step, so that the networks' large answers do not push out those of the others."""
_is_afresh = threading.Event()


class _Memory:
    """The answers of one step that were used last."""

    def __init__(self):
        self._answers, self._bytes, self._lock = {}, 0, threading.Lock()

    def get(self, key):
        with self._lock:
            if key in self._answers:
                self._answers[key] = self._answers.pop(key)
            return self._answers.get(key)

    def keep(self, key, answer):
        with self._lock:
            if self._answers.setdefault(key, answer) is answer:
                self._bytes += len(answer.pickled)
            while self._bytes > _MOST_BYTES:
                self._bytes -= len(self._answers.pop(next(iter(self._answers))).pickled)


def install():
    """Put the remembering steps in the place of the plain ones, in every module that has imported them."""
    for name in ALWAYS + UNLESS_AFRESH:
        step = resolve_name(name)
        remembered = remembering(step, always=name in ALWAYS)
        for owner in (Session, *sys.modules.values()):
            for alias in [alias for alias, value in getattr(owner, "__dict__", {}).items() if value is step]:
                setattr(owner, alias, remembered)


@contextmanager
def afresh():
    """Within the block, run the steps of `UNLESS_AFRESH` on every call, and keep none of their answers."""
    _is_afresh.set()
    try:
        yield
    finally:
        _is_afresh.clear()


def remembering(step, *, always=False):
    """Give a step that runs once for equal arguments. Later callers get its reports of progress too."""
    signature, memory = inspect.signature(step), _Memory()

    @wraps(step)
    def remembered(*arguments, **options):
        if _is_afresh.is_set() and not always:
            return step(*arguments, **options)
        call = signature.bind(*arguments, **options)
        call.apply_defaults()
        progress, reports = call.arguments.get("progress"), []
        question = _Question({name: value for name, value in call.arguments.items() if name != "progress"})
        if answer := memory.get(key := question.digest):
            for report in answer.reports:
                progress(*report)
            if isinstance(found := answer.copy_for(question), CineError):
                raise found
            return found

        def noting(*report):
            reports.append(None)  # it stays if the caller raises, which says nothing of the arguments
            progress(*report)
            reports[-1] = report

        if progress:
            call.arguments["progress"] = noting
        try:
            found = step(*call.args, **call.kwargs)
        except CineError as refusal:
            if None not in reports:
                memory.keep(key, _Answer(refusal, question, reports))
            raise
        memory.keep(key, _Answer(found, question, reports))
        return found

    return remembered


class _Question(pickle.Pickler):
    """The arguments of a call: a `digest` of their content, and the dataclasses among their `parts`, in order.

    The content of a cine's DICOM source is left out, since no step reads it.
    """

    def __init__(self, arguments):
        content, self.parts = hashlib.sha1(), []
        super().__init__(SimpleNamespace(write=lambda part: content.update(pickle.PickleBuffer(part).raw())), 5)
        self.fast = True  # equal values give equal bytes, whether or not they are one object
        self.dump(arguments)
        self.digest = content.digest()

    def reducer_override(self, value):
        """Give what stands for an object in the digest."""
        if isinstance(value, Session):
            return tuple, ((hash(value.network.graph), repr(value.network.declaration())),)
        if isinstance(value, Path):
            return tuple, ((value.name, value.is_file() and value.read_bytes()),)
        if not is_dataclass(value) or isinstance(value, type):
            return NotImplemented
        self.parts.append(value)
        content = {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, Cine) and value.source is not None:
            self.parts.append(value.source)
            content["source"] = next(place for place, part in enumerate(self.parts) if part is value.source)
        return tuple, ((type(value), content),)


class _Answer:
    """What a step gave. Where it held a part of its arguments, a copy holds that of its own caller's.

    Label sets are constants, and are not copied.
    """

    def __init__(self, found, question, reports):
        self.reports, self._label_sets = reports, []
        places = {id(part): place for place, part in enumerate(question.parts)}

        def place_of(value):
            if isinstance(value, LabelSet):
                self._label_sets.append(value)
                return len(question.parts) + len(self._label_sets) - 1
            return places.get(id(value))

        pickler = pickle.Pickler(stream := io.BytesIO(), 5)
        pickler.persistent_id = place_of
        pickler.dump(found)
        self.pickled = stream.getvalue()

    def copy_for(self, question):
        unpickler = pickle.Unpickler(io.BytesIO(self.pickled))
        unpickler.persistent_load = [*question.parts, *self._label_sets].__getitem__
        return unpickler.load()
