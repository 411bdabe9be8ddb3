"""`--samples`: read this pool's rows of the table."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import SampleFacts
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.cells.wells import WELL_HEADERS
from scdemultiplex.inputs.files import read_bytes
from scdemultiplex.inputs.limits import MAX_SHEET_ROWS
from scdemultiplex.inputs.sheets.multi_config import samples_section
from scdemultiplex.inputs.sheets.sample_facts import sample_facts
from scdemultiplex.inputs.tables import side_tables
from scdemultiplex.inputs.tables.layout import TOTALS, find_layout
from scdemultiplex.inputs.tables.side_tables import column_values, find_column

POOLED = re.compile(r"[|,;]")
SAMPLE_HEADERS = ("sample", "sample_id", "sample_name", "samples", "name")
_SCRNASEQ_SAMPLE = "multiplexed_sample_id"  # in nf-core/scrnaseq's barcodes sheet, whose `sample` is the pool
POOL_HEADERS = ("pool", "pool_id", "pool_name")
TAG_HEADERS = ("tags", "tag", "cmo_ids", "hashtag_ids", "hashtags", "hashtag", "hto", "htos", "cmo")
_LANE_HEADERS = ("ocm_barcode_ids", "ocm_ids", "probe_barcode_ids")
# How `cellranger multi` is to call cells, which says nothing about a sample.
_CELL_RANGER_SETTINGS = ("force_cells", "emptydrops_minimum_umis", "global_minimum_umis", "max_mito_percent")
# One sheet may serve the pipeline too, which finds each pool's `counts` and these other arguments in it.
PIPELINE_ARGUMENTS = (
    *("counts", "rna", "genetics", "cells", "cutoffs", "initial_calls", "samples", "min_probability"),
    *("variants", "known_donors", "bam", "vdj"),
)


@dataclass(frozen=True)
class SheetRow:
    """As typed."""

    sample: str
    tags: str
    well: str

    @property
    def tag_names(self) -> list[str]:
        """All that may be a tag's name, as a name may itself hold a separator."""
        pooled = [part.strip() for part in POOLED.split(self.tags)]
        return [self.tags, *pooled, *(tag.strip() for part in pooled for tag in part.split("+"))]


@dataclass(frozen=True)
class SampleSheet:
    name: str
    pool: str | None  # whose rows these are, if the table has pools
    rows: list[SheetRow]
    facts: dict[str, SampleFacts]

    @property
    def tag_names(self) -> list[str]:
        return list(dict.fromkeys(tag for row in self.rows for tag in row.tag_names))


@dataclass(frozen=True)
class _WholeTable:
    """The whole table, and the headers of its samples and pools."""

    name: str
    table: pd.DataFrame
    sample: str
    pool: str | None

    @property
    def pools(self) -> list[str]:
        return [pool for pool in dict.fromkeys(column_values(self.table, self.pool)) if pool]


def sheet_pools(samples: Any) -> list[str]:
    """The pools that a samples table names, if any."""
    return _read_whole(samples).pools


def read_samples(samples: Any, pool_name: str | None = None, prefix: str | None = None) -> SampleSheet:
    """A table, a `cellranger multi` config, a DataFrame, or a mapping of each sample to its tag or tags."""
    whole = _read_whole(samples)
    name, table = whole.name, whole.table
    if pool := _choose_pool(whole, pool_name, prefix):
        table = table[column_values(table, whole.pool) == pool]
    filled = table.loc[:, (table != "").any().to_numpy()]
    tags, well = find_column(filled, *TAG_HEADERS), find_column(filled, *WELL_HEADERS, *_LANE_HEADERS)
    side_tables.check_single(name, table, tags, well)
    typed = zip(*(column_values(table, header) for header in (whole.sample, tags, well)), strict=True)
    rows = [SheetRow(*values) for values in typed]
    if not any(row.sample or row.tags for row in rows):
        raise InputError(f"{name} lists no samples for this pool. Give each a row, with its tags.")
    for row in rows:
        if not row.sample or not row.tags:
            raise InputError(
                f"{name}: the row of '{shorten(row.sample or row.tags)}' has no "
                f"{'tag' if row.sample else 'sample'}. Fill it in, or remove the row."
            )
    for_pipeline = pool and find_column(table, "counts")
    settings = _CELL_RANGER_SETTINGS + (PIPELINE_ARGUMENTS if for_pipeline else ())
    read = [whole.sample, whole.pool, tags, well, *(find_column(table, header) for header in settings)]
    others = filled.loc[:, ~filled.columns.isin(read)]
    return SampleSheet(name, pool, rows, sample_facts([row.sample for row in rows], others, name))


