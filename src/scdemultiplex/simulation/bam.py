"""A BAM file of spliced and duplicated reads, whose molecules are exactly the given allele counts."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.alleles.bam_files import import_pysam
from scdemultiplex.core.errors import InputError
from scdemultiplex.simulation.alleles import SITE_SPACING, Reads, simulate_people, write_vcf

READ_LENGTH = 90
READS_PER_MOLECULE = 2
SPLICED_SHARE = 0.25
MAX_INTRON_SITES = 20  # that a spliced read skips
REVERSE_SHARE = 0.5
NO_CELL_SHARE = 0.15  # of the molecules that cover no site are of empty droplets
GENOME_PERIOD = 1 << 18  # the invented genome repeats itself, too rarely for the compression to notice
QUALITY_PATTERNS = 4096
GENE_LENGTH = 20_000
MAX_BAM_READS = 50_000_000
_NO_SITE = 2  # in place of an allele
_DUPLICATE, _REVERSE = 0x400, 0x10


def write_reads(
    folder: Path,
    barcodes: Sequence[str],
    reads: tuple[Reads, Reads],
    donors: int,
    *,
    seed: int = 0,
    donor_seed: int = 0,
) -> None:
    """Write `simulate_alleles`'s reads as the BAM file of `outs/`, and `sites.vcf` and `donors.vcf`."""
    sites = reads[0].shape[1]
    write_bam(folder / "outs" / "possorted_genome_bam.bam", barcodes, *reads, seed=seed)
    write_vcf(folder / "sites.vcf", sites)
    write_vcf(folder / "donors.vcf", sites, simulate_people(donors, sites, donor_seed)[0])


def write_bam(
    path: Path,
    barcodes: Sequence[str],
    ref_reads: Reads,
    alt_reads: Reads,
    *,
    seed: int = 0,
    off_site: float = 0.25,
) -> None:
    """Sorted and indexed, on `chr1`. For each molecule at a site, `off_site` more lie between the sites."""
    pysam, rng = import_pysam(), np.random.default_rng(seed)
    if (ref_reads.sum() + alt_reads.sum()) * (1 + off_site) * READS_PER_MOLECULE > MAX_BAM_READS:
        raise InputError(f"--bam writes at most {MAX_BAM_READS:,} reads. Lower --cells or --sites-per-cell.")
    cell, site, allele = _molecules(rng, len(barcodes), ref_reads, alt_reads, off_site)
    molecule = np.repeat(np.arange(len(cell)), rng.geometric(1 / READS_PER_MOLECULE, len(cell)))
    flag = _DUPLICATE * (np.diff(molecule, prepend=-1) == 0)
    flag += _REVERSE * (rng.random(len(cell)) < REVERSE_SHARE)[molecule]
    layout = _alignments(rng, site[molecule], allele[molecule] != _NO_SITE)
    table = np.column_stack([*layout, flag, molecule, cell[molecule], allele[molecule]])
    table = table[np.argsort(table[:, 0], kind="stable")]

    length = SITE_SPACING * (ref_reads.shape[1] + MAX_INTRON_SITES + 3)
    header = {"HD": {"VN": "1.6", "SO": "coordinate"}, "SQ": [{"SN": "chr1", "LN": length}]}
    path.parent.mkdir(parents=True, exist_ok=True)
    with pysam.AlignmentFile(str(path), "wb", header=header) as bam:
        for line in _sam_lines(rng, table, barcodes):
            bam.write(pysam.AlignedSegment.fromstring(line, bam.header))
    pysam.index(str(path.absolute()))


