"""What is in this table? Every side table is read here: samples, cells, cutoffs, calls and contigs.

A table comes as delimited text, as a workbook or as a DataFrame, and ends as text under a header. Comments,
empty rows, repeated headers and a spreadsheet's totals are dropped on the way, so no reader meets them.
"""

import os
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import check_whole
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.barcodes import look_like_barcodes
from scdemultiplex.inputs.files import damaged, read_bytes, reading
from scdemultiplex.inputs.limits import MAX_CELLS, MAX_TEXT_VALUES, check_limit
from scdemultiplex.inputs.matrix import Mask, Strings
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.tables.layout import (
    BARCODE_HEADERS,
    HEAD_ROWS,
    Layout,
    barcode_position,
    clean_column,
    find_layout,
    is_number,
)

# An empty cell, as R, pandas and spreadsheets write it.
NO_VALUE = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan")
# The label of a spreadsheet's totals. Each spelling is listed, as a set is quick to check a million rows by.
_TOTALS = {
    case(label) + end
    for label in ("total", "totals", "subtotal", "grand total", "sum")
    for case in (str.lower, str.upper, str.capitalize, str.title)
    for end in ("", ":")
}
_LABEL_COLUMNS = 3  # a row of totals has its label in one of the first columns


@dataclass(frozen=True)
class Table:
    name: str  # for messages
    rows: pd.DataFrame  # all text, indexed by the number that a spreadsheet shows beside each row
    cell_column: int = 0  # the position of the barcodes, if this is a table of cells

    @property
    def barcodes(self) -> Strings:
        return self.rows.iloc[:, self.cell_column].to_numpy(object)

    def header(self, *names: str | None) -> str | None:
        """The first of these columns that the table has, whatever its case, spaces or punctuation."""
        for name in names:
            headers = [
                header for header in self.rows.columns if name is not None and loose(header) == loose(name)
            ]
            if len(headers) > 1:
                raise InputError(f"{self.name} has more than one column '{shorten(headers[0])}'. Keep one.")
            if headers:
                return headers[0]
        return None

    def column(self, *names: str | None) -> Strings | None:
        """That column's values as typed, since NA may be a name. None if the table lacks it."""
        header = self.header(*names)
        return None if header is None else self.rows[header].to_numpy(object)

    def optional(self, *names: str | None) -> Strings:
        """The values of a column that may be left out or have gaps. Each gap, such as NA, is empty."""
        values = self.column(*names)
        if values is None:
            return np.full(len(self.rows), "", object)
        return np.where(_is_in(values, NO_VALUE), "", values)

    def missing(self, header: str) -> InputError:
        """The refusal of a table that lacks the columns of `header`, such as "sample,tags"."""
        columns = abridged_list(column or "(unnamed)" for column in self.rows.columns)
        return InputError(
            f"{self.name} needs a header row with the columns {header}, but has: {columns}. Add or correct "
            "it."
        )


def _is_in(values: Strings, words: Collection[str]) -> Mask:
    return pd.Index(values, dtype=object).isin(words)


def are_totals(barcodes: Strings) -> Mask:
    """Which of a table's barcodes are no cells, but the label of a spreadsheet's totals."""
    return _is_in(barcodes, _TOTALS)


def read_table(
    source: Any,
    columns: Sequence[str] = BARCODE_HEADERS,
    most_rows: int = MAX_CELLS,
    *,
    cells: Collection[str] = (),
    name: str = "The table",
    edit: Callable[[bytes], bytes] | None = None,
    skip_others: bool = False,
    not_totals: Collection[str] = (),
) -> Table:
    """Read a path or a DataFrame as a table of text.

    Parameters
    ----------
    columns
        Names that the header may hold. They tell it from a title, and a workbook's table from its notes.
        A table of cells has "barcode" among them.
    cells
        The pool's barcodes, if they are known. The column that holds them is the table's column of cells.
    name
        What messages call a DataFrame.
    edit
        Changes a file's text before it is parsed.
    skip_others
        Leave out what is neither the cells nor one of `columns`, which saves time on a wide file.
    not_totals
        Names, such as those of tags, that head a real row even if they read "Total".
    """
    if isinstance(source, pd.DataFrame):
        rows = _as_text(source)
        table = Table(
            name, rows, barcode_position(list(rows.columns), rows.head(HEAD_ROWS).to_numpy().tolist(), cells)
        )
    elif isinstance(source, str | os.PathLike):
        path = Path(source)
        check_whole(path)
        data = _workbook_as_text(path, columns) if path.suffix.lower() == ".xlsx" else read_bytes(path)
        layout = find_layout(edit(data) if edit else data, path.name, columns, most_rows, cells)
        table = parse_table(layout, cells, columns if skip_others else None)
    else:
        raise InputError(f"{name} is a {type(source).__name__}. Give a path or a DataFrame.")
    return replace(table, rows=_without_totals(table, "barcode" in columns, not_totals))


