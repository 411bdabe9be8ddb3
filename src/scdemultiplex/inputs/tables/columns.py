"""Numbers as people type them, and columns of counts from a text or a DataFrame."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.inputs.barcodes import look_like_barcodes
from scdemultiplex.inputs.matrix import NOT_COUNTS, Matrix, Strings, are_counts, column_reader, feature_table
from scdemultiplex.inputs.tables.layout import Row, barcode_position

_GROUPED = r"[1-9]\d{0,2}(?:[,' \u00a0\u202f\u2019]\d{3})+"  # 1,234 or 1 234
_POINT_MAY_GROUP = r"[1-9]\d{0,2}\.\d{3}"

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
    types = ["" if holds_counts(column) else NOT_COUNTS for column in columns]
    return Matrix(
        name, kind, feature_table(names, names, types), barcodes, column_reader(columns, len(barcodes))
    )


def holds_counts(column: Column) -> bool:
    """Whether most values other than 0 are counts. A few faulty ones are reported if this is a tag."""
    return bool(2 * np.count_nonzero(~are_counts(column)) <= np.count_nonzero(column))


def as_numbers(values: "pd.Series[Any]") -> Column:
    if values.dtype.kind in "iu" and (whole := values.to_numpy()).dtype.kind in "iu":  # so none is missing
        return whole.astype(np.int32 if are_counts(whole).all() else float)
    if values.dtype.kind in "iuf":
        return values.to_numpy(float, na_value=np.nan)
    codes, distinct = pd.factorize(values.astype(str), use_na_sentinel=False)
    spelled = pd.Series(distinct, dtype=object).map(str).str.strip()
    if spelled.str.fullmatch(r"\d+").any():  # else 1,234 may be a decimal
        spelled = spelled.mask(spelled.str.fullmatch(_GROUPED), spelled.str.replace(r"\D", "", regex=True))
    numbers = pd.to_numeric(spelled.str.replace(",", "."), errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan)[codes]


def as_decimal(typed: str) -> float:
    """A small number, with a decimal point or comma; NaN for anything else."""
    try:
        value = float(typed.replace(",", "."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def as_amount(typed: str) -> float:
    """A number that may run to thousands. 1.500 may be 1500 or 1.5, so it too is NaN."""
    if re.fullmatch(_GROUPED + r"(\.\d+)?", typed):
        return float(re.sub(r"[^\d.]", "", typed))
    return math.nan if re.fullmatch(_POINT_MAY_GROUP, typed) else as_decimal(typed)
