"""What the RNA shows: debris, a cell type that took no stain, and lists of the wrong sex."""

import re
from collections.abc import Iterator
from itertools import chain, zip_longest

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.misfit import FOREIGN_SHARE
from scdemultiplex.core.result import SampleSummary, Summary
from scdemultiplex.core.rna import RnaGroup, RnaSample, RnaSummary
from scdemultiplex.core.wording import join_with_and, shorten

NOTABLE_SHARE = 0.01  # of the pool or a list: every run has a little debris, and some red blood cells
NOTABLE_CELLS = 20
LEAST_IN_A_LIST = 5  # droplets of debris: a few are in any list
NAMED_MARKERS = 5
SEX_SLACK = 0.03  # of a list: ambient RNA differs between droplets, and a purity errs by about this
NO_BIAS = 0.05  # of a cell type: lists that lack no more of it than this can be compared
UNSTATED_PURITY = 0.9  # is allowed to a list whose purity was withheld
HEALTHY_DEPTH = 0.25  # of a singlet's molecules: the samples of one pool can differ threefold
_BOTH_SEXES = re.compile(r"mix|both|pool|[/|+&,;]|\band\b", re.IGNORECASE)


def about_rna(summary: Summary) -> Iterator[Finding]:
    """Without RNA, the only finding is that the table's sexes were not checked."""
    yield from _sex_unchecked(summary)
    if not (rna := summary.get("rna")):
        return
    notable = max(NOTABLE_SHARE * summary["cells"], NOTABLE_CELLS)
    yield from (_debris(summary, group) for group in _of_kind(rna, "debris") if group["cells"] >= notable)
    if groups := _of_kind(rna, "unstained"):
        yield _unstained_type(summary, groups, notable)
    yield from _unlisted(rna)
    yield from _sex_mismatch(list(zip(summary["samples"], rna["samples"], strict=False)))
    if rna["notes"]:
        yield finding("rna_left_out", "note", " ".join(rna["notes"]))


def untagged_cells(rna: RnaSummary) -> str:
    """What the RNA says of the negatives that are neither debris nor an unstained type."""
    if lost := _of_kind(rna, "lost_sample"):
        return (
            f"By their RNA many are one kind of cell, marked by {_markers(lost)}. That may be a sample of "
            "its own, or a cell type that took no stain."
        )
    depth = rna["negatives"]["other_molecules"]
    if depth is None or not rna["groups"]:
        return ""
    kind = "are healthy cells, and of no one type"
    if depth < HEALTHY_DEPTH:
        kind = "look like debris" if negatives_look_like_debris(rna) else "are small or damaged cells"
    return f"By their RNA they {kind}, with {depth:.0%} of a singlet's molecules."


def negatives_look_like_debris(rna: RnaSummary) -> bool:
    """Whether most negatives do. Small cells do not: they show their types, and may be a lost sample."""
    like_debris = sum(group["negatives"] for group in _of_kind(rna, "debris"))
    return 2 * like_debris > rna["negatives"]["debris"] + rna["negatives"]["other"]


def _of_kind(rna: RnaSummary, kind: str) -> list[RnaGroup]:
    return [group for group in rna["groups"] if group["kind"] == kind]


def _markers(groups: list[RnaGroup]) -> str:
    """The groups' best markers, taken in turns."""
    in_turns = filter(None, chain(*zip_longest(*(group["markers"] for group in groups))))
    return join_with_and([*dict.fromkeys(map(shorten, in_turns))][:NAMED_MARKERS])


def _debris(summary: Summary, group: RnaGroup) -> Finding:
    # A purity knows nothing of these marks, so a list with many of them must not pass.
    index = summary["rna"]["groups"].index(group)
    exposed = [
        sample["name"]
        for sample in summary["rna"]["samples"]
        if sample["groups"][index] > max(FOREIGN_SHARE * sample["cells"], LEAST_IN_A_LIST)
    ]
    where = f" They are over {FOREIGN_SHARE:.0%} of {join_with_and(exposed)}." if exposed else ""
    return finding(
        "debris",
        "warn" if exposed else "note",
        f"{group['cells']:,} droplets ({group['cells'] / summary['cells']:.0%}) look like debris, or are "
        f"nearly empty. Their RNA shows no cell type, and they have {group['molecules']:,.0f} molecules "
        f"where the median droplet has {summary['rna']['molecules']:,.0f}. The lists hold "
        f"{group['singlets']:,} of them, for their tags.{where}",
        "Filter the cells by their molecules, as usual, or drop those whose rna_group is debris.",
        samples=exposed,
    )


