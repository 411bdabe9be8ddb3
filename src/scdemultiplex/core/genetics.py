"""What `--genetics` holds for the cells of a pool, and what the summary says of it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NotRequired, TypeAlias, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class AlleleCounts:
    """Each cell's reads at variant sites."""

    source: str  # the input's name, without folders
    format: str
    found: NDArray[np.bool_]  # (cells,) the input has this barcode
    ref_reads: "csr_array"  # (cells, sites)
    alt_reads: "csr_array"  # (cells, sites)
    sites: pd.DataFrame | None  # as in `Genotypes`; None if no VCF came with the counts


@dataclass(frozen=True)
class Clusters:
    """A genetic tool's word on each cell. A cell of which it says nothing has likelihoods of all zeros."""

    source: str
    format: str
    found: NDArray[np.bool_]  # (cells,)
    names: tuple[str, ...]
    named: tuple[bool, ...]  # for each cluster, whether its name is a person's, and not just a number
    calls: NDArray[np.int32]  # (cells,) a cluster, DOUBLET, or NEGATIVE for unassigned
    singlets: NDArray[np.float64]  # (clusters, cells) log-likelihoods, up to a constant for each cell
    partners: NDArray[np.float64]  # (clusters, cells) those of a doublet with the cell's best cluster
    weighed: bool  # the tool gave the likelihoods; otherwise they only stand for its calls


Genetics: TypeAlias = AlleleCounts | Clusters


@dataclass(frozen=True)
class KnownDonors:
    """The genotypes of `--known-donors`. They identify people."""

    source: str
    names: tuple[str, ...]
    sites: pd.DataFrame  # as in `Genotypes`
    dosages: NDArray[np.float32]  # (donors, sites) copies of the alternative allele, 0 to 2; NaN if unknown


class DonorCells(TypedDict):
    donor: str
    cells: int
    file: NotRequired[str]  # relative to the output folder, where this donor's cells have a list


class SampleDonors(TypedDict):
    name: str
    mixed: bool  # it holds several donors
    donors: list[DonorCells]  # largest first
    tag_cells: int  # its singlets by the tags alone
    recovered: bool  # its tag failed, and its cells are those of a donor that was left over
    # Why such a list, which rests on the reads alone, may be less pure than it states.
    doubt: NotRequired[Literal["few_reads", "debris"] | None]


class Contradiction(TypedDict):
    """The donors are known by name, and the sample is not the one that it is said to be."""

    sample: str
    expected: str
    found: str | None  # None if it is none of the known donors


class WellConflict(TypedDict):
    """A sample, or two of one donor, in two wells, where they are different people."""

    samples: list[str]  # one for each of the wells
    wells: list[int]
    matches: list[str]  # the samples of the first well that are the person of the second


class Flow(TypedDict):
    """Cells with a sample's tag that are of another's donor: a graft, or wrong tags."""

    sample: str
    to: list[str]  # that donor's samples
    cells: int


class KnownNames(TypedDict):
    source: str  # `--known-donors`, or a tool's result that names people
    names: list[str]
    unchecked: list[str]  # the samples that none of these people confirms


class GeneticsSummary(TypedDict):
    """Counts of cells and names of donors. Nothing here tells a genotype."""

    source: str
    format: str
    allele_counts: bool
    matched_cells: int  # the input has their barcodes
    cells_with_evidence: int
    used: bool  # the genetics tell donors apart and agree with the tags, in some well
    changes: dict[str, int]  # cells, for each of the reasons that genetics gives
    samples: list[SampleDonors]
    shared_donors: list[list[str]]  # samples of one well that are one person
    split_donors: list[list[str]]  # samples that the sheet gives one donor, and that are not one person
    unnamed_donors: list[DonorCells]
    contradictions: list[Contradiction]
    ambient_droplets: int  # they show no tag, and their reads are like ambient RNA
    well_conflicts: list[WellConflict]
    flows: list[Flow]
    known: KnownNames | None
