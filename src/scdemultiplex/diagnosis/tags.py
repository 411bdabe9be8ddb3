"""Tags that mark cells, but not cleanly: weakly, along with another tag, or all for one sample."""

from collections.abc import Iterator

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.result import CrossTalk
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.diagnosis.view import PoolView, TagView, WellView, samples_of, tags_finding

MOST_TOLD = 4  # tags' reasons, or paths of cross-talk, in one message
MOSTLY_COUNTING_NOISE = 0.5  # of the scatter of a tag's counts: if it is more, it is what limits the calls


def about_tags(pool: PoolView, causes: list[Finding]) -> Iterator[Finding]:
    """A stain that one of the `causes` says has failed raises no second alarm."""
    for well in pool.wells:
        yield from _paired_tags(well)
        yield from _cross_talk(well)
        yield from _one_sample(well)
    failed = {name for cause in causes if cause["code"] == "failed_stain" for name in cause["tags"]}
    if seldom_alone := [
        t for well in pool.wells for t in well.tags if t.seldom_alone and t.name not in failed
    ]:
        yield tags_finding(
            "seldom_alone",
            "warn",
            seldom_alone,
            "These tags seldom mark a cell alone, so their cells are called doublets or by another tag: "
            f"{join_with_and([tag.title for tag in seldom_alone])}.",
            "Leave a protein out of --tags, and give a sample with two tags as A+B in --samples.",
        )
    # One finding for each cure.
    weak: dict[str, list[TagView]] = {}
    for well in pool.wells:
        for tag in well.used:
            if tag.fit["status"] == "weak" and tag.name not in failed and not tag.seldom_alone:
                weak.setdefault(_cure(tag.fit["counting_noise"]), []).append(tag)
    for cure, tags in weak.items():
        yield _weak_stain(pool, tags, cure)


def _paired_tags(well: WellView) -> Iterator[Finding]:
    """Two tags mark the same cells, though no samples table says so."""
    by_name = {tag.name: tag for tag in well.tags}
    for names in well.paired_tags:
        tags = [by_name[name] for name in names]
        declared, kept = samples_of(tag for tag in tags if tag.declared), samples_of(tags[:1])
        message = (
            f"The same cells{well.place} carry {join_with_and(names)}, so they were called as one sample, "
            f"{join_with_and(kept)}."
        )
        # Two samples that were mixed before staining look the same, and then the list holds both.
        if two_samples := len(declared) > 1:
            message += f" The samples table gives these tags to {join_with_and(declared)}."
        yield finding(
            "paired_tags",
            "fail" if two_samples else "warn",
            message,
            f"If one sample was given these tags, write them as {'+'.join(names)} in --samples. If they "
            "were meant for different samples, the list may be either sample or a mixture: check the lab's "
            "notes, or the donors with --genetics.",
            samples=[*kept, *declared],
            tags=names,
        )


def _cross_talk(well: WellView) -> Iterator[Finding]:
    paths = [
        talk
        for talk in well.cross_talk
        if not any({talk["tag"], talk["carries"]} <= set(pair) for pair in well.paired_tags)
    ]
    if paths:
        names = [name for talk in paths for name in (talk["tag"], talk["carries"])]
        clauses = [_describe_path(talk) for talk in paths[:MOST_TOLD]]
        if len(paths) > MOST_TOLD:
            clauses.append(f"and {len(paths) - MOST_TOLD} more")
        yield finding(
            "cross_talk",
            "warn",
            f"There is cross-talk{well.place}: {'; '.join(clauses)}.",
            "A reagent may be contaminated, or a sample was given a second tag. Only --method joint allows "
            "for this, and even so doublets of the two samples are harder to find. Check the reagents "
            "before you use them again.",
            samples=samples_of(tag for tag in well.used if tag.name in names),
            tags=names,
        )


def _describe_path(talk: CrossTalk) -> str:
    level = f"{talk['ratio']:.0%} of their own tag's counts"
    if talk["strength"] is not None:
        level = f"{talk['strength']:.0%} of that tag's signal"
    return f"the cells of {talk['tag']} also carry {talk['carries']}, at {level}"


def _one_sample(well: WellView) -> Iterator[Finding]:
    """The samples table joins all the tags in use into one list, which undoes the hashing."""
    if len(samples_of(well.used)) != 1 or any(tag.paired for tag in well.used):
        return
    sample, names = well.used[0].samples[0], [tag.name for tag in well.used]
    # The tags of one combination are one label, and no sign of several donors.
    labels = [
        label
        for label in sample["labels"]
        if label["well"] == well.summary["well"] and set(label["tag_names"]) & set(names)
    ]
    if sample["declared"] and len(labels) > 1:
        yield tags_finding(
            "one_sample",
            "warn",
            well.used,
            f"The samples table gives all the tags in use{well.place} to one sample, {sample['name']}: "
            f"{join_with_and(names)}. Their cells are in one list.",
            "If the tags mark different donors or conditions, give each its own name in --samples. If one "
            "sample was split among the tags on purpose, the list is right.",
        )


def _cure(counting_noise: float | None) -> str:
    """What would help a weak tag, as the start of the advice."""
    if counting_noise is None:
        return ""
    if counting_noise > MOSTLY_COUNTING_NOISE:
        return "The limit is too few counts, so sequencing the hashtag library more deeply would help. "
    return (
        "The limit is the background, so deeper sequencing would help little. Next time, wash the cells "
        "more before pooling, or titrate the reagent. "
    )


def _weak_stain(pool: PoolView, tags: list[TagView], cure: str) -> Finding:
    message = f"The stain with {join_with_and([tag.title for tag in tags])} is weak."
    if len(tags) <= MOST_TOLD:
        for tag in tags:
            message += f" {tag.title}: {tag.fit['reason']}" if len(tags) > 1 else f" {tag.fit['reason']}"
    if pool.has_genetics:
        meanwhile = "The genetics helped to call these cells, and each list's purity allows for the stain."
    else:
        meanwhile = "In this result, expect some missing cells and a few wrong ones: see each list's purity."
    return tags_finding(
        "weak_stain", "note" if pool.has_genetics else "warn", tags, message, cure + meanwhile
    )
