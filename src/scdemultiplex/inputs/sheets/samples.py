"""The one parser of a project's sheet, for `run --samples`, `combine --pools` and the pipeline.

A sheet has a row for each sample, or for each pool, and may describe several pools. `read_pools` cuts it into
the rows of each pool. Those give the pool's own values, such as its `counts` file, and its samples.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import SampleFacts
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.cells.wells import WELL_HEADERS
from scdemultiplex.inputs.limits import MAX_SHEET_ROWS
from scdemultiplex.inputs.tables.columns import as_amount
from scdemultiplex.inputs.tables.table import NO_VALUE, Table, read_table

POOLED = re.compile(r"[|,;]")
POOL_HEADERS = ("pool", "pool_id", "pool_name")
SAMPLE_HEADERS: tuple[str, ...] = ("sample", "sample_id", "sample_name", "name", "samples")
TAG_HEADERS = ("tags", "tag", "cmo_ids", "hashtag_ids", "hashtags", "hashtag", "hto", "htos", "cmo")
# The pipeline finds each pool's files and options in these columns, in any of the pool's rows.
FILE_COLUMNS = (
    *("counts", "rna", "genetics", "cells", "cutoffs", "initial_calls", "compare", "samples"),
    *("variants", "known_donors", "bam", "vdj"),
)
PIPELINE_COLUMNS = (*FILE_COLUMNS, "min_probability", "wells")
STAINED_POOL = "stained_pool"

_SCRNASEQ_SAMPLE = "multiplexed_sample_id"  # in nf-core/scrnaseq's barcodes sheet, whose `sample` is the pool
_LANE_HEADERS = ("ocm_barcode_ids", "ocm_ids", "probe_barcode_ids")
# How `cellranger multi` is to call cells, which says nothing about a sample.
_CELL_RANGER_SETTINGS = ("force_cells", "emptydrops_minimum_umis", "global_minimum_umis", "max_mito_percent")
_ROW_NUMBERS = re.compile(r"|Unnamed: \d+")  # their header
# A donor or a number of cells that is not known. Two samples of the donor "?" are not one person.
_UNKNOWN = {*map(str.casefold, NO_VALUE), "none", "null", "unknown", "-", "?"}
_FEMALE = {"f", "female", "females", "w", "woman", "women", "xx", "♀"}
_MALE = {"m", "male", "males", "man", "men", "xy", "♂"}

# In a `cellranger multi` config. A spreadsheet may have put a byte-order mark or a quote before either.
_SECTION = re.compile(rb'(?m)^(?:\xef\xbb\xbf)?[ \t"]*\[([A-Za-z -]+)\][ \t",;]*(?:#.*)?$')
_COMMENT = re.compile(rb'(?m)^[ \t"]*#.*|(?<=[ \t,])#[ \t][^"\n]*$')  # a line, or its end; "mouse #1" is none


class SheetRow(NamedTuple):
    """One row of a sheet, as typed."""

    sample: str
    tags: str
    well: str

    @property
    def tag_names(self) -> list[str]:
        """All that may be a tag's name, as a name may itself hold a separator."""
        pooled = POOLED.split(self.tags)
        parts = [self.tags, *pooled, *"+".join(pooled).split("+")]
        return list(filter(None, map(str.strip, parts)))


@dataclass(frozen=True)
class SampleSheet:
    """The samples of one pool. Either all its rows have tags or, for a pool without any, none has."""

    name: str
    pool: str | None  # whose rows these are, if the table has pools
    rows: list[SheetRow]
    facts: dict[str, SampleFacts]

    @property
    def tag_names(self) -> list[str]:
        return [tag for row in self.rows for tag in row.tag_names]


