"""Side tables, read as text: samples, cells, cutoffs and calls."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import check_whole
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.files import read_bytes
from scdemultiplex.inputs.limits import MAX_CELLS, MAX_TEXT_VALUES, check_limit
from scdemultiplex.inputs.matrix import Strings
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.tables.layout import (
    BARCODE_HEADERS,
    TOTALS,
    Layout,
    barcode_position,
    clean_column,
    find_layout,
)


def read_table(
    path: Path | str, expect: Sequence[str] = BARCODE_HEADERS, most_rows: int = MAX_CELLS
) -> pd.DataFrame:
    """Read a table as text. A row that holds any name in `expect` is its header."""
    return read_numbered_table(Path(path), expect, most_rows).reset_index(drop=True)


def read_numbered_table(path: Path, expect: Sequence[str], most_rows: int) -> pd.DataFrame:
    """The same, indexed by the number that a spreadsheet shows beside each row."""
    check_whole(path)
    return text_table(find_layout(read_bytes(path), path.name, expect, most_rows))


def text_table(layout: Layout) -> pd.DataFrame:
    """The rows that are not empty, by their numbers in the file."""
    check_limit(layout.name, layout.lines * layout.fields, MAX_TEXT_VALUES, "values")
    columns = range(len(layout.header))
    frames = layout.frames(range(layout.fields), keep_blank=True)
    parts = [np.column_stack([clean_column(frame[i]) for i in columns]) for frame in frames]
    values = np.concatenate(parts or [np.empty((0, len(columns)), object)])
    filled = np.flatnonzero((values != "").any(axis=1))
    return pd.DataFrame(values[filled], filled + layout.start + 1, layout.header, dtype=object)


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """A DataFrame as `read_table` would give it, with any row names as the first column."""
    text = frame.astype(object).where(frame.notna(), "").map(lambda value: str(value).strip())
    text = text.set_axis([str(column) for column in frame.columns], axis=1)
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        text.insert(0, str(frame.index.name or ""), frame.index.map(str), allow_duplicates=True)
    return text.reset_index(drop=True)


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The first of these columns that the table has, whatever its case, spaces or punctuation."""
    headers = [str(column) for column in table.columns]
    for name in names:
        found = [header for header in headers if loose(header) == loose(name)]
        if found:
            return name if name in found else found[0]
    return None


def column_values(table: pd.DataFrame, column: str | None) -> Strings:
    """The first column of this name; for none, empty values."""
    if column is None:
        return np.full(len(table), "", object)
    return table.iloc[:, list(table.columns).index(column)].to_numpy(object)


def barcode_column(table: pd.DataFrame) -> str:
    return str(table.columns[_barcodes_at(table)])


def barcodes_of(table: pd.DataFrame) -> Strings:
    return table.iloc[:, _barcodes_at(table)].to_numpy(object)


def _barcodes_at(table: pd.DataFrame) -> int:
    return barcode_position([str(column) for column in table.columns], table.head(20).to_numpy().tolist())


def cell_rows(table: pd.DataFrame) -> pd.DataFrame:
    """A table of barcodes without a spreadsheet's row of totals."""
    return table[~pd.Index(barcodes_of(table), dtype=object).isin(TOTALS)]


def missing_columns(name: str, table: pd.DataFrame, header: str) -> InputError:
    found = abridged_list(column or "(unnamed)" for column in table.columns)
    return InputError(
        f"{name} needs a header row with the columns {header}, but has: {found}. Add or correct it."
    )


def check_single(name: str, table: pd.DataFrame, *columns: str | None) -> None:
    """Refuse a table that has two of a column that will be read."""
    keys = [loose(str(column)) for column in table.columns]
    for column in filter(None, columns):
        if keys.count(loose(column)) > 1:
            raise InputError(f"{name} has more than one column '{shorten(column)}'. Keep one.")
