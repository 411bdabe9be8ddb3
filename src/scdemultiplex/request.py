"""From what a user gives to a result: the one path of the command, the web page and Python."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from scdemultiplex.calling import call_pool, check_genetics_method
from scdemultiplex.core.errors import concerning
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Settings
from scdemultiplex.core.workers import Workers
from scdemultiplex.inputs.load import GenesBeside, Request, load_pool
from scdemultiplex.inputs.rna import read_genes

if TYPE_CHECKING:
    from scdemultiplex.core.genetics import Genetics, KnownDonors
    from scdemultiplex.core.rna import Expression
    from scdemultiplex.outputs.bundle import Outputs

__all__ = ["GenesBeside", "Request", "genes_of", "genetics_of", "read_and_call", "run_job"]


def run_job(request: Request, settings: Settings, outputs: "Outputs") -> Result:
    """One run from files to files, for the command and the web page."""
    from scdemultiplex.outputs.bundle import as_written, write_bundle

    page = None
    if outputs.report:
        from scdemultiplex.report import check_embedding

        check_embedding(outputs.embedding)
    request = replace(request, default_pool=request.default_pool or outputs.prefix)
    result = as_written(read_and_call(request, settings, outputs.outdir / outputs.alleles), outputs)
    if outputs.report:
        from scdemultiplex.report import render_report

        page = render_report(result, name=outputs.prefix, embedding=outputs.embedding)
    write_bundle(result, outputs, page, Workers(settings.threads))
    return result


def read_and_call(request: Request, settings: Settings, alleles_folder: Path | None) -> Result:
    """A BAM file is counted last of all that is read, and its counts are kept in `alleles_folder`."""
    if request.has_genetics:
        check_genetics_method(settings)
    pool = load_pool(request, Workers(settings.threads))
    expression = genes_of(request, pool)
    # The result keeps the pool, and must not keep the genes' counts with it.
    pool = replace(pool, expression=None)
    pool, genetics, known_donors = genetics_of(request, pool, settings.threads, alleles_folder)
    return call_pool(pool, settings, genetics, known_donors=known_donors, expression=expression)


@concerning("--rna")
def genes_of(request: Request, pool: Pool) -> "Expression | None":
    """The genes of the pool's cells: those of `--rna`, or else those that were read with its tags."""
    if isinstance(request.rna, GenesBeside):
        return pool.expression or read_genes(request.rna.data, pool, asked=False)
    if request.rna is None or request.rna is False:
        return pool.expression
    return read_genes(request.rna, pool)


@concerning("--genetics")
def genetics_of(
    request: Request, pool: Pool, processes: int = 1, alleles_folder: Path | None = None
) -> "tuple[Pool, Genetics | None, KnownDonors | None]":
    """The genetics of the pool's cells, if there are any. The pool comes back with notes on them."""
    if not request.has_genetics:
        return pool, None, None
    from scdemultiplex.alleles import load_genetics

    if request.allele_cells and not request.genetics:
        request = replace(request, genetics=request.path)
    return load_genetics(request, pool, processes, alleles_folder)
