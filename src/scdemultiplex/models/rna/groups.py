"""Sort droplets into groups of like expression, and find those whose RNA shows no cell.

The groups are fitted to a bounded sample of the cells, with no reference. Then every cell goes to the group
that explains its genes best.
"""

from dataclasses import dataclass
from functools import cached_property
from warnings import catch_warnings, simplefilter

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.rna import GeneCounts
from scdemultiplex.models.arrays import Bools, Floats, Ints

COMPONENTS = 15
CLUSTERS = 20  # more than a tissue has large types; those that no gene tells apart are joined again
CELLS_PER_CLUSTER = 25  # in a small pool
LEAST_GROUP_CELLS = 10  # of the sample: fewer give no profile
REASSIGNMENTS = 3  # rounds of moving cells to their likeliest profile, which suits shallow cells better
UNLIKE_STAIN = 0.2  # groups whose shares of untagged droplets differ by this took the stain differently
MOSTLY_DOUBLETS = 0.6  # of a cluster: more than any cell type has, even in an overloaded well
SHEDDING_SHARE = 0.02  # of the cells: a smaller group gives little of the ambient RNA
SPECIAL_STRATA = 3  # follow the groups in `Grouping.strata`
BLOCK_CELLS = 4096  # are turned into floating point at a time

MARKER_FOLD = 2.5  # cell types differ by far more in their markers, and slices of one type by less
MARKER_PSEUDOCOUNT = 0.1  # molecules a cell on both sides of a fold, so that a rare gene marks nothing
MARKER_STANDARD_ERRORS = 5  # many, as there are a thousand genes, and the groups were chosen to differ
LEAST_MARKERS = 2  # to tell two groups apart: one gene alone may be an antibody's chain, or a state
SHOWN_MARKERS = 5

# Shares of the median tagged droplet's molecules.
DEBRIS_SHARE = 2 / 3  # debris has less. Doublets, whose genes are as mixed, have more.
SHALLOW_SHARE = 1 / 3  # small cells and burst ones have less
NEARLY_EMPTY_SHARE = 1 / 6
SHOWS_TYPE = 1.0  # the log-likelihood ratio over ambient RNA at which a droplet shows a cell type
PLAIN_CELLS = 0.2  # this quantile of the cells' ratios stands for the types that are most like ambient RNA
DEBRIS_SCORE = 1 / 4  # of their ratio: a cell that is half ambient RNA still has a third of its own


@dataclass(frozen=True)
class Profiles:
    """Sums over the sampled cells of each group, which is the first axis."""

    cells: Ints  # (groups,)
    counts: Floats  # (groups, genes)
    molecules: Floats | Ints  # (groups,) of all genes
    weights: Floats  # (genes,) 1 / overdispersion: a gene that comes in bursts tells less than its molecules

    @cached_property
    def ambient(self) -> Floats:
        """Shape (genes,): each gene's share of the whole pool's molecules, much as in the ambient RNA."""
        return (self.counts.sum(axis=0) + 1) / self.molecules.sum()  # type: ignore[no-any-return]

    @cached_property
    def rates(self) -> Floats:
        """Shape (groups, genes): each gene's share of a group's molecules, with one average cell added."""
        average = self.molecules.sum() / self.cells.sum()
        rates: Floats = (self.counts + average * self.ambient) / (self.molecules + average)[:, None]
        return rates

    def log_likelihoods(self, rates: Floats, counts: NDArray[np.generic], molecules: Ints) -> Floats:
        """Shape (cells, profiles): the weighted Poisson log-likelihood ratio of `rates` over ambient RNA.

        For a cell with m molecules, n_j of them of gene j, and with the weights w, that is

            l(q) = sum over j of w_j * (n_j * log(q_j / ambient_j) - m * (q_j - ambient_j))
        """
        log_ratios = (self.weights * np.log(rates / self.ambient)).T.astype(np.float32)
        blocks: list[NDArray[np.generic]] = np.split(counts, range(BLOCK_CELLS, len(counts), BLOCK_CELLS))
        observed: Floats = np.vstack([block.astype(np.float32) @ log_ratios for block in blocks])
        expected: Floats = np.outer(molecules, (rates - self.ambient) @ self.weights).astype(np.float32)
        return observed - expected

    def log_posteriors(self, counts: NDArray[np.generic], molecules: Ints) -> Floats:
        """Shape (cells, groups), but for a constant. A group's prior is its share of the cells."""
        return self.log_likelihoods(self.rates, counts, molecules) + np.log(self.cells, dtype=np.float32)

    def folds(self, reference: Floats, reference_cells: Ints | float = np.inf) -> Floats:
        """Each group's molecules a cell over the `reference`, or 0 where that is no clear marker.

        The reference has shape (..., groups, genes), or (genes,), and is a mean of `reference_cells` cells.
        """
        own, cells = self.counts / self.cells[:, None], np.minimum(self.cells[:, None], reference_cells)
        standard_scores = (own - reference) * np.sqrt(self.weights * cells / (own + reference + 1 / cells))
        folds = (own + MARKER_PSEUDOCOUNT) / (reference + MARKER_PSEUDOCOUNT)
        return np.where((standard_scores > MARKER_STANDARD_ERRORS) & (folds > MARKER_FOLD), folds, 0)

    def enrichment(self, rates: Floats, reference_cells: Ints | float = np.inf) -> Floats:
        """The `folds` over what a cell of the group's own depth would have at these rates."""
        return self.folds(rates * (self.molecules / self.cells)[:, None], reference_cells)

    def markers(self) -> list[Ints]:
        """The indexes of each group's genes that stand out most against all other cells, best first."""
        other_molecules = (self.molecules.sum() - self.molecules)[:, None]
        other_rates = (self.counts.sum(axis=0) - self.counts) / other_molecules.clip(1)
        folds = self.enrichment(other_rates) * (other_molecules > 0)
        return [np.argsort(-row, kind="stable")[: min(SHOWN_MARKERS, np.count_nonzero(row))] for row in folds]


