"""The inputs of count-alleles: recipes of generate.py."""

import gzip
from pathlib import Path

import numpy as np
import pysam

from scdemultiplex.simulation import simulate_counts
from scdemultiplex.simulation.alleles import SITE_SPACING, simulate_alleles, write_vcf
from scdemultiplex.simulation.bam import write_bam

CELLS, DONORS, SITES = 2500, 8, 75_000
SITES_PER_CELL = 89  # gives 3 million reads
OFF_SITE = 3.5  # with a site in 400 bases, two in nine reads of 90 cover one
COMMON_VARIANTS, CHROMOSOMES = 7_400_000, 22
DENSE_CELLS, DENSE_SITES, DENSE_SPACING = 60_000, 4_000_000, 3


def bam(folder: Path, times: str) -> None:
    """`reads.bam` of `times` 3 million reads, with `sites.vcf` and `cells.txt`."""
    barcodes = list(simulate_counts(CELLS, 1)[0].index)
    donors = np.array([np.arange(CELLS) % DONORS, np.full(CELLS, -1)])
    reads = simulate_alleles(donors, SITES, SITES_PER_CELL * int(times))
    write_bam(folder / "reads.bam", barcodes, *reads, off_site=OFF_SITE)
    write_vcf(folder / "sites.vcf", SITES)
    (folder / "cells.txt").write_text("".join(f"{barcode}\n" for barcode in barcodes))


def dense(folder: Path) -> None:
    """The worst for memory: a large pool, and a site at every third base, so that a read covers thirty.

    700,000 reads lie on the first 30,000 sites, for 20 million pairs of a site and a cell in one region.
    300,000 more lie on one another, as in MALAT1, so that 9 million molecules are open at once.
    """
    rng, barcodes = np.random.default_rng(0), list(simulate_counts(DENSE_CELLS, 1)[0].index)
    starts = np.concatenate([np.sort(rng.integers(1, 89_900, 700_000)), np.full(300_000, 200_000)])
    sequences = ["".join(bases) for bases in rng.choice(list("AG"), (1000, 90)).tolist()]
    header = pysam.AlignmentHeader.from_references(["chr1"], [DENSE_SITES * DENSE_SPACING + 1])
    with pysam.AlignmentFile(folder / "reads.bam", "wb", header=header) as file:
        for umi, (start, cell) in enumerate(zip(starts, rng.choice(barcodes, len(starts)), strict=True)):
            line = (
                f"r\t0\tchr1\t{start}\t255\t90M\t*\t0\t0\t{sequences[umi % 1000]}\t*\tCB:Z:{cell}\tUB:Z:{umi}"
            )
            file.write(pysam.AlignedSegment.fromstring(line, header))
    pysam.index(str(folder / "reads.bam"))
    with (folder / "sites.vcf").open("w") as file:
        file.write("#CHROM\tPOS\tID\tREF\tALT\n")
        file.writelines(f"1\t{1 + DENSE_SPACING * site}\t.\tA\tG\n" for site in range(DENSE_SITES))
    (folder / "cells.txt").write_text("".join(f"{barcode}\n" for barcode in barcodes))


def variants(folder: Path) -> None:
    """As many sites as the usual list has. The reads of `bam` lie on its first chromosome."""
    positions = range(SITE_SPACING, SITE_SPACING * (COMMON_VARIANTS // CHROMOSOMES + 2), SITE_SPACING)
    with gzip.open(folder / "sites.vcf.gz", "wt", compresslevel=1) as file:
        file.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for chromosome in range(1, CHROMOSOMES + 1):
            file.writelines(f"{chromosome}\t{at}\trs{at}\tA\tG\t.\tPASS\tAF=0.2\n" for at in positions)
