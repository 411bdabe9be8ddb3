"""What the genetics found: swapped names, samples that no tag marks, and the experiment's design."""

from collections.abc import Iterator
from itertools import chain, combinations
from statistics import median_low

from scdemultiplex.core.findings import Finding, Severity, finding
from scdemultiplex.core.genetics import GeneticsSummary
from scdemultiplex.core.result import Summary
from scdemultiplex.core.wording import abridged_list, counted, join_with_and

FEW_MATCHED = 0.8  # of the cells: if the genetics have fewer, they are probably not whole
FEW_WITH_READS = 0.5
MOST_CASES = 8  # in one message
# A list's rescued cells, beyond the usual, could be another sample if they are so many.
RESCUED_OF_LIST, RESCUED_OF_POOL, RESCUED_CELLS = 0.2, 0.04, 20

TO_NAME_DONORS = (
    " To name the lists, give --known-donors, or go by the sex that the RNA shows. A donor's number means "
    "nothing in another pool."
)
# For a list that rests on the reads alone: why it may be less pure than it states, and what to do.
MUCH_DEBRIS = 0.15  # of the droplets
SURE_LIST = 0.95  # a list of this purity has too few doubtful cells to hold much debris
DOUBTS = {
    "few_reads": (
        "These lists rest on so few reads at the variant sites that one may hold two donors",
        "Check the number of lists against the donors that were pooled. Count the alleles at more sites.",
    ),
    "debris": (
        "These lists may hold debris, as they have many shallow droplets, or the ambient RNA's alleles",
        "Remove the droplets with little RNA from these lists, or give the genes' matrix as --rna.",
    ),
}


def about_genetics(summary: Summary) -> Iterator[Finding]:
    stated = {sample["name"]: sample["donor"] for sample in summary["samples"]}
    genetics = summary.get("genetics")
    if genetics:
        yield from _swaps(genetics)
        yield from _beside_debris(summary, genetics)
        yield from _lists_without_tags(summary, genetics)
        yield from _left_over(summary, genetics)
        yield from _moved(summary, genetics)
        yield from _kinship(genetics, stated)
        yield from _coverage(summary["cells"], genetics)
    yield from _unchecked(genetics, stated)


def _from_tool(genetics: GeneticsSummary, advice: str) -> str:
    """A further cause, where the donors are a genetic tool's clusters."""
    return "" if genetics["allele_counts"] else f" Or the tool {advice}."


def _swaps(genetics: GeneticsSummary) -> Iterator[Finding]:
    if wrong := genetics["contradictions"]:
        cases = [
            f"{each['sample']} should be {each['expected']}, but its cells are {each['found'] or 'not'}"
            for each in wrong
        ]
        swaps = [
            f" {first['sample']} and {second['sample']} seem to be swapped."
            for first, second in combinations(wrong, 2)
            if (first["expected"], first["found"]) == (second["found"], second["expected"])
        ]
        source = (genetics["known"] or genetics)["source"]
        yield finding(
            "sample_swap",
            "fail",
            f"The donors in {source} contradict the samples: {'; '.join(cases)}.{''.join(swaps)}",
            "The lists are named by their tags, so these bear the wrong names, unless the genotypes do. "
            "Check the lab's notes, correct --samples and run again.",
            samples=[each["sample"] for each in wrong],
        )
    if conflicts := genetics["well_conflicts"]:
        cases = []
        for each in conflicts[:MOST_CASES]:
            (first, second), (early, late) = each["samples"], each["wells"]
            match = f", and matches {join_with_and(each['matches'])} there" if each["matches"] else ""
            cases.append(f"{second} in well {late} is another person than {first} in well {early}{match}")
        more = "; and more" if len(conflicts) > MOST_CASES else ""
        yield finding(
            "sample_swap",
            _severity_of_a_swap(genetics),
            f"The wells contradict each other: {'; '.join(cases)}{more}.",
            "A sample's list joins its wells, so it now holds several people. Check the lab's notes, give "
            "each well its own rows in --samples, and run again.",
            samples=[name for each in conflicts for name in each["samples"]],
        )


def _severity_of_a_swap(genetics: GeneticsSummary) -> Severity:
    """Two clusters of a tool may be one person, which two sets of allele counts cannot."""
    return "fail" if genetics["allele_counts"] else "warn"


def _unchecked(genetics: GeneticsSummary | None, stated: dict[str, str | None]) -> Iterator[Finding]:
    if genetics and (known := genetics["known"]):
        wrong = {each["sample"] for each in genetics["contradictions"]}
        if samples := [name for name in known["unchecked"] if name not in wrong]:
            yield finding(
                "donors_unchecked",
                "warn",
                f"No donor in {known['source']} confirms {join_with_and(samples)}, so a swap would not show. "
                f"Its donors are {abridged_list(known['names'], 40)}.",
                "Spell the donor column of --samples as that file does. If the names agree, check the file: "
                "it may be of other people or of another genome build, have sites on the other strand, or "
                "have missing calls filled in as 0/0. Otherwise there are too few cells or reads.",
                samples=samples,
            )
    elif any(stated.values()) and not (genetics and any(each["donors"] for each in genetics["samples"])):
        cause = f"{genetics['source']} shows no donors" if genetics else "no genetics were given"
        yield finding(
            "donors_unchecked",
            "note",
            f"The donor column of the samples table was not checked, since {cause}.",
            "A swap of two samples shows with --genetics and --known-donors.",
        )


