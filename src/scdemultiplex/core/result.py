"""The one object that every output is made from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.findings import Finding, Verdict
from scdemultiplex.core.genetics import GeneticsSummary
from scdemultiplex.core.misfit import Misfit
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.rna import RnaSummary

if TYPE_CHECKING:
    from scdemultiplex.core.genotypes import Genotypes

SCHEMA_VERSION = 1
MOST_UNUSED = 3  # more tags with no signal than this would crowd out the others

Status = Literal["good", "weak", "absent"]


class ClassCounts(TypedDict):
    singlets: int
    doublets: int
    negatives: int


class SampleLabel(TypedDict):
    tags: str  # such as "HTO_1" or "HTO_1+HTO_2"
    tag_names: list[str]  # the same, one by one, since a tag's own name may hold a plus sign
    well: int


class SampleSummary(TypedDict):
    name: str
    file: NotRequired[str]  # relative to the output folder; only in a written summary
    cells: int
    labels: list[SampleLabel]  # what marks it in which well
    tags: list[str]  # the distinct `tags` of those, and their distinct wells
    wells: list[int]
    declared: bool
    status: Status  # the worst of its tags, but "absent" only if none of its labels has signal
    # The share of the list that the joint model expects to hold this sample alone, under any method.
    purity: float | None  # None for an empty list, and where `poor_fit` or `few_doublets` says why
    same_sample_doublets: int | None  # the list's droplets that are expected to hold two of its cells
    doublets: int | None  # all the doublets that are expected to remain in the list, those among them
    verdict: Verdict
    donor: str | None  # this and the next three are from the samples table
    sex: Literal["female", "male"] | None
    expected_cells: float | None
    metadata: dict[str, str]


class TagInWell(TypedDict):
    well: int
    status: Status
    reason: str
    cutoff: float | None  # CLR scale; None for a tag that was left out
    cutoff_count: float | None  # the same cutoff as a count
    cutoff_chosen: bool  # set by the user
    clr_scale: float  # g in CLR = ln(1 + count / g)
    positive_cells: int  # singlets that carry the tag
    model_cells: int  # those that the joint model finds, whatever the method and the cutoffs
    cutoff_drops: int  # of those, the cells that the cutoff took the tag from
    cutoff_adds: int  # the model's other singlets and its negatives, to which the cutoff gave the tag
    doublet_cells: int  # doublets that carry it; if it is absent but high in many cells, those cells
    signal: float | None  # median count in the singlets
    background: float | None  # median count in singlets and negatives that lack it
    signal_over_background: float | None  # signal / max(background, the well's count_unit)
    counting_noise: float | None  # the share of the scatter of both that deeper sequencing would remove


class TagSummary(TypedDict):
    name: str
    id: str
    total_count: int
    status: Status  # "absent" only if so in every well, else "weak" if so in any
    reason: str
    wells: list[TagInWell]


class RoundSummary(ClassCounts):
    round: int
    changed: int
    undone: bool


class CrossTalk(TypedDict):
    """The cells of one tag also carry another, in proportion to their own."""

    tag: str
    carries: str
    ratio: float  # counts of `carries` for each count of `tag`
    strength: float | None  # the same, as a share of what `carries` gives in its own cells; None without any


class JointSummary(TypedDict):
    converged: bool
    iterations: int
    objective: float | None  # the penalised log-likelihood for each cell, of the fit that was kept
    starts: list[float]  # the objective that each start reached
    negatives: int  # the cells that the tags alone leave Negative, whatever the method and settings
    cross_talk: list[CrossTalk]  # strongest first
    paired_tags: list[list[str]]  # tags that mark one sample with no sheet saying so; the list is the first's
    misfits: list[Misfit]  # largest share first
    count_unit: int  # the counts that weigh as one molecule: more than 1 in a table of reads
    doublets_removed: bool  # far fewer show than any whole capture has, so no list states a purity
    large_samples: list[str]  # whose cells' background would hide most second cells


class Untagged(TypedDict):
    """What the counts say of the cells that the joint model leaves negative."""

    faint_singlets: int  # listed cells that are nearly as dim: the more of these, the more fell short
    background: float | None  # their counts, as a share of the singlets' background; None without both


class WellSummary(TypedDict):
    well: int
    name: str | None  # of a merged pool or a lane
    cells: int
    stop_reason: str | None  # None if the beta-binomial stage did not run
    rounds: list[RoundSummary]
    joint: JointSummary
    untagged: Untagged


class Move(TypedDict):
    before: str
    after: str
    cells: int


class StageSummary(ClassCounts):
    stage: Literal["cutoff", "initial_calls", "betabinomial", "joint", "rna", "genetics"]
    changed: int  # against the stage before; 0 for the first
    moves: list[Move]  # largest first


class Changes(TypedDict):
    changed: int
    moves: list[Move]


class DoubletRate(TypedDict):
    called: float  # the share of droplets set aside as doublets, doubtful ones too
    with_same_sample: float | None  # the estimated share of true doublets, seen or not; None with one label


class ListComparison(TypedDict):
    """The cells that each of two callers lists for one sample."""

    name: str
    both: int
    only_ours: int
    only_theirs: int


class Tally(TypedDict):
    judged: int  # listed cells whose donor or sex is plain
    contradicted: int  # of those, the cells that do not fit their list


class Support(TypedDict):
    """What a witness says of the cells that two callers list. Our calls here are from the tags alone."""

    witness: str  # "genotypes" or "sexes"
    both: Tally
    only_ours: Tally
    only_theirs: Tally
    favours: Literal["ours", "theirs"] | None  # the caller that it contradicts less, beyond chance


class Comparison(TypedDict):
    """The final calls against another tool's."""

    source: str
    tool: str  # empty if the file does not show who wrote it
    cells: int  # that both have a call for
    differing: int
    classes: dict[str, dict[str, int]]  # cells by our class, then by theirs, each named as in `ClassCounts`
    samples: list[ListComparison]
    support: list[Support]  # for each witness that can tell lists apart


