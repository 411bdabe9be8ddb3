"""Samples with no cells, with very few, or with far from the number that the samples table expects."""

from collections.abc import Iterator
from math import sqrt

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.result import SampleSummary
from scdemultiplex.core.wording import counted, join_with_and
from scdemultiplex.diagnosis.view import SMALL_SIZE, PoolView, samples_of

FAR_FROM_EXPECTED = 2.0  # times more or fewer: counting and pipetting cells err by less
STANDARD_ERRORS = 4  # so that chance does not put a small sample far from its share


def about_sample_sizes(pool: PoolView, causes: list[Finding]) -> Iterator[Finding]:
    """A sample whose size one of the `causes` or a tag's finding explains raises no second alarm."""
    explained = {name for cause in causes if cause["code"] != "no_signal" for name in cause["samples"]}
    for well in pool.wells:
        idle = {name for names in well.paired_tags for name in names[1:]}
        explained.update(samples_of(tag for tag in well.tags if tag.name in idle or tag.seldom_alone))
    samples = [
        sample
        for sample in pool.summary["samples"]
        if sample["name"] not in explained
        and (sample["declared"] or (not pool.has_sheet and (pool.size(sample) or sample["status"] == "good")))
    ]
    if empty := [sample for sample in samples if sample["declared"] and not pool.size(sample)]:
        yield _empty(pool, empty)
    samples = [sample for sample in samples if sample not in empty]
    if few := [s for s in samples if s["name"] not in pool.expected and pool.below(s, SMALL_SIZE)]:
        yield _few_cells(pool, few)
    if far := [
        s for s in samples if s["name"] in pool.expected and _far(pool.size(s), pool.expected[s["name"]])
    ]:
        yield _unexpected_share(pool, far)


def _far(cells: int, expected: float) -> bool:
    near = expected / FAR_FROM_EXPECTED <= cells <= expected * FAR_FROM_EXPECTED
    return not near and abs(cells - expected) > STANDARD_ERRORS * sqrt(expected)


def _tags(pool: PoolView, samples: list[SampleSummary]) -> list[str]:
    names = {sample["name"] for sample in samples}
    return [tag.name for well in pool.wells for tag in well.tags if not names.isdisjoint(samples_of([tag]))]


def _empty(pool: PoolView, samples: list[SampleSummary]) -> Finding:
    named = join_with_and([f"{sample['name']} ({', '.join(sample['tags'])})" for sample in samples])
    return finding(
        "empty_sample",
        "fail",
        f"No cell was called as {named}, which the samples table names.",
        "Check the table against the lab's notes. If it is right, the sample was not pooled, was lost before "
        "loading, or got another sample's tag and is in that list. To go on without it, leave it out of "
        "--samples.",
        samples=[sample["name"] for sample in samples],
        tags=_tags(pool, samples),
    )


def _few_cells(pool: PoolView, samples: list[SampleSummary]) -> Finding:
    named = join_with_and([f"{sample['name']} ({counted(pool.size(sample), 'cell')})" for sample in samples])
    return finding(
        "few_cells",
        "warn",
        f"There are very few cells in {named}, where a typical sample has "
        f"{pool.typical[samples[0]['name']]:,.0f}.",
        "If you pooled equal numbers, cells were lost before loading, or most were not stained. If the "
        "numbers were unequal on purpose, give them in a column expected_cells of --samples.",
        samples=[sample["name"] for sample in samples],
        tags=_tags(pool, samples),
    )


def _unexpected_share(pool: PoolView, samples: list[SampleSummary]) -> Finding:
    named = [
        f"{s['name']} ({counted(pool.size(s), 'cell')}, not {pool.expected[s['name']]:,.0f})" for s in samples
    ]
    return finding(
        "unexpected_share",
        "warn",
        f"These samples are far from their expected share of the cells recovered: {join_with_and(named)}.",
        "Check the lab's notes. If one sample has too many and another too few, their tags may be swapped in "
        "the samples table. Otherwise cells were miscounted, or lost before loading.",
        samples=[sample["name"] for sample in samples],
        tags=_tags(pool, samples),
    )
