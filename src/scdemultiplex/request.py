"""From what a user gives to a result: the one path of the command, the web page and Python."""

from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from scdemultiplex.calling import call_pool, check_genetics_method
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Settings
from scdemultiplex.core.workers import Workers
from scdemultiplex.inputs import load_pool
from scdemultiplex.inputs.rna import read_genes

if TYPE_CHECKING:
    pass


class GenesBeside(NamedTuple):
    """As `rna`: an AnnData or MuData whose genes are read if the source has none."""

    data: Any


@dataclass(frozen=True)
class Request:
    """What to read. Each is a path or, where `demultiplex` says so, an object in memory."""

    source: Any
    _: KW_ONLY
    tags: Any = None
    samples: Any = None
    pool_name: str | None = None
    default_pool: str | None = None  # the rows of `samples` that apply without `pool_name`, if it has pools
    cells: Any = None
    cutoffs: Any = None
    initial_calls: Any = None
    genetics: Path | None = None
    variants: Path | None = None
    known_donors: Path | None = None
    rna: Any = None  # False leaves the genes unread


def read_and_call(request: Request, settings: Settings, alleles_folder: Path | None) -> Result:
    """A BAM file is counted last of all that is read, and its counts are kept in `alleles_folder`."""
    with_genetics = request.genetics or request.variants or request.known_donors
    if with_genetics:
        check_genetics_method(settings)
    beside = isinstance(request.rna, GenesBeside)
    pool = load_pool(
        request.source,
        tags=request.tags,
        samples=request.samples,
        pool_name=request.pool_name,
        prefix=request.default_pool,
        cells=request.cells,
        cutoffs=request.cutoffs,
        initial_calls=request.initial_calls,
        genes=beside or request.rna is None,
        workers=Workers(settings.threads),
    )
    expression, pool = pool.expression, replace(pool, expression=None)
    if beside:
        expression = expression or read_genes(request.rna.data, pool, asked=False)
    elif request.rna is not None and request.rna is not False:
        expression = read_genes(request.rna, pool)
    genetics = known_donors = None
    if with_genetics:
        from scdemultiplex.alleles import load_genetics

        pool, genetics, known_donors = load_genetics(request, pool, settings.threads, alleles_folder)
    return call_pool(pool, settings, genetics, known_donors=known_donors, expression=expression)
