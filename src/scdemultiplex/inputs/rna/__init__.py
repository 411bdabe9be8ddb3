"""Read the genes of a pool's cells: from the matrix that holds its tags, or from another."""

from collections.abc import Collection
from contextlib import closing, suppress
from typing import Any

import numpy as np

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.rna import Expression
from scdemultiplex.core.wording import counted
from scdemultiplex.inputs.barcodes import match_barcodes, rows_in_matrix, translate
from scdemultiplex.inputs.cells.cell_list import enough_overlap, little_overlap
from scdemultiplex.inputs.cells.empty_droplets import picked_by_chance
from scdemultiplex.inputs.formats.detect import open_source
from scdemultiplex.inputs.limits import MAX_TAGS
from scdemultiplex.inputs.matrix import GENE, Indexes, Mask, Matrix, Strings
from scdemultiplex.inputs.rna.gene_counts import count_genes
from scdemultiplex.inputs.rna.gene_names import look_like_genes
from scdemultiplex.inputs.rna.stored_entries import StoredEntries

LEAST_GENES = 100  # fewer say little of a cell's type, or of how much RNA it has
SCALED_SPREAD = 0.01  # quartiles of the cells' molecules that lie so close were scaled to one total


class OwnGenes:
    """The genes of the input that holds the tags. Reading the tags from `places` serves them too."""

    def __init__(self, places: list[Matrix], wanted: bool) -> None:
        matrix = _gene_matrix(places, MAX_TAGS) if wanted else None
        self._stored = stored = StoredEntries(matrix) if matrix else None
        self.places = [stored.as_matrix() if stored and place is matrix else place for place in places]

    def expression(self, barcodes: Strings, tag_ids: Collection[str]) -> Expression | None:
        """That of these cells, or None if the input has no genes. It refuses nothing."""
        return _expression(self._stored, barcodes, tag_ids, refuse=False) if self._stored else None

    def close(self) -> None:
        if self._stored:
            self._stored.close()


def read_genes(rna: Any, pool: Pool, *, asked: bool = True) -> Expression | None:
    """The pool's genes in a separate matrix: a path, a DataFrame, an AnnData or a MuData.

    One that the user `asked` for is refused if it is damaged or of another pool. Any other may lack genes.
    """
    with open_source(rna) as places:
        if matrix := _gene_matrix(places, 0 if asked else MAX_TAGS):
            with closing(StoredEntries(matrix)) as stored:
                return _expression(stored, pool.barcodes, pool.tag_ids, refuse=asked)
        return _left_out(places[0], "it holds no genes") if asked else None


def _gene_matrix(places: list[Matrix], most_others: int) -> Matrix | None:
    """The place with the genes, as raw counts if any has them. Features of no type may be genes."""
    arrays = [place for place in places if not place.annotations]
    typed = [place for place in arrays if (place.features["type"] == GENE).any()]
    sizes = [int((place.features["type"] == "").sum()) for place in arrays]
    least = max(sizes, default=0) // 100  # a table of tags or of components is far narrower
    found = typed or [
        place
        for place, size in zip(arrays, sizes, strict=True)
        if size > least and look_like_genes(place.features, size > most_others)
    ]
    if len(found) > 1:
        with suppress(InputError):  # damage is met again, and told, when the matrix is read
            return next(filter(Matrix.starts_whole, found), found[0])
    return found[0] if found else None


def _genes(matrix: Matrix, tag_ids: Collection[str]) -> Mask:
    types = matrix.features["type"]
    of_genes = types == (GENE if (types == GENE).any() else "")
    return (of_genes & ~matrix.features["id"].isin(tag_ids)).to_numpy()


def _left_out(matrix: Matrix, cause: str) -> Expression:
    return Expression(matrix.name, None, (f"The RNA of {matrix.name} was left out, as {cause}.",))


def _expression(
    stored: StoredEntries, barcodes: Strings, tag_ids: Collection[str], *, refuse: bool
) -> Expression:
    matrix = stored.matrix
    try:
        columns = _columns(stored, barcodes) if refuse else rows_in_matrix(barcodes, matrix)
        genes = _genes(matrix, tag_ids)
        if genes.sum() < LEAST_GENES:
            return _left_out(matrix, f"it has only {counted(int(genes.sum()), 'gene')}")
        if refuse and stored.damage:
            raise stored.damage
        if stored.obstacle:
            return _left_out(matrix, stored.obstacle)
        counts = count_genes(stored, genes, columns, barcodes)
    except OSError as error:
        return _left_out(matrix, f"its temporary copy could not be read ({error.strerror})")
    if 2 * np.count_nonzero(counts.molecules) < max(counts.found.sum(), 1):
        return _left_out(matrix, "most of the cells have no molecule in it")
    low, high = np.percentile(counts.molecules[counts.found], [25, 75])
    if high - low < SCALED_SPREAD * high:
        return _left_out(matrix, "its values are not raw counts: they add up alike in every cell")
    lacking = int((~counts.found).sum())
    notes = [f"{matrix.name} lacks {counted(lacking, 'cell')}, which the tags alone call."] * bool(lacking)
    return Expression(matrix.name, counts, tuple(notes))


def _columns(stored: StoredEntries, barcodes: Strings) -> Indexes:
    """Each cell's place in a separate matrix, under either of a bead's two barcodes; -1 if it has none."""
    matrix = stored.matrix

    def fits(columns: Indexes) -> bool:
        return enough_overlap(columns, len(matrix.stored)) and (
            bool(stored.obstacle) or not picked_by_chance(stored.totals, columns[columns >= 0])
        )

    if fits(plain := rows_in_matrix(barcodes, matrix)):
        return plain
    if fits(translated := match_barcodes(translate(barcodes), matrix.barcodes)):
        return translated
    way_out = "Give --rna the matrix of the same pool, or leave it out."
    if enough_overlap(plain, len(matrix.stored)):
        raise InputError(
            f"The cells are empty droplets in {matrix.name}, so it is of another pool. {way_out}"
        )
    cause = little_overlap(
        "the tags' counts", barcodes, matrix.name, matrix.barcodes, int((plain >= 0).sum())
    )
    raise InputError(f"{cause} {way_out}")
