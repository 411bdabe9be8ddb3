"""Two Gaussians with separate variances, fitted by EM to distinct values and their frequencies."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from scdemultiplex.models.arrays import Floats, Ints

MAX_EM_STEPS = 500
SETTLED_CHANGE = 1e-6  # change of the means and deviations, on the CLR scale, at which EM stops
CROSSING_POINTS = 4096  # the grid on which a posterior's crossing is sought, then interpolated


@dataclass(frozen=True)
class Mixture:
    """Each field has shape (2,): the lower component, then the upper."""

    shares: Floats
    means: Floats
    deviations: Floats

    def crossing(self, posterior: float) -> float | None:
        """The point between the means where the upper component reaches that posterior, if there is one."""
        grid = np.linspace(self.means[0], self.means[1], CROSSING_POINTS)
        lower, upper = map(_Gaussian, self.shares, self.means, self.deviations)
        odds, wanted = _log_odds(lower, upper, _powers(grid)), np.log(posterior / (1 - posterior))
        # Between the means the odds only rise.
        return float(np.interp(wanted, odds, grid)) if odds[0] <= wanted <= odds[-1] else None


class _Gaussian(NamedTuple):
    """In plain numbers: a round's arrays are so short that numpy's calls would be most of its time."""

    cells: float
    mean: float
    deviation: float

    def log_density(self) -> tuple[float, float, float]:
        """The coefficients of a value's `_powers`, but for a constant."""
        precision = self.deviation**-2
        height = math.log(self.cells / self.deviation) - precision * self.mean**2 / 2
        return height, precision * self.mean, -precision / 2


def _powers(values: Floats) -> Floats:
    return np.array([np.ones(len(values)), values, values * values])


def _log_odds(lower: _Gaussian, upper: _Gaussian, powers: Floats) -> Floats:
    odds: Floats = np.subtract(upper.log_density(), lower.log_density()) @ powers
    return odds


def _maximise(terms: Floats, cells: Floats) -> _Gaussian:
    """`terms` are the values' `_powers`, then their spacing. `cells` are this component's at each value."""
    total, *sums = (terms @ (cells + 1e-12)).tolist()
    mean, square, spacing = (each / total for each in sums)
    # Counts are discrete: a component may not be narrower than the gaps between the values that it holds.
    return _Gaussian(total, mean, math.sqrt(max(square - mean**2, (spacing / 2) ** 2)))


def fit_mixture(values: Floats, cells: Ints, spacing: Floats, split: float) -> Mixture:
    """Fit from a start that takes the values above `split` for the upper component.

    `values`, `cells` and `spacing` have one entry for each distinct value: the value, its frequency, and
    the distance to the value of the next count.
    """
    powers = _powers(values)
    terms, weights = np.vstack([powers, spacing]), cells.astype(float)

    def maximise(upper: Floats) -> tuple[_Gaussian, _Gaussian]:
        return _maximise(terms, weights - weights * upper), _maximise(terms, weights * upper)

    fit = maximise((values > split).astype(float))
    for _ in range(MAX_EM_STEPS):
        last, fit = fit, maximise(expit(_log_odds(*fit, powers)))
        if all(
            max(abs(new.mean - old.mean), abs(new.deviation - old.deviation)) < SETTLED_CHANGE
            for new, old in zip(fit, last, strict=True)
        ):
            break
    totals, means, deviations = np.array(sorted(fit, key=lambda gaussian: gaussian.mean)).T
    return Mixture(totals / totals.sum(), means, deviations)
