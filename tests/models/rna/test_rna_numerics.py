import numpy as np
import pytest
from scipy import optimize, stats

from scdemultiplex.core.pool import NEGATIVE
from scdemultiplex.core.rna import GeneCounts
from scdemultiplex.models.rna.groups import fit_profiles
from scdemultiplex.models.rna.sex import fit_sexes
from scdemultiplex.models.rna.staining import fit_unstained

CELLS = 4000
LISTS = np.arange(CELLS) % 4
EVERYONE = np.ones(CELLS, bool)


def test_the_likelihoods_are_weighted_poisson_ratios():
    rng = np.random.default_rng(0)
    molecules = rng.integers(200, 900, 40)
    counts = rng.negative_binomial(2, 0.4, (40, 7))
    profiles = fit_profiles(counts.astype(np.float32), molecules, np.arange(40) % 3)
    slow = [
        [
            profiles.weights
            @ (stats.poisson.logpmf(row, rates * depth) - stats.poisson.logpmf(row, profiles.ambient * depth))
            for rates in profiles.rates
        ]
        for row, depth in zip(counts, molecules, strict=True)
    ]
    assert profiles.weights.max() < 1
    np.testing.assert_allclose(profiles.log_likelihoods(profiles.rates, counts, molecules), slow, atol=1e-4)


def tag_posterior(signal, well_share):
    """Of a model in which the signal is 0 without a stain and 4 with one. Gives the contents and calls."""
    unstained, stained = well_share * stats.norm.pdf(signal), (1 - well_share) * stats.norm.pdf(signal, 4)
    negative = unstained / (unstained + stained)
    contents = np.vstack([np.eye(4)[LISTS].T * (1 - negative), np.zeros(CELLS), negative])
    return contents, np.where(negative > 0.75, NEGATIVE, LISTS)


def test_a_stratums_share_is_its_most_likely_one():
    rng = np.random.default_rng(0)
    strata = rng.integers(2, size=CELLS)
    signal = rng.normal(4 * (rng.random(CELLS) > np.take([0.05, 0.8], strata)))
    shares, factors = fit_unstained(strata, *tag_posterior(signal, 0.425))
    unstained, stained = stats.norm.pdf(signal), stats.norm.pdf(signal, 4)
    for stratum in (0, 1):
        best = optimize.minimize_scalar(
            lambda share, own=strata == stratum: (
                -np.log(share * unstained + (1 - share) * stained)[own].sum()
            ),
            bounds=(0, 1),
        )
        assert shares[strata == stratum] == pytest.approx(best.x, abs=0.005)
    assert (factors[strata == 0] == 1).all()
    assert factors[strata == 1] == pytest.approx((0.8 / 0.2) / (0.425 / 0.575), rel=0.15)


def test_a_dim_stratum_whose_cells_the_tags_list_gets_no_factor():
    strata = (np.arange(CELLS) < 400).astype(int)
    signal = np.where(strata, np.random.default_rng(0).normal(1.3, 0.3, CELLS), 4)
    shares, factors = fit_unstained(strata, *tag_posterior(signal, 0.05))
    assert shares[0] > 0.8
    assert (factors == 1).all()


def test_a_stratum_with_no_stained_cell_at_all_gets_a_bounded_factor():
    strata = (np.arange(CELLS) < 1000).astype(int)
    shares, factors = fit_unstained(strata, *tag_posterior(np.where(strata, 0, 4), 0.25))
    assert shares[0] > 0.95
    assert factors.max() == pytest.approx((0.9 / 0.1) / (0.25 / 0.75), rel=0.15)


def test_a_dim_sample_among_unstained_droplets_gets_no_factor():
    index = np.arange(CELLS)
    strata, dim = (index < 1200).astype(int), (index < 800) & (LISTS == 0)
    _, factors = fit_unstained(strata, *tag_posterior(np.select([dim, strata == 1], [1.7, 0], 4), 0.28))
    assert (factors[dim] == 1).all()
    assert (factors[(strata == 1) & ~dim] > 10).all()


