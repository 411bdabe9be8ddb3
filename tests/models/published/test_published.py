"""The published stages' fast numerics, against scipy, scikit-learn and obvious loops."""

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.mixture import GaussianMixture

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import LOOKUP_LIMIT, bin_edges, bin_of, otsu_split, tally
from scdemultiplex.models.published.betabinomial import Stop, fit_dirichlet, reassign, refine, takes_singlets
from scdemultiplex.models.published.cutoff import classify, fit_cutoff, fit_cutoffs, fit_mixture, positives
from scdemultiplex.models.published.tails import betabinomial_cdf, box_cells, fitting_cells, rejection_level
from scdemultiplex.simulation import simulate_counts


@pytest.mark.parametrize(("alpha", "beta"), [(20, 3), (0.7, 0.4), (300, 150), (5e4, 2e3), (2, 40)])
def test_the_tail_is_scipys(alpha, beta):
    rng = np.random.default_rng(0)
    totals = np.exp(rng.uniform(0, 8, 200)).astype(int)
    hits = np.concatenate([stats.betabinom.rvs(totals[:100], alpha, beta, random_state=1), totals[100:] // 2])
    expected = [
        stats.betabinom.pmf(np.arange(x + 1), n, alpha, beta).sum() for x, n in zip(hits, totals, strict=True)
    ]
    assert betabinomial_cdf(hits, totals - hits, alpha, beta) == pytest.approx(expected, rel=1e-3, abs=1e-9)


def test_the_tail_holds_where_its_first_term_is_too_small_for_a_float():
    hits, misses = np.array([250, 256]), np.array([256, 100_000])
    expected = stats.binom.cdf(hits, hits + misses, 0.5)
    assert betabinomial_cdf(hits, misses, 5e5, 5e5) == pytest.approx(expected, rel=1e-3)


def test_the_tail_of_huge_counts_is_the_beta_distributions():
    hits = np.array([6_000_000, 8_000_000, 9_500_000])
    expected = stats.beta.cdf(hits / 1e7, 20, 4)
    assert betabinomial_cdf(hits, 10_000_000 - hits, 20, 4) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_benjamini_hochberg_is_scipys(seed):
    rng = np.random.default_rng(seed)
    p_values, cells = rng.random(300) ** 6, rng.integers(1, 5, 300)
    level = rejection_level(p_values, cells, 0, cells.sum(), 0.01)
    every = np.repeat(p_values, cells)
    assert np.array_equal(every <= level, stats.false_discovery_control(every) <= 0.01)


def slow_fits(hits, totals, alpha, beta, fdr):
    cdf = np.array(
        [
            stats.betabinom.pmf(np.arange(x + 1), n, alpha, beta).sum()
            for x, n in zip(hits, totals, strict=True)
        ]
    )
    return stats.false_discovery_control(np.minimum(cdf, 1 - cdf).clip(0)) > fdr


@pytest.mark.parametrize("fdr", [0.001, 0.05])
def test_boxes_give_the_same_fits_as_a_test_of_every_cell(fdr):
    counts = simulate_counts(1000, 4, quality="poor")[0].to_numpy().T
    hits, totals = counts[0], counts.sum(axis=0)
    fits = fitting_cells(hits, totals, box_cells(hits, totals), 12.0, 8.0, fdr)
    assert 0 < len(fits) < len(hits)
    assert np.array_equal(fits, np.flatnonzero(slow_fits(hits, totals, 12.0, 8.0, fdr)))


@pytest.mark.parametrize("alpha", [[30, 2, 1, 3], [0.5, 0.2], [400, 50, 60]])
def test_the_dirichlet_fit_is_the_likelihoods_maximum(alpha):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(rng.integers(50, 3000, 300), rng.dirichlet(alpha, 300))
    best = optimize.minimize(
        lambda logs: -stats.dirichlet_multinomial.logpmf(counts, np.exp(logs), counts.sum(axis=1)).sum(),
        np.log(alpha),
        method="Nelder-Mead",
        options={"xatol": 1e-5},
    )
    assert fit_dirichlet(counts.T) == pytest.approx(np.exp(best.x), rel=1e-3)


def test_the_mixture_is_scikit_learns():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(1, 0.3, 3000), rng.normal(2.5, 0.6, 800)]).round(2)
    distinct, cells = np.unique(values, return_counts=True)
    fit = fit_mixture(distinct, cells, np.full(len(cells), 0.01), 1.8)
    theirs = GaussianMixture(2, tol=1e-10, max_iter=2000, means_init=[[1], [2.5]], random_state=0)
    theirs.fit(values[:, None])
    assert fit.means == pytest.approx(theirs.means_.ravel(), abs=1e-3)
    assert fit.deviations**2 == pytest.approx(theirs.covariances_.ravel(), abs=1e-3)
    assert theirs.predict_proba([[fit.crossing(0.95)]])[0, 1] == pytest.approx(0.95, abs=1e-3)


