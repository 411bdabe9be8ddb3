"""How each group of like cells took the stain, and what that means for a droplet with a faint tag."""

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.rna import GroupKind
from scdemultiplex.models.arrays import TINY, Bools, Floats, Ints, quantile
from scdemultiplex.models.decision import NEGATIVE_COST
from scdemultiplex.models.rna.groups import UNLIKE_STAIN, Grouping

SHARE_ROUNDS = 30
PRIOR_CELLS = 10  # each stratum starts with so many ordinary cells, which steadies a small one
MOST_UNSTAINED = 0.9  # however few of a stratum took the stain, a plain tag must keep a cell on its list
# Real tags leave negative at least two thirds of the droplets that have only their background. Where a
# fiftieth of the stain is left, and most listed cells are right, they leave about half or fewer.
DIM_TO_UNSTAINED = (0.55, 0.72)
FAIR_TO_UNFAIR_LOSS = (0.04, 0.08)  # of a list: so no sample loses a tenth of its own cells
WELL_STAINED = 0.2  # this quantile of the cells' groups shows what the stain does when it works

LEAST_SAMPLE = 0.25  # of a typical sample: fewer cells are no sample
SAME_TISSUE = 0.7  # of their cells that two samples of one tissue have in the same groups
ONE_KIND_EACH = 0.5  # of the groups' variance lies between samples: more for cell lines, less for drugs


def cross_table(rows: Ints, columns: Ints, row_count: int, column_count: int) -> Ints:
    """Shape (row_count, column_count): the cells with each pair of indexes. A negative index is left out."""
    pairs = (rows * column_count + columns)[(rows >= 0) & (columns >= 0)]
    return np.bincount(pairs, minlength=row_count * column_count).reshape(row_count, column_count)


def strata(grouping: Grouping) -> Ints:
    """Shape (cells,): the sets of droplets that each get their own share of unstained ones.

    They are the groups. Two more hold the stunted droplets, whose lack of a tag says nothing of the whole
    cells of their type, and those like debris. The last holds the cells that the matrix lacks.
    """
    groups = len(grouping.is_type)
    special = [grouping.of_cells < 0, grouping.like_debris, grouping.stunted]
    return np.select(special, [groups + 2, groups + 1, groups], grouping.of_cells)


def fit_unstained(stratum: Ints, contents: Floats, calls: Ints) -> tuple[Floats, Floats]:
    """For each droplet of a well: its stratum's share u of unstained droplets, and the factor on its odds.

    `contents` and `calls` are the posterior and the calls of the tags alone, which took one share w of
    unstained droplets for the whole well. EM fits each stratum's own share u. Then

        factor = max(1, odds(min(u, 0.9)) / odds(w)) ^ (t_stratum * t_list)

    The two t, from 0 to 1, are the trust that the faint droplets are unstained, and not dim cells. Call a
    listed droplet at stake if the whole factor would take it off its list.

    t_stratum  A dim cell type gets a high u too, as its tags are fainter than the well's model expects. But
               the tags list most of its cells, where they leave most unstained droplets negative. With N
               negatives and F at stake, the trust rises as N / (N + F) goes from 0.55 to 0.72.
    t_list     Unstained droplets stray into all lists, but a dim sample's cells are all in one. The trust
               falls as a list's share at stake exceeds that of all the lists by 0.04 to 0.08.
    """
    negative = contents[NEGATIVE].astype(float)
    stained = (1 - negative).clip(TINY)
    well_share = (negative.sum() + 0.5) / (len(negative) + 1)
    sizes, odds_ratios = np.bincount(stratum), np.ones(len(stratum))
    for _ in range(SHARE_ROUNDS):
        responsibilities = negative * odds_ratios / (negative * odds_ratios + stained)
        shares = (np.bincount(stratum, responsibilities) + PRIOR_CELLS * well_share) / (sizes + PRIOR_CELLS)
        odds_ratios = (_odds(shares.clip(max=MOST_UNSTAINED)) / _odds(well_share))[stratum]

    factors, listed = odds_ratios.clip(1), calls >= 0
    at_stake = listed & (NEGATIVE_COST * negative * factors > stained)
    negatives = np.bincount(stratum, calls == NEGATIVE)
    left_negative = negatives / (negatives + np.bincount(stratum, at_stake)).clip(1)
    _, lists, list_sizes = np.unique(calls, return_inverse=True, return_counts=True)
    excess_loss = np.bincount(lists, at_stake) / list_sizes - at_stake.sum() / max(listed.sum(), 1)
    stratum_trust = np.interp(left_negative, DIM_TO_UNSTAINED, [0, 1])
    list_trust = np.interp(excess_loss, FAIR_TO_UNFAIR_LOSS, [1, 0])
    return shares[stratum], factors ** (stratum_trust[stratum] * list_trust[lists])


