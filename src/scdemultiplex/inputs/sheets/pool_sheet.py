"""A project's sheet, with a row for each sample or for each pool, as the pipeline needs it.

Its paths stay as typed: only Nextflow knows where they start, and how to reach a bucket.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.limits import MAX_SHEET_ROWS
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.sheets import pool_columns
from scdemultiplex.inputs.sheets.pool_columns import FILE_COLUMNS, POOL_COLUMNS, SPELLINGS
from scdemultiplex.inputs.sheets.samples import read_samples
from scdemultiplex.inputs.tables import side_tables
from scdemultiplex.inputs.tables.layout import TOTALS
from scdemultiplex.inputs.tables.numbers import as_decimal

_MOST_PROBLEMS = 20  # Nextflow's log shows the last 30 lines of a task
_NAMES = ("pool", "sample", "tags", "stained_pool")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class TypedPath:
    path: str
    row: int


@dataclass(frozen=True)
class SheetPool:
    name: str
    files: dict[str, list[TypedPath]]  # by column, with each spelling that the pool's rows have
    tags: str | None  # for `--tags`
    min_probability: float | None
    stained_pool: str | None
    samples_table: str | None  # the pool's own rows as CSV, for `--samples`


@dataclass(frozen=True)
class PoolSheet:
    pools: list[SheetPool]
    warnings: list[str]


@dataclass(frozen=True)
class _Row:
    number: int
    values: dict[str, str]  # of the known columns that are filled


def read_pool_sheet(path: Path) -> PoolSheet:
    """Every row is checked, and the error names all that are wrong."""
    table = side_tables.read_numbered_table(path, list(chain(*SPELLINGS.values())), MAX_SHEET_ROWS)
    known = pool_columns.find_columns(table)
    if "pool" not in known or "counts" not in known:
        raise side_tables.missing_columns(path.name, table, "pool,counts")
    rows = list(_rows(table, known))
    by_pool: dict[str, list[_Row]] = {}
    for row in rows:
        if "pool" in row.values:
            by_pool.setdefault(row.values["pool"], []).append(row)

    problems = pool_columns.header_problems(table, known)
    problems += _ambiguities(by_pool, known)
    problems += [f"row {row.number}: {problem}" for row in rows for problem in _row_problems(row.values)]
    problems += [f"row {row.number}: {why}" for own in by_pool.values() for row, why in _pool_problems(own)]
    _refuse(path, problems if rows else ["it lists no pool"])

    of_pools = [header for column, header in known.items() if column in ("pool", *POOL_COLUMNS)]
    of_samples = table.loc[:, ~table.columns.isin(["", *of_pools])]
    samples = {name: _samples_table(own, of_samples) for name, own in by_pool.items()}
    _refuse(path, [problem for own in samples.values() if len(own) and (problem := _samples_problem(own))])
    pools = [_pool(name, own, samples[name]) for name, own in by_pool.items()]
    return PoolSheet(pools, _unused_metadata(rows, of_samples.drop(columns=known.values(), errors="ignore")))


def _refuse(path: Path, problems: list[str]) -> None:
    if problems:
        rest = [f"and {len(problems) - _MOST_PROBLEMS:,} more"] if problems[_MOST_PROBLEMS:] else []
        lines = [f"\n  {problem.rstrip('.')}." for problem in problems[:_MOST_PROBLEMS] + rest]
        raise InputError(f"The sheet {path.name} cannot be used:{''.join(lines)}")


def _rows(table: pd.DataFrame, known: dict[str, str]) -> Iterator[_Row]:
    """All but the notes, totals and repeated headers."""
    headers = list(table.columns)
    # Pools of one sheet may have their tags under different headers, such as cmo_ids and hashtag_ids.
    tag_headers = list(filter(None, (side_tables.find_column(table, header) for header in SPELLINGS["tags"])))
    for number, cells in zip(table.index, table.to_numpy().tolist(), strict=True):
        first, *rest = [cell for cell in cells if cell]
        is_note = first.startswith(("#", "```")) and not rest
        is_total = first in TOTALS and all(re.fullmatch(r"[\d., ]+", cell) for cell in rest)
        if is_note or is_total or cells == headers:
            continue
        typed = {column: cells[headers.index(header)] for column, header in known.items()}
        typed["tags"] = next(filter(None, (cells[headers.index(header)] for header in tag_headers)), "")
        # R writes NA for an empty cell, but it can be the name of a pool, or of a sample that has tags.
        names = ("pool",) if typed["tags"] in ("", "NA") else ("pool", "sample")
        values = {key: text for key, text in typed.items() if text and (text != "NA" or key in names)}
        yield _Row(number, values)


def _ambiguities(by_pool: dict[str, list[_Row]], known: dict[str, str]) -> Iterator[str]:
    """Where either reading would give lists, and one of them the wrong ones."""
    sampled = {name: rows for name, rows in by_pool.items() if _having(rows, "sample")}
    if sampled and loose(known["sample"]) != "sample" and all(len(rows) == 1 for rows in sampled.values()):
        yield (
            f"header: the column '{known['sample']}' would make one sample of all of a pool's tags. "
            "Name it 'sample' if you meant that, or else something less alike"
        )
    spellings: dict[str, str] = {}
    for name, rows in sampled.items():
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            yield f"row {rows[0].number}: the pool '{shorten(first)}' is spelled '{shorten(name)}' here"


def _row_problems(values: dict[str, str]) -> Iterator[str]:
    if "pool" not in values:
        yield "'pool' is empty"
    if any(_CONTROL_CHARACTER.search(values.get(column, "")) for column in _NAMES):
        yield "a name holds a line break, a tab or another control character"
    if "sample" in values and "tags" not in values:
        yield (
            f"the sample '{shorten(values['sample'])}' has no tags. "
            "Fill them in or, if that is a file of samples, name the column 'samples'"
        )
    if not 0 <= as_decimal(typed := values.get("min_probability", "0")) <= 1:
        yield f"min_probability '{shorten(typed)}' is not a number from 0 to 1"


def _pool_problems(rows: list[_Row]) -> Iterator[tuple[_Row, str]]:
    """What the rows of one pool lack or contradict, each with the row to mend."""
    first = rows[0]
    if not _having(rows, "counts"):
        yield first, "'counts' is empty"
    if (bam := _having(rows, "bam")) and _having(rows, "genetics"):
        yield bam[0], "the pool has both 'bam', to count its alleles, and 'genetics'. Keep one"
    if (vdj := _having(rows, "vdj")) and not _having(rows, "rna"):
        yield vdj[0], "'vdj' is split together with the pool's matrix. Name that in the column 'rna'"
    if not _having(rows, "sample"):
        advice = "To give it a row for each sample, fill the columns 'sample' and 'tags'"
        for row in rows[1:]:
            yield row, f"the pool '{shorten(row.values['pool'])}' is in row {first.number} too. {advice}"
        return
    for row in _having(rows, "tags"):
        if "sample" not in row.values:
            yield row, "'sample' is empty"
    if files := _having(rows, "samples"):
        yield (
            files[0],
            "the pool has its samples both in this sheet and in the file under 'samples'. Keep one",
        )
    for column, meaning in (("stained_pool", str), ("min_probability", lambda text: str(as_decimal(text)))):
        filled = _having(rows, column)
        for row in filled[1:]:
            if meaning(row.values[column]) != meaning(filled[0].values[column]):
                yield row, f"{column} differs from row {filled[0].number}, which is of the same pool"


def _having(rows: list[_Row], column: str) -> list[_Row]:
    return [row for row in rows if column in row.values]


def _value(rows: list[_Row], column: str) -> str | None:
    return next((row.values[column] for row in _having(rows, column)), None)


def _samples_table(rows: list[_Row], of_samples: pd.DataFrame) -> pd.DataFrame:
    """Only this pool's rows, so that a change to another pool does not make -resume run it again."""
    own = of_samples.loc[[row.number for row in _having(rows, "sample")]]
    stained_pool = _value(rows, "stained_pool")
    return own.assign(stained_pool=stained_pool) if stained_pool else own


