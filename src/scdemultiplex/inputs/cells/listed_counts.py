"""Find the listed cells in the counts, under whichever of a bead's barcodes the tags were read."""

from dataclasses import replace

import numpy as np

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.barcodes import reverse_complement, rows_in_matrix, translate
from scdemultiplex.inputs.cells.cell_list import OTHER_POOL, enough_overlap, little_overlap
from scdemultiplex.inputs.cells.empty_droplets import check_listed, picked_by_chance
from scdemultiplex.inputs.counts import Counts, read_counts
from scdemultiplex.inputs.matrix import CellList, Indexes, Matrix
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tags.shortlist import Shortlist

_LEAST_GAIN = np.log(2) / 2  # in mean log counts; the right barcodes find the cells, and others stray reads
_AS_LISTED = "by sequence"


def counts_of_listed(shortlist: Shortlist, cells: CellList, remarks: Remarks) -> tuple[Indexes, Counts]:
    """Each listed cell's row in the matrix, or -1, and the cells' counts."""
    matrix = shortlist.matrix
    # Cell Ranger translates for itself, and it alone gives feature types.
    from_cell_ranger = bool((matrix.features["type"].iloc[shortlist.features] != "").all())
    ways = _ways_to_match(cells, matrix, from_cell_ranger)
    distinct, back = np.unique(np.concatenate(list(ways.values())), return_inverse=True)
    back = back.reshape(len(ways), -1)
    counts = read_counts(matrix, shortlist.features, distinct, shortlist.unlikely)
    depth = np.log1p(counts.tags.sum(axis=1, dtype=float))[back].mean(axis=1)
    best = int(depth.argmax()) if depth.max() > depth[0] + _LEAST_GAIN else 0
    how, rows = list(ways.items())[best]
    counts = replace(counts, tags=counts.tags[back[best]], unlikely=counts.unlikely[back[best]])
    if not enough_overlap(rows, len(matrix.stored)):
        raise little_overlap(cells.name, cells.barcodes, matrix.name, matrix.barcodes, int((rows >= 0).sum()))
    if picked_by_chance(counts.tag_totals, rows[rows >= 0]):
        doubt = f"The barcodes in {cells.name} match only empty droplets in {matrix.name}. {OTHER_POOL}"
        if matrix.unfiltered:
            raise InputError(doubt)
        remarks.warnings.append(doubt)  # they may be cells that the chosen tags leave unstained
    _describe(matrix, cells, rows, how, remarks)
    remarks.warnings += check_listed(cells.name, counts.tags, translated_for_us=from_cell_ranger)
    return rows, counts


def _ways_to_match(cells: CellList, matrix: Matrix, from_cell_ranger: bool) -> dict[str, Indexes]:
    """The cells' rows under each barcode that they may have, the listed one first."""

    def any_fits() -> bool:
        return any(enough_overlap(rows, len(matrix.stored)) for rows in ways.values())

    ways = {_AS_LISTED: rows_in_matrix(cells.barcodes, matrix)}
    if from_cell_ranger and any_fits():
        return ways
    aliases = {f"by the column {shorten(header)}": each for header, each in cells.aliases.items()}
    others = {"after TotalSeq-B barcode translation": translate(cells.barcodes), **aliases}
    ways |= {how: rows_in_matrix(barcodes, matrix) for how, barcodes in others.items()}
    if not any_fits():
        for how, barcodes in {_AS_LISTED: cells.barcodes, **aliases}.items():
            ways[f"{how}, reverse-complemented"] = rows_in_matrix(reverse_complement(barcodes), matrix)
    return ways


def _describe(matrix: Matrix, cells: CellList, rows: Indexes, how: str, remarks: Remarks) -> None:
    found = rows >= 0
    remarks.notes.append(f"Called the {len(rows):,} cells listed in {cells.name}.")
    first = int(found.argmax())
    ours, theirs = cells.barcodes[first], matrix.stored[rows[first]]
    if ours != theirs:
        remarks.notes.append(f"Matched barcodes {how}: {shorten(ours)} is {shorten(theirs)} in the counts.")
    if missing := int((~found).sum()):
        remarks.add_by_share(
            missing / len(rows),
            f"{missing:,} of the {len(rows):,} cells in {cells.name} have no counts in {matrix.name}; "
            "they are called Negative.",
        )
