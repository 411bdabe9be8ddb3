"""What `project.summary.json` holds. The page and the tables only show it."""

from collections.abc import Callable, Iterable
from typing import Literal, TypedDict, TypeVar

from scdemultiplex.core.findings import Finding, Verdict
from scdemultiplex.core.result import ClassCounts, Status
from scdemultiplex.core.wording import join_with_and

PROJECT_SCHEMA_VERSION = 1

_Row = TypeVar("_Row")


Scope = Literal["pool", "project"]  # found by the pool's own run, or from the pools together


class ProjectFinding(Finding):
    pools: list[str]
    scope: Scope


class PoolRow(TypedDict):
    """All that is counted is None for a pool that gave no result."""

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
    declared: bool  # named in a samples table; only these are summed and compared across pools
    donor: str | None
    expected_cells: float | None
    same_sample_doublets: int | None
    rna_sex: str | None  # None if the RNA was not read
    metadata: dict[str, str]


class Total(TypedDict):
    """A declared sample, or a donor, over all pools."""

    name: str
    verdict: Verdict  # the worst of its parts
    cells: int
    expected_cells: float | None  # None unless every part has a number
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


def grouped(rows: Iterable[_Row], key: Callable[[_Row], str | None]) -> dict[str, list[_Row]]:
    """The rows by their key, less those that have none."""
    groups: dict[str, list[_Row]] = {}
    for row in rows:
        if name := key(row):
            groups.setdefault(name, []).append(row)
    return groups


def in_pools(pools: Iterable[str], found: Finding, scope: Scope = "project") -> ProjectFinding:
    return {**found, "pools": list(dict.fromkeys(pools)), "scope": scope}


def with_pools(found: ProjectFinding) -> ProjectFinding:
    """For a line that stands alone. A pool's own message does not say which pool it is about."""
    if found["scope"] == "project":
        return found
    return {**found, "message": f"{join_with_and(found['pools'], 4)}: {found['message']}"}
