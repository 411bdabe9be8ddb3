"""The grids that the joint model is tabulated on: count bins, amounts of tag and droplet sizes."""

from functools import cached_property

import numpy as np
from scipy.special import gammaln, ndtr

from scdemultiplex.models.arrays import TINY, Floats, Ints, bin_edges

# These set how finely the model is tabulated, and so its speed.
BIN_RATIO = 1.1  # finer than any tag's scatter
LOG_STEP = 0.2  # of amounts, of cross-talk and of shapes; means take half of it
SIZES = 18
SHAPES = (0.5, 300.0)  # of a negative binomial: from wider than geometric to as narrow as the bins can show
LEAST_AMOUNT = 0.05  # counts


def floored_exp(logs: Floats) -> Floats:
    """In single precision, for logs whose highest is about zero."""
    values: Floats = np.exp(np.maximum(logs, np.log(TINY), dtype=np.float32))
    return values


class CountGrid:
    """Bins of counts, and the negative binomial on them."""

    def __init__(self, largest: int) -> None:
        # There is room above the largest count, so that no distribution is cut short.
        self.edges: Ints = bin_edges(2 * largest + 10, BIN_RATIO)
        self.counts: Floats = (self.edges[:-1] + self.edges[1:] - 1) / 2
        self.log_widths: Floats = np.diff(np.log1p(self.edges)) / np.log1p(self.edges[-1])
        span = np.log([LEAST_AMOUNT, self.edges[-1]])
        self.log_amounts: Floats = np.arange(span[0], span[1], LOG_STEP)
        self.log_means: Floats = np.arange(span[0], span[1] + LOG_STEP, LOG_STEP / 2)

    def negative_binomial(self, means: Floats, shapes: Floats) -> Floats:
        """Shape (rows, means, bins), for means of shape (rows, means) and each row's shape.

        The variance is `mean + mean² / shape`.
        """
        x = self.counts
        logs = x * np.log(means / (means + shapes[:, None]))[..., None]
        logs += (gammaln(x + shapes[:, None]) - gammaln(x + 1) + np.log(np.diff(self.edges)))[:, None]
        logs -= logs.max(axis=-1, keepdims=True)
        masses = floored_exp(logs)
        probabilities: Floats = masses / masses.sum(axis=-1, keepdims=True)
        return probabilities

    @cached_property
    def _kernels(self) -> Floats:
        shapes = np.exp(np.arange(np.log(SHAPES[0]), np.log(SHAPES[1]), 2 * LOG_STEP))
        return self.negative_binomial(np.tile(np.exp(self.log_means), (len(shapes), 1)), shapes)

    def kernel(self, shapes: Floats) -> Floats:
        """Shape (rows, means, bins): the same at each of `log_means`, with the nearest tabulated shapes."""
        levels = np.rint(np.log(shapes / SHAPES[0]) / (2 * LOG_STEP)).clip(0, len(self._kernels) - 1)
        kernel: Floats = self._kernels[levels.astype(np.intp), np.arange(len(self.log_means))]
        return kernel


def size_grid(guesses: Floats) -> Floats:
    """Log sizes that are close where most droplets are, and reach the rare large and small ones."""
    low, lower, middle, upper, high = np.quantile(guesses, ndtr(np.array([-3, -1, 0, 1, 3])))
    spread = max((upper - lower) / 2, LOG_STEP)
    ends = np.array([min(low - middle, -2 * spread), max(high - middle, 2 * spread)])
    first, last = np.arcsinh(ends / (2 * spread))
    sizes: Floats = middle + 2 * spread * np.sinh(np.linspace(first, last, SIZES))
    return sizes
