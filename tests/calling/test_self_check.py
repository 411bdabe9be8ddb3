"""Accidents that the model has no term for are noticed, and sound pools are not."""

import numpy as np
import pytest
from calling.pools import DOUBLET, NEGATIVE, call, numbers, pool

from scdemultiplex.core.workers import Workers
from scdemultiplex.models.joint import fit_joint


def misfits(result):
    return {(each["kind"], *each["tags"]) for each in result.summary["wells"][0]["joint"]["misfits"]}


def blamed(result):
    return {name for each in result.summary["wells"][0]["joint"]["misfits"] for name in each["samples"]}


def doubted(result):
    """The lists that have cells, but state no purity. None of them may pass."""
    samples = [each for each in result.summary["samples"] if each["cells"] and each["purity"] is None]
    assert all(each["verdict"] != "pass" for each in samples)
    return {each["name"] for each in samples}


def restained(strengths):
    """Sample 5 got these tags in place of its own."""
    counts, truth = pool(cells=3000, signal=1000, doublets=0.02, unstained=0)
    rng, cells = np.random.default_rng(1), truth == 5
    stain = counts["HTO_5"][cells]
    counts.loc[cells, "HTO_5"] = rng.choice(counts["HTO_5"][~cells], cells.sum())
    for tag, strength in strengths.items():
        counts.loc[cells, tag] += rng.poisson(strength * stain)
    return counts, truth


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"cells": 200},
        {"dim": 0.3},
        {"large": 0.1},
        {"doublets": 0.5},
        {"tags": 3},
        {"shares": [20, 5, 1, 1]},
    ],
)
def test_a_sound_pool_fits(kind):
    assert misfits(call(pool(**kind)[0])) == set()


def test_a_list_whose_cells_differ_in_another_tag():
    result = call(restained({"HTO_0": 1, "HTO_1": 0.05})[0])
    assert ("mixed_list", "HTO_0", "HTO_1") in misfits(result)
    assert doubted(result) == {"HTO_0"}  # HTO_1's own cells have twenty times as much of it


def test_a_list_with_two_levels_of_its_own_tag():
    result = call(restained({"HTO_0": 0.06})[0])
    assert misfits(result) == {("two_hills", "HTO_0")}
    assert doubted(result) == {"HTO_0"}


def test_two_tags_that_meet_too_often():
    counts, truth = pool(cells=3000)
    rng = np.random.default_rng(1)
    cells = (truth == 0) & (rng.random(3000) < 0.2)
    counts.loc[cells, "HTO_1"] = rng.choice(counts["HTO_1"][truth == 1], cells.sum())
    result = call(counts)
    assert {(kind, *sorted(tags)) for kind, *tags in misfits(result)} >= {("frequent_pair", "HTO_0", "HTO_1")}
    assert blamed(result) == {"HTO_0", "HTO_1"}
    assert doubted(result) == set()  # those cells are in no list


def test_a_tag_that_meets_all_the_others_too_often_is_alone_at_fault():
    counts, truth = pool(cells=3000)
    rng = np.random.default_rng(1)
    cells = (truth > 0) & (rng.random(3000) < 0.25)
    counts.loc[cells, "HTO_0"] = rng.choice(counts["HTO_0"][truth == 0], cells.sum())
    result = call(counts)
    assert "frequent_pair" in {kind for kind, *_ in misfits(result)}
    assert blamed(result) == doubted(result) == {"HTO_0"}


@pytest.mark.parametrize(("doublets", "frequent"), [(4, False), (10, True)])
def test_a_frequent_pair_must_be_beyond_chance(doublets, frequent):
    """Four doublets are a sixth of a small sample, and far over its due, but chance gives as many."""
    counts, truth = pool(cells=1500, shares=[30, 30, 30, 30, 3, 3], doublets=0.3)
    for tag in (4, 5):
        cells = np.flatnonzero(truth == NEGATIVE)[:doublets]
        counts.iloc[cells, tag] = np.resize(counts.iloc[truth == tag, tag], doublets)
    assert ("frequent_pair" in {kind for kind, *_ in misfits(call(counts))}) == frequent


def test_a_tag_that_sticks_to_every_sample_far_below_its_signal_costs_no_list_its_purity():
    counts, _ = pool(cells=3000, signal=2000)
    rng = np.random.default_rng(1)
    counts["HTO_0"] += rng.poisson((rng.random(3000) < 0.35) * rng.lognormal(3.5, 0.7, 3000))
    result = call(counts)
    assert doubted(result) == set()
    assert result.summary["verdict"] == "pass"


def test_a_misfit_is_proposed_to_the_search():
    counts, truth = restained({"HTO_0": 1, "HTO_5": 0.15})
    result = call(counts)
    assert (numbers(result) == truth).mean() >= 0.98
    assert misfits(result) == set()


def test_sticky_cells_echoes_of_a_faint_tag_are_no_doublets():
    rng, cells = np.random.default_rng(0), 4000
    counts, truth = pool(
        cells=cells,
        tags=8,
        shares=[1, 1, 1],
        background=20,
        shape=40,
        signal=1000,
        sizes=0,
        doublets=0.03,
        unstained=0.5,
    )
    sizes, faint = rng.lognormal(0, 0.35, cells), truth == -1
    means = counts.to_numpy() * sizes[:, None]
    means[:, 3] += faint * rng.lognormal(np.log(50), 0.7, cells)
    for tag in range(4):
        gathers = rng.random(cells) < 0.3 * sizes**2
        means[:, tag] += (
            gathers * sizes * np.exp(rng.uniform(np.log(15), np.log(90 if tag == 3 else 180), cells))
        )
    counts[:] = rng.poisson(means)
    result = call(counts)
    assert (numbers(result) == DOUBLET)[truth >= 0].mean() < 0.05
    assert doubted(result) == {"HTO_3"}
    assert ("stray_tag", "HTO_3") in misfits(result)


def test_chance_valleys_in_small_lists_are_no_misfits():
    for seed in range(4):
        assert misfits(call(pool(seed, cells=200, tags=8, signal=1000, scatter=1)[0])) == set()


def test_chance_scatter_in_small_lists_is_no_departure():
    for seed in range(8):
        counts = pool(seed, cells=300, tags=12, signal=1000, background=30)[0].to_numpy().T
        joint = fit_joint(
            counts,
            [(tag,) for tag in range(12)],
            declared=[False] * 12,
            known=None,
            workers=Workers(),
            advance=float,
        )
        assert joint.departures == []


def test_a_list_is_mixed_only_while_the_final_calls_keep_both_groups():
    counts, _ = restained({"HTO_0": 1, "HTO_1": 0.05})
    result = call(counts, cutoffs={"HTO_1": {"count": 15}})  # which makes doublets of the second group
    assert "HTO_0" not in doubted(result)