def fit_profiles(counts: Floats, molecules: Ints, groups: Ints) -> Profiles:
    """`counts` has shape (cells, genes), and `groups` numbers the groups from 0, with none empty."""
    members = (groups == np.arange(groups.max() + 1)[:, None]).astype(np.float32)
    cells, totals, sums = np.bincount(groups), np.bincount(groups, molecules), members @ counts
    expected = (members * molecules.astype(np.float32)).T @ (sums / totals[:, None]).astype(np.float32)
    overdispersion = ((counts - expected) ** 2).sum(axis=0) / sums.sum(axis=0).clip(1)
    return Profiles(cells, sums.astype(float), totals, 1 / overdispersion.clip(1))


@dataclass(frozen=True)
class Grouping:
    """Each droplet's group. The cells' arrays are false for a cell that the matrix lacks."""

    profiles: Profiles
    of_cells: Ints  # (cells,) the likeliest group, or -1
    is_type: Bools  # (groups,) it has a whole cell's depth, or else genes of its own as platelets have
    is_doublets: Bools  # (groups,) the tags call most of its droplets doublets
    # (cells,) the sets of droplets that each get their own share of unstained ones. They are the groups, and
    # then: shallow droplets of no small type, whose lack of a tag says nothing of their type's whole cells;
    # those like debris; and the cells that the matrix lacks.
    strata: Ints
    like_debris: Bools  # (cells,) it is shallow, and its RNA shows no cell type
    debris: Bools  # (cells,) and a cell with as many molecules would have shown one


def fit_groups(genes: GeneCounts, calls: Ints) -> Grouping:
    """`calls` are those of the tags alone."""
    counts, molecules = genes.variable[genes.sampled].astype(np.float32), genes.molecules[genes.sampled]
    untagged = calls[genes.sampled] == NEGATIVE
    cell_depth = np.median(molecules[~untagged | untagged.all()])
    with threadpool_limits(1):  # sums in another order could move a cell
        clusters = _k_means(counts, molecules)
        for _ in range(REASSIGNMENTS):
            clusters = _reassign(counts, molecules, clusters)
        clusters, profiles, is_doublets = _join_alike(counts, molecules, clusters, calls[genes.sampled])
        of_cells = profiles.log_posteriors(genes.variable, genes.molecules).argmax(axis=1)

        shallow = genes.in_matrix & (genes.molecules < SHALLOW_SHARE * cell_depth)
        shallow_shares = np.bincount(clusters, shallow[genes.sampled]) / profiles.cells
        is_deep = shallow_shares <= max(0.5, shallow_shares.min())
        # Ambient RNA has no genes of its own, as it is no richer in any than the cells that shed it.
        sheds = is_deep & ~is_doublets & (profiles.cells > SHEDDING_SHARE * len(counts))
        own_genes = profiles.enrichment(profiles.rates[sheds].max(axis=0, initial=0))
        is_small_type = ~is_deep & (np.count_nonzero(own_genes, axis=1) >= LEAST_MARKERS)
        is_type = is_deep | is_small_type
        shows_no_type, would_show = _test_for_cell(genes, profiles, is_type, DEBRIS_SHARE * cell_depth)

    stunted = shallow & ~is_small_type[of_cells]
    nearly_empty = stunted & (genes.molecules < NEARLY_EMPTY_SHARE * cell_depth)
    like_debris = shows_no_type & (would_show | nearly_empty)
    special = np.select([~genes.in_matrix, like_debris, stunted], [3, 2, 1])
    return Grouping(
        profiles,
        of_cells=np.where(genes.in_matrix, of_cells, -1),
        is_type=is_type,
        is_doublets=is_doublets,
        strata=np.where(special, len(is_type) - 1 + special, of_cells),
        like_debris=like_debris,
        debris=shows_no_type & would_show,
    )


