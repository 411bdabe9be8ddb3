"""Find a project's results, and name the pool of each."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.progress import advance
from scdemultiplex.core.records import NOTICE_SUFFIX, SUMMARY_SUFFIX, check_whole
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.project.pools_table import (
    STAINED_POOL,
    ListedPool,
    is_given,
    is_stained_pool,
    stained_pool_key,
)
from scdemultiplex.project.stored_pool import StoredPool, read_pool

SEARCH_DEPTH = 2  # levels of folders below one that is given


def find_pools(
    results: Sequence[Path], listed: Sequence[ListedPool], outdir: Path
) -> dict[str, StoredPool | None]:
    """Each pool by name, with None if it gave no result: first the listed ones, then the others by name."""
    named = {row.name: _only_result(row.name, row.result) for row in listed if row.result}
    claimed = _by_place(named.values())
    found = [pool for given in results for pool in _results_in(given) if _place(pool) not in claimed]
    _by_place(found)
    by_name: dict[str, StoredPool] = {}
    for pool in sorted(found, key=lambda pool: natural_order(pool.name)):
        if (other := named.get(pool.name) or by_name.setdefault(pool.name, pool)) is not pool:
            raise InputError(
                f"Two results have the name '{shorten(pool.name)}': {other.path} and {pool.path}. Run each "
                "pool with a --prefix of its own, or name them in a table of pool,result for --pools."
            )
    pools: dict[str, StoredPool | None] = {}
    named |= {row.name: by_name.pop(row.name) for row in listed if row.name in by_name}
    for row in listed:
        # Its results may have other prefixes, and still have been run with this pool's rows of the sheet.
        others = [name for name, pool in by_name.items() if loose(row.name) in _spellings(pool)]
        matched = [named[row.name]] if row.name in named else [by_name.pop(name) for name in others]
        pools |= {pool.name: _described(pool, row, outdir) for pool in matched}
        if not matched:
            pools[row.name] = None
    pools |= {name: _described(pool, ListedPool(name), outdir) for name, pool in by_name.items()}
    first_spellings: dict[str, str] = {}
    for name, each in pools.items():
        if each and (stained := each.stained_pool):
            pools[name] = replace(
                each, stained_pool=first_spellings.setdefault(stained_pool_key(stained), stained)
            )
    return pools


def natural_order(name: str) -> tuple[list[str], str]:
    """A key that puts pool2 before pool10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [part.rjust(20, "0") if at % 2 else part for at, part in enumerate(parts)], name


def _spellings(pool: StoredPool) -> set[str]:
    return {loose(pool.name), loose(str(pool.summary["input"].get("pool", "")))} - {""}


def _results_in(given: Path) -> list[StoredPool]:
    if not given.exists():
        check_whole(given)
        raise InputError(f"{given} does not exist. Give the folders that `run` wrote to.")
    paths = _search(given, SEARCH_DEPTH) if given.is_dir() else [given] * given.name.endswith(SUMMARY_SUFFIX)
    pools = []
    for done, path in enumerate(paths):
        advance("Reading the results", done / len(paths))
        if pool := read_pool(path):
            pools.append(pool)
    if not pools:
        raise InputError(
            f"{given} holds no result of a pool. Give a folder that `run` wrote to, or the "
            f"NAME{SUMMARY_SUFFIX} in it."
        )
    return pools


def _search(folder: Path, depth: int) -> list[Path]:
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


def _place(pool: StoredPool) -> Path:
    return pool.path.resolve()


def _by_place(pools: Iterable[StoredPool]) -> dict[Path, StoredPool]:
    places: dict[Path, StoredPool] = {}
    for pool in pools:
        if places.setdefault(_place(pool), pool) is not pool:
            raise InputError(f"The result {pool.path} is given twice. Give each result once.")
    return places


def _described(pool: StoredPool, row: ListedPool, outdir: Path) -> StoredPool:
    stained = {
        stained_pool_key(value): value
        for sample in pool.summary["samples"]
        for key, value in sample["metadata"].items()
        if is_stained_pool(key) and is_given(value)
    }
    if len(stained) > 1 and not row.stained_pool and len(pool.summary["wells"]) == 1:
        raise InputError(
            f"The samples of the pool '{shorten(pool.name)}' name more than one {STAINED_POOL}: "
            f"{abridged_list(sorted(stained.values()))}. Correct its sheet and run again, or give one in --pools."
        )
    here = Path(os.path.relpath(pool.path.parent.resolve(), outdir.resolve())).as_posix()
    return replace(
        pool,
        published=row.published or here,
        stained_pool=row.stained_pool or (stained.popitem()[1] if len(stained) == 1 else None),
        rna=row.rna,
        counts=row.counts,
    )