def sexes(y, xist, rates=(8e-4, 8e-4), ambient=0.04, depths=3000):
    """`y` and `xist` are each cell's level of the two `rates`. `ambient` is a share of a typical cell."""
    rng = np.random.default_rng(0)
    molecules = (depths * rng.lognormal(0, 0.5, CELLS)).astype(int) + 1
    from_ambient = ambient * np.median(molecules)
    counts = [
        rng.poisson(rate * (own * molecules * rng.lognormal(0, 0.4, CELLS) + from_ambient * own.mean()))
        for own, rate in zip((y, xist), rates, strict=True)
    ]
    fit = fit_sexes(GeneCounts(None, molecules, None, None, *counts, ~EVERYONE, None, (), None), LISTS, 4)
    others, at_least = zip(*map(fit.other_sex, range(4)), strict=True)
    return "".join(fit.sex(index)[0] for index in range(4)), others, [each or 0 for each in at_least]


@pytest.mark.parametrize("rate", [1e-4, 1e-3])
@pytest.mark.parametrize("ambient", [0.01, 0.25])
def test_ambient_rna_is_no_cell_of_the_other_sex(rate, ambient):
    found, _, at_least = sexes(LISTS > 0, LISTS == 0, (rate, rate), ambient)
    assert found == "fmmm"
    assert max(at_least) < 0.03


def test_nor_is_it_in_a_list_of_small_cells_or_a_well_with_more_of_it():
    male = LISTS % 2 == 1
    for options in (
        {"depths": np.where(LISTS == 0, 600, 3000), "ambient": 0.1},
        {"ambient": np.where(LISTS >= 2, 0.25, 0.01)},
    ):
        found, _, at_least = sexes(male, ~male, (2e-4, 2e-4), **options)
        assert found == "fmfm"
        assert max(at_least) < 0.03


@pytest.mark.parametrize("depths", [600, 10_000])
@pytest.mark.parametrize("expected", ["fmmm", "mmmm", "ummm"])
def test_mens_trace_of_xist_is_no_woman_even_in_one_who_lost_y(expected, depths):
    sex = np.array(list(expected))[LISTS]
    xist = np.where(sex == "f", 1, np.take([0.2, 0.14, 0.2, 0.25], LISTS))
    found, _, at_least = sexes(sex == "m", xist, (8e-4, 2.5e-4), depths=depths)
    assert found == expected
    assert max(at_least) < 0.03


@pytest.mark.parametrize("depths", [600, 10_000])
@pytest.mark.parametrize("rates", [(1e-4, 1e-3), (8e-4, 2e-4)])
@pytest.mark.parametrize("expected", ["ffff", "mmmm", "fmuu"])
def test_pools_of_one_sex_and_lists_that_lost_both_genes(expected, rates, depths):
    sex = np.array(list(expected))[LISTS]
    found, _, at_least = sexes((sex == "m") + 0.005, sex == "f", rates, 0.1, depths)
    assert found == expected
    assert max(at_least) < 0.03


@pytest.mark.parametrize("rates", [(1.2e-3, 2.9e-4), (5e-4, 1.5e-4), (5e-4, 3e-4)])
def test_a_pool_of_men_with_much_xist_is_no_pool_of_women_with_much_background(rates):
    assert sexes(EVERYONE, EVERYONE, rates, depths=2500)[0] == "mmmm"


def test_lists_of_one_sex_may_differ_twofold_in_its_genes():
    levels = np.take([1.4, 1.4, 0.7, 0.7], LISTS)
    assert sexes(levels * (LISTS % 2), levels * (1 - LISTS % 2))[0] == "fmfm"


def test_reads_that_map_wrongly_give_no_sex():
    assert sexes(EVERYONE, EVERYONE, (4e-6, 4e-6))[0] == "uuuu"


def test_cells_with_both_sexes_genes_are_not_female_and_no_mixture():
    found, _, at_least = sexes(LISTS < 2, LISTS != 1)
    assert found in ("umff", "mmff")
    assert max(at_least) < 0.03


@pytest.mark.parametrize("mixed_lists", [1, 4])
def test_an_even_mixture_is_of_no_one_sex(mixed_lists):
    male = np.where(mixed_lists > LISTS, np.arange(CELLS) % 8 < 4, LISTS == 1)
    found, others, _ = sexes(male, ~male)
    assert (found[0], others[0]) == ("u", pytest.approx(0.5, abs=0.06))
