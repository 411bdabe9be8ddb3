"""Small BAM and VCF files, written out read by read."""

import gzip

import pandas as pd
import pytest
from scipy.io import mmread

import scdemultiplex

pysam = pytest.importorskip("pysam", reason="it does not exist for Windows")

CELLS = ["AAAACCCCGGGGTTTT-1", "ACGTACGTACGTACGT-1", "TTGGCCAATTGGCCAA-1"]
CONTIGS = {"chr1": 1_000_000, "chrM": 1_000_000}


def read(
    start=80, bases="A" * 40, cigar=None, cell=CELLS[0], umi="U", flag=0, quality=255, name="r", on="chr1"
):
    """A line of SAM. `start` counts from 1."""
    tags = [f"{tag}:Z:{value}" for tag, value in (("CB", cell), ("UB", umi)) if value]
    fields = [name, flag, on, start, quality, cigar or f"{len(bases)}M", "*", 0, 0, bases, "*", *tags]
    return "\t".join(map(str, fields))


def write_bam(path, lines, contigs=CONTIGS, sort=True):
    header = pysam.AlignmentHeader.from_references(list(contigs), list(contigs.values()))
    reads = [pysam.AlignedSegment.fromstring(line, header) for line in lines]
    if sort:
        reads.sort(key=lambda each: (each.reference_id, each.reference_start))
    path.parent.mkdir(parents=True, exist_ok=True)
    with pysam.AlignmentFile(str(path), "wb", header=header) as bam:
        for each in reads:
            bam.write(each)
    if sort:
        pysam.index(str(path))
    return path


def write_sites(path, records):
    """Each record is `chrom pos ref alt`."""
    lines = ["{}\t{}\t.\t{}\t{}\t.\t.\t.\n".format(*record.split()) for record in records]
    text = "".join(["##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n", *lines]).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def count(folder, bam, sites=("1 100 A G",), cells=CELLS, **options):
    variants = write_sites(folder / "sites.vcf.gz", sites)
    options = {"min_count": 1, "min_maf": 0} | options
    return scdemultiplex.count_alleles(bam, variants=variants, cells=cells, outdir=folder / "out", **options)


def molecules(folder):
    """{(`chrom pos ref alt`, the cell's number): (AD, DP, OTH)}"""
    sites = pd.read_csv(folder / "cellSNP.base.vcf.gz", sep="\t", comment="#", header=None, dtype=str)
    names = sites[[0, 1, 3, 4]].agg(" ".join, axis=1)
    ad, dp, other = (
        mmread(folder / f"cellSNP.tag.{name}.mtx", spmatrix=False).toarray() for name in ("AD", "DP", "OTH")
    )
    return {
        (names[at[0]], at[1]): (ad[at], dp[at], other[at]) for at in zip(*(dp + other).nonzero(), strict=True)
    }


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
