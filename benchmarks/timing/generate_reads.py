"""The inputs of count-alleles: recipes of generate.py."""

import gzip
from pathlib import Path

import numpy as np

from scdemultiplex.simulation import simulate_counts
from scdemultiplex.simulation.alleles import SITE_SPACING, simulate_alleles, write_vcf
from scdemultiplex.simulation.bam import write_bam

CELLS, DONORS, SITES = 2500, 8, 75_000
SITES_PER_CELL = 89  # gives 3 million reads
OFF_SITE = 3.5  # with a site in 400 bases, two in nine reads of 90 cover one
COMMON_VARIANTS, CHROMOSOMES = 7_400_000, 22


def bam(folder: Path, times: str) -> None:
    """`reads.bam` of `times` 3 million reads, with `sites.vcf` and `cells.txt`."""
    barcodes = list(simulate_counts(CELLS, 1)[0].index)
    donors = np.array([np.arange(CELLS) % DONORS, np.full(CELLS, -1)])
    reads = simulate_alleles(donors, SITES, SITES_PER_CELL * int(times))
    write_bam(folder / "reads.bam", barcodes, *reads, off_site=OFF_SITE)
    write_vcf(folder / "sites.vcf", SITES)
    (folder / "cells.txt").write_text("".join(f"{barcode}\n" for barcode in barcodes))


def variants(folder: Path) -> None:
    """As many sites as the usual list has. The reads of `bam` lie on its first chromosome."""
    positions = range(SITE_SPACING, SITE_SPACING * (COMMON_VARIANTS // CHROMOSOMES + 2), SITE_SPACING)
    with gzip.open(folder / "sites.vcf.gz", "wt", compresslevel=1) as file:
        file.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for chromosome in range(1, CHROMOSOMES + 1):
            file.writelines(f"{chromosome}\t{at}\trs{at}\tA\tG\t.\tPASS\tAF=0.2\n" for at in positions)
