import numpy as np
import pytest
from scipy import optimize, stats

from scdemultiplex.core.rna import GeneCounts
from scdemultiplex.models.rna.groups import RnaGroups
from scdemultiplex.models.rna.profiles import fit_profiles
from scdemultiplex.models.rna.sex import find_sexes
from scdemultiplex.models.rna.unstained import fit_shares, judge_groups

CELLS = 4000
LISTS = np.arange(CELLS) % 4
ONE_WELL = np.ones(CELLS, int)


def test_the_likelihoods_are_weighted_poisson_ratios():
    rng = np.random.default_rng(0)
    molecules = rng.integers(200, 900, 40)
    counts = rng.negative_binomial(2, 0.4, (40, 7))
    profiles = fit_profiles(counts.astype(np.float32), molecules, np.arange(40) % 3)
    slow = [
        [
            profiles.weights
            @ (stats.poisson.logpmf(row, rates * depth) - stats.poisson.logpmf(row, profiles.pool * depth))
            for rates in profiles.rates
        ]
        for row, depth in zip(counts, molecules, strict=True)
    ]
    assert profiles.weights.max() < 1
    np.testing.assert_allclose(profiles.likelihoods(profiles.rates, counts, molecules), slow, atol=1e-4)


def test_a_groups_share_is_its_most_likely_one():
    rng = np.random.default_rng(0)
    groups = LISTS % 2
    signal = rng.normal(3 * (rng.random(CELLS) > np.take([0.05, 0.8], groups)))
    unstained, stained = stats.norm.pdf(signal), stats.norm.pdf(signal, 3)
    shares = fit_shares(np.eye(2)[groups], 0.4 * unstained / (0.4 * unstained + 0.6 * stained), 0.4)
    for group in (0, 1):
        best = optimize.minimize_scalar(
            lambda share, own=groups == group: -np.log(share * unstained + (1 - share) * stained)[own].sum(),
            bounds=(0, 1),
        )
        assert shares[group] == pytest.approx(best.x, abs=0.005)


@pytest.mark.parametrize(("share", "is_debris"), [(0.4, False), (0.7, True)])
def test_shallow_cells_of_a_known_type_are_debris_only_if_most_lack_a_tag(share, is_debris):
    clusters = np.arange(300) % 3
    rates = np.array([[0.1, 0.01], [0.01, 0.1], [0.1, 0.01]])[clusters]
    molecules = np.take([3000, 3000, 300], clusters)
    counts = np.random.default_rng(0).poisson(rates * molecules[:, None]).astype(np.float32)
    profiles = fit_profiles(counts, molecules, clusters)
    genes = GeneCounts(np.ones(300, bool), molecules, None, None, None, None, None, counts, (), None)
    groups = RnaGroups(profiles, genes, profiles.likelihoods(profiles.rates, counts, molecules), 1000)
    staining = judge_groups(groups, np.array([0.02, 0.02, share]), np.zeros(300))
    assert staining.debris.tolist() == [False, False, is_debris]
    assert not staining.unstained.any()


def sexes(y, xist, rate=8e-4, ambient=0.04, wells=ONE_WELL, depths=3000):
    """`y` and `xist` mark the cells that express each. `ambient` is a share of 3,000 molecules."""
    rng = np.random.default_rng(0)
    molecules = (depths * rng.lognormal(0, 0.5, CELLS)).astype(int) + 1
    counts = [
        rng.poisson(rate * (own * molecules * rng.lognormal(0, 0.4, CELLS) + ambient * 3000 * own.mean()))
        for own in (y, xist)
    ]
    return find_sexes(
        GeneCounts(None, molecules, None, None, *counts, None, None, (), None), LISTS, wells, [None] * 4
    )


@pytest.mark.parametrize("rate", [1e-4, 1e-3])
@pytest.mark.parametrize("ambient", [0.01, 0.25])
def test_ambient_rna_is_no_cell_of_the_other_sex(rate, ambient):
    male = LISTS > 0
    found = sexes(male, ~male, rate, ambient)
    assert [each.sex for each in found] == ["female", "male", "male", "male"]
    assert max(each.other_at_least for each in found) < 0.03


def test_nor_is_it_in_a_list_of_small_cells_or_a_well_with_more_of_it():
    male, second = LISTS % 2 == 1, LISTS >= 2
    for options in (
        {"depths": np.where(LISTS == 0, 600, 3000), "ambient": 0.1},
        {"wells": 1 + second, "ambient": np.where(second, 0.25, 0.01)},
    ):
        assert max(each.other_at_least for each in sexes(male, ~male, 2e-4, **options)) < 0.03


def test_reads_that_map_wrongly_give_no_sex():
    everyone = np.ones(CELLS, bool)
    assert {each.sex for each in sexes(everyone, everyone, rate=4e-6)} == {"unknown"}


def test_cells_with_both_sexes_genes_are_of_no_known_sex():
    found = sexes(LISTS < 2, LISTS != 1)
    assert [(each.sex, each.other is None) for each in found[:2]] == [("unknown", True), ("male", False)]


def test_an_even_mixture_is_of_no_one_sex():
    male = np.where(LISTS == 0, np.arange(CELLS) % 8 == 0, LISTS == 1)
    found = sexes(male, ~male)[0]
    assert (found.sex, found.other) == ("unknown", pytest.approx(0.5, abs=0.06))
