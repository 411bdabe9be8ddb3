"""The Dirichlet-multinomial's maximum-likelihood fit (section 2.2 of the paper)."""

import numpy as np
from scipy.special import digamma

from scdemultiplex.models.arrays import Floats, Ints

MAX_PRECISION = 1e6  # counts no more spread than a multinomial's have no finite maximum
MIN_PRECISION = 1e-3  # nor have those where each cell holds one tag only
START_PRECISION = 20.0
MAX_STEPS = 100
MAX_LOG_STEP = 1.0
TOLERANCE = 1e-4  # Newton's last step in log alpha; the error left is about its square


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
    totals = counts.sum(axis=0)
    narrowest = np.result_type(counts, np.min_scalar_type(-totals.max() - 1))  # which sorts quickest
    ordered = np.vstack([counts[seen], totals], dtype=narrowest)
    ordered.sort(axis=1)
    last = np.ones(ordered.shape, dtype=bool)
    last[:, :-1] = ordered[:, 1:] != ordered[:, :-1]
    ends = np.flatnonzero(last)
    values, cells = ordered.ravel()[ends].astype(float), np.diff(ends, prepend=-1).astype(float)
    row = ends // ordered.shape[1]
    starts = np.searchsorted(row, np.arange(len(ordered)))
    for _ in range(MAX_STEPS):
        shapes = np.append(alpha, alpha.sum())
        shifted = shapes[row] + values
        slope = np.add.reduceat(cells * (digamma(shifted) - digamma(shapes)[row]), starts)
        bend = np.add.reduceat(cells * (_trigamma(shapes)[row] - _trigamma(shifted)), starts)
        step = _newton_step(alpha, alpha * (slope[:-1] - slope[-1]), bend[:-1], bend[-1])
        alpha = alpha * np.exp(step)
        if abs(step).max() < TOLERANCE or not MIN_PRECISION < alpha.sum() < MAX_PRECISION:
            break
    fitted[seen] = alpha * np.clip(alpha.sum(), MIN_PRECISION, MAX_PRECISION) / alpha.sum()
    return fitted


def _trigamma(x: Floats) -> Floats:
    """By recurrence and the asymptotic series: six digits, which is plenty for a Hessian, and quick."""
    y = 1 / (x + 4)
    series = y * (1 + y * (1 / 2 + y * (1 / 6 - y * y * (1 / 30 - y * y / 42))))
    values: Floats = series + sum(1 / (x + shift) ** 2 for shift in range(4))
    return values


def _newton_step(alpha: Floats, gradient: Floats, bend: Floats, total_bend: float) -> Floats:
    """The Hessian is a diagonal plus one outer product, so Sherman-Morrison inverts it."""
    diagonal = alpha * alpha * bend - np.minimum(gradient, 0)
    # Where the likelihood is not concave in the precision, this gives a long step uphill.
    concavity = max(abs(1 - total_bend * (alpha * alpha / diagonal).sum()), 1e-12)
    step: Floats = (
        gradient + alpha * total_bend * (alpha * gradient / diagonal).sum() / concavity
    ) / diagonal
    return step / max(1.0, abs(step).max() / MAX_LOG_STEP)
