"""Tags that mark no cells, and cells that carry no tag: a failed stain, a missing tag or a wrong sheet.

A tag that was never used looks just like one whose stain failed. What tells them apart is the samples table,
and whether enough cells carry no tag to be a lost sample. Without a silent tag, the untagged cells must also
be more than the dim cells of all the samples, and must not look like empty droplets.
"""

from collections.abc import Iterator
from difflib import get_close_matches

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.wording import counted, listed
from scdemultiplex.diagnosis.view import SMALL_SIZE, STRAY_SIZE, PoolView, TagView, WellView, samples_of

# Untagged cells could be a lost sample if they are half as many as the smallest ordinary sample has, and
# more than a well stained pool leaves. A silent tag is evidence of its own, so then fewer are enough.
LOST_SAMPLE = 0.5
LEAST_UNTAGGED = 0.04
LEAST_UNTAGGED_BY_A_SILENT_TAG = 0.02
LEAST_UNTAGGED_CELLS = 10  # in a tiny pool, fewer are chance
ALWAYS_A_SAMPLE = 0.1  # of the well, however large its other samples are
WHOLE_SAMPLE = 0.75  # of a typical sample: a poor stain seldom misses so many
MOST_UNTAGGED = 2.0  # times the largest sample: more than that is no single sample
# Every sample's counts trail off into the background. In the labelled pools, two to seven cells fall short
# of a call for every ten singlets that barely reach one.
DIM_PER_FAINT = 0.5
LEAST_BESIDE_DIM = 0.03  # of the well: that estimate errs by less
EMPTY_BACKGROUND = 0.7  # of a cell's: samples differ by less, and a droplet with no cell holds about half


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
            if _could_hide_a_sample(well, LEAST_UNTAGGED_BY_A_SILENT_TAG):
                suspects = [tag for tag in faint if tag.declared or not pool.has_sheet]
                failed = [tag for tag in suspects if tag.cells < well.untagged or tag in silent]
            if failed:
                yield _failed_stain(pool, well, failed, lost=any(tag in lost for tag in failed))
            elif _could_be_one_sample(well) and not pool.has_unnamed_donors:
                empty = not pool.has_rna and (well.summary["untagged"]["background"] or 1) < EMPTY_BACKGROUND
                yield _empty_droplets(well) if empty else _missing_tag(pool, well)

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


def _could_hide_a_sample(well: WellView, least_share: float, dim: float = 0) -> bool:
    cells = well.summary["cells"]
    smallest = min((tag.cells for tag in well.used if tag.cells > SMALL_SIZE * well.typical), default=cells)
    a_sample = min(LOST_SAMPLE * smallest, ALWAYS_A_SAMPLE * cells)
    return well.untagged - dim >= max(a_sample, least_share * cells, LEAST_UNTAGGED_CELLS)


def _could_be_one_sample(well: WellView) -> bool:
    most = MOST_UNTAGGED * max((tag.cells for tag in well.used), default=0)
    dim = DIM_PER_FAINT * well.summary["untagged"]["faint_singlets"]
    enough = _could_hide_a_sample(well, LEAST_UNTAGGED) and _could_hide_a_sample(well, LEAST_BESIDE_DIM, dim)
    return enough and well.untagged <= most


def _untagged(well: WellView) -> str:
    share = well.untagged / well.summary["cells"]
    return f"{well.untagged:,} cells{well.place} ({share:.0%}) carry no tag"


def _with_cells(tags: list[TagView]) -> str:
    return listed([f"{tag.name} ({counted(tag.cells, 'cell')})" for tag in tags])


def _wrong_tag(well: WellView, lost: list[TagView], unlisted: list[TagView]) -> Finding:
    given = listed([f"{tag.name} to {listed(samples_of([tag]))}" for tag in lost])
    names = [tag.name for tag in unlisted]
    meant = list(dict.fromkeys(get_close_matches(tag.name, names, 1, 0)[0] for tag in lost))
    otherwise = "the stain failed or the sample was not pooled"
    if _could_hide_a_sample(well, LEAST_UNTAGGED_BY_A_SILENT_TAG):
        otherwise = f"the stain probably failed: {_untagged(well)}"
    return finding(
        "wrong_tag_listed",
        "fail",
        f"The samples table gives {given}, but next to no cells{well.place} carry "
        f"{'that tag' if len(lost) == 1 else 'those tags'}. It does not list {_with_cells(unlisted)}. "
        f"Did you mean {listed(meant)}?",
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
        what = f"A stain seems to have failed: {listed([tag.name for tag in tags])} mark few cells or none"
    return finding(
        "failed_stain",
        "fail" if lost else "warn",
        f"{what}, and {_untagged(well)}, enough to be a lost sample.",
        "Do not rely on the few cells that such a tag still marks. " * any(tag.cells for tag in tags)
        + "Allow for the lost sample's doublets, which look like other samples' singlets."
        + " If its donor is in no other sample, --genetics can recover its cells."
        * ("genetics" not in pool.summary)
        + " If the tag was never used, list the ones that were in --samples." * (not tags[0].declared),
        samples=samples_of(tags),
        tags=[tag.name for tag in tags],
    )


def _empty_droplets(well: WellView) -> Finding:
    return finding(
        "many_negatives",
        "warn",
        f"{_untagged(well)}. They seem to be empty droplets or debris, as they hold only "
        f"{well.summary['untagged']['background']:.0%} of a cell's background.",
        "Give the genes' matrix as --rna to be sure. Debris does the lists little harm. If they are healthy "
        "cells, a tag is missing from the feature reference, or the stain missed them.",
    )


def _missing_tag(pool: PoolView, well: WellView) -> Finding:
    smallest = min(well.used, key=lambda tag: tag.cells)
    # A partly stained sample would be of ordinary size with the untagged cells, and is not without them.
    short = abs(smallest.cells + well.untagged - well.typical) < well.typical - smallest.cells
    suspects = [smallest] if short else []
    cause = "A tag may be missing, or the stain missed many cells"
    if well.untagged >= WHOLE_SAMPLE * well.typical:
        cause = "A tag seems to be missing"
    return finding(
        "missing_tag",
        "warn",
        f"{cause}: {_untagged(well)}, and a typical sample has {well.typical:,.0f}."
        + "".join(f" The tag with the fewest is {_with_cells([tag])}." for tag in suspects),
        "Check that every tag that was used is in the feature reference, and in --tags if you gave that. "
        "Until then, a missing sample's doublets look like other samples' singlets."
        + " To rule out debris or an unstained cell type, give the genes' matrix as --rna."
        * ("rna" not in pool.summary),
        tags=[tag.name for tag in suspects],
    )


def _no_signal(tags: list[TagView]) -> Finding:
    return finding(
        "no_signal",
        "warn",
        f"There is no signal from {listed([tag.title for tag in tags])}. The cells listed for "
        f"{listed(samples_of(tags))} rest on something else: another tag or well, genotypes or a cutoff.",
        "Check the lab's notes and the histogram. If cells were stained with such a tag, the stain failed.",
        samples=samples_of(tags),
        tags=[tag.name for tag in tags],
    )


def _unused(pool: PoolView, tags: list[TagView]) -> Finding:
    strays = sum(tag.cells for tag in tags)
    why = (
        "The samples table does not list them"
        if pool.has_sheet
        else "Too few cells lack a tag to be lost ones"
    )
    return finding(
        "unused_tag",
        "note",
        f"These tags seem not to have been used: {listed([tag.title for tag in tags])}. {why}"
        + (f", and they mark only {counted(strays, 'cell')}." if strays else "."),
        tags=[tag.name for tag in tags],
    )
