"""Tags that mark next to no cells: a failed stain, a wrong sheet, or a tag that was never used.

A tag that was never used looks just like one whose stain failed. What tells them apart is the samples table,
and whether enough cells carry no tag to be a lost sample.
"""

from collections.abc import Iterator
from difflib import get_close_matches

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.wording import counted, join_with_and
from scdemultiplex.diagnosis.shared_tag import about_shared_tag, enough_for_two
from scdemultiplex.diagnosis.untagged import (
    about_untagged,
    could_hide_a_sample,
    dim_cells,
    how_many,
    rna_sentence,
)
from scdemultiplex.diagnosis.view import SMALL_SIZE, STRAY_SIZE, PoolView, TagView, WellView, samples_of

LEAST_UNTAGGED_BY_A_SILENT_TAG = 0.02  # of the well: such a tag is evidence of its own, so few are enough


def about_lost_samples(pool: PoolView) -> Iterator[Finding]:
    unused: list[TagView] = []
    for well in pool.wells:
        unlisted = [tag for tag in well.used if pool.has_sheet and not tag.declared and not tag.paired]
        faint = [tag for tag in well.tags if _faint(pool, well, tag)]
        silent = [tag for tag in faint if tag not in well.used]
        failed = []

        lost = [tag for tag in silent if tag.declared and _has_no_list(pool, tag)]
        if lost and unlisted:
            yield _wrong_tag(well, lost, unlisted)
        else:
            if unlisted and not pool.summary["input"].get("tags_given"):
                yield _unlisted_sample(well, unlisted)
            if could_hide_a_sample(well, LEAST_UNTAGGED_BY_A_SILENT_TAG):
                suspects = [tag for tag in faint if tag.declared or not pool.has_sheet]
                failed = [tag for tag in suspects if tag.cells < well.untagged or tag in silent]
            if failed:
                yield _failed_stain(pool, well, failed, lost=any(tag in lost for tag in failed))
            else:
                yield from about_untagged(pool, well)
            all_dim = not could_hide_a_sample(well, LEAST_UNTAGGED_BY_A_SILENT_TAG, dim_cells(well))
            if all_dim and (shared := about_shared_tag(pool, well, silent)):
                yield shared
                silent = [tag for tag in silent if tag.declared or tag.name not in shared["tags"]]

        rest = [tag for tag in silent if tag not in lost and tag not in failed]
        if filled := [tag for tag in rest if not tag.signal and not _has_no_list(pool, tag)]:
            yield _no_signal(filled)
        carried = {talk["carries"] for talk in well.cross_talk}
        unused += [
            tag
            for tag in rest
            if not (tag.declared or tag.seldom_alone or tag in filled or tag.name in carried)
            and (pool.has_sheet or not tag.cells)
        ]
    if unused:
        yield _unused(pool, unused)


def _faint(pool: PoolView, well: WellView, tag: TagView) -> bool:
    """Whether the tag marks far fewer cells than it should, and no other tag has taken them."""
    if tag.paired:
        return False
    if not pool.recovered.isdisjoint(samples_of([tag])):  # the genetics have a finding of their own
        return False
    cells = tag.cells + tag.seldom_alone * tag.fit["doublet_cells"]
    as_expected = any(s["name"] in pool.expected and not pool.below(s, SMALL_SIZE) for s in tag.samples)
    return not tag.signal or (cells <= SMALL_SIZE * well.typical and not as_expected)


def _has_no_list(pool: PoolView, tag: TagView) -> bool:
    return any(pool.below(sample, STRAY_SIZE) for sample in tag.samples)


def _with_cells(tags: list[TagView]) -> str:
    return join_with_and([f"{tag.name} ({counted(tag.cells, 'cell')})" for tag in tags])


