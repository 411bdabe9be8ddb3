"""`scdemultiplex simulate`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from scdemultiplex.cli.console import say


def simulate(
    outdir: Annotated[Path, Option(help="The folder that gets outs/ and truth.csv.")],
    cells: Annotated[int, Option(min=1, max=1_000_000, help="Called cells, doublets included.")] = 5000,
    tags: Annotated[int, Option(min=1, max=384, help="Hashtags, one for each sample.")] = 6,
    doublet_rate: Annotated[
        float, Option(min=0, max=0.9, help="The share of droplets that hold two different samples.")
    ] = 0.1,
    quality: Annotated[
        Literal["good", "fair", "poor"], Option(help="How far the stain stands above the background.")
    ] = "good",
    seed: Annotated[int, Option(min=0, help="The same seed gives the same files.")] = 0,
    sites: Annotated[
        int,
        Option(
            min=0, max=1_000_000, help="Also write allele counts at this many variant sites, to cellsnp/."
        ),
    ] = 0,
    sites_per_cell: Annotated[int, Option(min=1, help="About how many of those sites a cell covers.")] = 100,
    donor_seed: Annotated[int, Option(min=0, help="Pools with the same one have the same donors.")] = 0,
    bam: Annotated[
        bool, Option("--bam", help="Also write the reads as a BAM file, with sites.vcf and donors.vcf.")
    ] = False,
) -> None:
    """Make a pool shaped like Cell Ranger's output, with its truth."""
    from scdemultiplex.outputs.staging import staged
    from scdemultiplex.simulation import write_pool

    with staged(outdir, "simulate") as folder:
        write_pool(
            folder,
            cells,
            tags,
            doublet_rate=doublet_rate,
            quality=quality,
            seed=seed,
            sites=sites,
            sites_per_cell=sites_per_cell,
            donor_seed=donor_seed,
            bam=bam,
        )
    say(f"Wrote a pool of {cells:,} cells to {outdir / 'outs'}, and its truth to {outdir / 'truth.csv'}.")
    if sites or bam:
        say(f"Its allele counts, for --genetics, are in {outdir / 'cellsnp'}.")
    if bam:
        say(f"--variants takes {outdir / 'sites.vcf'}, and --known-donors {outdir / 'donors.vcf'}.")
