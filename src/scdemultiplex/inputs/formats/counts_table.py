"""A text table of counts, in any of three shapes.

It has a row for each cell, or a row for each tag, or it is long, with a row for each pair of a cell and a
tag, as sci-Plex and tidy tools write it. `tables.layout` has already found its separator and its header.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.core.workers import Workers
from scdemultiplex.inputs.barcodes import check_barcodes, hold_sequences, look_like_barcodes
from scdemultiplex.inputs.files import PIECE_BYTES, read_bytes
from scdemultiplex.inputs.limits import (
    MAX_FEATURES,
    MAX_TABLE_COLUMNS,
    MAX_TABLE_ROWS,
    MAX_TAGS,
    check_cell_limit,
    check_limit,
)
from scdemultiplex.inputs.matrix import Block, Indexes, Mask, Matrix, Strings, feature_table, keep_features
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.tables.columns import Column, as_numbers, holds_counts, table_matrix
from scdemultiplex.inputs.tables.layout import (
    BARCODE_HEADERS,
    HEAD_ROWS,
    Layout,
    Row,
    barcode_position,
    clean,
    clean_column,
    find_layout,
    is_number,
    parsing,
    positions_of,
    split_line,
    too_wide,
    trimmed,
)
from scdemultiplex.inputs.tables.table import are_totals, parse_table
from scdemultiplex.inputs.vocabulary import is_hashtag, may_name_pools

_ROUND_THOUSAND = re.compile(rb"(?<![\w.])[1-9]\d{0,2}\.000(?![\w.])")
# Headers of a column of tags' names, and of a long table's column of counts.
_TAG_HEADERS = (
    *("tag", "tags", "hashtag", "hto", "oligo", "hash", "feature", "features", "antibody", "cmo"),
    *("variable", "name"),
)
_COUNT_HEADERS = ("count", "counts", "umi", "umis", "umi count", "hash umis", "n", "value", "freq")
_MOST_NUMERIC = 3  # a long table's unnamed columns of numbers: row numbers, sci-Plex's axis and the counts
_FIRST_FEW = 20  # so many values or columns show what kind they are


def read_counts_table(path: Path, unfiltered: bool, workers: Workers) -> Matrix:
    """An `unfiltered` table comes with a list of cells, and so is not held to the limit on cells."""
    layout = find_layout(read_bytes(path), path.name, BARCODE_HEADERS, MAX_TABLE_ROWS)
    if _may_be_long(layout) and (long := _read_long_table(layout)):
        return long
    if not unfiltered:
        check_cell_limit(path.name, layout.lines - HEAD_ROWS)
    if len(layout.header) < 2 or not layout.first_rows:
        raise InputError(
            f"{path.name} holds no counts. A table needs a header, barcodes and a column or row for each tag."
        )
    if not any(layout.header):
        raise InputError(f"{path.name} has no header. Add a first row that names the tags.")
    return read_tag_rows(layout) if has_tags_in_rows(layout) else _read_cell_rows(layout, workers)


def _check_decimal_points(layout: Layout, columns: list[Column]) -> None:
    """Refuse a count such as 2.000 among plain integers: it is more likely two thousand than two."""
    decimal = [column for column in columns if column.dtype.kind == "f"]
    if not decimal or not all(map(holds_counts, decimal)):
        return
    has_plain_integers = any(field.isdigit() for row in layout.first_rows for field in row[1:50])
    # Looking for the plain bytes first is much quicker than the pattern.
    if has_plain_integers and b".000" in layout.data and (count := _ROUND_THOUSAND.search(layout.data)):
        raise InputError(
            f"{layout.name} has the count {count[0].decode()}, whose point may group thousands. "
            "Save the counts as plain integers."
        )


def has_tags_in_rows(layout: Layout) -> bool:
    """Barcodes show which side the cells are on; failing that, the first header; else the longer side."""
    corner, header = layout.header[:1], layout.header[1:]
    across, down = look_like_barcodes(header), look_like_barcodes([row[0] for row in layout.first_rows])
    if across != down and len(header) > 1:
        return across
    if len(header) > MAX_TAGS:  # too many to be tags, but they could be genes
        return len(header) > layout.lines or bool(positions_of(corner, _TAG_HEADERS))
    return len(header) > layout.lines and not positions_of(corner, BARCODE_HEADERS)


def _read_cell_rows(layout: Layout, workers: Workers) -> Matrix:
    """Parse some rows at a time, and keep each column in its smallest type, so that little memory is used."""
    check_limit(layout.name, sum(map(is_hashtag, layout.header[:MAX_TABLE_COLUMNS])), MAX_TAGS, "tags")
    cell_column = barcode_position(layout.header, layout.first_rows)
    features = [i for i in range(len(layout.header)) if i != cell_column]
    described = [i for i in features if _describes_cells(layout, i)]
    barcodes, metadata = [], []  # these two, and each of the columns, get a part from each chunk of rows
    columns: list[list[Column]] = [[] for _ in features]
    for frame in layout.frames([cell_column, *described], workers=workers):
        labels = clean_column(frame[cell_column])
        is_cell = _cell_rows(frame, labels, features)
        cells = frame if is_cell.all() else frame[is_cell]
        barcodes.append(labels[is_cell])
        metadata.append(cells[described])
        for parts, i in zip(columns, features, strict=True):
            parts.append(as_numbers(cells[i]))
        if len(layout.data) > PIECE_BYTES:
            progress.advance(f"Parsing {layout.name}", min(sum(map(len, barcodes)) / layout.lines, 1))
    joined = [np.concatenate(columns.pop(0)) for _ in features]  # each column's parts are freed in turn
    _check_decimal_points(layout, joined)
    names, kind = [layout.header[i] for i in features], "table with a row for each cell"
    matrix = table_matrix(layout.name, kind, np.concatenate(barcodes), names, joined)
    texts = pd.concat(metadata, ignore_index=True)
    numbers = {name: pd.Series(column, copy=False) for name, column in zip(names, joined, strict=True)}
    # --wells may name any column, of numbers or of text.
    return replace(matrix, metadata=numbers | {layout.header[i]: texts[i] for i in described})


def _first_values(layout: Layout, column: int) -> list[str]:
    return [row[column] for row in layout.first_rows if column < len(row)]


def _describes_cells(layout: Layout, column: int) -> bool:
    """Whether a column may say which pool each cell is from: by its name, or because it holds text."""
    return may_name_pools(layout.header[column]) or not any(map(is_number, _first_values(layout, column)))


def _cell_rows(frame: pd.DataFrame, labels: Strings, features: list[int]) -> Mask:
    """Which rows are cells, and not a spreadsheet's totals, or a remark with no values beside it."""
    is_cell = ~are_totals(np.where(labels == "", frame[0], labels))  # Total may stand under the row numbers
    if all(frame[i].dtype.kind == "O" for i in features):  # a row with no values makes text of every column
        blank = np.flatnonzero(frame[features[0]].str.strip() == "")
        for row, values in zip(blank, frame.iloc[blank, features].to_numpy(), strict=True):
            # A barcode with no values stays, and is refused later for its missing counts.
            is_remark = not labels[row] or " " in labels[row] or labels[row].startswith("#")
            is_cell[row] = not is_remark or bool("".join(values).strip())
    return is_cell


