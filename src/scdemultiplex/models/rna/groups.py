"""Sort cells into groups of like expression: k-means on a sample, then each cell to its likeliest group."""

from dataclasses import dataclass, replace
from functools import cached_property
from warnings import catch_warnings, simplefilter

import numpy as np
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from scdemultiplex.core.rna import GeneCounts
from scdemultiplex.models.arrays import Bools, Floats, Ints, quantile
from scdemultiplex.models.rna.markers import differences
from scdemultiplex.models.rna.profiles import Profiles, fit_profiles

COMPONENTS = 15
CLUSTERS = 20  # more than a tissue has large types; those that no gene tells apart are joined again
CELLS_PER_CLUSTER = 25  # in a small pool
LEAST_GROUP_CELLS = 10  # of the sample: fewer give no profile
REASSIGNMENTS = (
    3  # of moving cells to the likeliest profile, which sorts shallow cells better than k-means does
)
TELLING_GENES = 2  # one gene alone may be an antibody's chain, or a state
SHALLOW_SHARE = 1 / 3  # of a stained cell's molecules: debris has less, and so have small cells
UNLIKE_STAIN = 0.25  # groups whose shares of unstained droplets differ by this stay apart


@dataclass(frozen=True)
class RnaGroups:
    profiles: Profiles
    genes: GeneCounts
    likelihoods: Floats  # (cells, groups) of the cell's genes, as the log of the ratio to the pool's profile
    shallow_depth: float
    ruled_out: Bools | bool = False  # (cells, groups)

    @cached_property
    def memberships(self) -> Floats:
        """Shape (cells, groups): probabilities, or all 0 for a cell that the matrix lacks."""
        scores = np.where(
            self.ruled_out, -np.inf, self.likelihoods + self.profiles.priors(self.genes.molecules)
        )
        chances: Floats = softmax(scores, axis=1) * self.genes.found[:, None]
        return chances

    def means(self, values: Floats) -> Floats:
        """Shape (groups,): the mean of the cells' values."""
        groups, found = self.memberships.argmax(axis=1), self.genes.found
        sums, cells = (
            np.bincount(groups, part, len(self.profiles.cells)) for part in (values * found, found)
        )
        means: Floats = sums / cells.clip(1)
        return means

    def by_depth(self, debris: Bools, doublets: Bools) -> "RnaGroups":
        """Debris and doublets both have mixed genes, and only their depth tells them apart."""
        deep = self.genes.molecules[:, None] > 2 * self.shallow_depth
        return replace(self, ruled_out=np.where(deep, debris, doublets))


def find_groups(genes: GeneCounts, unstained: Floats) -> RnaGroups:
    """`unstained` has each cell's probability, by its tags, that it carries none."""
    counts, molecules = genes.variable[genes.sampled].astype(np.float32), genes.molecules[genes.sampled]
    unstained = unstained[genes.sampled]
    order = np.argsort(molecules, kind="stable")
    shallow_depth = SHALLOW_SHARE * quantile(molecules[order], 1 - unstained[order], 0.5)
    shallow = molecules < shallow_depth
    with threadpool_limits(1):  # sums in another order could move a cell
        # Debris starts as a cluster of its own, which k-means would deny it where it is rare.
        clusters = np.where(shallow & (unstained > 0.5), CLUSTERS, _cluster(counts, molecules))
        for _ in range(REASSIGNMENTS):
            clusters = _reassign(counts, molecules, clusters)
        clusters = _join_alike(counts, molecules, clusters, unstained)
        burst = _burst_cells(clusters, shallow, unstained)
        profiles = fit_profiles(counts, molecules, np.where(burst, clusters.max() + 1, clusters))
        likelihoods = profiles.likelihoods(profiles.rates, genes.variable, genes.molecules)
    if burst.any():  # they may be of any of their types, so depth alone tells them apart
        likelihoods[:, -1] = likelihoods[:, np.unique(clusters[burst])].max(axis=1)
    return RnaGroups(profiles, genes, likelihoods, shallow_depth)


def _cluster(counts: Floats, molecules: Ints) -> Ints:
    levels = np.log1p(counts * (np.median(molecules) / molecules).astype(np.float32)[:, None])
    levels -= levels.mean(axis=0)
    scores, scales, _ = randomized_svd(levels, COMPONENTS, n_iter=3, random_state=0)
    with catch_warnings():
        simplefilter("ignore", ConvergenceWarning)  # fewer distinct cells than clusters
        model = KMeans(min(CLUSTERS, len(counts) // CELLS_PER_CLUSTER), n_init=1, random_state=0)
        clusters: Ints = model.fit_predict(scores * scales)
    return clusters


def _reassign(counts: Floats, molecules: Ints, clusters: Ints) -> Ints:
    """Each half of the cells is judged by the other's profiles, or a cluster of noise would last."""
    scores = np.full((len(counts), clusters.max() + 1), -np.inf)
    for half in (0, 1):
        taught, judged = slice(half, None, 2), slice(1 - half, None, 2)
        present, numbers = np.unique(clusters[taught], return_inverse=True)
        profiles = fit_profiles(counts[taught], molecules[taught], numbers)
        likelihoods = profiles.likelihoods(profiles.rates, counts[judged], molecules[judged])
        scores[judged, present] = likelihoods + profiles.priors(molecules[judged])
    large = np.bincount(scores.argmax(axis=1), minlength=scores.shape[1]) >= LEAST_GROUP_CELLS
    moved: Ints = scores[:, large].argmax(axis=1)
    return moved


def _join_alike(counts: Floats, molecules: Ints, clusters: Ints, unstained: Floats) -> Ints:
    """Join clusters that too few genes tell apart and that took the stain alike, the most alike first."""
    while True:
        profiles = fit_profiles(counts, molecules, clusters)
        shares = np.bincount(clusters, unstained) / profiles.cells
        alike = (differences(profiles) < TELLING_GENES) & (abs(shares - shares[:, None]) < UNLIKE_STAIN)
        places = profiles.places
        distances = np.where(np.triu(alike, 1), ((places - places[:, None]) ** 2).sum(axis=2), np.inf)
        kept, joined = np.unravel_index(distances.argmin(), distances.shape)
        if np.isinf(distances[kept, joined]):
            return clusters
        clusters = np.where(clusters == joined, kept, clusters - (clusters > joined))


def _burst_cells(clusters: Ints, shallow: Bools, unstained: Floats) -> Bools:
    """The shallow cells of deep clusters, if most of them lack the tag that the deep ones have."""
    deep = np.bincount(clusters, ~shallow)
    members = shallow & (2 * deep > np.bincount(clusters))[clusters]
    deep_shares = np.bincount(clusters, unstained * ~shallow) / deep.clip(1)
    excess = (unstained - deep_shares[clusters])[members]
    burst: Bools = members & (len(excess) >= LEAST_GROUP_CELLS and excess.mean() > 0.5)
    return burst
