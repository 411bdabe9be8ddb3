"""The RNA beside the tags: what the inputs hand to the calling, and what the summary says of it."""

from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

Sex = Literal["female", "male", "unknown"]
# `unstained` is a cell type that took no stain. `lost_sample` lacks tags too, but may be a whole sample.
# `debris` holds the droplets with little RNA, and none that shows a cell type.
GroupKind = Literal["cells", "doublets", "debris", "unstained", "lost_sample"]


@dataclass(frozen=True)
class GeneCounts:
    """As much of the genes' matrix as is used. Each row is a cell of the pool, in the pool's order."""

    in_matrix: NDArray[np.bool_]  # (cells,) the matrix has the cell; if not, all its counts are 0
    molecules: NDArray[np.int64]  # (cells,)
    genes: NDArray[np.int64]  # (cells,) genes with a molecule
    mitochondrial: NDArray[np.int64] | None  # (cells,) molecules; None without such genes
    y: NDArray[np.int64]  # (cells,) molecules of the Y genes of the cell's own species
    xist: NDArray[np.int64]  # (cells,) and of its XIST
    host: NDArray[np.bool_]  # (cells,) most of its molecules are a mouse's, in a reference of two species
    variable: NDArray[np.uint8]  # (cells, variable genes) molecules, up to 255
    variable_names: tuple[str, ...]
    sampled: NDArray[np.intp]  # a bounded sample of the rows with molecules, in an order set by barcode


@dataclass(frozen=True)
class Expression:
    """The genes of a pool's cells."""

    source: str  # the matrix's name, for messages and the summary
    counts: GeneCounts | None  # None if nothing can be judged, as from normalised values
    notes: tuple[str, ...] = ()  # what is left out and why, a sentence each


class RnaQuality(TypedDict):
    """The medians of some cells; None without any."""

    name: str  # of a sample or a class
    cells: int
    molecules: float | None
    genes: float | None
    mitochondrial: float | None  # a share of the molecules


class RnaSample(RnaQuality):
    sex: Sex
    other_sex: float | None  # the share of the list with the other sex's genes; None if not measurable
    other_sex_at_least: float | None  # the same, less what chance could give
    groups: list[int]  # the list's cells in each of the summary's groups
    unlisted: int  # droplets that the RNA took off the list


class RnaGroup(RnaQuality):
    """Cells of like expression. `name` is as in the calls' `rna_group`."""

    kind: GroupKind
    unstained: float  # the fitted share of droplets that carry no tag of their own
    markers: list[str]  # the most telling first
    singlets: int
    doublets: int
    negatives: int


class RnaWell(TypedDict):
    well: int
    explained: int  # of the cells that the tags alone leave negative: debris, or of an unstained type


class RnaNegatives(TypedDict):
    """What the final negatives are."""

    debris: int  # those whose RNA rules a cell out
    unstained_type: int
    other: int
    other_molecules: float | None  # the median of the others, as a share of the singlets'


class RnaSummary(TypedDict):
    """With `used` false, the lists are empty and the counts 0."""

    source: str
    used: bool
    notes: list[str]
    molecules: float | None  # this and the next two are the medians of all cells
    genes: float | None
    mitochondrial: float | None
    classes: list[RnaQuality]  # Singlet, Doublet and Negative
    samples: list[RnaSample]
    groups: list[RnaGroup]  # largest first
    wells: list[RnaWell]
    negatives: RnaNegatives
    unlisted: int  # cells that the RNA took off the lists
