"""Samples with too few cells, and why: a failed stain, a wrong sheet, a shared tag, or a tag never used.

A tag that was never used looks just like one whose stain failed. What tells them apart is the samples table,
and whether enough cells carry no tag to be a lost sample. Three words for a tag, each narrower than the last:

    faint   it marks far fewer cells than it should
    silent  it marks only stray cells
    lost    and the samples table gives it to a sample, which has no list from anything else
"""

from collections.abc import Iterator
from difflib import get_close_matches
from math import sqrt

from scdemultiplex.core.findings import Finding, Severity, finding
from scdemultiplex.core.result import SampleSummary
from scdemultiplex.core.wording import counted, join_with_and
from scdemultiplex.diagnosis.untagged import (
    LOST_SAMPLE,
    about_untagged,
    could_hide_a_sample,
    dim_cells,
    how_many,
    rna_sentence,
)
from scdemultiplex.diagnosis.view import (
    SMALL_SIZE,
    STRAY_SIZE,
    PoolView,
    TagView,
    WellView,
    samples_of,
    tags_finding,
)

LEAST_UNTAGGED_BY_A_SILENT_TAG = 0.02  # of the well: such a tag is evidence of its own, so few are enough
TWO_SAMPLES = 1.5  # times a list's due size: nearer to two samples than to one
FAR_FROM_EXPECTED = 2.0  # times more or fewer: counting and pipetting cells err by less
STANDARD_ERRORS = 4  # by which a number of cells must differ, so that chance does not alarm a small well


def about_lost_samples(pool: PoolView) -> Iterator[Finding]:
    """Give each well's faint tags one cause. Those that need none were not used, which is only a note."""
    unused: list[TagView] = []
    for well in pool.wells:
        faint = [tag for tag in well.tags if _is_faint(pool, well, tag)]
        silent = [tag for tag in faint if tag not in well.used]
        lost = [tag for tag in silent if tag.declared and _has_no_list(pool, tag)]
        unlisted = [tag for tag in well.used if pool.has_sheet and not tag.declared and not tag.paired]
        explained = list(lost)  # what no finding here explains of them is `empty_sample`

        if lost and unlisted:
            yield _wrong_tag(well, lost, unlisted)
        else:
            if unlisted and not pool.summary["input"].get("tags_given"):
                yield _unlisted_sample(well, unlisted)
            # A faint tag has failed if most of its cells may be among the untagged ones.
            failed = [
                tag
                for tag in faint
                if (tag.declared or not pool.has_sheet) and (tag.cells < well.untagged or tag in silent)
            ]
            if failed and could_hide_a_sample(well, LEAST_UNTAGGED_BY_A_SILENT_TAG):
                yield _failed_stain(pool, well, failed, "fail" if set(failed) & set(lost) else "warn")
                explained += failed
            else:
                yield from about_untagged(pool, well)
            vanished, large = _vanished(pool, well, silent), _enough_for_two(pool, well)
            if vanished and large:
                yield _shared_tag(pool, well, vanished, large)
                explained += [tag for tag in vanished if not tag.declared]

        rest = [tag for tag in silent if tag not in explained]
        if filled := [tag for tag in rest if not tag.signal and not _has_no_list(pool, tag)]:
            yield _no_signal(filled)
        spilled_into = {talk["carries"] for talk in well.cross_talk}
        unused += [
            tag
            for tag in rest
            if not (tag.declared or tag.seldom_alone or tag in filled or tag.name in spilled_into)
            and (pool.has_sheet or not tag.cells)
        ]
    if unused:
        yield _unused(pool, unused)


def _is_faint(pool: PoolView, well: WellView, tag: TagView) -> bool:
    """A tag that marks a sample with another is not, nor one whose cells the genetics found and report."""
    if tag.paired or pool.recovered.intersection(samples_of([tag])):
        return False
    cells = tag.cells + tag.fit["doublet_cells"] if tag.seldom_alone else tag.cells
    as_expected = any(s["name"] in pool.expected and not pool.below(s, SMALL_SIZE) for s in tag.samples)
    return not tag.signal or (cells <= SMALL_SIZE * well.typical and not as_expected)


def _has_no_list(pool: PoolView, tag: TagView) -> bool:
    return any(pool.below(sample, STRAY_SIZE) for sample in tag.samples)


def _names(tags: list[TagView]) -> str:
    return join_with_and([tag.name for tag in tags])


def _names_with_cells(tags: list[TagView]) -> str:
    return join_with_and([f"{tag.name} ({counted(tag.cells, 'cell')})" for tag in tags])


