"""A sample that left neither tagged nor untagged cells may have been given another sample's tag.

No count shows that. The only trace is a list that is large enough for two, and an uneven pool with an unused
tag has one too. So it is a warning only if the silent tag was used: the samples table says so, or there is
none and the tag's background shows that its reagent was in the pool.
"""

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.diagnosis.view import PoolView, TagView, WellView, samples_of

TWO_SAMPLES = 1.5  # times a list's due size: nearer to two samples than to one


def about_shared_tag(pool: PoolView, well: WellView, silent: list[TagView]) -> Finding | None:
    """`silent` are the tags that mark next to no cells, where the untagged cells may all be dim ones."""
    used = [tag for tag in silent if tag.declared or (not pool.has_sheet and _was_pooled(well, tag))]
    lost = [tag for tag in used if not tag.seldom_alone]
    if not (lost and (large := enough_for_two(pool, well))):
        return None
    sizes = [f"{tag.name} ({tag.cells / _due(pool, well, tag):.1f} times its share)" for tag in large]
    return finding(
        "shared_tag",
        "warn",
        f"A sample may have been given another's tag{well.place}: next to no cells carry "
        f"{join_with_and([tag.name for tag in lost])}, and enough for two samples carry {join_with_and(sizes)}.",
        "Check the lab's notes, or these lists' donors with --genetics or --variants."
        + " If a tag was not used, a samples table says so." * (not pool.has_sheet),
        samples=samples_of(large),
        tags=[tag.name for tag in (*lost, *large)],
    )


def _was_pooled(well: WellView, tag: TagView) -> bool:
    """Whether it has half of a used tag's background. One that was never added has next to none."""
    lowest = min((each.fit["background"] or 0 for each in well.used), default=0)
    return (tag.fit["background"] or 0) > lowest / 2


def enough_for_two(pool: PoolView, well: WellView) -> list[TagView]:
    """The tags that mark enough cells for two samples."""
    return [tag for tag in well.used if tag.cells >= TWO_SAMPLES * _due(pool, well, tag)]


def _due(pool: PoolView, well: WellView, tag: TagView) -> float:
    """The tag's part of what the sheet expects, or else a typical tag's cells."""
    parts = [pool.expected[s["name"]] / len(s["labels"]) for s in tag.samples if s["name"] in pool.expected]
    return sum(parts) or well.typical