def _lists_without_tags(summary: Summary, genetics: GeneticsSummary) -> Iterator[Finding]:
    """The donors that became samples, and any list that rests on the reads alone and may be impure."""
    samples = summary["samples"]
    if donors := [each["name"] for each in samples if not each["declared"] and not any(each["tags"])]:
        cause = "The tags failed to mark the cells" if summary["tags"] else "The pool has no tags"
        yield finding(
            "donors_as_samples",
            "warn" if summary["tags"] else "note",
            f"{cause}, so each donor is a sample: {abridged_list(donors, 40)}. Samples of one genotype, such "
            "as those of one person or of twins, cannot be told apart, and share a list.",
            "Check that so many people were pooled." + ("" if genetics["known"] else TO_NAME_DONORS),
            tags=[tag["name"] for tag in summary["tags"] if tag["status"] == "absent"],
        )
        if unplaced := [each["name"] for each in samples if each["declared"] and not each["cells"]]:
            people = {each["donor"] or each["name"] for each in samples if each["name"] in unplaced}
            yield finding(
                "samples_without_lists",
                "warn",
                f"The reads cannot tell which cells are {join_with_and(unplaced)}. The samples table gives "
                f"them {counted(len(people), 'donor')}, and the reads give {len(donors)}.",
                "A list takes a sample's name only if --known-donors has its donor, and that donor has no "
                "other sample. If lists are lacking, a donor may have too few cells, or share a list.",
                samples=[*unplaced, *donors],
            )
    for doubt, (cause, advice) in DOUBTS.items():
        doubted = [[each["name"]] for each in genetics["samples"] if each.get("doubt") == doubt]
        yield from _group_finding("doubtful_donors", "warn", doubted, cause, advice)


def _beside_debris(summary: Summary, genetics: GeneticsSummary) -> Iterator[Finding]:
    """Lists that may hold debris with a speck of their tag, whose few reads cannot tell it from a dim cell.

    By the tags alone debris lowers every purity, as it counts as unstained cells. The reads end that
    allowance, so they must not let such a list pass. The RNA, if it was read, counts the debris itself.
    """
    unsure = [sample["name"] for sample in summary["samples"] if (sample["purity"] or 1) < SURE_LIST]
    has_rna = "rna" in summary and summary["rna"]["used"]
    if unsure and not has_rna and genetics["ambient_droplets"] > MUCH_DEBRIS * summary["cells"]:
        yield finding(
            "debris",
            "warn",
            f"About {genetics['ambient_droplets']:,} droplets have the alleles of ambient RNA. Others may "
            f"pass for dim cells of {join_with_and(unsure)}, and the purity does not allow for that.",
            "Filter the cells by their molecules, or give the genes' matrix as --rna.",
            samples=unsure,
        )


