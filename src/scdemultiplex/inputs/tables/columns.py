"""Columns of counts, from a text or a DataFrame."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.inputs.barcodes import look_like_barcodes
from scdemultiplex.inputs.limits import MAX_COUNT
from scdemultiplex.inputs.matrix import NOT_COUNTS, Block, Mask, Matrix, Strings, feature_table
from scdemultiplex.inputs.tables.header import Row
from scdemultiplex.inputs.tables.layout import barcode_position
from scdemultiplex.inputs.tables.numbers import GROUPED

Column = NDArray[Any]  # one feature's values, with NaN for what is not a number


def frame_matrix(frame: pd.DataFrame, name: str) -> Matrix:
    """Cells by tags. The barcodes are the index or, if that is only row numbers, a column."""
    header = [str(column).strip() for column in frame.columns]
    barcodes = as_strings(frame.index)
    if look_like_barcodes(header) and not look_like_barcodes(barcodes) and len(header) > len(frame):
        return frame_matrix(frame.T, name)
    kept = list(range(len(header)))
    if header and frame.index.name is None and pd.api.types.is_integer_dtype(frame.index):
        position = barcode_position(header, frame.head(20).map(str).to_numpy().tolist())
        if position or not pd.api.types.is_numeric_dtype(frame.iloc[:, 0]):
            barcodes = as_strings(frame.iloc[:, kept.pop(position)])
    columns = [as_numbers(frame.iloc[:, i]) for i in kept]
    metadata = {header[i]: frame.iloc[:, i] for i in kept}
    return replace(
        table_matrix(name, "DataFrame", barcodes, [header[i] for i in kept], columns), metadata=metadata
    )


def as_strings(values: "pd.Index[Any] | pd.Series[Any]") -> Strings:
    return np.array([str(value) for value in values.tolist()], object)


def table_matrix(name: str, kind: str, barcodes: Strings, names: Row, columns: list[Column]) -> Matrix:
    def read(wanted: Mask) -> Iterator[Block]:
        for feature in np.flatnonzero(wanted):
            rows = np.flatnonzero(columns[feature])
            yield Block(np.full(len(rows), feature), rows, columns[feature][rows])

    types = ["" if holds_counts(column) else NOT_COUNTS for column in columns]
    return Matrix(name, kind, feature_table(names, names, types), barcodes, read, columns=columns)


def holds_counts(column: Column) -> bool:
    """Whether most values are whole. A few that are not are faults, to be reported if this is a tag."""
    if column.dtype.kind != "f":
        return True
    values = column[column != 0]
    return bool(2 * (values == np.rint(values)).sum() >= len(values))


def as_numbers(values: "pd.Series[Any]") -> Column:
    if values.dtype.kind in "iu" and (whole := values.to_numpy()).dtype.kind in "iu":  # so none is missing
        fits = not len(whole) or (whole.min() >= 0 and whole.max() <= MAX_COUNT)
        return whole.astype(np.int32) if fits else whole.astype(float)
    if values.dtype.kind in "iuf":
        return values.to_numpy(float, na_value=np.nan)
    codes, distinct = pd.factorize(values.astype(str), use_na_sentinel=False)
    spelled = pd.Series(distinct, dtype=object).map(str).str.strip()
    if spelled.str.fullmatch(r"\d+").any():  # else 1,234 may be a decimal
        spelled = spelled.mask(spelled.str.fullmatch(GROUPED), spelled.str.replace(r"\D", "", regex=True))
    numbers = pd.to_numeric(spelled.str.replace(",", "."), errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan)[codes]