def _wrong_tag(well: WellView, lost: list[TagView], unlisted: list[TagView]) -> Finding:
    given = join_with_and([f"{tag.name} to {join_with_and(samples_of([tag]))}" for tag in lost])
    names = [tag.name for tag in unlisted]
    meant = list(dict.fromkeys(get_close_matches(tag.name, names, 1, 0)[0] for tag in lost))
    otherwise = "the stain failed or the sample was not pooled"
    if could_hide_a_sample(well, LEAST_UNTAGGED_BY_A_SILENT_TAG):
        otherwise = f"the stain probably failed: {how_many(well)}"
    return finding(
        "wrong_tag_listed",
        "fail",
        f"The samples table gives {given}, but next to no cells{well.place} carry "
        f"{'that tag' if len(lost) == 1 else 'those tags'}. It does not list {_with_cells(unlisted)}. "
        f"Did you mean {join_with_and(meant)}?",
        f"Check the lab's notes, correct --samples and run again. If the table is right, {otherwise}.",
        samples=samples_of([*lost, *unlisted]),
        tags=[tag.name for tag in (*lost, *unlisted)],
    )


def _unlisted_sample(well: WellView, tags: list[TagView]) -> Finding:
    return finding(
        "unlisted_sample",
        "warn",
        f"The samples table does not list {_with_cells(tags)}{well.place}. "
        "These cells are in lists named after their tags.",
        "If they belong to this pool, name their samples in --samples. If not, check that the counts and "
        "the table are of the same pool.",
        samples=samples_of(tags),
        tags=[tag.name for tag in tags],
    )


def _failed_stain(pool: PoolView, well: WellView, tags: list[TagView], *, lost: bool) -> Finding:
    if len(tags) == 1:
        marks = f"marks only {counted(tags[0].cells, 'cell')}" if tags[0].signal else "has no signal"
        what = f"The stain with {tags[0].name} seems to have failed: it {marks}"
    else:
        what = f"A stain seems to have failed: {join_with_and([tag.name for tag in tags])} mark few cells or none"
    return finding(
        "failed_stain",
        "fail" if lost else "warn",
        f"{what}, and {how_many(well)}, enough to be a lost sample.{rna_sentence(pool)}",
        "Do not rely on the few cells that such a tag still marks. " * any(tag.cells for tag in tags)
        + "Allow for the lost sample's doublets, which look like other samples' singlets."
        + " If its donor is in no other sample, --genetics can recover its cells."
        * ("genetics" not in pool.summary)
        + " If the tag was never used, list the ones that were in --samples." * (not tags[0].declared),
        samples=samples_of(tags),
        tags=[tag.name for tag in tags],
    )


def _no_signal(tags: list[TagView]) -> Finding:
    return finding(
        "no_signal",
        "warn",
        f"There is no signal from {join_with_and([tag.title for tag in tags])}. The cells listed for "
        f"{join_with_and(samples_of(tags))} rest on something else: another tag or well, genotypes or a cutoff.",
        "Check the lab's notes and the histogram. If cells were stained with such a tag, the stain failed.",
        samples=samples_of(tags),
        tags=[tag.name for tag in tags],
    )


def _unused(pool: PoolView, tags: list[TagView]) -> Finding:
    strays = sum(tag.cells for tag in tags)
    wells = [well for well in pool.wells if any(tag in tags for tag in well.tags)]
    large = [tag.title for well in wells for tag in enough_for_two(pool, well)]
    suspects = f": enough cells for two samples carry {join_with_and(large)}" if large else ""
    why = (
        "The samples table does not list them"
        if pool.has_sheet
        else "Too few cells lack a tag to be lost ones"
    )
    return finding(
        "unused_tag",
        "note",
        f"These tags seem not to have been used: {join_with_and([tag.title for tag in tags])}. {why}"
        + (f", and they mark only {counted(strays, 'cell')}." if strays else "."),
        (
            f"If one was used, its sample was lost, or got another sample's tag{suspects}. "
            "A samples table says which were used."
        )
        * (not pool.has_sheet),
        tags=[tag.name for tag in tags],
    )
