"""Simulated reads at variant sites, and cellsnp-lite's files of them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from scdemultiplex.core.errors import InputError
from scdemultiplex.outputs.text_files import write_lines, write_text

Reads = sparse.csr_array  # cells x sites

ALLELE_FREQUENCIES = (0.05, 0.5)  # of the alternative allele, as in a list of common variants
EXPRESSION_SPREAD = 1.0  # sites differ in how often they are read (logarithmic)
DEPTH_SPREAD = 0.5  # and cells in how much RNA they give (logarithmic)
REPEAT_CHANCE = 0.25  # that a molecule is followed by another from the same site and cell
AMBIENT_SHARE = 0.05  # of a droplet's reads come from the whole pool
READ_ERROR = 0.005
BLOCK_READS = 2_000_000
SITE_SPACING = 400  # bases, as among the common variants of people
MAX_READS = 100_000_000  # cells x sites a cell


def simulate_people(donors: int, sites: int, seed: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each donor's copies of the alternative allele, (donors, sites), and how often each site is read."""
    rng = np.random.default_rng([seed, sites])
    frequencies = rng.uniform(*ALLELE_FREQUENCIES, sites)
    expression = rng.lognormal(0, EXPRESSION_SPREAD, sites)
    return rng.binomial(2, frequencies, (donors, sites)), expression


def simulate_alleles(
    donors: NDArray[np.integer], sites: int, sites_per_cell: int, *, seed: int = 0, donor_seed: int = 0
) -> tuple[Reads, Reads]:
    """Draw the reference and the alternative allele's reads, each as cells x sites.

    Parameters
    ----------
    donors
        Shape (2, cells): the donors of each droplet's cells, from 0. The second is negative in a singlet.
    sites, sites_per_cell
        All the variant sites, and about how many of them a typical cell covers.
    seed, donor_seed
        The first decides the reads. The second decides the genotypes, so that pools can share donors.
    """
    cells = donors.shape[1]
    if min(sites, sites_per_cell) < 1 or min(seed, donor_seed) < 0 or cells * sites_per_cell > MAX_READS:
        raise InputError(
            f"--sites and --sites-per-cell must be 1 or more, the latter times --cells at most "
            f"{MAX_READS:,}, and the seeds 0 or more."
        )
    dosages, expression = simulate_people(int(donors.max()) + 1, sites, donor_seed)
    rng = np.random.default_rng([seed, cells])
    rates = dosages / 2  # (donors, sites) the probability that a read shows the alternative allele
    ambient = np.bincount(donors[0], minlength=len(rates)) @ rates / cells
    rates = (1 - AMBIENT_SHARE) * rates + AMBIENT_SHARE * ambient
    rates = READ_ERROR + (1 - 2 * READ_ERROR) * rates
    depths = rng.poisson(sites_per_cell * rng.lognormal(0, DEPTH_SPREAD, donors.shape))
    depths[donors < 0] = 0  # a singlet has no second cell

    # Each molecule is drawn with its cell and its site, for a block of cells at a time to bound the memory.
    blocks, step = [], max(BLOCK_READS // sites_per_cell, 1)
    for start in range(0, cells, step):
        depth, donor = depths[:, start : start + step], donors[:, start : start + step]
        # Each cell draws `depth` sites. `cell` is each draw's droplet, for both of the droplet's cells.
        cell = np.repeat(np.tile(np.arange(depth.shape[1], dtype=np.int32), 2), depth.ravel())
        site = rng.choice(sites, len(cell), p=expression / expression.sum()).astype(np.int32)
        reads = rng.geometric(1 - REPEAT_CHANCE, len(cell))
        alt = rng.binomial(reads, rates[np.repeat(donor.ravel(), depth.ravel()), site])
        shape = depth.shape[1], sites
        blocks.append([Reads((part.astype(np.int32), (cell, site)), shape) for part in (reads - alt, alt)])
    ref_reads, alt_reads = (Reads(sparse.vstack(parts)) for parts in zip(*blocks, strict=True))
    ref_reads.eliminate_zeros()
    alt_reads.eliminate_zeros()
    return ref_reads, alt_reads


def write_cellsnp(folder: Path, barcodes: Sequence[str], ref_reads: Reads, alt_reads: Reads) -> None:
    """Write the reads as cellsnp-lite does. The sites' positions and bases are invented."""
    from scipy.io import mmwrite

    folder.mkdir(parents=True)
    for name, reads in (("AD", alt_reads), ("DP", ref_reads + alt_reads)):
        mmwrite(folder / f"cellSNP.tag.{name}.mtx", reads.T.tocsr(), field="integer", symmetry="general")
    write_lines(folder / "cellSNP.samples.tsv", barcodes)
    write_vcf(folder / "cellSNP.base.vcf", ref_reads.shape[1])


def write_vcf(path: Path, sites: int, dosages: NDArray[np.int64] | None = None) -> None:
    """The sites, each of which is A or G; with `dosages`, also the genotypes of the donors P1 and up."""
    table = pd.DataFrame({"#CHROM": 1, "POS": SITE_SPACING * np.arange(1, sites + 1)})
    table = table.assign(ID=".", REF="A", ALT="G", QUAL=".", FILTER="PASS", INFO=".")
    header = "##fileformat=VCFv4.2\n##contig=<ID=1>\n"
    if dosages is not None:
        genotypes = np.array(["0/0", "0/1", "1/1"], object)[dosages.T]
        names = [f"P{number}" for number in range(1, len(dosages) + 1)]
        table = pd.concat([table.assign(FORMAT="GT"), pd.DataFrame(genotypes, columns=names)], axis=1)
        header += '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    write_text(path, header + table.to_csv(sep="\t", index=False, lineterminator="\n"))
