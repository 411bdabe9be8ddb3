"""Stage 2: beta-binomial refinement (sections 2.2 to 2.4 of the paper, as its R package behaves)."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from itertools import repeat

import numpy as np

from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels
from scdemultiplex.models.published.dirichlet import fit_dirichlet
from scdemultiplex.models.published.tails import box_cells, fitting_cells

# The published stop rule: one label took at least this many singlets from each of this many others.
TAKEN_SINGLETS = 3
TAKEN_FROM_LABELS = 2
# Stands in for the other tags' counts where a label's singlets have none, which would make beta zero.
LEAST_OTHER_COUNTS = 0.5


class Stop(StrEnum):
    CONVERGED = "converged"
    MAX_ITERATIONS = "max_iterations"
    SINGLETS_MOVED = "singlets_moved"
    TOO_FEW_TAGS = "too_few_tags"


@dataclass(frozen=True)
class Round:
    calls: Ints  # (cells,)
    undone: bool


@dataclass(frozen=True)
class Refinement:
    calls: Ints  # (cells,)
    rounds: tuple[Round, ...]
    stop: Stop


class _LabelTest:
    """Which cells fit one label. It remembers its last fit, as most rounds change few singlets."""

    def __init__(self, counts: Ints, totals: Ints, tags: tuple[int, ...], fdr: float) -> None:
        self.counts, self.totals, self.tags, self.fdr = counts, totals, list(tags), fdr
        self.hits = counts[tags[0]] if len(tags) == 1 else counts[self.tags].sum(axis=0)
        self.boxes = box_cells(self.hits, totals)
        self.singlets = np.empty(0, dtype=np.intp)
        self.dirichlet: Floats | None = None
        self.fits: Ints = self.singlets

    def __call__(self, calls: Ints, label: int) -> Ints:
        singlets = np.flatnonzero(calls == label)
        if np.array_equal(singlets, self.singlets):
            return self.fits
        self.singlets = singlets
        own, total = self.hits[singlets].sum(), self.totals[singlets].sum()
        if own == 0:
            self.fits = singlets[:0]
            return self.fits
        self.dirichlet = fit_dirichlet(self.counts.take(singlets, axis=1), self.dirichlet)
        precision, share = self.dirichlet.sum(), own / max(total, own + LEAST_OTHER_COUNTS)
        alpha, beta = precision * share, precision * (1 - share)
        self.fits = fitting_cells(self.hits, self.totals, self.boxes, alpha, beta, self.fdr)
        return self.fits


def reassign(calls: Ints, fits: list[Ints], free: Bools) -> Ints:
    """A free cell that is among the `fits` of exactly one label takes it. Any other keeps its call."""
    fitted, chosen = np.zeros_like(calls), np.zeros_like(calls)
    for label, cells in enumerate(fits):
        fitted[cells] += 1
        chosen[cells] = label
    return np.where(free & (fitted == 1), chosen, calls)


def takes_singlets(before: Ints, after: Ints) -> bool:
    """Whether one label drew singlets from several others, the sign of a fit that has gone wrong."""
    moved = (before != after) & (before >= 0)
    pairs, cells = np.unique(np.stack([after[moved], before[moved]]), axis=1, return_counts=True)
    return bool((np.bincount(pairs[0, cells >= TAKEN_SINGLETS]) >= TAKEN_FROM_LABELS).any())


def refine(
    counts: Ints,
    labels: Labels,
    start: Ints,
    *,
    fdr: float,
    max_rounds: int,
    keep_singlets: bool,
    workers: Workers,
    advance: Callable[[float], None],
) -> Refinement:
    """Refine the calls `start`, of shape (cells,), on counts of shape (tags, cells)."""
    if len(counts) < 2 or len(labels) < 2:
        return Refinement(start, (), Stop.TOO_FEW_TAGS)
    totals = counts.sum(axis=0)
    tests = workers.map(lambda tags: _LabelTest(counts, totals, tags, fdr), labels)
    free = start < 0 if keep_singlets else np.ones(len(start), dtype=bool)
    calls, rounds = start, []
    for number in range(max_rounds):
        advance(number / max_rounds)
        fits = workers.map(_LabelTest.__call__, tests, repeat(calls), range(len(labels)))
        proposed = reassign(calls, fits, free)
        undone = number > 0 and takes_singlets(calls, proposed)
        rounds.append(Round(proposed, undone))
        if undone:
            return Refinement(calls, tuple(rounds), Stop.SINGLETS_MOVED)
        if np.array_equal(proposed, calls):
            return Refinement(calls, tuple(rounds), Stop.CONVERGED)
        calls = proposed
    return Refinement(calls, tuple(rounds), Stop.MAX_ITERATIONS)
