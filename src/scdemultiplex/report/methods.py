"""The report's prose: a paragraph for a paper's methods, and advice on loading."""

import math
from collections.abc import Iterator, Sequence

from scdemultiplex.core.result import Summary, called_by_tags
from scdemultiplex.core.settings import Counting
from scdemultiplex.core.wording import counted, join_with_and

CITATION = "Huang et al., Comput Struct Biotechnol J 21:4044-4055 (2023), doi:10.1016/j.csbj.2023.08.013"
MOST_DOUBLETS = 0.6  # of the droplets: no run is loaded so heavily, so a higher rate has another cause


def methods_paragraph(summary: Summary) -> str:
    """What this run did, and how it ended. It is pasted into papers, so no list in it is abridged."""
    return " ".join([*_calling(summary), *_genetics(summary), *_rna(summary), *_outcome(summary)])


def _all_of(names: Sequence[str]) -> str:
    return join_with_and(names, most=len(names))


def _calling(summary: Summary) -> Iterator[str]:
    parameters, wells = summary["parameters"], len(summary["wells"])
    method, from_another_tool = parameters["method"], parameters["initial_calls"]
    tags = counted(sum(tag["status"] != "absent" for tag in summary["tags"]), "hashtag")
    separately = f", in each of {wells} wells separately," if wells > 1 else ""
    opening = f"The counts of {tags} were demultiplexed{separately} with scdemultiplex {summary['version']}"
    if not called_by_tags(summary):
        failed = "The hashtags gave no signal. " if summary["tags"] else ""
        yield (
            f"{failed}Droplets were assigned to donors{separately} with scdemultiplex {summary['version']}, "
            "which gives each its probabilities of holding one donor's cell, two donors' or none."
        )
    elif method == "joint":
        yield (
            f"{opening}, which extends scDemultiplex ({CITATION}) with a joint model. That model fits all "
            "hashtags together, and gives each droplet its probabilities of holding one sample, two or none."
        )
        if from_another_tool:
            yield "Another tool's calls were one of the starts of the fit."
    elif method == "cutoff":
        yield (
            f"{opening}, using the first stage of scDemultiplex ({CITATION}): a cutoff on each hashtag's "
            "centred log ratio (CLR)."
        )
    else:
        start = (
            "of another tool"
            if from_another_tool
            else "from a cutoff on each hashtag's centred log ratio (CLR)"
        )
        scope = "" if parameters["refine"] == "all" else ", changing only negatives and doublets"
        yield (
            f"{opening}, using the method of scDemultiplex ({CITATION}). Calls {start} were refined with "
            f"beta-binomial models at a false discovery rate of {parameters['fdr']:g}, in at most "
            f"{counted(parameters['max_iterations'], 'round')}{scope}."
        )

    by_hand = [f"{tag} (CLR {value:.2f})" for tag, value in parameters["cutoffs"].items()]
    if by_hand:
        binding = (
            ": each counted as present above its cutoff, and as absent otherwise" if method == "joint" else ""
        )
        yield f"Cutoffs were set by hand for {_all_of(by_hand)}{binding}."
    fits = [fit for tag in summary["tags"] for fit in tag["wells"]]
    any_fitted = any(fit["cutoff"] is not None and not fit["cutoff_chosen"] for fit in fits)
    if any_fitted and method != "joint" and not from_another_tool:
        yield f"{'The other' if by_hand else 'The'} cutoffs were set by a mixture of two Gaussians."
    if least := parameters["min_probability"]:
        yield f"Singlets with a probability below {least:g} were counted as negative."


def _rna(summary: Summary) -> Iterator[str]:
    if "rna" not in summary:
        return
    rna = summary["rna"]
    if rna["groups"]:
        effect = "This changed no call."
        if rna["unlisted"]:
            effect = (
                f"This took {counted(rna['unlisted'], 'droplet')} with a faint hashtag out of the samples; "
                "expression never chose a cell's sample."
            )
        yield (
            "To find debris and unstained cell types, droplets were clustered by gene expression into "
            f"{counted(len(rna['groups']), 'group')} (k-means on principal components). {effect}"
        )
    if any(sample["sex"] != "unknown" for sample in rna["samples"]):
        yield "The samples' sex was inferred from XIST and Y genes."


