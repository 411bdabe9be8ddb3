"""Every cell's probabilities under the fitted model, in terms of the well's labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import Ints, bin_of
from scdemultiplex.models.joint.posterior import CellBlock, Model, Posterior, Tables, block_slices, over_sizes
from scdemultiplex.models.posterior import Chances
from scdemultiplex.models.workers import Workers

T = TypeVar("T")
BLOCKS_PER_STEP = 64  # between reports of progress


@dataclass(frozen=True)
class CellReader:
    """Applies a model to all the cells of a well, a block at a time."""

    model: Model
    counts: Ints  # (fitted tags, cells)
    named: Sequence[int]  # the well's label for each of the model's, or NEGATIVE for part of a combination
    labels: int  # in the well
    workers: Workers

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self.model)

    def _each_block(self, work: Callable[[Posterior, Ints], T], advance: Callable[[float], None]) -> list[T]:
        emission, tables, blocks = self.model.emission, self._tables, block_slices(*self.counts.shape)
        bins = np.array([bin_of(row, emission.grid.edges) for row in self.counts])

        def one(rows: slice) -> T:
            counts = self.counts[:, rows]
            return work(
                tables.posterior(CellBlock(counts, bins[:, rows], emission.talk, len(emission.grid.counts))),
                counts,
            )

        parts = []
        for step in range(0, len(blocks), BLOCKS_PER_STEP):
            advance(step / len(blocks))
            parts += self.workers.map(one, blocks[step : step + BLOCKS_PER_STEP])
        return parts

    def chances(self, advance: Callable[[float], None]) -> Chances:
        calls = np.array([*self.named, DOUBLET, NEGATIVE], dtype=np.int32)
        carries = self.model.contents.carries[:, : len(self.named)].T.astype(np.float32)
        merge = (np.arange(self.labels + 2)[:, None] == calls % (self.labels + 2)).astype(np.float32)

        echo_shares = self.model.echo_shares

        def work(found: Posterior, counts: Ints) -> Chances:
            own = over_sizes(found.contents).astype(np.float32)
            own[DOUBLET] += found.clump
            held = np.ascontiguousarray((own[:-2] + over_sizes(found.paired)).T)
            cells = np.arange(len(held))
            first = held.argmax(axis=1)
            held[cells, first] = -1
            pair = np.array([first, held.argmax(axis=1)])
            pair_counts = (carries @ counts.astype(np.float32))[pair, cells]
            labels = np.where(pair_counts > 0, calls[pair], NEGATIVE)
            labels[1, pair[0] == pair[1]] = NEGATIVE
            # A doublet holds both labels alike, so there the one with more counts leads.
            swap = (own[DOUBLET] > 0.5) & (pair_counts[1] > pair_counts[0])
            if echo_shares.max() > 1e-3:  # spares most pools the time
                echoes = self._tables.echoes(found, echo_shares)
                own[:-2] += echoes
                own[DOUBLET] = (own[DOUBLET] - echoes.sum(axis=0)).clip(0)
            contents = merge @ own
            contents[:, ~counts.any(axis=0)] = merge[:, -1:]  # a cell with no count is never given a sample
            return Chances(contents, np.where(swap, labels[::-1], labels), contents[-1] > 2 * own[-1] + 1e-6)

        parts = self._each_block(work, advance)
        fields = zip(*((part.contents, part.pair, part.incomplete) for part in parts), strict=True)
        contents, pair, incomplete = (np.concatenate(field, axis=-1) for field in fields)
        return Chances(contents, pair, incomplete, self.model.prior.hidden)
