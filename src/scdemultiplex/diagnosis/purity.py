"""Lists that hold many wrong cells, and the cells that were set aside to clean them."""

from collections.abc import Iterator

import pandas as pd

from scdemultiplex.core.findings import Finding, Severity, finding
from scdemultiplex.core.result import SampleSummary
from scdemultiplex.core.wording import counted, join_with_and
from scdemultiplex.diagnosis.view import EMPTIED, STRAY_SIZE, PoolView

LOW_PURITY = 0.9
UNUSABLE_PURITY = 0.75  # with one wrong cell in four, other samples' cells form clusters of their own
ADVISED_PROBABILITY = 0.9
MOSTLY_SET_ASIDE = 0.5


def about_purity(pool: PoolView, calls: pd.DataFrame) -> Iterator[Finding]:
    # A list of stray cells has a finding of its own, and its purity rests on a handful.
    lists = [sample for sample in pool.summary["samples"] if sample["cells"]]
    purities = {
        sample["name"]: sample["purity"]
        for sample in lists
        if sample["purity"] is not None and not pool.below(sample, STRAY_SIZE)
    }
    bands: list[tuple[Severity, float, float]] = [
        ("fail", 0, UNUSABLE_PURITY),
        ("warn", UNUSABLE_PURITY, LOW_PURITY),
    ]
    for severity, low, high in bands:
        if impure := {name: purity for name, purity in purities.items() if low <= purity < high}:
            named = join_with_and([f"{name} ({purity:.1%})" for name, purity in impure.items()])
            yield finding(
                "low_purity",
                severity,
                f"Over {1 - high:.0%} of the cells may be wrong in these lists, by their estimated purity: "
                f"{named}.",
                "Your cutoffs may be the cause: try without them first. "
                * bool(pool.summary["parameters"]["cutoffs"])
                + _way_to_cleaner_lists(
                    pool, calls, [sample for sample in lists if sample["name"] in impure]
                ),
                samples=impure,
            )
    if len(purities) == 2 and min(purities.values()) < LOW_PURITY <= max(purities.values()):
        impure_name, other = sorted(purities, key=purities.__getitem__)
        yield finding(
            "low_purity",
            "warn",
            f"{other}'s list may be less pure than it states. Its doublets show only by the tag of the one "
            f"other sample, {impure_name}, which is unclear.",
            "Run a doublet finder on the capture's RNA, or add genotypes.",
            samples=[other],
        )
    if pool.set_aside:
        yield _set_aside(pool)


def _way_to_cleaner_lists(pool: PoolView, calls: pd.DataFrame, impure: list[SampleSummary]) -> str:
    if pool.summary["parameters"]["method"] != "joint":
        return "For cleaner lists, run again with --method joint, the default."
    calls = calls.reset_index(drop=True)  # or each choice of rows would hash the barcodes
    singlets = calls.loc[calls["classification"] == "Singlet", ["assignment", "probability"]]
    theirs = singlets["probability"][singlets["assignment"].isin([sample["name"] for sample in impure])]
    cleaned = theirs[theirs >= ADVISED_PROBABILITY]
    if len(cleaned) <= EMPTIED * len(theirs):
        return "Hardly any of their cells is sure, so no setting cleans them. Confirm them by other means."
    # A purity is below the mean probability by the doublets with an unstained cell, which no minimum removes.
    unhidden = sum(sample["cells"] * (sample["purity"] or 0) for sample in impure) / theirs.sum()
    cost = int((singlets["probability"] < ADVISED_PROBABILITY).sum())
    return (
        f"With --min-probability {ADVISED_PROBABILITY} they would be about {unhidden * cleaned.mean():.0%} "
        f"pure, at a cost of {cost:,} of the pool's {len(singlets):,} singlets ({cost / len(singlets):.0%})."
    )


def _set_aside(pool: PoolView) -> Finding:
    cells = sum(pool.set_aside.values())
    share = cells / (cells + pool.summary["classes"]["singlets"])
    gutted = [
        sample
        for sample in pool.summary["samples"]
        if sample["cells"] < MOSTLY_SET_ASIDE * pool.size(sample)
        and (sample["declared"] or not pool.below(sample, STRAY_SIZE))
    ]
    emptied = [sample for sample in gutted if sample["cells"] <= EMPTIED * pool.size(sample)]
    names = [sample["name"] for sample in emptied or gutted]
    harm = "leaves next to no cells in" if emptied else "is most of the cells of"
    return finding(
        "set_aside",
        "fail" if emptied else "warn" if gutted else "note",
        f"As you asked, {counted(cells, 'singlet')} ({share:.0%}) with a probability below "
        f"{pool.summary['parameters']['min_probability']} count as negatives."
        + (f" That {harm} {join_with_and(names)}." if names else ""),
        "The cells that are left may not stand for all cell types. Lower --min-probability to keep more."
        * bool(names),
        samples=[sample["name"] for sample in gutted],
    )