def _negative_share(groups: list[RnaGroup]) -> float:
    """The share of the groups' single cells that is in no list."""
    negatives = sum(group["negatives"] for group in groups)
    return negatives / max(negatives + sum(group["singlets"] for group in groups), 1)


def _unstained_type(summary: Summary, groups: list[RnaGroup], notable: float) -> Finding:
    cells = sum(group["cells"] for group in groups)
    unstained = sum(group["cells"] * group["unstained"] for group in groups) / cells
    lacking, others_lacking = _negative_share(groups), _negative_share(_of_kind(summary["rna"], "cells"))
    message = (
        f"{cells:,} cells marked by {_markers(groups)} took the stain poorly. "
        f"The lists lack {lacking:.0%} of these cells, and {others_lacking:.0%} of the others."
    )
    if "genetics" in summary and lacking < others_lacking + NO_BIAS:
        return finding("unstained_cell_type", "note", f"{message} Their genotypes placed them.")

    advice = "Do not compare the samples' shares of such cells."
    if summary["parameters"]["method"] != "joint":
        advice += (
            f" About {unstained:.0%} of them carry no tag: --method joint keeps those out of wrong lists."
        )
    elif "genetics" not in summary:
        advice += " If the donors differ, --genetics can place them."
    return finding(
        "unstained_cell_type",
        "warn" if max(unstained, lacking) * cells >= notable else "note",
        message,
        f"{advice} Next time, choose tags that bind them, such as lipid-anchored ones. If they were a sample "
        "of their own, its tag is missing from the counts.",
    )


def _unlisted(rna: RnaSummary) -> Iterator[Finding]:
    losses = {
        sample["name"]: f"{sample['name']} ({sample['unlisted']:,})"
        for sample in rna["samples"]
        if sample["unlisted"] > NOTABLE_SHARE * sample["cells"]
    }
    if losses:
        yield finding(
            "rna_unlisted",
            "note",
            f"The RNA took {rna['unlisted']:,} droplets off the lists, mostly those of "
            f"{join_with_and([*losses.values()])}. Their tags are faint, and droplets like them often have "
            "none.",
            "--no-rna keeps them.",
            samples=losses,
        )


def _sex_unchecked(summary: Summary) -> Iterator[Finding]:
    """Whoever gives the genes counts on this check, so it warns if they could not be used at all."""
    rna = summary.get("rna")
    sexed = [sample["name"] for sample in rna["samples"] if sample["sex"] != "unknown"] if rna else []
    if names := [each["name"] for each in summary["samples"] if each["sex"] and each["name"] not in sexed]:
        yield finding(
            "sex_unchecked",
            "warn" if rna and not rna["used"] else "note",
            f"The sex column was not checked for {join_with_and(names)}.",
            "XIST and the Y genes show no one sex there, as is usual in tumours, probe panels and tiny lists."
            if rna and rna["used"]
            else "That needs the genes' counts, in the input or as --rna.",
        )


def _sex_mismatch(samples: list[tuple[SampleSummary, RnaSample]]) -> Iterator[Finding]:
    contradicted = {
        sample["name"]: f"{sample['name']} is {by_rna['sex']}, not {sample['sex']}"
        for sample, by_rna in samples
        if sample["sex"] and by_rna["sex"] not in (sample["sex"], "unknown")
    }
    if contradicted:
        yield finding(
            "sex_mismatch",
            "fail",
            f"The RNA contradicts the sex in the samples table: {'; '.join(contradicted.values())}.",
            "Check the lab's notes for swapped samples or tags, correct --samples and run again. "
            "If the cells are a graft from the other sex, give that sex or leave it empty.",
            samples=contradicted,
        )
    mixed = {
        sample["name"]: f"{sample['name']} ({by_rna['other_sex']:.0%})"
        for sample, by_rna in samples
        if sample["name"] not in contradicted and _is_too_mixed(sample, by_rna["other_sex_at_least"] or 0)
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


def _is_too_mixed(sample: SampleSummary, other_sex: float) -> bool:
    """A sample may hold both sexes if its row has several donors, or a sex such as `mixed` or `F|M`."""
    typed_sexes = [text for key, text in sample["metadata"].items() if key.casefold() in ("sex", "gender")]
    may_hold_both = "|" in (sample["donor"] or "") or any(map(_BOTH_SEXES.search, typed_sexes))
    purity = UNSTATED_PURITY if sample["purity"] is None else sample["purity"]
    return other_sex > 1 - purity + SEX_SLACK and bool(sample["sex"] or not may_hold_both)
