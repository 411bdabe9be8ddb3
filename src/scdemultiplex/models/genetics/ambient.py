"""Reads as a mix of the donors' reads: a group of droplets', and the ambient RNA's.

Votes have shape (groups, 2, sites): the cells that show each allele.
"""

import numpy as np

from scdemultiplex.models.arrays import Floats
from scdemultiplex.models.genetics.link import normalised

PLAIN_VOTES = 12  # cells at a site, for an allele that few of them show to be one that the donor lacks
LACKED_BELOW = 0.2  # the share of them that may show it, which is seldom so low in a heterozygote
USUAL_AMBIENT = 0.01  # of a cell's reads; where less is found, it is taken to be like the pool
CELLS_SAY = 20  # the ambient RNA within the cells counts for so many droplets of debris


def _allele_shares(votes: Floats) -> Floats:
    """Each allele's share of each group's votes. A group without any has the mean of the others."""
    depths = votes.sum(axis=1, keepdims=True)
    shares = votes / np.maximum(depths, 1)
    mean = (shares.sum(axis=0) + 0.5) / (shares.sum(axis=(0, 1)) + 1)
    return np.asarray(np.where(depths > 0, shares, mean), float)


def _least_squares(products: Floats, overlaps: Floats) -> Floats:
    """Solve the normal equations, less each unknown that comes out negative."""
    products, used = products + np.eye(len(products)), np.ones(len(products), bool)
    while (solved := np.linalg.solve(products[np.ix_(used, used)], overlaps[used])).min(initial=0) < 0:
        used[used] = solved >= 0
    weights = np.zeros(len(products))
    weights[used] = solved
    return weights


def _mix_shares(shares: Floats, group: Floats) -> Floats:
    rows, weighted = shares.reshape(len(shares), -1), (shares * group.sum(axis=0)).reshape(len(shares), -1)
    return normalised(_least_squares(weighted @ rows.T, rows @ group.ravel()))


def nearest_mix(donors: Floats, group: Floats) -> Floats:
    """The votes of the mix of the donors that is most like the group, as many as its precision is worth."""
    shares, depths = _allele_shares(donors), donors.sum(axis=1)
    weights = _mix_shares(shares, group)
    mix = np.tensordot(weights, shares, 1)
    # One cell tells no variance. A person's is half of that in a mix of many.
    lone = (depths > 0) * mix.prod(axis=0) / 2
    variances = np.where(depths >= 2, shares.prod(axis=1) / np.maximum(depths - 1, 1), lone)
    return np.asarray(mix * (1 + (mix.prod(axis=0) + 1e-3) / (weights**2 @ variances + 1e-6)))


def ambient_in_cells(donors: Floats) -> Floats:
    """Shape (donors,): each one's share of the ambient RNA, of which a fragile sample can shed the most."""
    return normalised(_shed(donors) + USUAL_AMBIENT * normalised(donors.sum(axis=(1, 2))))


def with_debris(ambient: Floats, donors: Floats, debris: Floats, droplets: float) -> Floats:
    """Refine those shares by the votes of so many `droplets` that seem to hold nothing else."""
    return normalised(CELLS_SAY * ambient + droplets * _mix_shares(_allele_shares(donors), debris))


def _shed(votes: Floats) -> Floats:
    """Shape (donors,): the share of a cell's reads that are each other donor's.

    Where a donor lacks an allele, its cells have it only from the others, or by an error. So the share of its
    cells that show such an allele is regressed on how common that is in each other donor.
    """
    shares, depths = _allele_shares(votes), votes.sum(axis=1, keepdims=True)
    lacking = (shares < LACKED_BELOW) & (depths >= PLAIN_VOTES)
    # The last row is that of the errors, which can give any allele.
    shares, foreign, chances = (
        np.pad(each.reshape(len(votes), -1), ((0, 1), (0, 0)), constant_values=last)
        for each, last in ((shares, 1), (votes * lacking, 0), (depths * lacking, 0))
    )
    own = (shares * chances) @ shares.T  # no donor explains its own cells
    products = (shares * chances.sum(axis=0)) @ shares.T - own - own.T + np.diag(np.diag(own))
    return _least_squares(products, (shares * (foreign.sum(axis=0) - foreign)).sum(axis=1))[:-1]
