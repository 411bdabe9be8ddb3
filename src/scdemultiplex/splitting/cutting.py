"""Cut a matrix into groups of called cells, for `split` and for a project's `.h5ad`.

The matrix is read once, in whatever order it is stored, and spooled to disk in bins of a few hundred cells of
one group. Each bin is then read back whole, so the memory does not grow with the matrix.
"""

import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pandas as pd
from scipy import sparse

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.workers import consume_in_background
from scdemultiplex.inputs.cells.matching import find_cells, match_cells, only_empty_droplets
from scdemultiplex.inputs.counts import Spool
from scdemultiplex.inputs.formats.detect import open_matrix
from scdemultiplex.inputs.matrix import LARGEST_LOGARITHM, CellList, Indexes, Matrix, Scale

BIN_CELLS = 512  # with 5,000 genes each, a bin takes 20 MB
EMPTY_SHARE = 0.1  # cells with less than this of the counts of as many of the fullest droplets are empty
_WAY_OUT = (
    "Give the matrix of the same pool; if the cells were called by another tool than Cell Ranger, "
    "give the raw one."
)

_log = logging.getLogger(__name__)


class CutMatrix:
    """The counts of groups of cells. A group is an array of positions in the list of cells.

    `indexes` has each cell's barcode in the matrix. A bin is numbered by the position of its first cell.
    """

    def __init__(
        self, matrix: Matrix, indexes: Indexes, groups: Collection[Indexes], file: IO[bytes]
    ) -> None:
        bin_of = np.full(len(matrix.stored), -1)
        for group in groups:
            first_cells = group[::BIN_CELLS]
            bin_of[indexes[group]] = first_cells.repeat(BIN_CELLS)[: len(group)]
        self.matrix, self.indexes = matrix, indexes
        self._spool = Spool(matrix, file, bin_of, keep_fractions=True)
        consume_in_background(self._spool.add, matrix.entries())
        self.totals = self._spool.totals  # of every barcode of the matrix, in a group or not
        self.scale = self._spool.scale
        self.has_fractions = self.scale is not Scale.RAW

    def looks_empty(self) -> bool:
        """Whether the cells hold next to nothing, beside as many of the fullest barcodes."""
        fullest = np.sort(self.totals)[-len(self.indexes) :]
        return bool(self.totals[self.indexes].sum() < EMPTY_SHARE * fullest.sum())

    def entries(self, group: Indexes) -> int:
        """The number of stored values in a group's `blocks`."""
        return sum(self._spool.entries[number] for number in group[::BIN_CELLS])

    def blocks(self, group: Indexes) -> Iterator[Any]:
        """A group's cells by all features, as CSR matrices of a bin each, in the group's order."""
        for start in range(0, len(group), BIN_CELLS):
            yield self._read_bin(group[start : start + BIN_CELLS])

    def _read_bin(self, cells: Indexes) -> Any:
        """Join the bin's pieces. A cell may have a row in several of them, or in none."""
        shape = len(cells), len(self.matrix.features)
        kind = float if self.has_fractions else np.int32
        pieces = list(self._spool.pieces(cells[0]))
        if not pieces:
            return sparse.csr_matrix(shape, dtype=kind)
        barcodes, parts = zip(*pieces, strict=True)
        cell_of_row = pd.Index(self.indexes[cells]).get_indexer(pd.Index(np.concatenate(barcodes)))
        rows: Any = sparse.vstack(parts)
        if (np.diff(cell_of_row) < 0).any():
            rows = rows[np.argsort(cell_of_row, kind="stable")]
        # Each cell's rows now follow each other, so they become one if the bounds between them are dropped.
        first_rows = np.searchsorted(np.sort(cell_of_row), np.arange(len(cells) + 1))
        return sparse.csr_matrix((rows.data, rows.indices, rows.indptr[first_rows]), shape, kind)


@contextmanager
def cut_matrix(
    source: Path, cells: CellList, groups: Collection[Indexes], scratch: Path
) -> Iterator[CutMatrix]:
    """Open a matrix that must hold all these cells, and sort it in the folder `scratch`."""
    with ExitStack() as stack:
        matrix = stack.enter_context(open_matrix(source))
        # Another tool may have called cells that an outs folder has only in its raw matrix.
        if source.is_dir() and not matrix.unfiltered and -1 in match_cells(cells.barcodes, matrix):
            matrix = stack.enter_context(open_matrix(source, unfiltered=True))
        file = stack.enter_context(TemporaryFile(dir=scratch))
        cut = CutMatrix(matrix, _find_all(cells, matrix), groups, file)
        # A raw matrix may list every barcode of the kit, so only its counts can show that the wrong ones
        # were matched: the other barcodes of the right beads, or those of another pool.
        if cut.looks_empty():
            cut = CutMatrix(matrix, _find_all(cells, matrix, cut.totals), groups, file)
            if matrix.unfiltered and cut.looks_empty():
                raise InputError(f"{only_empty_droplets(cells, matrix)} {_WAY_OUT}")
        if cut.scale is Scale.DOUBTFUL:
            _log.warning(
                "Warning: %s is cut as it is, but has fractions and none above %s. If they are logarithms, "
                "and not corrected counts, give the matrix as it was before normalisation.",
                matrix.name,
                LARGEST_LOGARITHM,
            )
        yield cut


def _find_all(cells: CellList, matrix: Matrix, totals: Any = None) -> Indexes:
    """Each cell's barcode in the matrix. No called cell may be lost in silence."""
    indexes = find_cells(cells, matrix, totals, way_out=_WAY_OUT)
    if len(lacking := cells.barcodes[indexes < 0]):
        raise InputError(
            f"{len(lacking):,} of the {len(indexes):,} barcodes in {cells.name} are not in {matrix.name}, "
            f"such as {lacking[0]!r}. {_WAY_OUT}"
        )
    return indexes
