"""Lists whose cells the fitted model does not describe. They do not pass, and state no purity."""

from collections.abc import Iterator

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.misfit import Misfit, misfit_groups
from scdemultiplex.core.wording import UNKNOWN_PURITY, join_with_and
from scdemultiplex.diagnosis.purity import UNUSABLE_PURITY
from scdemultiplex.diagnosis.view import PoolView, WellView

MOST_TOLD = 4  # sentences; the summary has every misfit


def about_poor_fit(pool: PoolView) -> Iterator[Finding]:
    purities = {sample["name"]: sample["purity"] for sample in pool.summary["samples"] if pool.size(sample)}
    for well in pool.wells:
        misfits = well.summary["joint"]["misfits"] if well.summary["joint"] else []
        named = dict.fromkeys(name for misfit in misfits for name in misfit["samples"] if name in purities)
        if named:
            # A list that is unusable even by the model's account is no better for the model being wrong.
            unusable = any(misfit["lowest_purity"] < UNUSABLE_PURITY for misfit in misfits)
            yield finding(
                "poor_fit",
                "fail" if unusable else "warn",
                _message(well, misfits, list(named)),
                _advice(pool, misfits),
                samples=named,
                tags=[tag for misfit in misfits for tag in misfit["tags"]],
            )


def _message(well: WellView, misfits: list[Misfit], lists: list[str]) -> str:
    groups = misfit_groups(misfits)
    return (
        f"The model does not describe these cells{well.place}, so the purity of {join_with_and(lists)} "
        f"{UNKNOWN_PURITY}, and many calls may be wrong. "
        + " ".join(map(_sentence, groups[:MOST_TOLD]))
        + " The summary file lists more." * (len(groups) > MOST_TOLD)
    )


def _sentence(group: list[Misfit]) -> str:
    first, lists = group[0], join_with_and([misfit["samples"][0] for misfit in group], 4)
    if first["kind"] == "two_hills":
        return f"The cells of {lists} have two levels of their own tag, where the other samples have one."
    if first["kind"] == "mixed_list":
        part = f"{first['share']:.0%}" if len(group) == 1 else "some"
        return f"The cells of {lists} are of two kinds: {part} have more {first['tags'][1]} than the rest."
    partners = join_with_and([misfit["tags"][1] for misfit in group], 4)
    return f"{first['tags'][0]} is in one droplet with {partners} far more often than cells meet by chance."


def _advice(pool: PoolView, misfits: list[Misfit]) -> str:
    kinds = {misfit["kind"] for misfit in misfits}
    causes = ["two samples may share a tag"] * (kinds != {"frequent_pair"})
    causes += ["one sample may have a dim cell type"] * ("two_hills" in kinds)
    if kinds != {"two_hills"}:
        causes += ["part of a sample may have got a second tag", "a feature may be no hashtag"]
    causes.append("two captures may have been merged")
    return (
        f"{', '.join(causes[:-1]).capitalize()}, or {causes[-1]}. Look at the report's pictures under "
        '"Where the model does not fit", and check the lab\'s notes.'
        + " If the donors differ, --genetics or --variants can sort these cells."
        * (not pool.has_genetics)
    )
