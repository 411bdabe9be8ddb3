from dataclasses import replace

import numpy as np
import pytest

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.workers import Workers
from scdemultiplex.models import decision
from scdemultiplex.models.decision import bind_to_cutoffs, decide, probability_of_doublet, probability_right
from scdemultiplex.models.posterior import CellPrior, Posterior, with_prior

CELLS = 4000


def droplet(*contents, **more):
    return Posterior(np.array([contents]).T, np.array([[0], [1]]), np.array([False]), **more)


def prior(unstained=1.0, debris=False):
    return CellPrior(np.array([unstained]), np.array([debris]))


def random_posterior(seed, labels):
    """Droplets of every degree of doubt, half of which have reads."""
    rng = np.random.default_rng(seed)
    contents, has_reads = rng.dirichlet([0.3] * (labels + 2), CELLS).T, rng.random(CELLS) < 0.5
    moved = contents * rng.beta(0.3, 0.3, contents.shape) * has_reads
    moved[DOUBLET:] = 0
    return Posterior(
        contents,
        rng.integers(labels, size=(2, CELLS)),
        np.zeros(CELLS, bool),
        hidden=rng.random(CELLS) * 0.1,
        has_reads=has_reads,
        unplaced=rng.beta(0.3, 0.3, CELLS) * has_reads,
        moved=moved,
        tag_negative=np.where(has_reads, rng.random(CELLS), contents[NEGATIVE]),
    )


def random_prior(seed):
    rng = np.random.default_rng(seed)
    return CellPrior(1 + rng.lognormal(0, 3, CELLS), rng.random(CELLS) < 0.3)


def call_by_the_manual(cell, samples):
    """docs/method.md, "The decision", word for word and one droplet at a time."""
    *singlets, two_labels, negative = cell.contents
    shown = 1 - cell.hidden
    of_sample = {s: [label for label in range(len(samples)) if samples[label] == s] for s in set(samples)}
    candidate = max(of_sample.values(), key=lambda labels: sum(singlets[label] for label in labels))
    others = [label for label in range(len(samples)) if label not in candidate]

    own = shown * sum(singlets[label] for label in candidate)
    rescued = shown * sum(cell.moved[label] for label in candidate)
    doublet = two_labels + cell.hidden * sum(singlets)
    rivals = shown * sum(singlets[label] - cell.moved[label] for label in others)
    empty = negative if cell.debris else negative * (1 - cell.unplaced) if cell.has_reads else 0
    faint = negative - empty + shown * sum(cell.moved[label] for label in others)
    risk = doublet + 4 * (1 - cell.tag_negative) ** 4 * rivals

    if own > risk + empty and 3 * (own - rescued) + rescued / 2.5 > faint + empty:
        return max(candidate, key=singlets.__getitem__)
    return DOUBLET if own <= risk and doublet > negative + sum(cell.moved) else NEGATIVE


@pytest.mark.parametrize("samples", [[0, 1], [0, 1, 2, 3], [0, 1, 0, 2]])
def test_the_decision_is_the_manuals(samples):
    posterior = with_prior(
        random_posterior(0, len(samples)), replace(random_prior(1), unstained=np.ones(CELLS))
    )
    expected = [call_by_the_manual(posterior.of_cells(cell), samples) for cell in range(CELLS)]
    assert decide(posterior, samples).calls.tolist() == expected
    assert len(set(expected)) == len(samples) + 2


@pytest.mark.parametrize("seed", range(5))
def test_a_droplet_that_grows_likelier_to_be_unstained_never_enters_a_list(seed):
    posterior, samples = random_posterior(seed, 4), [0, 1, 2, 3]
    before = decide(posterior, samples).calls
    after = decide(with_prior(posterior, random_prior(seed + 10)), samples).calls
    assert (after == before)[after >= 0].all()
    assert ((before >= 0) & (after == NEGATIVE)).any()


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
    decided = decide(droplet(*contents), [0, 1])
    assert decided.calls[0] == call
    assert decided.probabilities[:, 0] == pytest.approx([contents[call], max(np.delete(contents, call))])


def test_the_labels_of_one_sample_are_no_rivals():
    posterior = droplet(0.3, 0.5, 0.2, 0.0)
    assert decide(posterior, [0, 0]).calls[0] == 1
    assert probability_right(posterior, [0, 0], np.array([0])) == pytest.approx(0.8)


def test_hidden_doublets_lower_the_purity_once_and_cap_no_probability():
    posterior = droplet(1.0, 0.0, 0.0, 0.0, hidden=0.1)
    assert decide(posterior, [0, 1]).probabilities[0] == pytest.approx(1)
    assert probability_right(posterior, [0, 1], np.array([0])) == pytest.approx(0.9)
    assert decide(droplet(0.53, 0.0, 0.47, 0.0, hidden=0.1), [0, 1]).calls[0] == DOUBLET


def test_a_doublet_shows_two_labels_or_hides_an_unstained_cell_or_has_one_label_twice():
    posterior = droplet(0.5, 0.0, 0.3, 0.2, hidden=0.1)
    expected = 0.3 + 0.5 * 0.1 + 0.5 * 0.9 * 0.04
    assert probability_of_doublet(posterior, np.array([0.04, 0.5])) == pytest.approx(expected)


def test_a_prior_only_raises_the_odds_of_no_stain_and_favours_no_sample():
    tags = droplet(0.6, 0.2, 0.1, 0.1)
    assert with_prior(tags, prior(unstained=11)).contents[:, 0] == pytest.approx([0.3, 0.1, 0.05, 0.55])
    assert with_prior(tags, prior(unstained=0.1)).contents == pytest.approx(tags.contents)


@pytest.mark.parametrize(("own", "call"), [(0.999, 0), (0.6, NEGATIVE)])
def test_debris_leaves_a_list_only_if_its_tag_is_faint(own, call):
    posterior = with_prior(droplet(own, 0.0, 0.0, 1 - own), prior(unstained=2, debris=True))
    assert decide(posterior, [0, 1]).calls[0] == call


def test_the_rna_has_no_say_above_a_chosen_cutoff():
    tags = droplet(0.6, 0.0, 0.0, 0.4)
    cutoffs = bind_to_cutoffs(decide(tags, [0, 1]), [(0,), (1,)], np.array([[9], [0]]), {0: 5})
    assert decide(with_prior(tags, prior(unstained=99, debris=True)), [0, 1], cutoffs).calls[0] == 0


def test_blocks_and_threads_change_no_call(monkeypatch):
    posterior = with_prior(random_posterior(0, 3), random_prior(1))
    whole = decide(posterior, [0, 1, 0])
    monkeypatch.setattr(decision, "BLOCK_CELLS", 700)
    np.testing.assert_equal(vars(decide(posterior, [0, 1, 0], workers=Workers(2))), vars(whole))


@pytest.mark.parametrize(("debris", "negative"), [(False, 0.1), (True, 0.55)])
def test_a_types_lack_of_stain_takes_no_cell_that_its_reads_have_placed(debris, negative):
    with_reads = droplet(0.9, 0.0, 0.0, 0.1, has_reads=True)
    contents = with_prior(with_reads, prior(unstained=11, debris=debris)).contents
    assert contents[NEGATIVE, 0] == pytest.approx(negative)
