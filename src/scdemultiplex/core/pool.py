"""A pool as read and checked: what the inputs hand to the calling."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.rna import Expression

# A call is the index of a label, or one of these.
NEGATIVE = -1
DOUBLET = -2
CLASS_NAMES = {NEGATIVE: "Negative", DOUBLET: "Doublet"}


@dataclass(frozen=True)
class Label:
    """What a stained cell of one sample carries in one well: a tag, or a combination of tags.

    A sample that pools tags, or spans wells, has several labels.
    """

    sample: str
    tags: tuple[int, ...]  # columns of `Pool.counts`
    well: int = 1
    declared: bool = False  # named in the samples table


@dataclass(frozen=True)
class SampleFacts:
    """What the samples table says of a sample, beside its tags."""

    donor: str | None = None  # as typed; see `donors`
    expected_cells: float | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)  # the other columns and the sex, as typed
    sex: Literal["female", "male"] | None = None

    @property
    def donors(self) -> tuple[str, ...]:
        """The donors that the sample holds: `P1|P2` is two."""
        names = (name.strip() for name in (self.donor or "").split("|"))
        return tuple(dict.fromkeys(filter(None, names)))


@dataclass(frozen=True)
class ComparedCalls:
    """Another tool's calls of a pool's cells. They are shown beside ours, and change none."""

    source: str  # the file's name
    tool: str  # such as "Cell Ranger" or "HTODemux"; empty if the file does not show who wrote it
    calls: NDArray[np.int32]  # (cells,) index into `Pool.labels`, NEGATIVE or DOUBLET
    has_call: NDArray[np.bool_]  # (cells,) the file has the cell; the others' calls are NEGATIVE


@dataclass(frozen=True)
class Pool:
    """The called cells' tag counts, and what the user said about them.

    In each well, every tag belongs to at least one label, and no two labels have the same tags. The
    exception is a pool that is called by its genetics alone. It has no tags, so `counts` has no columns, and
    its labels are the sheet's samples, if there is a sheet, each with an empty `tags`.
    """

    source: str  # the input's name for messages and the summary: no folders, so that results are portable
    barcodes: NDArray[np.object_]  # (cells,) distinct strings, in output order
    tags: tuple[str, ...]  # distinct
    counts: NDArray[np.int32]  # (cells, tags); a listed cell that the input lacks is all zero
    wells: NDArray[np.int32]  # (cells,) all 1 unless the input holds several wells
    labels: tuple[Label, ...]
    tag_ids: tuple[str, ...] = ()  # each tag's feature id
    well_names: Mapping[int, str] = field(default_factory=dict)  # of merged pools and lanes, by number
    sample_facts: Mapping[str, SampleFacts] = field(default_factory=dict)  # for the declared samples
    cutoffs: Mapping[tuple[int, int], float] = field(default_factory=dict)  # (well, tag column) to chosen CLR
    initial_calls: NDArray[np.int32] | None = None  # (cells,) index into `labels`, NEGATIVE or DOUBLET
    compared: ComparedCalls | None = None  # --compare; else the initial calls, or Cell Ranger's own
    described: Mapping[str, Any] = field(default_factory=dict)  # JSON facts for the summary's `input`
    notes: tuple[str, ...] = ()  # what was read and chosen, a sentence each
    warnings: tuple[str, ...] = ()
    expression: Expression | None = field(default=None, repr=False)  # the input's own genes, if asked for

    def tag_names(self, label: Label) -> str:
        """Such as `HTO_1`, or `HTO_1+HTO_2`."""
        return "+".join(self.tags[tag] for tag in label.tags)

    @property
    def samples(self) -> list[str]:
        """Sample names, in the order of their first label."""
        return list(dict.fromkeys(label.sample for label in self.labels))