def _molecules(
    rng: np.random.Generator, cells: int, ref_reads: Reads, alt_reads: Reads, off_site: float
) -> NDArray[np.int64]:
    """(3, molecules): the cell, or a higher number for an empty droplet; the nearest site; and the allele."""
    parts = []
    for allele, counts in enumerate((ref_reads.tocoo(), alt_reads.tocoo())):
        parts.append(np.repeat([counts.row, counts.col, np.full(counts.nnz, allele)], counts.data, axis=1))
    at_sites = np.hstack(parts)
    others = rng.choice(at_sites, int(off_site * at_sites.shape[1]), axis=1)
    empty = np.flatnonzero(rng.random(len(others[0])) < NO_CELL_SHARE)
    others[0, empty], others[2] = rng.integers(cells, 10 * cells, len(empty)), _NO_SITE
    return np.hstack([at_sites, others])


def _alignments(
    rng: np.random.Generator, site: NDArray[np.int64], at_site: NDArray[np.bool_]
) -> list[NDArray[np.int64]]:
    """Each read's start, its first exon's length, its intron's, and the place of the site among its bases."""
    size = len(site)
    spliced = rng.random(size) < SPLICED_SHARE
    first = np.where(spliced, rng.integers(10, READ_LENGTH - 10, size), READ_LENGTH)
    offset, position = rng.integers(first), SITE_SPACING * (site + 1) - 1
    start = np.where(at_site, position - offset, position + rng.integers(1, SITE_SPACING - READ_LENGTH, size))
    # The second exon lies half way between two later sites.
    second = position + SITE_SPACING * rng.integers(1, MAX_INTRON_SITES + 1, size) + SITE_SPACING // 2
    return [start, first, spliced * (second - start - first), offset]


def _sam_lines(rng: np.random.Generator, table: NDArray[np.int64], barcodes: Sequence[str]) -> Iterator[str]:
    """A line of SAM for each row of `write_bam`'s table, with all the tags that Cell Ranger gives a read."""
    # Doubled, so that a read can run past the end of the period.
    genome = "".join(rng.choice(list("ACGT"), GENOME_PERIOD).tolist()) * 2
    letters = rng.choice(list("F:,"), (QUALITY_PATTERNS, READ_LENGTH), p=[0.92, 0.05, 0.03])
    qualities = ["".join(row) for row in letters.tolist()]
    sixmers = ["".join(bases) for bases in product("ACGT", repeat=6)]
    for number, row in enumerate(map(np.ndarray.tolist, table)):
        start, first_exon, intron, site_offset, flag, molecule, cell, allele = row
        first, second = start % GENOME_PERIOD, (start + first_exon + intron) % GENOME_PERIOD
        second_exon = READ_LENGTH - first_exon
        bases = genome[first : first + first_exon] + genome[second : second + second_exon]
        if allele != _NO_SITE:
            bases = bases[:site_offset] + "AG"[allele] + bases[site_offset + 1 :]
        cigar = f"{first_exon}M{intron}N{second_exon}M" if intron else f"{first_exon}M"
        # An empty droplet's barcode is a stretch of the genome, which is as random as any.
        stretch = cell % GENOME_PERIOD
        barcode = barcodes[cell] if cell < len(barcodes) else f"{genome[stretch : stretch + 16]}-1"
        umi = sixmers[molecule % 4**6] + sixmers[molecule // 4**6 % 4**6]
        gene, quality = f"{start // GENE_LENGTH:011}", qualities[number % QUALITY_PATTERNS]
        yield (
            f"A00001:1:HSIMULATE:1:{molecule}:{number}\t{flag}\tchr1\t{start + 1}\t255\t{cigar}\t*\t0\t0\t"
            f"{bases}\t{quality}\tNH:i:1\tHI:i:1\tAS:i:88\tnM:i:0\tRG:Z:pool:0:1:HSIMULATE:1\t"
            f"TX:Z:ENST{gene},+{first},{cigar}\tGX:Z:ENSG{gene}\tGN:Z:G{gene[-5:]}\tfx:Z:ENSG{gene}\tRE:A:E\t"
            f"xf:i:25\tCR:Z:{barcode[:16]}\tCY:Z:{quality[:-17:-1]}\tCB:Z:{barcode}\t"
            f"UR:Z:{umi}\tUY:Z:{quality[-17:-29:-1]}\tUB:Z:{umi}"
        )
