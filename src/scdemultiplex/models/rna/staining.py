"""How each group of like cells took the stain, and what that means for a droplet with a faint tag."""

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.rna import GeneCounts, GroupKind
from scdemultiplex.models.arrays import TINY, Bools, Floats, Ints
from scdemultiplex.models.decision import NEGATIVE_COST
from scdemultiplex.models.rna.groups import SPECIAL_STRATA, UNLIKE_STAIN, Grouping
from scdemultiplex.models.rna.sex import fit_sexes

SHARE_ROUNDS = 30
PRIOR_CELLS = 10  # each stratum starts with so many ordinary cells, which steadies a small one
MOST_UNSTAINED = 0.9  # however few of a stratum took the stain, a plain tag must keep a cell on its list
# N / (N + F) is 0.7 to 1 among real droplets that have only their background. Among cells that are dim, but
# mostly listed rightly, it is seldom above 0.6.
DIM_TO_UNSTAINED = (0.6, 0.8)
FAIR_TO_UNFAIR_LOSS = (0.04, 0.08)  # of a list: so no sample loses a tenth of its own cells
WELL_STAINED = 0.2  # this quantile of the cells' groups shows what the stain does when it works

LEAST_SAMPLE = 0.25  # of a typical sample: fewer cells are no sample
SAME_TISSUE = 0.7  # of their cells that two samples of one tissue have in the same groups
# Among cell lines or sorted cells, each sample's largest group is its own. Together those groups then hold
# this much more of the cells than the pool's largest does.
ONE_KIND_EACH = 0.25
ONE_SEX = 0.3  # more of the untagged cells than of the listed are of one sex: chance and cell type give less


def cross_table(rows: Ints, columns: Ints, row_count: int, column_count: int) -> Ints:
    """Shape (row_count, column_count): the cells with each pair of indexes. A negative index is left out."""
    pairs = (rows * column_count + columns)[(rows >= 0) & (columns >= 0)]
    return np.bincount(pairs, minlength=row_count * column_count).reshape(row_count, column_count)


def fit_unstained(stratum: Ints, contents: Floats, calls: Ints) -> tuple[Floats, Floats]:
    """For each droplet of a well: its stratum's share u of unstained droplets, and the factor on its odds.

    `contents` and `calls` are the posterior and the calls of the tags alone, which took one share w of
    unstained droplets for the whole well. EM fits each stratum's own share u. Then

        factor = (odds(min(u, 0.9)) / odds(w)) ^ (t_stratum * t_list)     if u > w + 0.2, and else 1

    The two t, from 0 to 1, are the trust that the faint droplets are unstained, and not dim cells. Call a
    listed droplet at stake if the whole factor would take it off its list.

    t_stratum  A dim cell type gets a high u too, as its tags are fainter than the well's model expects. But
               the tags list most of its cells, where they leave most unstained droplets negative. With N
               negatives and F at stake, the trust rises as N / (N + F) goes from 0.6 to 0.8.
    t_list     Unstained droplets stray into all lists, but a dim sample's cells are all in one. The trust
               falls as a list's share at stake exceeds that of the other lists by 0.04 to 0.08.
    """
    negative = contents[NEGATIVE].astype(float)
    stained = (1 - negative).clip(TINY)
    well_share = (negative.sum() + 0.5) / (len(negative) + 1)
    sizes, odds_ratios = np.bincount(stratum), np.ones(len(stratum))
    for _ in range(SHARE_ROUNDS):
        responsibilities = negative * odds_ratios / (negative * odds_ratios + stained)
        shares = (np.bincount(stratum, responsibilities) + PRIOR_CELLS * well_share) / (sizes + PRIOR_CELLS)
        odds_ratios = (_odds(shares.clip(max=MOST_UNSTAINED)) / _odds(well_share))[stratum]

    factors, listed = np.where(shares[stratum] > well_share + UNLIKE_STAIN, odds_ratios, 1), calls >= 0
    at_stake = listed & (NEGATIVE_COST * negative * factors > stained)
    negatives = np.bincount(stratum, calls == NEGATIVE)
    left_negative = negatives / (negatives + np.bincount(stratum, at_stake)).clip(1)
    _, lists, list_sizes = np.unique(calls, return_inverse=True, return_counts=True)
    losses = np.bincount(lists, at_stake)
    excess_loss = losses / list_sizes - (losses.sum() - losses) / (listed.sum() - list_sizes).clip(1)
    stratum_trust = np.interp(left_negative, DIM_TO_UNSTAINED, [0, 1])
    list_trust = np.interp(excess_loss, FAIR_TO_UNFAIR_LOSS, [1, 0])
    return shares[stratum], factors ** (stratum_trust[stratum] * list_trust[lists])


