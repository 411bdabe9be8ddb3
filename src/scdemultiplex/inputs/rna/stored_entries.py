"""A matrix that is parsed once, and can then be gone through quickly many times."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs.limits import MAX_COUNT
from scdemultiplex.inputs.matrix import GENE, Block, Indexes, Mask, Matrix

MOST_HELD_BYTES = 400_000_000  # some 100 million entries. More go to the folder of temporary files.


class Runs(NamedTuple):
    """Some entries, sorted into a run for each barcode."""

    barcodes: Indexes  # (runs,) distinct
    bounds: Indexes  # (runs + 1,) where each starts, and where the last ends
    features: NDArray[np.unsignedinteger[Any]]  # (entries,)
    counts: NDArray[np.unsignedinteger[Any]]  # (entries,) none is 0

    def totals(self) -> NDArray[np.int64]:
        """Shape (runs,)."""
        totals: NDArray[np.int64] = np.add.reduceat(self.counts, self.bounds[:-1], dtype=np.int64)
        return totals

    def of_features(self, wanted: Mask) -> Block:
        first = int(wanted.argmax())  # tags follow the genes, and comparing is quicker than looking up
        if 2 * first > len(wanted):
            kept = np.flatnonzero(self.features >= first)
            kept = kept[wanted[self.features[kept]]]
        else:
            kept = np.flatnonzero(wanted.take(self.features))
        barcodes = np.repeat(self.barcodes, np.diff(np.searchsorted(kept, self.bounds)))
        return Block(self.features.take(kept), barcodes, self.counts.take(kept))


class StoredEntries:
    """Keeps a matrix's entries from the first time that any are asked for."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._file = SpooledTemporaryFile(MOST_HELD_BYTES)  # noqa: SIM115  (see `close`)
        self._places: list[int] = []
        self._totals = np.zeros(len(matrix.stored))
        self._damage: InputError | None = None
        self._fraction = 0.0  # the largest value that is not whole

    def close(self) -> None:
        with suppress(OSError):  # what it could not flush is not needed
            self._file.close()

    @cached_property
    def obstacle(self) -> str | None:
        """Why the entries could not be kept, as a clause."""
        try:
            for block in self.matrix.entries():
                if (counts := _whole(block.count)) is None:
                    return "its values are not counts"
                if block.count.dtype.kind == "f":
                    self._fraction = block.count[counts != block.count].max(initial=self._fraction)
                if counts.any():
                    self._keep(_in_runs(block._replace(count=counts), self.matrix))
            self._file.flush()
        except InputError as error:
            self._damage = error
            return "part of it is damaged"
        except OSError as error:
            return f"the folder of temporary files, which TMPDIR sets, cannot hold it ({error.strerror})"
        return "its values are logarithms, not counts" if 0 < self._fraction <= 20 else None

    @property
    def damage(self) -> InputError | None:
        return self._damage if self.obstacle else None

    @property
    def totals(self) -> NDArray[np.float64]:
        """Shape (barcodes,): the counts of all features. Ask for `obstacle` first."""
        return self._totals

    def _keep(self, runs: Runs) -> None:
        self._totals[runs.barcodes] += runs.totals()
        self._places.append(self._file.tell())
        pickle.dump(runs, self._file, protocol=5)

    def __iter__(self) -> Iterator[Runs]:
        for place in self._places:
            self._file.seek(place)
            yield pickle.load(self._file)

    def as_matrix(self) -> Matrix:
        """The same matrix, served from what is kept if nothing is in the way."""
        matrix = self.matrix
        genes = (matrix.features["type"] == GENE).to_numpy()

        def read(wanted: Mask) -> Iterator[Block]:
            if self.obstacle or self._fraction:
                return matrix.read(wanted)
            return (runs.of_features(wanted) for runs in self)

        def skim(wanted: Mask) -> Iterator[Block]:
            """Whatever is not wanted of a barcode stands as one entry of one gene."""
            if self.obstacle or self._fraction:
                yield from matrix.skim(wanted) if matrix.skim else matrix.entries()
                return
            rest = self._totals.copy()
            for block in read(~genes | wanted):
                rest -= np.bincount(block.barcode, block.count, len(rest))
                yield block
            yield Block(np.full(len(rest), (genes & ~wanted).argmax()), np.arange(len(rest)), rest)

        return replace(matrix, read=read, skim=skim)


def _whole(values: NDArray[Any]) -> NDArray[np.unsignedinteger[Any]] | None:
    """The values in a small type, if they are counts."""
    if values.dtype == np.uint16:  # as most of Cell Ranger's come
        return values
    if not 0 <= values.min(initial=0) <= (most := values.max(initial=0)) <= MAX_COUNT:
        return None
    rounded: NDArray[Any] = np.rint(values) if values.dtype.kind == "f" else values
    return rounded.astype(np.uint16 if most < 2**16 - 1 else np.uint32)


def _in_runs(block: Block, matrix: Matrix) -> Runs:
    features, barcodes, counts = block
    if not counts.all() or (barcodes[1:] < barcodes[:-1]).any():
        from scipy import sparse

        shape = len(matrix.stored), len(matrix.features)
        rows = sparse.csr_array((counts.astype(np.int64), (barcodes, features)), shape)  # repeats add up
        rows.eliminate_zeros()
        features, counts = rows.indices, rows.data.astype(np.min_scalar_type(rows.data.max()))
        filled = np.flatnonzero(np.diff(rows.indptr))
        starts = rows.indptr[filled]
    else:
        starts = np.r_[0, np.flatnonzero(barcodes[1:] != barcodes[:-1]) + 1]
        filled = barcodes[starts].astype(np.intp)
    narrow = features.astype(np.min_scalar_type(len(matrix.features)))
    return Runs(filled, np.append(starts, np.int64(len(counts))), narrow, counts)
