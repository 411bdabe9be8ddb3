"""`--cells`: read the list of barcodes to call."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import check_whole
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.barcodes import (
    check_barcodes,
    hold_sequences,
    look_like_barcodes,
    match_barcodes,
    suffixes,
    translate,
)
from scdemultiplex.inputs.files import read_bytes
from scdemultiplex.inputs.formats.counts_table import has_tags_in_rows, read_tag_rows
from scdemultiplex.inputs.formats.detect import display_name, file_kind, open_matrix
from scdemultiplex.inputs.limits import MAX_CELLS, check_limit
from scdemultiplex.inputs.matrix import CellList, Indexes, Mask, Strings
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tables import side_tables
from scdemultiplex.inputs.tables.layout import BARCODE_HEADERS, find_layout

# Cell Ranger ATAC's is__cell_barcode and is_GRCh38_cell_barcode, ARC's is_cell, and DropletUtils' is.cell.
_FLAG_HEADER = re.compile(r"is(\w*cellbarcode|cell)")
_MOST_COLUMNS_OF_LIST = 20  # a list of a few cells may have more columns than rows
_YES, _NO = ("1", "true", "t", "yes"), ("0", "false", "f", "no", "na", "")
OTHER_POOL = (
    "They may come from different pools. Or the tags are TotalSeq-B or CellPlex, counted outside "
    "Cell Ranger, and their barcodes need translating with the chemistry's translation list. If multiome "
    "tags were read with the ATAC barcodes, give per_barcode_metrics.csv to --cells."
)


def read_cells(cells: Any, remarks: Remarks) -> CellList:
    """A list or table of barcodes, a filtered matrix, or a sequence in memory."""
    if isinstance(cells, str | os.PathLike):
        path = Path(cells)
        listed = _from_text(path, remarks) if file_kind(path) == "text" else _from_matrix(path)
    elif isinstance(cells, pd.DataFrame):
        listed = _from_table(side_tables.as_text(cells), "the cell list", remarks)
    else:
        cells = sorted(cells) if isinstance(cells, set | frozenset) else cells
        listed = CellList("the cell list", np.array([str(cell) for cell in cells], object))
    return distinct_cells(listed, remarks)


def distinct_cells(listed: CellList, remarks: Remarks) -> CellList:
    check_limit(listed.name, len(listed.barcodes), MAX_CELLS, "cells")
    if not len(listed.barcodes):
        raise InputError(f"There are no barcodes in {listed.name}. Give one barcode a line.")
    repeated = pd.Index(listed.barcodes, dtype=object).duplicated()
    if repeated.any():
        remarks.notes.append(f"{repeated.sum():,} barcode(s) repeat in {listed.name}; each is called once.")
        listed = _subset(listed, ~repeated)
    check_barcodes(listed.barcodes, listed.name)
    return listed


def _subset(listed: CellList, kept: Mask) -> CellList:
    aliases = {header: barcodes[kept] for header, barcodes in listed.aliases.items()}
    return CellList(listed.name, listed.barcodes[kept], aliases)


def _from_text(path: Path, remarks: Remarks) -> CellList:
    check_whole(path)
    expected = (*BARCODE_HEADERS, "x")  # R calls a lone vector x
    layout = find_layout(read_bytes(path), path.name, expected, MAX_CELLS)
    if len(layout.header) > _MOST_COLUMNS_OF_LIST and has_tags_in_rows(layout):
        return CellList(path.name, read_tag_rows(layout).barcodes)
    table = side_tables.text_table(layout).reset_index(drop=True)
    if look_like_barcodes([side_tables.barcode_column(table)]):  # as in filtered_barcodes.csv: no header
        rows = np.vstack([table.columns.to_numpy(object), table.to_numpy(object)])
        table = pd.DataFrame(rows, columns=[""] * table.shape[1], dtype=object)
    listed = _from_table(side_tables.cell_rows(table), path.name, remarks)
    if look_like_barcodes(listed.barcodes) and not (sequences := hold_sequences(listed.barcodes)).all():
        skipped = abridged_list(f"'{line}'" for line in listed.barcodes[~sequences])
        remarks.warnings.append(f"Skipped the rows of {path.name} that hold no barcode: {skipped}.")
        return _subset(listed, sequences)
    return listed


def _from_table(table: pd.DataFrame, name: str, remarks: Remarks) -> CellList:
    table = _flagged(table, name, remarks)
    barcodes = side_tables.barcodes_of(table)
    columns = {header or str(i + 1): table.iloc[:, i] for i, header in enumerate(table.columns)}
    aliases = {
        header: column.to_numpy(object)
        for header, column in columns.items()
        if look_like_barcodes(column.head(20).tolist()) and (column != barcodes).any()
    }
    return CellList(name, barcodes, aliases)


def _from_matrix(path: Path) -> CellList:
    with open_matrix(path) as matrix:
        if matrix.unfiltered and matrix.called is None:
            raise InputError(
                f"{matrix.name} holds every droplet, so it cannot say which are cells. "
                "Give --cells the filtered matrix or its barcodes."
            )
        return CellList(display_name(path), (matrix.called or matrix).barcodes)


def _flagged(table: pd.DataFrame, name: str, remarks: Remarks) -> pd.DataFrame:
    """The rows of cells, if the table lists every barcode and flags the cells of one or more genomes."""
    headers = [header for header in table.columns if _FLAG_HEADER.fullmatch(loose(header))]
    if not headers:
        return table
    flags = table[headers].map(lambda value: value.casefold().removesuffix(".0"))
    if len(unknown := flags.to_numpy()[~flags.isin(_YES + _NO).to_numpy()]):
        raise InputError(
            f"{name} has '{shorten(unknown[0])}' in its column {abridged_list(headers)}. "
            "Mark each cell with 1 or TRUE, and each other barcode with 0 or FALSE."
        )
    cells = table[flags.isin(_YES).any(axis=1)]
    if not len(cells):
        raise InputError(
            f"{name} marks no barcode as a cell in its column {abridged_list(headers)}. Check the file."
        )
    remarks.notes.append(
        f"Of the {len(table):,} barcodes in {name}, {abridged_list(headers)} marks the cells."
    )
    return cells


def match_either_barcode(cells: Strings, barcodes: Strings) -> Indexes:
    """Each cell's place in `barcodes`, or -1, under whichever of a bead's two barcodes finds more."""
    rows = match_barcodes(cells, barcodes)
    if 2 * (rows >= 0).sum() >= len(rows):
        return rows
    return max(rows, match_barcodes(translate(cells), barcodes), key=lambda found: (found >= 0).sum())


def enough_overlap(rows: Indexes, others: int) -> bool:
    """At least half of the shorter side is found, and a fifth of the list."""
    found = int((rows >= 0).sum())
    return found > 0 and 2 * found >= min(len(rows), others) and 5 * found >= len(rows)


def little_overlap(name: str, listed: Strings, other_name: str, others: Strings, found: int) -> InputError:
    """The likeliest reason why two files share few barcodes."""
    if not len(listed) or not len(others):
        return InputError(f"{other_name if len(listed) else name} has no barcodes. Check the file.")
    if 2 * found >= min(len(listed), len(others)):
        cause = "One seems to hold every droplet or several pools, or the other only part of this pool."
    elif (len(suffixes(listed[:200_000])) > 1) != (len(suffixes(others[:200_000])) > 1):
        cause = "One holds several wells and the other does not say which it is; spell the suffixes alike."
    elif look_like_barcodes(listed) != look_like_barcodes(others):
        cause = "Only one of them names its cells by sequence; use the same names in both."
    else:
        cause = OTHER_POOL
    return InputError(
        f"Only {found:,} of the {len(listed):,} barcodes in {name} (such as '{shorten(listed[0])}') match "
        f"the {len(others):,} in {other_name} (such as '{shorten(others[0])}'). {cause}"
    )
