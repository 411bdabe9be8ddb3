"""`run` and `count-alleles` as Python functions."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import warn_of_failure
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Counting, Method, Refine, Settings
from scdemultiplex.request import Request, read_and_call

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData

    from scdemultiplex.alleles import CountedAlleles

File: TypeAlias = str | PathLike[str]


def demultiplex(
    counts: "pd.DataFrame | AnnData | MuData | File",
    *,
    tags: Sequence[str] | None = None,
    samples: pd.DataFrame | Mapping[str, str | Sequence[str]] | File | None = None,
    pool: str | None = None,
    cells: Iterable[str] | File | None = None,
    wells: str | None = None,
    cutoffs: Mapping[Any, float | Mapping[str, float]] | pd.DataFrame | File | None = None,
    initial_calls: pd.Series | pd.DataFrame | File | None = None,
    compare: pd.Series | pd.DataFrame | File | None = None,
    genetics: File | None = None,
    variants: File | None = None,
    known_donors: File | None = None,
    keep_alleles: File | None = None,
    rna: "AnnData | MuData | File | bool | None" = None,
    method: Literal["joint", "betabinomial", "cutoff"] = "joint",
    fdr: float = Settings.fdr,
    max_iterations: int = Settings.max_iterations,
    refine: Literal["all", "negatives-doublets"] = "all",
    min_probability: float = Settings.min_probability,
    threads: int = Settings.threads,
) -> Result:
    """Call each cell's sample from its tag counts. Nothing is printed or changed, or written unasked.

    Parameters
    ----------
    counts
        Raw counts, cells by tags, or any path that `scdemultiplex run` takes. With genetics, they may have
        no tags, or be a folder of allele counts.
    tags
        All the features that are hashtags, by name or id. By default they are found.
    samples
        Each sample's tags. Several are pooled, and `"A+B"` means that the sample carries both.
    pool
        Which rows of a `samples` table with a `pool` column apply. By default its only pool.
    cells
        The barcodes to call. The result has exactly these.
    wells
        What tells wells or merged pools apart: a column, "prefix", "suffix" or "none". By default a guess.
    cutoffs
        Chosen cutoffs by tag or (tag, well): a CLR value, or `{"count": N}`. Under `joint` they bind.
    initial_calls
        Another tool's calls by barcode, as the start of the beta-binomial stage.
    compare
        Another tool's calls, to show beside ours. They change no call. By default Cell Ranger's own, if any.
    genetics
        A BAM file, or a file or folder of allele counts or of a genetic tool's result, for the same cells.
    variants
        A VCF of the sites at which the BAM file is counted: that of `genetics`, or else of the `outs` folder.
    known_donors
        A VCF of the donors' genotypes, named as in the `donor` column. It can stand in for `variants`.
    keep_alleles
        A folder that keeps the BAM file's counts, so that a rerun need not count. They can identify people.
    rna
        The genes' raw counts, if they are not in `counts`. `False` leaves the genes unread.
    method
        The stage that gives the final call. `betabinomial` is the published method.
    fdr, max_iterations, refine
        The beta-binomial stage's false discovery rate, most rounds, and the cells that it may change.
    min_probability
        A singlet below this probability becomes `Negative`, with the reason `uncertain`.
    threads
        Threads for large pools, and processes for a BAM file. No result depends on it.

    Returns
    -------
    A `Result`, whose docstring lists every field. Read `summary["warnings"]` before you use `calls`.

    Raises
    ------
    InputError
        If the input has no right answer. The message names the cause and the way out.

    Warns
    -----
    UserWarning
        If the verdict is `fail`.
    """
    settings = Settings(Method(method), fdr, max_iterations, Refine(refine), min_probability, threads)
    arguments = locals()
    paths = {name: _path(name, arguments[name]) for name in ("genetics", "variants", "known_donors")}
    request = Request.from_arguments(
        arguments | paths | {"source": counts, "rna": None if rna is True else rna}
    )
    result = read_and_call(request, settings, _path("keep_alleles", keep_alleles))
    warn_of_failure(result.summary["findings"])
    return result


def count_alleles(
    bam: File | Sequence[File],
    *,
    variants: File,
    cells: Iterable[str] | File,
    outdir: File,
    min_count: int = Counting.min_count,
    min_maf: float = Counting.min_maf,
    cell_tag: str = Counting.cell_tag,
    umi_tag: str | None = Counting.umi_tag,
    threads: int = Settings.threads,
) -> "CountedAlleles":
    """Count each cell's molecules of each allele, and write them in cellsnp-lite's layout.

    Parameters
    ----------
    bam
        One pool's sorted and indexed BAM file or files, or Cell Ranger's `outs` folder.
    variants
        A VCF of the sites to count at.
    cells
        The cells' barcodes, or any path that `--cells` takes.
    outdir
        Where the counts go. If it has those of the same input, nothing is counted.
    min_count, min_maf
        Keep the sites with this many molecules in all, and this share of them of a second allele.
    cell_tag, umi_tag
        The reads' tags. Without UMIs, duplicates are dropped, and each read or pair is a molecule.
    threads
        Processes that count. No result depends on it.

    Returns
    -------
    A `CountedAlleles`, whose docstring lists every field. Its `folder` can go to `demultiplex` as `genetics`.

    Raises
    ------
    InputError
        If the input has no right answer. The message names the cause and the way out.
    """
    from scdemultiplex.alleles import count_bams, listed_cells

    bams = [Path(path) for path in ([bam] if isinstance(bam, str | PathLike) else bam)]
    if not bams:
        raise InputError("The list of BAM files is empty.")
    counting, processes = Counting(min_count, min_maf, cell_tag, umi_tag), Settings(threads=threads).threads
    return count_bams(bams, Path(variants), listed_cells(cells), Path(outdir), counting, processes)


def _path(name: str, given: object) -> Path | None:
    if given is not None and not isinstance(given, str | PathLike):
        raise InputError(f"{name} is a {type(given).__name__}. Give the path of a file or folder.")
    return None if given is None else Path(given)
