"""The fast numerics against slow, obvious ones."""

from itertools import permutations, product

import numpy as np
import pytest
from calling.genetics_pools import draw_reads, people, tumour
from scipy import sparse

from scdemultiplex.core.pool import NEGATIVE, Label
from scdemultiplex.models.decision import probability_right
from scdemultiplex.models.genetics import reads as reads_module
from scdemultiplex.models.genetics.donors import (
    ambient_in_cells,
    find_donors,
    has_excess_of_shallow,
    real_people,
    with_debris,
)
from scdemultiplex.models.genetics.likelihoods import Trust, read_likelihoods
from scdemultiplex.models.genetics.link import (
    TWO_DONORS,
    Design,
    Link,
    LinkPosterior,
    fit_link,
    learn_design,
    normalised,
)
from scdemultiplex.models.genetics.reads import (
    MIXES,
    Reads,
    doublet_log_likelihoods,
    read_evidence,
    summed_votes,
)
from scdemultiplex.models.genetics.samples import sole_owners
from scdemultiplex.models.posterior import CellPrior, Posterior, with_prior, with_reads

CELLS = 600
DONORS = np.array([np.arange(CELLS) % 3, np.full(CELLS, -1)])
ROWS = np.arange(CELLS)
EVEN = np.full(3, 1 / 3)
WEIGHTS = (np.arange(3)[:, None] == DONORS[0]).astype(float)


@pytest.fixture(scope="module")
def reads():
    return Reads(*draw_reads(DONORS, shed=[0.8, 0.2, 0], ambient=0.1), ROWS, 3)


def test_doublet_likelihoods(reads):
    rng, matrix = np.random.default_rng(0), reads.folds[0]
    rates, best = rng.uniform(0.1, 0.9, (matrix.shape[1], 3)), rng.integers(3, size=matrix.shape[0])
    slow = [
        [
            np.log(
                np.mean([np.exp(row @ np.log(mix * rates[:, b] + (1 - mix) * rates[:, d])) for mix in MIXES])
            )
            for d in range(3)
        ]
        for row, b in zip(matrix.toarray(), best, strict=True)
    ]
    assert doublet_log_likelihoods(matrix, rates, best) == pytest.approx(np.array(slow), abs=1e-3)


def test_a_cell_does_not_vote_for_itself(reads):
    changed = WEIGHTS.copy()
    changed[:, 0] = [0, 1, 0]
    assert reads.evidence(changed, EVEN).singlets[:, 0] == pytest.approx(
        reads.evidence(WEIGHTS, EVEN).singlets[:, 0], rel=1e-3
    )


def test_doublets_with_the_best_donor_stay_exact():
    rng = np.random.default_rng(0)
    singlets, partners = rng.normal(0, 3, (2, 4, 50))
    found, best, cells = read_evidence(singlets, partners), singlets.argmax(axis=0), np.arange(50)
    ratios = np.log(found.halves * found.halves[best, cells] / found.singlets[best, cells])
    others = np.arange(4)[:, None] != best
    assert ratios[others] == pytest.approx((partners - singlets.max(axis=0))[others])


def test_votes_are_those_of_a_dense_comparison(monkeypatch):
    monkeypatch.setattr(reads_module, "BLOCK_CELLS", 70)
    ref, alt = draw_reads(DONORS)
    groups, lead = DONORS[0] - 1, ref.toarray() - alt.toarray()
    for found, shown in zip(summed_votes(ref, alt, groups, 2), (lead > 0, lead < 0), strict=True):
        assert np.array_equal(found.toarray(), [shown[groups == group].sum(axis=0) for group in range(2)])


def test_a_deep_pool_is_fitted_at_its_best_sites(monkeypatch):
    monkeypatch.setattr(reads_module, "SITES_IN_A_CELL", 20)
    few = Reads(*draw_reads(DONORS), ROWS, 3)
    assert sum(fold.nnz for fold in few.folds) == pytest.approx(20 * CELLS, rel=0.02)
    assert (few.evidence(WEIGHTS, EVEN).singlets.argmax(axis=0) == DONORS[0]).mean() > 0.97


def test_one_burst_of_reads_does_not_outweigh_the_other_sites():
    ref, alt = (each.toarray() for each in draw_reads(DONORS, depth=30))
    first, second, _ = people(3).mean(axis=1)
    alt[0, np.argmax((ref + alt).sum(axis=0) * (first == 0) * (second == 1))] = 200
    found = Reads(sparse.csr_array(ref), sparse.csr_array(alt), ROWS, 3).evidence(WEIGHTS, EVEN)
    assert found.singlets[:, 0].argmax() == 0


