"""A project's sheet as the pipeline needs it: each pool's files, options and own table of samples.

Its paths stay as typed: only Nextflow knows where they start, and how to reach a bucket.
"""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.sheets.samples import (
    FILE_COLUMNS,
    PIPELINE_COLUMNS,
    POOLED,
    STAINED_POOL,
    TAG_HEADERS,
    PoolRows,
    SampleSheet,
    read_pools,
    stained_pool_key,
)
from scdemultiplex.inputs.tables.columns import as_decimal

COLUMNS = ("pool", "sample", "tags", "well", *PIPELINE_COLUMNS, STAINED_POOL)
_MOST_PROBLEMS = 20  # Nextflow's log shows the last 30 lines of a task
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_GENETIC_FILE = re.compile(r".+\.(bam|cram|vcf|bcf)(\.b?gz)?", re.IGNORECASE)
_MISSPELT = 0.85  # difflib's ratio: 'cutofs' and 'count' reach it, and metadata such as 'stage' does not


@dataclass(frozen=True)
class TypedPath:
    path: str
    row: int


@dataclass(frozen=True)
class SheetPool:
    name: str
    files: dict[str, list[TypedPath]]  # by column, with each spelling that the pool's rows have
    tags: str | None  # for `--tags`
    wells: str | None  # for `--wells`
    min_probability: float | None
    stained_pool: str | None
    samples_table: str | None  # the pool's own rows as CSV, for `--samples`


@dataclass(frozen=True)
class PoolSheet:
    pools: list[SheetPool]
    warnings: list[str]


def read_pool_sheet(path: Path) -> PoolSheet:
    """Every pool is checked, and the error names the first wrong row of each."""
    all_rows = read_pools(path)
    if not all_rows[0].pool or not all_rows[0].header("counts"):
        raise all_rows[0].missing("pool,counts")
    pools = []
    problems: dict[str, None] = {}  # these two are ordered sets
    unused: dict[str, None] = {}
    for rows in all_rows:
        try:
            metadata = _metadata_columns(rows)
            pools.append(_pool(rows))
        except InputError as problem:
            problems[str(problem)] = None  # a wrong header is the same problem in every pool
            continue
        if not pools[-1].samples_table:
            unused |= dict.fromkeys(filter(rows.values, metadata))
    if problems:
        rest = [f"And {len(problems) - _MOST_PROBLEMS:,} more."] if len(problems) > _MOST_PROBLEMS else []
        raise InputError("\n  ".join(["The sheet cannot be used:", *list(problems)[:_MOST_PROBLEMS], *rest]))
    warning = (
        "These columns of the sheet are metadata of samples, and are not used in rows that have no 'sample'"
    )
    return PoolSheet(pools, [f"{warning}: {abridged_list(unused)}."] if unused else [])


def _metadata_columns(rows: PoolRows) -> list[str]:
    """The columns that the pipeline does not know. One that looks as if it should be read is refused."""
    known = {rows.sample_header, *map(rows.header, (*TAG_HEADERS, *COLUMNS))}
    metadata = [header for header in rows.sample_columns() if header not in known]
    absent = {loose(column): column for column in COLUMNS if not rows.header(column)}
    for header in metadata:
        where = f"{rows.name}: the column '{shorten(header)}'"
        if loose(header) == "vcf" or any(map(_GENETIC_FILE.fullmatch, rows.values(header))):
            raise InputError(
                f"{where} would not be read. Name it 'bam' if it holds the reads, 'variants' for a VCF of "
                "the sites to count, or 'known_donors' for a VCF of the donors' genotypes."
            )
        if near := difflib.get_close_matches(loose(header), absent, 1, _MISSPELT):
            raise InputError(
                f"{where} is unknown. Name it '{absent[near[0]]}' if you meant that, or something less alike."
            )
    return metadata


def _pool(rows: PoolRows) -> SheetPool:
    files = {
        column: [TypedPath(*pair) for pair in paths.items()]
        for column in FILE_COLUMNS
        if (paths := rows.values(column))
    }
    sheet, stained_pool = rows.samples(), rows.value(STAINED_POOL, stained_pool_key)
    probability = rows.value("min_probability", as_decimal)
    tags = None if sheet else rows.value(rows.filled_header(*TAG_HEADERS))
    names = [rows.pool, stained_pool, tags, *(row.sample + row.tags for row in (sheet.rows if sheet else ()))]
    fault = _fault(rows, files, sheet)
    if _CONTROL_CHARACTER.search("".join(filter(None, names))):
        fault = "a name holds a line break, a tab or another control character."
    if probability and not 0 <= as_decimal(probability) <= 1:
        fault = f"min_probability '{shorten(probability)}' is not a number from 0 to 1."
    if fault:
        raise rows.problem(rows.rows.index[0], fault)
    # Only this pool's rows, so that a change to another pool does not make -resume run it again.
    own = rows.rows.loc[list(rows.sample_rows()), rows.sample_columns()]
    if stained_pool:
        own[rows.header(STAINED_POOL)] = stained_pool
    return SheetPool(
        rows.pool,
        files,
        tags,
        rows.value("wells"),
        None if probability is None else as_decimal(probability),
        stained_pool,
        own.to_csv(index=False, lineterminator="\n") if sheet else None,
    )


def _fault(rows: PoolRows, files: Collection[str], sheet: SampleSheet | None) -> str | None:
    """What a pool's rows lack or contradict. `files` are the columns of files that they fill."""
    if "counts" not in files:
        return "'counts' is empty."
    if "bam" in files and "genetics" in files:
        return "the pool has both 'bam', to count its alleles, and 'genetics'. Keep one."
    if not sheet:
        advice = "To give it a row for each sample, fill the columns 'sample' and 'tags'."
        return (
            f"the pool '{shorten(rows.pool)}' is in other rows too. {advice}" if len(rows.rows) > 1 else None
        )
    if "samples" in files:
        return "the pool has its samples both in this sheet and in the file under 'samples'. Keep one."
    if not sheet.tag_names and {"bam", "genetics", "variants", "known_donors"}.isdisjoint(files):
        return (
            "the sample has no tags, and the pool no genetics. Fill them in or, if that is a file of "
            "samples, name the column 'samples'."
        )
    if len(sheet.rows) == 1 and POOLED.search(sheet.rows[0].tags) and not rows.header("sample"):
        return (
            f"the column '{rows.sample_header}' would make one sample of all of a pool's tags. Name it "
            "'sample' if you meant that, or else something less alike."
        )
    return None
