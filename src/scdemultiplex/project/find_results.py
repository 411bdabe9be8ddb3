"""Find a project's results, name the pool of each, and add what the table of `--pools` says of it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.progress import advance
from scdemultiplex.core.records import NOTICE_SUFFIX, SUMMARY_SUFFIX, check_whole
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.name_matching import loose, natural_order
from scdemultiplex.inputs.sheets.samples import STAINED_POOL, PoolRows, read_pools, stained_pool_key
from scdemultiplex.inputs.tables.table import NO_VALUE
from scdemultiplex.project.stored_pool import StoredPool, read_pool

SEARCH_DEPTH = 2  # levels of folders below one that is given


def find_pools(results: Sequence[Path], sheet: Path | None, outdir: Path) -> dict[str, StoredPool | None]:
    """Each pool by name, with None if it gave no result: first those of the sheet, then the rest by name."""
    listed, folder = (read_pools(sheet), sheet.parent) if sheet else ([], Path())
    if listed and not listed[0].pool:
        raise listed[0].missing("pool")
    # The sheet may say where a pool's result is. All other results go by their own names.
    named = {
        rows.pool: _only_result(rows.pool, folder / path) for rows in listed if (path := rows.value("result"))
    }
    claimed = _distinct_paths(named.values())
    others = [pool for given in results for pool in _results_in(given) if pool.path.resolve() not in claimed]
    _distinct_paths(others)
    for pool in sorted(others, key=lambda pool: natural_order(pool.name)):
        if (first := named.setdefault(pool.name, pool)) is not pool:
            raise InputError(
                f"Two results have the name '{shorten(pool.name)}': {first.path} and {pool.path}. Run each "
                "pool with a --prefix of its own, or name them in a table of pool,result for --pools."
            )

    pools: dict[str, StoredPool | None] = {}
    stained_pools: dict[str, str] = {}  # the first spelling of each
    # Exact names are matched first, so that no pool's loose match takes another's result.
    exact = {rows.pool: named.pop(rows.pool) for rows in listed if rows.pool in named}
    for rows in listed:
        # Its results may have other prefixes, and still have been run with this pool's rows of the sheet.
        alike = [name for name, pool in named.items() if loose(rows.pool) in _spellings(pool)]
        matched = [exact[rows.pool]] if rows.pool in exact else list(map(named.pop, alike))
        of_these_rows: dict[str, StoredPool | None] = {
            pool.name: _with_sheet_values(pool, rows, folder, outdir, stained_pools) for pool in matched
        }
        pools |= of_these_rows or {rows.pool: None}
    no_rows = PoolRows("", pd.DataFrame())
    return pools | {
        name: _with_sheet_values(pool, no_rows, folder, outdir, stained_pools) for name, pool in named.items()
    }


def is_stained_pool(header: str) -> bool:
    return loose(header) == loose(STAINED_POOL)


def _spellings(pool: StoredPool) -> set[str]:
    """What a sheet may call this pool: its prefix, or the --pool that it was run with."""
    return {loose(pool.name), loose(str(pool.summary["input"].get("pool", "")))} - {""}


def _results_in(given: Path) -> list[StoredPool]:
    if not given.exists():
        check_whole(given)
        raise InputError(f"{given} does not exist. Give the folders that `run` wrote to.")
    paths = _search(given, SEARCH_DEPTH) if given.is_dir() else [given]
    pools = []
    for done, path in enumerate(paths):
        advance("Reading the results", done / len(paths))
        if path.name.endswith(SUMMARY_SUFFIX) and (pool := read_pool(path)):
            pools.append(pool)
    if not pools:
        raise InputError(
            f"{given} holds no result of a pool. Give a folder that `run` wrote to, or the "
            f"NAME{SUMMARY_SUFFIX} in it."
        )
    return pools


def _search(folder: Path, depth: int) -> list[Path]:
    """The summaries in a folder, and up to `depth` levels below. A run that was cut short is refused."""
    paths = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.name.endswith(NOTICE_SUFFIX):
            check_whole(folder)
        elif path.name.endswith(SUMMARY_SUFFIX):
            paths.append(path)
        elif depth and path.is_dir():
            paths += _search(path, depth - 1)
    if not paths:
        check_whole(folder)
    return paths


def _only_result(name: str, given: Path) -> StoredPool:
    pools = _results_in(given)
    if len(pools) > 1:
        raise InputError(
            f"The result of the pool '{shorten(name)}' is given as {given}, which holds several: "
            f"{abridged_list(pool.path.name for pool in pools)}. Give one of these files."
        )
    return replace(pools[0], name=name)


def _distinct_paths(pools: Iterable[StoredPool]) -> set[Path]:
    """The real paths of these results, of which none may come twice."""
    paths = set()
    for pool in pools:
        if pool.path.resolve() in paths:
            raise InputError(f"The result {pool.path} is given twice. Give each result once.")
        paths.add(pool.path.resolve())
    return paths


def _with_sheet_values(
    pool: StoredPool, rows: PoolRows, folder: Path, outdir: Path, stained_pools: dict[str, str]
) -> StoredPool:
    """Add what a pool's `rows` say, whose paths start at `folder`, to what its own sheet said."""
    stained = rows.value(STAINED_POOL, stained_pool_key)
    of_samples = {
        stained_pool_key(value): value
        for sample in pool.summary["samples"]
        for header, value in sample["metadata"].items()
        if is_stained_pool(header) and value not in NO_VALUE
    }
    if not stained and len(of_samples) == 1:
        (stained,) = of_samples.values()
    elif not stained and of_samples and len(pool.summary["wells"]) == 1:
        raise InputError(
            f"The samples of the pool '{shorten(pool.name)}' name more than one {STAINED_POOL}: "
            f"{abridged_list(sorted(of_samples.values()))}. Correct its sheet and run again, or give one in "
            "--pools."
        )
    from_outdir = Path(os.path.relpath(pool.path.parent.resolve(), outdir.resolve())).as_posix()
    rna, counts = rows.value("rna", Path), next(iter(rows.values("counts")), None)
    return replace(
        pool,
        published=rows.value("published") or from_outdir,
        stained_pool=stained and stained_pools.setdefault(stained_pool_key(stained), stained),
        rna=folder / rna if rna else None,
        counts=folder / counts if counts else None,
        listed_samples=rows.samples(),
    )
