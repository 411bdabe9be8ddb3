"""Read some features' counts from a matrix's stream, and check them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.limits import MAX_COUNT, MAX_VALUES, check_limit
from scdemultiplex.inputs.matrix import GENE, Block, Indexes, Mask, Matrix, keep_features

_Place = TypeVar("_Place")
_Read = TypeVar("_Read")


class NotCountsError(InputError):
    """Values that are not raw counts. Another array of the same input may still hold those."""


@dataclass(frozen=True)
class Counts:
    tags: NDArray[np.int32]  # (rows, tags), stored tag by tag, as the models read them
    unlikely: NDArray[np.int32]  # (rows, unlikely features) with 0 for whatever is no count
    tag_totals: NDArray[np.float64]  # (barcodes,) summed over the tags
    other_totals: NDArray[np.float64]  # (barcodes,) summed over `others`; for many genes, an estimate


def first_with_counts(places: Iterable[_Place], read: Callable[[_Place], _Read]) -> _Read:
    """An AnnData may hold normalised values in one array and the raw counts in another."""
    refusals = []
    for place in places:
        try:
            return read(place)
        except NotCountsError as refusal:
            refusals.append(refusal)
    raise InputError(str(refusals[0]))


def read_counts(
    matrix: Matrix, tags: Indexes, rows: Indexes, unlikely: Sequence[int] = (), others: Mask | None = None
) -> Counts:
    """Some features' counts in some distinct barcodes, in one pass. A row of -1 stays zero.

    Only the tags must hold counts. Of the `others`, only each barcode's total is kept.
    """
    check_limit(matrix.name, len(rows) * len(tags), MAX_VALUES, "cells times tags")
    others = np.zeros(len(matrix.features), bool) if others is None else others.copy()
    others[tags] = False
    if matrix.columns is not None:
        return _copy_columns(matrix, matrix.columns, tags, rows, unlikely, others)
    row_of = np.full(len(matrix.stored), -1, np.intp)
    row_of[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    of_tags, of_unlikely = (_Columns(matrix, features, row_of, len(rows)) for features in (tags, unlikely))
    wanted = of_tags.wanted | of_unlikely.wanted | others
    genes = others & (matrix.features["type"] == GENE).to_numpy() & ~of_unlikely.wanted
    tag_totals, other_totals = np.zeros((2, len(matrix.stored)))
    for block in matrix.skim(wanted & ~genes) if matrix.skim and genes.any() else matrix.entries(wanted):
        if others.any():
            weights = np.where(others[block.feature] & np.isfinite(block.count), block.count, 0)
            np.add.at(other_totals, block.barcode, weights.astype(float))
        if len(unlikely):
            part = keep_features(block, of_unlikely.wanted)
            of_unlikely.add(part._replace(count=_zero_unless_counts(part.count)))
        block = keep_features(block, of_tags.wanted)
        _check(matrix, block)
        np.add.at(tag_totals, block.barcode, block.count.astype(float))
        of_tags.add(block)
    if of_tags.counts.size and of_tags.counts.view(np.uint32).max() > MAX_COUNT:  # repeated entries add up
        check_limit(matrix.name, MAX_COUNT + 1, MAX_COUNT, "for a count")
    return Counts(of_tags.counts, of_unlikely.counts, tag_totals, other_totals)


def _copy_columns(
    matrix: Matrix,
    columns: Sequence[NDArray[Any]],
    tags: Indexes,
    rows: Indexes,
    unlikely: Sequence[int],
    others: Mask,
) -> Counts:
    """A table needs no stream of entries, which takes ten times as long."""
    barcodes = np.arange(len(matrix.stored))
    tag_totals, other_totals = np.zeros((2, len(barcodes)))
    for tag in sorted(tags):
        _check(matrix, Block(np.broadcast_to(tag, len(barcodes)), barcodes, columns[tag]))
        tag_totals += columns[tag]
    for other in np.flatnonzero(others).tolist():
        other_totals += np.where(np.isfinite(columns[other]), columns[other], 0)

    def table(values: list[NDArray[Any]]) -> NDArray[np.int32]:
        counts = np.empty((len(rows), len(values)), np.int32, order="F")
        for place, column in enumerate(values):
            counts[:, place] = column[rows]
        counts[rows < 0] = 0
        return counts

    of_unlikely = table([_zero_unless_counts(columns[feature]) for feature in unlikely])
    return Counts(table([columns[tag] for tag in tags]), of_unlikely, tag_totals, other_totals)


class _Columns:
    """A dense table of some features, filled block by block."""

    def __init__(self, matrix: Matrix, features: Indexes | Sequence[int], row_of: Indexes, rows: int) -> None:
        self.row_of, self.column_of = row_of, np.full(len(matrix.features), -1, np.intp)
        self.column_of[list(features)] = np.arange(len(features))
        self.wanted = self.column_of >= 0
        self.counts = np.zeros((rows, len(features)), np.int32, order="F")

    def add(self, block: Block) -> None:
        row = self.row_of[block.barcode]
        kept = row >= 0
        where = self.column_of[block.feature[kept]] * len(self.counts) + row[kept]
        np.add.at(self.counts.T.reshape(-1), where, block.count[kept].astype(np.int32))


def _are_counts(values: NDArray[np.number]) -> Mask:
    if values.dtype.kind in "iu":
        return (values >= 0) & (values <= MAX_COUNT)
    numbers = values.astype(float)
    whole: Mask = numbers == np.rint(numbers)
    return (numbers >= 0) & (numbers <= MAX_COUNT) & whole


def _zero_unless_counts(values: NDArray[np.number]) -> NDArray[np.number]:
    return np.where(_are_counts(values), values, 0)


def _check(matrix: Matrix, block: Block) -> None:
    valid = _are_counts(block.count)
    if valid.all():
        return
    at = int(valid.argmin())
    value, tag = float(block.count[at]), matrix.features["name"].iloc[int(block.feature[at])]
    where = f"{matrix.name}: the count of {shorten(tag)} in {shorten(matrix.stored[block.barcode[at]])}"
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
