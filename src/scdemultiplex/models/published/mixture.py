"""Two Gaussians with separate variances, fitted by EM to distinct values and their frequencies."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scdemultiplex.models.arrays import Floats, Ints

MAX_STEPS = 500
TOLERANCE = 1e-6  # change of the means and deviations, on the CLR scale, at which EM stops
CROSSING_POINTS = 4096  # the grid on which a posterior's crossing is sought, then interpolated


@dataclass(frozen=True)
class Mixture:
    """Each field has shape (2,): the lower component, then the upper."""

    shares: Floats
    means: Floats
    deviations: Floats

    def log_odds(self, powers: Floats) -> Floats:
        """Of the upper component against the lower: a quadratic, at the values that have these `_powers`."""
        precisions = self.deviations**-2
        slopes = self.means * precisions
        heights = np.log(self.shares / self.deviations) - self.means * slopes / 2
        lower, upper = np.array([heights, slopes, -precisions / 2]).T
        return (upper - lower) @ powers

    def crossing(self, posterior: float) -> float | None:
        """The point between the means where the upper component reaches that posterior, if there is one."""
        grid = np.linspace(self.means[0], self.means[1], CROSSING_POINTS)
        odds, wanted = self.log_odds(_powers(grid)), np.log(posterior / (1 - posterior))
        # Between the means the odds only rise.
        return float(np.interp(wanted, odds, grid)) if odds[0] <= wanted <= odds[-1] else None


def _powers(values: Floats) -> Floats:
    return np.array([np.ones(len(values)), values, values * values])


def _maximise(terms: Floats, cells: Floats, upper: Floats) -> Mixture:
    """`terms` are the values' `_powers`, then their spacing."""
    sums = terms @ (np.array([1 - upper, upper]) * cells + 1e-12).T
    means, squares, spacing = sums[1:] / sums[0]
    # Counts are discrete: a component may not be narrower than the gaps between the values that it holds.
    deviations = np.sqrt(np.maximum(squares - means * means, spacing * spacing / 4))
    return Mixture(sums[0] / sums[0].sum(), means, deviations)


def fit_mixture(values: Floats, cells: Ints, spacing: Floats, split: float) -> Mixture:
    """Fit from a start that takes the values above `split` for the upper component.

    `values`, `cells` and `spacing` have one entry for each distinct value: the value, its frequency, and
    the distance to the value of the next count.
    """
    terms, weights = np.vstack([_powers(values), spacing]), cells.astype(float)
    fit = _maximise(terms, weights, (values > split).astype(float))
    for _ in range(MAX_STEPS):
        last, fit = fit, _maximise(terms, weights, expit(fit.log_odds(terms[:3])))
        if np.maximum(abs(fit.means - last.means), abs(fit.deviations - last.deviations)).max() < TOLERANCE:
            break
    order = np.argsort(fit.means)
    return Mixture(fit.shares[order], fit.means[order], fit.deviations[order])
