"""Messages and progress, on standard error."""

import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NoReturn

from typer import BadParameter

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import Finding, Verdict, finding_text, reaches
from scdemultiplex.core.settings import FailOn

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

PATIENCE_SECONDS = 1.0  # shorter work shows no progress
LOG_INTERVAL_SECONDS = 5.0
_SEVERITY_WORDS = {"note": "Note", "warn": "Warning", "fail": "Failure"}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    """Print a line. Names from users' files cannot steer the terminal."""
    print(_CONTROL_CHARACTERS.sub("?", text), file=sys.stderr)


def warn(text: str) -> None:
    say(f"Warning: {text}")


def show_findings(findings: Iterable[Finding], quiet: bool) -> None:
    """A line for each finding. `quiet` leaves out the notes."""
    for finding in findings:
        if not quiet or finding["severity"] != "note":
            say(f"{_SEVERITY_WORDS[finding['severity']]}: {finding_text(finding)} [{finding['code']}]")


def exit_on(verdict: Verdict, fail_on: FailOn | None) -> None:
    """End with status 3 if the verdict is as bad as `--fail-on`. Call it once everything is written."""
    if reaches(verdict, fail_on):
        say(f"The results are written. The exit status is 3, as --fail-on {fail_on} asks.")
        sys.exit(3)


@contextmanager
def checking_options() -> Iterator[None]:
    """Report an error in the options' values as wrong usage, with exit status 2."""
    try:
        yield
    except InputError as error:
        raise BadParameter(str(error)) from error


def fail(text: str) -> NoReturn:
    say(f"Error: {text}")
    sys.exit(1)


class _ProgressLines:
    """Progress for a log: a plain line now and then."""

    def __init__(self) -> None:
        self.due = time.monotonic() + LOG_INTERVAL_SECONDS

    def __call__(self, task: str, share: float) -> None:
        if time.monotonic() >= self.due:
            say(f"{task}: {share:.0%}")
            self.due = time.monotonic() + LOG_INTERVAL_SECONDS


class _ProgressBar:
    """Progress for a terminal: one bar, which appears once the work has proved long."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.due = time.monotonic() + PATIENCE_SECONDS
        self.shown: tuple[Progress, TaskID] | None = None

    def __call__(self, task: str, share: float) -> None:
        if time.monotonic() >= self.due:
            self.shown = self.shown or self._open()
            bar, row = self.shown
            bar.update(row, description=_CONTROL_CHARACTERS.sub("?", task), completed=share)

    def _open(self) -> "tuple[Progress, TaskID]":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        bar = self.stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
        return bar, bar.add_task("", total=1)


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def showing_progress(quiet: bool) -> Iterator[None]:
    """Show the progress of the work inside, and what it logs, unless `quiet`."""
    with ExitStack() as stack:
        if not quiet:
            log, handler = logging.getLogger("scdemultiplex"), _LogHandler()
            stack.callback(log.setLevel, log.level)
            stack.callback(log.removeHandler, handler)
            log.setLevel(logging.INFO)
            log.addHandler(handler)
            stack.enter_context(
                progress.listening(_ProgressBar(stack) if sys.stderr.isatty() else _ProgressLines())
            )
        yield
