import numpy as np
import pytest

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.workers import Workers
from scdemultiplex.models import decision
from scdemultiplex.models.decision import chance_of, decide, keep_to_cutoffs
from scdemultiplex.models.posterior import CellPrior, Posterior, posterior


def chances(*contents, **more):
    return Posterior(np.array([contents]).T, np.array([[0], [1]]), np.array([False]), **more)


def prior(unstained=1.0, no_cell=0.0):
    return CellPrior(np.array([unstained]), np.array([no_cell]))


def decided(found, samples=(0, 1)):
    return decide(found, samples, Workers())


@pytest.mark.parametrize(
    ("contents", "call"),
    [
        ((0.6, 0.0, 0.4, 0.0), 0),
        ((0.4, 0.0, 0.6, 0.0), DOUBLET),
        ((0.6, 0.3, 0.1, 0.0), DOUBLET),  # two plain tags, and either may be the cell's
        ((0.35, 0.05, 0.0, 0.6), 0),  # one faint tag
        ((0.15, 0.05, 0.0, 0.8), NEGATIVE),
    ],
)
def test_a_call_weighs_the_risks_and_keeps_its_own_probability(contents, call):
    calls = decided(chances(*contents))
    assert calls.best[0, 0] == call
    assert calls.probabilities[:, 0] == pytest.approx([contents[call], max(np.delete(contents, call))])


def test_the_labels_of_one_sample_are_no_rivals():
    found = chances(0.3, 0.5, 0.2, 0.0)
    assert decided(found, [0, 0]).best[0, 0] == 1
    assert chance_of(found, [0, 0], np.array([0])) == pytest.approx(0.8)


def test_hidden_doublets_lower_the_purity_once_and_cap_no_probability():
    found = posterior(chances(1.0, 0.0, 0.0, 0.0, hidden=0.1), prior())
    assert decided(found).probabilities[0] == pytest.approx(1)
    assert chance_of(found, [0, 1], np.array([0])) == pytest.approx(0.9)
    assert decided(chances(0.53, 0.0, 0.47, 0.0, hidden=0.1)).best[0, 0] == DOUBLET


def test_a_prior_multiplies_the_odds_of_no_stain_and_favours_no_sample():
    found = posterior(chances(0.6, 0.2, 0.1, 0.1), prior(unstained=11))
    assert found.contents[:, 0] == pytest.approx([0.3, 0.1, 0.05, 0.55])


def test_debris_is_not_listed_whatever_its_tags_or_the_cutoffs():
    found = posterior(chances(1.0, 0.0, 0.0, 0.0), prior(no_cell=0.6))
    calls = keep_to_cutoffs(decided(found), found, [0, 1], [(0,), (1,)], np.array([[99], [0]]), {0: 5})
    assert (calls.best[0, 0], calls.debris[0]) == (NEGATIVE, True)


def test_blocks_and_threads_change_no_call(monkeypatch):
    rng = np.random.default_rng(0)
    tags = Posterior(rng.dirichlet([0.3] * 5, 100).T, rng.integers(3, size=(2, 100)), rng.random(100) < 0.1)
    found = posterior(tags, CellPrior(rng.lognormal(size=100), rng.random(100) ** 4))
    whole = decided(found, [0, 1, 0])
    monkeypatch.setattr(decision, "BLOCK_CELLS", 7)
    np.testing.assert_equal(vars(decide(found, [0, 1, 0], Workers(2))), vars(whole))
