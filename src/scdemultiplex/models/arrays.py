"""Array types, and the small tools that let a model work on distinct values instead of cells."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = Sequence[tuple[int, ...]]  # for each label, the tags that it carries

TINY = np.float32(1e-16)  # keeps a divisor above zero, and its square clear of the slow subnormal numbers
LOOKUP_LIMIT = 1 << 16  # counts below this go through a table, the rare larger ones through a search


def tags_of(labels: Labels, tags: int) -> Floats:
    """Shape (tags, labels): 1 where the label carries the tag."""
    carries = np.zeros((tags, len(labels)), dtype=np.float32)
    for column, label in enumerate(labels):
        carries[list(label), column] = 1
    return carries


def tally(counts: Ints) -> tuple[Ints, Ints]:
    """The distinct counts, ascending, and how many cells have each."""
    if counts.max(initial=0) >= LOOKUP_LIMIT:
        values, cells = np.unique(counts, return_counts=True)
        return values.astype(np.intp), cells
    cells = np.bincount(counts)
    return np.flatnonzero(cells), cells[cells > 0]


def quantile(values: Floats | Ints, weights: Floats | Ints, share: float) -> float:
    """The least of the ascending values at or below which lies that share of the weight."""
    reached = np.cumsum(weights)
    return float(values[min(np.searchsorted(reached, share * reached[-1]), len(values) - 1)])


def otsu_split(values: Floats, weights: Ints) -> float:
    """The highest of the ascending values in the lower class, of the two classes that lie furthest apart."""
    # Otsu's method: the variance between the classes is in proportion to sums^2 / (below * above).
    below = np.cumsum(weights)
    sums = np.cumsum(weights * (values - values @ weights / below[-1]))
    return float(values[np.argmax(sums * sums / np.maximum(below * (below[-1] - below), 1))])


def top_two(values: Floats) -> Ints:
    """Shape (2, cells): the rows of each column's two highest values. No value may be negative."""
    rest = values.T.copy()
    first = rest.argmax(axis=1)
    rest[np.arange(len(rest)), first] = -1
    return np.array([first, rest.argmax(axis=1)], dtype=np.int32)


def bin_edges(largest: int, ratio: float) -> Ints:
    """Edges from 0 to beyond `largest`: a bin for each small count, then bins that grow by `ratio`."""
    exact = int(np.ceil(1 / (ratio - 1)))
    steps = max(0, int(np.log((largest + 1) / exact) / np.log(ratio)) + 3)
    edges = np.unique(
        np.concatenate([np.arange(exact + 1), exact * ratio ** np.arange(steps)]).astype(np.int64)
    )
    return edges[: np.searchsorted(edges, largest, side="right") + 1]


def bin_of(counts: Ints, edges: Ints) -> NDArray[np.int16]:
    """For each count, the `i` with `edges[i] <= count < edges[i + 1]`."""
    table = np.arange(len(edges) - 1, dtype=np.int16).repeat(np.diff(np.minimum(edges, LOOKUP_LIMIT)))
    bins = table.take(counts, mode="clip")
    if edges[-1] > LOOKUP_LIMIT:
        large = counts >= LOOKUP_LIMIT
        bins[large] = np.searchsorted(edges, counts[large], side="right") - 1
    return bins
