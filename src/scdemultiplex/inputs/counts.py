"""The two things that are done with a matrix's stream of entries.

`read_counts` gathers a few features, the tags, into a dense table. A `Spool` keeps all the entries, so that a
file that is slow to parse is parsed only once: the genes are gone through several times, and `split` needs
them sorted by sample.
"""

import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import SEEK_END
from typing import IO, Any, TypeVar

import numpy as np
import pandas as pd
import scipy  # which loads `sparse` only when it is first used
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.limits import MAX_COUNT, MAX_VALUES, check_limit
from scdemultiplex.inputs.matrix import (
    GENE,
    Block,
    Indexes,
    Mask,
    Matrix,
    Scale,
    are_counts,
    keep_features,
    scale_of,
)

_Candidate = TypeVar("_Candidate")
_Read = TypeVar("_Read")

# Some distinct barcodes of a matrix, by index, and a sparse matrix with a row of entries for each of them.
Piece = tuple[NDArray[np.integer[Any]], Any]


class NotCountsError(InputError):
    """Values that are not counts. Another array of the same input may still hold those."""


@dataclass(frozen=True)
class Counts:
    tags: NDArray[np.int32]  # (rows, tags), stored tag by tag, as the models read them
    unlikely: NDArray[np.int32]  # (rows, unlikely features) with 0 for whatever is no count
    tag_totals: NDArray[np.float64]  # (barcodes,) summed over the tags
    other_totals: NDArray[np.float64]  # (barcodes,) summed over `others`; for many genes, an estimate


def first_with_counts(candidates: Iterable[_Candidate], read: Callable[[_Candidate], _Read]) -> _Read:
    """Read the first array that holds counts. An AnnData may hold normalised values in the others."""
    refusals = []
    for candidate in candidates:
        try:
            return read(candidate)
        except NotCountsError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def read_counts(
    matrix: Matrix, tags: Indexes, rows: Indexes, unlikely: Sequence[int] = (), others: Mask | None = None
) -> Counts:
    """Some features' counts in the distinct barcodes `rows`, in one pass. A row of -1 stays zero.

    The `tags` must hold counts. The `unlikely` features, which may yet turn out to be tags, need not. Of the
    `others`, only each barcode's total is kept.
    """
    check_limit(matrix.name, len(rows) * len(tags), MAX_VALUES, "cells times tags")
    tag_table, unlikely_table = _DenseTable(matrix, tags, rows), _DenseTable(matrix, unlikely, rows)
    summed = ~tag_table.wanted & (False if others is None else others)
    genes = summed & (matrix.features["type"] == GENE).to_numpy() & ~unlikely_table.wanted
    tag_totals, other_totals = np.zeros((2, len(matrix.stored)))
    for block in matrix.entries(tag_table.wanted | unlikely_table.wanted | summed, sum_only=genes):
        if summed.any():
            values = np.where(summed.take(block.feature) & np.isfinite(block.count), block.count, 0)
            np.add.at(other_totals, block.barcode, values.astype(float))
        if len(unlikely):
            part = keep_features(block, unlikely_table.wanted)
            unlikely_table.add(part._replace(count=np.where(are_counts(part.count), part.count, 0)))
        part = keep_features(block, tag_table.wanted)
        _check_tag_counts(matrix, part)
        np.add.at(tag_totals, part.barcode, part.count.astype(float))
        tag_table.add(part)
    # Repeated entries add up. Read as unsigned, a sum that has overflowed is past the limit too.
    check_limit(matrix.name, tag_table.counts.view(np.uint32).max(initial=0), MAX_COUNT, "for a count")
    return Counts(tag_table.counts, unlikely_table.counts, tag_totals, other_totals)


class _DenseTable:
    """The `counts` of some barcodes and features, filled block by block."""

    def __init__(self, matrix: Matrix, features: Indexes | Sequence[int], rows: Indexes) -> None:
        size = len(rows) * len(features)
        # The table lies in a flat array, column by column. An entry's index there is the start of its
        # feature's column plus its barcode's row. All other barcodes share one spare element at the end.
        self._flat = np.zeros(size + 1, np.int32)
        self.counts = self._flat[:size].reshape(len(features), len(rows)).T
        self._row_of = row_of_barcodes(matrix, rows, size)
        self._column_start = np.full(len(matrix.features), -1)
        self._column_start[list(features)] = np.arange(len(features)) * len(rows)
        self.wanted = self._column_start >= 0

    def add(self, block: Block) -> None:
        index = self._column_start.take(block.feature) + self._row_of.take(block.barcode)
        np.add.at(self._flat, index.clip(max=len(self._flat) - 1), block.count.astype(np.int32))


def row_of_barcodes(matrix: Matrix, chosen: Indexes, spare_row: int) -> Indexes:
    """For each barcode of the matrix, its position in `chosen`, or `spare_row`. `chosen` may hold -1."""
    row_of = np.full(len(matrix.stored) + 1, spare_row)  # the extra element takes what is written at -1
    row_of[chosen] = np.arange(len(chosen))
    return row_of[:-1]


