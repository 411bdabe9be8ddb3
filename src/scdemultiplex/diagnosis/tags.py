"""Tags that mark cells, but not cleanly: weakly, along with another tag, or all for one sample."""

from collections.abc import Iterator

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.result import CrossTalk
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.diagnosis.view import PoolView, TagView, WellView, samples_of

REASONS_SHOWN = 4
MOSTLY_COUNTING_NOISE = 0.5  # of the scatter of a tag's counts: if it is more, it is what limits the calls


def about_tags(pool: PoolView, causes: list[Finding]) -> Iterator[Finding]:
    """A stain that one of the `causes` says has failed raises no second alarm."""
    failed = {name for cause in causes if cause["code"] == "failed_stain" for name in cause["tags"]}
    for well in pool.wells:
        yield from _paired_tags(well)
        yield from _cross_talk(well)
        yield from _one_sample(well)
    tags = [(well, tag) for well in pool.wells for tag in well.tags if tag.name not in failed]
    yield from _seldom_alone([tag for _, tag in tags if tag.seldom_alone])
    weak = [tag for well, tag in tags if tag.fit["status"] == "weak" and tag in well.used]
    yield from _weak_stain([tag for tag in weak if not tag.seldom_alone], pool.has_genetics)


def _paired_tags(well: WellView) -> Iterator[Finding]:
    by_name = {tag.name: tag for tag in well.tags}
    for names in well.paired_tags:
        tags = [by_name[name] for name in names]
        declared = samples_of(tag for tag in tags if tag.declared)
        kept = samples_of(tags[:1])
        # Two samples that were mixed before staining look the same, and then the list holds both.
        clash = len(declared) > 1
        yield finding(
            "paired_tags",
            "fail" if clash else "warn",
            f"The same cells{well.place} carry {join_with_and(names)}, so they were called as one sample, "
            f"{join_with_and(kept)}."
            + f" The samples table gives these tags to {join_with_and(declared)}."
            * clash,
            f"If one sample was given these tags, write them as {'+'.join(names)} in --samples. If they "
            "were meant for different samples, the list may be either sample or a mixture: check the lab's "
            "notes, or the donors with --genetics.",
            samples=[*kept, *declared],
            tags=names,
        )


def _cross_talk(well: WellView) -> Iterator[Finding]:
    def told(talk: CrossTalk) -> str:
        level = f"{talk['ratio']:.0%} of their own tag's counts"
        if talk["strength"] is not None:
            level = f"{talk['strength']:.0%} of that tag's signal"
        return f"the cells of {talk['tag']} also carry {talk['carries']}, at {level}"

    found = [
        talk
        for talk in well.cross_talk
        if not any({talk["tag"], talk["carries"]} <= set(pair) for pair in well.paired_tags)
    ]
    if found:
        names = [name for talk in found for name in (talk["tag"], talk["carries"])]
        more = len(found) - REASONS_SHOWN
        yield finding(
            "cross_talk",
            "warn",
            f"There is cross-talk{well.place}: {'; '.join(map(told, found[:REASONS_SHOWN]))}"
            + (f"; and {more} more." if more > 0 else "."),
            "A reagent may be contaminated, or a sample was given a second tag. Only --method joint allows "
            "for this, and even so doublets of the two samples are harder to find. Check the reagents "
            "before you use them again.",
            samples=samples_of(tag for tag in well.used if tag.name in names),
            tags=names,
        )


def _one_sample(well: WellView) -> Iterator[Finding]:
    if len(samples := samples_of(well.used)) != 1:
        return
    sample = well.used[0].samples[0]
    # The tags of one combination are one label, and no sign of several donors.
    here = [label["tags"] for label in sample["labels"] if label["well"] == well.summary["well"]]
    labels = {label for label in here for tag in well.used if f"+{tag.name}+" in f"+{label}+"}
    if sample["declared"] and len(labels) > 1 and not any(tag.paired for tag in well.used):
        names = [tag.name for tag in well.used]
        yield finding(
            "one_sample",
            "warn",
            f"The samples table gives all the tags in use{well.place} to one sample, {sample['name']}: "
            f"{join_with_and(names)}. Their cells are in one list.",
            "If the tags mark different donors or conditions, give each its own name in --samples. If one "
            "sample was split among the tags on purpose, the list is right.",
            samples=samples,
            tags=names,
        )


def _seldom_alone(tags: list[TagView]) -> Iterator[Finding]:
    if tags:
        yield finding(
            "seldom_alone",
            "warn",
            "These tags seldom mark a cell alone, so their cells are called doublets or by another tag: "
            f"{join_with_and([tag.title for tag in tags])}.",
            "Leave a protein out of --tags, and give a sample with two tags as A+B in --samples.",
            samples=samples_of(tags),
            tags=[tag.name for tag in tags],
        )


def _weak_stain(weak: list[TagView], has_genetics: bool) -> Iterator[Finding]:
    """One finding for each cure."""
    shallow = [tag for tag in weak if (tag.fit["counting_noise"] or 0) > MOSTLY_COUNTING_NOISE]
    unknown = [tag for tag in weak if tag.fit["counting_noise"] is None]
    cures = {
        "The limit is too few counts, so sequencing the hashtag library more deeply would help. ": shallow,
        "The limit is the background, so deeper sequencing would help little. Next time, wash the cells "
        "more before pooling, or titrate the reagent. ": [
            tag for tag in weak if tag not in shallow + unknown
        ],
        "": unknown,
    }
    meanwhile = (
        "The genetics helped to call these cells, and each list's purity allows for the stain."
        if has_genetics
        else "In this result, expect some missing cells and a few wrong ones: see each list's purity."
    )
    for cure, tags in cures.items():
        if tags:
            reasons = [f" {tag.title}:" * (len(tags) > 1) + f" {tag.fit['reason']}" for tag in tags]
            yield finding(
                "weak_stain",
                "note" if has_genetics else "warn",
                f"The stain with {join_with_and([tag.title for tag in tags])} is weak."
                + "".join(reasons) * (len(tags) <= REASONS_SHOWN),
                cure + meanwhile,
                samples=samples_of(tags),
                tags=[tag.name for tag in tags],
            )