def _samples_problem(samples: pd.DataFrame) -> str | None:
    """What `run` would refuse in a pool's rows before it sees the counts, and the row that causes it."""
    if not _refusal(samples):
        return None
    at = bisect_left(range(len(samples)), True, key=lambda last: bool(_refusal(samples.iloc[: last + 1])))
    return f"row {samples.index[at]}: {_refusal(samples.iloc[: at + 1])}"


def _refusal(samples: pd.DataFrame) -> str | None:
    try:
        read_samples(samples)
    except InputError as error:
        return str(error)
    return None


def _pool(name: str, rows: list[_Row], samples: pd.DataFrame) -> SheetPool:
    files = {}
    for column in FILE_COLUMNS:
        first_rows = {row.values[column]: row.number for row in reversed(_having(rows, column))}
        if first_rows:
            files[column] = sorted((TypedPath(*pair) for pair in first_rows.items()), key=lambda p: p.row)
    probability = _value(rows, "min_probability")
    return SheetPool(
        name,
        files,
        tags=None if len(samples) else _value(rows, "tags"),
        min_probability=None if probability is None else as_decimal(probability),
        stained_pool=_value(rows, "stained_pool"),
        samples_table=samples.to_csv(index=False, lineterminator="\n") if len(samples) else None,
    )


def _unused_metadata(rows: list[_Row], metadata: pd.DataFrame) -> list[str]:
    without_sample = metadata.loc[[row.number for row in rows if "sample" not in row.values]]
    unused = metadata.columns[(~without_sample.isin(["", "NA"])).any().to_numpy(bool)]
    advice = (
        "These columns of the sheet are metadata of samples, and are not used in rows that have no 'sample'"
    )
    return [f"{advice}: {abridged_list(unused)}."] if len(unused) else []
