"""What features' counts say about them, where their names do not. All counts are cells by features."""

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.inputs.matrix import Mask

_LEAST_FOLD = 4  # the least rise over background that can be taken for staining
_PLAIN_FOLD = 20  # a rise that background alone does not reach
_MOST_CELLS = 200_000  # enough to judge by


def derived(counts: NDArray[np.int32]) -> Mask:
    """Columns that number the rows, or are the sum of all the others."""
    first = counts[:5000].astype(np.int64)
    numbering = (np.diff(first, axis=0) == 1).all(axis=0) & (len(first) > 10)
    total = first[:, ~numbering].sum(axis=1, keepdims=True)
    summing = (2 * first == total).all(axis=0) & (first[:, ~numbering].any(axis=0).sum() > 2)
    return np.asarray(numbering | summing)


def _stained(counts: NDArray[np.int32], fold: float) -> tuple[NDArray[np.float64], Mask]:
    """Each count as a share of its feature's high level, and whether it is nearer that than the low one."""
    sample = counts[:: len(counts) // _MOST_CELLS + 1] + 1.0
    low, high = np.quantile(sample, [0.2, 0.998], axis=0)
    return sample / high, (sample > np.sqrt(low * high)) & (high >= fold * low)


def behave_as_hashtags(counts: NDArray[np.int32], sure: Mask) -> Mask:
    """A hashtag stains cells that the sure ones do not; a protein or a total pays no heed to the samples."""
    level, stained = _stained(counts, _LEAST_FOLD)
    taken = np.asarray((stained & (level > 1 / _PLAIN_FOLD))[:, sure].any(axis=1))
    alike = np.zeros(len(sure), bool)
    for column in np.flatnonzero(~sure & stained.any(axis=0) & ~stained.all(axis=0)):
        own = stained[:, column]
        brightest = level[:, column] >= np.median(level[own, column])
        alike[column] = taken[brightest].mean() < taken[~own].mean() / 2
    return alike


def overlap_like_proteins(counts: NDArray[np.int32]) -> bool:
    """Whether most cells are plainly stained by several features."""
    return bool(np.median(_stained(counts, _PLAIN_FOLD)[1].sum(axis=1)) >= 2)