@dataclass(frozen=True)
class PoolRows(Table):
    """The rows of one pool of a sheet."""

    pool: str = ""  # empty if the sheet names no pools
    pool_header: str | None = None
    sample_header: str | None = None

    def problem(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.name}, row {row}: {cause}")

    def values(self, *names: str | None) -> dict[str, int]:
        """A column's distinct values, each with the first row that has it."""
        first_rows: dict[str, int] = {}
        for row, value in zip(self.rows.index, self.optional(*names), strict=True):
            if value:
                first_rows.setdefault(value, row)
        return first_rows

    def value(self, column: str | None, meaning: Callable[[str], object] = str) -> str | None:
        """The pool's one value in a column, which any of its rows may give.

        Two spellings are one value if `meaning` makes the same of them, as `float` would of 0.9 and 0.90.
        """
        values = self.values(column)
        first = next(iter(values), None)
        for other, row in values.items():
            if first and other != first and meaning(other) != meaning(first):
                raise self.problem(
                    row,
                    f"the pool '{shorten(self.pool)}' has more than one {column}: "
                    f"{abridged_list([first, other])}. Keep one.",
                )
        return first

    def filled_header(self, *names: str) -> str | None:
        """The first of these columns that has a value. Pools may differ, as in cmo_ids and hashtag_ids."""
        return next((self.header(name) for name in names if self.values(name)), None)

    def sample_rows(self) -> dict[int, SheetRow]:
        """The rows that describe samples, by row number. If none names one, any tags are the whole pool's."""
        samples = self.column(self.sample_header)
        if samples is None:
            return {}
        tags = self.optional(self.filled_header(*TAG_HEADERS))
        wells = self.optional(self.filled_header(*WELL_HEADERS, *_LANE_HEADERS))
        typed = zip(self.rows.index, map(SheetRow, samples, tags, wells), strict=True)
        # R writes NA for an empty cell, but beside a tag it is a sample's name.
        rows = {number: row for number, row in typed if row.tags or row.sample not in NO_VALUE}
        if not any(row.sample for row in rows.values()):
            return {}
        for number, row in rows.items():
            if not row.sample or (not row.tags and tags.any()):
                raise self.problem(
                    number,
                    f"'{shorten(row.sample or row.tags)}' has no {'tag' if row.sample else 'sample'}. "
                    "Fill it in, or remove the row.",
                )
        return rows

    def sample_columns(self) -> list[str]:
        """The headers that describe samples: all but the pool's name and what the pipeline reads of it."""
        of_pool = (*_CELL_RANGER_SETTINGS, *(PIPELINE_COLUMNS if self.pool and self.header("counts") else ()))
        skipped = {self.pool_header, *map(self.header, of_pool)}
        return [
            header
            for header in self.rows.columns
            if header not in skipped and not _ROW_NUMBERS.fullmatch(header)
        ]

    def samples(self) -> SampleSheet | None:
        if not (rows := self.sample_rows()):
            return None
        already_read = (
            self.sample_header,
            self.filled_header(*TAG_HEADERS),
            self.filled_header(*WELL_HEADERS, *_LANE_HEADERS),
        )
        others = [header for header in self.sample_columns() if header not in already_read]
        return SampleSheet(self.name, self.pool or None, list(rows.values()), self._facts(rows, others))

    def _facts(self, rows: dict[int, SheetRow], headers: list[str]) -> dict[str, SampleFacts]:
        """What the other columns say of each sample. One of its rows may speak for all."""
        donor, sex = self.header("donor", "donor_id"), self.header("sex", "gender")
        expected = self.header("expected_cells", "expect_cells")  # the second is `cellranger multi`'s
        values_of: dict[str, dict[Any, str]] = {row.sample: {} for row in rows.values()}
        for header in headers:
            if headers.count(header) > 1:
                self.header(header)  # which refuses it
            for number, (sample, _, _) in rows.items():
                value = str(self.rows.at[number, header])
                if not value or (header in (donor, expected) and value.casefold() in _UNKNOWN):
                    continue
                if header == expected and not as_amount(value) > 0:
                    raise self.problem(
                        number,
                        f"the {header} of '{shorten(sample)}' is '{shorten(value)}'. "
                        "Give a plain number above 0, such as 1500, or leave it empty.",
                    )
                earlier = values_of[sample].setdefault(header, value)
                is_same_sex = header == sex and _sex(value) and _sex(value) == _sex(earlier)  # F and female
                if earlier != value and not is_same_sex:
                    raise self.problem(
                        number,
                        f"'{shorten(sample)}' has two values of {shorten(header)}: '{shorten(earlier)}' and "
                        f"'{shorten(value)}'. That column describes the whole sample, so give it one value, "
                        "or give the rows different sample names.",
                    )
        return {
            sample: SampleFacts(
                donor=own.pop(donor, None),
                expected_cells=as_amount(own.pop(expected)) if expected in own else None,
                metadata=own,
                sex=_sex(own.get(sex, "")),
            )
            for sample, own in values_of.items()
        }