def read_tag_rows(layout: Layout) -> Matrix:
    """Line by line, as pandas is slow on thousands of columns."""
    name_column, cell_columns = _tag_row_fields(layout)
    width = len(layout.header)
    names, columns = [], []
    with parsing(layout.name):
        for line in layout.body():
            if line.startswith('"') and line.count('"') % 2:
                raise InputError(f"{layout.name} has a tag's name that spans lines. Check its quotes.")
            row = split_line(line.rstrip("\n"), layout.separator)
            filled = trimmed(row)
            if len(filled) < 2:  # an empty row, or a remark
                continue
            if len(filled) > width:
                raise too_wide(layout.name, filled[-1])
            if len(row) <= max(name_column, cell_columns[-1]):
                raise InputError(
                    f"{layout.name} has {width:,} columns, but {len(row):,} in the row '{shorten(row[0])}'. "
                    "It may be truncated; copy or export it again."
                )
            names.append(clean(row[name_column]))
            values = np.array(row, object)[cell_columns]
            try:
                columns.append(values.astype(np.int32))  # the quick way, for plain integers
            except (ValueError, OverflowError):
                columns.append(as_numbers(pd.Series(values, dtype=object)))
    _check_decimal_points(layout, columns)
    barcodes = np.array(layout.header, object)[cell_columns]
    return table_matrix(layout.name, "table with a row for each tag", barcodes, names, columns)


