"""What counts a tag gives when it is absent and when it is present, at each droplet size."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.models.arrays import Bools, Floats
from scdemultiplex.models.evidence import CLEAR_DEVIATIONS
from scdemultiplex.models.joint import amounts
from scdemultiplex.models.joint.amounts import Amount
from scdemultiplex.models.joint.background import Background, fit_background
from scdemultiplex.models.joint.grids import Grids

SIGNAL_WIDTH = 0.4  # of the kernel that smooths the log signal: about the scatter within one cell type
FRAGMENT_WIDTH = 0.5  # wider, as fragments are fewer
PRIOR_CELLS = 10.0  # cells' worth of a log-normal in the signal, which a rare sample depends on
FRAGMENT_PRIOR_CELLS = 2.5  # for each unit of log amount, so that no size of fragment is ruled out
SIGNAL_SLOPES = (0.0, 2.0)
DIMMEST_SHARE = 0.02  # of the median signal: a cell may be this dim, or dimmer if it doubles the background
FRAGMENT_SHARE = 0.5  # of the median signal: a second cell brings more than this, a fragment less
FIRST_FRAGMENT_RATE = 0.05
MOST_FRAGMENT_RATE = 0.6  # beyond this they are the background
OUTLIER_RATE = 1e-4  # counts that nothing explains, spread evenly over the log scale
NARROWEST_SHAPE = 100.0  # of the counts around a known amount: as narrow as the bins can show
MEAN_STEP = 0.1  # of the grid of log mean counts
LEAST_MEAN = 0.05


@dataclass(frozen=True)
class Emission:
    background: Background
    signals: Floats  # (tags,) the median amount that a stained cell adds
    absent: Floats  # (tags, sizes, bins) this and the rest are probabilities of each bin
    present: Floats
    plain: Floats  # the part of `absent` that is background alone
    fragment: Floats  # the part that is background and a fragment


def _fit_signal(
    cells: Floats, excess: Floats, background: Background, sizes: Floats
) -> tuple[Amount, Floats]:
    """The signal, whose log follows the size along a line, and its median."""
    logs = np.log(np.maximum(excess, 0.5))
    n = cells.sum(axis=2) + 1e-9
    total, sums = n.sum(axis=1), (cells * logs).sum(axis=2)
    offsets = sizes - (n @ sizes / total)[:, None]
    slopes = ((sums * offsets).sum(axis=1) / ((n * offsets**2).sum(axis=1) + 1)).clip(*SIGNAL_SLOPES)
    shifts = slopes[:, None] * offsets
    logs -= shifts[..., None]
    means = (cells * logs).sum(axis=(1, 2)) / total
    variances = ((cells * (logs - means[:, None, None]) ** 2).sum(axis=(1, 2)) + 1) / (total + 1)
    density = amounts.smooth(logs, cells, SIGNAL_WIDTH)
    density += PRIOR_CELLS * amounts.normal(means, np.sqrt(variances + SIGNAL_WIDTH**2))
    medians = amounts.median(density)
    # The background's scatter hides a small signal. Left free there, the density would take unstained cells.
    density = amounts.taper(
        density, np.minimum(CLEAR_DEVIATIONS * background.deviations, FRAGMENT_SHARE * medians)
    )
    least = np.maximum(np.minimum(DIMMEST_SHARE * medians[:, None], 2 * np.maximum(background.means, 1)), 0.1)
    return Amount(density, shifts, least, np.array(np.inf)), medians


def _fit_fragment(cells: Floats, excess: Floats, background: Background, most: Floats) -> Amount:
    """Fragments at least double the background, which tells the two apart."""
    density = amounts.smooth(np.log(np.maximum(excess, 0.5)), cells, FRAGMENT_WIDTH)
    density += FRAGMENT_PRIOR_CELLS * amounts.STEP
    return Amount(density, np.array(0.0), np.maximum(background.means, 0.5), most[:, None])


def _bin_probabilities(added: list[Amount], background: Background, grids: Grids) -> list[Floats]:
    """For each amount, shape (tags, sizes, bins): the counts of the background and that amount together."""
    logs = np.arange(np.log(LEAST_MEAN), np.log(grids.edges[-1]) + MEAN_STEP, MEAN_STEP)
    means = np.exp(logs)
    bounds = np.concatenate([[0], np.exp(logs[:-1] + MEAN_STEP / 2), [np.inf]])
    # Only the background's part of a mean scatters by the background's shape.
    shapes = background.shapes[:, None] * np.maximum(means / background.typical[:, None], 1) ** 2
    shapes = np.minimum(shapes, np.maximum(background.shapes, NARROWEST_SHAPE)[:, None])
    kernel = grids.negative_binomial(means, shapes)
    return [amount.masses(bounds - background.means[..., None]) @ kernel for amount in added]


def fit_emission(
    absent: Floats, present: Floats, grids: Grids, used: Bools, crowded: bool, last: Emission | None
) -> Emission:
    """Fit histograms of shape (tags, sizes, bins), of the cells without and with each tag."""
    if last is None:
        plain, fragment = absent, np.zeros_like(absent)
        rates = np.full(len(absent), FIRST_FRAGMENT_RATE)
    else:
        plain, fragment = absent * last.plain / last.absent, absent * last.fragment / last.absent
        rates = (fragment.sum(axis=(1, 2)) + 0.1) / (absent.sum(axis=(1, 2)) + 1)
    background = fit_background(plain, grids, last.background.shapes if last else None, crowded)
    excess = grids.counts - background.means[..., None]
    signal, medians = _fit_signal(present, excess, background, grids.sizes)
    debris = _fit_fragment(fragment, excess, background, np.where(used, FRAGMENT_SHARE * medians, np.inf))
    stained, soiled = _bin_probabilities([signal, debris], background, grids)
    stained /= stained.sum(axis=2, keepdims=True) + 1e-12
    soiled *= np.minimum(rates, MOST_FRAGMENT_RATE)[:, None, None] / (
        soiled.sum(axis=2, keepdims=True) + 1e-9
    )
    clean = grids.negative_binomial(background.means, background.shapes[:, None])
    clean *= 1 - soiled.sum(axis=2, keepdims=True)
    outliers = OUTLIER_RATE * grids.log_widths
    return Emission(
        background, medians, clean + soiled + outliers, stained + outliers * (excess > 0), clean, soiled
    )