def _wrong_tag(well: WellView, lost: list[TagView], unlisted: list[TagView]) -> Finding:
    given = join_with_and([f"{tag.name} to {join_with_and(samples_of([tag]))}" for tag in lost])
    names = [tag.name for tag in unlisted]
    closest = list(dict.fromkeys(get_close_matches(tag.name, names, 1, 0)[0] for tag in lost))
    otherwise = "the stain failed or the sample was not pooled"
    if could_hide_a_sample(well, LEAST_UNTAGGED_BY_A_SILENT_TAG):
        otherwise = f"the stain probably failed: {how_many(well)}"
    return tags_finding(
        "wrong_tag_listed",
        "fail",
        lost + unlisted,
        f"The samples table gives {given}, but next to no cells{well.place} carry "
        f"{'that tag' if len(lost) == 1 else 'those tags'}. It does not list {_names_with_cells(unlisted)}. "
        f"Did you mean {join_with_and(closest)}?",
        f"Check the lab's notes, correct --samples and run again. If the table is right, {otherwise}.",
    )


def _unlisted_sample(well: WellView, tags: list[TagView]) -> Finding:
    return tags_finding(
        "unlisted_sample",
        "warn",
        tags,
        f"The samples table does not list {_names_with_cells(tags)}{well.place}. "
        "These cells are in lists named after their tags.",
        "If they belong to this pool, name their samples in --samples. If not, check that the counts and "
        "the table are of the same pool.",
    )


def _failed_stain(pool: PoolView, well: WellView, tags: list[TagView], severity: Severity) -> Finding:
    what = f"A stain seems to have failed: {_names(tags)} mark few cells or none"
    if len(tags) == 1:
        marks = f"marks only {counted(tags[0].cells, 'cell')}" if tags[0].signal else "has no signal"
        what = f"The stain with {_names(tags)} seems to have failed: it {marks}"
    advice = "Allow for the lost sample's doublets, which look like other samples' singlets."
    if any(tag.cells for tag in tags):
        advice = f"Do not rely on the few cells that such a tag still marks. {advice}"
    if "genetics" not in pool.summary:
        advice += " If its donor is in no other sample, --genetics can recover its cells."
    if not pool.has_sheet:
        advice += " If the tag was never used, list the ones that were in --samples."
    message = f"{what}, and {how_many(well)}, enough to be a lost sample.{rna_sentence(pool)}"
    return tags_finding("failed_stain", severity, tags, message, advice)


def _vanished(pool: PoolView, well: WellView, silent: list[TagView]) -> list[TagView]:
    """The silent tags that were used, if their cells are not among the untagged ones either.

    Such a sample may have been given another sample's tag. No count shows that: its only trace is a list
    that is large enough for two, and an uneven pool with an unused tag has one too.
    """
    dim = dim_cells(well)
    # A small well cannot prove a weak tag's signal. That sample's cells are then untagged, but too few to
    # stand out from the dim ones. So the untagged cells must fall short of a sample by more than chance.
    at_most_unexplained = max(well.untagged - dim, 0) + STANDARD_ERRORS * sqrt(well.untagged + 1)
    if at_most_unexplained >= LOST_SAMPLE * well.typical or could_hide_a_sample(
        well, LEAST_UNTAGGED_BY_A_SILENT_TAG, dim
    ):
        return []
    # Without a samples table, the background tells: a reagent that was never added has next to none.
    least_background = min((tag.fit["background"] or 0 for tag in well.used), default=0) / 2
    return [
        tag
        for tag in silent
        if (tag.declared if pool.has_sheet else (tag.fit["background"] or 0) > least_background)
        and not tag.seldom_alone
    ]


def _enough_for_two(pool: PoolView, well: WellView) -> dict[TagView, float]:
    """The tags that mark enough cells for two samples, each with its cells over those that it is due."""
    folds = {}
    for tag in well.used:
        due = sum(pool.expected.get(s["name"], 0) / len(s["labels"]) for s in tag.samples) or well.typical
        if tag.cells >= TWO_SAMPLES * due:
            folds[tag] = tag.cells / due
    return folds


def _shared_tag(
    pool: PoolView, well: WellView, vanished: list[TagView], large: dict[TagView, float]
) -> Finding:
    sizes = [f"{tag.name} ({fold:.1f} times its share)" for tag, fold in large.items()]
    advice = "Check the lab's notes, or these lists' donors with --genetics or --variants."
    if not pool.has_sheet:
        advice += " If a tag was not used, a samples table says so."
    return finding(
        "shared_tag",
        "warn",
        f"A sample may have been given another's tag{well.place}: next to no cells carry {_names(vanished)}, "
        f"and enough for two samples carry {join_with_and(sizes)}.",
        advice,
        samples=samples_of(large),
        tags=[tag.name for tag in (*vanished, *large)],
    )


