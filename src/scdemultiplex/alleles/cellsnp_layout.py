"""Write allele counts as cellsnp-lite does, a region at a time."""

import gzip
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypedDict

import numpy as np

from scdemultiplex.alleles.site_counts import SiteCounts
from scdemultiplex.alleles.sites import BASES

BLOCK_ENTRIES = 100_000  # bounds the memory that they take as text
NOTICE_FILE = "IDENTIFYING.txt"
_NOTICE = """\
These are each cell's alleles. They can identify the people whom the cells came from.
Protect them as you do the BAM file, and leave this folder out when you share results.
"""
_MATRICES = ("AD", "DP", "OTH")
_VCF_HEADER = """\
##fileformat=VCFv4.2
##source=scdemultiplex count-alleles
##INFO=<ID=AD,Number=1,Type=Integer,Description="Molecules of ALT">
##INFO=<ID=DP,Number=1,Type=Integer,Description="Molecules of REF or ALT">
##INFO=<ID=OTH,Number=1,Type=Integer,Description="Molecules of neither">
{contigs}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO
"""
_SIZES_WIDTH = 48


class Totals(TypedDict):
    sites: int
    molecules: int  # of either allele
    cells_with_molecules: int


def write_counts(
    folder: Path, barcodes: Sequence[str], contigs: Iterable[str], regions: Iterable[SiteCounts]
) -> Totals:
    (folder / NOTICE_FILE).write_text(_NOTICE, newline="\n")
    (folder / "cellSNP.samples.tsv").write_bytes("".join(f"{barcode}\n" for barcode in barcodes).encode())
    sites, entries, of_cells = 0, np.zeros(len(_MATRICES), np.int64), np.zeros(len(barcodes))
    with ExitStack() as stack:
        # vireo takes the sites only compressed, and the matrices only plain.
        vcf = stack.enter_context(
            gzip.GzipFile(folder / "cellSNP.base.vcf.gz", "wb", compresslevel=4, mtime=0)
        )
        vcf.write(_VCF_HEADER.format(contigs="".join(f"##contig=<ID={name}>\n" for name in contigs)).encode())
        matrices = [stack.enter_context((folder / f"cellSNP.tag.{n}.mtx").open("wb")) for n in _MATRICES]
        for matrix in matrices:
            matrix.write(_matrix_header(0, 0, 0))
        for region in regions:
            vcf.write(_vcf_lines(region))
            site, cell, *counts = region.entries
            for matrix, molecules in zip(matrices, counts, strict=True):
                rows = np.column_stack([sites + site + 1, cell + 1, molecules])[molecules > 0]
                for block in np.split(rows, range(BLOCK_ENTRIES, len(rows), BLOCK_ENTRIES)):
                    matrix.write(b"%d\t%d\t%d\n" * len(block) % tuple(block.ravel().tolist()))
            sites += len(region.positions)
            entries += np.count_nonzero(region.entries[2:], axis=1)
            of_cells += np.bincount(cell, counts[_MATRICES.index("DP")], len(barcodes))
        for matrix, size in zip(matrices, entries.tolist(), strict=True):
            matrix.seek(0)
            matrix.write(_matrix_header(sites, len(barcodes), size))
    return Totals(sites=sites, molecules=int(of_cells.sum()), cells_with_molecules=int((of_cells > 0).sum()))


def _matrix_header(sites: int, cells: int, entries: int) -> bytes:
    """Always of one length, as the sizes are known last. The comment line takes up the slack."""
    sizes = f"\n{sites}\t{cells}\t{entries}\n"
    return f"%%MatrixMarket matrix coordinate integer general\n%{sizes:>{_SIZES_WIDTH}}".encode()


def _vcf_lines(region: SiteCounts) -> bytes:
    site, _, *counts = region.entries
    totals = [np.bincount(site, molecules) for molecules in counts]
    rows = np.array([region.positions + 1, *region.alleles, *totals], np.int64).T.tolist()
    return "".join(
        f"{region.contig}\t{position}\t.\t{BASES[ref]}\t{BASES[alt]}\t.\tPASS\tAD={ad};DP={dp};OTH={other}\n"
        for position, ref, alt, ad, dp, other in rows
    ).encode()
