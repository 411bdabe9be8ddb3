"""Which barcodes are cells: those of `--cells`, those that the run called, or else all."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError, concerning
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.barcodes import check_barcodes, hold_sequences, look_like_barcodes
from scdemultiplex.inputs.cells import empty_droplets, matching
from scdemultiplex.inputs.counts import Counts, read_counts
from scdemultiplex.inputs.files import pieces
from scdemultiplex.inputs.formats.detect import display_name, file_kind, open_matrix
from scdemultiplex.inputs.limits import MAX_CELLS, check_cell_limit, check_limit
from scdemultiplex.inputs.matrix import GENE, CellList, Indexes, Mask, Matrix
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tables.layout import BARCODE_HEADERS
from scdemultiplex.inputs.tables.table import Table, read_table
from scdemultiplex.inputs.tags.by_names import possible_tags

# Cell Ranger ATAC's is__cell_barcode and is_GRCh38_cell_barcode, ARC's is_cell, and DropletUtils' is.cell.
_FLAG_HEADER = re.compile(r"is(\w*cellbarcode|cell)")
_YES, _NO = ("1", "true", "t", "yes"), ("0", "false", "f", "no", "")


@concerning("--cells")
def read_cells(cells: Any, remarks: Remarks, matrix: Matrix | None = None) -> CellList:
    """A list or table of barcodes, a filtered matrix, or a sequence in memory. `matrix` has their counts."""
    is_path = isinstance(cells, str | os.PathLike)
    if isinstance(cells, CellList):
        listed = cells
    elif is_path and (file_kind(Path(cells)) != "text" or _has_cells_across(Path(cells))):
        listed = _from_matrix(Path(cells))
    elif is_path or isinstance(cells, pd.DataFrame):
        # Sequences show their column by themselves. The matrix must not choose it, as the output keeps the
        # list's own barcodes even where the tags were counted under those of another column.
        # Only cells that are named by number need the matrix's help.
        numbered = matrix and len(matrix.stored) and not look_like_barcodes([matrix.stored[0]])
        known_cells = matrix.barcodes if matrix and numbered else ()
        headers = (*BARCODE_HEADERS, "x")  # R calls a lone vector x
        table = read_table(cells, headers, cells=known_cells, name="the cell list")
        listed = _from_table(table, remarks)
    else:
        ordered = sorted(cells) if isinstance(cells, set | frozenset) else cells
        listed = CellList("the cell list", np.array(list(map(str, ordered)), object))
    check_limit(listed.name, len(listed.barcodes), MAX_CELLS, "cells")
    if not len(listed.barcodes):
        raise InputError(f"There are no barcodes in {listed.name}. Give one barcode a line.")
    repeated = pd.Index(listed.barcodes, dtype=object).duplicated()
    if repeated.any():
        remarks.notes.append(f"{repeated.sum():,} barcode(s) repeat in {listed.name}; each is called once.")
        listed = _subset(listed, ~repeated)
    check_barcodes(listed.barcodes, listed.name)
    return listed


def _has_cells_across(path: Path) -> bool:
    """Whether a file is a table of counts with a column for each cell. A pipe cannot be looked at twice."""
    first_line = next(pieces(path), b"").partition(b"\n")[0] if path.is_file() else b""
    return len(re.findall(rb"[ACGTN]{12,}", first_line.partition(b"\r")[0])) > 20


def _subset(listed: CellList, kept: Mask) -> CellList:
    aliases = {header: barcodes[kept] for header, barcodes in listed.aliases.items()}
    return CellList(listed.name, listed.barcodes[kept], aliases)


def _from_matrix(path: Path) -> CellList:
    with open_matrix(path) as matrix:
        if matrix.unfiltered and matrix.called is None:
            raise InputError(
                f"{matrix.name} holds every droplet, so it cannot say which are cells. "
                "Give --cells the filtered matrix or its barcodes."
            )
        return CellList(display_name(path), (matrix.called or matrix).barcodes)


def _from_table(table: Table, remarks: Remarks) -> CellList:
    """Any other column of barcodes, such as multiome's ATAC barcodes, is kept as an alias to match by."""
    aliases = {
        str(header or i + 1): column.to_numpy(object)
        for i, (header, column) in enumerate(table.rows.items())
        if i != table.cell_column and look_like_barcodes(column.to_numpy(object))
    }
    listed = _subset(CellList(table.name, table.barcodes, aliases), _flagged(table, remarks))
    if look_like_barcodes(listed.barcodes) and not (sequences := hold_sequences(listed.barcodes)).all():
        skipped = abridged_list(map(repr, listed.barcodes[~sequences]))
        remarks.warnings.append(f"Skipped the rows of {table.name} that hold no barcode: {skipped}.")
        return _subset(listed, sequences)
    return listed