def _no_signal(tags: list[TagView]) -> Finding:
    return tags_finding(
        "no_signal",
        "warn",
        tags,
        f"There is no signal from {join_with_and([tag.title for tag in tags])}. The cells listed for "
        f"{join_with_and(samples_of(tags))} rest on something else: another tag or well, genotypes or a "
        "cutoff.",
        "Check the lab's notes and the histogram. If cells were stained with such a tag, the stain failed.",
    )


def _unused(pool: PoolView, tags: list[TagView]) -> Finding:
    message, advice = (
        f"These tags seem not to have been used: {join_with_and([tag.title for tag in tags])}. ",
        "",
    )
    if pool.has_sheet:
        message += "The samples table does not list them"
        if strays := sum(tag.cells for tag in tags):
            message += f", and they mark only {counted(strays, 'cell')}"
    else:
        message += "Too few cells lack a tag to be lost ones"
        advice = "If one was used, its sample was lost, or got another sample's tag"
        wells = [well for well in pool.wells if set(well.tags) & set(tags)]
        if large := [tag.title for well in wells for tag in _enough_for_two(pool, well)]:
            advice += f": enough cells for two samples carry {join_with_and(large)}"
        advice += ". A samples table says which were used."
    return finding("unused_tag", "note", f"{message}.", advice, tags=[tag.name for tag in tags])


def about_sample_sizes(pool: PoolView, causes: list[Finding]) -> Iterator[Finding]:
    """Samples with no cells, with very few, or with far from the number that the samples table expects.

    A sample whose size one of the `causes` or a tag's finding explains raises no second alarm.
    """
    explained = {name for cause in causes if cause["code"] != "no_signal" for name in cause["samples"]}
    for well in pool.wells:
        second_tags = {name for names in well.paired_tags for name in names[1:]}
        explained.update(samples_of(tag for tag in well.tags if tag.name in second_tags or tag.seldom_alone))
    empty, few, far = [], [], []
    for sample in pool.summary["samples"]:
        name, cells = sample["name"], pool.size(sample)
        is_real = sample["declared"] if pool.has_sheet else cells or sample["status"] == "good"
        if name in explained or not is_real:
            continue
        if sample["declared"] and not cells:
            empty.append((sample, ", ".join(sample["tags"])))
        elif name not in pool.expected:
            if pool.below(sample, SMALL_SIZE):
                few.append((sample, counted(cells, "cell")))
        elif _is_far(cells, pool.expected[name]):
            far.append((sample, f"{counted(cells, 'cell')}, not {pool.expected[name]:,.0f}"))

    if empty:
        yield _samples_finding(
            "empty_sample",
            "fail",
            empty,
            "No cell was called as {}, which the samples table names.",
            "Check the table against the lab's notes. If it is right, the sample was not pooled, was lost "
            "before loading, or got another sample's tag and is in that list. To go on without it, leave it "
            "out of --samples.",
        )
    if few:
        typical = pool.typical[few[0][0]["name"]]
        yield _samples_finding(
            "few_cells",
            "warn",
            few,
            f"There are very few cells in {{}}, where a typical sample has {typical:,.0f}.",
            "If you pooled equal numbers, cells were lost before loading, or most were not stained. If the "
            "numbers were unequal on purpose, give them in a column expected_cells of --samples.",
        )
    if far:
        yield _samples_finding(
            "unexpected_share",
            "warn",
            far,
            "These samples are far from their expected share of the cells recovered: {}.",
            "Check the lab's notes. If one sample has too many and another too few, their tags may be "
            "swapped in the samples table. Otherwise cells were miscounted, or lost before loading.",
        )


def _is_far(cells: int, expected: float) -> bool:
    near = expected / FAR_FROM_EXPECTED <= cells <= expected * FAR_FROM_EXPECTED
    return not near and abs(cells - expected) > STANDARD_ERRORS * sqrt(expected)


def _samples_finding(
    code: str, severity: Severity, samples: list[tuple[SampleSummary, str]], message: str, advice: str
) -> Finding:
    """`message` has braces where the samples are named, each with its remark."""
    return finding(
        code,
        severity,
        message.format(join_with_and([f"{sample['name']} ({remark})" for sample, remark in samples])),
        advice,
        samples=[sample["name"] for sample, _ in samples],
        tags=[tag for sample, _ in samples for label in sample["labels"] for tag in label["tag_names"]],
    )
