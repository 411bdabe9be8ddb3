"""What counts a tag gives when it is absent and when it is present, at each droplet size."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scdemultiplex.models.arrays import TINY, Bools, Floats, Ints
from scdemultiplex.models.evidence import CLEAR_DEVIATIONS
from scdemultiplex.models.joint.grids import LOG_STEP, CountGrid
from scdemultiplex.models.joint.terms.background import Background, first_background, fit_background
from scdemultiplex.models.joint.terms.cross_talk import Channels
from scdemultiplex.models.joint.terms.debris import Debris, first_debris
from scdemultiplex.models.joint.terms.signal import Signal, first_signal, fit_signal

OUTLIER_RATE = 1e-4  # counts that nothing explains, spread evenly over the log scale
CLUMP_SHAPE = 3.0  # of the tags' scatter within a clump


@dataclass(frozen=True)
class Emission:
    """Tables have shape (channels, sizes, bins), and hold the probability of each bin."""

    grid: CountGrid
    sizes: Floats  # log of a droplet's background over the typical one
    talk: Channels
    used: Bools  # (tags,) those that can be present
    background: Background
    signal: Signal
    debris: Debris

    @cached_property
    def plain(self) -> Floats:
        """The part of `absent` that is background alone."""
        clean = self.grid.negative_binomial(self._means, self.background.channel_shapes(self.talk))
        clean *= (1 - self.debris.by_size.sum(axis=1)).clip(0)[self.talk.tags, :, None]
        return clean

    @cached_property
    def absent(self) -> Floats:
        masses = np.einsum("trs,trsa->tsa", self.debris.by_size, self._ramps)
        return self.plain + self._to_counts(masses) + np.float32(OUTLIER_RATE * self.grid.log_widths)

    @cached_property
    def present(self) -> Floats:
        outliers = OUTLIER_RATE * (self.grid.counts > self._means[..., None]) * self.grid.log_widths
        return self._to_counts(self._signal_masses.sum(axis=1)) + outliers.astype(np.float32)

    @cached_property
    def clumped(self) -> Floats:
        """A clump of antibodies holds every tag. Here the second axis is its own size, in cells' worth."""
        whole = self.background.typical + self.used * self.signal.typical
        means = whole[:, None] * np.geomspace(0.5, 100, len(self.sizes))
        table = self.grid.negative_binomial(means, np.full(len(means), CLUMP_SHAPE))
        return (table + np.float32(OUTLIER_RATE * self.grid.log_widths))[self.talk.tags]

    def refit(self, absent: Floats, present: Floats, most_whole: Floats) -> "Emission":
        """The M-step, for histograms of the cells without and with each tag."""
        cells = self._signal_masses * self._to_amounts(present / (self.present + TINY))[:, None]
        # A signal that the background's scatter hides could not be told from no stain.
        least = CLEAR_DEVIATIONS * self.background.deviations
        signal = fit_signal(self.signal, cells, self.grid.log_amounts, self.sizes, least)
        return replace(self.refit_absent(absent, most_whole), signal=signal)

    def refit_absent(self, absent: Floats, most_whole: Floats) -> "Emission":
        """The part of the M-step that fits the background and the debris."""
        weights, talk = absent / self.absent, self.talk
        on_ramps = self.debris.by_size * np.einsum("trsa,tsa->trs", self._ramps, self._to_amounts(weights))
        return replace(
            self,
            background=fit_background(
                self.background, weights * self.plain, self.grid.counts, self.sizes, talk
            ),
            debris=self.debris.refit(
                on_ramps, talk.by_tag(absent.sum(axis=2)), np.where(self.used, most_whole, 1)
            ),
        )

    @cached_property
    def _means(self) -> Floats:
        return self.background.means(self.sizes, self.talk)

    @cached_property
    def _ramps(self) -> Floats:
        return self.debris.ramps(self.grid.log_amounts, self.sizes, self.background, self.signal, self.used)

    @cached_property
    def _signal_masses(self) -> Floats:
        return self.signal.masses(self.grid.log_amounts, self.sizes)

    @cached_property
    def _kernel(self) -> Floats:
        """Shape (channels, means, bins). Only the background's part of a mean scatters by its shape."""
        typical = self.background.typical[self.talk.tags] + self.background.spill(self.talk)
        folds = np.maximum(np.exp(self.grid.log_means) / typical[:, None], 1)
        shapes = self.background.channel_shapes(self.talk)[:, None]
        # No narrower than the steps between the amounts, or than the background.
        return self.grid.kernel(np.minimum(shapes * folds**2, np.maximum(2 / LOG_STEP**2, shapes)))

    @cached_property
    def _places(self) -> tuple[Ints, Floats]:
        """Shape (channels, sizes, amounts): the tabulated mean below background + amount, and the way on."""
        grid = self.grid
        logs = np.log(self._means[..., None].astype(np.float32) + np.exp(grid.log_amounts, dtype=np.float32))
        places = ((logs - np.float32(grid.log_means[0])) * (2 / LOG_STEP)).clip(0, len(grid.log_means) - 2)
        below = np.floor(places)
        rows = np.arange(self._means.size).reshape(*self._means.shape, 1)
        return below.astype(np.intp) + rows * len(grid.log_means), places - below

    def _to_counts(self, masses: Floats) -> Floats:
        """From masses of shape (tags, sizes, amounts), on top of the background."""
        (below, way), masses = self._places, masses[self.talk.tags]
        upper, length = masses * way, self._means.size * len(self.grid.log_means)
        by_mean = np.bincount(below.ravel(), (masses - upper).ravel(), length)
        by_mean[1:] += np.bincount(below.ravel(), upper.ravel(), length)[:-1]
        return by_mean.reshape(*self._means.shape, -1).astype(np.float32) @ self._kernel

    def _to_amounts(self, weights: Floats) -> Floats:
        """The transpose of `_to_counts`."""
        below, way = self._places
        by_mean = (weights.astype(np.float32) @ self._kernel.transpose(0, 2, 1)).ravel()
        lower = by_mean.take(below)
        return self.talk.by_tag(lower + way * (by_mean[1:].take(below) - lower))


def first_emission(
    absent: Floats,
    present: Floats,
    grid: CountGrid,
    sizes: Floats,
    talk: Channels,
    used: Bools,
    most_whole: Floats,
) -> Emission:
    """From a guess at the histograms of the cells without and with each tag."""
    background = first_background(absent, grid.counts, sizes, talk)
    signal = first_signal(talk.by_tag(present.sum(axis=1)), grid.counts - background.typical[:, None])
    emission = Emission(grid, sizes, talk, used, background, signal, first_debris(len(used), len(sizes)))
    return emission.refit(absent, present, most_whole).refit(absent, present, most_whole)
