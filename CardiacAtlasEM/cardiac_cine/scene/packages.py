"""Install the packages that Slicer does not bundle: all together, at the first need of one, and with consent."""

import subprocess
from collections.abc import Callable
from functools import wraps

import slicer.packaging

from cardiac_cine.packages import REQUIREMENTS, MissingPackageError


def installing_packages[**Arguments, Outcome](work: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Decorate work that changes nothing when it fails. If it lacks a package, ask, install, and do it again."""

    @wraps(work)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
        try:
            return work(*arguments, **options)
        except MissingPackageError as missing:
            try:
                slicer.packaging.pip_ensure(list(REQUIREMENTS), requester="Cardiac Cine")
            except (RuntimeError, subprocess.CalledProcessError) as error:  # declined, or offline
                raise missing from error
        return work(*arguments, **options)

    return run
