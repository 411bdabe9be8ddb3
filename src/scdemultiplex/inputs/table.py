"""A table of counts, in either orientation: a text file or a DataFrame."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex import progress
from scdemultiplex.errors import InputError
from scdemultiplex.inputs import text
from scdemultiplex.inputs.barcodes import hold_sequences, look_like_barcodes
from scdemultiplex.inputs.files import read_bytes
from scdemultiplex.inputs.limits import MAX_COUNT, MAX_TAGS
from scdemultiplex.inputs.matrix import NOT_COUNTS, Block, Indexes, Mask, Matrix, Strings, feature_table
from scdemultiplex.inputs.names import loose
from scdemultiplex.inputs.remarks import shorten
from scdemultiplex.inputs.text import Layout, Row

CHUNK_VALUES = 2_000_000
_NUMBER = re.compile(r"[-+]?\d[\d.,' ]*([eE][-+]?\d+)?")
_GROUPED = r"[1-9]\d{0,2}(?:[,' \u00a0\u202f\u2019]\d{3})+"
_POINTED = re.compile(rb"(?<![\w.])[1-9]\d{0,2}\.000(?![\w.])")
_TOTALS = ("Total", "total", "TOTAL", "Totals", "Sum", "sum", "SUM", "Grand Total")
_TAG_HEADERS = {"tag", "tags", "hashtag", "hto", "feature", "features", "name", "antibody"}

Column = NDArray[Any]  # one feature's values, with NaN for what is not a number


def read_counts_table(path: Path) -> Matrix:
    layout = text.find_layout(read_bytes(path), path.name, _find_header)
    if len(layout.header) < 2 or not layout.first_rows:
        raise InputError(
            f"{path.name} holds no counts. A table needs a header, barcodes and a column or row for each tag."
        )
    if not any(layout.header):
        raise InputError(f"{path.name} has no header. Add a first row that names the tags.")
    labels = [row[0] for row in layout.first_rows]
    if _tags_in_rows(layout.header[0], layout.header[1:], labels, layout.lines):
        kind, (barcodes, names, columns) = "table with a row for each tag", _read_tag_rows(layout)
    else:
        kind, (barcodes, names, columns) = "table with a row for each cell", _read_cell_rows(layout)
    _check_points(layout, columns)
    return table_matrix(path.name, kind, barcodes, names, columns)


def _check_points(layout: Layout, columns: list[Column]) -> None:
    """Among plain integers, 2.000 is more likely two thousand than two."""
    decimal = [column for column in columns if column.dtype.kind == "f"]
    if not decimal or not all(map(_holds_counts, decimal)):
        return
    plain = any(field.isdigit() for row in layout.first_rows for field in row[1:50])
    if plain and b".000" in layout.data and (found := _POINTED.search(layout.data)):
        raise InputError(
            f"{layout.name} has the count {found[0].decode()}, whose point may group thousands. "
            "Save the counts as plain integers."
        )


def frame_matrix(frame: pd.DataFrame, name: str) -> Matrix:
    """Cells by tags. The barcodes are the index or, if that is only row numbers, a column."""
    header = [str(column).strip() for column in frame.columns]
    barcodes = as_strings(frame.index)
    if look_like_barcodes(header) and not look_like_barcodes(barcodes) and len(header) > len(frame):
        return frame_matrix(frame.T, name)
    kept = list(range(len(header)))
    if header and frame.index.name is None and pd.api.types.is_integer_dtype(frame.index):
        position = text.barcode_position(header, frame.head(20).map(str).to_numpy().tolist())
        if position or not pd.api.types.is_numeric_dtype(frame.iloc[:, 0]):
            barcodes = as_strings(frame.iloc[:, kept.pop(position)])
    columns = [as_numbers(frame.iloc[:, i]) for i in kept]
    return table_matrix(name, "DataFrame", barcodes, [header[i] for i in kept], columns)


def as_strings(values: "pd.Index[Any] | pd.Series[Any]") -> Strings:
    return np.array([str(value) for value in values.tolist()], object)


def table_matrix(name: str, kind: str, barcodes: Strings, names: Row, columns: list[Column]) -> Matrix:
    def read(wanted: Mask) -> Iterator[Block]:
        for feature in np.flatnonzero(wanted):
            rows = np.flatnonzero(columns[feature])
            yield Block(np.full(len(rows), feature), rows, columns[feature][rows])

    types = ["" if _holds_counts(column) else NOT_COUNTS for column in columns]
    return Matrix(name, kind, feature_table(names, names, types), barcodes, read)


def _holds_counts(column: Column) -> bool:
    """Whether most values are whole. A few that are not are faults, to be reported if this is a tag."""
    if column.dtype.kind != "f":
        return True
    values = column[column != 0]
    return bool(2 * (values == np.rint(values)).sum() >= len(values))


def as_numbers(values: "pd.Series[Any]") -> Column:
    if values.dtype.kind in "iu" and not values.hasnans:
        whole = values.to_numpy()
        fits = not len(whole) or (whole.min() >= 0 and whole.max() <= MAX_COUNT)
        return whole.astype(np.int32) if fits else whole.astype(float)
    if values.dtype.kind in "iuf":
        return values.to_numpy(float, na_value=np.nan)
    codes, distinct = pd.factorize(values.astype(str), use_na_sentinel=False)
    spelled = pd.Series(distinct, dtype=object).map(str).str.strip()
    if spelled.str.fullmatch(r"\d+").any():  # else 1,234 may be a decimal
        spelled = spelled.mask(spelled.str.fullmatch(_GROUPED), spelled.str.replace(r"\D", "", regex=True))
    numbers = pd.to_numeric(spelled.str.replace(",", "."), errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan)[codes]


def _find_header(rows: list[Row], width: int) -> int | None:
    """The last row of names before the first row of numbers."""
    header = None
    for at, row in enumerate(rows):
        if len(row) < width - 1 or row[0].startswith("# "):
            continue
        numbers = sum(bool(_NUMBER.fullmatch(field)) for field in row[1:50])
        if look_like_barcodes(row[:1]) and numbers:
            break
        names_columns = loose(row[0]) in {"", *map(loose, text.BARCODE_HEADERS)}
        if numbers and header is not None and not names_columns:
            break
        header = at
        if numbers or (len(row) >= width and names_columns):  # tags may be named 1, 2, 3
            break
    return header


def _tags_in_rows(corner: str, header: Row, labels: Row, lines: int) -> bool:
    """Barcodes show which side the cells are on; failing that, there are more cells than tags."""
    across, down = look_like_barcodes(header), look_like_barcodes(labels)
    if across != down and len(header) > 1:
        return across
    if len(header) <= MAX_TAGS and loose(corner) in map(loose, text.BARCODE_HEADERS):
        return False
    return len(header) > lines or (loose(corner) in _TAG_HEADERS and len(header) > MAX_TAGS)


def _read_cell_rows(layout: Layout) -> tuple[Strings, Row, list[Column]]:
    position = text.barcode_position(layout.header, layout.first_rows)
    features = [i for i in range(len(layout.header)) if i != position]
    barcodes: list[Strings] = []
    columns: list[list[Column]] = [[] for _ in features]
    rows = max(CHUNK_VALUES // layout.fields, 1)
    for number, frame in enumerate(layout.frames({position: object}, rows), 1):
        labels = text.clean_column(frame[position])
        kept = _cell_rows(frame, labels, features)
        barcodes.append(labels[kept])
        for column, i in zip(columns, features, strict=True):
            column.append(as_numbers(frame[i] if kept.all() else frame[i][kept]))
        if layout.lines > rows:
            progress.advance(f"Parsing {layout.name}", min(number * rows / layout.lines, 1))
    joined = [np.concatenate(columns.pop(0)) for _ in features]
    return np.concatenate(barcodes), [layout.header[i] for i in features], joined


def _cell_rows(frame: pd.DataFrame, labels: Strings, features: list[int]) -> Mask:
    """Which rows are cells, and not empty, a remark or a spreadsheet's totals."""
    kept = ~pd.Index(labels, dtype=object).isin(_TOTALS)
    if all(frame[i].dtype.kind == "O" for i in features):
        blank = np.flatnonzero(frame[features[0]].str.strip() == "")
        rest = frame.iloc[blank, features].to_numpy().tolist()
        for row, values in zip(blank, rest, strict=True):
            remark = not labels[row] or " " in labels[row] or labels[row].startswith("#")
            kept[row] = not remark or bool("".join(values).strip())
    return kept


