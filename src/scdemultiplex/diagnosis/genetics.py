"""What the genetics found: swapped names, recovered samples, unnamed donors, and the experiment's design."""

from collections.abc import Iterator

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.genetics import GeneticsSummary
from scdemultiplex.core.result import Summary
from scdemultiplex.core.wording import counted, join_with_and

FEW_WITH_EVIDENCE = 0.8  # of the cells
MOST_CASES = 8  # cases in one message


def about_genetics(summary: Summary, genetics: GeneticsSummary) -> Iterator[Finding]:
    stated = {sample["name"]: sample["donor"] for sample in summary["samples"]}
    yield from _swaps(genetics)
    yield from _swaps_between_wells(genetics)
    yield from _unchecked(genetics)
    yield from _flows(genetics)
    yield from _left_over(genetics, stated)
    yield from _kinship(genetics, stated)
    yield from _mixed(genetics, stated)
    cells, judged = summary["cells"], genetics["cells_with_evidence"]
    if judged < FEW_WITH_EVIDENCE * cells:
        missing = cells - genetics["matched_cells"]
        yield finding(
            "few_cells_with_genetics",
            "warn" if missing > (1 - FEW_WITH_EVIDENCE) * cells else "note",
            f"{genetics['source']} says nothing of {cells - judged:,} of the {cells:,} cells, and lacks the "
            f"barcodes of {missing:,}. Their calls rest on the tags alone.",
            "If barcodes are lacking, check that the file is whole, and was made for these cells.",
        )
    if not genetics["used"]:
        yield finding(
            "genetics_unused",
            "note",
            f"{genetics['source']} does not tell these samples apart, so the calls are those of the tags.",
            "That is expected for inbred animals, for one donor, and where every sample holds every donor. "
            "Otherwise there are too few reads, or the genetics are of other cells.",
        )


def _swaps(genetics: GeneticsSummary) -> Iterator[Finding]:
    if not (wrong := genetics["contradictions"]):
        return
    told = [
        f"{each['sample']} should be {each['expected']}, but its cells are {each['found'] or 'not'}"
        for each in wrong
    ]
    swaps = [
        f" {first['sample']} and {second['sample']} seem to be swapped."
        for at, first in enumerate(wrong)
        for second in wrong[at + 1 :]
        if (first["expected"], first["found"]) == (second["found"], second["expected"])
    ]
    source = (genetics.get("known") or genetics)["source"]
    yield finding(
        "sample_swap",
        "fail",
        f"The donors in {source} contradict the samples: {'; '.join(told)}.{''.join(swaps)}",
        "The lists are named by their tags, so these bear the wrong names, unless the genotypes do. Check "
        "the lab's notes, correct --samples and run again.",
        samples=[each["sample"] for each in wrong],
    )


def _swaps_between_wells(genetics: GeneticsSummary) -> Iterator[Finding]:
    if not (conflicts := genetics.get("well_conflicts")):
        return
    told = []
    for each in conflicts[:MOST_CASES]:
        (first, second), (early, late) = each["samples"], each["wells"]
        match = f", and matches {join_with_and(each['matches'])} there" if each["matches"] else ""
        told.append(f"{second} in well {late} is another person than {first} in well {early}{match}")
    yield finding(
        "sample_swap",
        "fail" if genetics["allele_counts"] else "warn",
        f"The wells contradict each other: {'; '.join(told)}{'; and more' * (len(conflicts) > MOST_CASES)}.",
        "A sample's list joins its wells, so it now holds several people. Check the lab's notes, give each "
        "well its own rows in --samples, and run again.",
        samples=[name for each in conflicts for name in each["samples"]],
    )


def _unchecked(genetics: GeneticsSummary) -> Iterator[Finding]:
    wrong = {each["sample"] for each in genetics["contradictions"]}
    if (known := genetics.get("known")) and (samples := [s for s in known["unchecked"] if s not in wrong]):
        yield finding(
            "donors_unchecked",
            "warn",
            f"No donor in {known['source']} confirms {join_with_and(samples)}, so a swap would not show. Its donors "
            f"are {join_with_and(known['names'])}.",
            "Spell the donor column of --samples as that file does. If the names agree, there are too few "
            "cells, or too few reads at its sites: check that it is of the same genome build.",
            samples=samples,
        )


