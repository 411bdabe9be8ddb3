"""A paragraph for a paper's methods, written from what the run did."""

from scdemultiplex.core.result import Summary
from scdemultiplex.core.settings import Counting
from scdemultiplex.core.wording import counted, join_with_and

CITATION = "Huang et al., Comput Struct Biotechnol J 21:4044-4055 (2023), doi:10.1016/j.csbj.2023.08.013"


def methods_paragraph(summary: Summary) -> str:
    sentences = [
        _calling(summary),
        *_settings(summary),
        *_rna(summary),
        *_genetics(summary),
        *_outcome(summary),
    ]
    return " ".join(sentences)


def _calling(summary: Summary) -> str:
    parameters, wells = summary["parameters"], len(summary["wells"])
    tags = counted(sum(tag["status"] != "absent" for tag in summary["tags"]), "hashtag")
    separately = f", in each of {wells} wells separately," * (wells > 1)
    opening = f"The counts of {tags} were demultiplexed{separately} with scdemultiplex {summary['version']}"
    cutoffs = "a cutoff on each hashtag's centred log ratio (CLR), set by a mixture of two Gaussians"
    if parameters["method"] == "joint":
        return (
            f"{opening}, which extends scDemultiplex ({CITATION}) with a joint model. That model fits all "
            "hashtags together, and gives each droplet its probabilities of holding one sample, two or none."
            + " Another tool's calls were one of the starts of the fit."
            * bool(parameters["initial_calls"])
        )
    if parameters["method"] == "cutoff":
        return f"{opening}, using the first stage of scDemultiplex ({CITATION}): {cutoffs}."
    start = "of another tool" if parameters["initial_calls"] else f"from {cutoffs},"
    cells = "" if parameters["refine"] == "all" else ", changing only negatives and doublets"
    return (
        f"{opening}, using the method of scDemultiplex ({CITATION}). Calls {start} were refined with "
        f"beta-binomial models at a false discovery rate of {parameters['fdr']:g}, in at most "
        f"{counted(parameters['max_iterations'], 'round')}{cells}."
    )


def _settings(summary: Summary) -> list[str]:
    parameters, sentences = summary["parameters"], []
    if cutoffs := [f"{tag} (CLR {value:.2f})" for tag, value in parameters["cutoffs"].items()]:
        sentences.append(f"Cutoffs were set by hand for {join_with_and(cutoffs)}.")
    if least := parameters["min_probability"]:
        sentences.append(f"Singlets with a probability below {least:g} were counted as negative.")
    return sentences


def _rna(summary: Summary) -> list[str]:
    if "rna" not in summary:
        return []
    rna, sentences = summary["rna"], []
    if rna["groups"]:
        use = "which changed no call"
        if any(stage["stage"] == "rna" for stage in summary["stages"]):
            use = (
                "and each group's share of unstained droplets informed the calls. "
                "Expression never chose a cell's sample"
            )
        sentences.append(
            f"To find debris and unstained cell types, droplets were sorted by gene expression "
            f"into {counted(len(rna['groups']), 'group')} (k-means on principal components), {use}."
        )
    if any(sample["sex"] != "unknown" for sample in rna["samples"]):
        sentences.append("The samples' sex was inferred from XIST and Y genes.")
    return sentences


def _genetics(summary: Summary) -> list[str]:
    if "genetics" not in summary:
        return []
    genetics = summary["genetics"]
    counts = genetics["allele_counts"]
    evidence = "Allele counts at variant sites" if counts else f"Genetic donors from {genetics['format']}"
    effect = "did not tell the samples apart, and changed no call"
    if genetics["used"]:
        changed = counted(summary["stages"][-1]["changed"], "call")
        effect = f"were combined with the hashtags, which changed {changed}"
    compared = bool(counts and genetics.get("known"))
    counting = (
        f"Each cell's alleles were counted in the BAM file, at the given sites that had at least "
        f"{Counting.min_count} molecules and a second allele in {Counting.min_maf:.0%} of them."
    )
    return [
        *[counting] * (genetics["format"] == "BAM file"),
        f"{evidence} {effect}.",
        *["The samples were compared with the donors' known genotypes."] * compared,
    ]


def _outcome(summary: Summary) -> list[str]:
    cells, classes = summary["cells"], summary["classes"]
    singlets, doublets, negatives = (
        f"{count:,} ({count / cells:.1%})"
        for count in (classes["singlets"], classes["doublets"], classes["negatives"])
    )
    lists = [sample for sample in summary["samples"] if sample["cells"]]
    sentences = [
        f"Of {counted(cells, 'droplet')}, {singlets} were assigned to {counted(len(lists), 'sample')}, "
        f"{doublets} were set aside as doublets and {negatives} were negative."
    ]
    if purities := [sample["purity"] for sample in lists if sample["purity"] is not None]:
        span = " to ".join(dict.fromkeys(f"{purity:.1%}" for purity in (min(purities), max(purities))))
        model = (
            "The joint model"
            if summary["parameters"]["method"] == "joint"
            else "A joint model of all hashtags"
        )
        sentences.append(f"{model} estimated the samples' purity at {span}.")
    if unknown := [sample["name"] for sample in lists if sample["purity"] is None]:
        sentences.append(
            f"The purity of {join_with_and(unknown)} could not be estimated, as the model fitted poorly."
        )
    return sentences