def _read_tag_rows(layout: Layout) -> tuple[Strings, Row, list[Column]]:
    """Row by row, as pandas is slow on thousands of columns."""
    label, cells = _tag_row_fields(layout)
    width = len(layout.header)
    names, columns = [], []
    with text.parsing(layout.name):
        for line in layout.body():
            row = text.split_line(line.rstrip("\n"), layout.separator)
            filled = text.trimmed(row)
            if len(filled) < 2:
                continue
            if len(filled) > width:
                raise text.too_wide(layout.name, filled[-1])
            if len(row) <= max(label, cells[-1]):
                raise InputError(
                    f"{layout.name} has {width:,} columns, but {len(row):,} in the row '{shorten(row[0])}'. "
                    "It may be truncated; copy or export it again."
                )
            names.append(text.clean(row[label]))
            values = np.array(row, object)[cells]
            try:
                columns.append(values.astype(np.int32))
            except (ValueError, OverflowError):
                columns.append(as_numbers(pd.Series(values, dtype=object)))
    return np.array(layout.header, object)[cells], names, columns


def _tag_row_fields(layout: Layout) -> tuple[int, Indexes]:
    """The column of tags' names, and the columns of cells: not ids, remarks or totals."""
    header = np.array(layout.header, object)
    is_cell = ~pd.Index(header, dtype=object).isin(_TOTALS)
    label = 0
    if look_like_barcodes(header[1:]):
        others = np.flatnonzero(~hold_sequences(header))[:20].tolist()
        fields = {i: [row[i] for row in layout.first_rows if i < len(row)] for i in others}
        worded = [i for i in others if any(field and not field.isdigit() for field in fields[i])]
        named = [i for i in others if loose(header[i]) in _TAG_HEADERS]
        if not others:
            raise InputError(f"{layout.name} does not name its tags. Add a first column with their names.")
        label = (named or worded or others)[0]
        is_cell[[i for i in others if i < label or i in worded or not any(fields[i])]] = False
    is_cell[label] = False
    if not is_cell.any():
        raise InputError(f"{layout.name} has no cells. Check that it is the right file.")
    return label, np.flatnonzero(is_cell)