class WitnessSections(TypedDict):
    comparison: NotRequired[Comparison]  # only with another tool's calls
    genetics: NotRequired[GeneticsSummary]  # only with --genetics
    rna: NotRequired[RnaSummary]  # only if genes were read


class Summary(WitnessSections):
    schema_version: int
    version: str
    input: dict[str, Any]  # `source`, `notes` and what the reader adds
    parameters: dict[str, Any]
    cells: int
    classes: ClassCounts
    doublet_rate: DoubletRate
    stop_reason: str | None
    verdict: Verdict
    findings: list[Finding]
    warnings: list[str]  # the text of every finding above a note
    samples: list[SampleSummary]
    tags: list[TagSummary]
    stages: list[StageSummary]
    from_initial_calls: Changes | None  # the final calls against --initial-calls
    wells: list[WellSummary]


@dataclass(frozen=True)
class TagCurve:
    """One tag's counts in one well, and what the final method's fit expects of them.

    Bin `i` holds the counts from `edges[i]` up to, but not including, `edges[i + 1]`.
    """

    tag: str
    well: int
    edges: NDArray[np.int64]  # (bins + 1,) every count while small, then geometric
    observed: NDArray[np.int64]  # (bins,) cells
    background: NDArray[np.float64]  # (bins,) cells expected without the tag; zeros if nothing was fitted
    signal: NDArray[np.float64]  # (bins,) cells expected with it


@dataclass(frozen=True, repr=False)
class Result:
    """The calls of one pool, and their evidence.

    Attributes
    ----------
    calls
        One row a cell, in input order, indexed by barcode. Text columns are categorical.

        - `assignment`: the sample's name, `Doublet` or `Negative`.
        - `classification`: `Singlet`, `Doublet` or `Negative`.
        - `probability`: that the assignment is right; NaN unless the method is `joint`. For an `uncertain`
          cell it is that of the sample that fell short, which is in `runner_up`.
        - `reason`: `one_label`, `two_labels`, `no_signal`, `no_counts`, `incomplete` (part of a combination),
          `uncertain` (below `min_probability`) or `refined` (changed by the method `betabinomial`).
          With the RNA it may also be `debris` or `unstained_type`.
        - `first_tag`, `second_tag`: the two best supported tags (`A+B` for a combination); may be empty.
        - `total_count`: the sum of the cell's tag counts.
        - `cutoff_call`, `betabinomial_call`: each published stage's assignment; empty if it did not run.
        - `runner_up`, `runner_up_probability`: the next most probable assignment, if any; `joint` only.
        - `first_sample`, `second_sample`: the samples of a doublet's two tags; empty for other cells.
        - `doublet_probability`: that the droplet holds two cells, also of one sample. Under every method.
        - `rna_molecules`, `rna_group`, `rna_sex`: only with the RNA. The depth, group of like cells, and sex.
        - `tag_call`, `donor`: only with genetics. The assignment from the tags alone, and the cell's donor
          where it is known. `reason` may then also be `rescued`, `corrected`, `one_donor`, `two_donors`,
          `unnamed_donor` or `conflict`.
        - `compared_call`: only with another tool's calls. Its assignment; empty if it lacks the cell.
    summary
        What `NAME.summary.json` holds.
    pool
        The counts that were called: `barcodes`, `tags`, `counts`, `wells` and `labels`.
    curves
        Each tag's histogram and fit, for each well.
    genotypes
        Each sample's alleles, if the genetics were allele counts with their sites. They identify people.
    """

    calls: pd.DataFrame
    summary: Summary
    pool: Pool
    curves: tuple[TagCurve, ...]
    genotypes: "Genotypes | None" = None

    def __repr__(self) -> str:
        summary = self.summary
        classes = ", ".join(f"{cells:,} {name}" for name, cells in summary["classes"].items())
        return (
            f"<Result of {summary['cells']:,} cells in {len(summary['samples'])} samples: {classes}. "
            f"Verdict: {summary['verdict']}. See .calls and .summary>"
        )


def shown_samples(summary: Summary) -> list[SampleSummary]:
    """All the samples, less the tags with no sample name and no signal if those are many."""
    samples = summary["samples"]
    used = [
        sample for sample in samples if sample["status"] != "absent" or sample["declared"] or sample["cells"]
    ]
    return used if len(samples) - len(used) > MOST_UNUSED else list(samples)


def called_by_tags(summary: Summary) -> bool:
    """False if the pool had no usable tag, so that its samples are the donors that the genetics found."""
    return "genetics" not in summary or any(tag["status"] != "absent" for tag in summary["tags"])


def sexes_of_donors(summary: Summary) -> dict[str, str]:
    """Each list's sex by its RNA, where the lists are donors, which it helps to name."""
    samples = summary["rna"]["samples"] if "rna" in summary and not called_by_tags(summary) else []
    return {sample["name"]: sample["sex"] for sample in samples}


def other_sex_shares(summary: Summary) -> dict[str, float]:
    """For each list where the RNA could measure it, the share that is of the other sex."""
    samples = summary["rna"]["samples"] if "rna" in summary else []
    return {sample["name"]: sample["other_sex"] for sample in samples if sample["other_sex"] is not None}


def indices_among(column: "pd.Series[str]", names: list[str]) -> NDArray[np.intp]:
    """Each value's index among the names, or -1."""
    return np.asarray(column.astype("category").cat.set_categories(names).cat.codes, dtype=np.intp)
