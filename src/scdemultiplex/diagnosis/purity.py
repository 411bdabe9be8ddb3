"""Lists that hold many wrong cells, lists whose purity cannot be estimated, and cells that were set aside."""

from collections.abc import Iterator

import pandas as pd

from scdemultiplex.core.findings import Finding, Severity, finding
from scdemultiplex.core.misfit import describe_misfit
from scdemultiplex.core.result import SampleSummary
from scdemultiplex.core.wording import UNKNOWN_PURITY, counted, join_with_and
from scdemultiplex.diagnosis.view import EMPTIED, STRAY_SIZE, PoolView, samples_of

LOW_PURITY = 0.9
UNUSABLE_PURITY = 0.75  # with one wrong cell in four, other samples' cells form clusters of their own
ADVISED_PROBABILITY = 0.9
MOSTLY_SET_ASIDE = 0.5  # of a list
MOST_MISFITS_TOLD = 4  # the summary has them all


def about_unknown_purity(pool: PoolView) -> Iterator[Finding]:
    """Why a list states no purity: the model does not describe its cells, or the doublets were removed."""
    for well in pool.wells:
        if misfits := well.summary["joint"]["misfits"]:
            sentences = [describe_misfit(misfit) for misfit in misfits[:MOST_MISFITS_TOLD]]
            if len(misfits) > MOST_MISFITS_TOLD:
                sentences.append("The summary file lists more.")
            if unknown := {
                misfit["samples"][0]: 0 for misfit in misfits if misfit["kind"] != "frequent_pair"
            }:
                sentences.append(f"The purity of {join_with_and(list(unknown))} {UNKNOWN_PURITY}.")
            # A list that is unusable even by the model's account is no better for the model being wrong.
            unusable = any(misfit["model_purity"] < UNUSABLE_PURITY for misfit in misfits)
            advice = (
                "Look at the report's pictures under \"Where the model does not fit\", and check the lab's "
                "notes. Two samples may share a tag, part of a sample may have got a second tag or no stain, "
                "a feature may be no hashtag, or two captures may have been merged."
            )
            if not pool.has_genetics:
                advice += " If the donors differ, --genetics or --variants can sort these cells."
            yield finding(
                "poor_fit",
                "fail" if unusable else "warn",
                f"The model does not describe some cells{well.place}. {' '.join(sentences)}",
                advice,
                samples=[name for misfit in misfits for name in misfit["samples"]],
                tags=[tag for misfit in misfits for tag in misfit["tags"]],
            )
        if well.summary["joint"]["doublets_removed"]:
            yield finding(
                "few_doublets",
                "warn",
                f"There are far fewer doublets{well.place} than in any whole capture, so they seem to have "
                "been removed. The doublets that tags miss are estimated from those that they show, so the "
                f"lists' purity {UNKNOWN_PURITY}.",
                "Run this on all of the capture's cells, before any are filtered out by their tags. If none "
                "were, the doublets may be in the lists: look at the report's map.",
                samples=samples_of(tag for tag in well.tags if tag.cells),
            )


