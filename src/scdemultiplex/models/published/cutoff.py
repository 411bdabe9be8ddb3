"""Stage 1: a cutoff for each tag (section 2.2 of the paper, as its R package behaves).

A tag's counts are put on the CLR scale, and two Gaussians are fitted to them. The cutoff is where the upper
one takes over. The paper splits every tag so. Here a tag whose counts are one population is recognised, as
all signal or all noise, by whether its cells lack the other tags.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from scdemultiplex.core.clr import clr_scale, to_clr, to_count
from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels, quantile, tally
from scdemultiplex.models.evidence import TagState, beyond_chance

UPPER_POSTERIOR = 0.95  # the upper Gaussian's responsibility at the cutoff, as in the R package
MAX_EM_STEPS = 500
SETTLED_CHANGE = 1e-6  # of the means and deviations, on the CLR scale, at which EM stops
CROSSING_POINTS = 4096  # of the grid on which the cutoff is sought, and then interpolated
# Two Gaussians whose means are this many mean deviations apart leave an empty valley between them.
DISTINCT_SEPARATION = 4.0
# Cells "lack the other tags" if they have one at most this often, relative to cells without the tag.
LACKING = 0.5
ALL_SIGNAL_COUNT = 0.5  # the cutoff, as a count, of a tag with no background


@dataclass(frozen=True)
class Mixture:
    """Two Gaussians. Each field has shape (2,): the lower component, then the upper."""

    shares: Floats
    means: Floats
    deviations: Floats

    def crossing(self, posterior: float) -> float | None:
        """The point between the means where the upper component reaches that posterior, if there is one."""
        grid = np.linspace(self.means[0], self.means[1], CROSSING_POINTS)
        lower, upper = map(_Gaussian, self.shares, self.means, self.deviations)
        # Between the means the odds only rise.
        odds, wanted = _log_odds(lower, upper, _powers(grid)), logit(posterior)
        return float(np.interp(wanted, odds, grid)) if odds[0] <= wanted <= odds[-1] else None


class _Gaussian(NamedTuple):
    """One component, in plain numbers: on arrays of two, numpy's calls would take most of a round."""

    cells: float
    mean: float
    deviation: float

    def log_density(self) -> tuple[float, float, float]:
        """ln(cells * density at y), but for a constant, as the coefficients of 1, y and y^2."""
        precision = self.deviation**-2
        height = math.log(self.cells / self.deviation) - precision * self.mean**2 / 2
        return height, precision * self.mean, -precision / 2


def _powers(values: Floats) -> Floats:
    """Shape (3, values): 1, y and y^2."""
    return values ** np.arange(3)[:, None]


def _log_odds(lower: _Gaussian, upper: _Gaussian, powers: Floats) -> Floats:
    """Of the upper component against the lower, at each value."""
    odds: Floats = np.subtract(upper.log_density(), lower.log_density()) @ powers
    return odds


def fit_mixture(values: Floats, cells: Ints, spacing: Floats, split: float) -> Mixture:
    """Fit by EM, from a start that takes the values above `split` for the upper component.

    `values`, `cells` and `spacing` have one entry for each distinct value: the value, its frequency, and
    the distance to the value of the next count.
    """
    powers = _powers(values)
    terms = np.vstack([powers, spacing])

    def maximise(responsibilities: Floats) -> _Gaussian:
        total, *sums = (terms @ (cells * responsibilities + 1e-12)).tolist()
        mean, mean_square, mean_spacing = (each / total for each in sums)
        # Counts are discrete, and a component narrower than their spacing would collapse onto one of them.
        return _Gaussian(total, mean, math.sqrt(max(mean_square - mean**2, (mean_spacing / 2) ** 2)))

    upper, last = (values > split).astype(float), [math.inf] * 4
    for _ in range(MAX_EM_STEPS + 1):
        fit = maximise(1 - upper), maximise(upper)
        parameters = [*fit[0][1:], *fit[1][1:]]  # the means and the deviations
        if math.dist(parameters, last) < SETTLED_CHANGE:
            break
        upper, last = expit(_log_odds(*fit, powers)), parameters
    totals, means, deviations = np.array(sorted(fit, key=lambda gaussian: gaussian.mean)).T
    return Mixture(totals / totals.sum(), means, deviations)


@dataclass(frozen=True)
class Cutoff:
    """One tag's fit. A cell is positive if its CLR value is above `value`."""

    state: TagState
    scale: float  # g in ln(1 + x / g)
    value: float | None  # None if the tag is left out
    mixture: Mixture | None = None

    @property
    def count(self) -> float:
        """The cutoff as a count."""
        return np.inf if self.value is None else to_count(self.value, self.scale)

    @property
    def distinct(self) -> bool:
        """Whether the two fitted populations stand clearly apart."""
        fit = self.mixture
        return fit is not None and np.ptp(fit.means) > DISTINCT_SEPARATION * fit.deviations.mean()


def fit_cutoff(counts: Ints, tags: int, chosen: float | None) -> Cutoff:
    """One tag's cutoff, in a pool of so many tags. One that the user has `chosen` is kept."""
    values, cells = tally(counts)
    scale = clr_scale(values, cells)
    values, cells = values[values > 0], cells[values > 0]
    if len(values) == 0:
        return Cutoff(TagState.NO_COUNTS, scale, None)
    clr = to_clr(values, scale)
    background_share = 1 - 1 / max(tags, 2)  # if the samples are of one size
    background_top = quantile(values, cells, background_share)
    # The upper component starts with the highest value at least.
    split = to_clr(min(background_top, values[max(len(values) - 2, 0)]) + 0.5, scale)
    mixture = fit_mixture(clr, cells, to_clr(values + 1, scale) - clr, split)
    if chosen is not None:
        return Cutoff(TagState.CHOSEN, scale, chosen, mixture)
    crossing = mixture.crossing(UPPER_POSTERIOR)
    # Half a count up, so that rounding cannot move the cells that lie on the quantile.
    fallback = float(to_clr(background_top + 0.5, scale))
    return Cutoff(TagState.SIGNAL, scale, fallback if crossing is None else crossing, mixture)


