"""A table with a row for each cell and tag, as sci-Plex and tidy tools write it."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.barcodes import check_barcodes, look_like_barcodes
from scdemultiplex.inputs.limits import MAX_FEATURES, check_limit
from scdemultiplex.inputs.matrix import Block, Mask, Matrix, feature_table, keep_features
from scdemultiplex.inputs.tables.columns import as_numbers
from scdemultiplex.inputs.tables.header import Row, is_number, positions_of
from scdemultiplex.inputs.tables.layout import BARCODE_HEADERS, TOTALS, Layout
from scdemultiplex.inputs.tables.side_tables import text_table
from scdemultiplex.inputs.vocabulary import may_name_pools

_TAG_COLUMN = ("tag", "hashtag", "hto", "oligo", "hash", "feature", "antibody", "cmo", "variable", "name")
_COUNT_COLUMN = ("count", "counts", "umi", "umis", "umi count", "hash umis", "n", "value", "freq")
_MOST_NUMERIC = 3  # unnamed columns of numbers: row numbers, sci-Plex's axis and the counts


def read_long_table(layout: Layout) -> Matrix | None:
    """None if the table is of another shape: if no column names the tags, or no cell has two rows."""
    if not _may_be_long(layout):
        return None
    header, table = layout.header, text_table(layout).set_axis(range(len(layout.header)), axis=1)
    if any(map(is_number, header)):  # there is none, and this is the first row
        header, table = [""] * len(header), pd.concat([pd.DataFrame([header]), table], ignore_index=True)
    if not (roles := _roles(header, table)):
        return None
    others = table.drop(columns=list(roles))
    table = table[list(roles)].set_axis(["cell", "tag", "count"], axis=1)
    is_remark = table["cell"].isin(TOTALS) | ((table["tag"] == "") & (table["count"] == ""))
    table = table[~is_remark]
    cell_of, barcodes = pd.factorize(table["cell"].to_numpy(object))
    if len(barcodes) == len(table):
        return None
    tag_of, tags = pd.factorize(table["tag"].to_numpy(object), sort=True)
    check_limit(layout.name, len(tags), MAX_FEATURES, "features")
    check_barcodes(barcodes, layout.name)
    _check_rows(table, layout.name)
    entries = Block(tag_of, cell_of, as_numbers(table["count"]))

    def read(wanted: Mask, _roughly: Mask) -> Iterator[Block]:
        yield keep_features(entries, wanted)

    firsts = table.index[~table["cell"].duplicated()]
    metadata = {
        header[i]: others[i].loc[firsts] for i in map(int, others.columns) if may_name_pools(header[i])
    }
    kind = "table with a row for each cell and tag"
    return Matrix(layout.name, kind, feature_table(tags, tags), barcodes, read, metadata=metadata)


def _may_be_long(layout: Layout) -> bool:
    """By its first rows, so that a wide table is not parsed twice."""
    if not 3 <= len(layout.header) <= 20:
        return False
    if positions_of(layout.header, _TAG_COLUMN) and positions_of(layout.header, _COUNT_COLUMN):
        return True
    numeric = [_is_numeric(column) for column in zip_longest(*layout.first_rows, fillvalue="")]
    return 1 <= sum(numeric) <= _MOST_NUMERIC and numeric.count(False) >= 2


def _is_numeric(column: Sequence[str]) -> bool:
    return 2 * sum(map(is_number, column[:20])) > len(column[:20])


def _roles(header: Row, table: pd.DataFrame) -> tuple[int, int, int] | None:
    """The columns of cells, tags and counts: by their headers, and else by what is left."""
    distinct = {column: table[column].nunique() for column in range(len(header))}
    varying = [column for column, size in distinct.items() if size > 1]
    numeric = [column for column in varying if _is_numeric(table[column].head(20).tolist())]
    words = sorted(set(varying) - set(numeric), key=lambda column: -distinct[column])
    sequences = [column for column in words if look_like_barcodes(table[column].head(20).tolist())]
    if not (cells := positions_of(header, BARCODE_HEADERS) or sequences or words):
        return None
    tags = positions_of(header, _TAG_COLUMN)[:1] or [column for column in words if column != cells[0]]
    counts = positions_of(header, _COUNT_COLUMN)[:1] or [
        column for column in numeric if column not in (cells[0], *tags) and distinct[column] < len(table)
    ]
    return (cells[0], tags[0], counts[0]) if len(tags) == len(counts) == 1 else None


def _check_rows(table: pd.DataFrame, name: str) -> None:
    if len(unnamed := table["cell"][table["tag"] == ""]):
        raise InputError(f"{name} has a count with no tag, for '{shorten(unnamed.iloc[0])}'. Fill it in.")
    if len(twice := table[table.duplicated(["cell", "tag"])]):
        cell, tag, _ = twice.iloc[0]
        raise InputError(
            f"{name} has more than one row for {shorten(tag)} in '{shorten(cell)}'. Give one count for each "
            "cell and tag; if pools were joined, run each by itself."
        )