def read_pools(source: Any) -> list[PoolRows]:
    """Each pool's rows of a table, a workbook, a `cellranger multi` config or a DataFrame."""
    expected = (*POOL_HEADERS, *SAMPLE_HEADERS, _SCRNASEQ_SAMPLE, *TAG_HEADERS, *PIPELINE_COLUMNS, "result")
    table = read_table(
        source,
        expected,
        MAX_SHEET_ROWS,
        name="The samples table",
        edit=lambda text: _samples_section(text, source),
    )
    if table.rows.empty:
        raise InputError(f"{table.name} has a header, but lists no samples or pools. Give each a row.")
    pool, sample_headers = table.header(*POOL_HEADERS), SAMPLE_HEADERS
    if table.header(_SCRNASEQ_SAMPLE):
        pool, sample_headers = pool or table.header("sample"), (_SCRNASEQ_SAMPLE,)
    elif table.header("counts"):
        # In the pipeline's sheet, `samples` is a file, and without tags a `name` may be the pool's.
        sample_headers = SAMPLE_HEADERS[:-1] if table.header(*TAG_HEADERS) else ("sample",)
    sample = table.header(*sample_headers)
    pools = [
        PoolRows(table.name, rows, pool=str(name), pool_header=pool, sample_header=sample)
        for name, rows in table.rows.groupby(table.rows[pool] if pool else lambda _: "", sort=False)
    ]
    spellings: dict[str, str] = {}
    for own in pools:
        if not own.pool and len(pools) > 1:
            raise own.problem(own.rows.index[0], "there is no pool, though other rows have one. Fill it in.")
        if sample and (first := spellings.setdefault(own.pool.casefold(), own.pool)) != own.pool:
            raise own.problem(
                own.rows.index[0],
                f"the pool '{shorten(first)}' is spelled '{shorten(own.pool)}'. Spell it alike.",
            )
    return pools


def read_samples(source: Any, pool: str | None = None, default_pool: str | None = None) -> SampleSheet:
    """The samples of `pool`, else of `default_pool` or the only one. `source` may map samples to tags."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(source.items(), columns=["sample", "tags"]).explode("tags")
    pools = read_pools(source)
    rows, names = pools[0], [own.pool for own in pools]
    if rows.sample_header is None:
        raise rows.missing("sample,tags")
    if pool and not rows.pool:
        raise InputError(
            f"{rows.name} has no pool column, or an empty one, so --pool cannot choose the rows of "
            f"'{shorten(pool)}'. Its columns are: {abridged_list(filter(None, rows.rows.columns), 30)}. "
            "Head the one that names the pools 'pool', or leave out --pool."
        )
    chosen = [own for own in pools if own.pool.casefold() == (pool or default_pool or "").strip().casefold()]
    if not chosen and (pool or len(pools) > 1):
        lacking = f"has no pool '{shorten(pool)}'" if pool else "is for several pools"
        raise InputError(
            f"{rows.name} {lacking}. Choose one of these with --pool: {abridged_list(names, 30)}.",
            "--pool",
            names,
        )
    if not (sheet := (chosen or pools)[0].samples()):
        raise InputError(f"{rows.name} lists no samples for this pool. Give each a row, with its tags.")
    return sheet


def stained_pool_key(name: str) -> str:
    """One spelling of a stained pool: `Mix one` is `mix_one`, but `1.1` is not `11`, nor `CD45+` `CD45-`."""
    return " ".join(re.findall(r"\d+|[^\W_]|\+", name.casefold())) or name


def _sex(typed: str) -> Literal["female", "male"] | None:
    """None for anything else, such as `mixed`, `F|M` or a code like 1, whose meaning differs between labs."""
    words = {word.strip(" .") for word in typed.casefold().split("|")}
    return "female" if words <= _FEMALE else "male" if words <= _MALE else None


def _samples_section(text: bytes, path: Any) -> bytes:
    """Of a `cellranger multi` config, the lines under [samples] without comments. Other text stays whole."""
    # The split gives what precedes the first section, and then each heading and its body in turn.
    _, *parts = _SECTION.split(b"\n".join(text.splitlines()))
    headings, bodies = [heading.strip().lower() for heading in parts[::2]], parts[1::2]
    if {b"samples", b"libraries", b"gene-expression"}.isdisjoint(headings):
        return text
    section = (
        _COMMENT.sub(b"", bodies[headings.index(b"samples")]) if headings.count(b"samples") == 1 else b""
    )
    if not section.strip(b" \t\n,;"):
        raise InputError(
            f"{Path(path).name} is a cellranger multi config with no [samples] section, with more than one, "
            "or with one that is empty or commented out. It needs one, with the columns "
            "sample_id,hashtag_ids."
        )
    return section
