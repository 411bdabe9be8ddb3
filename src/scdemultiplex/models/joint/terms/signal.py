"""The amount of tag that a stained cell brings: a mixture of log-normals, which follow the droplet's size.

A tag has two kinds of cell of its own. The first kind is dim, and is alike for all tags, as the samples hold
the same cell types. So the bright tags show how many dim cells a weak one has, and it cannot claim more.
"""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.models.arrays import TINY, Floats
from scdemultiplex.models.joint.grids import floored_exp

SCATTER = 0.5  # of the log amount within a kind of cell, before any is seen
PRIOR_CELLS = 3.0  # cells' worth of that, which a rare sample depends on
MOST_SLOPE = 1.0  # a signal grows no faster than the droplet, or two dim cells would pass for one small one


@dataclass(frozen=True)
class Signal:
    shares: Floats  # (tags, kinds)
    centres: Floats  # (tags, kinds) the mean log amount at size zero
    deviations: Floats  # (tags, kinds)
    slopes: Floats  # (tags,) of the log amount on the log size

    @property
    def typical(self) -> Floats:
        """Shape (tags,): the geometric mean amount at size zero."""
        typical: Floats = np.exp((self.shares * self.centres).sum(axis=1))
        return typical

    def masses(self, log_amounts: Floats, sizes: Floats) -> Floats:
        """Shape (tags, kinds, sizes, amounts): the probability of each kind and amount."""
        centres = self.centres[..., None] + (self.slopes[:, None] * sizes)[:, None]
        scores = ((log_amounts - centres[..., None]) / self.deviations[..., None, None]).astype(np.float32)
        masses = floored_exp(scores * scores / -2)
        masses *= self.shares[..., None, None] / masses.sum(axis=3, keepdims=True)
        return masses


def first_signal(cells: Floats, excess: Floats) -> Signal:
    """From each tag's stained `cells` and their counts above the background, both of shape (tags, bins)."""
    logs, total = np.log(np.maximum(excess, 1)), cells.sum(axis=1, keepdims=True) + TINY
    mean = (cells * logs).sum(axis=1, keepdims=True) / total
    variance = ((cells * (logs - mean) ** 2).sum(axis=1, keepdims=True) + SCATTER**2) / (total + 1)
    # A guess holds the clear cases only, so the dim kind starts well below them.
    centres = mean + np.sqrt(variance) / 2 * [0, -1, 1] - [2, 0, 0]
    shares = np.tile(np.array([1, 3, 3]) / 7, (len(cells), 1))
    return Signal(shares, centres, 0.8 * np.sqrt(variance) * np.ones_like(shares), np.zeros(len(cells)))


def fit_signal(last: Signal, cells: Floats, log_amounts: Floats, sizes: Floats, least: Floats) -> Signal:
    """The M-step, for expected `cells` in the shape of `masses`. No kind is centred below `least`."""
    n, sums, squares = (cells @ log_amounts**power for power in range(3))
    totals = n.sum(axis=2) + TINY
    offsets = sizes - (n @ sizes / totals)[..., None]
    weights = offsets / last.deviations[..., None] ** 2
    slopes = ((weights * sums).sum(axis=(1, 2)) / ((weights * n * offsets).sum(axis=(1, 2)) + 1)).clip(
        0, MOST_SLOPE
    )
    shifts = slopes[:, None, None] * sizes
    squares, sums = (squares - 2 * shifts * sums + shifts**2 * n).sum(axis=2), (sums - shifts * n).sum(axis=2)

    bright, dim = sums[:, 1:].sum(axis=1) / totals[:, 1:].sum(axis=1), totals[:, 0]
    centres = (sums + PRIOR_CELLS * bright[:, None]) / (totals + PRIOR_CELLS)
    centres[:, 0] = bright + min((sums[:, 0] - dim * bright).sum() / dim.sum(), -2 * SCATTER)
    centres = np.maximum(centres, np.log(least)[:, None])
    scatter = (squares - 2 * centres * sums + centres**2 * totals).clip(0)
    variances = (scatter + PRIOR_CELLS * SCATTER**2) / (totals + PRIOR_CELLS)
    variances[:, 0] = (scatter[:, 0].sum() + PRIOR_CELLS * SCATTER**2) / (dim.sum() + PRIOR_CELLS)
    dim_share, own = (dim.sum() + 1) / (totals.sum() + 2), totals[:, 1:] + PRIOR_CELLS
    shares = np.insert(own * (1 - dim_share) / own.sum(axis=1, keepdims=True), 0, dim_share, axis=1)
    return Signal(shares, centres, np.sqrt(variances), slopes)
