"""Sort a stream of matrix entries by cell, on disk, so that memory does not grow with the matrix."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# A bin is read back whole: 512 cells of 5,000 genes take 30 MB.
BIN_CELLS = 512


class Spool:
    """The entries of several groups of barcodes, in a file for each bin of a group's cells."""

    def __init__(
        self, folder: Path, groups: Sequence[NDArray[np.intp]], barcodes: int, features: int
    ) -> None:
        """`groups` holds each group's columns of the input, in the order wanted. No column is in two."""
        self._folder = folder
        self._features = features
        self._sizes: list[int] = []  # cells in each bin
        self._bins: list[range] = []  # of each group
        self._bin = np.full(barcodes, -1, dtype=np.int32)
        self._row = np.zeros(barcodes, dtype=np.int32)
        for columns in groups:
            first = len(self._sizes)
            bins, self._row[columns] = np.divmod(np.arange(len(columns)), BIN_CELLS)
            self._bin[columns] = first + bins
            self._sizes += np.bincount(bins).tolist()
            self._bins.append(range(first, len(self._sizes)))
        for number in range(len(self._sizes)):
            self._file(number).touch()

    def add(
        self, feature: NDArray[np.integer], barcode: NDArray[np.integer], count: NDArray[np.int32]
    ) -> None:
        """Store entries, which may come in any order. Those of a barcode in no group are dropped."""
        bins = self._bin[barcode]
        order = np.argsort(bins, kind="stable")
        bounds = np.searchsorted(bins[order], np.arange(len(self._sizes) + 1))
        for number in np.flatnonzero(np.diff(bounds)):
            rows = order[bounds[number] : bounds[number + 1]]
            entries = np.stack([self._row[barcode[rows]], feature[rows], count[rows]], axis=1, dtype=np.int32)
            with self._file(int(number)).open("ab") as file:
                file.write(entries.tobytes())

    def blocks(self, group: int) -> Iterator["sparse.csr_matrix[np.int32]"]:
        """A group's cells x features, a bin at a time. An entry that came twice is summed."""
        for number in self._bins[group]:
            entries: Any = np.fromfile(self._file(number), dtype=np.int32)
            row, feature, count = entries.reshape(-1, 3).T
            shape = (self._sizes[number], self._features)
            yield sparse.csr_matrix((count, (row, feature)), shape=shape, dtype=np.int32)

    def _file(self, number: int) -> Path:
        return self._folder / str(number)
