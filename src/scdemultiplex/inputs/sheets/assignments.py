"""A table that names each barcode's sample: the calls that `split` and `evaluate` take, or a truth."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import CLASS_NAMES, DOUBLET, NEGATIVE
from scdemultiplex.inputs.barcodes import check_barcodes
from scdemultiplex.inputs.tables.table import read_table

CALL_COLUMNS = ("assignment", "call", "Sample_Name")  # the last is BD Rhapsody's
_CLASSES = {name.lower(): name for name in CLASS_NAMES.values()}
_VENDORS_CLASSES = {
    "multiplet": CLASS_NAMES[DOUBLET],
    **dict.fromkeys(["blank", "blanks", "unassigned", "undetermined"], CLASS_NAMES[NEGATIVE]),
}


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
    read = read_table(path, ("barcode", *columns))
    column, rows = read.header(*columns), read.rows
    if column is None or column == rows.columns[read.cell_column]:
        raise read.missing(f"barcode,{columns[0]}")
    others = [i for i in range(rows.shape[1]) if i != read.cell_column]  # by position, as they may be unnamed
    table = rows.iloc[:, others].set_axis(pd.Index(read.barcodes, dtype=object, name="barcode"))
    if not len(table):
        raise InputError(f"{path.name} has a header but no cells. Give it a row for each cell.")
    check_barcodes(read.barcodes, path.name)
    if len(blank := table.index[table[column] == ""]):
        raise InputError(
            f"{path.name} has no {column} for {blank[0]!r}. Give each cell a sample, Doublet or Negative."
        )
    names = table[column].unique()
    # Beside Doublet or Negative, Cell Ranger's and BD's words can only be samples' names.
    classes = _CLASSES if any(name.lower() in _CLASSES for name in names) else _VENDORS_CLASSES
    spelling = {name: classes.get(name.lower(), name) for name in names}
    return Assignments(path.name, table.assign(**{column: table[column].map(spelling)}), column)
