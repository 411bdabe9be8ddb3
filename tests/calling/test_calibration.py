"""Probabilities hold on pools from models other than the fitted one. `pytest -rP` shows the errors."""

import numpy as np
import pytest
from calling.pools import DOUBLET, NEGATIVE, as_table, call, numbers, pool

CELLS, TAGS = 6000, 6


def droplets(rng):
    """Each droplet's number of stained cells of each sample, and its truth."""
    held = rng.multinomial(rng.choice(4, CELLS, p=[0.03, 0.83, 0.13, 0.01]), rng.dirichlet([20] * TAGS))
    samples = (held > 0).sum(axis=1)
    return held, np.where(samples == 1, held.argmax(axis=1), np.where(samples, DOUBLET, NEGATIVE))


def dirichlet_multinomial(rng, held):
    """The published method's view: a total, shared out by a Dirichlet."""
    shares = rng.gamma(2.0 + 16 * held)
    return rng.multinomial(
        rng.negative_binomial(6, 6 / 126, CELLS), shares / shares.sum(axis=1, keepdims=True)
    )


def bound_and_ambient(rng, held):
    """Gamma signal. Stray tags bind in proportion to it, and heavy-tailed ambient tags come on top."""
    signal = rng.gamma(3 * held, 40)
    ambient = 6 * np.exp(0.35 * rng.standard_t(5, held.shape))
    return rng.poisson(signal + 0.03 * signal.sum(axis=1, keepdims=True) + ambient)


def log_normal(rng, held):
    """Two Gaussians on the log scale, with no droplet size and no Poisson noise."""
    return np.exp(rng.normal(np.where(held, 4.6, 2.3), np.where(held, 0.6, 0.5))).round().astype(int)


@pytest.mark.parametrize("model", [dirichlet_multinomial, bound_and_ambient, log_normal])
def test_expected_calibration_error(model):
    rng = np.random.default_rng(0)
    held, truth = droplets(rng)
    result = call(as_table(model(rng, held)))
    right, stated = numbers(result) == truth, result.calls["probability"].to_numpy()
    error = abs(np.bincount(np.minimum(stated * 10, 9).astype(int), stated - right)).sum() / CELLS
    print(f"right {right.mean():.3f}, expected calibration error {error:.3f}")
    assert right.mean() < 0.99, "too easy a pool to show anything"
    assert error <= 0.03


def test_purity_and_the_doublet_rate_are_near_the_truth():
    counts, truth = pool(
        cells=6000, tags=4, background=15, signal=150, scatter=0.6, doublets=0.2, unstained=0
    )
    result = call(counts)
    calls = numbers(result)
    for tag, sample in enumerate(result.summary["samples"]):
        assert sample["purity"] == pytest.approx((truth[calls == tag] == tag).mean(), abs=0.03)
    assert result.summary["doublet_rate"]["with_same_sample"] == pytest.approx(0.2, abs=0.025)