def _check_tag_counts(matrix: Matrix, block: Block) -> None:
    """Refuse the first value that is no count, by its tag and cell."""
    valid = are_counts(block.count)
    if valid.all():
        return
    feature, barcode, value = (array[valid.argmin()].item() for array in block)
    tag = matrix.features["name"].iloc[feature]
    where = f"{matrix.name}: the count of {shorten(tag)} in {shorten(matrix.stored[barcode])}"
    if np.isnan(value):
        raise NotCountsError(
            f"{where} is missing or not a number. Give a whole number for every tag in every cell; "
            "if this is no tag, name the hashtags with --tags."
        )
    if value > MAX_COUNT:
        raise InputError(f"{where} is {value:g}, past the limit of {MAX_COUNT:,}. Check the file.")
    raise NotCountsError(
        f"{where} is {value:g}, which is {'negative' if value < 0 else 'not a whole number'}. "
        "Give the raw counts, as integers with no thousands separator, not normalised or corrected values."
    )


class Spool:
    """A matrix's entries, sorted into bins of barcodes. Past `held_bytes`, they go to a temporary `file`.

    `bin_of` gives each barcode's bin. A barcode in bin -1 is only totalled. Each block that is added leaves
    a piece in each bin that it touches, so one barcode's entries may lie in several pieces of its bin.
    Fractions are rounded to whole molecules, unless `keep_fractions` is set.
    """

    def __init__(
        self, matrix: Matrix, file: IO[bytes], bin_of: Indexes, keep_fractions: bool, held_bytes: int = 0
    ) -> None:
        self.matrix = matrix
        self.totals = np.zeros(len(bin_of))  # of each barcode, over all features
        self.rounded_away = np.zeros(len(bin_of))  # what rounding has taken from each of those totals
        self.entries: Counter[Any] = Counter()  # in each bin
        self._file, self._bin_of, self._keep_fractions = file, bin_of, keep_fractions
        self._free_bytes = held_bytes
        # For each bin, its pieces: each is either held as its arrays, or is an offset in the file.
        self._stored: defaultdict[Any, list[Any]] = defaultdict(list)
        self._scales: set[Scale] = set()  # of the blocks so far

    @property
    def scale(self) -> Scale:
        """That of the whole matrix. One block with a large fraction shows that it holds no logarithms."""
        return min(self._scales - {Scale.RAW}, default=Scale.RAW)

    def add(self, block: Block) -> None:
        """Store entries, which may come in any order. Refuse those that are certainly not counts."""
        scale = scale_of(block)
        if scale is Scale.TRANSFORMED:
            raise NotCountsError(
                f"{self.matrix.name} holds logarithms or other values that are not counts. "
                "Give the matrix as it was before normalisation."
            )
        self._scales.add(scale)
        values = block.count
        if scale is not Scale.RAW and not self._keep_fractions:
            values = values.round()
            np.add.at(self.rounded_away, block.barcode, (block.count - values).astype(float))
        if scale is Scale.RAW or not self._keep_fractions:
            values = values.astype(np.uint16 if int(values.max(initial=0)) < 2**16 else np.int32, copy=False)
        barcodes, rows = self._by_barcode(block._replace(count=values))
        # NumPy first copies the values into the type of their sum, so that is no wider than it must be.
        sum_type = np.promote_types(rows.dtype, np.uint32)
        self.totals[barcodes] += np.add.reduceat(rows.data, rows.indptr[:-1], dtype=sum_type)
        bins = self._bin_of[barcodes]
        for bin_number, members in pd.Series(bins).groupby(bins).indices.items():
            if bin_number != -1:
                is_only_bin = len(members) == len(bins)
                self._store(bin_number, barcodes[members], rows if is_only_bin else rows[members])

    def _store(self, bin_number: Any, barcodes: NDArray[np.integer[Any]], rows: Any) -> None:
        self.entries[bin_number] += rows.nnz
        features = rows.indices.astype(np.min_scalar_type(rows.shape[1]))  # two bytes, as a rule
        piece = barcodes, (rows.data, features, rows.indptr), rows.shape
        self._free_bytes -= rows.data.nbytes + features.nbytes
        if self._free_bytes > 0:
            self._stored[bin_number].append(piece)
        else:
            self._stored[bin_number].append(self._file.seek(0, SEEK_END))
            pickle.dump(piece, self._file, protocol=5)

    def _by_barcode(self, block: Block) -> Piece:
        """The block as a piece, with no zero and no empty row."""
        feature, barcode, values = block
        width = len(self.matrix.features)
        if len(values) and values.all() and (barcode[1:] >= barcode[:-1]).all():
            # Cell Ranger's order, in which each barcode's entries are a row already.
            starts = np.flatnonzero(np.r_[True, barcode[1:] != barcode[:-1], True])
            rows: Any = scipy.sparse.csr_matrix((values, feature, starts), (len(starts) - 1, width))
            return barcode[starts[:-1]], rows
        # SciPy sorts the entries, and adds up repeated ones, for which two bytes may not be enough.
        wide = values.astype(np.int32) if values.dtype == np.uint16 else values
        rows = scipy.sparse.csr_matrix((wide, (barcode, feature)), (len(self.totals), width))
        rows.eliminate_zeros()
        filled = np.flatnonzero(np.diff(rows.indptr))
        return filled, rows[filled]

    def pieces(self, bin_number: int = 0) -> Iterator[Piece]:
        """A bin's pieces, in the order in which they came. The caller must not change them."""
        for piece in self._stored[bin_number]:
            if isinstance(piece, int):
                self._file.seek(piece)
                piece = pickle.load(self._file)
            barcodes, arrays, shape = piece
            yield barcodes, scipy.sparse.csr_matrix(arrays, shape)
