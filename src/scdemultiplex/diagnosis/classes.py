"""The pool as a whole: its shares of singlets, doublets and negatives, and what may have distorted them."""

from collections.abc import Iterator

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.result import called_by_tags
from scdemultiplex.core.wording import counted, join_with_and
from scdemultiplex.diagnosis.untagged import rna_sentence
from scdemultiplex.diagnosis.view import EMPTIED, PoolView, TagView, samples_of

MANY_NEGATIVES = 0.15  # of the cells
MANY_DOUBLETS = 0.3  # of the cells: more than an overloaded well of 35,000 cells gives
CAUSES_OF_UNTAGGED_CELLS = {"failed_stain", "missing_tag", "many_negatives"}  # codes of findings
MUCH_CHANGED = 0.25  # of a tag's singlets: a cutoff anywhere in the valley of its histogram changes fewer
LEAST_CHANGED = 10  # cells: fewer are not worth another run
LEAST_BLAME = 0.1  # a cutoff is named if it changed this share of the calls that the worst one did
MOST_CUTOFFS_NAMED = 4


def about_classes(pool: PoolView, causes: list[Finding]) -> Iterator[Finding]:
    """Too few singlets, too many negatives, or too many doublets.

    `causes` are the findings about cutoffs and lost samples. What they already explain is not told again.
    Singlets below --min-probability count as singlets here, since the user chose to set them aside.
    """
    summary, codes = pool.summary, {cause["code"] for cause in causes}
    cells, doublets = summary["cells"] - pool.debris, summary["classes"]["doublets"]
    singlets = sum(map(pool.size, summary["samples"]))
    lists = [sample["name"] for sample in summary["samples"] if sample["cells"]]
    if "doubtful_cutoff" in codes:
        return
    if pool.has_few_singlets:
        yield finding(
            "few_singlets",
            "fail",
            f"Only {singlets:,} of the {cells:,} cells ({singlets / cells:.0%}) have a sample.",
            "The lists may lack whole cell types. Mend what the other findings name, and run again.",
            samples=lists,
        )
    # Negatives that the joint model finds a tag on were lost by a cutoff or by a published method.
    tagged_negatives = pool.negatives - sum(well.untagged for well in pool.wells)
    untagged_are_explained = pool.has_unnamed_donors or codes & CAUSES_OF_UNTAGGED_CELLS
    if (tagged_negatives if untagged_are_explained else pool.negatives) > MANY_NEGATIVES * cells:
        yield _many_negatives(pool, tagged_negatives)
    if doublets > MANY_DOUBLETS * cells:
        yield finding(
            "many_doublets",
            "warn",
            f"{doublets:,} droplets ({doublets / cells:.0%}) are set aside as doublets. Overloading seldom "
            "gives so many.",
            "Look at the report's pairs: a tag that is in most of them has spread to other samples. Leave a "
            "protein out of --tags, and give a sample with two tags as A+B in --samples."
            if called_by_tags(summary)
            else "Look at the report's pairs: a donor who is in most of them may be ambient RNA.",
        )


def about_convergence(pool: PoolView) -> Iterator[Finding]:
    """Each well in which the joint model's fit ran out of rounds."""
    for well in pool.wells:
        joint = well.summary["joint"]
        if not joint["converged"]:
            yield finding(
                "unsettled_fit",
                "warn",
                f"The joint model had not settled{well.place} after {joint['iterations']} rounds, so the "
                "purities are less sure than usual.",
                "Check that the fitted lines follow the report's histograms.",
                samples=samples_of(well.used),
            )


def _many_negatives(pool: PoolView, tagged_negatives: int) -> Finding:
    summary, negatives = pool.summary, pool.negatives
    message = f"{negatives:,} cells ({negatives / summary['cells']:.0%}) are negative"
    if negatives < summary["classes"]["negatives"]:
        message += ", besides those that other findings explain"
    if not called_by_tags(summary):
        advice = "They may have too few reads, or be debris, or be of a donor with too few cells to be found."
    elif tagged_negatives > negatives / 2:
        advice = (
            f"The joint model finds a tag on some {tagged_negatives:,} of them. Run again with --method "
            "joint, the default, and no cutoffs of your own."
        )
    else:
        advice = (
            "They may be dim cells of every sample, cells that the stain missed, or empty droplets, which "
            "--cells can leave out."
        )
        if "rna" not in summary:
            advice += " Give the genes' matrix as --rna to see which."
    return finding("many_negatives", "warn", f"{message}.{rna_sentence(pool)}", advice)


def about_cutoffs(pool: PoolView) -> Iterator[Finding]:
    """Cutoffs that took a list's cells, or gave it others'. They are blamed before the laboratory is.

    Each is judged against the joint model, which is fitted under every method. A cutoff that the user set is
    blamed for any large change, and a fitted one only for an empty list.
    """
    uses_fitted_cutoffs = pool.summary["parameters"]["method"] != "joint"
    for well in pool.wells:
        in_use = [tag for tag in well.tags if tag.fit["cutoff_chosen"] or uses_fitted_cutoffs]
        suspects = sorted(filter(_overruled, in_use), key=_overruled, reverse=True)
        blamed = [tag for tag in suspects if _overruled(tag) >= LEAST_BLAME * _overruled(suspects[0])]
        by_hand = any(tag.fit["cutoff_chosen"] for tag in blamed)
        emptied = [tag for tag in well.used if tag.fit["positive_cells"] <= EMPTIED * tag.fit["model_cells"]]
        harmed = [tag for tag in well.used if tag in emptied or (by_hand and _much_changed(tag))]
        if not (harmed and blamed):
            continue
        # The sizes are the final lists', as in the table. A tag's own figures are from before any witness.
        sizes = {sample["name"]: sample["cells"] for tag in harmed for sample in tag.samples}
        lists = join_with_and([f"{name} ({counted(cells, 'cell')})" for name, cells in sizes.items()])
        faults = " ".join(map(_fault, blamed[:MOST_CUTOFFS_NAMED]))
        yield finding(
            "doubtful_cutoff",
            "fail" if emptied or pool.has_few_singlets else "warn",
            f"{faults} So these lists differ much from what the joint model finds: {lists}.",
            "Move the cutoff into the valley of the tag's histogram, or leave it out. Do that before you "
            "look for a fault in the lab."
            if by_hand
            else "Run again with --method joint, the default.",
            samples=sizes,
            tags=[tag.name for tag in blamed],
        )


def _overruled(tag: TagView) -> int:
    """The cells in which the cutoff and the joint model disagree about this tag."""
    return tag.fit["cutoff_drops"] + tag.fit["cutoff_adds"]


def _much_changed(tag: TagView) -> bool:
    change = abs(tag.fit["positive_cells"] - tag.fit["model_cells"])
    return change >= max(MUCH_CHANGED * tag.fit["model_cells"], LEAST_CHANGED)


def _fault(tag: TagView) -> str:
    drops, adds = tag.fit["cutoff_drops"], tag.fit["cutoff_adds"]
    if adds > drops:
        fault = f"too low: it gives the tag to {counted(adds, 'cell')} that have only its background"
    else:
        fault = f"too high: it takes the tag from {counted(drops, 'cell')} that carry it"
    whose = "Your" if tag.fit["cutoff_chosen"] else "The fitted"
    return f"{whose} cutoff for {tag.title} seems {fault}."
