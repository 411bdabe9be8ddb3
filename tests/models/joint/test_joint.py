"""The joint model's fast numerics, against sums over every state and against scipy."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import bin_of, top_two
from scdemultiplex.models.joint.background import (
    first_background,
    fit_background,
    spill_into,
    tabulate_cross_talk,
)
from scdemultiplex.models.joint.em import SETTLED, FittedCells, Trainer, choose_cells, strata
from scdemultiplex.models.joint.grids import CountGrid, count_unit
from scdemultiplex.models.joint.initialise import guesses
from scdemultiplex.models.joint.likelihood import AnyLabels, CellBlock, SingleTags


def begun(labels, tags, spill=0.0, signal=3):
    """The start of a fit to weak tags, whose posteriors are spread over many states. Tag 0 spills into 1."""
    rng = np.random.default_rng(0)
    carries = np.array([[tag in label for label in labels] for tag in range(tags)])
    first, second = rng.integers(len(labels), size=(2, 800))
    present = carries[:, first] | (carries[:, second] & (rng.random(800) < 0.2))
    present &= rng.random(800) < 0.7
    ratios = np.zeros((tags, tags))
    ratios[0, 1:2] = spill
    amounts = present * rng.lognormal(signal, 0.6, present.shape)
    counts = rng.poisson(rng.lognormal(0, 0.3, 800) * (5 + amounts + ratios.T @ amounts))
    talk = tabulate_cross_talk(counts, ratios, np.full(tags, 5.0))
    trainer = Trainer(
        FittedCells(np.arange(800), counts, np.ones(800)), CountGrid(counts.max()), talk, Workers()
    )
    return trainer, trainer.begin(labels, next(guesses(counts, labels, None)))


def slow_posterior(model, channels, bins):
    """From a list of every state: the likelihood, and the chance of each content and tag."""
    labels, prior, emission = model.contents.labels, model.prior, model.emission
    pairs = [(a, b) for a, b in combinations(range(len(labels)), 2) if model.contents.rests[a, b] >= 0]
    states = [(index, set(label), prior.table[index]) for index, label in enumerate(labels)]
    states += [((a, b), {*labels[a], *labels[b]}, prior.table[-2] * prior.pairs[a, b]) for a, b in pairs]
    states.append((-1, set(), prior.table[-1]))
    assert sum(state[2].sum() for state in states) + prior.clump == pytest.approx(1)

    def by_size(tables):
        return np.prod(
            [table[channels[tag], :, bins[tag]] for tag, table in enumerate(tables)], axis=0, dtype=float
        )

    contents, presence = np.zeros((len(labels) + 2, bins.shape[1])), np.zeros(bins.shape)
    for row, held, chances in states:
        likelihood = (
            by_size([emission.present if tag in held else emission.absent for tag in range(len(bins))])
            @ chances
        )
        contents[-2 if row in pairs else row] += likelihood
        presence[list(held)] += likelihood
    total = contents.sum(axis=0) + prior.clump * by_size([emission.clumped] * len(bins)).mean(axis=1)
    return np.log(total), contents / total, presence / total


DESIGNS = [
    ([(0,), (1,), (2,), (3,)], 4, 0),
    ([(0,), (1,), (2,)], 3, 0.5),
    ([(0,), (2,)], 3, 0),
    ([(0,)], 1, 0),
    ([(0, 1), (0, 2), (2, 3), (4,)], 5, 0),
]


@pytest.mark.parametrize("design", DESIGNS)
def test_the_posterior_is_the_sum_over_every_state(design):
    trainer, fit = begun(*design)
    model, counts = trainer.improve(fit, 3).model, trainer.cells.counts[:, :60]
    block = CellBlock(counts, trainer.grid, trainer.talk)
    found, bins = AnyLabels(model).posterior(block), bin_of(counts, trainer.grid.edges)
    likelihoods, contents, presence = slow_posterior(model, trainer.talk.channels(counts), bins)
    assert found.sizes.log_likelihoods == pytest.approx(likelihoods, abs=1e-4)
    assert found.contents.sum(axis=2) == pytest.approx(contents, abs=1e-4)
    assert found.present.sum(axis=2) == pytest.approx(presence, abs=1e-4)


@pytest.mark.parametrize("design", DESIGNS[:-1])
@pytest.mark.parametrize("signal", [3, 9])
def test_the_sums_for_single_tags_equal_those_for_any_labels(design, signal):
    trainer, fit = begun(*design, signal=signal)
    model, (block,) = trainer.improve(fit, 3).model, trainer.blocks
    weights = np.random.default_rng(0).uniform(0.5, 2, 800).astype(np.float32)
    quick, slow = (weigher(model).tally(block, weights) for weigher in (SingleTags, AnyLabels))
    for name in ("histograms", "contents"):
        assert getattr(quick, name) == pytest.approx(getattr(slow, name), rel=3e-3, abs=0.02)
    assert quick.sizes.log_likelihoods.sum() == pytest.approx(slow.sizes.log_likelihoods.sum(), rel=1e-3)
    (quick, quick_ranks, _), (slow, slow_ranks, _) = (
        each(model).by_cell(block) for each in (SingleTags, AnyLabels)
    )
    assert quick == pytest.approx(slow, abs=1e-3)
    assert (np.sort(top_two(quick_ranks), axis=0) == np.sort(top_two(slow_ranks), axis=0)).mean() >= 0.99


@pytest.mark.parametrize("design", DESIGNS)
def test_no_round_lowers_the_likelihood_by_as_much_as_ends_a_fit(design):
    trainer, fit = begun(*design)
    reached = [fit.expected.log_likelihood]
    for _ in range(12):
        fit = trainer.improve(fit, 1)
        reached.append(fit.expected.log_likelihood)
    assert (np.diff(reached)[:2] > 0).all()
    assert np.diff(reached).min() > -SETTLED


def test_a_round_that_lowers_the_likelihood_is_not_taken_for_convergence():
    trainer, fit = begun(*DESIGNS[0])
    fit = trainer.improve(fit)
    flattered = replace(fit, expected=replace(fit.expected, log_likelihood=fit.expected.log_likelihood + 1))
    after = trainer.improve(flattered, 1)
    assert fit.converged
    assert not after.converged
    assert after.expected.log_likelihood < flattered.expected.log_likelihood


def test_each_emission_is_a_distribution():
    emission = begun(*DESIGNS[1])[1].model.emission
    assert emission.absent.sum(axis=2) == pytest.approx(1, abs=1e-3)
    assert emission.clumped.sum(axis=2) == pytest.approx(1, abs=1e-3)
    assert emission.present.sum(axis=2) == pytest.approx(1, abs=0.01)


def test_a_present_tag_is_its_background_plus_a_drawn_amount():
    trainer, fit = begun(*DESIGNS[0])
    emission, rng, size = trainer.improve(fit, 3).model.emission, np.random.default_rng(0), 9
    signal, background, log_size = emission.signal, emission.background, emission.sizes[size]
    kinds = rng.choice(3, 100_000, p=signal.shares[0])
    amounts = rng.lognormal(
        signal.centres[0, kinds] + signal.slopes[0] * log_size, signal.deviations[0, kinds]
    )
    ambient = background.typical[0] * np.exp(background.slopes[0] * log_size)
    drawn = rng.poisson(amounts + rng.gamma(background.shapes[0], ambient / background.shapes[0], len(kinds)))
    below = np.cumsum(np.histogram(drawn, trainer.grid.edges - 0.5)[0]) / len(drawn)
    assert np.cumsum(emission.present[0, size]) == pytest.approx(below, abs=0.02)


@pytest.mark.parametrize(("mean", "shape"), [(0.1, 0.5), (6, 10), (300, 3), (5000, 100)])
def test_binned_counts_are_scipys_negative_binomial(mean, shape):
    grid = CountGrid(20_000)
    expected = np.diff(stats.nbinom.cdf(grid.edges - 1, shape, shape / (shape + mean)))
    found = grid.negative_binomial(np.array([[mean]]), np.array([shape]))[0, 0]
    assert found == pytest.approx(expected, abs=0.04 * expected.max())


def test_the_background_fit_finds_its_level_slope_and_shape():
    grid, sizes, shapes = CountGrid(2000), np.linspace(-1, 1, 9), np.array([4.0, 40.0, 12.0])
    means = np.array([[3.0], [80.0], [0.5]]) * np.exp(np.array([[0.6], [1.3], [1]]) * sizes)
    chances = (shapes[:, None] / (shapes[:, None] + means))[..., None]
    cells = 1e4 * np.diff(stats.nbinom.cdf(grid.edges - 1, shapes[:, None, None], chances))
    talk = tabulate_cross_talk(np.zeros((3, 1), dtype=int), np.zeros((3, 3)), np.ones(3))
    fit = replace(
        first_background(cells, grid.counts, sizes, talk), slopes=np.full(3, 0.8), most_shapes=np.full(3, 300)
    )
    for _ in range(8):
        fit = fit_background(fit, cells, grid.counts, sizes, talk)
    assert fit.means(sizes, talk) == pytest.approx(means, rel=0.01)
    assert fit.shapes == pytest.approx(shapes, rel=0.11)  # shapes move in steps of a fifth


def test_spill_does_not_spill_again():
    ratios = np.array([[0, 0.5, 0], [0, 0, 0.2], [0, 0, 0]])
    cells = np.array([[1000, 500, 0], [0, 1000, 200]]).T
    assert (
        pytest.approx(np.array([[0, 500, 0], [0, 0, 200]]), abs=0.01)
        == spill_into(cells, ratios, np.zeros(3)).T
    )


def test_the_fitted_cells_stand_for_the_well_and_hold_every_rare_cell():
    counts = np.random.default_rng(0).poisson(3, (3, 50_000))
    counts[0, :20_000] += 100
    counts[2, -7:] += 100
    cells = choose_cells(counts, strata(counts), 1000)
    assert len(cells.rows) < 1100
    assert set(range(49_993, 50_000)) <= set(cells.rows)
    assert cells.counts @ cells.weights == pytest.approx(counts.sum(axis=1), rel=0.05)


@pytest.mark.parametrize(
    ("background", "reads", "empty", "units"),
    [
        (2, 1, 0, (1, 1)),
        (0, 1, 0, (1, 1)),
        (50, 1, 0.45, (1, 1)),
        (2, 10, 0, (12, 30)),
        (2, 40, 0.3, (50, 120)),
    ],
)
def test_the_unit_is_one_for_molecules_and_about_the_noise_of_reads(background, reads, empty, units):
    rng = np.random.default_rng(0)
    stained = np.arange(3)[:, None] == rng.integers(3, size=4000)
    molecules = rng.poisson((background + 300 * stained) * np.where(rng.random(4000) < empty, 0.02, 1))
    counts = molecules + rng.negative_binomial(molecules + 1e-9, 1 / reads)
    assert units[0] <= count_unit(counts) <= units[1]