def _flagged(table: Table, remarks: Remarks) -> Mask:
    """The rows of cells, if the table lists every barcode and flags the cells of one or more genomes."""
    headers = [header for header in table.rows.columns if _FLAG_HEADER.fullmatch(loose(header))]
    is_cell = np.full(len(table.rows), not headers)
    for header in headers:
        flags = pd.Series(table.optional(header), dtype=object).str.casefold().str.removesuffix(".0")
        if len(unknown := flags[~flags.isin(_YES + _NO)]):
            raise InputError(
                f"{table.name} has '{shorten(unknown.iloc[0])}' in its column {shorten(header)}. "
                "Mark each cell with 1 or TRUE, and each other barcode with 0 or FALSE."
            )
        is_cell |= flags.isin(_YES).to_numpy()
    if headers:
        if not is_cell.any():
            raise InputError(
                f"{table.name} marks no barcode as a cell in {abridged_list(headers)}. Check the file."
            )
        remarks.notes.append(
            f"Of the {len(is_cell):,} barcodes in {table.name}, {abridged_list(headers)} marks the cells."
        )
    return is_cell


def counts_of_all(
    matrix: Matrix, tags: list[int], rivals: list[int], remarks: Remarks
) -> tuple[Indexes, Counts]:
    """Every barcode's row and counts, unless the matrix seems to hold empty droplets."""
    size = len(matrix.stored)
    if matrix.unfiltered:
        raise empty_droplets.unfiltered_error(
            matrix.name, f"by its name, its {size:,} barcodes are all the droplets"
        )
    check_cell_limit(matrix.name, size)
    # The totals of the genes and proteins tell an unstained cell from an empty droplet.
    others = (matrix.features["type"] == GENE).to_numpy(copy=True)
    if not matrix.annotations:
        others[possible_tags(matrix)] = True
    rows = np.arange(size)
    counts = read_counts(matrix, np.array(tags, np.intp), rows, rivals, others)
    remarks.warnings += empty_droplets.check_filtered(matrix.name, counts)
    return rows, counts


def counts_of_listed(
    matrix: Matrix, tags: list[int], rivals: list[int], remarks: Remarks, cells: CellList
) -> tuple[Indexes, Counts]:
    """Each listed cell's row in the matrix, or -1, and the cells' counts.

    This is `find_cells` in its two halves. The totals that choose among the matches are known only once the
    matrix is read, so the rows of every match are read in that one pass.
    """
    # Cell Ranger translates barcodes for itself, and it alone gives feature types.
    from_cell_ranger = "" not in matrix.features["type"].iloc[tags].tolist()
    matches = matching.possible_matches(cells, matrix, weighed=not from_cell_ranger)
    rows_read = np.unique(np.concatenate(list(matches.values())))
    counts = read_counts(matrix, np.array(tags, np.intp), rows_read, rivals)
    with concerning("--cells"):
        how = matching.best_match(matches, cells, matrix, counts.tag_totals)
        rows = matches[how]
        chosen = np.searchsorted(rows_read, rows)
        counts = replace(counts, tags=counts.tags[chosen], unlikely=counts.unlikely[chosen])
        if empty_droplets.picked_by_chance(counts.tag_totals, rows[rows >= 0]):
            if matrix.unfiltered:
                raise InputError(matching.only_empty_droplets(cells, matrix))
            # They may be cells that the chosen tags leave unstained.
            remarks.warnings.append(matching.only_empty_droplets(cells, matrix))
        remarks.notes.append(f"Called the {len(rows):,} cells listed in {cells.name}.")
        example = (rows >= 0).argmax()
        ours, theirs = cells.barcodes[example], matrix.stored[rows[example]]
        if ours != theirs:
            remarks.notes.append(
                f"Matched barcodes {how}: {shorten(ours)} is {shorten(theirs)} in the counts."
            )
        if missing := (rows < 0).sum():
            remarks.add_by_share(
                missing / len(rows),
                f"{missing:,} of the {len(rows):,} cells in {cells.name} have no counts in {matrix.name}; "
                "they are called Negative.",
            )
        remarks.warnings += empty_droplets.check_listed(cells.name, counts.tags)
    return rows, counts
