"""The grids that the joint model is tabulated on: count bins and droplet sizes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln, ndtri

from scdemultiplex.models.arrays import Floats, Ints, bin_edges

BIN_RATIO = 1.1  # finer than any tag's scatter
SIZES = 20
SIZE_COVERAGE = 0.0005  # the share of the first guesses that may lie off each end of the size grid
EVEN_SPREADS = 1.5  # sizes are evenly spaced within this many deviations, and ever wider beyond
LEAST_SIZE_SPREAD = 0.1  # zero backgrounds give every droplet the same first guess


@dataclass(frozen=True)
class Grids:
    edges: Ints  # (bins + 1,) bin `i` holds the counts from `edges[i]` to below `edges[i + 1]`
    sizes: Floats  # (sizes,) log of a droplet's background over the typical one

    @cached_property
    def counts(self) -> Floats:
        """Shape (bins,): each bin's middle."""
        return (self.edges[:-1] + self.edges[1:] - 1) / 2

    @cached_property
    def log_widths(self) -> Floats:
        """Shape (bins,): the share of the log count scale that each bin covers."""
        widths: Floats = np.diff(np.log1p(self.edges)) / np.log1p(self.edges[-1])
        return widths

    def negative_binomial(self, means: Floats, shapes: Floats) -> Floats:
        """Each bin's probability, on a new last axis, for a variance of `mean + mean² / shape`."""
        distinct, index = np.unique(shapes, return_inverse=True)
        x = self.counts
        by_shape = gammaln(x + distinct[:, None]) - gammaln(x + 1) + np.log(np.diff(self.edges))
        logs = x * np.log(means / (means + shapes))[..., None]
        logs += by_shape[index.reshape(shapes.shape)]
        logs -= logs.max(axis=-1, keepdims=True)
        masses = np.exp(np.maximum(logs, -60, dtype=np.float32))
        probabilities: Floats = masses / masses.sum(axis=-1, keepdims=True)
        return probabilities


def count_edges(largest: int, cutoffs: Iterable[float]) -> Ints:
    """No bin straddles a cutoff. There is room above `largest`, so that no distribution is cut short."""
    edges = bin_edges(2 * largest + 10, BIN_RATIO)
    return np.union1d(edges, [int(cutoff) + 1 for cutoff in cutoffs if cutoff < largest]).astype(np.int64)


def size_grid(guesses: Floats) -> Floats:
    """Sizes that are close where most droplets are, and reach the rare large and small ones."""
    low, lower, middle, upper, high = np.quantile(
        guesses, [SIZE_COVERAGE, 0.25, 0.5, 0.75, 1 - SIZE_COVERAGE]
    )
    spread = max((upper - lower) / (2 * ndtri(0.75)), LEAST_SIZE_SPREAD)
    ends = np.array([min(low - middle, -2 * spread), max(high - middle, 2 * spread)])
    scale = EVEN_SPREADS * spread
    first, last = np.arcsinh(ends / scale)
    sizes: Floats = middle + scale * np.sinh(np.linspace(first, last, SIZES))
    return sizes