def fit_cutoffs(counts: Ints, labels: Labels, chosen: Mapping[int, float]) -> list[Cutoff]:
    """Fit counts of shape (tags, cells). A tag whose counts are one population is not split."""
    # How many other tags a singlet with this one may carry: none, unless it is in a combination.
    partners = [max(len(label) for label in labels if tag in label) - 1 for tag in range(len(counts))]
    seen = int(counts.any(axis=1).sum())
    cutoffs = [fit_cutoff(row, seen, chosen.get(tag)) for tag, row in enumerate(counts)]
    # Each tag that is found whole sharpens the evidence for the next.
    while (whole := _keep_whole(counts, cutoffs, partners)) is not None:
        cutoffs = whole
    cutoffs = _drop_noise(counts, cutoffs, partners)
    # The number of tags sets the start and the fallback, and unused tags should have no say in those.
    if (used := sum(cutoff.value is not None for cutoff in cutoffs)) < seen:
        cutoffs = [
            fit_cutoff(row, used, None) if cutoff.state == TagState.SIGNAL and not cutoff.distinct else cutoff
            for row, cutoff in zip(counts, cutoffs, strict=True)
        ]
    return cutoffs


def _keep_whole(counts: Ints, cutoffs: list[Cutoff], partners: list[int]) -> list[Cutoff] | None:
    """The cutoffs with each tag that has no background kept whole, or None if there is no such tag.

    If a tag's low counts are background, those cells are other samples' and carry another tag, as the cells
    with a count of zero do. If they are dim cells of its own, they lack the other tags.
    """
    tags_held = positives(counts, cutoffs).sum(axis=0)
    has_counts = counts.any(axis=0)
    whole = {}
    for tag, (row, cutoff) in enumerate(zip(counts, cutoffs, strict=True)):
        if cutoff.state != TagState.SIGNAL or cutoff.mixture is None:
            continue
        low, zero = (row > 0) & (row <= cutoff.count), (row == 0) & has_counts
        if zero.any():
            # The zeros' share of the cells with another tag, if the low cells only just count as lacking.
            zeros_share = zero.sum() / (LACKING * low.sum() + zero.sum())
            has_other = tags_held > partners[tag]
            is_whole = beyond_chance((has_other & zero).sum(), (has_other & (zero | low)).sum(), zeros_share)
        else:  # with no other tag to go by, the counts must be one hill that stands clear of some zeros
            clear = cutoff.mixture.means[0] > DISTINCT_SEPARATION * cutoff.mixture.deviations[0]
            is_whole = clear and not cutoff.distinct and not row.all()
        if is_whole:
            value = float(to_clr(ALL_SIGNAL_COUNT, cutoff.scale))
            whole[tag] = replace(cutoff, state=TagState.NO_BACKGROUND, value=value)
    return [whole.get(tag, cutoff) for tag, cutoff in enumerate(cutoffs)] if whole else None


def _drop_noise(counts: Ints, cutoffs: list[Cutoff], partners: list[int]) -> list[Cutoff]:
    """Leave out the tags whose positive cells lack the other tags no more often than the rest of the cells.

    They go one at a time, the worst first, since one noisy tag makes other tags' singlets look like doublets.
    """
    positive = positives(counts, cutoffs)
    tags_held = positive.sum(axis=0)
    doubted = {
        tag: np.flatnonzero(positive[tag])
        for tag, cutoff in enumerate(cutoffs)
        if cutoff.state == TagState.SIGNAL and not cutoff.distinct
    }
    kept = list(cutoffs)
    while doubted:
        holding_at_most = np.cumsum(np.bincount(tags_held, minlength=max(partners) + 1))
        margins = {}  # of the tags that fail: by how much their cells lack the others more often
        for tag, rows in doubted.items():
            other_tags = tags_held[rows] - 1
            alone = int(np.count_nonzero(other_tags <= partners[tag]))
            alone_in_rest = holding_at_most[partners[tag]] - np.count_nonzero(other_tags < partners[tag])
            rate_in_rest = alone_in_rest / max(len(tags_held) - len(rows), 1)
            if not beyond_chance(alone, len(rows), rate_in_rest):
                margins[tag] = alone / max(len(rows), 1) - rate_in_rest
        if not margins:
            break
        worst = min(margins, key=margins.__getitem__)
        tags_held[doubted.pop(worst)] -= 1
        kept[worst] = replace(cutoffs[worst], state=TagState.NOISE, value=None)
    return kept


def positives(counts: Ints, cutoffs: list[Cutoff]) -> Bools:
    """Shape (tags, cells): whether the count is above the tag's cutoff."""
    return counts > np.array([cutoff.count for cutoff in cutoffs])[:, None]


def classify(positive: Bools, labels: Labels) -> Ints:
    """A cell with just one label's tags is its singlet. With fewer it is negative, with more a doublet."""
    tags_held = positive.sum(axis=0, dtype=np.int16)
    calls = np.where(tags_held > 0, DOUBLET, NEGATIVE).astype(np.int32)
    for index, label in enumerate(labels):
        # The cells with no tag beyond this label's. One that has only part of it may be another's singlet.
        within = np.flatnonzero(
            (positive[list(label)].sum(axis=0, dtype=np.int16) == tags_held) & (tags_held > 0)
        )
        calls[within[calls[within] == DOUBLET]] = NEGATIVE
        calls[within[tags_held[within] == len(label)]] = index
    return calls
