"""The amount of a tag that is added to the background: by a stained cell (its signal), or by debris.

An amount is a mean count. Both distributions are tabulated on the grid's `log_amounts`.
"""

from dataclasses import dataclass, replace

import numpy as np

from scdemultiplex.models.arrays import TINY, Bools, Floats
from scdemultiplex.models.evidence import PLAIN_FOLD
from scdemultiplex.models.joint.background import Background
from scdemultiplex.models.joint.grids import floored_exp

SCATTER = 0.5  # the prior standard deviation of the log amount, within one component of the signal
PRIOR_CELLS = 3.0  # that prior weighs as much as so many cells, which a rare sample depends on
MOST_SLOPE = 1.0  # a signal grows no faster than the droplet, or two dim cells would pass for one small one

RAMPS = 6
PIECE = 0.2  # of a cell's typical signal: all ramps of debris but the last end below this
WHOLE = 2.0  # where the last ramp ends, since a cell that has lost its RNA brings all of its tag
STEEPNESS = 4.0  # the power of the amount by which a ramp rises and falls
FIRST_RATE = 0.05  # the share of the droplets with a tag's debris, before any fit


@dataclass(frozen=True)
class Signal:
    """The log amount in a stained cell of log size s is a mixture of three normal components:

        sum over k of  share_tk * Normal(centre_tk + slope_t * s, deviation_tk)

    Component 0 is dim cells. Its share, its width and its distance below the other two are the same for all
    tags, since the samples hold the same cell types. So the bright tags show how many dim cells a weak tag
    has, and it cannot claim unstained cells as more of them.
    """

    shares: Floats  # (tags, components)
    centres: Floats  # (tags, components)
    deviations: Floats  # (tags, components)
    slopes: Floats  # (tags,)

    @property
    def typical(self) -> Floats:
        """Shape (tags,): the geometric mean amount at size zero."""
        typical: Floats = np.exp((self.shares * self.centres).sum(axis=1))
        return typical

    def masses(self, log_amounts: Floats, sizes: Floats) -> Floats:
        """Shape (tags, components, sizes, amounts): the probability of each component and amount."""
        centres = self.centres[..., None] + (self.slopes[:, None] * sizes)[:, None]
        scores = ((log_amounts - centres[..., None]) / self.deviations[..., None, None]).astype(np.float32)
        masses = floored_exp(scores * scores / -2)
        masses *= self.shares[..., None, None] / masses.sum(axis=3, keepdims=True)
        return masses


def first_signal(cells: Floats, excess: Floats) -> Signal:
    """From each tag's stained `cells` and their counts above the background, both of shape (tags, bins)."""
    logs, total = np.log(np.maximum(excess, 1)), cells.sum(axis=1, keepdims=True) + TINY
    mean = (cells * logs).sum(axis=1, keepdims=True) / total
    deviation = np.sqrt(((cells * (logs - mean) ** 2).sum(axis=1, keepdims=True) + SCATTER**2) / (total + 1))
    # A guess holds the clear cases only, so the dim component starts well below them.
    centres = mean + deviation / 2 * [0, -1, 1] - [2, 0, 0]
    ones = np.ones_like(centres)
    return Signal(ones * [1, 3, 3] / 7, centres, 0.8 * deviation * ones, np.zeros(len(cells)))


def fit_signal(last: Signal, cells: Floats, log_amounts: Floats, sizes: Floats, least: Floats) -> Signal:
    """The M-step, for expected `cells` in the shape of `masses`. No component is centred below `least`."""
    n, sums, squares = (cells @ log_amounts**power for power in range(3))
    totals = n.sum(axis=2) + TINY  # (tags, components)

    # A tag's slope is the regression of the log amount on the size, within its components.
    size_offsets = sizes - (n @ sizes / totals)[..., None]
    weights = size_offsets / last.deviations[..., None] ** 2
    covariance, size_variance = ((weights * each).sum(axis=(1, 2)) for each in (sums, n * size_offsets))
    slopes = (covariance / (size_variance + 1)).clip(0, MOST_SLOPE)
    # The moments of the log amounts, as they would be at size zero.
    shifts = slopes[:, None, None] * sizes
    squares, sums = (squares - 2 * shifts * sums + shifts**2 * n).sum(axis=2), (sums - shifts * n).sum(axis=2)

    dim_cells, bright_cells = totals[:, 0], totals[:, 1:]
    bright_centres = sums[:, 1:].sum(axis=1) / bright_cells.sum(axis=1)
    dim_offset = (sums[:, 0] - dim_cells * bright_centres).sum() / dim_cells.sum()
    centres = (sums + PRIOR_CELLS * bright_centres[:, None]) / (totals + PRIOR_CELLS)
    centres[:, 0] = bright_centres + min(dim_offset, -2 * SCATTER)
    centres = np.maximum(centres, np.log(least)[:, None])

    squared_errors = (squares - 2 * centres * sums + centres**2 * totals).clip(0)
    variances = (squared_errors + PRIOR_CELLS * SCATTER**2) / (totals + PRIOR_CELLS)
    variances[:, 0] = (squared_errors[:, 0].sum() + PRIOR_CELLS * SCATTER**2) / (
        dim_cells.sum() + PRIOR_CELLS
    )

    dim_share, bright = (dim_cells.sum() + 1) / (totals.sum() + 2), bright_cells + PRIOR_CELLS
    shares = np.insert(bright * (1 - dim_share) / bright.sum(axis=1, keepdims=True), 0, dim_share, axis=1)
    return Signal(shares, centres, np.sqrt(variances), slopes)


