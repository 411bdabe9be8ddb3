"""The one object that every format gives: features, barcodes and a stream of counts.

A matrix may be larger than the memory, so its counts stay in their file. They are only ever read through
`Matrix.entries`, as blocks of (feature, barcode, count). `are_counts` says what a count is, for all readers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.inputs.limits import MAX_COUNT
from scdemultiplex.inputs.packed_barcodes import PackedBarcodes, decoded
from scdemultiplex.inputs.remarks import Remarks

BLOCK_ENTRIES = 2_000_000
TABLE_BLOCK_ENTRIES = 100_000  # a table is in memory already, and small blocks stay in the processor's cache
# Log-normalised values stay below log2 of a million. The counts of a pool's commonest genes go far above it.
LARGEST_LOGARITHM = 20

# Feature types: three of Cell Ranger's, and ours for a table's column of text or fractions.
GENE = "Gene Expression"
ANTIBODY = "Antibody Capture"
MULTIPLEXING = "Multiplexing Capture"
NOT_COUNTS = "Not counts"
UNTYPED = ("", NOT_COUNTS)  # these may be genes; in a table, corrected genes are columns of fractions

Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]
Strings = NDArray[np.object_]


class Block(NamedTuple):
    """Some entries of a matrix, in three arrays of one length: indexes from 0, and values as stored."""

    feature: NDArray[np.integer[Any]]
    barcode: NDArray[np.integer[Any]]
    count: NDArray[Any]  # type: ignore[assignment]  # hides tuple.count


class Scale(IntEnum):
    """What a matrix's values are, from the most useful to the least."""

    RAW = 0
    CORRECTED = 1  # counts less their ambient part, as SoupX and DecontX leave them: fractions of molecules
    DOUBTFUL = 2  # only small fractions: logarithms of some kind, or the corrected counts of shallow cells
    TRANSFORMED = 3  # certainly no counts: the usual logarithms, negative values, or no numbers at all


def are_counts(values: NDArray[Any]) -> Mask:
    """Which values are counts: whole numbers from 0 to the limit."""
    if values.dtype.kind != "f":
        return (values >= 0) & (values <= np.int64(MAX_COUNT))
    is_whole: Mask = values == np.rint(values)
    return is_whole & (values >= 0) & (values <= np.float32(MAX_COUNT))


def scale_of(block: Block) -> Scale:
    """What one block shows of its matrix's scale. Only the values that are no counts have a say."""
    if block.count.dtype == np.uint16:  # as most of Cell Ranger's counts come; it can hold nothing else
        return Scale.RAW
    is_fraction = ~are_counts(block.count)
    fractions, barcodes = block.count[is_fraction].astype(float), block.barcode[is_fraction]
    if not len(fractions):
        return Scale.RAW
    if not 0 < fractions.min() <= fractions.max() < MAX_COUNT:  # which NaN fails too
        return Scale.TRANSFORMED
    if fractions.max() > LARGEST_LOGARITHM:
        return Scale.CORRECTED
    return Scale.TRANSFORMED if _is_log_normalised(fractions[barcodes == barcodes[0]]) else Scale.DOUBTFUL


def _is_log_normalised(values: NDArray[np.float64]) -> bool:
    """Whether one cell's values are ln(1 + factor * count), as scanpy and Seurat normalise them.

    Its three lowest values then stand for 1, 2 and 3 molecules. Corrected counts all but never do.
    """
    lowest = np.expm1(np.unique(values)[:3])
    return np.array_equal(np.round(lowest / lowest[0], 3), [1, 2, 3])


@dataclass(frozen=True)
class CellList:
    name: str  # for messages
    barcodes: Strings
    aliases: Mapping[str, Strings] = field(default_factory=dict)  # other columns of barcodes, as in multiome


# What a format implements: `Matrix.entries`, with both of its masks given.
Reader = Callable[[Mask, Mask], Iterator[Block]]


@dataclass(frozen=True)
class Matrix:
    """Features by barcodes. The counts stay in their file until `entries` streams them."""

    name: str  # for messages
    format: str
    features: pd.DataFrame  # see `feature_table`
    stored: Strings | PackedBarcodes  # the barcodes; enough for their number, or for one of them
    read: Reader
    annotations: bool = False  # AnnData's obs: a column is no tag unless its name says so
    unfiltered: bool = False  # its name says that it holds every droplet
    called: CellList | None = None  # the cells of an unfiltered matrix, where its run lists them
    lanes: Mapping[str, str] = field(default_factory=dict)  # of each called cell, where its run lists them
    metadata: Mapping[str, "pd.Series[Any]"] = field(default_factory=dict)  # columns with a row a barcode
    on_chip: bool = False  # the file says that its chemistry is on-chip multiplexing
    remarks: Remarks = field(default_factory=Remarks)

    @cached_property
    def barcodes(self) -> Strings:
        return decoded(self.stored.values) if isinstance(self.stored, PackedBarcodes) else self.stored

    def entries(self, wanted: Mask | None = None, sum_only: Mask | bool = False) -> Iterator[Block]:
        """Stream the entries of the `wanted` features, or of all, in the file's order.

        `sum_only` marks those of them of which only each barcode's sum is needed. A reader for which that is
        quicker may then give other entries of those features, with about the same sums.
        """
        everything = np.ones(len(self.features), bool)
        return self.read(everything if wanted is None else wanted, everything & sum_only)

    def scale(self) -> Scale:
        """As far as the first block shows."""
        return next(map(scale_of, self.entries()), Scale.RAW)


def feature_table(
    ids: Sequence[str] | Strings,
    names: Sequence[str] | Strings,
    types: Sequence[str] | Strings | str = "",
    hashtag: Mask | bool = False,
) -> pd.DataFrame:
    """`type` is empty where the file gives none; `hashtag` is set where the file itself says so."""
    return pd.DataFrame({"id": ids, "name": names, "type": types}, dtype=object).assign(hashtag=hashtag)


def keep_features(block: Block, wanted: Mask) -> Block:
    """The block's entries of the wanted features."""
    if wanted.all():
        return block
    kept = np.flatnonzero(wanted.take(block.feature))
    return Block(block.feature[kept], block.barcode[kept], block.count[kept])


def column_reader(columns: Sequence[NDArray[Any]], barcodes: int) -> Reader:
    """Stream a table that is held as one array for each feature. Its zeros are entries too."""

    def read(wanted: Mask, _sum_only: Mask) -> Iterator[Block]:
        features = np.flatnonzero(wanted)
        per_block = TABLE_BLOCK_ENTRIES // (barcodes + 1) + 1
        for start in range(0, len(features), per_block):
            group = features[start : start + per_block]
            values = np.concatenate([columns[feature] for feature in group])
            yield Block(group.repeat(barcodes), np.tile(np.arange(barcodes), len(group)), values)

    return read
