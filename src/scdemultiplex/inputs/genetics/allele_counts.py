"""Allele counts: cellsnp-lite's folder, or the two matrices of vartrix and souporcell.

All of these matrices are sites by cells. cellsnp-lite's hold the reads of the alternative allele (AD) and of
both alleles (DP). vartrix's hold those of the alternative and of the reference allele.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genetics import AlleleCounts
from scdemultiplex.inputs.barcodes import check_barcodes
from scdemultiplex.inputs.formats import mtx
from scdemultiplex.inputs.genetics import vcf
from scdemultiplex.inputs.genetics.sources import Source
from scdemultiplex.inputs.genetics.tool_table import ToolTable
from scdemultiplex.inputs.limits import check_limit
from scdemultiplex.inputs.matrix import CellList, Indexes, are_counts

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_SITES = 10_000_000  # the longer of cellsnp-lite's lists of common variants has 7.4 million
MAX_ALLELE_ENTRIES = 200_000_000  # in each matrix; they are held in memory
# Where so many counts of 4 are expected, chance gives none once in a thousand times (Poisson: e^-7).
_EXPECTED_FOURS = 7
_COUNT_WITH_COVERAGE = "Run vartrix with --scoring-method coverage, which writes both alleles' counts."
# What to say if a part is missing.
_MISSING = {
    "DP": "cellSNP.tag.DP.mtx beside it. Give the whole folder.",
    "cells": "cellSNP.samples.tsv beside it. Give the whole folder.",
    "ref": "ref.mtx or ref_matrix.mtx beside it. Give the whole folder. Consensus codes are not counts. "
    + _COUNT_WITH_COVERAGE,
    "barcodes": "list of its cells beside it. Add souporcell's clusters.tsv, or the barcodes that vartrix "
    "was given, as barcodes.tsv.",
}


def read_barcodes(source: Source) -> CellList:
    """The matrices' columns. souporcell keeps their order in its clusters."""
    if path := source.companions.get("clusters"):
        barcodes = ToolTable(path).barcodes
    else:
        path = _companion(source, "cells" if source.part == "AD" else "barcodes")
        barcodes = mtx.read_barcodes(path)
    check_barcodes(barcodes, path.name)
    return CellList(path.name, barcodes)


def read_allele_counts(source: Source, cells: CellList, columns: Indexes) -> AlleleCounts:
    """`cells` are from `read_barcodes`. `columns` has each of the pool's cells' index among them, or -1."""
    is_cellsnp = source.part == "AD"
    # The first matrix holds the alternative allele. The second holds both, or only the reference allele.
    first, second = source.main, _companion(source, "DP" if is_cellsnp else "ref")
    shape, second_shape = _shape(first), _shape(second)
    if second_shape != shape:
        raise _mismatch(first, shape, f"{second.name} has {second_shape[0]:,} by {second_shape[1]:,}")
    if shape[1] != len(cells.barcodes):
        raise _mismatch(first, shape, f"{cells.name} has {len(cells.barcodes):,} barcodes")
    sites = _sites(source, shape)
    alt, ref = _read_matrix(first, columns), _read_matrix(second, columns)
    if is_cellsnp:
        ref = ref - alt  # DP counts both alleles
        if (ref.data < 0).any():
            raise InputError(
                f"{first.name} has more reads at some sites than {second.name}, which counts both "
                "alleles. They are swapped or come from different runs; copy both again."
            )
    elif _are_codes(alt):
        raise InputError(
            f"{first.name} holds vartrix's consensus codes, 0 to 3, which are not counts. "
            f"{_COUNT_WITH_COVERAGE}"
        )
    if not ref.nnz or not alt.nnz:
        raise InputError(
            f"{source.name} has no reads of {'one allele' if ref.nnz + alt.nnz else 'any site'} in these "
            "cells. Check that the sites and the reads name their chromosomes alike, and that the matrices "
            "hold counts, not consensus codes."
        )
    kind = "cellsnp-lite allele counts" if is_cellsnp else "vartrix allele counts"
    return AlleleCounts(source.name, kind, columns >= 0, ref, alt, sites)