def _flows(genetics: GeneticsSummary) -> Iterator[Finding]:
    if flows := genetics.get("flows"):
        told = [
            f"about {counted(flow['cells'], 'cell')} with the tag of {flow['sample']} are of the donor of "
            f"{join_with_and(flow['to'])}"
            for flow in flows[:MOST_CASES]
        ]
        yield finding(
            "donor_in_other_sample",
            "warn",
            f"Far more cells than usual have another sample's genotype: {'; '.join(told)}. They were taken "
            "out of their tag's list, and are in their donor's if it has only one.",
            "That is right if they took up a wrong tag. If the sample truly holds both people, as after a "
            "transplant, give it both in the donor column of --samples, as P1|P2, and they stay in its list.",
            samples=[name for flow in flows for name in (flow["sample"], *flow["to"])],
        )


def _left_over(genetics: GeneticsSummary, stated: dict[str, str | None]) -> Iterator[Finding]:
    known = genetics.get("known")
    for sample in genetics["samples"]:
        if sample["recovered"]:
            cells = sum(donor["cells"] for donor in sample["donors"])
            whose = "a donor whom no other tag marks, and who can be no other sample in the samples table"
            advice = (
                "The name rests on that table being complete. Confirm it by the donor's sex or known "
                "genotype if you can."
            )
            if known and stated[sample["name"]] and sample["name"] not in known["unchecked"]:
                whose = f"its donor in {known['source']}"
                advice = "The list rests on the genotypes alone, so it lacks any cells with few reads."
            yield finding(
                "sample_recovered",
                "warn",
                f"The tag of {sample['name']} failed. Its {counted(cells, 'cell')} are those of {whose}.",
                advice,
                samples=[sample["name"]],
            )
    if unnamed := genetics["unnamed_donors"]:
        sizes = [f"{each['donor']} ({counted(each['cells'], 'cell')})" for each in unnamed]
        yield finding(
            "unnamed_donors",
            "warn",
            "No tag marks these donors, so their cells are negative: "
            f"{join_with_and(sizes)}. Each has a list of its own.",
            "A tag failed or is missing from the counts. If only one did, list every sample in --samples, "
            "and the donor is given to it. To name several, give --known-donors.",
        )


def _kinship(genetics: GeneticsSummary, stated: dict[str, str | None]) -> Iterator[Finding]:
    swapped = {each["sample"] for each in genetics["contradictions"]}
    for group in genetics["split_donors"]:
        if swapped.isdisjoint(group):
            yield finding(
                "donor_differs",
                "fail" if genetics["allele_counts"] else "warn",
                f"The samples table gives one donor, {stated[group[0]]}, to {join_with_and(group)}, but these cells "
                "are of different people.",
                "Two tags may be swapped: check the lab's notes and correct --samples."
                + " Or the tool was told of too many donors." * (not genetics["allele_counts"]),
                samples=group,
            )
    # Inbred animals are different donors with one genotype, which `genetics_unused` covers.
    groups = genetics["shared_donors"] if genetics["used"] else []
    clashing = [group for group in groups if len({stated[name] for name in group} - {None}) > 1]
    merged = " Or the tool merged two donors or missed a rare one." * (not genetics["allele_counts"])
    if clashing := [group for group in clashing if swapped.isdisjoint(group)]:
        yield finding(
            "same_genotype",
            "warn",
            "The samples table gives different donors to samples that have one genotype: "
            f"{'; '.join(map(join_with_and, clashing))}.",
            f"Twins and animals of one strain look so. Otherwise check --samples.{merged}",
            samples=[name for group in clashing for name in group],
        )
    if news := [
        group for group in groups if any(stated[name] is None for name in group) and group not in clashing
    ]:
        yield finding(
            "shared_donor",
            "note",
            f"These samples have one donor, so only tags tell them apart: {'; '.join(map(join_with_and, news))}.",
            f"If they should be different people, one was pooled twice.{merged}",
            samples=[name for group in news for name in group],
        )


def _mixed(genetics: GeneticsSummary, stated: dict[str, str | None]) -> Iterator[Finding]:
    mixed = [sample["name"] for sample in genetics["samples"] if sample["mixed"]]
    advice = (
        "Each sample and donor has a list of its own. If such a sample should be one person, "
        "check the lab's notes."
        + " A tool may also have split a donor or missed a rare one."
        * (not genetics["allele_counts"])
    )
    for unexpected in (True, False):
        if names := [name for name in mixed if ("|" not in (stated[name] or "|")) == unexpected]:
            yield finding(
                "mixed_sample",
                "warn" if unexpected else "note",
                f"These samples each hold several donors: {join_with_and(names)}."
                + " The samples table gives them one." * unexpected,
                advice,
                samples=names,
            )
