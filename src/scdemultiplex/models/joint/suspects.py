"""Which tags seem to go together, before any fit. The objective then decides."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scdemultiplex.models.arrays import Floats, Ints, Labels
from scdemultiplex.models.evidence import PLAIN_FOLD, TRACE
from scdemultiplex.models.joint.initialise import log_folds
from scdemultiplex.models.joint.terms.cross_talk import can_unmix, spill_into

MOST_PAIRS = 12  # of tags, each with spill both ways: each costs time, and among proteins all may go together


def one_way(ratios: Floats) -> Floats:
    """Without the pairs of tags that each seem to spill into the other."""
    kept: Floats = ratios * (ratios.T == 0)
    return kept


@dataclass(frozen=True)
class Suspects:
    counts: Ints  # (tags, cells)
    labels: Labels
    fitted: Floats  # (tags,) the backgrounds of a fit with no cross-talk

    @cached_property
    def backgrounds(self) -> Floats:
        """With two tags, spill may be in every cell that lacks its tag."""
        return np.minimum(
            self.fitted, np.quantile(self.counts, 0.5 if len(self.counts) > 2 else 0.02, axis=1)
        )

    @cached_property
    def _expected(self) -> Floats:
        """Shape (tags, cells): the background at each cell's size, which two tags cannot tell."""
        tags = len(self.counts)
        sizes = np.sort(log_folds(self.counts, self.backgrounds), axis=0)[(tags - 1) // 3] * (tags > 2)
        expected: Floats = self.backgrounds[:, None] * np.exp(sizes - np.median(sizes))
        return expected

    @cached_property
    def _bright(self) -> Floats:
        """Shape (tags,): the counts of each tag's brightest cells."""
        bright: Floats = np.quantile(self.counts, 0.99, axis=1) + 1
        return bright

    def _carried(self, known: Floats) -> Floats:
        """A doublet's second tag is in a few of a tag's own bright cells. Spill is in nearly all of them."""
        excess, ratios = self.counts - self._expected, np.zeros_like(known)
        spill = spill_into(self.counts, known, self.backgrounds) if known.any() else 0
        own = excess - spill
        heights = (own > PLAIN_FOLD + 2 * self._expected + spill) * own / self._bright[:, None]
        leaders = np.where(heights.any(axis=0), heights.argmax(axis=0), -1)
        for tag in np.flatnonzero(np.bincount(leaders + 1)[1:] > PLAIN_FOLD):
            cells = np.flatnonzero(leaders == tag)
            cells = cells[own[tag, cells] >= np.median(own[tag, cells])]
            carried = (excess[:, cells] > (self._expected[:, cells] + 1) / 2).mean(axis=1) > 0.8
            ratios[tag, carried] = np.median(excess[np.ix_(carried, cells)] / excess[tag, cells], axis=1)
        for label in self.labels:
            ratios[np.ix_(label, label)] = 0
        folds = ratios * self._bright[:, None] / (self.backgrounds + 1)
        ratios.flat[np.argsort(-folds, axis=None, kind="stable")[2 * MOST_PAIRS :]] = 0
        return ratios

    def ratios(self, known: Floats) -> Floats:
        """Shape (tags, tags): the suspected cross-talk, given that `known`.

        Spill can hide its target's own cells, and what they carry. So a chain is found link by link.
        """
        for _ in self.counts:
            found = self._carried(known)
            more = np.where(known + known.T > 0, known, one_way(found))
            if np.array_equal(more, known) or not can_unmix(more):
                break
            known = more
        return np.where(known > 0, known, found)

    def close_pairs(self, ratios: Floats) -> list[list[int]]:
        """The pairs of tags that may mark one sample: the closest first."""
        bright = self._bright
        substantial = bright > TRACE * np.median(self.counts.max(axis=0))
        explains = substantial & (ratios * bright[:, None] > 2 * TRACE * bright)
        mutual = (ratios * ratios.T > 0) & substantial & substantial[:, None]
        pairs = np.argwhere(np.triu(explains | explains.T | mutual))
        closeness = (ratios * ratios.T)[tuple(pairs.T)]
        chosen: list[list[int]] = pairs[np.argsort(-closeness, kind="stable")[:MOST_PAIRS]].tolist()
        return chosen