def _companion(source: Source, part: str) -> Path:
    if part not in source.companions:
        raise InputError(f"{source.main.name} has no {_MISSING[part]}")
    return source.companions[part]


def _shape(path: Path) -> tuple[int, int]:
    """A matrix's sites and cells, from its header."""
    header = mtx.read_header(path)
    check_limit(path.name, header.rows, MAX_SITES, "sites")
    check_limit(path.name, header.entries, MAX_ALLELE_ENTRIES, "entries")
    if not header.rows:
        raise InputError(
            f"{path.name} has no sites: its program kept none. Check that the sites and the reads name "
            "their chromosomes alike, and that it was told the reads' tags (for cellsnp-lite and reads "
            "without UMIs, --UMItag None)."
        )
    return header.rows, header.columns


def _mismatch(path: Path, shape: tuple[int, int], but: str) -> InputError:
    return InputError(
        f"{path.name} has {shape[0]:,} sites by {shape[1]:,} cells, but {but}, so their shapes do not match. "
        "One is truncated or comes from another run; copy them all again."
    )


def _read_matrix(path: Path, columns: Indexes) -> "csr_array":
    """The pool's cells by sites."""
    from scipy.sparse import csr_array  # it is slow to import, and count-alleles does without it

    header = mtx.read_header(path)
    cell_of_column = np.full(header.columns, -1, np.int32)
    cell_of_column[columns[columns >= 0]] = np.flatnonzero(columns >= 0)
    # These grow in place as the entries come. Room for all that the header declares could exhaust the memory.
    buffers = [bytearray() for _ in range(3)]
    for block in mtx.entries(path, header):
        if not are_counts(block.count).all():
            raise InputError(f"{path.name} holds values that are not counts of reads. {_COUNT_WITH_COVERAGE}")
        # A block names its rows and columns as for a matrix of genes, so here a `feature` is a site.
        cell = cell_of_column[block.barcode]
        kept = np.flatnonzero((cell >= 0) & (block.count > 0))
        for buffer, values in zip(buffers, (cell, block.feature, block.count), strict=True):
            buffer.extend(values[kept].astype(np.int32).data)
    cells, sites, reads = (np.frombuffer(buffer, np.int32) for buffer in buffers)
    return csr_array((reads, (cells, sites)), (len(columns), header.rows))


def _are_codes(alt: "csr_array") -> bool:
    """Whether vartrix ran in its default mode: 1 for the reference allele, 2 for the other and 3 for both.

    Real counts thin out gradually: there are at least about half as many 4s for each 3 as there are 3s for
    each 2. So values that end at 3, although that promises many 4s, are codes.
    """
    if alt.data.max(initial=0) != 3:
        return False
    _, _, twos, threes = np.bincount(alt.data).tolist()
    # The expected 4s are threes * (threes / twos) / 2. Both sides are multiplied by `twos`, which may be 0.
    return bool(threes * threes / 2 > _EXPECTED_FOURS * twos)


def _sites(source: Source, shape: tuple[int, int]) -> pd.DataFrame | None:
    """The matrices' rows. Any VCF may lie beside vartrix's, so there one of another length is ignored."""
    path = source.companions.get("base") or source.companions.get("vcf")
    if path is None:
        return None
    pieces, sites = [], 0
    for piece in vcf.records(path):
        pieces.append(piece)
        sites += len(piece)
        if sites > shape[0]:  # it cannot be the matrices' VCF, and may be very long
            break
    if sites == shape[0]:
        return pd.concat(pieces, ignore_index=True)
    if "base" in source.companions:
        raise _mismatch(source.main, shape, f"{path.name} has {'more' if sites > shape[0] else sites} sites")
    return None
