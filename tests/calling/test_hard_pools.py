import json

import numpy as np
import pytest
from calling.pools import AGGREGATE, DOUBLET, NEGATIVE, call, numbers, pool, statuses

from scdemultiplex import InputError

METHODS = ["cutoff", "betabinomial", "joint"]
SHARED = {"background": 80, "signal": 160, "sizes": 0.6, "shape": 100, "scatter": 0.3, "unstained": 0}
KINDS = {
    "plain": {},
    "shared background": SHARED,
    "shared background and three tags": SHARED | {"tags": 3},
    "a population with ten times the counts": {"large": 0.05},
    "a dim cell type": {"dim": 0.2, "background": 2},
    "no background": {"background": 0},
    "no background and two tags": {"background": 0, "tags": 2},
    "a tenth of the depth": {"depth": 0.1},
    "a tenth of the cells": {"cells": 200},
    "aggregates": {"aggregates": 0.01},
    "one sample is nine tenths": {"shares": [90, 2, 2, 2, 2, 2]},
    "one of two samples is nine tenths": {"shares": [9, 1], "tags": 2},
    "two tags": {"tags": 2},
    "two tags of unequal scale": {"tags": 2, "depth": np.array([1, 100])},
    "two of many tags": {"shares": [1, 1], "tags": 12},
    "overloaded": {"doublets": 0.5},
    "mostly unstained": {"unstained": 0.8, "cells": 4000},
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_singlets_and_doublets_are_found(kind, seed):
    counts, truth = pool(seed, **KINDS[kind])
    result = call(counts)
    calls = numbers(result)
    assert min((calls[truth == tag] == tag).mean() for tag in set(truth[truth >= 0])) >= 0.95
    assert (calls[truth == DOUBLET] == DOUBLET).mean() >= 0.85
    assert (calls == truth)[calls >= 0].mean() >= 0.98
    assert result.calls["probability"].between(0, 1).all()
    assert result.summary["wells"][0]["joint"]["converged"]
    json.dumps(result.summary, allow_nan=False)


def test_two_tags_on_a_shared_background_are_told_apart():
    counts, truth = pool(tags=2, **SHARED)
    result = call(counts)
    assert (numbers(result) == truth)[truth >= 0].mean() >= 0.98
    assert statuses(result) == ["weak", "weak"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "kind",
    [
        {"background": 16, "signal": 130, "shape": 3, "sizes": 0.2, "doublets": 0.25, "unstained": 0.3},
        {"background": 90, "signal": 1300, "shape": 3, "sizes": 0.7, "doublets": 0.25, "unstained": 0.1},
        {"background": 1, "signal": 15, "shape": 50, "sizes": 0.2, "doublets": 0.25, "unstained": 0.1},
        {"background": 50, "signal": 750, "shape": 10, "sizes": 0.4, "doublets": 0.03, "unstained": 0.1},
    ],
)
def test_two_tags_keep_doublets_and_unstained_cells_apart(kind, seed):
    counts, truth = pool(seed, cells=3000, tags=2, scatter=0.3, **kind)
    calls = numbers(call(counts))
    assert (calls == truth)[truth >= 0].mean() >= 0.96
    assert (calls == truth)[truth == DOUBLET].mean() >= 0.75
    assert (calls == truth)[truth == NEGATIVE].mean() >= 0.45


def test_most_unstained_cells_do_not_pass_for_the_dim_cells_of_a_weak_tag():
    counts, truth = pool(cells=6000, background=2.5, signal=17, shape=3, sizes=0.2, unstained=0.3)
    assert (numbers(call(counts)) == truth)[truth == NEGATIVE].mean() > 0.5


@pytest.mark.parametrize(
    ("tags", "used", "kind"),
    [
        (48, 36, {"background": 30, "signal": 200, "shape": 3}),
        (24, 24, {"background": 3, "signal": 12}),
    ],
)
def test_a_large_panel_of_weak_tags_loses_none(tags, used, kind):
    counts, _ = pool(1, cells=5000, tags=tags, shares=[1] * used, sizes=0.5, unstained=0.05, **kind)
    assert [status != "absent" for status in statuses(call(counts))] == [tag < used for tag in range(tags)]


@pytest.mark.parametrize("seed", range(3))
def test_unused_tags_are_absent_among_many_doublets_and_unstained_cells(seed):
    kind = {"background": 30, "signal": 1200, "shape": 50, "sizes": 0.2, "doublets": 0.25, "unstained": 0.3}
    counts, _ = pool(seed, cells=3000, tags=10, shares=[1] * 5, **kind)
    assert statuses(call(counts)) == ["good"] * 5 + ["absent"] * 5


def test_96_tags():
    counts, truth = pool(tags=96, cells=3000)
    assert (numbers(call(counts)) == truth).mean() >= 0.99


def test_a_few_counts_a_cell_give_calls_and_a_warning():
    counts, truth = pool(depth=0.01)
    result = call(counts)
    assert (numbers(result) == truth)[truth >= 0].mean() >= 0.8
    assert any("weak" in warning for warning in result.summary["warnings"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("background", [0, 8])
def test_one_tag_splits_stained_from_unstained(method, background):
    counts, truth = pool(tags=1, unstained=0.4, background=background)
    assert (numbers(call(counts, method=method)) == truth).mean() >= 0.98


@pytest.mark.parametrize("unstained", [0.1, 0.95])
def test_one_tag_on_nearly_all_cells_or_nearly_none(unstained):
    counts, truth = pool(tags=1, unstained=unstained)
    assert (numbers(call(counts)) == truth).mean() >= 0.99


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_without_background_every_count_is_signal(method, seed):
    counts, truth = pool(seed, background=0)
    assert (numbers(call(counts, method=method)) == truth).mean() >= 0.99


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("unstained", [0.02, 0.3])
def test_unused_tags_get_no_cells_and_harm_no_others(method, unstained):
    counts, truth = pool(shares=[1, 1, 1, 1], unstained=unstained)
    counts["HTO_5"] = 0
    result = call(counts, method=method)
    assert statuses(result) == ["good"] * 4 + ["absent"] * 2
    assert (numbers(result) == truth).mean() >= 0.98
    assert any("HTO_4" in finding["tags"] for finding in result.summary["findings"])


@pytest.mark.parametrize("cells", [2000, 30_000])
def test_a_sample_of_ten_cells_is_kept(cells):
    counts, truth = pool(cells=cells, shares=[1, 1, 1, 1, 1, 55 / cells])
    assert 5 <= (truth == 5).sum() <= 16
    assert (numbers(call(counts)) == 5)[truth == 5].all()


def test_a_tag_that_sticks_to_another_sample_does_not_make_it_doublets():
    counts, truth = pool(tags=4, background=3)
    counts["HTO_1"] += np.random.default_rng(1).poisson(30 * (truth == 0))
    assert (numbers(call(counts)) == truth)[truth >= 0].mean() >= 0.95


def test_an_unused_tag_that_echoes_a_used_one_is_absent():
    counts, truth = pool(shares=[1, 1, 1], tags=4, background=0.2, signal=2000)
    counts["HTO_3"] += np.random.default_rng(1).poisson(counts["HTO_0"] / 100)
    result = call(counts)
    assert statuses(result)[3] == "absent"
    assert (numbers(result) == truth).mean() >= 0.99


def test_most_aggregates_stay_out_of_the_lists():
    counts, truth = pool(aggregates=0.02, cells=4000)
    assert (numbers(call(counts))[truth == AGGREGATE] < 0).mean() >= 0.95


@pytest.mark.parametrize("method", METHODS)
def test_a_few_huge_counts_change_few_other_calls(method):
    counts, _ = pool()
    huge = counts.copy()
    huge.iloc[:3] *= 50_000
    assert (numbers(call(huge, method=method)) == numbers(call(counts, method=method))).mean() >= 0.97


@pytest.mark.parametrize(
    "noise",
    [
        {"tags": 1},
        {"tags": 2},
        {},
        {"tags": 24},
        {"sizes": 1},
        {"shape": 2},
        {"background": 0.3},
        {"background": 0},
    ],
)
def test_a_pool_of_noise_is_refused(noise):
    with pytest.raises(InputError, match=r"no usable signal|no counts|zero"):
        call(pool(unstained=1, **noise)[0])


def test_a_cell_with_no_counts_is_negative():
    counts, _ = pool(background=0.01, signal=3, unstained=0)
    result = call(counts)
    empty = (counts.sum(axis=1) == 0).to_numpy()
    assert empty.any()
    assert (numbers(result)[empty] == NEGATIVE).all()
    assert np.array_equal(result.calls["reason"] == "no_counts", empty)


@pytest.mark.parametrize("seed", range(3))
def test_one_samples_own_cells_are_not_split_in_two(seed):
    counts, _ = pool(seed, cells=1500, tags=3, shares=[1], unstained=0, shape=30, scatter=0.3)
    with pytest.raises(InputError, match="already split"):
        call(counts)


def test_an_unused_tag_that_is_a_little_higher_in_unstained_cells_is_no_sample():
    counts, truth = pool(cells=8000, tags=5, shares=[1] * 4, unstained=0.3, background=30, shape=30)
    rng, higher = np.random.default_rng(1), np.where(truth == NEGATIVE, 1.07, 1)
    counts["HTO_4"] = rng.poisson(counts["HTO_4"] * higher * rng.lognormal(0, 0.4, 8000))
    assert statuses(call(counts))[4] == "absent"
