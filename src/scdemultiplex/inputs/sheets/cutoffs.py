"""`--cutoffs`: a chosen cutoff for some tags, as a count or a CLR value, in one well or in all."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.clr import clr_scale, to_clr
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.cells.wells import WELL_HEADERS, Wells
from scdemultiplex.inputs.limits import MAX_COUNT, MAX_SHEET_ROWS
from scdemultiplex.inputs.name_matching import NameIndex
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.sheets.samples import TAG_HEADERS
from scdemultiplex.inputs.tables import side_tables
from scdemultiplex.inputs.tables.layout import TOTALS
from scdemultiplex.inputs.tables.numbers import as_amount, as_decimal

_CUTOFF_TAG_HEADERS = ("tag", *TAG_HEADERS, "tagname")
_CLR_HEADERS = ("cutoff", "cutoffs", "cut_off", "threshold", "clr")
_COUNT_HEADERS = ("count", "counts")
_HIGHEST_CLR = math.log1p(MAX_COUNT)
_ROUNDING = 1e-12  # the way to CLR and back must not end below the count, or its own cells would pass it


class _Chosen(NamedTuple):
    value: float
    is_count: bool


def read_cutoffs(
    cutoffs: Any, tags: NameIndex, wells: Wells, counts: NDArray[np.int32], remarks: Remarks
) -> dict[tuple[int, int], float]:
    """The CLR cutoff of each (well, tag column) that has one. A tag with no value is fitted."""
    name, table = _table(cutoffs)
    chosen = _chosen(table, name, tags, wells)
    values = {}
    for (well, column), (value, is_count) in sorted(chosen.items()):
        if is_count:
            value = float(to_clr(value * (1 + _ROUNDING), clr_scale(counts[wells.of_cells == well, column])))
        values[well, column] = value

    def named(keys: list[tuple[int, int]]) -> str:
        several = len(wells.numbers) > 1
        return abridged_list(tags.names[column] + f" in well {well}" * several for well, column in keys)

    if values:
        remarks.notes.append(f"Chosen cutoffs for: {named(list(values))}.")
    if high := [key for key, value in values.items() if value > _HIGHEST_CLR]:
        remarks.warnings.append(
            f"No cell can pass the cutoff of {named(high)}: it is a CLR value, not a count. "
            "To give counts, head their column count."
        )
    return values


def _table(cutoffs: Any) -> tuple[str, pd.DataFrame]:
    if isinstance(cutoffs, str | os.PathLike):
        expected = _CUTOFF_TAG_HEADERS + _CLR_HEADERS + _COUNT_HEADERS
        return Path(cutoffs).name, side_tables.read_table(Path(cutoffs), expected, MAX_SHEET_ROWS)
    if isinstance(cutoffs, Mapping | pd.Series):
        rows = [_row(key, value) for key, value in cutoffs.items()]
        cutoffs = pd.DataFrame(rows, columns=["tag", "well", "cutoff", "count"], dtype=object)
    if not isinstance(cutoffs, pd.DataFrame):
        raise InputError(
            f"The cutoffs are a {type(cutoffs).__name__}. Give a path, a mapping or a DataFrame."
        )
    return "The cutoffs table", side_tables.as_text(cutoffs)


def _row(key: Any, value: Any) -> dict[str, Any]:
    """A mapping's key is a tag or (tag, well), and its value a CLR value or {"count": 20}."""
    tag, well = key if isinstance(key, tuple) and len(key) == 2 else (key, None)
    given = dict(value) if isinstance(value, Mapping) else {"cutoff": value}
    if unknown := given.keys() - {"cutoff", "count"}:
        raise InputError(
            f"The cutoff of {shorten(tag)} has the key {abridged_list(unknown)}. Use count or cutoff."
        )
    return {"tag": tag, "well": f"well {well}" if isinstance(well, int | np.integer) else well, **given}


def _chosen(table: pd.DataFrame, name: str, tags: NameIndex, wells: Wells) -> dict[tuple[int, int], _Chosen]:
    """A row for one well wins over a row for all."""
    headers = [
        side_tables.find_column(table, *names)
        for names in ((*_CUTOFF_TAG_HEADERS, ""), WELL_HEADERS, _CLR_HEADERS, _COUNT_HEADERS)
    ]
    if headers[0] is None or not any(headers[2:]):
        raise side_tables.missing_columns(name, table, "tag,count or tag,cutoff")
    side_tables.check_single(name, table, *headers)
    columns = (side_tables.column_values(table, header) for header in headers)
    rows = [
        (tag, well, *("" if value == "NA" else value for value in values))  # R's empty value
        for tag, well, *values in zip(*columns, strict=True)
        if tags.matches(tag) or not (tag in TOTALS or (tag.startswith("#") and not any(values)))
    ]
    meant = wells.meant_by((well for _, well, _, _ in rows), name)
    general: dict[tuple[int, int], _Chosen] = {}
    particular: dict[tuple[int, int], _Chosen] = {}
    for tag, typed_well, clr, count in rows:
        column = tags.find(tag, name)
        if not clr and not count:
            continue
        chosen = _value(clr, count, f"{name}: the cutoff of {shorten(tag)}")
        for well in meant[typed_well] or wells.numbers:
            if (particular if meant[typed_well] else general).setdefault((well, column), chosen) != chosen:
                raise InputError(f"{name} gives {shorten(tag)} two different cutoffs. Keep one.")
    return general | particular


def _value(clr: str, count: str, subject: str) -> _Chosen:
    if clr and count:
        raise InputError(f"{subject} is given both as a count and as a CLR value. Keep one of the two.")
    value = as_amount(count) if count else as_decimal(clr)
    if not 0 <= value <= (MAX_COUNT if count else math.inf):
        wanted = "a whole count, such as 20" if count else "a number on the CLR scale, such as 1.5"
        raise InputError(
            f"{subject} is '{shorten(count or clr)}'. Give {wanted}, or leave the tag out to have it fitted."
        )
    return _Chosen(value, bool(count))