@pytest.fixture
def random_fit():
    rng, labels, donors, cells = np.random.default_rng(0), 2, 3, 5
    tags = Posterior(
        rng.dirichlet(np.ones(labels + 2), cells).T, np.tile([[1], [0]], cells), np.zeros(cells, bool), 0.1
    )
    rates, two_labels, shares = (
        rng.dirichlet(np.ones(length), size)
        for length, size in ((donors + 3, labels + 1), (7, None), (3, None))
    )
    link = Link(rates, two_labels, shares)
    reads = read_evidence(*rng.normal(0, 2, (2, donors, cells)), rng.normal(0, 2, (2, cells)))
    return LinkPosterior(link, tags, reads)


def test_the_posterior_is_the_sum_over_every_content(random_fit):
    link, shown, reads = random_fit.link, random_fit.tags.contents, random_fit.reads
    own, shares = link.rates[:, :3] / link.rates[:, :3].sum(axis=1, keepdims=True), link.shares

    def pair(first, second, different=False):
        both = permutations(range(3), 2) if different else product(range(3), repeat=2)
        terms = [
            (first[a] * second[b], reads.singlets[a] if a == b else reads.halves[a] * reads.halves[b])
            for a, b in both
        ]
        return sum(weight * value for weight, value in terms) / sum(weight for weight, _ in terms)

    total = sum(
        chance
        * (rates[:3] @ reads.singlets + rates[3:5] @ reads.no_donor + rates[5] * pair(donors, shares, True))
        for chance, rates, donors in zip(shown[[0, 1, 3]], link.rates, own, strict=True)
    )
    ways = [*(each @ reads.singlets for each in (own[1], own[0], shares)), pair(own[1], own[0])]
    ways += [pair(own[1], shares), pair(shares, shares), reads.no_donor[0]]
    assert random_fit.total == pytest.approx(total + shown[2] * (link.two_labels @ ways), rel=1e-6)


def joined(found, trust):
    design, cells = learn_design(found), np.arange(len(found.total))
    owners = normalised((design.stained * design.members).T).T * design.members.any(axis=0)
    return read_likelihoods(cells, found, design, owners, trust)


@pytest.mark.parametrize("trust", [Trust(), Trust(0.3, 0.5, 0.01)])
def test_trust_shares_out_the_likelihood_and_loses_none_of_it(random_fit, trust):
    reads, shown = joined(random_fit, trust), random_fit.tags.contents
    parts = reads.as_shown + reads.two_donors + reads.no_cell + reads.other_cell @ reads.donors
    assert (shown * parts).sum(axis=0) + shown[2] * reads.one_label.sum(axis=0) == pytest.approx(
        random_fit.total
    )
    assert with_reads(random_fit.tags, reads=reads).contents.sum(axis=0) == pytest.approx(1)


def test_the_doublets_that_reads_miss_stay_hidden(random_fit):
    design, cells = learn_design(random_fit), np.arange(5)
    owned = read_likelihoods(cells, random_fit, design, np.full((2, 3), 0.5), Trust(one_cell=0))
    hidden = with_reads(random_fit.tags, owned).hidden
    assert hidden == pytest.approx(0.1 * random_fit.link.two_labels[:2].sum())
    # An unstained cell that has no sample to go to can hide beside any cell of its genotype.
    unowned = read_likelihoods(cells, random_fit, design, np.zeros((2, 3)), Trust())
    shares = design.unstained / design.unstained.sum()
    assert unowned.missed == pytest.approx(shares[random_fit.reads.singlets.argmax(axis=0)])


def tagged(unstained):
    """Sure tags, which the first cells lack."""
    contents = np.vstack([WEIGHTS, np.zeros((2, CELLS))])
    contents[:, :unstained] = np.array([[0, 0, 0, 0, 1]]).T
    return Posterior(contents, np.array([DONORS[0], DONORS[1]]), np.zeros(CELLS, bool), 0.06)


def test_reads_rescue_an_unstained_cell_but_no_debris(reads):
    tags = tagged(30)
    likelihoods = joined(fit_link(tags, reads.evidence(WEIGHTS, EVEN), WEIGHTS), Trust())
    found = with_prior(
        with_reads(tags, likelihoods), CellPrior(np.ones(CELLS), np.arange(CELLS) < 15)
    ).contents
    assert (found[-1, :15] > found[:-2, :15].sum(axis=0)).all()
    assert np.median(found[DONORS[0, 15:30], np.arange(15, 30)]) > 0.95


def test_hidden_doublets_are_counted_once():
    tags = tagged(30)

    def purity(evidence):
        found = with_reads(tags, reads=joined(fit_link(tags, evidence, WEIGHTS), Trust()))
        return probability_right(found, [0, 1, 2], DONORS[0])[30:].mean()

    assert purity(Reads(*draw_reads(DONORS, depth=200, ambient=0.01), ROWS, 3).evidence(WEIGHTS, EVEN)) > 0.98
    singlets = np.log(WEIGHTS + 1e-9)
    assert purity(read_evidence(singlets, 0 * singlets)) == pytest.approx(0.94, abs=0.025)


