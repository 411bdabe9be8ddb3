"""The distribution of a tag's count x at each log size s: f0(x | s) without its cell, and f1(x | s) with it.

With NB the negative binomial, m(s) the background's mean, and a an amount that is added to it:

    f0(x | s) = (1 - sum_r d_r) NB(x | m) + sum_r d_r sum_a ramp_r(a | s) NB(x | m + a) + outliers
    f1(x | s) = sum_a signal(a | s) NB(x | m + a) + outliers

where d_r is the rate of the debris on ramp r. The sums over a are the costly part. They are done by sharing
each mean m + a between the two nearest means of a grid, whose distributions are tabulated once.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scdemultiplex.models.arrays import TINY, Bools, Floats, Ints
from scdemultiplex.models.evidence import CLEAR_DEVIATIONS
from scdemultiplex.models.joint.amounts import FIRST_RATE, RAMPS, Debris, Signal, first_signal, fit_signal
from scdemultiplex.models.joint.background import Background, CrossTalk, first_background, fit_background
from scdemultiplex.models.joint.grids import LOG_STEP, CountGrid

OUTLIER_RATE = 1e-4  # counts that nothing explains, spread evenly over the log scale
CLUMP_SHAPE = 3.0  # of the tags' scatter within a clump of antibodies


@dataclass(frozen=True)
class Emission:
    """The parameters, and their tables. A table of shape (channels, sizes, bins) sums to 1 over bins."""

    grid: CountGrid
    sizes: Floats  # s, the log of a droplet's background over the typical one
    talk: CrossTalk
    used: Bools  # (tags,) those that mark a sample, and so can be present
    background: Background
    signal: Signal
    debris: Debris

    @cached_property
    def absent(self) -> Floats:
        """f0."""
        debris = np.einsum("trs,trsa->tsa", self.debris.by_size, self._ramps)
        return self._no_debris + self._to_counts(debris) + self._outliers

    @cached_property
    def present(self) -> Floats:
        """f1. Its outliers lie above the background, so that a low count never speaks for a cell."""
        outliers = self._outliers * (self.grid.counts > self._means[..., None])
        return self._to_counts(self._signal_masses.sum(axis=1)) + outliers

    @cached_property
    def clumped(self) -> Floats:
        """A clump holds every tag. Here the second axis is its own size, from a half to 100 cells' worth."""
        one_cell = self.background.typical + self.used * self.signal.typical
        means = one_cell[:, None] * np.geomspace(0.5, 100, len(self.sizes))
        table = self.grid.negative_binomial(means, np.full(len(means), CLUMP_SHAPE))
        return (table + self._outliers)[self.talk.tags]

    def refit(self, absent: Floats, present: Floats, most_whole: Floats) -> "Emission":
        """The M-step, for expected histograms of the cells without and with each tag.

        By Bayes' rule a cell with count x has the component k and the amount a with the probability
        signal(k, a) P(x | a) / f1(x). Summed over the histogram, that gives the cells of each k and a.
        """
        cells = self._signal_masses * self._to_amounts(present / (self.present + TINY))[:, None]
        # A signal that the background's scatter hides could not be told from no stain.
        least = CLEAR_DEVIATIONS * self.background.deviations
        signal = fit_signal(self.signal, cells, self.grid.log_amounts, self.sizes, least)
        return replace(self.refit_absent(absent, most_whole), signal=signal)

    def refit_absent(self, absent: Floats, most_whole: Floats) -> "Emission":
        """The part of the M-step that shares the cells without a tag between background and debris."""
        weights, talk = absent / self.absent, self.talk
        on_ramps = self.debris.by_size * np.einsum("trsa,tsa->trs", self._ramps, self._to_amounts(weights))
        clean = weights * self._no_debris
        return replace(
            self,
            background=fit_background(self.background, clean, self.grid.counts, self.sizes, talk),
            debris=self.debris.refit(
                on_ramps, talk.sum_by_tag(absent.sum(axis=2)), np.where(self.used, most_whole, 1)
            ),
        )

    @property
    def _outliers(self) -> Floats:
        return (OUTLIER_RATE * self.grid.log_widths).astype(np.float32)

    @cached_property
    def _means(self) -> Floats:
        return self.background.means(self.sizes, self.talk)

    @cached_property
    def _no_debris(self) -> Floats:
        """The first term of f0."""
        table = self.grid.negative_binomial(self._means, self.background.channel_shapes(self.talk))
        table *= (1 - self.debris.by_size.sum(axis=1)).clip(0)[self.talk.tags, :, None]
        return table

    @cached_property
    def _ramps(self) -> Floats:
        return self.debris.ramps(self.grid.log_amounts, self.sizes, self.background, self.signal, self.used)

    @cached_property
    def _signal_masses(self) -> Floats:
        return self.signal.masses(self.grid.log_amounts, self.sizes)

    @cached_property
    def _kernel(self) -> Floats:
        """Shape (channels, means, bins): NB(x | m + a) at each of the grid's means.

        Only the part m scatters beyond counting, by m^2 / shape. So the sum has the shape
        shape * ((m + a) / m)^2, but is kept wide enough to bridge the steps between the amounts.
        """
        typical = self.background.typical[self.talk.tags] + self.background.spill(self.talk)
        folds = np.maximum(np.exp(self.grid.log_means) / typical[:, None], 1)
        shapes = self.background.channel_shapes(self.talk)[:, None]
        return self.grid.kernel(np.minimum(shapes * folds**2, np.maximum(2 / LOG_STEP**2, shapes)))

    @cached_property
    def _interpolation(self) -> tuple[Ints, Floats]:
        """Where each mean m + a lies among the grid's. Both arrays have shape (channels, sizes, amounts).

        The first indexes the next lower mean, in a flattened array of shape (channels, sizes, means). The
        second is the fraction of the way from there to the next higher one.
        """
        grid = self.grid
        logs = np.log(self._means[..., None].astype(np.float32) + np.exp(grid.log_amounts, dtype=np.float32))
        positions = ((logs - np.float32(grid.log_means[0])) * (2 / LOG_STEP)).clip(0, len(grid.log_means) - 2)
        lower = np.floor(positions)
        rows = np.arange(self._means.size).reshape(*self._means.shape, 1)
        return lower.astype(np.intp) + rows * len(grid.log_means), positions - lower

    def _to_counts(self, masses: Floats) -> Floats:
        """The table of sum_a masses(a) NB(x | m + a), for masses of shape (tags, sizes, amounts)."""
        (lower, fraction), masses = self._interpolation, masses[self.talk.tags]
        to_upper, length = masses * fraction, self._means.size * len(self.grid.log_means)
        by_mean = np.bincount(lower.ravel(), (masses - to_upper).ravel(), length)
        by_mean[1:] += np.bincount(lower.ravel(), to_upper.ravel(), length)[:-1]
        return by_mean.reshape(*self._means.shape, -1).astype(np.float32) @ self._kernel

    def _to_amounts(self, weights: Floats) -> Floats:
        """Shape (tags, sizes, amounts): sum_x weights(x) NB(x | m + a), the transpose of `_to_counts`."""
        lower, fraction = self._interpolation
        by_mean = (weights.astype(np.float32) @ self._kernel.transpose(0, 2, 1)).ravel()
        at_lower = by_mean.take(lower)
        return self.talk.sum_by_tag(at_lower + fraction * (by_mean[1:].take(lower) - at_lower))


def first_emission(
    absent: Floats,
    present: Floats,
    grid: CountGrid,
    sizes: Floats,
    talk: CrossTalk,
    used: Bools,
    most_whole: Floats,
) -> Emission:
    """Rough parameters and two M-steps, from guessed histograms of the cells without and with each tag."""
    background = first_background(absent, grid.counts, sizes, talk)
    signal = first_signal(talk.sum_by_tag(present.sum(axis=1)), grid.counts - background.typical[:, None])
    debris = Debris(np.full((len(used), RAMPS), FIRST_RATE / RAMPS), np.ones(len(sizes)))
    emission = Emission(grid, sizes, talk, used, background, signal, debris)
    return emission.refit(absent, present, most_whole).refit(absent, present, most_whole)
