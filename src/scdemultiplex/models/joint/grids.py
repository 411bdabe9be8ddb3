"""The grids that the joint model is tabulated on: bins of counts, amounts of tag and droplet sizes."""

from functools import cached_property

import numpy as np
from scipy.special import gammaln, ndtr

from scdemultiplex.models.arrays import TINY, Floats, Ints, bin_edges
from scdemultiplex.models.evidence import PLAIN_FOLD

# These set how finely the model is tabulated, and so its speed.
BIN_RATIO = 1.1  # of a bin's upper edge to its lower one: finer than any tag's scatter
LOG_STEP = 0.2  # between the tabulated amounts, levels of cross-talk and shapes; means take half of it
SIZES = 18
SHAPES = (0.5, 300.0)  # of a negative binomial: from wider than geometric to as narrow as the bins can show
LEAST_AMOUNT = 0.05  # counts

READ_SCATTER = 2.75  # 2 if a molecule's reads were geometric. Amplification is more uneven


def floored_exp(logs: Floats) -> Floats:
    """exp in single precision, never below TINY. It is for logs whose highest is about zero."""
    values: Floats = np.exp(np.maximum(logs, np.log(TINY), dtype=np.float32))
    return values


def count_unit(counts: Ints) -> int:
    """How many counts of shape (tags, cells) carry the evidence of one molecule: 1, unless they are reads.

    The model's counting noise is Poisson's, which holds for molecules. Each molecule gives several reads,
    so a table of reads is far noisier, and the model is fitted to its counts divided by this unit.

    The unit shows in a faint background. If its molecules are Poisson with mean m, the share exp(-m) of the
    cells has none, and m times as many have one. So the zeros say how many cells hold one molecule. Those
    cells have the lowest counts above zero, which reach up to about r, the mean reads of a molecule. The unit
    is a count's variance over its mean, which that gives: 1 + READ_SCATTER * (r - 1).
    """
    highest = counts.max(axis=0)
    typical = np.median(highest)
    largest_unit = int(typical / PLAIN_FOLD**2)  # so that a typical signal keeps its detail
    # Each tag's histogram in the brighter cells that another tag leads, since empty droplets have zeros
    # too. The last bin holds all the higher counts.
    chosen = (counts < highest) & (highest >= typical)
    capped = np.minimum(counts, largest_unit)
    histograms = np.array([np.bincount(*each, largest_unit + 1) for each in zip(capped, chosen, strict=True)])
    zeros, cells = histograms[:, 0], histograms.sum(axis=1)
    # Where most counts are zero, the others may be second cells and no background at all.
    faint = (zeros > 0) & (2 * zeros < cells)
    with_one_molecule = zeros[faint] @ np.log(cells[faint] / zeros[faint])
    reads = int((histograms[faint, 1:].sum(axis=0).cumsum() < with_one_molecule).sum())
    return max(min(1 + int(READ_SCATTER * (reads - 1)), largest_unit), 1)


class CountGrid:
    """Bins of counts, and the negative binomial on them."""

    def __init__(self, largest: int) -> None:
        # There is room above the largest count, so that no distribution is cut short.
        self.edges: Ints = bin_edges(2 * largest + 10, BIN_RATIO)
        self.counts: Floats = (self.edges[:-1] + self.edges[1:] - 1) / 2  # the middle of each bin
        self.log_widths: Floats = np.diff(np.log1p(self.edges)) / np.log1p(self.edges[-1])  # they sum to 1
        lowest, highest = np.log([LEAST_AMOUNT, self.edges[-1]])
        # An amount is the mean count that a cell or a piece of debris adds to the background.
        self.log_amounts: Floats = np.arange(lowest, highest, LOG_STEP)
        self.log_means: Floats = np.arange(lowest, highest + LOG_STEP, LOG_STEP / 2)

    def negative_binomial(self, means: Floats, shapes: Floats) -> Floats:
        """Shape (rows, means, bins): each bin's probability, for means (rows, means) and shapes (rows,).

        With mean m and shape k, P(x) is in proportion to Gamma(x + k) / x! * (m / (m + k))^x, and the
        variance is m + m^2 / k. A bin has the value at its middle, times its width.
        """
        x = self.counts
        logs = x * np.log(means / (means + shapes[:, None]))[..., None]
        logs += (gammaln(x + shapes[:, None]) - gammaln(x + 1) + np.log(np.diff(self.edges)))[:, None]
        masses = floored_exp(logs - logs.max(axis=-1, keepdims=True))
        probabilities: Floats = masses / masses.sum(axis=-1, keepdims=True)
        return probabilities

    @cached_property
    def _kernels(self) -> Floats:
        shapes = np.exp(np.arange(np.log(SHAPES[0]), np.log(SHAPES[1]), 2 * LOG_STEP))
        return self.negative_binomial(np.tile(np.exp(self.log_means), (len(shapes), 1)), shapes)

    def kernel(self, shapes: Floats) -> Floats:
        """The negative binomial at each of `log_means`, looked up at the nearest tabulated shapes.

        `shapes` is of shape (rows, means), and the result (rows, means, bins).
        """
        levels = np.rint(np.log(shapes / SHAPES[0]) / (2 * LOG_STEP)).clip(0, len(self._kernels) - 1)
        kernel: Floats = self._kernels[levels.astype(np.intp), np.arange(len(self.log_means))]
        return kernel


def size_grid(guesses: Floats) -> Floats:
    """The log sizes that stand for all droplets, from a guess at each droplet's.

    Rounding to a grid errs least where the grid's density follows the cube root of the droplets' density.
    So the sizes are close where most droplets are, and a minority of far larger cells gets several too.
    """
    scores = np.linspace(-3, 3, 25)  # quantiles are taken at these normal scores
    # Where the guesses are all alike, as with few counts, the grid still has some width.
    gaps = np.maximum(np.diff(np.quantile(guesses, ndtr(scores))), LOG_STEP / 6)
    quantiles = np.cumsum([0, *gaps])
    quantiles += np.median(guesses) - np.median(quantiles)
    # A gap that holds the share p of the droplets earns gap * (p / gap)^(1/3) of the grid.
    earned = np.cumsum([0, *np.cbrt(np.diff(ndtr(scores)) * gaps**2)])
    sizes: Floats = np.interp(np.linspace(0, earned[-1], SIZES), earned, quantiles)
    return sizes