@dataclass(frozen=True)
class Debris:
    """A piece of another cell, or a speck of antibody, that brings a tag into a droplet without its cell.

    Larger pieces are never more common than smaller ones. Any such density of the log amount is a mixture
    of ramps, each level from the background up to its own end. A second cell's amounts have a peak.

    In a `sticky` pool, cells gather other samples' tags, the more often the larger they are, and a faint tag
    can be as high there as in its own cells. That looks much like a doublet, so it is tried only after the
    self-check has failed.
    """

    rates: Floats  # (tags, ramps) the share of the droplets without the tag's cell that hold such debris
    trend: Floats  # (sizes,) a factor on the rates, which is 1 unless the pool is sticky
    sticky: bool = False

    @property
    def by_size(self) -> Floats:
        """Shape (tags, ramps, sizes): the rates, which sum to at most 1 over the ramps."""
        rates = self.rates[..., None] * self.trend
        bounded: Floats = rates / np.maximum(rates.sum(axis=1, keepdims=True), 1)
        return bounded.astype(np.float32)

    def ramps(
        self, log_amounts: Floats, sizes: Floats, background: Background, signal: Signal, used: Bools
    ) -> Floats:
        """Shape (tags, ramps, sizes, amounts): the probability of each amount, on each ramp."""
        logs = log_amounts.astype(np.float32)
        start = np.log(np.maximum(background.typical, 0.5))[:, None]  # less is part of the background
        piece, whole = (np.log(share * signal.typical)[:, None] for share in (PIECE, WHOLE))
        if self.sticky:
            piece = np.clip(start + np.log(PLAIN_FOLD), piece, whole)
        piece_ends = piece - (piece - start).clip(0) * np.linspace(1, 0, RAMPS - 1)
        # An unused tag has no signal to measure by, so its ramps cover all amounts.
        any_ends = np.linspace(start[:, 0], logs[-1], RAMPS).T
        ends = np.where(used[:, None], np.hstack([piece_ends, whole]), any_ends)
        # A ramp's start moves with the size as the background does, and its end as the signal does.
        ends = ends[..., None] + ((used * signal.slopes)[:, None] * sizes)[:, None]
        starts = start + background.slopes[:, None] * sizes
        masses = _smooth_step(ends.astype(np.float32)[..., None] - logs)
        masses *= _smooth_step(logs - starts.astype(np.float32)[..., None])[:, None]
        masses /= np.einsum("trsa->trs", masses)[..., None]
        return masses

    def refit(self, cells: Floats, absent: Floats, most_whole: Floats) -> "Debris":
        """The M-step, for expected `cells` in the shape of `by_size`, among the `absent` (tags, sizes).

        `most_whole` bounds each tag's last ramp, which would otherwise take the doublets.
        """
        on_ramps = cells.sum(axis=2)
        droplets = np.maximum(absent.sum(axis=1), on_ramps.sum(axis=1))
        rates = (on_ramps + FIRST_RATE / RAMPS) / (droplets[:, None] + 1)
        rates[:, -1] = np.minimum(rates[:, -1], most_whole)
        if not self.sticky:
            return replace(self, rates=rates)
        observed_over_expected = (cells.sum(axis=(0, 1)) + 1) / (rates.sum(axis=1) @ absent + 1)
        return replace(self, rates=rates, trend=observed_over_expected)


def _smooth_step(logs: Floats) -> Floats:
    """A logistic curve, from next to 0 below zero to 1 above it."""
    heights: Floats = 1 / (1 + np.exp(np.minimum(-STEEPNESS * logs, -np.log(TINY))))
    return heights
