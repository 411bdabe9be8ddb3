"""The `scdemultiplex` command: options and error display only."""

import atexit
import errno
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from scdemultiplex import __version__
from scdemultiplex.cli.combine import combine
from scdemultiplex.cli.console import fail
from scdemultiplex.cli.count_alleles import count_alleles
from scdemultiplex.cli.evaluate import evaluate
from scdemultiplex.cli.run import run
from scdemultiplex.cli.serve import serve
from scdemultiplex.cli.sheet import sheet
from scdemultiplex.cli.simulate import simulate
from scdemultiplex.cli.split import split
from scdemultiplex.core.errors import InputError

GARBAGE_THRESHOLD = 500_000  # new objects between collections

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (run, split, combine, count_alleles, evaluate, simulate, serve, sheet):
    app.command(no_args_is_help=command is not serve)(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"scdemultiplex {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Say which sample each cell of a hashtag-pooled single-cell run came from."""


def main() -> None:
    """Run the command. Expected errors end here, as one message and exit status 1."""
    # The matrices are small, so a BLAS thread pool only costs start-up time and a scheduler's goodwill.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nearly all objects are the libraries' and live to the end, so looking for garbage among them is waste.
    gc.set_threshold(GARBAGE_THRESHOLD)
    atexit.register(gc.freeze)
    # A scheduler's stop unwinds like Ctrl-C, so that nothing half written stays behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="scdemultiplex")
    except InputError as error:
        fail(str(error))
    except MemoryError:
        fail("There is not enough memory for this input. Ask for more, or use a larger machine.")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            fail(f"The disk is full ({error.strerror}). Free some space, or choose another --outdir.")
        fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