def _k_means(counts: Floats, molecules: Ints) -> Ints:
    """Clusters on the principal components of the log-normalised counts."""
    from sklearn.cluster import KMeans  # slow to import, and needed only with RNA
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.extmath import randomized_svd

    levels = np.log1p(counts * (np.median(molecules) / molecules).astype(np.float32)[:, None])
    levels -= levels.mean(axis=0)
    scores, scales, _ = randomized_svd(levels, COMPONENTS, n_iter=3, random_state=0)
    with catch_warnings():
        simplefilter("ignore", ConvergenceWarning)  # fewer distinct cells than clusters
        model = KMeans(min(CLUSTERS, len(counts) // CELLS_PER_CLUSTER), n_init=1, random_state=0)
        return np.asarray(model.fit_predict(scores * scales))


def _reassign(counts: Floats, molecules: Ints, clusters: Ints) -> Ints:
    """Move each cell to its likeliest cluster, and dissolve the tiny ones.

    Each half of the cells is judged by the other half's profiles. A cell would otherwise favour the profile
    that it helped to make, and a cluster of mere noise would last.
    """
    scores = np.full((len(counts), clusters.max() + 1), -np.inf)
    for half in (0, 1):
        train, test = slice(half, None, 2), slice(1 - half, None, 2)
        present, renumbered = np.unique(clusters[train], return_inverse=True)
        profiles = fit_profiles(counts[train], molecules[train], renumbered)
        scores[test, present] = profiles.log_posteriors(counts[test], molecules[test])
    is_large = np.bincount(scores.argmax(axis=1), minlength=scores.shape[1]) >= LEAST_GROUP_CELLS
    return np.asarray(scores[:, is_large].argmax(axis=1))


def _join_alike(counts: Floats, molecules: Ints, clusters: Ints, calls: Ints) -> tuple[Ints, Profiles, Bools]:
    """Join clusters that too few genes tell apart and that took the stain alike, the nearest pair first.

    All clusters of doublets are joined too. Gives the clusters, their profiles, and which is the doublets.
    """
    while True:
        profiles = fit_profiles(counts, molecules, clusters)
        pair_folds = profiles.enrichment(profiles.rates[:, None], profiles.cells[:, None, None])
        markers = np.count_nonzero(pair_folds, axis=2)
        shares = np.bincount(clusters, calls == NEGATIVE) / profiles.cells
        is_doublets = np.bincount(clusters, calls == DOUBLET) > MOSTLY_DOUBLETS * profiles.cells
        alike = (markers + markers.T < LEAST_MARKERS) & (abs(shares - shares[:, None]) < UNLIKE_STAIN)
        pairs = np.argwhere(np.triu(alike | np.outer(is_doublets, is_doublets), 1))
        if not len(pairs):
            return clusters, profiles, is_doublets
        first, second = np.sqrt(profiles.rates)[pairs.T]
        kept, joined = pairs[((first - second) ** 2 @ profiles.weights).argmin()]
        clusters = np.where(clusters == joined, kept, clusters - (clusters > joined))


def _test_for_cell(
    genes: GeneCounts, profiles: Profiles, is_type: Bools, most_molecules: float
) -> tuple[Bools, Bools]:
    """Which droplets under `most_molecules` show no cell type, and which have enough that a cell would.

    A small cell may be half ambient RNA, so a droplet's score is the best over the types g of

        t = l((rates_g + ambient) / 2)

    with l as in `Profiles.log_likelihoods`. The score grows in step with a cell's molecules, so the deep
    cells give the score e that most whole cells of this depth would reach. A droplet shows no type if
    t < max(1, e / 4), and that rules a cell out if e / 4 >= 1. Among cells of one line e is small, since
    the ambient RNA is just like them.
    """
    shallow = genes.in_matrix & (genes.molecules < most_molecules)
    diluted = (profiles.rates[is_type] + profiles.ambient) / 2
    deep = genes.sampled[~shallow[genes.sampled]]
    deep_scores, scores = (
        profiles.log_likelihoods(diluted, genes.variable[rows], genes.molecules[rows]).max(axis=1)
        for rows in (deep, shallow)
    )
    thresholds = (
        DEBRIS_SCORE * np.quantile(deep_scores / genes.molecules[deep], PLAIN_CELLS) * genes.molecules
    )
    shows_no_type = shallow.copy()
    shows_no_type[shallow] = scores < thresholds[shallow].clip(SHOWS_TYPE)
    return shows_no_type, thresholds >= SHOWS_TYPE
