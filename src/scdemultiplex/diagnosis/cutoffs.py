"""Cutoffs that took a list's cells, or gave it others'. They are blamed before the laboratory is."""

from collections.abc import Iterator

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.wording import counted, join_with_and
from scdemultiplex.diagnosis.view import EMPTIED, PoolView, TagView, samples_of

MUCH_CHANGED = 0.25  # of a tag's singlets: a cutoff anywhere in the valley of its histogram changes fewer
LEAST_CHANGED = 10  # cells: fewer are not worth another run
LEAST_BLAME = 0.1  # of the calls that the worst cutoff changed
TAGS_SHOWN = 4


def about_cutoffs(pool: PoolView) -> Iterator[Finding]:
    """A cutoff that the user set is blamed for any large change, and a fitted one only for an empty list."""
    joint = pool.summary["parameters"]["method"] == "joint"  # which has no use for a fitted cutoff
    for well in pool.wells:
        suspects = [tag for tag in well.tags if _overruled(tag) and (tag.fit["cutoff_chosen"] or not joint)]
        suspects.sort(key=_overruled, reverse=True)
        blamed = [tag for tag in suspects if _overruled(tag) >= LEAST_BLAME * _overruled(suspects[0])]
        chosen = any(tag.fit["cutoff_chosen"] for tag in blamed)
        emptied = [tag for tag in well.used if _emptied(tag)]
        changed = [tag for tag in well.used if tag in emptied or (chosen and _much_changed(tag))]
        if not (changed and blamed):
            continue
        sizes = [
            f"{tag.name} ({tag.fit['positive_cells']:,}, not {tag.fit['model_cells']:,})" for tag in changed
        ]
        yield finding(
            "doubtful_cutoff",
            "fail" if emptied or pool.has_few_singlets else "warn",
            " ".join(map(_fault, blamed[:TAGS_SHOWN]))
            + f" So these tags have other numbers of singlets than the joint model finds: {join_with_and(sizes)}.",
            "Move the cutoff into the valley of the tag's histogram, or leave it out. Do that before you "
            "look for a fault in the lab."
            if chosen
            else "Run again with --method joint, the default.",
            samples=samples_of(changed),
            tags=[tag.name for tag in blamed],
        )


def _overruled(tag: TagView) -> int:
    return tag.fit["cutoff_drops"] + tag.fit["cutoff_adds"]


def _emptied(tag: TagView) -> bool:
    return tag.fit["positive_cells"] <= EMPTIED * tag.fit["model_cells"]


def _much_changed(tag: TagView) -> bool:
    change = abs(tag.fit["positive_cells"] - tag.fit["model_cells"])
    return change >= max(MUCH_CHANGED * tag.fit["model_cells"], LEAST_CHANGED)


def _fault(tag: TagView) -> str:
    drops, adds = tag.fit["cutoff_drops"], tag.fit["cutoff_adds"]
    fault = f"too high: it takes the tag from {counted(drops, 'cell')} that carry it"
    if adds > drops:
        fault = f"too low: it gives the tag to {counted(adds, 'cell')} that have only its background"
    whose = "Your" if tag.fit["cutoff_chosen"] else "The fitted"
    return f"{whose} cutoff for {tag.title} seems {fault}."
