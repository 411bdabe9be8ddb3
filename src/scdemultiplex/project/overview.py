"""Build the project's summary from the pools' summaries, and from what comparing the pools found."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Final, TypeVar, cast

from scdemultiplex import __version__
from scdemultiplex.core.findings import Verdict, finding, finding_text, verdict_of
from scdemultiplex.core.result import ClassCounts
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.inputs.name_matching import natural_order
from scdemultiplex.outputs.file_names import file_stems
from scdemultiplex.project.stored_pool import StoredPool, donor_key
from scdemultiplex.project.summary import (
    PROJECT_SCHEMA_VERSION,
    Checks,
    MatrixFile,
    PoolRow,
    ProjectFinding,
    ProjectSummary,
    SampleRow,
    TagRow,
    Total,
    distinct,
    grouped,
    in_pools,
    lists_by_sample,
    pools_of_tag,
    with_pools,
    worst_first,
)

_Number = TypeVar("_Number", int, float)

_CLASSES: Final = ("singlets", "doublets", "negatives")
_BEST_FIRST: tuple[Verdict, ...] = ("pass", "warn", "fail")
# A tag's reagent is blamed if the tag is poor in at least this share of the pools that use it,
OFTEN_POOR = 0.2
# and if that share is this many times as high as for the other tags of those pools.
TIMES_THE_OTHERS = 3


def summarise_project(
    pools: Mapping[str, StoredPool | None],
    comparison_findings: Sequence[ProjectFinding],
    checks: Checks,
    matrices: list[MatrixFile],
) -> ProjectSummary:
    """`pools` has None for a pool that should have a result, and has none."""
    stored = [pool for pool in pools.values() if pool]
    tags = [row for pool in stored for row in _tag_rows(pool)]
    own_findings = [
        in_pools([pool.name], each, "pool") for pool in stored for each in pool.summary["findings"]
    ]
    findings = worst_first(
        [*_about_missing_results(pools), *comparison_findings, *_about_reagents(stored, tags), *own_findings]
    )
    findings_of = {name: [each for each in findings if name in each["pools"]] for name in pools}

    # A list's id starts with its result's prefix. Where results share a prefix, the pools' names serve.
    id_stems = {pool.name: pool.prefix for pool in stored}
    if len(set(id_stems.values())) < len(id_stems):
        id_stems = file_stems(id_stems)
    samples = [
        row for pool in stored for row in _sample_rows(pool, id_stems[pool.name], findings_of[pool.name])
    ]
    by_donor = grouped(samples, lambda row: donor_key(row["donor"]))
    pool_rows = [_pool_row(name, pool, findings_of[name]) for name, pool in pools.items()]
    classes = {key: sum(row[key] or 0 for row in pool_rows) for key in _CLASSES}
    return ProjectSummary(
        schema_version=PROJECT_SCHEMA_VERSION,
        version=__version__,
        verdict=verdict_of(findings),
        findings=findings,
        warnings=[finding_text(with_pools(each)) for each in findings if each["severity"] != "note"],
        cells=sum(classes.values()),
        classes=cast(ClassCounts, classes),
        pools=pool_rows,
        samples=samples,
        sample_totals=_totals((name, lists) for (name, _), lists in lists_by_sample(samples).items()),
        donor_totals=_totals(by_donor.items()),
        tags=tags,
        checks=checks,
        matrices=matrices,
    )


def _published(pool: StoredPool, file: str) -> str:
    """The path from the project's page to one of a pool's files."""
    return file if pool.published == "." else posixpath.join(pool.published, file)


def _pool_row(name: str, pool: StoredPool | None, findings: list[ProjectFinding]) -> PoolRow:
    row: PoolRow = cast(PoolRow, dict.fromkeys(PoolRow.__annotations__)) | {
        "name": name,
        "verdict": verdict_of(findings),
        "findings": distinct(each["code"] for each in findings),
        "has_result": pool is not None,
    }
    if pool is None:
        return row
    summary, report = pool.summary, pool.beside(".report.html")
    return {
        **row,
        "stained_pool": pool.stained_pool,
        "wells": len(summary["wells"]),
        "samples": sum(bool(sample["declared"] or sample["cells"]) for sample in summary["samples"]),
        "cells": summary["cells"],
        **summary["classes"],
        "doublet_rate": summary["doublet_rate"]["called"],
        "doublet_rate_with_same_sample": summary["doublet_rate"]["with_same_sample"],
        "method": summary["parameters"]["method"],
        "version": summary["version"],
        "report": _published(pool, report.name) if report.is_file() else None,
    }


def _sample_rows(pool: StoredPool, id_stem: str, pool_findings: list[ProjectFinding]) -> Iterator[SampleRow]:
    for sample in pool.summary["samples"]:
        findings = [each for each in pool_findings if sample["name"] in each["samples"]]
        yield SampleRow(
            pool=pool.name,
            name=sample["name"],
            id=f"{id_stem}__{posixpath.basename(sample['file']).removesuffix('.txt')}",
            tags=sample["tags"],
            cells=sample["cells"],
            status=sample["status"],
            purity=sample["purity"],
            barcodes=_published(pool, sample["file"]),
            verdict=verdict_of(findings),
            findings=distinct(each["code"] for each in findings),
            declared=sample["declared"],
            donor=sample["donor"],
            expected_cells=sample["expected_cells"],
            same_sample_doublets=sample["same_sample_doublets"],
            doublets=sample["doublets"],
            rna_sex=pool.sexes.get(sample["name"]),
            metadata=sample["metadata"],
        )


def _totals(groups: Iterable[tuple[str, list[SampleRow]]]) -> list[Total]:
    """A total for each name and its lists, which are all of one donor."""
    totals = []
    for name, lists in groups:
        filled = [row for row in lists if row["cells"]]  # an empty list has no purity, and needs none
        cells = sum(row["cells"] for row in filled)
        # The purity of the lists together is that of each, weighted by its cells. None stays None.
        pure_cells = _sum_if_all_known([row["purity"] and row["purity"] * row["cells"] for row in filled])
        totals.append(
            Total(
                name=name,
                donor=donor_key(lists[0]["donor"]) or None,
                verdict=max((row["verdict"] for row in lists), key=_BEST_FIRST.index),
                cells=cells,
                purity=pure_cells and round(pure_cells / cells, 4),
                doublets=_sum_if_all_known([row["doublets"] for row in filled]),
                expected_cells=_sum_if_all_known([row["expected_cells"] for row in lists]),
                pools=distinct(row["pool"] for row in lists),
                samples=distinct(row["name"] for row in lists),
            )
        )
    return sorted(totals, key=lambda total: natural_order(total["name"]))


def _sum_if_all_known(values: list[_Number | None]) -> _Number | None:
    return None if not values or None in values else sum(filter(None, values))


def _tag_rows(pool: StoredPool) -> Iterator[TagRow]:
    """A row for each tag in each well that uses it.

    A panel may list tags that were not used, so a tag with no signal counts only if the sheet names it.
    """
    declared = {
        (tag, label["well"])
        for sample in pool.summary["samples"]
        if sample["declared"]
        for label in sample["labels"]
        for tag in label["tag_names"]
    }
    for tag in pool.summary["tags"]:
        for fit in tag["wells"]:
            if fit["status"] != "absent" or (tag["name"], fit["well"]) in declared:
                yield TagRow(
                    name=tag["name"],
                    pool=pool.name,
                    well=fit["well"],
                    status=fit["status"],
                    positive_cells=fit["positive_cells"],
                    signal=fit["signal"],
                    background=fit["background"],
                    signal_over_background=fit["signal_over_background"],
                )


def _about_missing_results(pools: Mapping[str, StoredPool | None]) -> Iterator[ProjectFinding]:
    if missing := [name for name, pool in pools.items() if not pool]:
        message = (
            f"There is no result for {join_with_and(missing)}, so the project's numbers lack those cells."
        )
        advice = (
            "See why the run stopped, and run it again. If it did finish, check the spelling of its name."
        )
        yield in_pools(missing, finding("no_result", "fail", message, advice))


def _about_reagents(pools: list[StoredPool], rows: list[TagRow]) -> Iterator[ProjectFinding]:
    """Warn of a tag that is poor in several stainings, in pools whose other tags are good."""
    # The captures of one stained pool were stained together, so they count as one staining.
    staining = {pool.name: (pool.stained_pool, None if pool.stained_pool else pool.name) for pool in pools}
    by_pool = grouped(rows, lambda row: row["pool"])
    for tag, uses in grouped(rows, lambda row: row["name"]).items():
        used, poor = pools_of_tag(uses)
        others_poor = [
            row["status"] != "good" for name in used for row in by_pool[name] if row["name"] != tag
        ]
        usual_share = sum(others_poor) / max(len(others_poor), 1)
        repeatedly = len({staining[name] for name in poor}) > 1
        if repeatedly and len(poor) / len(used) >= max(OFTEN_POOR, TIMES_THE_OTHERS * usual_share):
            message = (
                f"The tag {tag} is weak or has no signal in {len(poor)} of the {len(used)} pools that use "
                f"it: {join_with_and(poor, 4)}. "
                f"For the other tags of its pools, that share is {usual_share:.0%}."
            )
            advice = "If these were stained separately, suspect the reagent: titrate it or use a new vial."
            yield in_pools(poor, finding("failing_reagent", "warn", message, advice, tags=[tag]))