def test_the_ambient_rna_is_found_within_cells_and_in_debris(reads):
    votes = reads.votes(WEIGHTS)
    assert ambient_in_cells(votes) == pytest.approx([0.8, 0.2, 0], abs=0.15)
    assert with_debris(EVEN, votes, 0.3 * votes[1] + 0.7 * votes[2], 1000) == pytest.approx(
        [0, 0.3, 0.7], abs=0.03
    )


def showing(calls):
    """Tags that leave no doubt of these calls."""
    contents = np.eye(calls.max() + 3)[calls].T
    return Posterior(contents, np.array([calls, calls]), np.zeros(CELLS, bool))


@pytest.mark.parametrize(
    "shown",
    [np.full(CELLS, NEGATIVE), DONORS[0], DONORS[0] // 2, np.arange(CELLS) % 6],
    ids=["no tags", "a tag each", "two donors under a tag", "two tags each"],
)
def test_the_groups_are_the_people_whatever_the_tags_show(reads, shown):
    groups = find_donors(reads, showing(shown))
    assert sorted(DONORS[0, group > 0].mean() for group in groups) == pytest.approx([0, 1, 2], abs=0.03)


def people_among(reads, groups, tagged):
    """Whether each group is kept, if those that are `tagged` each show a label."""
    shown = np.vstack([groups[tagged], np.zeros((2, CELLS))])
    kept = real_people(reads, Posterior(shown, DONORS, np.zeros(CELLS, bool)), groups)
    return [(kept == group).all(axis=1).any() for group in groups]


def test_a_tumour_is_its_patient_but_a_strain_is_not_its_hybrid():
    person = people(1)[0]
    genomes = [person, tumour(person, 0.3), tumour(person, 1)]
    reads = Reads(*draw_reads(DONORS, genomes, ambient=0.01), ROWS, 3)
    assert people_among(reads, WEIGHTS, [True] * 3) == [True, False, True]


@pytest.mark.parametrize("tagged", [False, True])
def test_a_mix_of_the_others_is_nobody_but_a_dominant_donor_is(reads, tagged):
    mix, few = np.arange(CELLS) < 150, np.arange(CELLS) >= 540
    groups = np.array([WEIGHTS[0] * ~mix, *(WEIGHTS[1:] * few), mix])
    assert people_among(reads, groups, [tagged, True, True, tagged]) == [True, True, True, False]


def test_a_group_without_sure_cells_explains_nobody(reads):
    groups = np.array([*WEIGHTS, np.full(CELLS, 0.1)])
    assert people_among(reads, groups, [True] * 4)[:3] == [True] * 3


def test_only_a_donor_with_a_second_hill_of_shallow_droplets_has_an_excess():
    donors = np.arange(1600) % 4
    typical = np.select([donors == 1, (donors == 2) & (np.arange(1600) < 400)], [20, 10], 100)
    depths = np.random.default_rng(0).lognormal(np.log(typical), 0.6)
    assert has_excess_of_shallow(donors == np.arange(4)[:, None], depths).tolist() == [0, 0, 1, 0]


def test_a_donor_with_two_samples_has_no_owner_however_unequal_they_are():
    stained = np.array([[900.0, 0], [20, 0], [0, 300]])
    design = Design(stained, np.array([40.0, 10]), stained > 0, stained > 0, np.zeros(2, bool))
    owners = sole_owners([Label(sample, (tag,)) for tag, sample in enumerate("ABC")], design, stained)
    assert owners == pytest.approx(np.array([[0, 0], [0, 0], [0, 1]]), abs=1e-6)
    pooled = sole_owners([Label(sample, (tag,)) for tag, sample in enumerate("AAC")], design, stained)
    assert pooled.sum(axis=0) == pytest.approx([1, 1])


def test_untagged_droplets_that_look_like_doublets_need_unstained_cells_to_be_made_of():
    contents = np.eye(4)[:, np.repeat([0, 1, 3], 100)]  # two labels, and 100 droplets that show none
    tags = Posterior(contents, np.tile([[0], [1]], 300), np.zeros(300, bool))
    singlets = np.where(contents[:2] > 0, 0.0, -20)
    partners = np.tile(np.where(contents[3] > 0, 0.0, -20), (2, 1))
    reads = read_evidence(singlets, partners, np.where(contents[3] > 0, -2.0, -20))
    assert fit_link(tags, reads, contents[:2]).link.rates[-1, TWO_DONORS] < 0.05