def _odds(share: Floats) -> Floats:
    return share / (1 - share)


def judge_groups(grouping: Grouping, genes: GeneCounts, calls: Ints, declared: Bools) -> list[GroupKind]:
    """What each group is, by the `calls` of the tags alone. `declared` marks the labels of a sheet.

    An unstained type lacks a tag far more often than is ordinary, and has more molecules of some gene than
    the other cells have. A bare nucleus or a burst cell has no such gene. A platelet, though as small, has.
    """
    profiles = grouping.profiles
    # Shape (labels + 2, groups), so that a call indexes its row. Only the groups' whole cells are counted.
    groups, rows = len(profiles.cells), len(declared) + 2
    table = cross_table(calls % rows, grouping.strata, rows, groups + SPECIAL_STRATA)[:, :groups]
    cells, untagged = table.sum(axis=0), table[NEGATIVE]
    ordinary = np.quantile(np.repeat(untagged / cells.clip(1), cells), WELL_STAINED)
    lacks_stain = untagged - ordinary * cells > UNLIKE_STAIN * (cells + PRIOR_CELLS)

    average_cell = profiles.counts[~lacks_stain].sum(axis=0) / profiles.cells[~lacks_stain].sum()
    is_unstained = lacks_stain & grouping.is_type & profiles.folds(average_cell).any(axis=1)
    kinds: list[GroupKind] = np.select(
        [grouping.is_doublets, is_unstained], ["doublets", "unstained"], "cells"
    ).tolist()
    if is_unstained.any():
        suspects = (calls == NEGATIVE) & is_unstained[grouping.of_cells]
        sexes = fit_sexes(genes, np.where(suspects, len(declared), calls), len(declared) + 1)
        if _may_be_lost_sample(table[:DOUBLET], untagged, declared, sexes.shares):
            return ["lost_sample" if kind == "unstained" else kind for kind in kinds]
    return kinds


def _may_be_lost_sample(listed: Ints, untagged: Ints, declared: Bools, sexes: Floats) -> bool:
    """Whether the unstained groups may be a whole sample, such as a cell line, and not a type within all.

    `listed` has shape (labels, groups) and `untagged` (groups,): they count cells. `sexes` has the shares
    of `SexFit`, for each label and then for the untagged cells of the unstained groups.
    """
    sizes = listed.sum(axis=1)
    least = LEAST_SAMPLE * np.median(sizes[sizes >= sizes.max() / 100])
    if not 0 < least <= untagged.sum():
        return False
    a_sample_is_missing = (declared & (sizes < least)).any()
    are_of_one_sex = (sexes[:, len(sizes)] - sexes[:, : len(sizes)] @ sizes / sizes.sum()).max() > ONE_SEX
    overlaps = np.minimum(listed / sizes.clip(least)[:, None], untagged / untagged.sum()).sum(axis=1)
    are_like_a_sample = overlaps.max() > SAME_TISSUE
    samples_are_kinds = listed.max(axis=1).sum() - listed.sum(axis=0).max() > ONE_KIND_EACH * sizes.sum()
    return bool(a_sample_is_missing or are_of_one_sex or are_like_a_sample or samples_are_kinds)
