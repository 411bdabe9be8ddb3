"""The beta-binomial's distribution function, and the test of section 2.3 of the paper."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln, expit

from scdemultiplex.models.arrays import Floats, Ints, bin_edges, bin_of

LONGEST_SUM = 256  # beyond this many terms, quadrature is as exact and quicker
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(10)
# These set only the speed: finer boxes have more corners, and coarser ones leave more cells open.
BOX_RATIO = 1.12
WIDE_BOX = 4


def _summed(terms: Ints, other: Ints, alpha: float, beta: float) -> Floats:
    """P(X < terms) in `terms + other - 1` trials.

    That is the chance of fewer than `terms` hits before miss number `other`, so pairs with the same
    `other` share one running sum.
    """
    misses, row = np.unique(other, return_inverse=True)
    j, y = np.arange(terms.max() - 1.0), misses[:, None].astype(float)
    steps = np.empty((len(misses), len(j) + 1))
    # A first term too small for a float is followed by none that matters within the longest sum.
    steps[:, 0] = np.exp(betaln(alpha, beta + misses) - betaln(alpha, beta))
    np.divide((alpha + j) / (j + 1) * (y + j), y + (j + alpha + beta), out=steps[:, 1:])
    sums: Floats = steps.cumprod(axis=1, out=steps).cumsum(axis=1, out=steps)[row, terms - 1]
    return sums


def _integrated(hits: Ints, misses: Ints, alpha: float, beta: float) -> Floats:
    """P(X <= hits) is P(U > V), for U ~ Beta(hits + 1, misses) and V ~ Beta(alpha, beta).

    The narrower of the two is close to normal in its log odds: integrate over it by Gauss-Hermite.
    """
    swap = (1 / alpha + 1 / beta < 1 / (hits + 1) + 1 / misses)[:, None]
    x, y = hits[:, None] + 1.0, misses[:, None]
    a, b, c, d = (np.where(swap, *pair) for pair in ((beta, x), (alpha, y), (y, alpha), (x, beta)))
    offset = NODES * np.sqrt(1 / a + 1 / b)
    log_density = a * offset - (a + b) * np.log1p(a / (a + b) * np.expm1(offset))
    weights = WEIGHTS * np.exp(log_density + NODES * NODES / 2)
    below = betainc(c, d, expit(np.log(a / b) + offset))
    cdf: Floats = (weights * below).sum(axis=1) / weights.sum(axis=1)
    return cdf


def betabinomial_cdf(hits: Ints, misses: Ints, alpha: float, beta: float) -> Floats:
    """P(X <= hits) for X ~ BetaBinomial(hits + misses, alpha, beta)."""
    cdf = np.ones(len(hits))
    long = np.minimum(hits, misses) > LONGEST_SUM
    if long.any():
        cdf[long] = _integrated(hits[long], misses[long], alpha, beta)
    if (low := ~long & (hits < misses)).any():
        cdf[low] = _summed(hits[low] + 1, misses[low], alpha, beta)
    if (high := ~long & (hits >= misses) & (misses > 0)).any():
        cdf[high] = 1 - _summed(misses[high], hits[high] + 1, beta, alpha)
    return cdf.clip(0, 1)


def rejection_level(p_values: Floats, cells: Ints, smaller: int, total: int, fdr: float) -> float:
    """Benjamini-Hochberg: the level at or below which a p-value's adjusted value is at most `fdr`.

    Of the `total` tests, `smaller` are known to be rejected, each p-value stands for its number of
    `cells`, and the rest are known to lie above `fdr`.
    """
    order = np.argsort(p_values)
    levels = fdr * (smaller + np.cumsum(cells[order])) / total
    return float(levels[p_values[order] <= levels].max(initial=fdr * smaller / total))


@dataclass(frozen=True)
class Boxes:
    """Cells grouped by their hits and misses.

    The distribution function rises with hits and falls with misses, so two corners bound it in a box.
    """

    of_cell: Ints  # (cells,)
    cells: Ints  # (boxes,)
    corners: Ints  # (2, boxes) each box's corner of the lowest value, and that of the highest
    corner_hits: Ints  # (corners,)
    corner_misses: Ints


def _distinct_pairs(first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
    """The two sides of each distinct pair, and which of those each pair is."""
    base = int(second.max(initial=0)) + 1
    pairs, pair_of = np.unique(first.astype(np.uint64) * base + second.astype(np.uint64), return_inverse=True)
    return (pairs // base).astype(np.int64), (pairs % base).astype(np.int64), pair_of


def box_cells(hits: Ints, totals: Ints) -> Boxes:
    edges = bin_edges(int(totals.max()), BOX_RATIO)
    place = bin_of(hits, edges).astype(np.intp) * len(edges) + bin_of(totals - hits, edges)
    cells = np.bincount(place)
    across, down = np.divmod(np.flatnonzero(cells), len(edges))
    # A wide box reaches to the next one's edge, so that they share their corners.
    ends = edges[1:] - (np.diff(edges) < WIDE_BOX)
    corner_hits, corner_misses, corners = _distinct_pairs(
        np.append(edges[across], ends[across]), np.append(ends[down], edges[down])
    )
    of_cell = (np.cumsum(cells > 0) - 1).astype(np.int16).take(place)
    return Boxes(of_cell, cells[cells > 0], corners.reshape(2, -1), corner_hits, corner_misses)


def fitting_cells(hits: Ints, totals: Ints, boxes: Boxes, alpha: float, beta: float, fdr: float) -> Ints:
    """The cells whose adjusted `min(F, 1 - F)` is above `fdr`.

    Exact, though only the cells in boxes that straddle the rejection level get a p-value of their own.
    """
    lowest, highest = betabinomial_cdf(boxes.corner_hits, boxes.corner_misses, alpha, beta)[boxes.corners]
    least, most = np.minimum(lowest, 1 - highest), np.minimum(highest, 1 - lowest)
    rejected = most <= rejection_level(most, boxes.cells, 0, len(hits), fdr)
    kept = np.flatnonzero((~rejected).take(boxes.of_cell))
    fits = (least > fdr).take(boxes.of_cell[kept])
    rows = kept[~fits]
    open_hits, open_misses, pair_of = _distinct_pairs(hits[rows], totals[rows] - hits[rows])
    cdf, cells = betabinomial_cdf(open_hits, open_misses, alpha, beta), np.bincount(pair_of)
    p_values = np.minimum(cdf, 1 - cdf)
    level = rejection_level(p_values, cells, int(boxes.cells[rejected].sum()), len(hits), fdr)
    fits[~fits] = (p_values > level)[pair_of]
    return kept.compress(fits)
