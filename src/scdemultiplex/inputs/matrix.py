"""The one object that every format gives: features, barcodes and a stream of counts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.inputs.packed_barcodes import PackedBarcodes, decoded
from scdemultiplex.inputs.remarks import Remarks

BLOCK_ENTRIES = 2_000_000

# Feature types: three of Cell Ranger's, and ours for a table's column of text or fractions.
GENE = "Gene Expression"
ANTIBODY = "Antibody Capture"
MULTIPLEXING = "Multiplexing Capture"
NOT_COUNTS = "Not counts"

Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]
Strings = NDArray[np.object_]


class Block(NamedTuple):
    """Some entries of a matrix: indexes from 0, and values as stored."""

    feature: NDArray[np.integer[Any]]
    barcode: NDArray[np.integer[Any]]
    count: NDArray[Any]  # type: ignore[assignment]  # hides tuple.count


@dataclass(frozen=True)
class CellList:
    name: str  # for messages
    barcodes: Strings
    aliases: Mapping[str, Strings] = field(default_factory=dict)  # other columns of barcodes, as in multiome


# Gives the entries of the features in the mask.
Reader = Callable[[Mask], Iterator[Block]]


@dataclass(frozen=True)
class Matrix:
    """Features by barcodes. The counts stay in their file until `entries` streams them."""

    name: str  # for messages
    format: str
    features: pd.DataFrame  # see `feature_table`
    stored: Strings | PackedBarcodes  # the barcodes; enough for their number, or for one of them
    read: Reader
    # Where parsing is slow: the entries in the mask, and a sample of the rest with about the same totals.
    skim: Reader | None = None
    columns: Sequence[NDArray[Any]] | None = None  # of a table, which holds each feature's values whole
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

    def entries(self, features: Mask | None = None) -> Iterator[Block]:
        """Stream the entries, of all features or of some, in the file's order."""
        return self.read(np.ones(len(self.features), bool) if features is None else features)

    def starts_whole(self) -> bool:
        """Whether the first entries are counts, and not normalised values."""
        block = next(self.entries(), None)
        return block is None or bool((block.count == np.abs(np.rint(block.count.astype(float)))).all())


def feature_table(
    ids: Sequence[str] | Strings,
    names: Sequence[str] | Strings,
    types: Sequence[str] | Strings | str = "",
    hashtag: Sequence[bool] | Mask | bool = False,
) -> pd.DataFrame:
    """`type` is empty where the file gives none; `hashtag` is set where the file itself says so."""
    table = pd.DataFrame({"id": ids, "name": names, "type": types}, dtype=object)
    return table.assign(hashtag=np.asarray(hashtag, bool) if np.ndim(hashtag) else bool(hashtag))


def keep_features(block: Block, wanted: Mask) -> Block:
    if wanted.all():
        return block
    kept = np.flatnonzero(wanted[block.feature])
    return Block(block.feature[kept], block.barcode[kept], block.count[kept])
