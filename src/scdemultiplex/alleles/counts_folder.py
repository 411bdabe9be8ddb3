"""The folder of allele counts: cellsnp-lite's files, and a record of what they were counted from.

Counting takes long, so a folder's counts are used again if the record shows the very same input.
"""

import gzip
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from scdemultiplex import __version__
from scdemultiplex.alleles.bam_files import find_index
from scdemultiplex.alleles.molecules import BASES, SiteCounts
from scdemultiplex.alleles.survey import Sites
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import digests, read_record
from scdemultiplex.core.settings import Counting
from scdemultiplex.outputs.staging import staged
from scdemultiplex.outputs.text_files import write_lines, write_text

BLOCK_ENTRIES = 100_000  # so many are made into text at a time, which bounds the memory
RECORD_FILE = "counted_from.json"
NOTICE_FILE = "IDENTIFYING.txt"
# A BAM file is too large to hash whole, so this many pieces of this size stand for it.
BAM_PIECES = 256
PIECE_BYTES = 1 << 16

_RESULT_NAME = "count-alleles"
_NOTICE = """\
These are each cell's alleles. They can identify the people whom the cells came from.
Protect them as you do the BAM file, and leave this folder out when you share results.
"""
_MATRICES = ("AD", "DP", "OTH")  # in the order of `SiteCounts.entries`
_VCF_HEADER = """\
##fileformat=VCFv4.2
##source=scdemultiplex count-alleles
##INFO=<ID=AD,Number=1,Type=Integer,Description="Molecules of ALT">
##INFO=<ID=DP,Number=1,Type=Integer,Description="Molecules of REF or ALT">
##INFO=<ID=OTH,Number=1,Type=Integer,Description="Molecules of neither">
{contigs}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO
"""
_SIZES_WIDTH = 48  # enough for the largest sizes


class Totals(TypedDict):
    sites: int
    molecules: int  # of either allele
    cells_with_molecules: int


@contextmanager
def replacing_counts(folder: Path) -> Iterator[Path]:
    """Give an empty folder, whose files replace the counts in `folder` if the block ends well.

    Another program's counts are refused before the work begins, and a failure leaves no empty folder.
    """
    if any(folder.glob("cellSNP.*")) and not read_record(folder, _RESULT_NAME):
        raise InputError(
            f"{folder} holds allele counts that are not on record as an earlier result. "
            "Move them, or choose another --outdir."
        )
    is_new = not folder.exists()
    try:
        with staged(folder, _RESULT_NAME) as new:
            yield new
    finally:
        if is_new:
            with suppress(OSError):  # it holds the counts
                folder.rmdir()


def write_counts(
    folder: Path, barcodes: Sequence[str], contigs: Iterable[str], pieces: Iterable[SiteCounts]
) -> Totals:
    """Write cellsnp-lite's files, a piece at a time. The matrices are sites by cells."""
    write_text(folder / NOTICE_FILE, _NOTICE)
    write_lines(folder / "cellSNP.samples.tsv", barcodes)
    sites, entries, molecules_of_cell = 0, np.zeros(len(_MATRICES), np.int64), np.zeros(len(barcodes))
    with ExitStack() as stack:
        # vireo takes the sites only compressed, and the matrices only plain.
        vcf = stack.enter_context(
            gzip.GzipFile(folder / "cellSNP.base.vcf.gz", "wb", compresslevel=4, mtime=0)
        )
        vcf.write(_VCF_HEADER.format(contigs="".join(f"##contig=<ID={name}>\n" for name in contigs)).encode())
        matrices = [
            stack.enter_context((folder / f"cellSNP.tag.{name}.mtx").open("wb")) for name in _MATRICES
        ]
        for matrix in matrices:
            matrix.write(_matrix_header(0, 0, 0))
        for piece in pieces:
            vcf.write(_vcf_lines(piece))
            site, cell, *counts = piece.entries
            for matrix, molecules in zip(matrices, counts, strict=True):
                # Matrix Market counts from 1, and `sites` are those of the earlier pieces.
                rows = np.column_stack([sites + site + 1, cell + 1, molecules])[molecules > 0]
                for block in np.split(rows, range(BLOCK_ENTRIES, len(rows), BLOCK_ENTRIES)):
                    # One format for the whole block is several times as fast as one for each row.
                    matrix.write(b"%d\t%d\t%d\n" * len(block) % tuple(block.ravel().tolist()))
            sites += len(piece.positions)
            entries += np.count_nonzero(counts, axis=1)
            molecules_of_cell += np.bincount(cell, counts[_MATRICES.index("DP")], len(barcodes))
        for matrix, size in zip(matrices, entries.tolist(), strict=True):
            matrix.seek(0)
            matrix.write(_matrix_header(sites, len(barcodes), size))
    return Totals(
        sites=sites,
        molecules=int(molecules_of_cell.sum()),
        cells_with_molecules=int((molecules_of_cell > 0).sum()),
    )


def _matrix_header(sites: int, cells: int, entries: int) -> bytes:
    """A Matrix Market header. Spaces keep its length fixed, so it can be overwritten with the final sizes."""
    sizes = f"\n{sites}\t{cells}\t{entries}\n"
    return f"%%MatrixMarket matrix coordinate integer general\n%{sizes:>{_SIZES_WIDTH}}".encode()


def _vcf_lines(piece: SiteCounts) -> bytes:
    site, _, *counts = piece.entries
    totals = [np.bincount(site, molecules) for molecules in counts]
    rows = np.array([piece.positions + 1, *piece.alleles, *totals], np.int64).T.tolist()
    return "".join(
        f"{piece.contig}\t{position}\t.\t{BASES[ref]}\t{BASES[alt]}\t.\tPASS\tAD={ad};DP={dp};OTH={other}\n"
        for position, ref, alt, ad, dp, other in rows
    ).encode()


def describe_input(
    bams: Sequence[Path], sites: Sites, barcodes: Sequence[str], counting: Counting
) -> dict[str, Any]:
    """What the counts depend on. Files are known by their content, so that a copy is the same input."""
    return {
        "version": __version__,
        "bams": sorted(map(_bam_digest, bams)),
        "sites": {contig: hashlib.sha256(of_contig.data).hexdigest() for contig, of_contig in sites.items()},
        "cells": hashlib.sha256("\n".join(barcodes).encode()).hexdigest(),
        **asdict(counting),
    }


def _bam_digest(path: Path) -> str:
    """A hash of the file's size, of pieces from all over it, and of its index of offsets.

    A changed read changes the size of its compressed block, and so moves all that follows.
    """
    size, index = path.stat().st_size, find_index(path)
    digest = hashlib.sha256(f"{size} {index and digests([index])[index]}".encode())
    with path.open("rb") as file:
        for start in range(0, size, max(size // BAM_PIECES, PIECE_BYTES)):
            file.seek(start)
            digest.update(file.read(PIECE_BYTES))
    return digest.hexdigest()


def write_record(folder: Path, input_description: dict[str, Any], totals: Totals) -> None:
    files = {path.name: digest for path, digest in digests(sorted(folder.iterdir())).items()}
    record = {"input": input_description, "totals": totals, "files": files}
    (folder / RECORD_FILE).write_text(json.dumps(record, indent=2) + "\n", newline="\n")


def earlier_totals(folder: Path, input_description: dict[str, Any]) -> Totals | None:
    """The totals of the counts in a folder, if those are of this input, whole and unchanged."""
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        files = {folder / name: digest for name, digest in record["files"].items()}
        totals: Totals = record["totals"]
        return totals if record["input"] == input_description and digests(files) == files else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):  # no record, or a damaged one
        return None
