"""A text table of counts, in either orientation."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.core.workers import Workers
from scdemultiplex.inputs.barcodes import hold_sequences, look_like_barcodes
from scdemultiplex.inputs.files import PIECE_BYTES, read_bytes
from scdemultiplex.inputs.formats.long_table import read_long_table
from scdemultiplex.inputs.limits import (
    MAX_TABLE_COLUMNS,
    MAX_TABLE_ROWS,
    MAX_TAGS,
    check_cell_limit,
    check_limit,
)
from scdemultiplex.inputs.matrix import Indexes, Mask, Matrix, Strings
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.tables.columns import Column, as_numbers, holds_counts, table_matrix
from scdemultiplex.inputs.tables.header import is_number
from scdemultiplex.inputs.tables.layout import (
    BARCODE_HEADERS,
    HEAD_ROWS,
    TOTALS,
    Layout,
    barcode_position,
    clean,
    clean_column,
    find_layout,
    parsing,
    split_line,
    too_wide,
    trimmed,
)
from scdemultiplex.inputs.vocabulary import is_hashtag, may_name_pools

_POINTED = re.compile(rb"(?<![\w.])[1-9]\d{0,2}\.000(?![\w.])")
_TAG_ROW_HEADERS = {"tag", "tags", "hashtag", "hto", "feature", "features", "name", "antibody"}


def read_counts_table(path: Path, unfiltered: bool, workers: Workers) -> Matrix:
    layout = find_layout(read_bytes(path), path.name, BARCODE_HEADERS, MAX_TABLE_ROWS)
    if long := read_long_table(layout):
        _check_points(layout, [block.count for block in long.entries()])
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


def _check_points(layout: Layout, columns: list[Column]) -> None:
    """Among plain integers, 2.000 is more likely two thousand than two."""
    decimal = [column for column in columns if column.dtype.kind == "f"]
    if not decimal or not all(map(holds_counts, decimal)):
        return
    plain = any(field.isdigit() for row in layout.first_rows for field in row[1:50])
    if plain and b".000" in layout.data and (found := _POINTED.search(layout.data)):
        raise InputError(
            f"{layout.name} has the count {found[0].decode()}, whose point may group thousands. "
            "Save the counts as plain integers."
        )


def has_tags_in_rows(layout: Layout) -> bool:
    """Barcodes show which side the cells are on; failing that, there are more cells than tags."""
    corner, header = loose(layout.header[0]), layout.header[1:]
    across, down = look_like_barcodes(header), look_like_barcodes([row[0] for row in layout.first_rows])
    if across != down and len(header) > 1:
        return across
    if len(header) <= MAX_TAGS and corner in map(loose, BARCODE_HEADERS):
        return False
    return len(header) > layout.lines or (corner in _TAG_ROW_HEADERS and len(header) > MAX_TAGS)


def _read_cell_rows(layout: Layout, workers: Workers) -> Matrix:
    check_limit(layout.name, sum(map(is_hashtag, layout.header[:MAX_TABLE_COLUMNS])), MAX_TAGS, "tags")
    position = barcode_position(layout.header, layout.first_rows)
    features = [i for i in range(len(layout.header)) if i != position]
    barcodes: list[Strings] = []
    columns: list[list[Column]] = [[] for _ in features]
    metadata: dict[int, list[pd.Series[str]]] = {i: [] for i in features if _describes_cells(layout, i)}
    for frame in layout.frames([position, *metadata], workers=workers):
        labels = clean_column(frame[position])
        kept = _cell_rows(frame, labels, features)
        barcodes.append(labels[kept])
        cells = frame if kept.all() else frame[kept]
        for column, i in zip(columns, features, strict=True):
            column.append(as_numbers(cells[i]))
        for i, parts in metadata.items():
            parts.append(cells[i])
        if len(layout.data) > PIECE_BYTES:
            progress.advance(f"Parsing {layout.name}", min(sum(map(len, barcodes)) / layout.lines, 1))
    joined = [np.concatenate(columns.pop(0)) for _ in features]
    _check_points(layout, joined)
    names = [layout.header[i] for i in features]
    matrix = table_matrix(
        layout.name, "table with a row for each cell", np.concatenate(barcodes), names, joined
    )
    described = {layout.header[i]: pd.concat(parts, ignore_index=True) for i, parts in metadata.items()}
    return replace(matrix, metadata=described)


def _describes_cells(layout: Layout, column: int) -> bool:
    """Whether a column may say which pool each cell is from."""
    fields = [row[column] for row in layout.first_rows if column < len(row)]
    return may_name_pools(layout.header[column]) or not any(map(is_number, fields))


def _cell_rows(frame: pd.DataFrame, labels: Strings, features: list[int]) -> Mask:
    """Which rows are cells, and not empty, a remark or a spreadsheet's totals."""
    kept = ~pd.Index(labels, dtype=object).isin(TOTALS)
    if all(frame[i].dtype.kind == "O" for i in features):
        blank = np.flatnonzero(frame[features[0]].str.strip() == "")
        rest = frame.iloc[blank, features].to_numpy().tolist()
        for row, values in zip(blank, rest, strict=True):
            remark = not labels[row] or " " in labels[row] or labels[row].startswith("#")
            kept[row] = not remark or bool("".join(values).strip())
    return kept


def read_tag_rows(layout: Layout) -> Matrix:
    """Row by row, as pandas is slow on thousands of columns."""
    label, cells = _tag_row_fields(layout)
    width = len(layout.header)
    names, columns = [], []
    with parsing(layout.name):
        for line in layout.body():
            if line.startswith('"') and line.count('"') % 2:
                raise InputError(f"{layout.name} has a tag's name that spans lines. Check its quotes.")
            row = split_line(line.rstrip("\n"), layout.separator)
            filled = trimmed(row)
            if len(filled) < 2:
                continue
            if len(filled) > width:
                raise too_wide(layout.name, filled[-1])
            if len(row) <= max(label, cells[-1]):
                raise InputError(
                    f"{layout.name} has {width:,} columns, but {len(row):,} in the row '{shorten(row[0])}'. "
                    "It may be truncated; copy or export it again."
                )
            names.append(clean(row[label]))
            values = np.array(row, object)[cells]
            try:
                columns.append(values.astype(np.int32))
            except (ValueError, OverflowError):
                columns.append(as_numbers(pd.Series(values, dtype=object)))
    _check_points(layout, columns)
    barcodes = np.array(layout.header, object)[cells]
    return table_matrix(layout.name, "table with a row for each tag", barcodes, names, columns)


def _tag_row_fields(layout: Layout) -> tuple[int, Indexes]:
    """The column of tags' names, and the columns of cells: not ids, remarks or totals."""
    header = np.array(layout.header, object)
    is_cell = ~pd.Index(header, dtype=object).isin(TOTALS)
    label = 0
    if look_like_barcodes(header[1:]):
        others = np.flatnonzero(~hold_sequences(header))[:20].tolist()
        fields = {i: [row[i] for row in layout.first_rows if i < len(row)] for i in others}
        worded = [i for i in others if any(field and not field.isdigit() for field in fields[i])]
        named = [i for i in others if loose(header[i]) in _TAG_ROW_HEADERS]
        if not others:
            raise InputError(f"{layout.name} does not name its tags. Add a first column with their names.")
        label = (named or worded or others)[0]
        is_cell[[i for i in others if i < label or i in worded or not any(fields[i])]] = False
    is_cell[label] = False
    if not is_cell.any():
        raise InputError(f"{layout.name} has no cells. Check that it is the right file.")
    return label, np.flatnonzero(is_cell)