def test_a_component_does_not_collapse_onto_one_count():
    rng = np.random.default_rng(0)
    counts = np.concatenate([rng.poisson(0.4, 5000), rng.poisson(rng.lognormal(4, 0.5, 600))])
    assert 2 < fit_cutoff(counts, 8, None).count < 15


def test_cells_are_classified_by_their_positive_tags():
    positive = np.array([[0, 1, 1, 0, 0, 1], [0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1]], dtype=bool)
    assert classify(positive, [(0,), (1, 2)]).tolist() == [NEGATIVE, 0, DOUBLET, NEGATIVE, 1, DOUBLET]


def test_only_a_cell_that_fits_exactly_one_tag_changes():
    fits = [np.array([0, 1, 3]), np.array([1])]
    calls, free = np.array([DOUBLET, DOUBLET, 1, 1]), np.array([1, 1, 1, 0], dtype=bool)
    assert reassign(calls, fits, free).tolist() == [0, DOUBLET, 1, 1]


@pytest.mark.parametrize(
    ("before", "stops"),
    [([1, 1, 1, 2, 2, 2], True), ([1, 1, 1, 1, 2, 2], False), ([1, 1, 1, -1, -1, -1], False)],
)
def test_the_stop_rule_needs_three_singlets_from_each_of_two_tags(before, stops):
    assert takes_singlets(np.array(before), np.zeros(6, dtype=int)) == stops


def test_a_round_of_refinement_is_the_obvious_loop():
    counts = np.ascontiguousarray(simulate_counts(500, 3, quality="poor")[0].to_numpy().T)
    labels, totals = [(0,), (1,), (2,)], counts.sum(axis=0)
    start = classify(positives(counts, fit_cutoffs(counts, labels, {})), labels)
    fits = []
    for tag, hits in enumerate(counts):
        precision = fit_dirichlet(counts[:, start == tag]).sum()
        share = hits[start == tag].sum() / totals[start == tag].sum()
        fits.append(slow_fits(hits, totals, precision * share, precision * (1 - share), 0.001))
    expected = np.where(np.sum(fits, axis=0) == 1, np.argmax(fits, axis=0), start)
    done = refine(
        counts,
        labels,
        start,
        fdr=0.001,
        max_rounds=1,
        keep_singlets=False,
        workers=Workers(),
        advance=lambda _: None,
    )
    assert (expected != start).any()
    assert np.array_equal(done.calls, expected)
    assert done.stop == Stop.MAX_ITERATIONS


def test_tallies_and_bins_hold_for_small_and_huge_counts():
    counts = np.array([0, 0, 3, 41, LOOKUP_LIMIT - 1, LOOKUP_LIMIT, 10**9, 10**9])
    assert np.array_equal(tally(counts), np.unique(counts, return_counts=True))
    edges = bin_edges(10**9, 1.1)
    bins = bin_of(counts, edges)
    assert ((edges[bins] <= counts) & (counts < edges[bins + 1])).all()


def test_otsus_split_leaves_the_least_variance():
    values = np.sort(np.random.default_rng(0).gamma(2, size=50))
    within = [values[:n].var() * n + values[n:].var() * (50 - n) for n in range(1, 50)]
    assert otsu_split(values, np.ones(50, dtype=int)) == values[np.argmin(within)]
