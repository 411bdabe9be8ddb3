"""What `project.summary.json` holds, and the same rows as tables. The page only shows this summary."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, TypeVar

import pandas as pd

from scdemultiplex.core.findings import WORST_FIRST, Finding, Verdict
from scdemultiplex.core.result import ClassCounts, Status
from scdemultiplex.core.spreadsheets import spreadsheet_safe
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.project.stored_pool import donor_key

PROJECT_SCHEMA_VERSION = 1

# These columns of the tables stay whole numbers where a row has no value.
_COUNT_COLUMNS = (
    *("wells", "samples", "cells", "singlets", "doublets", "negatives"),
    *("total_cells", "same_sample_doublets"),
)

_Row = TypeVar("_Row")
_Key = TypeVar("_Key", bound=Hashable)

Scope = Literal["pool", "project"]  # found by the pool's own run, or from the pools together


class ProjectFinding(Finding):
    pools: list[str]
    scope: Scope


class PoolRow(TypedDict):
    """One pool. If it gave no result, every key after `has_result` is None."""

    name: str
    verdict: Verdict  # with what the comparison of pools found
    findings: list[str]  # codes
    has_result: bool
    stained_pool: str | None
    wells: int | None
    samples: int | None  # that are declared or have cells
    cells: int | None
    singlets: int | None
    doublets: int | None
    negatives: int | None
    doublet_rate: float | None
    doublet_rate_with_same_sample: float | None
    method: str | None
    version: str | None
    report: str | None  # relative to the project's page


class SampleRow(TypedDict):
    """One sample in one pool."""

    pool: str
    name: str
    id: str  # its result's prefix and its list's name, such as day1__donor_A
    tags: list[str]
    cells: int
    status: Status
    purity: float | None  # None for an empty list, and for one that the model does not explain
    barcodes: str  # its list, relative to the project's page
    verdict: Verdict
    findings: list[str]
    declared: bool  # named by a samples table or a known donor; only these are summed and compared
    donor: str | None
    expected_cells: float | None
    same_sample_doublets: int | None
    doublets: int | None  # all the doublets that are expected to remain in the list
    rna_sex: str | None  # None if the RNA was not read
    metadata: dict[str, str]


class Total(TypedDict):
    """A declared sample, or a donor, over all pools."""

    name: str
    donor: str | None  # a name that the sheets give to several donors has a total for each
    verdict: Verdict  # the worst of its lists
    cells: int
    # Each of these three is None if one of the lists lacks the figure.
    purity: float | None  # of the lists together
    doublets: int | None
    expected_cells: float | None
    pools: list[str]
    samples: list[str]


class TagRow(TypedDict):
    """One tag in one well of a pool that uses it."""

    name: str
    pool: str
    well: int
    status: Status
    positive_cells: int
    signal: float | None
    background: float | None
    signal_over_background: float | None


class MatrixFile(TypedDict):
    file: str  # relative to the project's page
    sample: str | None  # None if it holds them all
    donor: str | None  # of that sample, if the sheets give one
    cells: int


class ProjectSummary(TypedDict):
    schema_version: int
    version: str
    verdict: Verdict
    findings: list[ProjectFinding]  # worst first; the pools' own too
    warnings: list[str]  # the text of every finding above a note
    cells: int
    classes: ClassCounts
    pools: list[PoolRow]
    samples: list[SampleRow]
    sample_totals: list[Total]
    donor_totals: list[Total]
    tags: list[TagRow]
    checks: "Checks"
    matrices: list[MatrixFile]


class Checks(TypedDict):
    """How far the search for mislabelling could go."""

    stained_pools: list[str]  # that have several captures
    genotyped_pools: list[str]
    confirmed_samples: list[str]  # whose genotype is the same across pools, and that of no other in them
    sexed_pools: list[str]  # whose RNA gave the sex of a named sample


def grouped(rows: Iterable[_Row], key: Callable[[_Row], _Key | None]) -> dict[_Key, list[_Row]]:
    """The rows by their key, in the order that they came. A row whose key is None or empty is left out."""
    groups: dict[_Key, list[_Row]] = {}
    for row in rows:
        if value := key(row):
            groups.setdefault(value, []).append(row)
    return groups


def distinct(names: Iterable[str]) -> list[str]:
    """Each name once, in the order that they came."""
    return list(dict.fromkeys(names))


def pools_of_tag(uses: Sequence[TagRow]) -> tuple[list[str], list[str]]:
    """From one tag's rows: the pools that use it, and those in which it is weak or absent."""
    return distinct(row["pool"] for row in uses), distinct(
        row["pool"] for row in uses if row["status"] != "good"
    )


