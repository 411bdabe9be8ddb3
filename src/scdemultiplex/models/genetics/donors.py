"""Find the people among a well's cells, however many they are, and each one's share of the ambient RNA.

A set of groups has shape (groups, cells), and says how far each cell is in each group. Their votes have
shape (groups, 2, sites): the cells that show each allele (see `reads.py`).
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.genetics.distance import (
    DIFFERENT_ABOVE,
    ERRORS_FOR_DIFFERENT,
    Distances,
    genotype_distances,
)
from scdemultiplex.models.genetics.link import DONOR_CELLS, normalised
from scdemultiplex.models.genetics.reads import (
    LEAST_RATE,
    Reads,
    allele_frequencies,
    genotype_posterior,
    genotype_prior,
)
from scdemultiplex.models.posterior import Posterior

TEACHING_CELLS = 3.0  # that a label needs for its donor's genotype to be learned
# Parts of one person's cells lie under 0.03 apart. Ambient RNA, wrong tags and being mixed bring two people
# closer than the 1/3 of relatives.
SAME_PERSON = 0.06
FAR = 0.25  # a distance that may be this large is no proof of one person

CELLS_OF_A_LABEL = 1000  # that the search uses: enough to find a donor who has a few per cent of them
UNTAGGED_CELLS = 20_000  # the same for the cells with no tag, which may hold every donor
FIRST_GROUPS = 16
MOST_SPLITS = 8
# Cells with no tag and few votes move almost at random. They need more sweeps, each of which costs less.
SWEEPS_TIMES_VOTES = 1500  # of a cell, in a well with no tags
SWEEPS = 8, 100  # the fewest and the most
# A Beta prior of this weight around the pool's frequency has the spread of people's allele rates: exactly so
# at 1, and ambient RNA narrows it a little.
PRIOR_VOTES = 1.5
# The Dirichlet prior's cells in each group. A label's cells are mostly one person's, so only clear reads take
# one from its fellows. The cells with no tag may be anyone's.
PRIOR_TAGGED, PRIOR_UNTAGGED = 0.1, 3.0
# Against merging groups of different tags. With few reads, the cells that stray between them give so much.
OTHER_TAG_NATS = 30.0
MOST_NATS_AT_A_SITE = 8.0  # against a genotype: uneven expression can mimic one, however many cells agree

PLAIN_VOTES = 12  # cells at a site, for an allele that few of them show to be one that the donor lacks
LACKED_BELOW = 0.2  # the share of them that may show it, which is seldom so low in a heterozygote
USUAL_AMBIENT = 0.01  # of a cell's reads; where less is found, the ambient RNA is taken to be like the pool
SHALLOW = 1 / 6  # of the upper quartile of a donor's depths: few whole cells have less, even of a small type
SHALLOW_EXCESS = 0.03  # of its droplets, which is half of what a stated purity may be out by
WEIGHT_OF_CELLS = 20  # the ambient RNA within the cells counts for so many droplets of debris


def find_donors(reads: Reads, tags: Posterior) -> Floats:
    """A group of cells for each person.

    The cells of each label, and those of none, start as a group. Every group is then split at random, the
    cells sort themselves among the parts, and the parts that are one person are merged. That is repeated for
    as long as it finds more people. Doublets and debris gather in groups of their own, which are left out.
    """
    rng, labels, shown = np.random.default_rng(0), len(tags.contents) - 2, tags.contents.argmax(axis=0)
    tagged = [rng.permutation(np.flatnonzero(shown == label))[:CELLS_OF_A_LABEL] for label in range(labels)]
    untagged = rng.permutation(np.flatnonzero(shown == labels + 1))[:UNTAGGED_CELLS]
    cells = np.concatenate([*tagged, untagged])
    votes, (rows, tag_rows) = reads.cell_votes[cells], np.unique(shown[cells], return_inverse=True)
    prior_cells = np.where(rows < labels, PRIOR_TAGGED, PRIOR_UNTAGGED)
    frequencies = allele_frequencies(votes.sum(axis=0).reshape(2, -1))
    sweeps = np.clip(SWEEPS_TIMES_VOTES * len(untagged) // (votes.nnz + 1), *SWEEPS)

    groups, known = tag_rows, sum(len(each) >= DONOR_CELLS for each in tagged)
    for _ in range(MOST_SPLITS):
        parts = max(FIRST_GROUPS // (groups.max() + 1), 2)
        groups = groups * parts + rng.integers(parts, size=len(cells))
        for _ in range(sweeps):
            groups = _gibbs_sweep(votes, frequencies, tag_rows, prior_cells, _renumbered(groups), rng)
        groups = _merged(votes, frequencies, tag_rows, prior_cells, _renumbered(groups))
        members = np.zeros((groups.max() + 1, reads.cells))
        members[groups, cells] = 1
        people = real_people(reads, tags, members)
        if len(people) <= known:
            break
        known = len(people)
    return people


def _renumbered(groups: Ints) -> Ints:
    return np.unique(groups, return_inverse=True)[1]


def _crosstab(rows: Ints, columns: Ints) -> Ints:
    """How often each row and column meet."""
    height, width = rows.max() + 1, columns.max() + 1
    return np.bincount(rows * width + columns, minlength=height * width).reshape(height, width)


def _gibbs_sweep(
    votes: Any,
    frequencies: Floats,
    tag_rows: Ints,
    prior_cells: Floats,
    groups: Ints,
    rng: np.random.Generator,
) -> Ints:
    """Draw every cell's group anew, given all the other cells.

    With v_k(a) group k's votes for allele a, v_k those at its site, f the pool's frequencies, and m_k the
    group's cells whose tags show what this cell's do, all counted without the cell itself, and c the
    `prior_cells` of its row of tags:

        P(k) is in proportion to (m_k + c) * the product over its votes of (v_k(a) + 1.5 f(a)) / (v_k + 1.5)
    """
    cells, count = np.arange(len(groups)), int(groups.max()) + 1
    # The votes again, with a column for each allele in each group, and each vote in that of its cell's group.
    columns = votes.indices * count + groups.astype(np.int32).repeat(np.diff(votes.indptr))
    in_own_group = sparse.csr_array((votes.data, columns, votes.indptr), (len(cells), votes.shape[1] * count))
    counts = in_own_group.sum(axis=0).reshape(2, -1, count)
    weights, totals = counts + PRIOR_VOTES * frequencies[..., None], counts.sum(axis=0) + PRIOR_VOTES
    log_likelihoods = votes @ np.log(weights / totals).reshape(-1, count)
    # In its own group, a cell's vote is taken out again. Where nobody voted, the value is never used.
    without_cell = (weights - 1).clip(LEAST_RATE) / (totals - 1)
    log_likelihoods[cells, groups] = in_own_group @ np.log(without_cell).ravel()
    alike = (_crosstab(tag_rows, groups) + prior_cells[:, None])[tag_rows]
    alike[cells, groups] -= 1
    # The highest after Gumbel noise is a draw from the probabilities.
    drawn: Ints = (log_likelihoods + np.log(alike) + rng.gumbel(size=alike.shape)).argmax(axis=1)
    return drawn


def _merged(votes: Any, frequencies: Floats, tag_rows: Ints, prior_cells: Floats, groups: Ints) -> Ints:
    """Merge each group into its likeliest partner, for as long as one person explains them better than two.

    The Bayes factor of a site is the sum over genotypes g of P(g | one group) P(g | the other) / P(g). It
    makes a second person pay for a genotype of their own, so groups that only chance parted are merged.
    """
    while True:
        members = (np.arange(groups.max() + 1)[:, None] == groups).astype(np.float32)
        counts = np.ascontiguousarray(members @ votes).reshape(len(members), 2, -1)
        genotypes = genotype_posterior(counts, frequencies, MOST_NATS_AT_A_SITE)
        ratios = genotypes / genotype_prior(frequencies)
        log_factors = np.array([np.log((each * ratios).sum(axis=1)).sum(axis=1) for each in genotypes])
        # The prior odds are those of `_gibbs_sweep`, which favour one group for the cells of one tag. They
        # offset what the groups gained by choosing their cells.
        sizes = _crosstab(groups, tag_rows) + prior_cells
        together = gammaln(sizes[:, None] + sizes - prior_cells) + gammaln(prior_cells)
        log_odds = log_factors + (together - gammaln(sizes[:, None]) - gammaln(sizes)).sum(axis=2)
        main_tags = sizes.argmax(axis=1)
        log_odds -= OTHER_TAG_NATS * (main_tags[:, None] != main_tags)
        np.fill_diagonal(log_odds, 0)
        # Only the smaller of a pair moves, so a few stray cells cannot join two people through themselves.
        partners, size_rank = log_odds.argmax(axis=1), sizes.sum(axis=1).argsort(kind="stable").argsort()
        moves = size_rank[partners] > size_rank
        if not moves.any():
            return groups
        groups = _renumbered(np.where(moves[groups], partners[groups], groups))


def _distances(votes: Floats) -> Distances:
    return genotype_distances(votes[:, 0], votes[:, 1])


def _same_person(distances: Distances, difference: Floats) -> Bools:
    """The `difference`, a distance or one side of it, is small, and there are reads enough to be sure."""
    return (difference < SAME_PERSON) & (distances.distance + 2 * distances.error < FAR)


def real_people(reads: Reads, tags: Posterior, groups: Floats) -> Floats:
    """The groups that are neither a mix of the others, as debris and doublets are, nor a copy of another.

    A label's main group is dropped only on proof. Any other must prove that it is a person, and one who is
    far from all the rest: cells that were set apart for fitting a donor badly seem further than they are.
    """
    votes, sizes, under_labels = reads.votes(groups > 0.5), groups.sum(axis=1), tags.contents[:-2] @ groups.T
    is_main = (under_labels >= under_labels.max(axis=1, keepdims=True).clip(TEACHING_CELLS)).any(axis=0)
    kept = is_main | (sizes >= min(DONOR_CELLS, sizes.max()))
    least_credible_first = np.lexsort([sizes, is_main])
    for group in least_credible_first:
        if kept[group] and kept.sum() > 1:
            kept[group] = False
            to_mix = _distances(np.array([votes[group], _nearest_mix(votes[kept], votes[group])]))
            is_apart = to_mix.distance > np.maximum(ERRORS_FOR_DIFFERENT * to_mix.error, SAME_PERSON)
            kept[group] = (~_same_person(to_mix, to_mix.distance) if is_main[group] else is_apart)[0, 1]
    # The column's group is a copy of the row's. So is one that only lacks some alleles, as a tumour does.
    pairs = _distances(votes)
    copies = np.where(is_main, _same_person(pairs, pairs.sides), pairs.distance < DIFFERENT_ABOVE)
    np.fill_diagonal(copies, False)
    for group in least_credible_first:
        kept[group] &= not copies[kept, group].any()
    return np.asarray(groups[kept])


def has_other_alleles(votes: Floats, references: Floats) -> Bools:
    """Shape (groups,): it may have alleles that the matching one of `references` lacks."""
    sides = _distances(np.concatenate([references, votes])).sides
    return ~(np.diagonal(sides, len(votes)) < SAME_PERSON)


def has_excess_of_shallow(groups: Bools, depths: Floats) -> Bools:
    """Shape (groups,): far more of its droplets are very shallow than in the median other group.

    If one donor sheds most of the ambient RNA, debris has that donor's alleles, and only its depth gives it
    away. Each group is measured by its own deeper cells, so a sample of small cells has no excess.
    """
    sizes = groups.sum(axis=1).clip(1)
    limits = [SHALLOW * np.quantile(depths[cells], 0.75) if cells.any() else 0 for cells in groups]
    shares = (groups & (depths < np.array(limits)[:, None])).sum(axis=1) / sizes
    usual = np.array(
        [np.median(np.delete(shares, group) if len(shares) > 1 else 0) for group in range(len(shares))]
    )
    errors = np.sqrt((shares * (1 - shares) + usual * (1 - usual)) / sizes)
    return np.asarray(shares - usual > SHALLOW_EXCESS + 2 * errors)


def _allele_shares(votes: Floats) -> Floats:
    """Each allele's share of each group's votes. Where a group has none, it gets the mean of the others."""
    depths = votes.sum(axis=1, keepdims=True)
    shares = votes / np.maximum(depths, 1)
    return np.where(depths > 0, shares, allele_frequencies(shares.sum(axis=0)))


def _non_negative_least_squares(products: Floats, overlaps: Floats) -> Floats:
    """Solve the normal equations with a slight ridge, leaving out each unknown that comes out negative."""
    products, used = products + np.eye(len(products)), np.ones(len(products), bool)
    while (solved := np.linalg.solve(products[np.ix_(used, used)], overlaps[used])).min(initial=0) < 0:
        used[used] = solved >= 0
    weights = np.zeros(len(products))
    weights[used] = solved
    return weights


def _mix_weights(shares: Floats, group: Floats) -> Floats:
    """Shape (donors,): the mix of the donors' allele `shares` that best fits one group's votes."""
    rows, weighted = shares.reshape(len(shares), -1), (shares * group.sum(axis=0)).reshape(len(shares), -1)
    return normalised(_non_negative_least_squares(weighted @ rows.T, rows @ group.ravel()))


def _nearest_mix(donors: Floats, group: Floats) -> Floats:
    """The mix of the donors that is most like the group, as so many votes as its precision is worth.

    A share p from n votes has the estimated variance p (1 - p) / (n - 1), which is solved for n.
    """
    shares, depths = _allele_shares(donors), donors.sum(axis=1)
    weights = _mix_weights(shares, group)
    mix = np.tensordot(weights, shares, 1)
    # One vote gives no estimate. A person's variance is half of that in a mix of many.
    of_one_vote = (depths > 0) * mix.prod(axis=0) / 2
    variances = np.where(depths >= 2, shares.prod(axis=1) / np.maximum(depths - 1, 1), of_one_vote)
    return np.asarray(mix * (1 + (mix.prod(axis=0) + 1e-3) / (weights**2 @ variances + 1e-6)))


def ambient_in_cells(donors: Floats) -> Floats:
    """Shape (donors,): each one's share of the ambient RNA, of which a fragile sample can shed the most.

    Debris may be among the top shedder's cells, where it would pass for much ambient RNA of everyone else.
    So the shares are estimated again without those cells, unless only one other donor would be left.
    """
    shares = _shed(donors, [])
    return _shed(donors, [shares.argmax()]) if len(donors) > 2 else shares


def _shed(donors: Floats, left_out: list[Any]) -> Floats:
    """Those shares, as the cells of all the donors but those `left_out` show them.

    Where a donor lacks an allele, its cells have it only from the others, or by an error. So the share of its
    cells that show such an allele is regressed on how common that allele is in each other donor.
    """
    shares, depths = _allele_shares(donors), donors.sum(axis=1, keepdims=True)
    lacking = (shares < LACKED_BELOW) & (depths >= PLAIN_VOTES)
    lacking[left_out] = False
    # Each of these is (donors + 1, alleles). The last row is that of the errors, which can give any allele.
    shares, foreign_votes, trials = (
        np.pad(each.reshape(len(donors), -1), ((0, 1), (0, 0)), constant_values=last_row)
        for each, last_row in ((shares, 1), (donors * lacking, 0), (depths * lacking, 0))
    )
    # No donor explains its own cells, so their terms are taken out of the normal equations.
    own = (shares * trials) @ shares.T
    products = (shares * trials.sum(axis=0)) @ shares.T - own - own.T + np.diag(np.diag(own))
    overlaps = (shares * (foreign_votes.sum(axis=0) - foreign_votes)).sum(axis=1)
    shed = _non_negative_least_squares(products, overlaps)[:-1]
    return normalised(shed + USUAL_AMBIENT * normalised(donors.sum(axis=(1, 2))))


def with_debris(ambient: Floats, donors: Floats, debris: Floats, droplets: float) -> Floats:
    """Refine those shares by the votes of so many `droplets` that seem to hold nothing but ambient RNA."""
    return normalised(WEIGHT_OF_CELLS * ambient + droplets * _mix_weights(_allele_shares(donors), debris))
