"""The beta-binomial's distribution function, and the test of section 2.3 of the paper.

F = P(X <= hits) for X ~ BetaBinomial(hits + misses, alpha, beta). A cell's p-value is min(F, 1 - F), and is
adjusted by Benjamini-Hochberg. Most of this file only makes that quick, and changes no result.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln, expit

from scdemultiplex.models.arrays import Floats, Ints, bin_edges, bin_of

LONGEST_SUM = 256  # beyond this many terms, quadrature is as exact and quicker
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(10)
# These set only the speed: finer boxes have more corners, and coarser ones leave more cells open.
BOX_RATIO = 1.12  # of a box's upper edge to its lower one
WIDE_BOX = 4  # counts


def _summed(hits: Ints, misses: Ints, alpha: float, beta: float) -> Floats:
    """P(X < hits) in hits + misses - 1 trials, as a sum of `hits` terms.

    That is the probability of fewer than `hits` hits before the miss number y = `misses`. The probability
    of exactly j is a beta negative binomial's, which is found from the one before:

        t(0) = B(alpha, beta + y) / B(alpha, beta)
        t(j + 1) = t(j) * (alpha + j) (y + j) / ((j + 1) (y + j + alpha + beta))

    It depends on y alone, so cells with the same misses share one running sum.
    """
    distinct_misses, rows = np.unique(misses, return_inverse=True)
    j, y = np.arange(hits.max() - 1.0), distinct_misses[:, None].astype(float)
    factors = np.empty((len(y), len(j) + 1))
    # A first term too small for a float is followed by none that matters within the longest sum.
    factors[:, :1] = np.exp(betaln(alpha, beta + y) - betaln(alpha, beta))
    np.divide((alpha + j) / (j + 1) * (y + j), y + (j + alpha + beta), out=factors[:, 1:])
    sums: Floats = factors.cumprod(axis=1, out=factors).cumsum(axis=1, out=factors)[rows, hits - 1]
    return sums


def _integrated(hits: Ints, misses: Ints, alpha: float, beta: float) -> Floats:
    """P(X <= hits), by quadrature. It equals P(U > V), for U ~ Beta(hits + 1, misses), V ~ Beta(alpha, beta).

    The narrower of the two is close to normal in its log odds, so Gauss-Hermite integrates over it. Call it
    Beta(a, b), and the other Beta(c, d). If V is the narrower, P(U > V) is taken as P(1 - V > 1 - U).
    """
    x, y = hits[:, None] + 1.0, misses[:, None]
    v_is_narrower = 1 / alpha + 1 / beta < 1 / x + 1 / y
    a, b, c, d = (np.where(v_is_narrower, *pair) for pair in ((beta, x), (alpha, y), (y, alpha), (x, beta)))
    offsets = NODES * np.sqrt(1 / a + 1 / b)  # of the log odds from their mode, ln(a / b)
    log_density = a * offsets - (a + b) * np.log1p(a / (a + b) * np.expm1(offsets))
    weights = WEIGHTS * np.exp(log_density + NODES * NODES / 2)  # the true density over the normal one
    other_below = betainc(c, d, expit(np.log(a / b) + offsets))
    cdf: Floats = np.average(other_below, axis=1, weights=weights)
    return cdf


def betabinomial_cdf(hits: Ints, misses: Ints, alpha: float, beta: float) -> Floats:
    """P(X <= hits) for X ~ BetaBinomial(hits + misses, alpha, beta). The shorter tail is summed."""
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

    of_cell: Ints  # (cells,) each cell's box
    cells: Ints  # (boxes,) how many each holds
    corners: Ints  # (2, boxes) each box's corner of the lowest value, and that of the highest
    corner_hits: Ints  # (corners,)
    corner_misses: Ints


def _distinct_pairs(first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
    """The two sides of each distinct pair, and which of those each pair is."""
    base = int(second.max(initial=0)) + 1
    pairs, pair_of = np.unique(first.astype(np.uint64) * base + second.astype(np.uint64), return_inverse=True)
    return (pairs // base).astype(np.int64), (pairs % base).astype(np.int64), pair_of


def box_cells(hits: Ints, totals: Ints) -> Boxes:
    """The boxes that hold a cell. They do not depend on alpha and beta, so they serve every round."""
    edges = bin_edges(int(totals.max()), BOX_RATIO)
    cell_boxes = bin_of(hits, edges).astype(np.intp) * len(edges) + bin_of(totals - hits, edges)
    cells = np.bincount(cell_boxes)
    hit_bins, miss_bins = np.divmod(np.flatnonzero(cells), len(edges))
    # A wide box reaches to the next one's edge, so that they share their corners.
    ends = edges[1:] - (np.diff(edges) < WIDE_BOX)
    corner_hits, corner_misses, corners = _distinct_pairs(
        np.append(edges[hit_bins], ends[hit_bins]), np.append(ends[miss_bins], edges[miss_bins])
    )
    of_cell = (np.cumsum(cells > 0) - 1).astype(np.int16).take(cell_boxes)
    return Boxes(of_cell, cells[cells > 0], corners.reshape(2, -1), corner_hits, corner_misses)


def fitting_cells(hits: Ints, totals: Ints, boxes: Boxes, alpha: float, beta: float, fdr: float) -> Ints:
    """The cells whose adjusted `min(F, 1 - F)` is above `fdr`.

    Exact, though only the cells in boxes that straddle the rejection level get a p-value of their own.
    """
    lowest, highest = betabinomial_cdf(boxes.corner_hits, boxes.corner_misses, alpha, beta)[boxes.corners]
    least_p, most_p = np.minimum(lowest, 1 - highest), np.minimum(highest, 1 - lowest)
    # What is rejected even with each box's highest p-value is rejected with the true ones. And no p-value
    # above `fdr` is ever rejected. The cells between those two are open.
    rejected_boxes = most_p <= rejection_level(most_p, boxes.cells, 0, len(hits), fdr)
    candidates = np.flatnonzero((~rejected_boxes).take(boxes.of_cell))
    fits = (least_p > fdr).take(boxes.of_cell[candidates])
    open_cells = candidates[~fits]
    open_hits, open_misses, pair_of = _distinct_pairs(hits[open_cells], totals[open_cells] - hits[open_cells])
    cdf = betabinomial_cdf(open_hits, open_misses, alpha, beta)
    p_values = np.minimum(cdf, 1 - cdf)
    level = rejection_level(p_values, np.bincount(pair_of), len(hits) - len(candidates), len(hits), fdr)
    fits[~fits] = (p_values > level)[pair_of]
    return candidates.compress(fits)
