"""`--cutoffs`: a chosen cutoff for some tags, as a count or a CLR value, in one well or in all."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from scdemultiplex.core.clr import clr_scale, to_clr
from scdemultiplex.core.errors import InputError, concerning
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.cells.wells import WELL_HEADERS, Wells
from scdemultiplex.inputs.limits import MAX_COUNT, MAX_SHEET_ROWS
from scdemultiplex.inputs.name_matching import NameIndex
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.sheets.samples import TAG_HEADERS
from scdemultiplex.inputs.tables.columns import as_amount, as_decimal
from scdemultiplex.inputs.tables.table import read_table

_TAG_HEADERS = ("tag", *TAG_HEADERS, "tagname")
_CLR_HEADERS = ("cutoff", "cutoffs", "threshold", "clr")
_COUNT_HEADERS = ("count", "counts")
_HIGHEST_CLR = math.log1p(MAX_COUNT)
# A count is turned into CLR and later back. If rounding left it a little lower, cells with exactly that
# count would pass it, so it is raised by this share.
_ROUNDING = 1e-12


@concerning("--cutoffs")
def read_cutoffs(source: Any, pool: Pool, wells: Wells, remarks: Remarks) -> dict[tuple[int, int], float]:
    """The CLR cutoff of each (well, tag column) that has one. A row for one well wins over a row for all."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(
            map(_as_row, source.items()), columns=["tag", "well", "cutoff", "count"], dtype=object
        )
    headers = _TAG_HEADERS + _CLR_HEADERS + _COUNT_HEADERS
    table = read_table(source, headers, MAX_SHEET_ROWS, name="The cutoffs table", not_totals=pool.tags)
    tags = table.column(*_TAG_HEADERS, "")  # R gives row names no header
    if tags is None or not table.header(*_CLR_HEADERS, *_COUNT_HEADERS):
        raise table.missing("tag,count or tag,cutoff")
    typed_wells, index = table.optional(*WELL_HEADERS), NameIndex(pool.tags, pool.tag_ids)
    wells_of = wells.resolve(typed_wells, table.name)
    for_all_wells: dict[tuple[int, int], float] = {}
    for_one_well: dict[tuple[int, int], float] = {}
    values = table.optional(*_CLR_HEADERS), table.optional(*_COUNT_HEADERS)
    for tag, typed_well, clr, count in zip(tags, typed_wells, *values, strict=True):
        column, subject = index.find(tag, table.name), f"{table.name}: the cutoff of {shorten(tag)}"
        if not clr and not count:
            continue
        if clr and count:
            raise InputError(f"{subject} is given both as a count and as a CLR value. Keep one of the two.")
        value = as_amount(count) if count else as_decimal(clr)
        if not 0 <= value <= MAX_COUNT:
            wanted = "a whole count, such as 20" if count else "a number on the CLR scale, such as 1.5"
            raise InputError(
                f"{subject} is '{shorten(count or clr)}'. Give {wanted}, or leave the tag out to have it "
                "fitted."
            )
        if clr and value > _HIGHEST_CLR:
            remarks.warnings.append(
                f"{subject} is a CLR value, not a count, so no cell can pass it. To give counts, head their "
                "column count."
            )
        for well in wells_of[typed_well] or wells.numbers:
            scale = clr_scale(pool.counts[pool.wells == well, column])
            cutoff = float(to_clr(value * (1 + _ROUNDING), scale)) if count else value
            chosen = for_one_well if typed_well else for_all_wells
            if chosen.setdefault((well, column), cutoff) != cutoff:
                raise InputError(f"{table.name} gives {shorten(tag)} two different cutoffs. Keep one.")
    if cutoffs := dict(sorted((for_all_wells | for_one_well).items())):
        names = dict.fromkeys(pool.tags[column] for _, column in cutoffs)
        remarks.notes.append(f"Chosen cutoffs for: {abridged_list(names)}.")
    return cutoffs


def _as_row(item: tuple[Any, Any]) -> dict[str, Any]:
    """A mapping's key is a tag or (tag, well), and its value a CLR value or {"count": 20}."""
    key, value = item
    tag, well = key if isinstance(key, tuple) and len(key) == 2 else (key, None)
    given = dict(value) if isinstance(value, Mapping) else {"cutoff": value}
    if unknown := given.keys() - {"cutoff", "count"}:
        raise InputError(
            f"The cutoff of {shorten(tag)} has the key {abridged_list(unknown)}. Use count or cutoff."
        )
    return {"tag": tag, "well": f"well {well}" if isinstance(well, int | np.integer) else well, **given}
