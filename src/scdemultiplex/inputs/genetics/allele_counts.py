"""Allele counts: cellsnp-lite's folder, or the two matrices of vartrix and souporcell."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genetics import AlleleCounts
from scdemultiplex.core.pool import Pool
from scdemultiplex.inputs.barcodes import check_barcodes
from scdemultiplex.inputs.files import damaged
from scdemultiplex.inputs.formats import mtx
from scdemultiplex.inputs.genetics import vcf
from scdemultiplex.inputs.genetics.matching import rows_of_cells
from scdemultiplex.inputs.genetics.sources import Source
from scdemultiplex.inputs.limits import MAX_COUNT, check_limit
from scdemultiplex.inputs.matrix import Indexes, Strings
from scdemultiplex.inputs.tables import side_tables

MAX_SITES = 10_000_000  # the longer of cellsnp-lite's lists of common variants has 7.4 million
MAX_ALLELE_ENTRIES = 200_000_000  # in each matrix; they are held in memory
_MISSED_FOURS = 7  # counts that stop at 3, where their decay promises this many 4s, are codes
_COUNT_WITH_COVERAGE = "Run vartrix with --scoring-method coverage, which writes both alleles' counts."
_NEEDED = {"DP": "cellSNP.tag.DP.mtx", "cells": "cellSNP.samples.tsv", "ref": "ref.mtx or ref_matrix.mtx"}


def read_allele_counts(source: Source, pool: Pool) -> AlleleCounts:
    cellsnp = source.part == "AD"
    second = _companion(source, "DP" if cellsnp else "ref")
    barcode_file, barcodes = _read_cell_barcodes(source)
    shape = _shape(source.main, second, barcode_file, len(barcodes))
    rows = rows_of_cells(pool.barcodes, pool.source, barcodes, barcode_file.name)
    sites = _sites(source, shape[0])
    alt, other = _read_matrix(source.main, rows), _read_matrix(second, rows)
    if cellsnp:
        ref = other - alt
        if (ref.data < 0).any():
            raise InputError(
                f"{source.main.name} has more reads at some sites than {second.name}, which counts both "
                "alleles. They are swapped or come from different runs; copy both again."
            )
    else:
        ref = other
        _refuse_codes(source.main.name, alt)
    if not ref.nnz or not alt.nnz:
        raise InputError(
            f"{source.name} has no reads of {'one allele' if ref.nnz + alt.nnz else 'any site'} in these "
            "cells. Check that the sites and the reads name their chromosomes alike, and that the matrices "
            "hold counts, not consensus codes."
        )
    kind = "cellsnp-lite allele counts" if cellsnp else "vartrix allele counts"
    return AlleleCounts(source.name, kind, rows >= 0, ref, alt, sites)


def _companion(source: Source, part: str) -> Path:
    if part not in source.companions:
        advice = f" Consensus codes are not counts. {_COUNT_WITH_COVERAGE}" * (part == "ref")
        raise InputError(
            f"{source.main.name} has no {_NEEDED[part]} beside it. Give the whole folder.{advice}"
        )
    return source.companions[part]


def _read_cell_barcodes(source: Source) -> tuple[Path, Strings]:
    """The matrices' columns. souporcell keeps their order in its clusters."""
    if path := source.companions.get("clusters"):
        table = side_tables.read_table(path)
        barcodes = side_tables.column_values(table, side_tables.barcode_column(table))
    elif path := _companion(source, "cells") if source.part == "AD" else source.companions.get("barcodes"):
        barcodes = mtx.read_barcodes(path)
    else:
        raise InputError(
            f"{source.main.name} has no list of its cells beside it. Add souporcell's clusters.tsv, or the "
            "barcodes that vartrix was given, as barcodes.tsv."
        )
    check_barcodes(barcodes, path.name)
    return path, barcodes


def _shape(first: Path, second: Path, barcode_file: Path, barcodes: int) -> tuple[int, int]:
    shapes = []
    for path in (first, second):
        header = mtx.read_header(path)
        check_limit(path.name, header.rows, MAX_SITES, "sites")
        check_limit(path.name, header.entries, MAX_ALLELE_ENTRIES, "entries")
        if header.entries > header.rows * header.columns:
            raise damaged(path.name, f"it declares {header.entries:,} entries, more than it has room for")
        if not header.rows:
            raise InputError(
                f"{path.name} has no sites: its program kept none. Check that the sites and the reads name "
                "their chromosomes alike, and that it was told the reads' tags (for cellsnp-lite and reads "
                "without UMIs, --UMItag None)."
            )
        shapes.append((header.rows, header.columns))
    (sites, cells), other = shapes
    if other != (sites, cells):
        raise _mismatch(first, sites, cells, f"{second.name} has {other[0]:,} by {other[1]:,}")
    if cells != barcodes:
        raise _mismatch(first, sites, cells, f"{barcode_file.name} has {barcodes:,} barcodes")
    return sites, cells


def _mismatch(path: Path, sites: int, cells: int, but: str) -> InputError:
    return InputError(
        f"{path.name} has {sites:,} sites by {cells:,} cells, but {but}, so their shapes do not match. "
        "One is truncated or comes from another run; copy them all again."
    )


def _read_matrix(path: Path, rows: Indexes) -> sparse.csr_array:
    """The pool's cells by sites. `rows` has each cell's column in the file."""
    header = mtx.read_header(path)
    cell_of = np.full(header.columns, -1, np.int32)
    cell_of[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    columns = [bytearray() for _ in range(3)]  # grown in place as entries come, as a header may lie
    for block in mtx.entries(path, header):
        if not (
            (block.count >= 0) & (block.count <= MAX_COUNT) & (block.count == np.rint(block.count))
        ).all():
            raise InputError(f"{path.name} holds values that are not counts of reads. {_COUNT_WITH_COVERAGE}")
        cell = cell_of[block.barcode]
        kept = np.flatnonzero((cell >= 0) & (block.count > 0))
        for column, values in zip(columns, (cell, block.feature, block.count), strict=True):
            column.extend(values[kept].astype(np.int32).data)
    cells, sites, reads = (np.frombuffer(column, np.int32) for column in columns)
    return sparse.csr_array((reads, (cells, sites)), (len(rows), header.rows))


def _refuse_codes(name: str, alt: sparse.csr_array) -> None:
    """vartrix's default mode writes 1 for the reference allele, 2 for the other and 3 for both."""
    if alt.nnz and alt.data.max() == 3:
        _, _, twos, threes = np.bincount(alt.data).tolist()
        if threes * threes > 2 * _MISSED_FOURS * twos:
            raise InputError(
                f"{name} holds vartrix's consensus codes, 0 to 3, which are not counts. "
                f"{_COUNT_WITH_COVERAGE}"
            )


def _sites(source: Source, expected: int) -> pd.DataFrame | None:
    """The matrices' rows. Any VCF may lie beside vartrix's, so there one of another length is ignored."""
    path = source.companions.get("base") or source.companions.get("vcf")
    if path is None:
        return None
    pieces, found = [], 0
    for piece in vcf.records(path):
        pieces.append(piece)
        if (found := found + len(piece)) > expected:
            break
    if found == expected:
        return pd.concat(pieces, ignore_index=True)
    if "base" in source.companions:
        raise InputError(
            f"{source.main.name} has {expected:,} sites, but {path.name} has "
            f"{'more' if found > expected else f'{found:,}'}, so their shapes do not match. "
            "One is truncated or comes from another run; copy them all again."
        )
    return None
