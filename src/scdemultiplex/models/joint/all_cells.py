"""Every cell's probabilities under the fitted model, in terms of the well's labels."""

from collections.abc import Callable, Sequence

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Ints, top_two
from scdemultiplex.models.joint.likelihood import CellBlock, Model, block_slices, tables
from scdemultiplex.models.posterior import Posterior


def chances_of_cells(
    model: Model,
    counts: Ints,
    named: Sequence[int],
    labels: int,
    workers: Workers,
    advance: Callable[[float], None],
) -> Posterior:
    """For counts of shape (fitted tags, cells), in a well with so many labels.

    `named` has the well's label for each of the model's, or NEGATIVE for part of a combination.
    """
    cells, weigher, calls = counts.shape[1], tables(model), np.array([*named, DOUBLET, NEGATIVE])
    carries = model.contents.carries[:, : len(named)].T.astype(np.float32)
    merge = (np.arange(labels + 2)[:, None] == calls % (labels + 2)).astype(np.float32)
    contents, pairs = np.empty((labels + 2, cells), np.float32), np.empty((2, cells), np.int32)
    incomplete = np.empty(cells, dtype=bool)

    def fill(rows: slice) -> None:
        block = np.ascontiguousarray(counts[:, rows])
        own, held, _ = weigher.by_cell(CellBlock(block, model.emission.grid, model.emission.talk))
        pair = top_two(held)
        pair_counts = np.take_along_axis(carries @ block.astype(np.float32), pair, axis=0)
        shown = np.where(pair_counts > 0, calls[pair], NEGATIVE)
        shown[1, pair[0] == pair[1]] = NEGATIVE
        # A doublet holds both labels alike, so there the one with more counts leads.
        swap = (own[DOUBLET] > 0.5) & (pair_counts[1] > pair_counts[0])
        pairs[:, rows] = np.where(swap, shown[::-1], shown)
        # A cell with no count is never given a sample.
        contents[:, rows] = np.where(block.any(axis=0), merge @ own, merge[:, NEGATIVE:])
        incomplete[rows] = merge[NEGATIVE, :-2] @ own[:-2] > own[NEGATIVE]

    blocks = block_slices(cells)
    for done, _ in enumerate(workers.each(fill, blocks)):
        advance(done / len(blocks))
    return Posterior(contents, pairs, incomplete, model.prior.hidden)
