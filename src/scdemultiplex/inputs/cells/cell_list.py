"""`--cells`: read the list, and find its barcodes among the input's."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import listing, shorten
from scdemultiplex.inputs import barcodes
from scdemultiplex.inputs.cells.empty_droplets import check_listed, picked_by_chance
from scdemultiplex.inputs.formats.detect import display_name, file_kind, open_matrix
from scdemultiplex.inputs.gather import gather
from scdemultiplex.inputs.limits import MAX_CELLS, check_limit
from scdemultiplex.inputs.matrix import CellList, Indexes, Matrix, Strings
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tables import side_tables
from scdemultiplex.inputs.tables.layout import BARCODE_HEADERS

_TRANSLATION_GAIN = 2  # the right spelling finds the cells' counts, and the wrong one a few stray reads
# Cell Ranger ATAC's is__cell_barcode and is_GRCh38_cell_barcode, ARC's is_cell, and DropletUtils' is.cell.
_FLAG_HEADER = re.compile(r"is(\w*cellbarcode|cell)")
_YES, _NO = ("1", "true", "t", "yes"), ("0", "false", "f", "no", "na", "")
_OTHER_POOL = (
    "They may come from different pools. Or the tags are TotalSeq-B or CellPlex, counted outside "
    "Cell Ranger, and their barcodes need translating with the chemistry's translation list."
)


def read_cells(cells: Any, remarks: Remarks) -> CellList:
    """A list or table of barcodes, a filtered matrix, or a sequence in memory."""
    if isinstance(cells, str | os.PathLike):
        name, listed = display_name(Path(cells)), _read_file(Path(cells), remarks)
    elif isinstance(cells, pd.DataFrame):
        table = _flagged(side_tables.as_text(cells), "the cell list", remarks)
        name, listed = "the cell list", side_tables.column_values(table, side_tables.barcode_column(table))
    else:
        cells = sorted(cells) if isinstance(cells, set | frozenset) else cells
        name, listed = "the cell list", np.array([str(cell) for cell in cells], object)
    return cell_list(name, listed, remarks)


def cell_list(name: str, listed: Strings, remarks: Remarks) -> CellList:
    check_limit(name, len(listed), MAX_CELLS, "cells")
    if not len(listed):
        raise InputError(f"There are no barcodes in {name}. Give one barcode a line.")
    distinct = np.asarray(pd.unique(listed), object)
    if len(distinct) < len(listed):
        remarks.notes.append(
            f"{len(listed) - len(distinct):,} barcode(s) repeat in {name}; each is called once."
        )
    barcodes.check_barcodes(distinct, name)
    return CellList(name, distinct)


def _read_file(path: Path, remarks: Remarks) -> Strings:
    if file_kind(path) == "text":
        table = side_tables.read_table(path, (*BARCODE_HEADERS, "x"))  # R calls a lone vector x
        table = _flagged(side_tables.cell_rows(table), path.name, remarks)
        header = side_tables.barcode_column(table)
        listed = side_tables.column_values(table, header)
        # Cell Ranger's filtered_barcodes.csv has `genome,barcode` rows and no header.
        if barcodes.look_like_barcodes([header]):
            listed = np.array([header, *listed], object)
        if barcodes.look_like_barcodes(listed) and not (sequences := barcodes.hold_sequences(listed)).all():
            skipped = listing(f"'{line}'" for line in listed[~sequences])
            remarks.warnings.append(f"Skipped the rows of {path.name} that hold no barcode: {skipped}.")
            return listed[sequences]
        return listed
    with open_matrix(path) as matrix:
        if matrix.called is not None:
            return matrix.called.barcodes
        if matrix.unfiltered:
            raise InputError(
                f"{matrix.name} holds every droplet, so it cannot say which are cells. "
                "Give --cells the filtered matrix or its barcodes."
            )
        return matrix.barcodes


def _flagged(table: pd.DataFrame, name: str, remarks: Remarks) -> pd.DataFrame:
    """The rows of cells, if the table lists every barcode and flags the cells of one or more genomes."""
    headers = [header for header in table.columns if _FLAG_HEADER.fullmatch(loose(header))]
    if not headers:
        return table
    flags = table[headers].map(lambda value: value.casefold().removesuffix(".0"))
    if len(unknown := flags.to_numpy()[~flags.isin(_YES + _NO).to_numpy()]):
        raise InputError(
            f"{name} has '{shorten(unknown[0])}' in its column {listing(headers)}. "
            "Mark each cell with 1 or TRUE, and each other barcode with 0 or FALSE."
        )
    cells = table[flags.isin(_YES).any(axis=1)]
    if not len(cells):
        raise InputError(
            f"{name} marks no barcode as a cell in its column {listing(headers)}. Check the file."
        )
    remarks.notes.append(f"Of the {len(table):,} barcodes in {name}, {listing(headers)} marks the cells.")
    return cells


def counts_of_listed(
    matrix: Matrix, features: Indexes, cells: CellList, remarks: Remarks
) -> NDArray[np.int32]:
    """The listed cells' counts, under whichever of a bead's two barcodes the input has them."""
    plain = barcodes.rows_in_matrix(cells.barcodes, matrix)
    rows, translated = plain, False
    # Cell Ranger translates for itself, and it alone gives feature types.
    from_cell_ranger = (matrix.features["type"].iloc[features] != "").all()
    if from_cell_ranger and enough_overlap(plain, len(matrix.stored)):
        gathered = gather(matrix, features, plain)
        counts = gathered.counts
    else:
        other = barcodes.match_barcodes(barcodes.translate(cells.barcodes), matrix.barcodes)
        both, back = np.unique(np.concatenate([plain, other]), return_inverse=True)
        gathered = gather(matrix, features, both)
        weight = np.log1p(gathered.counts.sum(axis=1, dtype=float))[back].reshape(2, -1).mean(axis=1)
        translated = bool(weight[1] > weight[0] + np.log(_TRANSLATION_GAIN) / 2)
        rows, counts = (other if translated else plain), gathered.counts[back.reshape(2, -1)[int(translated)]]
    if not enough_overlap(rows, len(matrix.stored)):
        raise little_overlap(cells.name, cells.barcodes, matrix.name, matrix.barcodes, int((rows >= 0).sum()))
    if picked_by_chance(gathered.tag_totals, rows[rows >= 0]):
        doubt = f"The barcodes in {cells.name} match only empty droplets in {matrix.name}. {_OTHER_POOL}"
        if matrix.unfiltered:
            raise InputError(doubt)
        remarks.warnings.append(doubt)  # they may be cells that the chosen tags leave unstained
    _describe(matrix, cells, rows, translated, remarks)
    remarks.warnings += check_listed(cells.name, counts, translated_for_us=bool(from_cell_ranger))
    return counts


def enough_overlap(rows: Indexes, others: int) -> bool:
    """At least half of the shorter side is found, and a fifth of the list."""
    found = int((rows >= 0).sum())
    return found > 0 and 2 * found >= min(len(rows), others) and 5 * found >= len(rows)


def _describe(matrix: Matrix, cells: CellList, rows: Indexes, translated: bool, remarks: Remarks) -> None:
    found = rows >= 0
    remarks.notes.append(f"Called the {len(rows):,} cells listed in {cells.name}.")
    first = int(found.argmax())
    ours, theirs = cells.barcodes[first], matrix.stored[rows[first]]
    if ours != theirs:
        how = "after TotalSeq-B barcode translation" if translated else "by sequence"
        remarks.notes.append(f"Matched barcodes {how}: {shorten(ours)} is {shorten(theirs)} in the counts.")
    if missing := int((~found).sum()):
        remarks.add_by_share(
            missing / len(rows),
            f"{missing:,} of the {len(rows):,} cells in {cells.name} have no counts in {matrix.name}; "
            "they are called Negative.",
        )


def little_overlap(name: str, listed: Strings, other_name: str, others: Strings, found: int) -> InputError:
    """The likeliest reason why two files share few barcodes."""
    if not len(listed) or not len(others):
        return InputError(f"{other_name if len(listed) else name} has no barcodes. Check the file.")
    if 2 * found >= min(len(listed), len(others)):
        cause = "One seems to hold every droplet or several pools, or the other only part of this pool."
    elif (len(barcodes.suffixes(listed[:200_000])) > 1) != (len(barcodes.suffixes(others[:200_000])) > 1):
        cause = "One holds several wells and the other does not say which it is; spell the suffixes alike."
    elif barcodes.look_like_barcodes(listed) != barcodes.look_like_barcodes(others):
        cause = "Only one of them names its cells by sequence; use the same names in both."
    else:
        cause = _OTHER_POOL
    return InputError(
        f"Only {found:,} of the {len(listed):,} barcodes in {name} (such as '{shorten(listed[0])}') match "
        f"the {len(others):,} in {other_name} (such as '{shorten(others[0])}'). {cause}"
    )