def _tag_row_fields(layout: Layout) -> tuple[int, Indexes]:
    """The column of the tags' names, and the columns of cells.

    If the cells are named by sequence, a column that is not may hold row numbers, ids, remarks or nothing.
    """
    header = np.array(layout.header, object)
    is_cell = ~are_totals(header)
    name_column = 0
    if look_like_barcodes(header[1:]):
        others = np.flatnonzero(~hold_sequences(header))[:_FIRST_FEW].tolist()
        if not others:
            raise InputError(f"{layout.name} does not name its tags. Add a first column with their names.")
        texts = {i: "".join(_first_values(layout, i)) for i in others}
        of_words = [i for i in others if re.search(r"\D", texts[i])]
        headed_as_tags = [i for i in others if loose(header[i]) in _TAG_HEADERS]
        name_column = (headed_as_tags or of_words or others)[0]
        is_cell[[i for i in others if i < name_column or not texts[i].isdigit()]] = False
    is_cell[name_column] = False
    if not is_cell.any():
        raise InputError(f"{layout.name} has no cells. Check that it is the right file.")
    return name_column, np.flatnonzero(is_cell)


def _may_be_long(layout: Layout) -> bool:
    """By its header and first rows alone, so that a wide table is not parsed twice."""
    if not 3 <= len(layout.header) <= _FIRST_FEW:
        return False
    if positions_of(layout.header, _TAG_HEADERS) and positions_of(layout.header, _COUNT_HEADERS):
        return True
    is_numeric = [_is_numeric(column) for column in zip_longest(*layout.first_rows, fillvalue="")]
    return 1 <= sum(is_numeric) <= _MOST_NUMERIC and is_numeric.count(False) >= 2


def _is_numeric(column: Sequence[str]) -> bool:
    first = column[:_FIRST_FEW]
    return 2 * sum(map(is_number, first)) > len(first)


def _read_long_table(layout: Layout) -> Matrix | None:
    """None if the table is of another shape: if no column names the tags, or no cell has two rows."""
    if any(map(is_number, layout.header)):  # there is no header, and this is the first row
        layout = replace(layout, header=[""] * len(layout.header), start=layout.start - 1)
    header, rows = layout.header, parse_table(layout).rows.set_axis(range(len(layout.header)), axis=1)
    if not (roles := _long_columns(header, rows)):
        return None
    cell, tag, count = roles
    is_remark = are_totals(rows[cell].to_numpy(object)) | (rows[tag] + rows[count] == "")
    rows = rows[~is_remark]
    if rows[cell].is_unique:
        return None
    cell_of_row, barcodes = pd.factorize(rows[cell].to_numpy(object))
    tag_of_row, tags = pd.factorize(rows[tag].to_numpy(object), sort=True)
    check_limit(layout.name, len(tags), MAX_FEATURES, "features")
    check_barcodes(barcodes, layout.name)
    if len(untagged := rows[cell][rows[tag] == ""]):
        raise InputError(
            f"{layout.name} has a count with no tag, for '{shorten(untagged.iloc[0])}'. Fill it in."
        )
    if len(twice := rows[rows.duplicated([cell, tag])]):
        raise InputError(
            f"{layout.name} has more than one row for {shorten(twice[tag].iloc[0])} in "
            f"'{shorten(twice[cell].iloc[0])}'. Give one count for each cell and tag; if pools were joined, "
            "run each by itself."
        )
    entries = Block(tag_of_row, cell_of_row, as_numbers(rows[count]))
    _check_decimal_points(layout, [entries.count])

    def read(wanted: Mask, _sum_only: Mask) -> Iterator[Block]:
        yield keep_features(entries, wanted)

    first_rows = rows.drop_duplicates(cell)
    metadata = {name: first_rows[i] for i, name in enumerate(header) if i not in roles}
    kind = "table with a row for each cell and tag"
    return Matrix(layout.name, kind, feature_table(tags, tags), barcodes, read, metadata=metadata)


def _long_columns(header: Row, rows: pd.DataFrame) -> tuple[int, int, int] | None:
    """The columns of cells, tags and counts: by their headers, and else by their values, if that is clear.

    The cells are sequences, or else the text with the most distinct values. The tags are the other text. The
    counts are the numbers that repeat, which row numbers do not.
    """
    distinct = rows.nunique()
    varying = distinct[distinct > 1].sort_values(ascending=False, kind="stable").index
    first = rows.head(_FIRST_FEW).to_dict("list")
    of_text = [i for i in varying if not _is_numeric(first[i])]
    of_sequences = [i for i in of_text if look_like_barcodes(first[i])]
    if not (cells := positions_of(header, BARCODE_HEADERS) or of_sequences or of_text):
        return None
    tags = positions_of(header, _TAG_HEADERS)[:1] or [i for i in of_text if i != cells[0]]
    counts = positions_of(header, _COUNT_HEADERS)[:1] or [
        i for i in varying if i not in (cells[0], *tags, *of_text) and distinct[i] < len(rows)
    ]
    return (cells[0], tags[0], counts[0]) if len(tags) == len(counts) == 1 else None
