"""Read the genes of a pool's cells: from the matrix that holds its tags, or from another.

The RNA only adds to the tags' evidence. So whatever keeps it from being used leaves it out with a note, and
the run goes on. Only a matrix that the user named with --rna is refused, if it is damaged or of another pool.
"""

from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError, concerning
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.rna import Expression
from scdemultiplex.core.wording import counted
from scdemultiplex.inputs.cells.matching import find_cells, match_cells
from scdemultiplex.inputs.counts import NotCountsError, Spool
from scdemultiplex.inputs.formats.detect import gene_arrays, least_processed, open_source
from scdemultiplex.inputs.limits import MAX_TAGS
from scdemultiplex.inputs.matrix import (
    GENE,
    UNTYPED,
    Block,
    CellList,
    Mask,
    Matrix,
    Scale,
    Strings,
    keep_features,
)
from scdemultiplex.inputs.rna.gene_counts import count_genes
from scdemultiplex.inputs.rna.gene_names import look_like_genes

LEAST_GENES = 100  # fewer say little of a cell's type, or of how much RNA it has
SCALED_SPREAD = 0.01  # cells whose totals have quartiles this close were scaled to one total
MOST_HELD_BYTES = 400_000_000  # some 100 million entries. More go to the folder of temporary files.


class OwnGenes:
    """The genes of the input that holds the tags. Reading those from `matrices` parses it only once."""

    def __init__(self, matrices: list[Matrix], wanted: bool) -> None:
        matrix = _gene_matrix(matrices, MAX_TAGS) if wanted else None
        self._genes = _SpooledGenes(matrix) if matrix else None
        self.matrices = [
            replace(each, read=self._genes.read) if self._genes and each is matrix else each
            for each in matrices
        ]

    def expression(self, barcodes: Strings, tag_ids: Collection[str]) -> Expression | None:
        """That of these cells, or None if the input has no genes. It refuses nothing."""
        return self._genes.expression(barcodes, tag_ids, asked=False) if self._genes else None

    def close(self) -> None:
        if self._genes:
            self._genes.close()


@concerning("--rna")
def read_genes(rna: Any, pool: Pool, *, asked: bool = True) -> Expression | None:
    """The pool's genes in a separate matrix: a path, a DataFrame, an AnnData or a MuData.

    One that the user `asked` for is refused if it is damaged or of another pool. Any other may lack genes.
    """
    with open_source(rna) as matrices:
        if matrix := _gene_matrix(matrices, 0 if asked else MAX_TAGS):
            with closing(_SpooledGenes(matrix)) as genes:
                return genes.expression(pool.barcodes, pool.tag_ids, asked=asked)
        return _left_out(matrices[0], "it holds no genes") if asked else None


def holds_genes(source: Any) -> bool:
    """Whether an input that was given for its tags has genes too."""
    with open_source(source) as matrices:
        return _gene_matrix(matrices, MAX_TAGS) is not None


def _gene_matrix(matrices: list[Matrix], most_tags: int) -> Matrix | None:
    """The array with the genes. Features of no type are genes by their names, or if over `most_tags`."""
    candidates = [
        matrix
        for matrix in gene_arrays(matrices)
        if GENE in set(matrix.features["type"])
        or look_like_genes(matrix.features, _genes(matrix).sum() > most_tags)
    ]
    return least_processed(candidates)


def _genes(matrix: Matrix) -> "pd.Series[bool]":
    """The features that are typed as genes or, if none is, those of no type."""
    types = matrix.features["type"]
    return types == GENE if GENE in set(types) else types.isin(UNTYPED)


def _left_out(matrix: Matrix, cause: str) -> Expression:
    return Expression(matrix.name, None, (f"The RNA of {matrix.name} was left out, as {cause}.",))


class _SpooledGenes:
    """A matrix with genes, which is parsed into a spool when its entries are first needed."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        # This kind of file is only created on its first write, so a small matrix needs no temporary folder.
        self._file = SpooledTemporaryFile(1)  # noqa: SIM115  (see `close`)
        one_bin = np.zeros(len(matrix.stored), int)
        self._spool = Spool(matrix, self._file, one_bin, keep_fractions=False, held_bytes=MOST_HELD_BYTES)

    def close(self) -> None:
        with suppress(OSError):  # what could not be flushed is no longer needed
            self._file.close()

    @cached_property
    def _failure(self) -> InputError | OSError | None:
        """What stopped the parsing, if anything did. The first look at this fills the spool."""
        try:
            for block in self._matrix.entries():
                self._spool.add(block)
            self._file.flush()
        except (InputError, OSError) as error:
            return error
        return None

    def read(self, wanted: Mask, sum_only: Mask) -> Iterator[Block]:
        """The matrix's `Reader`. It serves from the spool where that holds the values as they are."""
        if self._failure or self._spool.scale is not Scale.RAW:
            yield from self._matrix.read(wanted, sum_only)
            return
        # The sum of the `sum_only` features is a barcode's total less the others, which are few.
        picked = np.flatnonzero(~sum_only if sum_only.any() else wanted)
        remainder = self._spool.totals.copy()
        for barcodes, rows in self._spool.pieces():
            entries = rows[:, picked].tocoo()
            block = Block(picked[entries.col], barcodes[entries.row], entries.data)
            np.subtract.at(remainder, block.barcode, block.count.astype(float))
            yield keep_features(block, wanted)
        if sum_only.any():  # one entry for each barcode stands for all of those features
            yield Block(np.full(len(remainder), sum_only.argmax()), np.arange(len(remainder)), remainder)

    def expression(self, barcodes: Strings, tag_ids: Collection[str], *, asked: bool) -> Expression:
        """The genes of these cells, or the reason why they cannot be used."""
        matrix = self._matrix
        is_gene = _genes(matrix) & ~matrix.features["id"].isin(tag_ids)
        if isinstance(self._failure, NotCountsError) or self._spool.scale is Scale.DOUBTFUL:
            return _left_out(matrix, "its values look like logarithms or are otherwise transformed")
        if isinstance(self._failure, OSError):
            cause = self._failure.strerror
            return _left_out(matrix, f"the temporary folder, which TMPDIR sets, cannot hold it ({cause})")
        if self._failure:
            if asked:
                raise self._failure
            return _left_out(matrix, "part of it is damaged")
        if asked:
            way_out = "Give --rna the matrix of the same pool, or leave it out."
            cells = CellList("the tags' counts", barcodes)
            indexes = find_cells(cells, matrix, self._spool.totals, way_out=way_out)
        else:
            indexes = match_cells(barcodes, matrix)
        if is_gene.sum() < LEAST_GENES:
            return _left_out(matrix, f"it has only {counted(is_gene.sum(), 'gene')}")

        counts = count_genes(self._spool, is_gene.to_numpy(), indexes, barcodes)
        if 2 * np.count_nonzero(counts.molecules) < max(counts.in_matrix.sum(), 1):
            return _left_out(matrix, "most of the cells have no molecule in it")
        # Rounding moves each cell's total by another share, and would hide that they were all alike.
        unrounded = counts.molecules + self._spool.rounded_away[indexes]
        low, high = np.percentile(unrounded[counts.in_matrix], [25, 75])
        if high - low < SCALED_SPREAD * high:
            return _left_out(matrix, "its values are not raw counts: they add up alike in every cell")
        if lacking := (indexes < 0).sum():
            note = f"{matrix.name} lacks {counted(lacking, 'cell')}, which the tags alone call."
            return Expression(matrix.name, counts, (note,))
        return Expression(matrix.name, counts)