def parse_table(layout: Layout, cells: Collection[str] = (), only: Sequence[str] | None = None) -> Table:
    """The rows of a text that are not empty. With `only`, just those columns and the cells'."""
    check_limit(layout.name, layout.lines * layout.fields, MAX_TEXT_VALUES, "values")
    position = barcode_position(layout.header, layout.first_rows, cells)
    if look_like_barcodes([layout.header[position]]):  # what passed for the header is a cell
        layout = replace(layout, header=[""] * len(layout.header), start=layout.start - 1)
    kept = list(range(len(layout.header)))
    if only and len(kept) > 2:  # of two columns, the other one is wanted whatever its header
        kept = [i for i in kept if i == position or loose(layout.header[i]) in map(loose, only)]
    frames = layout.frames(kept, only_those=True)
    parts = [np.column_stack([clean_column(frame[i]) for i in kept]) for frame in frames]
    values = np.concatenate(parts or [np.empty((0, len(kept)), object)])
    filled = np.flatnonzero((values != "").any(axis=1))
    rows = pd.DataFrame(
        values[filled], filled + layout.start + 1, [layout.header[i] for i in kept], dtype=object
    )
    return Table(layout.name, rows, kept.index(position))


def _without_totals(table: Table, of_cells: bool, not_totals: Collection[str]) -> pd.DataFrame:
    """Drop each repeat of the header, and each row of totals.

    In a table `of_cells`, such a row has a label like Total in place of its barcode, so the cells of a sample
    that is named Total stay. In a row with no barcode, the label is the only word among numbers.
    """
    rows, header, labels = table.rows, list(table.rows), _TOTALS.difference(not_totals)

    def is_no_data(row: list[str]) -> bool:
        words = [value for value in row if value not in NO_VALUE and not is_number(value)]
        if of_cells and row[table.cell_column]:
            words = [row[table.cell_column]]
        return row == header or (len(words) == 1 and words[0] in labels)

    suspects = rows[rows.iloc[:, :_LABEL_COLUMNS].isin({*labels, *header} - {""}).any(axis=1)]
    dropped = [number for number, *row in suspects.itertuples() if is_no_data(row)]
    return rows.drop(index=dropped) if dropped else rows


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Any row names become the first column."""
    text = frame.astype(object).where(frame.notna(), "").map(lambda value: str(value).strip())
    text = text.set_axis(list(map(str, frame.columns)), axis=1)
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        text.insert(0, str(frame.index.name or ""), frame.index.map(str), allow_duplicates=True)
    return text.set_axis(range(2, len(text) + 2))


def _workbook_as_text(path: Path, columns: Sequence[str]) -> bytes:
    """The one worksheet that has the table, as tab-separated text."""
    with reading(path.name), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            sheets = pd.read_excel(file, None, header=None, dtype=str, na_filter=False, engine="openpyxl")
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise damaged(path.name, f"it is no .xlsx workbook: {shorten(error)}") from None
    expected = set(map(loose, columns))
    # A worksheet of notes may use one of the header's words, so two count for more. More than two do not.
    scores = {
        title: min(len(expected.intersection(map(loose, sheet.head(HEAD_ROWS).to_numpy(str).flat))), 2)
        for title, sheet in sheets.items()
        if not sheet.empty
    }
    candidates = [title for title, score in scores.items() if score == max(scores.values())]
    if len(candidates) > 1:
        raise InputError(
            f"{path.name} has several worksheets that could be this table: "
            f"{abridged_list(map(repr, candidates))}. Save the right one in a file of its own."
        )
    text = "".join(sheets[title].to_csv(sep="\t", header=False, index=False) for title in candidates)
    return text.replace(" 00:00:00", "").encode()  # a workbook stores a date as its midnight
