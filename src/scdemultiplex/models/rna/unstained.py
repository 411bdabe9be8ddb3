"""Each group's share of unstained droplets, which groups are debris, and the prior that follows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scdemultiplex.core.pool import NEGATIVE
from scdemultiplex.models.arrays import Bools, Floats, Ints, quantile
from scdemultiplex.models.posterior import CellPrior
from scdemultiplex.models.rna.groups import TELLING_GENES, UNLIKE_STAIN, RnaGroups
from scdemultiplex.models.rna.markers import enriched, plentiful

SHARE_ROUNDS = 30
STARTING_CELLS = 10  # each group starts with so many cells of the well's share, which steadies a small one
WELL_STAINED = 0.2  # the share of the cells whose groups show what the stain does when it works
AMBIENT_LEAD = 3  # nats by which the pool's profile must beat every cell's, as in one cell line it is theirs


@dataclass(frozen=True)
class GroupStaining:
    """How the groups took the stain, in the whole pool. The first four have shape (groups,)."""

    shares: Floats  # of unstained droplets
    debris: Bools
    doublets: Bools  # mostly droplets of two cells
    unstained: Bools  # cells, far more of which lack a tag than is ordinary
    ambient: Floats  # (cells,) the probability that its RNA is the whole pool's, and so no one cell's remains


def fit_shares(memberships: Floats, negative: Floats, well_share: Floats | float) -> Floats:
    """Shape (groups,), by EM. `negative` are the tags' probabilities, which took `well_share` for all."""
    shares = np.full(memberships.shape[1], np.mean(well_share))
    groups, known = memberships.argmax(axis=1), memberships.any(axis=1)
    start, cells = STARTING_CELLS * shares, np.bincount(groups, known, len(shares)) + STARTING_CELLS
    for _ in range(SHARE_ROUNDS):
        chances = _with_odds(negative, _odds(shares)[groups] / _odds(well_share))
        shares = (np.bincount(groups, chances * known, len(shares)) + start) / cells
    return shares


def well_share(contents: Floats) -> float:
    """The share of unstained droplets that the tags' model fitted, kept off 0 and 1."""
    return float((contents[NEGATIVE].sum(dtype=float) + 0.5) / (contents.shape[1] + 1))


def _odds(share: Floats | float) -> Floats:
    return np.asarray(share / (1 - share))


def _with_odds(chances: Floats, factors: Floats) -> Floats:
    raised = chances * factors
    return np.asarray(raised / (raised + (1 - chances).clip(0)))


def judge_groups(groups: RnaGroups, shares: Floats, doublet: Floats) -> GroupStaining:
    """Debris is shallow and has no genes of its own. It mostly lacks a tag or, if ambient, often does.

    `doublet` has each cell's probability, by its tags, that it is one.
    """
    profiles = groups.profiles
    shallow = profiles.depths < min(groups.shallow_depth, profiles.depths.max())
    order = np.argsort(shares)
    ordinary = quantile(shares[order], (profiles.cells * ~shallow)[order], WELL_STAINED)
    lacking = shares - ordinary > UNLIKE_STAIN * (1 - ordinary)
    whole = ~shallow & ~lacking
    paired = groups.means(doublet)
    doublets = whole & (paired > (1 + np.average(paired, weights=profiles.cells * whole)) / 2)
    cells = ~(lacking & shallow) & ~doublets
    own_genes = (plentiful(profiles, cells) & enriched(profiles, cells)).sum(axis=1)
    remains = lacking & shallow & (own_genes < TELLING_GENES)
    ambient = expit(-groups.likelihoods[:, ~remains & ~doublets].max(axis=1) - AMBIENT_LEAD)
    debris = remains & ((shares > (1 + ordinary) / 2) | (groups.means(ambient) > 0.5))
    unstained = lacking & ~remains & plentiful(profiles, ~lacking).any(axis=1)
    return GroupStaining(shares, debris, doublets, unstained, ambient)


def cell_prior(groups: RnaGroups, staining: GroupStaining, rows: Ints, contents: Floats) -> CellPrior:
    """The prior of one well's cells, which are these `rows` of the pool, and have the tags' `contents`."""
    memberships, negative, whole = groups.memberships[rows], contents[NEGATIVE], well_share(contents)
    shares = fit_shares(memberships, negative, whole)
    factors = _odds(np.where(memberships.any(axis=1), memberships @ shares, whole)) / _odds(whole)
    return CellPrior(np.maximum(factors, 1), memberships @ staining.debris > 0.5)