def _genetics(summary: Summary) -> Iterator[str]:
    if "genetics" not in summary:
        return
    genetics = summary["genetics"]
    if genetics["format"] == "BAM file":
        yield (
            "Each cell's alleles were counted in the BAM file, at the given sites that had at least "
            f"{Counting.min_count} molecules and a second allele in {Counting.min_maf:.0%} of them."
        )
    from_alleles = genetics["allele_counts"]
    evidence = (
        "Allele counts at variant sites" if from_alleles else f"Genetic donors from {genetics['format']}"
    )
    if not called_by_tags(summary):
        yield f"{evidence} were the only evidence of a cell's donor."
    elif genetics["used"]:
        changed = next(stage["changed"] for stage in summary["stages"] if stage["stage"] == "genetics")
        yield f"{evidence} were combined with the hashtags, which changed {counted(changed, 'call')}."
    else:
        yield f"{evidence} did not tell the samples apart, and changed no call."
    if from_alleles and genetics.get("known"):
        yield "The samples were compared with the donors' known genotypes."


def _outcome(summary: Summary) -> Iterator[str]:
    cells, classes = summary["cells"], summary["classes"]
    singlets, doublets, negatives = (
        f"{count:,} ({count / cells:.1%})"
        for count in (classes["singlets"], classes["doublets"], classes["negatives"])
    )
    purity_of = {sample["name"]: sample["purity"] for sample in summary["samples"] if sample["cells"]}
    yield (
        f"Of {counted(cells, 'droplet')}, {singlets} were assigned to {counted(len(purity_of), 'sample')}, "
        f"{doublets} were set aside as doublets and {negatives} were negative."
    )
    estimates = {name: purity for name, purity in purity_of.items() if purity is not None}
    unknown = [name for name in purity_of if name not in estimates]
    if estimates:
        lowest, highest = f"{min(estimates.values()):.1%}", f"{max(estimates.values()):.1%}"
        span = lowest if lowest == highest else f"{lowest} to {highest}"
        model = "The model" if summary["parameters"]["method"] == "joint" else "A joint model of all hashtags"
        whose = _all_of(list(estimates)) if unknown else "each sample"
        yield f"{model} estimated the purity of {whose} at {span}."
    if unknown:
        yield f"The purity of {_all_of(unknown)} could not be estimated."


def loading_advice(summary: Summary) -> str:
    """A few sentences on what other loading would give; or nothing, if no doublet rate could be measured.

    Cells fall into droplets at random, so a droplet's cells are Poisson, with a mean `m` that grows in
    proportion to the cells loaded. Then

        doublet rate = 1 - m / (exp(m) - 1),  about m/2 - m**2/12
        singlets ∝ m * exp(-m)

    The measured rate gives `m`, by the approximation, which is within 3% up to a rate of 0.5.
    """
    rate = summary["doublet_rate"]["with_same_sample"]
    if not rate or rate > MOST_DOUBLETS:
        return ""
    mean = 3 - math.sqrt(9 - 12 * rate)
    doublets_left = sum(sample["doublets"] or 0 for sample in summary["samples"])
    singlets = summary["classes"]["singlets"] - doublets_left

    markers = "tags" if called_by_tags(summary) else "donors"

    def outcome(load: float) -> str:
        """What `load` times as many cells would give."""
        new_singlets = singlets * load * math.exp(mean - load * mean)
        new_rate = 1 - load * mean / math.expm1(load * mean)
        return f"{round(new_singlets, -1):,.0f} ({new_rate:.0%} doublets)"

    return (
        f"The lists hold about {round(singlets, -1):,} true singlets. Loading half as many cells would give "
        f"about {outcome(0.5)}, and twice as many about {outcome(2)}. Pooling twice as many {markers} would "
        "add no singlets, but would halve the doublets that hide in the lists as two cells of one sample."
    )
