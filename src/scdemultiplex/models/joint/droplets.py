"""What a droplet can hold, and how common each content is at each size."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from scdemultiplex.models.arrays import Floats, Ints, Labels

SHARE_PRIOR_CELLS = 20.0  # pull each size's shares towards the whole pool's
LEAST_CELLS = 0.5  # keeps every content possible


@dataclass(frozen=True)
class Contents:
    """The labels, and how two of them add up.

    A doublet shows one label's tags, and the rest of the other's: a piece. Labels are pieces too.
    """

    pieces: Labels  # the labels first
    carries: Floats  # (tags, labels) 1 where the label carries the tag
    rests: Ints  # (labels, labels) the piece that the second adds to the first; -1 if either holds the other
    crowded: bool  # see `is_crowded`

    @property
    def labels(self) -> Labels:
        return self.pieces[: len(self.rests)]


def is_crowded(labels: Labels, tags: int) -> bool:
    """Whether a doublet can hold every tag, as with two. Then none is left to tell its size."""
    return any(len({*first, *second}) == tags for first, second in combinations(labels, 2))


def list_contents(labels: Labels, tags: int) -> Contents:
    pieces = {label: index for index, label in enumerate(labels)}
    rests = np.full((len(labels), len(labels)), -1)
    for row, first in enumerate(labels):
        for column, second in enumerate(labels):
            rest = tuple(tag for tag in second if tag not in first)
            if rest and len(second) - len(rest) < len(first):
                rests[row, column] = pieces.setdefault(rest, len(pieces))
    carries = np.array([[tag in label for label in labels] for tag in range(tags)], dtype=np.float64)
    return Contents(list(pieces), carries, rests, is_crowded(labels, tags))


@dataclass(frozen=True)
class Prior:
    """The probability of each size and content. `negative`, `doublet` and `singlets` sum to 1."""

    negative: Floats  # (sizes,)
    doublet: Floats  # (sizes,)
    singlets: Floats  # (labels, sizes)
    shares: Floats  # (labels,) of all singlets
    partners: Floats  # (labels, pieces) the share of doublets that are this label and this piece; sums to 2
    visible: float  # the share of two-cell droplets whose labels differ


def fit_prior(cells: Floats, contents: Contents) -> Prior:
    """`cells` has shape (labels + 2, sizes): each label's singlets, then doublets and negatives."""
    totals = cells.sum(axis=1) + LEAST_CELLS
    at_size = cells.sum(axis=0) + LEAST_CELLS
    shares = totals[:-2] / totals[:-2].sum()
    first, second = np.nonzero(contents.rests >= 0)
    pairs = shares[first] * shares[second]
    partners = np.zeros((len(shares), len(contents.pieces)))
    np.add.at(partners, (first, contents.rests[first, second]), 2 * pairs / pairs.sum())

    steps = np.arange(len(at_size))
    mix = (
        cells @ np.exp(-0.5 * (steps - steps[:, None]) ** 2)
        + SHARE_PRIOR_CELLS * (totals / totals.sum())[:, None]
    )
    mix[-2] *= len(pairs) > 0
    mix /= mix.sum(axis=0)
    middle = np.searchsorted(np.cumsum(at_size), at_size.sum() / 2)
    if contents.crowded:  # doublets would pass for large negatives
        mix[-1, middle:] = np.minimum.accumulate(mix[-1, middle:])
        mix /= mix.sum(axis=0)
    # Tags alone cannot tell a doublet from a larger singlet, so a larger droplet is held to be no purer.
    doublet = np.concatenate([mix[-2, :middle], np.maximum.accumulate(mix[-2, middle:])])
    mix *= (1 - doublet) / (1 - mix[-2])
    mix[-2] = doublet
    mix *= at_size / at_size.sum()
    return Prior(mix[-1], mix[-2], mix[:-2], shares, partners, float(pairs.sum()))
