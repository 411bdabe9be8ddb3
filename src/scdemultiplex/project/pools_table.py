"""The table for `--pools`: which pools a project should have, and what their results do not say."""

import re
from dataclasses import dataclass
from pathlib import Path

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.tables.side_tables import (
    check_single,
    column_values,
    find_column,
    missing_columns,
    read_table,
)

STAINED_POOL = "stained_pool"  # a column of this table, or of the samples table
COLUMNS = ("pool", "result", "published", STAINED_POOL, "rna", "counts")
MAX_ROWS = 100_000
_NO_VALUE = ("", "NA", "N/A", "#N/A")


@dataclass(frozen=True)
class ListedPool:
    name: str
    result: Path | None = None  # its summary, or the folder that holds it
    published: str | None = None  # where its files will be, as seen from the project's page
    stained_pool: str | None = None
    rna: Path | None = None
    counts: Path | None = None


def read_pools_table(path: Path) -> list[ListedPool]:
    """A pool may have several rows, as it does in the samples table of a project."""
    table = read_table(path, expect=COLUMNS, most_rows=MAX_ROWS)
    headers = {key: header for key in COLUMNS if (header := find_column(table, key))}
    if "pool" not in headers:
        raise missing_columns(path.name, table, "pool")
    check_single(path.name, table, *headers.values())
    pools: dict[str, dict[str, str]] = {}
    for name, *values in zip(*(column_values(table, header) for header in headers.values()), strict=True):
        if not name:
            raise InputError(f"{path.name} has a row with no pool. Name its pool, or remove the row.")
        facts = pools.setdefault(name, {})
        for key, value in zip(list(headers)[1:], values, strict=True):
            spelling = stained_pool_key if key == STAINED_POOL else str
            if is_given(value) and spelling(facts.setdefault(key, value)) != spelling(value):
                raise InputError(
                    f"{path.name} gives the pool '{shorten(name)}' more than one {key}: "
                    f"{abridged_list([facts[key], value])}. Keep one."
                )
    if not pools:
        raise InputError(f"{path.name} has a header but no pools. Give it a row for each pool.")
    return [
        ListedPool(
            name,
            result=path.parent / facts["result"] if "result" in facts else None,
            published=facts.get("published"),
            stained_pool=facts.get(STAINED_POOL),
            rna=path.parent / facts["rna"] if "rna" in facts else None,
            counts=path.parent / facts["counts"] if "counts" in facts else None,
        )
        for name, facts in pools.items()
    ]


def is_stained_pool(header: str) -> bool:
    return loose(header) == loose(STAINED_POOL)


def stained_pool_key(name: str) -> str:
    """`Mix one` is `mix_one`, but `1.1` is not `11`, and `CD45+` is not `CD45-`."""
    return " ".join(re.findall(r"\d+|[^\W_]|\+", name.casefold())) or name


def is_given(value: str) -> bool:
    return value not in _NO_VALUE
