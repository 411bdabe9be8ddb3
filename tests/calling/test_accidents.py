"""Pools that met with an accident in the lab get right lists, an honest purity and a finding."""

import numpy as np
import pytest
from calling.pools import DOUBLET, NEGATIVE, as_table, call, numbers, pool, statuses

from scdemultiplex.core.findings import headline

POOR = {"background": 30, "signal": 150, "scatter": 0.7}


def with_spill(counts, source, target, ratio):
    excess = (counts[source] - counts[source].quantile(0.4)).clip(0)
    return counts.assign(**{target: counts[target] + np.random.default_rng(0).poisson(ratio * excess)})


def fit_of(result):
    return result.summary["wells"][0]["joint"]


def codes(result):
    return {finding["code"]: finding["tags"] for finding in result.summary["findings"]}


def overstatement(result, truth):
    calls = numbers(result)
    return max(
        sample["purity"] - (truth[calls == tag] == tag).mean()
        for tag, sample in enumerate(result.summary["samples"])
        if sample["cells"] >= 50
    )


@pytest.mark.parametrize(
    "paths",
    [
        {(0, 1): 0.25},
        {(0, 1): 1.0},
        {(0, 1): 0.5, (2, 3): 0.7},
        {(0, 1): 0.5, (2, 1): 0.3},
        {(0, 1): 0.3, (0, 2): 0.6},
    ],
)
def test_cross_talk_is_learned_and_called_through(paths):
    counts, truth = pool()
    for (source, target), ratio in paths.items():
        counts = with_spill(counts, f"HTO_{source}", f"HTO_{target}", ratio)
    result = call(counts)
    assert (numbers(result) == truth).mean() >= 0.98
    learned = {
        (int(talk["tag"][-1]), int(talk["carries"][-1])): talk["ratio"]
        for talk in fit_of(result)["cross_talk"]
    }
    assert learned == pytest.approx(paths, rel=0.15)
    assert "cross_talk" in codes(result)


@pytest.mark.parametrize(
    "paths",
    [
        {(0, 1): 0.9, (1, 2): 0.7},
        {(0, 1): 1.0, (1, 2): 0.4, (2, 3): 1.0, (3, 4): 0.3},
        {(0, 1): 0.5, (1, 2): 0.6, (2, 0): 0.3},
    ],
)
def test_chains_and_rings_of_cross_talk_are_called_through(paths):
    clean, truth = pool()
    counts = clean.copy()
    for (source, target), ratio in paths.items():
        counts[f"HTO_{target}"] = with_spill(clean, f"HTO_{source}", f"HTO_{target}", ratio)[f"HTO_{target}"]
    result = call(counts)
    assert (numbers(result) == truth).mean() >= 0.97
    assert {(int(t["tag"][-1]), int(t["carries"][-1])) for t in fit_of(result)["cross_talk"]} == set(paths)
    assert fit_of(result)["paired_tags"] == fit_of(result)["misfits"] == []


def test_a_faint_tags_plain_doublets_are_doublets():
    counts, truth = pool(tags=4, cells=3000, background=30, shape=100, signal=1000, sizes=0.1, doublets=0.2)
    counts["HTO_3"] = pool(tags=4, cells=3000, background=30, shape=100, signal=100, sizes=0.1, doublets=0.2)[
        0
    ]["HTO_3"]
    assert (numbers(call(counts)) == DOUBLET)[truth == DOUBLET].mean() >= 0.9


def test_two_tags_on_a_high_and_narrow_background_keep_their_dim_cells():
    counts, truth = pool(
        tags=2, cells=3000, background=70, shape=80, sizes=0.1, signal=70, scatter=0.9, unstained=0
    )
    assert (numbers(call(counts)) == NEGATIVE)[truth >= 0].mean() < 0.015


@pytest.mark.parametrize("seed", range(2))
def test_two_tags_are_called_among_much_small_debris(seed):
    counts, truth = pool(
        seed, tags=2, background=55, shape=50, sizes=0.15, signal=200, scatter=0.7, unstained=0
    )
    rng = np.random.default_rng(seed)
    empty = rng.random(2000) < 0.45
    counts[empty] = rng.poisson(1.2 * rng.lognormal(0, 0.6, (empty.sum(), 1)), (empty.sum(), 2))
    assert (numbers(call(counts)) == np.where(empty, NEGATIVE, truth)).mean() >= 0.95