def worst_first(findings: Iterable[ProjectFinding]) -> list[ProjectFinding]:
    return sorted(findings, key=lambda finding: WORST_FIRST.index(finding["severity"]))


def sample_identity(row: SampleRow | Total) -> tuple[str, str]:
    """Lists of different pools are one sample if they have the same name and the same donor.

    The name is not enough, because each batch of a study may call its samples `control` and `treated`.
    """
    return row["name"], donor_key(row["donor"])


def lists_by_sample(rows: Iterable[SampleRow]) -> dict[tuple[str, str], list[SampleRow]]:
    """Only named samples: a tag's name, or a donor's number, stands for someone else in the next pool."""
    return grouped(rows, lambda row: sample_identity(row) if row["declared"] else None)


def in_pools(pools: Iterable[str], finding: Finding, scope: Scope = "project") -> ProjectFinding:
    """The finding, with the names of the pools that it is about."""
    return {**finding, "pools": distinct(pools), "scope": scope}


def with_pools(finding: ProjectFinding) -> ProjectFinding:
    """The finding, worded to stand alone: a pool's own message does not say which pool it is about."""
    if finding["scope"] == "project":
        return finding
    return {**finding, "message": f"{join_with_and(finding['pools'], 4)}: {finding['message']}"}


def pools_table(summary: ProjectSummary) -> pd.DataFrame:
    rows = [{**row, "messages": _messages(summary, row["name"])} for row in summary["pools"]]
    return _table(rows, [*PoolRow.__annotations__, "messages"], "pool")


def samples_table(summary: ProjectSummary) -> pd.DataFrame:
    """A row for each list, with its sample's total over all pools, and then the sheet's own columns."""
    totals = {sample_identity(total): total for total in summary["sample_totals"]}
    rows = []
    for row in summary["samples"]:
        added: dict[str, Any] = {"messages": _messages(summary, row["pool"], row["name"])}
        if row["declared"]:
            total = totals[sample_identity(row)]
            added |= {"total_cells": total["cells"], "total_verdict": total["verdict"]}
        rows.append({**row, **added})
    columns = [key for key in SampleRow.__annotations__ if key != "metadata"]
    table = _table(rows, [*columns, "total_cells", "total_verdict", "messages"], "sample")
    metadata = pd.DataFrame([row["metadata"] for row in summary["samples"]], dtype=object)
    for key in metadata:
        header = key
        while header in table:
            header = f"sheet_{header}"
        table[header] = metadata[key]
    # This column is newer than the others, and comes last so that they keep their positions.
    table["doublets"] = table.pop("doublets")
    return table


def tags_table(summary: ProjectSummary) -> pd.DataFrame:
    return _table(summary["tags"], list(TagRow.__annotations__), "tag")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which a spreadsheet finds no formula."""

    def as_text(value: object) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return f"{value:.15g}" if isinstance(value, float) else spreadsheet_safe(str(value))

    texts = table.astype(object).map(as_text, na_action="ignore").rename(columns=spreadsheet_safe)
    texts.to_csv(path, index=False, lineterminator="\n", encoding="utf-8")


def _table(rows: Sequence[Mapping[str, Any]], columns: list[str], name_header: str) -> pd.DataFrame:
    """The rows with each list of texts joined by semicolons, and with the key `name` as `name_header`."""
    flat_rows = [
        {key: ";".join(value) if isinstance(value, list) else value for key, value in row.items()}
        for row in rows
    ]
    table = pd.DataFrame(flat_rows, columns=columns).rename(columns={"name": name_header})
    return table.astype({key: "Int64" for key in _COUNT_COLUMNS if key in table})


def _messages(summary: ProjectSummary, pool: str, sample: str | None = None) -> str:
    """What is wrong with a pool, or with one sample in it."""
    return " ".join(
        finding["message"]
        for finding in summary["findings"]
        if finding["severity"] != "note"
        and pool in finding["pools"]
        and sample in (None, *finding["samples"])
    )
