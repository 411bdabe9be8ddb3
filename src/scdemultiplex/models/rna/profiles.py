"""Each group's expression, and how well it explains a cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.models.arrays import Floats, Ints

DEPTH_TAILS = 4  # degrees of freedom of a group's log depth: a small cell of a large type is no surprise
LEAST_DEPTH_SPREAD = 0.3  # k-means cuts the depths into slices, which are narrower than any cell type
BLOCK_CELLS = 4096


@dataclass(frozen=True)
class Profiles:
    """Sums over the sampled cells of each group, which is the first axis."""

    cells: Floats  # (groups,)
    counts: Floats  # (groups, genes)
    molecules: Floats  # (groups,) of all genes
    log_depth: Floats  # (groups,) the mean, and then the standard deviation
    depth_spread: Floats
    weights: Floats  # (genes,) a gene that comes in bursts tells less than its molecules would

    @cached_property
    def pool(self) -> Floats:
        """Shape (genes,): each gene's share of all molecules, which is much as in the ambient RNA."""
        shares: Floats = (self.counts.sum(axis=0) + 1) / self.molecules.sum()
        return shares

    @cached_property
    def rates(self) -> Floats:
        """Shape (groups, genes): each gene's share of a group's molecules, with one average cell added."""
        average = self.molecules.sum() / self.cells.sum()
        rates: Floats = (self.counts + average * self.pool) / (self.molecules + average)[:, None]
        return rates

    @property
    def places(self) -> Floats:
        """Shape (groups, genes): points that lie as far apart as the groups differ."""
        return np.sqrt(self.rates * self.weights)

    @property
    def depths(self) -> Floats:
        """Shape (groups,): the molecules of a typical cell."""
        return np.exp(self.log_depth)

    def likelihoods(self, rates: Floats, counts: NDArray[np.generic], molecules: Ints) -> Floats:
        """Shape (cells, profiles): the Poisson log-likelihood of each profile over the pool's, by weight."""
        logs = (self.weights * np.log(rates / self.pool)).T.astype(np.float32)
        starts = range(0, len(counts), BLOCK_CELLS)
        seen = np.vstack([np.asarray(counts[at : at + BLOCK_CELLS], np.float32) @ logs for at in starts])
        return seen - np.outer(molecules, (rates - self.pool) @ self.weights).astype(np.float32)

    def priors(self, molecules: Ints) -> Floats:
        """Shape (cells, groups): the log of each group's size, and of its density at the cell's depth."""
        distance = (np.log1p(molecules)[:, None] - self.log_depth) / self.depth_spread
        tails = (DEPTH_TAILS + 1) / 2 * np.log1p(distance**2 / DEPTH_TAILS)
        priors: Floats = (np.log(self.cells / self.depth_spread) - tails).astype(np.float32)
        return priors


def fit_profiles(counts: Floats, molecules: Ints, groups: Ints) -> Profiles:
    """`counts` has shape (cells, genes), and `groups` numbers the groups from 0, with none empty."""
    members = (groups == np.arange(groups.max() + 1)[:, None]).astype(np.float32)
    cells, totals, sums = (
        members.sum(axis=1, dtype=float),
        np.bincount(groups, molecules).astype(float),
        members @ counts,
    )
    logs = np.log1p(molecules)
    log_depth = np.bincount(groups, logs) / cells
    spread = np.sqrt(np.bincount(groups, (logs - log_depth[groups]) ** 2) / cells).clip(LEAST_DEPTH_SPREAD)
    misses = counts - (members * molecules.astype(np.float32)).T @ (sums / totals[:, None]).astype(np.float32)
    bursts = np.einsum("ij,ij->j", misses, misses) / sums.sum(axis=0).clip(1)
    return Profiles(cells, sums.astype(float), totals, log_depth, spread, 1 / bursts.clip(1).astype(float))