def test_two_tags_may_spill_into_each_other():
    clean, truth = pool()
    counts = with_spill(clean, "HTO_0", "HTO_1", 0.4)
    counts["HTO_0"] = with_spill(clean, "HTO_1", "HTO_0", 0.3)["HTO_0"]
    assert (numbers(call(counts)) == truth).mean() >= 0.98


def test_a_clean_pool_has_no_cross_talk_and_keeps_its_best_start():
    fit = fit_of(call(pool(**POOR)[0]))
    assert fit["cross_talk"] == fit["paired_tags"] == []
    assert len(fit["starts"]) > 1
    assert fit["objective"] >= max(fit["starts"])


def paired(follows):
    """Sample 0 carries the otherwise unused HTO_5 too."""
    counts, truth = pool(shares=[1] * 5, doublets=0)
    rng, own = np.random.default_rng(1), truth == 0
    means = counts["HTO_0"][own] ** 1.3 / 5 if follows else rng.lognormal(5.5, 0.6, own.sum())
    counts.loc[own, "HTO_5"] += rng.poisson(means)
    return counts, truth


@pytest.mark.parametrize("follows", [True, False])
def test_a_sample_with_two_undeclared_tags_has_one_list(follows):
    counts, truth = paired(follows)
    result = call(counts)
    (tags,) = fit_of(result)["paired_tags"]
    assert sorted(tags) == sorted(codes(result)["paired_tags"]) == ["HTO_0", "HTO_5"]
    assert (numbers(result) == np.where(truth == 0, int(tags[0][-1]), truth)).mean() >= 0.99


@pytest.mark.parametrize("tag", ["HTO_0", "HTO_5"])
def test_that_list_is_the_declared_samples(tag):
    counts, truth = paired(follows=False)
    calls = call(counts, samples={"named": tag}).calls["assignment"]
    assert ((calls == "named") == (truth == 0)).mean() >= 0.99


@pytest.mark.parametrize(("tags", "share"), [(6, 0.85), (6, 0.98), (4, 0.95), (2, 0.97)])
def test_a_sample_that_fills_the_pool_keeps_its_cells(tags, share):
    shares = [share, *[(1 - share) / (tags - 1)] * (tags - 1)]
    counts, truth = pool(cells=3000, tags=tags, shares=shares, shape=3, dim=0.3, signal=1000)
    assert (numbers(call(counts)) == truth)[truth >= 0].mean() >= 0.97


def test_two_overloaded_samples_keep_their_doublets():
    counts, truth = pool(
        tags=2, cells=3000, doublets=0.5, background=30, signal=300, scatter=0.6, unstained=0
    )
    result = call(counts)
    assert (numbers(result) == truth)[truth == DOUBLET].mean() >= 0.9
    assert overstatement(result, truth) < 0.03


def test_the_cells_of_a_missing_tag_do_not_fill_a_weak_tags_list():
    counts, truth = pool(cells=4000, background=15, doublets=0.15, unstained=0)
    weak = pool(cells=4000, background=15, signal=50, doublets=0.15, unstained=0)[0]
    counts = counts.assign(HTO_1=weak["HTO_1"]).drop(columns="HTO_5")
    result = call(counts)
    assert (numbers(result) == NEGATIVE)[truth == 5].mean() >= 0.9
    assert overstatement(result, truth) < 0.06


@pytest.mark.parametrize("cells", [1, 2, 4])
def test_a_few_plainly_stained_cells_are_a_sample_and_an_unused_tag_is_none(cells):
    counts, truth = pool(shares=[1] * 4, unstained=0.01)
    rare = np.flatnonzero(truth == NEGATIVE)[:cells]
    counts.iloc[rare, 4] += np.random.default_rng(0).poisson(np.linspace(400, 600, cells))
    result = call(counts)
    assert list(np.flatnonzero(numbers(result) == 4)) == list(rare)
    assert statuses(result)[5] == "absent"


def test_a_faint_tag_does_not_make_doublets_of_a_bright_tags_cells():
    counts, truth = pool(tags=4, cells=3000, background=15, signal=3000, doublets=0, shares=[1, 1, 1])
    rng, faint = np.random.default_rng(0), np.arange(3000) % 2 == 0
    counts.loc[faint, ["HTO_0", "HTO_1", "HTO_2"]] = pool(1, tags=3, cells=1500, background=15, unstained=1)[
        0
    ].to_numpy()
    counts["HTO_3"] += rng.poisson(45 * (faint | (rng.random(3000) < 0.25)))
    assert (numbers(call(counts)) == truth)[~faint & (truth >= 0)].mean() >= 0.9


