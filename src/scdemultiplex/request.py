"""From what a user gives to a result: the one path of the command, the web page and Python."""

from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from scdemultiplex.calling import call_pool, check_genetics_method
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Counting, Settings
from scdemultiplex.core.workers import Workers
from scdemultiplex.inputs import load_pool
from scdemultiplex.inputs.matrix import CellList
from scdemultiplex.inputs.rna import read_genes

if TYPE_CHECKING:
    from scdemultiplex.core.genetics import Genetics, KnownDonors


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
        pool, genetics, known_donors = _read_genetics(request, pool, settings.threads, alleles_folder)
    return call_pool(pool, settings, genetics, known_donors=known_donors, expression=expression)


def _read_genetics(
    request: Request, pool: Pool, processes: int, alleles_folder: Path | None
) -> "tuple[Pool, Genetics, KnownDonors | None]":
    from scdemultiplex.inputs.genetics import read_genetics
    from scdemultiplex.inputs.genetics.known_donors import donor_names, read_known_donors

    if request.known_donors:
        donor_names(request.known_donors)
    if bams := _bams_to_count(request):
        from scdemultiplex.alleles import count_bams

        if not (sites := request.variants or request.known_donors):
            raise InputError(
                f"{bams[0].name} needs the sites to count at. Give --variants a VCF of common SNPs, or "
                "--known-donors the donors' own."
            )
        with TemporaryDirectory(prefix="scdemultiplex-") as scratch:
            cells = CellList(pool.source, pool.barcodes)
            counted = count_bams(bams, sites, cells, alleles_folder or Path(scratch), Counting(), processes)
            genetics = replace(read_genetics(counted.folder, pool), source=counted.source, format="BAM file")
        pool = replace(pool, notes=(*pool.notes, *counted.notes))
    else:
        assert request.genetics is not None
        genetics = read_genetics(request.genetics, pool)
    return pool, genetics, read_known_donors(request.known_donors, genetics) if request.known_donors else None


def _bams_to_count(request: Request) -> list[Path]:
    """None if `--genetics` holds counts or a tool's result."""
    from scdemultiplex.alleles.bam_files import bams_of_run, find_bams, is_alignment_file
    from scdemultiplex.inputs.genetics.sources import holds_genetics

    if (given := request.genetics) is None:
        source = request.source
        if isinstance(source, str | PathLike) and (bams := bams_of_run(Path(source))):
            return bams
        raise InputError(
            f"{'--variants' if request.variants else '--known-donors'} needs the cells' reads, and the "
            "counts lie in no outs folder with a BAM file. Give it with --genetics. Cell Ranger 8 and later "
            "write one only if create-bam is true."
        )
    has_bams = given.is_dir() and (bams_of_run(given) or any(given.glob("*.bam")))
    if is_alignment_file(given) or (has_bams and (request.variants or not holds_genetics(given))):
        return find_bams([given])
    if request.variants and given.exists():
        raise InputError(
            f"--variants gives the sites at which a BAM file is counted, but {given.name} is none and holds "
            "none. Leave it out, or give --genetics the BAM file."
        )
    return []
