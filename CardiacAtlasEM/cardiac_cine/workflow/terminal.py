"""Run a subcommand in a terminal: its progress bar, what it prints, and how it refuses."""

import argparse
import io
import sys
from collections.abc import Sequence

from cardiac_cine.errors import OUT_OF_MEMORY, CineError
from cardiac_cine.progress import silent
from cardiac_cine.workflow.signals import stopping_cleanly
from cardiac_cine.workflow.tuning import tune_process

_BAR_WIDTH, _STEP_WIDTH, _LINE_WIDTH = 30, 32, 72
"""Characters of the progress bar, of the step's name beside it, and of their whole line."""
_INTERRUPTED = 130
"""The exit status that shells give after Ctrl-C."""


class PartlyDoneError(CineError):
    """A subcommand fails, but has an `output` to print first."""

    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


def run(parser: argparse.ArgumentParser, arguments: Sequence[str] | None) -> int:
    """Run the chosen subcommand, print what it returns, and turn a refusal into one message."""
    tolerate_any_character()
    options = parser.parse_args(arguments)
    if not options.is_training:  # which has large matrices, and other needs
        tune_process()
    try:
        try:
            with stopping_cleanly():
                message = options.run(options, _bar if sys.stderr.isatty() else silent)
        finally:
            _clear_bar()
    except CineError as error:
        if isinstance(error, PartlyDoneError):
            print(_printable(error.output), flush=True)
        print(f"{parser.prog}: {_printable(str(error))}", file=sys.stderr)
        return 1
    except MemoryError:
        print(f"{parser.prog}: {OUT_OF_MEMORY}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{parser.prog}: Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    print(_printable(message))
    return 0


def announce(sentence: str) -> None:
    """Print something that cannot wait until the subcommand has ended."""
    _clear_bar()
    print(_printable(sentence), flush=True)


def tolerate_any_character() -> None:
    """Print "?" for a character that the output's encoding lacks. On Windows, redirected output has the local one."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def _printable(text: str) -> str:
    """Keep control characters in a series' name from reaching the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)


def _clear_bar() -> None:
    if sys.stderr.isatty():
        print(f"\r{'':{_LINE_WIDTH}}\r", end="", file=sys.stderr, flush=True)


def _bar(fraction: float, step: str) -> None:
    bar = ("#" * round(_BAR_WIDTH * fraction)).ljust(_BAR_WIDTH)
    print(f"\r[{bar}] {fraction:4.0%} {step[:_STEP_WIDTH]:<{_STEP_WIDTH}}", end="", file=sys.stderr, flush=True)
