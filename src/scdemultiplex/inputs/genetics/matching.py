"""Find a pool's cells among the barcodes of its genetics."""

import logging

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.barcodes import SEQUENCE, match_barcodes, translate
from scdemultiplex.inputs.cells.cell_list import enough_overlap, little_overlap
from scdemultiplex.inputs.matrix import Indexes, Strings

MAX_LANES = 100  # more marks than this are the cells' own numbers

_log = logging.getLogger(__name__)


def rows_of_cells(cells: Strings, pool_name: str, barcodes: Strings, name: str) -> Indexes:
    """Each cell's place in `barcodes`, or -1. Of several lanes, the one that has the cells is taken."""
    if (rows := _rows(cells, barcodes)) is not None:
        return rows
    lane_of, marks = pd.factorize(pd.Series(barcodes, dtype=object).str.replace(SEQUENCE, "...", regex=True))
    if not 1 < len(marks) <= MAX_LANES or not all("..." in mark for mark in marks):
        found = int((match_barcodes(cells, barcodes) >= 0).sum())
        refusal = little_overlap(pool_name, cells, name, barcodes, found)
        raise InputError(f"The genetics must be of the same pool as the tags. {refusal}")
    matches = {}
    for lane, mark in enumerate(marks):
        members = np.flatnonzero(lane_of == lane)
        if (rows := _rows(cells, barcodes[members])) is not None:
            matches[mark] = np.where(rows >= 0, members[rows], -1)
    if len(matches) != 1:
        raise InputError(
            f"{name} holds several lanes ({abridged_list(marks)}), and {len(matches) or 'none'} of them can be "
            f"matched with the cells of {pool_name}. The genetics must be of the same pool as the tags: give "
            "this lane's alone, or mark the barcodes of both alike."
        )
    _log.info("%s holds several lanes. The cells are those marked %s", name, *matches)
    return matches.popitem()[1]


def _rows(cells: Strings, barcodes: Strings) -> Indexes | None:
    """Under whichever of a bead's two barcodes the tags have them; None if too few are found."""
    rows = match_barcodes(cells, barcodes)
    if not enough_overlap(rows, len(barcodes)):
        rows = match_barcodes(translate(cells), barcodes)
    return rows if enough_overlap(rows, len(barcodes)) else None