def _left_over(summary: Summary, genetics: GeneticsSummary) -> Iterator[Finding]:
    known = genetics["known"]
    for sample, by_reads in zip(summary["samples"], genetics["samples"], strict=True):
        is_confirmed = known and sample["name"] not in known["unchecked"]
        if by_reads["recovered"] and sample["declared"] and (any(sample["tags"]) or not is_confirmed):
            whose = "a donor whom no tag marks, and who can be no other sample in the samples table"
            advice = (
                "The name rests on that table being complete. Confirm it by the donor's sex or known "
                "genotype if you can."
            )
            if known and is_confirmed and sample["donor"]:
                whose = f"its donor in {known['source']}"
                advice = "The list rests on the genotypes alone, so it lacks any cells with few reads."
            yield finding(
                "sample_recovered",
                "warn",
                f"No tag marks {sample['name']}. Its {counted(sample['cells'], 'cell')} are of {whose}.",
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


def _moved(summary: Summary, genetics: GeneticsSummary) -> Iterator[Finding]:
    """Cells that only their reads put into a list, where they are far more than the other lists gained."""
    if flows := genetics["flows"]:
        cases = [
            f"about {counted(flow['cells'], 'cell')} with the tag of {flow['sample']} are of the donor of "
            f"{join_with_and(flow['to'])}"
            for flow in flows[:MOST_CASES]
        ]
        yield finding(
            "donor_in_other_sample",
            "warn",
            f"Far more cells than usual have another sample's genotype: {'; '.join(cases)}. They were taken "
            "out of their tag's list, and are in their donor's if it has only one.",
            "That is right if they took up a wrong tag. If the sample truly holds both people, as after a "
            "transplant, give it both in the donor column of --samples, as P1|P2, and they stay in its list.",
            samples=[name for flow in flows for name in (flow["sample"], *flow["to"])],
        )
    sizes = {
        sample["name"]: (by_reads["tag_cells"], sample["cells"])
        for sample, by_reads in zip(summary["samples"], genetics["samples"], strict=True)
        if by_reads["tag_cells"] and not by_reads["recovered"]
    }
    usual_growth = max(median_low([after / before for before, after in sizes.values()] or [1]), 1)
    for name, (before, after) in sizes.items():
        notable = max(min(RESCUED_OF_LIST * after, RESCUED_OF_POOL * summary["cells"]), RESCUED_CELLS)
        by_chance = 2 * abs(after - before) ** 0.5  # two standard errors of the cells that it gained
        if after - usual_growth * before > notable + by_chance:
            yield finding(
                "many_rescued",
                "warn",
                f"The tags give {name} {counted(before, 'cell')}, and the genotypes {after:,}: far more than "
                "the other lists gain.",
                "That is right if its stain missed many cells. But if a sample with the same genotype was "
                "pooled and its tag is missing, they are that sample's: then go by the column tag_call.",
                samples=[name],
            )


def _kinship(genetics: GeneticsSummary, stated: dict[str, str | None]) -> Iterator[Finding]:
    swapped = {each["sample"] for each in genetics["contradictions"]}
    for group in filter(swapped.isdisjoint, genetics["split_donors"]):
        yield finding(
            "donor_differs",
            _severity_of_a_swap(genetics),
            f"The samples table gives one donor, {stated[group[0]]}, to {join_with_and(group)}, but these "
            "cells are not all of one person.",
            "Two tags may be swapped: check the lab's notes and correct --samples."
            + _from_tool(genetics, "was told of too many donors"),
            samples=group,
        )
    # Inbred animals are different donors with one genotype, which `genetics_unused` covers.
    groups = list(filter(swapped.isdisjoint, genetics["shared_donors"] if genetics["used"] else []))
    against_table = [group for group in groups if len({stated[name] for name in group} - {None}) > 1]
    unstated = [group for group in groups if not all(map(stated.get, group)) and group not in against_table]
    mixed = [[sample["name"]] for sample in genetics["samples"] if sample["mixed"]]
    stated_as_one = [group for group in mixed if "|" not in (stated[group[0]] or "|")]
    merged = _from_tool(genetics, "merged two donors or missed a rare one")
    about_mixed = (
        "Each sample and donor has a list of its own. If such a sample should be one person, check the lab's "
        "notes." + _from_tool(genetics, "split a donor or missed a rare one")
    )
    yield from _group_finding(
        "same_genotype",
        "warn",
        against_table,
        "The samples table gives different donors to samples that have one genotype",
        f"Twins and animals of one strain look so. Otherwise check --samples.{merged}",
    )
    yield from _group_finding(
        "shared_donor",
        "note",
        unstated,
        "These samples have one donor, so the reads cannot tell them apart",
        f"If they should be different people, one was pooled twice.{merged}",
    )
    message = "The samples table gives one donor to these samples, but each holds several"
    yield from _group_finding("mixed_sample", "warn", stated_as_one, message, about_mixed)
    others = [group for group in mixed if group not in stated_as_one]
    yield from _group_finding(
        "mixed_sample", "note", others, "These samples each hold several donors", about_mixed
    )


def _group_finding(
    code: str, severity: Severity, groups: list[list[str]], message: str, advice: str
) -> Iterator[Finding]:
    """One finding that ends with these groups of samples, if there are any."""
    if groups:
        listed = "; ".join(map(join_with_and, groups))
        yield finding(code, severity, f"{message}: {listed}.", advice, samples=chain(*groups))


def _coverage(cells: int, genetics: GeneticsSummary) -> Iterator[Finding]:
    matched, judged = genetics["matched_cells"], genetics["cells_with_evidence"]
    if judged < FEW_MATCHED * cells:
        yield finding(
            "few_cells_with_genetics",
            "warn" if matched < FEW_MATCHED * cells or judged < FEW_WITH_READS * cells else "note",
            f"{genetics['source']} says nothing of {cells - judged:,} of the {cells:,} cells, and lacks the "
            f"barcodes of {cells - matched:,}. Their calls rest on the tags alone.",
            "Check that the file is whole, and was made for these cells. If the reads are in several BAM "
            "files, as those of cellranger multi are, give all of them, or the outs folder.",
        )
    if not genetics["used"]:
        yield finding(
            "genetics_unused",
            "note",
            f"{genetics['source']} does not tell these samples apart, so the calls are those of the tags.",
            "That is expected for inbred animals, for one donor, and where every sample holds every donor. "
            "Otherwise there are too few reads, or the genetics are of other cells.",
        )