def test_purity_stays_honest_under_a_chosen_cutoff():
    counts, truth = pool(cells=4000, doublets=0.25, **POOR)
    free, raised = call(counts), call(counts, cutoffs={"HTO_0": 3.0})
    assert overstatement(raised, truth) < 0.03
    assert statuses(raised) == statuses(free)
    for before, after in zip(free.summary["samples"][1:], raised.summary["samples"][1:], strict=True):
        assert after["purity"] < before["purity"]


def test_a_pool_whose_samples_all_have_two_undeclared_tags_has_a_list_for_each():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=900)
    signal = (np.arange(6) // 2 == truth[:, None]) * rng.lognormal(5.5, 0.5, (900, 6))
    result = call(as_table(rng.poisson(8 + signal)))
    assert len(fit_of(result)["paired_tags"]) == 3
    assert (numbers(result) // 2 == truth).mean() >= 0.99


def as_reads(counts, reads):
    """Each molecule gives a geometric number of reads, with that mean."""
    return counts + np.random.default_rng(0).negative_binomial(counts + 1e-9, 1 / reads)


def test_a_table_of_reads_is_called_as_well_as_its_molecules():
    counts, truth = pool(cells=3000, background=1.5, signal=20, scatter=0.6)
    molecules, reads = call(counts), call(as_reads(counts, 30))
    assert (numbers(reads) == truth).mean() >= (numbers(molecules) == truth).mean() - 0.07
    assert overstatement(reads, truth) < 0.04
    assert "absent" not in statuses(reads)
    assert fit_of(reads)["misfits"] == []
    # The report's histograms are in the counts that were given.
    curve = reads.curves[0]
    assert curve.observed.sum() == 3000
    assert abs(np.cumsum(curve.background + curve.signal - curve.observed)).max() < 150


def test_large_cells_plain_doublets_are_doublets():
    counts, truth = pool(cells=3000, tags=8, background=15, shape=3, signal=1000, sizes=0.2, scatter=0.7)
    large = (counts["HTO_0"] > 200).to_numpy()
    counts[large] = np.random.default_rng(0).poisson(16 * counts[large])
    assert (numbers(call(counts)) == DOUBLET)[large & (truth == DOUBLET)].mean() > 0.9


def test_the_doublets_that_large_cells_hide_lower_their_lists_purity():
    singlets, samples = pool(cells=3000, background=15, signal=200, doublets=0, unstained=0)
    rng = np.random.default_rng(0)
    singlets[samples == 0] = rng.poisson(30 * singlets[samples == 0])
    second, is_double = rng.permutation(3000), rng.random(3000) < 0.15
    counts = singlets + is_double[:, None] * singlets.to_numpy()[second]
    truth = np.where(is_double & (samples != samples[second]), DOUBLET, samples)
    result = call(counts)
    right = (truth[numbers(result) == 0] == 0).mean()
    assert right < 0.88
    assert result.summary["samples"][0]["purity"] == pytest.approx(right, abs=0.05)
    assert result.summary["samples"][1]["purity"] > 0.97
    assert [each["samples"] for each in result.summary["findings"] if each["code"] == "large_cells"] == [
        ["HTO_0"]
    ]


def test_a_mostly_unstained_pool_keeps_its_weak_tags_and_states_an_honest_purity():
    counts, truth = pool(
        cells=3000, tags=4, shape=30, sizes=0.3, signal=40, scatter=0.8, unstained=0.75, doublets=0.03
    )
    rng = np.random.default_rng(0)
    counts += rng.poisson((rng.random(counts.shape) < 0.03) * rng.lognormal(2.5, 1, counts.shape))  # debris
    result = call(counts)
    assert "absent" not in statuses(result)
    assert (numbers(result) == truth)[truth >= 0].mean() > 0.8
    assert overstatement(result, truth) < 0


@pytest.mark.parametrize(("cells", "removed"), [(300, False), (1000, True), (3000, True)])
def test_a_pool_whose_doublets_were_removed_states_no_purity(cells, removed):
    """In the smallest pool, chance may leave no doublet."""
    summary = call(pool(cells=cells, doublets=0)[0]).summary
    assert [each["code"] for each in summary["findings"]] == (["few_doublets"] if removed else [])
    assert ("removed beforehand" in headline(summary)) == removed
    assert (summary["doublet_rate"]["with_same_sample"] is None) == removed
    for sample in summary["samples"]:
        assert (sample["purity"] is None) == (sample["same_sample_doublets"] is None) == removed
        assert (sample["verdict"] == "warn") == removed
