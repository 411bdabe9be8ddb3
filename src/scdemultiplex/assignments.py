"""A table that names each barcode's sample: the calls that `split` and `evaluate` take, or a truth."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scdemultiplex.errors import InputError
from scdemultiplex.inputs import barcode_column, find_column, read_table
from scdemultiplex.pool import CLASS_NAMES

CALL_COLUMNS = ("assignment", "call")
_CLASSES = {name.lower(): name for name in CLASS_NAMES.values()}


@dataclass(frozen=True)
class Assignments:
    source: str  # the file's name, for messages
    table: pd.DataFrame  # all text, indexed by distinct barcodes
    column: str  # the one with a sample's name, `Doublet` or `Negative`

    @property
    def names(self) -> "pd.Series[str]":
        return self.table[self.column]


def read_assignments(path: Path, columns: tuple[str, ...] = CALL_COLUMNS) -> Assignments:
    """Read a table whose barcodes are distinct, and each named in the first of `columns` that it has."""
    table = read_table(path, expect=("barcode", *columns))
    column = find_column(table, *columns)
    if column is None:
        raise InputError(f"{path.name} has no column {columns[0]!r}. Head it barcode,{columns[0]}.")
    barcodes = barcode_column(table)
    if barcodes == column:
        raise InputError(f"{path.name} has no column of barcodes. Head it barcode,{columns[0]}.")
    table = table.set_index(barcodes).rename_axis("barcode")
    if not len(table):
        raise InputError(f"{path.name} has a header but no cells. Give it a row for each cell.")
    if len(repeated := table.index[table.index.duplicated()]):
        raise InputError(f"{path.name} repeats the barcode {repeated[0]!r}. Keep one row for each cell.")
    if len(blank := table.index[table[column] == ""]):
        raise InputError(
            f"{path.name} has no {column} for {blank[0]!r}. Give each cell a sample, Doublet or Negative."
        )
    spelling = {name: _CLASSES.get(name.lower(), name) for name in table[column].unique()}
    table[column] = table[column].map(spelling)
    return Assignments(path.name, table, column)