def _read_whole(samples: Any) -> _WholeTable:
    name, table = _table(samples)
    sample, pool = find_column(table, *SAMPLE_HEADERS), find_column(table, *POOL_HEADERS)
    if multiplexed := find_column(table, _SCRNASEQ_SAMPLE):
        sample, pool = multiplexed, pool or sample
    tags = find_column(table, *TAG_HEADERS)
    if sample is None or tags is None:
        raise side_tables.missing_columns(name, table, "sample,tags")
    side_tables.check_single(name, table, sample, pool, tags)
    first = table.iloc[:, 0]
    remarks = (first.str.startswith("#") | first.isin(TOTALS) | table[sample].isin(TOTALS)) & (
        table[tags] == ""
    )
    if remarks.all():
        raise InputError(f"{name} lists no samples. Add a row for each, under the header sample,tags.")
    return _WholeTable(name, table[~remarks], sample, pool)


def _table(samples: Any) -> tuple[str, pd.DataFrame]:
    if isinstance(samples, str | os.PathLike):
        name, data = Path(samples).name, read_bytes(Path(samples))
        data = samples_section(data, name) or data
        expected = (*SAMPLE_HEADERS, _SCRNASEQ_SAMPLE, *TAG_HEADERS)
        return name, side_tables.text_table(find_layout(data, name, expected, MAX_SHEET_ROWS))
    if isinstance(samples, Mapping | pd.Series):
        pairs = [(k, tag) for k, v in samples.items() for tag in (v if pd.api.types.is_list_like(v) else [v])]
        samples = pd.DataFrame(pairs, columns=["sample", "tags"])
    if not isinstance(samples, pd.DataFrame):
        raise InputError(
            f"The samples are a {type(samples).__name__}. Give a path, a DataFrame or a mapping."
        )
    return "The samples table", side_tables.as_text(samples)


def _choose_pool(whole: _WholeTable, pool_name: str | None, prefix: str | None) -> str | None:
    """The pool that was asked for; else the one named as the results are; else the only one."""
    name, pools = whole.name, whole.pools
    if not pools and pool_name:
        raise InputError(
            f"{name} has no pool column, or an empty one, so --pool cannot choose the rows of "
            f"'{shorten(pool_name)}'. Its columns are: {abridged_list(filter(None, whole.table.columns), 30)}. "
            "Head the one that names the pools 'pool', or leave out --pool."
        )
    if not pools:
        return None
    if len(unplaced := whole.table[column_values(whole.table, whole.pool) == ""]):
        raise InputError(
            f"{name}: the row '{abridged_list(filter(None, unplaced.iloc[0]), 4)}' has no pool, though other rows "
            "have one. Fill it in on every row."
        )
    wanted = (pool_name or prefix or "").strip().casefold()
    found = [pool for pool in pools if pool.casefold() == wanted]
    if len(found) > 1:
        raise InputError(f"{name} spells one pool in several ways: {abridged_list(found)}. Spell it alike.")
    if found or (len(pools) == 1 and not pool_name):
        return (found or pools)[0]
    lacking = f"has no pool '{shorten(pool_name)}'" if pool_name else "is for several pools"
    raise InputError(f"{name} {lacking}. Choose one of these with --pool: {abridged_list(pools, 30)}.")
