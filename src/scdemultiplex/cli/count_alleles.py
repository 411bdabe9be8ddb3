"""`scdemultiplex count-alleles`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from scdemultiplex.cli.console import checking_options, say, showing_progress
from scdemultiplex.core.settings import Counting


def count_alleles(
    bams: Annotated[
        list[Path],
        typer.Argument(
            metavar="BAM...", help="One pool's sorted and indexed BAM files, or Cell Ranger's outs folder."
        ),
    ],
    variants: Annotated[Path, Option(metavar="VCF", help="The sites to count at, plain or compressed.")],
    cells: Annotated[
        Path, Option(metavar="FILE", help="The cells: a list, a filtered matrix or the outs folder.")
    ],
    outdir: Annotated[Path, Option(metavar="DIR", help="Where the counts go.")],
    min_count: Annotated[
        int, Option(metavar="N", help="Keep the sites with this many molecules in all.")
    ] = Counting.min_count,
    min_maf: Annotated[
        float, Option(metavar="SHARE", help="Keep the sites whose second allele has this share of them.")
    ] = Counting.min_maf,
    cell_tag: Annotated[str, Option(metavar="TAG", help="The reads' barcode tag.")] = Counting.cell_tag,
    umi_tag: Annotated[
        str, Option(metavar="TAG", help="The reads' UMI tag. None counts reads, less their duplicates.")
    ] = str(Counting.umi_tag),
    threads: Annotated[int, Option(min=1, help="Processes that count. No result depends on it.")] = 1,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")] = False,
) -> None:
    """Count each cell's alleles in a BAM file, for run --genetics or vireo."""
    from scdemultiplex.alleles import count_bams, listed_cells

    with checking_options():
        counting = Counting(min_count, min_maf, cell_tag, None if umi_tag.lower() == "none" else umi_tag)
    with showing_progress(quiet):
        counted = count_bams(bams, variants, listed_cells(cells), outdir, counting, threads)
    if not quiet:
        say("\n".join([*counted.notes, f"Allele counts, which can identify people: {outdir}"]))
