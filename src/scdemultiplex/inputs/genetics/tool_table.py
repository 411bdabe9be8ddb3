"""A genetic tool's table: its columns by name, and its clusters by number."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import check_whole
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.barcodes import check_barcodes
from scdemultiplex.inputs.files import damaged, read_bytes
from scdemultiplex.inputs.limits import MAX_CELLS, check_limit
from scdemultiplex.inputs.matrix import Strings
from scdemultiplex.inputs.tables import side_tables
from scdemultiplex.inputs.tables.layout import BARCODE_HEADERS, TOTALS, find_layout

MAX_DONORS = 200
MAX_LIKELIHOODS = 20_000_000  # cells x donors
_HEADERS = (*BARCODE_HEADERS, "donor", "donor_id", "status", "assignment", "BEST", "DROPLET.TYPE")
_NO_NUMBER = re.compile(r"(?i)[-+]?(nan?|inf)|\.")
_SOUPORCELL_HEADER = b"barcode\tstatus\tassignment\tlog_prob_singleton\tlog_prob_doublet\tcluster0"

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Reading:
    """What a table says, as in `Clusters`. It may lack the likelihoods."""

    format: str
    names: list[str]
    calls: NDArray[np.int32]
    singlets: Scores | None = None
    partners: Scores | None = None


class ToolTable:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        check_whole(path)
        data = read_bytes(path)
        if data.startswith(_SOUPORCELL_HEADER):  # release 2.0 writes an empty field before the clusters'
            data = data.replace(b"\t\t", b"\t")
        table = side_tables.text_table(find_layout(data, path.name, _HEADERS, MAX_CELLS))
        column = side_tables.barcode_column(table)
        self.table = table[~np.isin(side_tables.column_values(table, column), TOTALS)]
        self.barcodes = side_tables.column_values(self.table, column)
        if not len(self.barcodes):
            raise InputError(f"{self.name} has a header but no cells. Check that its program finished.")

    def has(self, *headers: str) -> bool:
        return all(side_tables.find_column(self.table, header) is not None for header in headers)

    def check(self) -> None:
        check_barcodes(self.barcodes, self.name)

    def texts(self, header: str, blanks: bool = False) -> Strings:
        """A column, in which a tool leaves no gap unless the file was cut short."""
        column = side_tables.find_column(self.table, header)
        if column is None:
            raise side_tables.missing_columns(self.name, self.table, f"barcode,{header}")
        side_tables.check_single(self.name, self.table, column)
        values = side_tables.column_values(self.table, column)
        if not blanks and len(gaps := self.barcodes[values == ""]):
            raise damaged(self.name, f"the row of '{shorten(gaps[0])}' has no {header}")
        return values

    def numbers(self, header: str) -> Scores:
        """A column; NaN where the tool had no number."""
        texts = pd.Series(self.texts(header), dtype=object)
        values = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float)
        for text in texts[~np.isfinite(values)].unique():
            if not _NO_NUMBER.fullmatch(text):
                raise damaged(self.name, f"its {header} '{shorten(text)}' is not a number")
        return np.where(np.isfinite(values), values, np.nan)

    def cluster_names(self, names: Iterable[str]) -> list[str]:
        """The distinct names, with their numbers in order."""
        distinct = set(names) - {"", ".", "NA"}
        check_limit(self.name, len(distinct), MAX_DONORS, "donors")
        check_limit(self.name, len(distinct) * len(self.barcodes), MAX_LIKELIHOODS, "cells times donors")
        if not distinct:
            raise InputError(f"{self.name} gives no cell a donor. Check that its program finished.")
        return sorted(distinct, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(12), name), name))


def indexes(names: list[str], values: Strings) -> NDArray[np.int32]:
    """Each value's place among the names, or -1."""
    return pd.Index(names, dtype=object).get_indexer(pd.Index(values, dtype=object)).astype(np.int32)


def split_pairs(values: Strings, separator: str) -> tuple[Strings, Strings]:
    """The first two fields of each value; empty where there is none."""
    fields = np.array([f"{value}{separator}".split(separator)[:2] for value in values], object)
    return fields[:, 0], fields[:, 1]