def _odds(share: Floats) -> Floats:
    return share / (1 - share)


def judge_groups(grouping: Grouping, calls: Ints) -> list[GroupKind]:
    """What each group is, by the `calls` of the tags alone. Debris is no group here, but a mark on droplets.

    An unstained type lacks a tag far more often than is ordinary, and has more molecules of some gene than
    the other cells have. A bare nucleus or a burst cell has no such gene. A platelet, though as small, has.
    """
    profiles, stratum = grouping.profiles, strata(grouping)
    groups = len(profiles.cells)
    cells, untagged, doublets = (
        np.bincount(stratum, chosen, groups)[:groups]
        for chosen in (None, calls == NEGATIVE, calls == DOUBLET)
    )
    untagged_shares = untagged / cells.clip(1)
    order = np.argsort(untagged_shares)
    ordinary = quantile(untagged_shares[order], cells[order], WELL_STAINED)
    lacks_stain = untagged - ordinary * cells > UNLIKE_STAIN * (cells + PRIOR_CELLS)

    average_cell = profiles.counts[~lacks_stain].sum(axis=0) / profiles.cells[~lacks_stain].sum()
    is_unstained = lacks_stain & grouping.is_type & profiles.folds(average_cell).any(axis=1)
    is_doublets = doublets > cells * (1 + (calls == DOUBLET).mean()) / 2
    return list(np.select([is_doublets, is_unstained], ["doublets", "unstained"], "cells").tolist())


def may_be_lost_sample(
    listed: Ints,
    untagged: Ints,
    positions: Floats,
    declared: Bools,
    both_sexes: bool | None,
) -> bool:
    """Whether the unstained groups may be a whole sample, such as a cell line, and not a type within all.

    `listed` has shape (samples, groups) and `untagged` (groups,): they count cells. `positions` are the
    groups' in `Profiles`, and `declared` marks the samples of a sheet. `both_sexes` says whether the untagged
    cells are of both sexes. It is None if a type that came from all the samples would not be so either.
    """
    sizes = listed.sum(axis=1)
    least = LEAST_SAMPLE * np.median(sizes[sizes >= sizes.max() / 100])
    if not 0 < least <= untagged.sum():
        return False
    if (declared & (sizes < least)).any():  # a sample is known to be missing, and these may be its cells
        return True
    if both_sexes is not None:
        return not both_sexes

    # Otherwise the design decides. Do the untagged cells fall into the groups as some sample's cells do?
    overlaps = np.minimum(listed / sizes.clip(least)[:, None], untagged / untagged.sum()).sum(axis=1)
    # Or is each sample a kind of cell of its own, so that most of the variance lies between the samples?
    cells = listed.sum(axis=0)
    offsets = positions - cells @ positions / cells.sum()
    between_samples = ((listed @ offsets) ** 2).sum(axis=1) @ (1 / sizes.clip(1))
    total = cells @ (offsets**2).sum(axis=1)
    return bool(overlaps.max() > SAME_TISSUE or between_samples > ONE_KIND_EACH * total)