def about_purity(pool: PoolView, calls: pd.DataFrame) -> Iterator[Finding]:
    # A list of stray cells has a finding of its own, and its purity rests on a handful.
    purities = {
        sample["name"]: sample["purity"]
        for sample in pool.summary["samples"]
        if sample["purity"] is not None and not pool.below(sample, STRAY_SIZE)
    }
    bands: list[tuple[Severity, float, float]] = [
        ("fail", 0, UNUSABLE_PURITY),
        ("warn", UNUSABLE_PURITY, LOW_PURITY),
    ]
    for severity, low, high in bands:
        if impure := {name: purity for name, purity in purities.items() if low <= purity < high}:
            named = join_with_and([f"{name} ({purity:.1%})" for name, purity in impure.items()])
            advice = _way_to_cleaner_lists(
                pool, calls, [s for s in pool.summary["samples"] if s["name"] in impure]
            )
            if pool.summary["parameters"]["cutoffs"]:
                advice = f"Your cutoffs may be the cause: try without them first. {advice}"
            yield finding(
                "low_purity",
                severity,
                f"Over {1 - high:.0%} of the cells may be wrong in these lists, by their estimated purity: "
                f"{named}.",
                advice,
                samples=impure,
            )
    if len(purities) == 2 and min(purities.values()) < LOW_PURITY <= max(purities.values()):
        unclear, other = sorted(purities, key=purities.__getitem__)
        yield finding(
            "low_purity",
            "warn",
            f"{other}'s list may be less pure than it states. Its doublets show only by the tag of the one "
            f"other sample, {unclear}, which is unclear.",
            "Run a doublet finder on the capture's RNA, or add genotypes.",
            samples=[other],
        )
    if large := {name: 0 for well in pool.wells for name in well.summary["joint"]["large_samples"]}:
        yield finding(
            "large_cells",
            "warn",
            f"The cells of {join_with_and(list(large))} hold so much of every tag that a smaller cell "
            "beside them would not show. Their purity allows for such doublets, but may "
            "still be too high.",
            "Large cells, such as a tumour's, do this. Run a doublet finder on the capture's RNA.",
            samples=large,
        )
    if pool.set_aside:
        yield _set_aside(pool)


def _way_to_cleaner_lists(pool: PoolView, calls: pd.DataFrame, impure: list[SampleSummary]) -> str:
    if pool.summary["parameters"]["method"] != "joint":
        return "For cleaner lists, run again with --method joint, the default."
    probabilities = calls["probability"].to_numpy()
    theirs = probabilities[calls["assignment"].isin([sample["name"] for sample in impure])]
    sure = theirs[theirs >= ADVISED_PROBABILITY]
    if len(sure) <= EMPTIED * len(theirs):
        return "Hardly any of their cells is sure, so no setting cleans them. Confirm them by other means."
    if len(sure) == len(theirs):
        return (
            "Their tags are sure. The wrong cells are mostly doublets whose second cell shows no tag, which "
            "no --min-probability removes. Run a doublet finder on the capture's RNA."
        )
    # A purity is below the mean probability by those hidden doublets, and stays so.
    not_hidden = sum(sample["cells"] * (sample["purity"] or 0) for sample in impure) / theirs.sum()
    singlets = probabilities[calls["classification"] == "Singlet"]
    cost = int((singlets < ADVISED_PROBABILITY).sum())
    return (
        f"With --min-probability {ADVISED_PROBABILITY} they would be about {not_hidden * sure.mean():.0%} "
        f"pure, at a cost of {cost:,} of the pool's {len(singlets):,} singlets ({cost / len(singlets):.0%})."
    )


def _set_aside(pool: PoolView) -> Finding:
    """What --min-probability took. That is only a note, unless it is most of a list."""
    cells = sum(pool.set_aside.values())
    share = cells / (cells + pool.summary["classes"]["singlets"])
    message = (
        f"As you asked, {counted(cells, 'singlet')} ({share:.0%}) with a probability below "
        f"{pool.summary['parameters']['min_probability']} count as negatives."
    )
    halved = [
        sample
        for sample in pool.summary["samples"]
        if sample["cells"] < MOSTLY_SET_ASIDE * pool.size(sample)
        and (sample["declared"] or not pool.below(sample, STRAY_SIZE))
    ]
    if not halved:
        return finding("set_aside", "note", message)
    emptied = [sample for sample in halved if sample["cells"] <= EMPTIED * pool.size(sample)]
    harm = "leaves next to no cells in" if emptied else "is most of the cells of"
    return finding(
        "set_aside",
        "fail" if emptied else "warn",
        f"{message} That {harm} {join_with_and([sample['name'] for sample in emptied or halved])}.",
        "The cells that are left may not stand for all cell types. Lower --min-probability to keep more.",
        samples=[sample["name"] for sample in halved],
    )
