"""Put the pools' summaries and the findings together."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from scdemultiplex import __version__
from scdemultiplex.core.findings import WORST_FIRST, Verdict, finding, finding_text, verdict_of
from scdemultiplex.core.result import ClassCounts
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.outputs.file_names import file_stems
from scdemultiplex.project.find_results import natural_order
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
    grouped,
    in_pools,
    with_pools,
)

_VERDICTS: tuple[Verdict, ...] = ("pass", "warn", "fail")
# A reagent is blamed if it is poor in this share of its pools, and so many times as often as the others.
OFTEN_POOR = 0.2
TIMES_THE_OTHERS = 3


def summarise_project(
    pools: Mapping[str, StoredPool | None],
    across: Sequence[ProjectFinding],
    checks: Checks,
    matrices: list[MatrixFile],
) -> ProjectSummary:
    """`across` has the findings that come from comparing the pools."""
    stored = [pool for pool in pools.values() if pool]
    tags = [row for pool in stored for row in _tag_rows(pool)]
    own = [in_pools([pool.name], found, "pool") for pool in stored for found in pool.summary["findings"]]
    findings = sorted(
        [*_about_lost_pools(pools), *across, *_about_reagents(stored, tags), *own],
        key=lambda found: WORST_FIRST.index(found["severity"]),
    )
    about: dict[str, list[ProjectFinding]] = {name: [] for name in pools}
    for found in findings:
        for name in found["pools"]:
            about[name].append(found)
    stems = {pool.name: pool.prefix for pool in stored}
    if len(set(stems.values())) < len(stems):
        stems = file_stems(stems)
    samples = [row for pool in stored for row in _sample_rows(pool, stems[pool.name], about[pool.name])]
    classes = [pool.summary["classes"] for pool in stored]
    return ProjectSummary(
        schema_version=PROJECT_SCHEMA_VERSION,
        version=__version__,
        verdict=verdict_of(findings),
        findings=findings,
        warnings=[finding_text(with_pools(found)) for found in findings if found["severity"] != "note"],
        cells=sum(pool.summary["cells"] for pool in stored),
        classes=ClassCounts(
            singlets=sum(each["singlets"] for each in classes),
            doublets=sum(each["doublets"] for each in classes),
            negatives=sum(each["negatives"] for each in classes),
        ),
        pools=[_pool_row(name, pool, about[name]) for name, pool in pools.items()],
        samples=samples,
        sample_totals=_totals(samples, lambda row: row["name"] if row["declared"] else None),
        donor_totals=_totals(samples, lambda row: donor_key(row["donor"])),
        tags=tags,
        checks=checks,
        matrices=matrices,
    )


def _codes(findings: Iterable[ProjectFinding]) -> list[str]:
    return list(dict.fromkeys(found["code"] for found in findings))


def _published(pool: StoredPool, file: str) -> str:
    return file if pool.published == "." else posixpath.join(pool.published, file)


def _pool_row(name: str, pool: StoredPool | None, findings: list[ProjectFinding]) -> PoolRow:
    summary = pool.summary if pool else None
    report = pool and pool.beside(".report.html")
    return PoolRow(
        name=name,
        verdict=verdict_of(findings),
        findings=_codes(findings),
        has_result=pool is not None,
        stained_pool=pool.stained_pool if pool else None,
        wells=len(summary["wells"]) if summary else None,
        samples=sum(bool(s["declared"] or s["cells"]) for s in summary["samples"]) if summary else None,
        cells=summary["cells"] if summary else None,
        singlets=summary["classes"]["singlets"] if summary else None,
        doublets=summary["classes"]["doublets"] if summary else None,
        negatives=summary["classes"]["negatives"] if summary else None,
        doublet_rate=summary["doublet_rate"]["called"] if summary else None,
        doublet_rate_with_same_sample=summary["doublet_rate"]["with_same_sample"] if summary else None,
        method=summary["parameters"]["method"] if summary else None,
        version=summary["version"] if summary else None,
        report=_published(pool, report.name) if pool and report and report.is_file() else None,
    )


def _sample_rows(pool: StoredPool, stem: str, findings: list[ProjectFinding]) -> Iterator[SampleRow]:
    for sample in pool.summary["samples"]:
        own = [found for found in findings if sample["name"] in found["samples"]]
        yield SampleRow(
            pool=pool.name,
            name=sample["name"],
            id=f"{stem}__{posixpath.basename(sample['file']).removesuffix('.txt')}",
            tags=sample["tags"],
            cells=sample["cells"],
            status=sample["status"],
            purity=sample["purity"],
            barcodes=_published(pool, sample["file"]),
            verdict=verdict_of(own),
            findings=_codes(own),
            declared=sample["declared"],
            donor=sample["donor"],
            expected_cells=sample["expected_cells"],
            same_sample_doublets=sample["same_sample_doublets"],
            rna_sex=pool.sexes.get(sample["name"]),
            metadata=sample["metadata"],
        )


def _totals(samples: list[SampleRow], key: Callable[[SampleRow], str | None]) -> list[Total]:
    groups = grouped(samples, key)
    totals = []
    for name, rows in sorted(groups.items(), key=lambda group: natural_order(group[0])):
        expected = [row["expected_cells"] for row in rows]
        totals.append(
            Total(
                name=name,
                verdict=max((row["verdict"] for row in rows), key=_VERDICTS.index),
                cells=sum(row["cells"] for row in rows),
                expected_cells=None if None in expected else sum(filter(None, expected)),
                pools=list(dict.fromkeys(row["pool"] for row in rows)),
                samples=list(dict.fromkeys(row["name"] for row in rows)),
            )
        )
    return totals


def _tag_rows(pool: StoredPool) -> Iterator[TagRow]:
    """A tag with no signal counts only where the sheet gives it a sample, as panels list unused tags."""
    declared = {
        (tag, label["well"])
        for sample in pool.summary["samples"]
        if sample["declared"]
        for label in sample["labels"]
        for tag in (label["tags"], *label["tags"].split("+"))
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


def _about_lost_pools(pools: Mapping[str, StoredPool | None]) -> Iterator[ProjectFinding]:
    if lost := [name for name, pool in pools.items() if not pool]:
        message = f"There is no result for {join_with_and(lost)}, so the project's numbers lack those cells."
        advice = (
            "See why the run stopped, and run it again. If it did finish, check the spelling of its name."
        )
        yield in_pools(lost, finding("no_result", "fail", message, advice))


def _about_reagents(pools: list[StoredPool], rows: list[TagRow]) -> Iterator[ProjectFinding]:
    """A tag that is poor again and again, where the other tags are good."""
    staining = {pool.name: (pool.stained_pool, None if pool.stained_pool else pool.name) for pool in pools}
    by_pool = grouped(rows, lambda row: row["pool"])
    for tag, uses in grouped(rows, lambda row: row["name"]).items():
        used = list(dict.fromkeys(row["pool"] for row in uses))
        poor = list(dict.fromkeys(row["pool"] for row in uses if row["status"] != "good"))
        others = [row["status"] != "good" for name in used for row in by_pool[name] if row["name"] != tag]
        usual = sum(others) / max(len(others), 1)
        again = len({staining[name] for name in poor}) > 1
        if again and len(poor) / len(used) >= max(OFTEN_POOR, TIMES_THE_OTHERS * usual):
            message = (
                f"The tag {tag} is weak or has no signal in {len(poor)} of the {len(used)} pools that use "
                f"it: {join_with_and(poor, 4)}. For the other tags of its pools, that share is {usual:.0%}."
            )
            advice = "If these were stained separately, suspect the reagent: titrate it or use a new vial."
            yield in_pools(poor, finding("failing_reagent", "warn", message, advice, tags=[tag]))
