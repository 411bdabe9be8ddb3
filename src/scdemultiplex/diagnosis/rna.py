"""What the RNA shows: debris, a cell type that took no stain, and lists of the wrong sex."""

import re
from collections.abc import Iterator

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.result import SampleSummary, Summary
from scdemultiplex.core.rna import RnaGroup, RnaSample, RnaSummary
from scdemultiplex.core.wording import join_with_and, shorten

NOTABLE_SHARE = 0.01  # of the pool: every run has a little debris, and some red blood cells
NOTABLE_CELLS = 20
DEBRIS_IN_LISTS = 0.05  # of the singlets
SEX_SLACK = 0.03  # of a list: ambient RNA differs between droplets, and a purity errs by about this
NO_BIAS = 0.05  # of a cell type: lists that lack no more of it than this can be compared
UNSTATED_PURITY = 0.9
HEALTHY_DEPTH = 0.25  # of a singlet's molecules: the samples of one pool can differ threefold
_BOTH_SEXES = re.compile(r"mix|both|pool|[/|+&,;]|\band\b", re.IGNORECASE)


def about_rna(summary: Summary) -> Iterator[Finding]:
    rna = summary["rna"]
    notable = max(NOTABLE_SHARE * summary["cells"], NOTABLE_CELLS)
    if any(g["kind"] == "debris" and g["singlets"] + g["negatives"] >= notable for g in rna["groups"]):
        yield _debris(summary, rna)
    if groups := [group for group in rna["groups"] if group["kind"] == "unstained"]:
        yield _unstained_type(summary, groups, notable)
    yield from _sexes(list(zip(summary["samples"], rna["samples"], strict=False)))
    if rna["notes"]:
        yield finding("rna_left_out", "note", " ".join(rna["notes"]))


def untagged_cells(rna: RnaSummary) -> str:
    """What the RNA says of the negatives that are neither debris nor an unstained type."""
    if lost := [group for group in rna["groups"] if group["kind"] == "lost_sample"]:
        return (
            f"By their RNA many are one kind of cell, marked by {join_with_and(_markers(lost))}. That may be a "
            "sample of its own, or a cell type that took no stain."
        )
    depth = rna["negatives"]["other_molecules"]
    if depth is None or not rna["groups"]:
        return ""
    if depth < HEALTHY_DEPTH:
        return f"By their RNA they are small or damaged cells, with {depth:.0%} of a singlet's molecules."
    return "By their RNA they are healthy cells, and of no one type."


def _markers(groups: list[RnaGroup], most: int = 5) -> list[str]:
    """The groups' best markers, taken in turns."""
    ranked = sorted((rank, at, name) for at, g in enumerate(groups) for rank, name in enumerate(g["markers"]))
    return list(dict.fromkeys(shorten(name) for _, _, name in ranked))[:most]


def _debris(summary: Summary, rna: RnaSummary) -> Finding:
    group = next(group for group in rna["groups"] if group["kind"] == "debris")
    singlets = rna["classes"][0]
    return finding(
        "debris",
        "warn" if group["singlets"] > DEBRIS_IN_LISTS * singlets["cells"] else "note",
        f"{group['cells']:,} droplets ({group['cells'] / summary['cells']:.0%}) are debris, and not cells. "
        f"They have no genes of their own, and {group['molecules'] or 0:,.0f} RNA molecules where a singlet "
        f"has {singlets['molecules'] or 0:,.0f}. "
        + (
            f"The lists hold {group['singlets']:,}, for their tags."
            if group["singlets"]
            else "No list has any."
        ),
        "Filter the cells by their molecules, as usual, or drop those whose rna_group is debris."
        * bool(group["singlets"]),
    )


def _unstained_type(summary: Summary, groups: list[RnaGroup], notable: float) -> Finding:
    def lacking(some: list[RnaGroup]) -> float:
        negatives = sum(group["negatives"] for group in some)
        return negatives / max(negatives + sum(group["singlets"] for group in some), 1)

    cells = sum(group["cells"] for group in groups)
    untagged = sum(group["cells"] * group["unstained"] for group in groups)
    kinds = [
        f"marked by {join_with_and(_markers([group], 4))} ({group['cells']:,} cells)" for group in groups[:3]
    ]
    others = [group for group in summary["rna"]["groups"] if group["kind"] == "cells"]
    published = (
        f"About {untagged / cells:.0%} of them carry no tag, so this method has put many into wrong lists. "
        "Run again with --method joint, the default. "
    )
    message = (
        f"{'A cell type' if len(groups) == 1 else 'Some cell types'} took the stain poorly: "
        f"{'; '.join(kinds)}{'; and others' * (len(groups) > len(kinds))}. "
        f"The lists lack {lacking(groups):.0%} of these cells, and {lacking(others):.0%} of the others."
    )
    if "genetics" in summary and lacking(groups) < lacking(others) + NO_BIAS:
        return finding("unstained_cell_type", "note", f"{message} Their genotypes placed them.")
    return finding(
        "unstained_cell_type",
        "warn" if untagged >= notable else "note",
        message,
        published * (lacking(groups) < untagged / cells / 2 and summary["parameters"]["method"] != "joint")
        + "Do not compare the samples' shares of such cells."
        + " If the donors differ, --genetics can place them." * ("genetics" not in summary)
        + " Next time, choose tags that bind them, such as lipid-anchored ones. If they were a sample of "
        "their own, its tag is missing from the counts.",
    )


def _sexes(samples: list[tuple[SampleSummary, RnaSample]]) -> Iterator[Finding]:
    wrong = {
        sample["name"]: f"{sample['name']} is {found['sex']}, not {sample['sex']}"
        for sample, found in samples
        if sample["sex"] and found["sex"] not in (sample["sex"], "unknown")
    }
    if wrong:
        yield finding(
            "sex_mismatch",
            "fail",
            f"The RNA contradicts the sex in the samples table: {'; '.join(wrong.values())}.",
            "Check the lab's notes for swapped samples or tags, correct --samples and run again. "
            "If the cells are a graft from the other sex, give that sex or leave it empty.",
            samples=wrong,
        )
    mixed = {
        sample["name"]: f"{sample['name']} ({found['other_sex']:.0%})"
        for sample, found in samples
        if sample["name"] not in wrong and _too_mixed(sample, found["other_sex_at_least"] or 0)
    }
    if mixed:
        yield finding(
            "sex_mismatch",
            "warn",
            "These lists hold more cells of the other sex than their purity allows: "
            f"{join_with_and([*mixed.values()])}. Cells of the same sex may be wrong too, unseen.",
            "Samples may have been mixed before staining, which no tag can show. "
            "If a sample holds both sexes on purpose, give its sex as 'mixed' in --samples.",
            samples=mixed,
        )


def _too_mixed(sample: SampleSummary, other_sex: float) -> bool:
    typed = [text for key, text in sample["metadata"].items() if key.casefold() in ("sex", "gender")]
    on_purpose = not sample["sex"] and ("|" in (sample["donor"] or "") or any(map(_BOTH_SEXES.search, typed)))
    purity = UNSTATED_PURITY if sample["purity"] is None else sample["purity"]
    return not on_purpose and other_sex > 1 - purity + SEX_SLACK
