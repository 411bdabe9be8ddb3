"""The Dirichlet-multinomial's maximum-likelihood fit (section 2.2 of the paper)."""

import numpy as np
from scipy.special import digamma

from scdemultiplex.models.arrays import Floats, Ints

MAX_PRECISION = 1e6  # counts no more spread than a multinomial's have no finite maximum
MIN_PRECISION = 1e-3  # nor have those where each cell holds one tag only
START_PRECISION = 20.0
MAX_NEWTON_STEPS = 100
MAX_LOG_STEP = 1.0
LAST_LOG_STEP = 1e-4  # Newton's last step in log alpha; the error left is about its square


def fit_dirichlet(counts: Ints, start: Floats | None = None) -> Floats:
    """Fit counts of shape (tags, cells) by Newton's method in log alpha, on distinct values.

    Returns alpha, of shape (tags,). It is zero for a tag with no count.
    """
    sums = counts.sum(axis=1)
    seen = sums > 0
    fitted: Floats = START_PRECISION * sums / sums.sum()
    if seen.sum() < 2:
        return fitted
    alpha = (fitted if start is None else np.where(start > 0, start, fitted))[seen]
    # The cells' totals enter the likelihood like one more tag, whose parameter is the precision.
    values, cells, starts = _tally_rows(counts[seen], counts.sum(axis=0))
    lengths = np.diff(starts, append=len(values))
    for _ in range(MAX_NEWTON_STEPS):
        shifted = np.append(alpha, alpha.sum()).repeat(lengths) + values
        slope = np.add.reduceat(cells * digamma(shifted), starts)
        bend = -np.add.reduceat(cells * _trigamma(shifted), starts)
        step = _newton_step(alpha, alpha * (slope[:-1] - slope[-1]), bend[:-1], bend[-1])
        alpha = alpha * np.exp(step)
        if abs(step).max() < LAST_LOG_STEP or not MIN_PRECISION < alpha.sum() < MAX_PRECISION:
            break
    fitted[seen] = alpha * np.clip(alpha.sum(), MIN_PRECISION, MAX_PRECISION) / alpha.sum()
    return fitted


def _tally_rows(counts: Ints, totals: Ints) -> tuple[Floats, Floats, Ints]:
    """Each row's distinct values and their cells, end to end, and where each row starts. The totals are last.

    A cell's term is f(alpha + count) - f(alpha), so each row starts with a zero that takes away every cell.
    """
    narrowest = np.result_type(counts, np.min_scalar_type(-totals.max() - 1))  # which sorts quickest
    ordered = np.zeros((len(counts) + 1, len(totals) + 1), dtype=narrowest)
    ordered[:-1, 1:], ordered[-1, 1:] = counts, totals
    ordered.sort(axis=1)
    first = np.ones(ordered.shape, dtype=bool)
    first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    places = np.flatnonzero(first)
    values, cells = ordered.ravel()[places].astype(float), np.diff(places, append=ordered.size).astype(float)
    starts = np.flatnonzero(values == 0)
    cells[starts] -= ordered.shape[1]
    return values, cells, starts


def _trigamma(x: Floats) -> Floats:
    """By recurrence and the asymptotic series: six digits, which is plenty for a Hessian, and quick."""
    y = 1 / (x + 4)
    series: Floats = y * (1 + y * (1 / 2 + y * (1 / 6 - y * y * (1 / 30 - y * y / 42))))
    for shift in range(4):
        series += 1 / np.square(x + shift)
    return series


def _newton_step(alpha: Floats, gradient: Floats, bend: Floats, total_bend: float) -> Floats:
    """The Hessian is a diagonal plus one outer product, so Sherman-Morrison inverts it."""
    diagonal = alpha * alpha * bend - np.minimum(gradient, 0)
    # Where the likelihood is not concave in the precision, this gives a long step uphill.
    concavity = max(abs(1 - total_bend * (alpha * alpha / diagonal).sum()), 1e-12)
    step: Floats = (
        gradient + alpha * total_bend * (alpha * gradient / diagonal).sum() / concavity
    ) / diagonal
    return step / max(1.0, abs(step).max() / MAX_LOG_STEP)
