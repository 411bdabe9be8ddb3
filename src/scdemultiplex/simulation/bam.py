"""A BAM file of spliced and duplicated reads, whose molecules are exactly the given allele counts.

The genome is one invented chromosome, with a site every SITE_SPACING bases, where A is the reference allele
and G the other. The reads' bases, qualities and tags cost about as much to decompress as real ones.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.alleles.bam_files import import_pysam
from scdemultiplex.alleles.molecules import DUPLICATE
from scdemultiplex.core.errors import InputError
from scdemultiplex.simulation.alleles import SITE_SPACING, Reads

READ_LENGTH = 90
READS_PER_MOLECULE = 2  # on average
SPLICED_SHARE = 0.25
MAX_INTRON_SITES = 20  # that a spliced read skips
NO_CELL_SHARE = 0.15  # of the molecules that cover no site are of empty droplets
GENOME_PERIOD = 1 << 18  # the genome repeats itself, too rarely for the compression to notice
QUALITY_PATTERNS = 4096
GENE_LENGTH = 20_000
MAX_BAM_READS = 50_000_000
_NO_SITE = 2  # in place of an allele
_REVERSE = 0x10  # the flag of every other molecule
_DIGITS_AS_BASES = str.maketrans("0123", "ACGT")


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
    molecules = _molecules(rng, ref_reads, alt_reads, off_site)
    reads = _reads(rng, molecules)
    length = SITE_SPACING * (ref_reads.shape[1] + MAX_INTRON_SITES + 3)  # with room for the last intron
    header = {"HD": {"VN": "1.6", "SO": "coordinate"}, "SQ": [{"SN": "chr1", "LN": length}]}
    path.parent.mkdir(parents=True, exist_ok=True)
    with pysam.AlignmentFile(path, "wb", header=header) as bam:
        for line in _sam_lines(rng, reads, barcodes):
            bam.write(pysam.AlignedSegment.fromstring(line, bam.header))
    pysam.index(str(path.absolute()))


def _molecules(
    rng: np.random.Generator, ref_reads: Reads, alt_reads: Reads, off_site: float
) -> NDArray[np.int64]:
    """(3, molecules): the cell, or -1 for an empty droplet; the nearest site; and the allele."""
    at_sites = np.hstack(
        [
            np.repeat([counts.row, counts.col, np.full(counts.nnz, allele)], counts.data, axis=1)
            for allele, counts in enumerate((ref_reads.tocoo(), alt_reads.tocoo()))
        ]
    )
    # The other molecules lie beside the same sites, so that a gene with many reads has many of both.
    between = rng.choice(at_sites, int(off_site * at_sites.shape[1]), axis=1)
    between[0, rng.random(between.shape[1]) < NO_CELL_SHARE] = -1
    between[2] = _NO_SITE
    return np.hstack([at_sites, between])


def _reads(rng: np.random.Generator, molecules: NDArray[np.int64]) -> NDArray[np.int64]:
    """A row for each read, in the order of the genome. `_sam_lines` names the columns."""
    reads_of_molecule = rng.geometric(1 / READS_PER_MOLECULE, molecules.shape[1])
    molecule = np.repeat(np.arange(molecules.shape[1]), reads_of_molecule)
    cell, site, allele = molecules[:, molecule]
    size = len(molecule)
    is_duplicate = np.diff(molecule, prepend=-1) == 0  # every read of a molecule but its first
    flag = DUPLICATE * is_duplicate + _REVERSE * (molecule % 2)

    spliced = rng.random(size) < SPLICED_SHARE
    first_exon = np.where(spliced, rng.integers(10, READ_LENGTH - 10, size), READ_LENGTH)
    # A read covers its site somewhere in its first exon or, if it has no allele, starts behind the site.
    position = SITE_SPACING * (site + 1) - 1
    site_offset = rng.integers(first_exon)
    behind_site = rng.integers(1, SITE_SPACING - READ_LENGTH, size)
    start = position + np.where(allele == _NO_SITE, behind_site, -site_offset)
    # The second exon lies half way between two later sites, and so covers none.
    resumed = position + SITE_SPACING * rng.integers(1, MAX_INTRON_SITES + 1, size) + SITE_SPACING // 2
    intron = np.where(spliced, resumed - start - first_exon, 0)
    reads = np.column_stack([start, first_exon, intron, site_offset, flag, molecule, cell, allele])
    return reads[np.argsort(start, kind="stable")]


def _sam_lines(rng: np.random.Generator, reads: NDArray[np.int64], barcodes: Sequence[str]) -> Iterator[str]:
    """Each read as a line of SAM, with all the tags that Cell Ranger gives it."""
    genome = "".join(rng.choice(list("ACGT"), GENOME_PERIOD + READ_LENGTH).tolist())
    letters = rng.choice(list("F:,"), (QUALITY_PATTERNS, READ_LENGTH), p=[0.92, 0.05, 0.03])  # as a NovaSeq's
    qualities = list(map("".join, letters))
    for number, row in enumerate(map(np.ndarray.tolist, reads)):
        start, first_exon, intron, site_offset, flag, molecule, cell, allele = row
        bases = genome[start % GENOME_PERIOD : start % GENOME_PERIOD + READ_LENGTH]
        if allele != _NO_SITE:
            bases = bases[:site_offset] + "AG"[allele] + bases[site_offset + 1 :]
        cigar = f"{first_exon}M{intron}N{READ_LENGTH - first_exon}M" if intron else f"{first_exon}M"
        umi = np.base_repr(molecule, 4).zfill(12).translate(_DIGITS_AS_BASES)
        barcode = barcodes[cell] if cell >= 0 else f"{umi}TTTT-1"
        gene, quality = start // GENE_LENGTH, qualities[number % QUALITY_PATTERNS]
        yield (
            f"A00001:1:HSIMULATE:1:{molecule}:{number}\t{flag}\tchr1\t{start + 1}\t255\t{cigar}\t*\t0\t0\t"
            f"{bases}\t{quality}\tNH:i:1\tHI:i:1\tAS:i:88\tnM:i:0\tRG:Z:pool:0:1:HSIMULATE:1\t"
            f"TX:Z:ENST0000000{gene},+{start},{cigar}\tGX:Z:ENSG0000000{gene}\tGN:Z:GENE{gene}\t"
            f"fx:Z:ENSG0000000{gene}\tRE:A:E\txf:i:25\tCR:Z:{barcode[:16]}\tCY:Z:{quality[:-17:-1]}\t"
            f"CB:Z:{barcode}\tUR:Z:{umi}\tUY:Z:{quality[11::-1]}\tUB:Z:{umi}"
        )
