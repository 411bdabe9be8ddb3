"""Stage 2: beta-binomial refinement (sections 2.2 to 2.4 of the paper, as its R package behaves).

In a label's singlets, the label's share of a cell's counts is taken to be beta-distributed. Each round fits
that distribution to the present singlets, tests every cell against it, and moves the cells that fit just one
label. A cell's hits are its counts of the label's tags, and its misses are the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from itertools import repeat

import numpy as np
from scipy.special import digamma

from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels
from scdemultiplex.models.published.tails import box_cells, fitting_cells

# The published stop rule: one label took at least this many singlets from each of this many others.
TAKEN_SINGLETS = 3
TAKEN_FROM_LABELS = 2
# Stands in for the other tags' counts where a label's singlets have none, which would make beta zero.
LEAST_OTHER_COUNTS = 0.5

# The Dirichlet-multinomial's precision is the sum of its parameters alpha.
MAX_PRECISION = 1e6  # counts no more spread than a multinomial's have no finite maximum
MIN_PRECISION = 1e-3  # nor have those where each cell holds one tag only
START_PRECISION = 20.0
MAX_NEWTON_STEPS = 100
MAX_LOG_STEP = 1.0
LAST_LOG_STEP = 1e-4  # a step in ln alpha below this is the last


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
    """Which cells fit one label. It remembers its last fit, since most rounds change few singlets."""

    def __init__(self, counts: Ints, totals: Ints, tags: tuple[int, ...], fdr: float) -> None:
        self.counts, self.totals, self.fdr = counts, totals, fdr
        self.hits = counts[tags[0]] if len(tags) == 1 else counts[list(tags)].sum(axis=0)
        self.boxes = box_cells(self.hits, totals)
        self.singlets = self.fitting = np.empty(0, dtype=np.intp)
        self.alphas: Floats | None = None

    def __call__(self, calls: Ints, label: int) -> Ints:
        """The indexes of the cells that fit the label's singlets in these calls."""
        singlets = np.flatnonzero(calls == label)
        if not (hits := self.hits[singlets].sum()):
            return singlets[:0]
        if not np.array_equal(singlets, self.singlets):
            self.singlets, self.alphas = (
                singlets,
                fit_dirichlet(self.counts.take(singlets, axis=1), self.alphas),
            )
            # As in the R package, only the precision is kept, and the mean is the share of the summed counts.
            precision, share = (
                self.alphas.sum(),
                hits / max(self.totals[singlets].sum(), hits + LEAST_OTHER_COUNTS),
            )
            alpha, beta = precision * share, precision * (1 - share)
            self.fitting = fitting_cells(self.hits, self.totals, self.boxes, alpha, beta, self.fdr)
        return self.fitting


def reassign(calls: Ints, fitting: list[Ints], free: Bools) -> Ints:
    """A `free` cell that is among the `fitting` cells of exactly one label takes it. Others stay."""
    labels_fitted, last_fitted = np.zeros_like(calls), np.zeros_like(calls)
    for label, cells in enumerate(fitting):
        labels_fitted[cells] += 1
        last_fitted[cells] = label
    return np.where(free & (labels_fitted == 1), last_fitted, calls)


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


def fit_dirichlet(counts: Ints, start: Floats | None = None) -> Floats:
    """The Dirichlet-multinomial's maximum-likelihood alpha, of shape (tags,), for counts (tags, cells).

    With A the sum of alpha, n a cell's total and G(a, x) = ln Gamma(a + x) - ln Gamma(a), it maximises

        sum over the cells of  sum_t G(alpha_t, x_t) - G(A, n)

    So the totals enter like one more tag, with the opposite sign, and only each row's distinct values are
    needed. The steps are Newton's, in ln alpha. A tag with no count gets zero.
    """
    sums = counts.sum(axis=1)
    seen = sums > 0
    fitted: Floats = START_PRECISION * sums / sums.sum()
    if seen.sum() < 2:
        return fitted
    alpha = (fitted if start is None else np.where(start > 0, start, fitted))[seen]
    values, cells, starts = _tally_rows(counts[seen], counts.sum(axis=0))
    lengths = np.diff(starts, append=len(values))
    for _ in range(MAX_NEWTON_STEPS):
        shifted = np.append(alpha, alpha.sum()).repeat(lengths) + values
        # Each row's first derivative of G, and its second derivative with the sign turned.
        slopes = np.add.reduceat(cells * digamma(shifted), starts)
        bends = -np.add.reduceat(cells * _trigamma(shifted), starts)
        step = _newton_step(alpha, alpha * (slopes[:-1] - slopes[-1]), bends[:-1], bends[-1])
        alpha = alpha * np.exp(step)
        if abs(step).max() < LAST_LOG_STEP or not MIN_PRECISION < alpha.sum() < MAX_PRECISION:
            break
    fitted[seen] = alpha * np.clip(alpha.sum(), MIN_PRECISION, MAX_PRECISION) / alpha.sum()
    return fitted


def _tally_rows(counts: Ints, totals: Ints) -> tuple[Floats, Floats, Ints]:
    """Each row's distinct values and their cells, end to end, and where each row starts. The totals are last.

    G subtracts ln Gamma(a) once for each cell. So every row starts with the value zero, whose number of
    cells is less by all the cells.
    """
    narrowest = np.result_type(counts, np.min_scalar_type(-totals.max() - 1))  # which sorts quickest
    ordered = np.pad(np.vstack([counts, totals], dtype=narrowest, casting="unsafe"), ((0, 0), (1, 0)))
    ordered.sort(axis=1)
    firsts = np.flatnonzero(np.diff(ordered, prepend=narrowest.type(-1)))  # of each run of equal values
    values, cells = ordered.take(firsts).astype(float), np.diff(firsts, append=ordered.size).astype(float)
    starts = np.flatnonzero(values == 0)
    cells[starts] -= ordered.shape[1]
    return values, cells, starts


def _trigamma(x: Floats) -> Floats:
    """Two steps of the recurrence, then the asymptotic series. It only steers, and scipy's is far slower."""
    y = 1 / (x + 2)
    return 1 / (x * x) + 1 / np.square(x + 1) + y * (1 + y * (1 / 2 + y / 6))


def _newton_step(alpha: Floats, gradient: Floats, bends: Floats, total_bend: float) -> Floats:
    """The step in ln alpha. Minus the Hessian is diag(d) - total_bend * alpha alpha', which the formula of
    Sherman and Morrison inverts.
    """
    diagonal = alpha * alpha * bends - np.minimum(gradient, 0)  # d, kept above zero
    # Where the likelihood is not concave in the precision, the absolute value gives a long step uphill.
    concavity = max(abs(1 - total_bend * (alpha * alpha / diagonal).sum()), 1e-12)
    along_alpha = total_bend * (alpha * gradient / diagonal).sum() / concavity
    step: Floats = (gradient + alpha * along_alpha) / diagonal
    return step / max(1.0, abs(step).max() / MAX_LOG_STEP)
