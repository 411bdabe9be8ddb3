"""The findings about tags, sizes, purity and classes."""

import re

import numpy as np
import pandas as pd
import pytest
from calling.pools import call, pool
from diagnosis.accidents import SHEET, flagged, intact, thinned, told

from scdemultiplex import demultiplex
from scdemultiplex.core.findings import headline
from scdemultiplex.simulation import simulate_counts


@pytest.mark.parametrize(
    ("ratio", "strength", "warned"),
    [(0.5, 0.05, False), (0.05, 0.25, True), (0.02, None, False), (0.3, None, True)],
)
def test_cross_talk_is_a_finding_when_more_than_slight(summary, judge, ratio, strength, warned):
    talk = {"tag": "HTO_1", "carries": "HTO_4", "ratio": ratio, "strength": strength}
    summary["wells"][0]["joint"]["cross_talk"] = [talk]
    assert told(judge()) == [("cross_talk", "warn", ["HTO_1", "HTO_4"])] * warned
    assert list(flagged(judge())) == ["A", "D"] * warned


@pytest.mark.parametrize(("declared", "severity"), [(False, "warn"), (True, "fail")])
@pytest.mark.parametrize("status", ["good", "weak"])
def test_two_tags_on_one_sample_are_one_finding(summary, judge, declared, severity, status):
    talk = {"tag": "HTO_1", "carries": "HTO_2", "ratio": 1.0, "strength": None}
    summary["wells"][0]["joint"].update(paired_tags=[["HTO_1", "HTO_2"]], cross_talk=[talk])
    summary["tags"][1]["wells"][0].update(positive_cells=0, model_cells=0, status=status)
    summary["samples"][0]["cells"] += summary["samples"][1]["cells"]
    summary["samples"][1].update(cells=0, purity=None, status=status)
    for sample in summary["samples"]:
        sample["declared"] = declared
    assert told(judge()) == [("paired_tags", severity, ["HTO_1", "HTO_2"])]


def test_a_tag_that_is_seldom_alone_is_named_once(summary, judge):
    summary["tags"][1]["wells"][0].update(positive_cells=10, model_cells=10, doublet_cells=300)
    summary["samples"][0]["cells"] += summary["samples"][1]["cells"] - 10
    summary["samples"][1]["cells"] = 10
    assert told(judge()) == [("seldom_alone", "warn", ["HTO_2"])]


def test_a_weak_stain_is_named(summary, judge):
    summary["tags"][1]["wells"][0]["status"] = "weak"
    assert told(judge()) == [("weak_stain", "warn", ["HTO_2"])]
    assert headline(judge()) == "Take care with B."


def test_all_tags_in_one_sample_are_a_finding_but_one_combination_is_not():
    pooled = demultiplex(intact(), samples={"pool": list(SHEET.values())}).summary
    assert told(pooled) == [("one_sample", "warn", list(SHEET.values()))]
    counts = simulate_counts(600, 2)[0]
    counts["HTO_2"] = np.random.default_rng(0).poisson(counts["HTO_1"])
    combined = demultiplex(counts, samples={"both": "HTO_1+HTO_2"}).summary
    assert "one_sample" not in [code for code, _, _ in told(combined)]


@pytest.mark.parametrize(
    ("expected", "far"),
    [
        ([12_000, 12_000, 1000, 12_000, 12_000, 12_000], []),
        ([500] * 6, ["C"]),
        ([500, 40, 500, 500, 500, 500], ["B", "C"]),
    ],
)
def test_a_sample_is_judged_by_its_expected_share_not_number(expected, far):
    sheet = pd.DataFrame({"sample": list(SHEET), "tags": list(SHEET.values()), "expected_cells": expected})
    summary = demultiplex(thinned("HTO_3", 12), samples=sheet).summary
    assert [(f["code"], f["samples"]) for f in summary["findings"]] == [("unexpected_share", far)] * bool(far)


@pytest.mark.parametrize(("purity", "verdicts"), [(0.9, {}), (0.8, {"B": "warn"}), (0.7, {"B": "fail"})])
def test_an_impure_list_warns_and_a_very_impure_one_fails(summary, judge, purity, verdicts):
    summary["samples"][1]["purity"] = purity
    assert flagged(judge()) == verdicts


def test_advice_states_its_cost_and_following_it_raises_no_new_alarm():
    counts = simulate_counts(3000, 6, quality="poor", doublet_rate=0.25)[0]
    counts[:] = np.random.default_rng(0).binomial(counts, 0.3).astype(np.int32)
    before = demultiplex(counts).summary
    advice = next(found["advice"] for found in before["findings"] if found["code"] == "low_purity")
    cost = re.search(r"--min-probability 0\.9 .* cost of ([\d,]+) ", advice)[1]
    after = demultiplex(counts, min_probability=0.9).summary
    assert f"{before['classes']['singlets'] - after['classes']['singlets']:,}" == cost
    known = {found["code"] for found in before["findings"]}
    (new,) = [found for found in after["findings"] if found["code"] not in known]
    assert new["code"] == "set_aside"
    assert f"{cost} singlets" in new["message"]


def test_a_pool_of_mostly_empty_droplets_fails():
    counts = intact()
    empty = pd.DataFrame(np.random.default_rng(0).poisson(1, (3000, 6)), columns=counts.columns)
    summary = demultiplex(pd.concat([counts, empty.rename(lambda row: f"cell{row}")])).summary
    assert {"few_singlets", "many_negatives"} <= {code for code, _, _ in told(summary)}
    assert headline(summary) == "Do not use these lists as they are."


@pytest.mark.parametrize(("scale", "doublets", "codes"), [(1, 0.35, ["many_doublets"]), (500, 0.08, [])])
def test_doublets_are_judged_by_the_size_of_the_pool(summary, judge, scale, doublets, codes):
    for sample in summary["samples"]:
        sample["cells"] *= scale
    singlets = scale * summary["classes"]["singlets"]
    summary["cells"] = round(singlets / (1 - doublets))
    summary["classes"] = {"singlets": singlets, "doublets": summary["cells"] - singlets, "negatives": 0}
    assert [code for code, _, _ in told(judge())] == codes


def test_a_fit_that_did_not_settle_casts_doubt_on_every_list(summary, judge):
    summary["wells"][0]["joint"]["converged"] = False
    assert told(judge()) == [("unsettled_fit", "warn", [])]
    assert headline(judge()) == "The hashing is doubtful: most samples need care."


def test_a_tag_that_is_only_carried_along_is_not_called_unused(summary, judge):
    talk = {"tag": "HTO_1", "carries": "HTO_2", "ratio": 0.5, "strength": None}
    summary["wells"][0]["joint"]["cross_talk"] = [talk]
    summary["tags"][1]["wells"][0].update(positive_cells=0, model_cells=0, doublet_cells=0, status="absent")
    summary["samples"][0]["cells"] += summary["samples"][1]["cells"]
    summary["samples"][1].update(cells=0, purity=None, status="absent", declared=False)
    assert told(judge()) == [("cross_talk", "warn", ["HTO_1", "HTO_2"])]


@pytest.mark.parametrize(
    ("levels", "cure"),
    [
        ({"background": 0.1, "signal": 3}, "sequencing the hashtag library"),
        ({"background": 60, "signal": 200}, "wash"),
    ],
)
def test_a_weak_stain_is_told_the_cure_that_helps(levels, cure):
    findings = call(pool(tags=4, scatter=0.25, sizes=0.2, **levels)[0]).summary["findings"]
    (weak,) = [found for found in findings if found["code"] == "weak_stain"]
    assert cure in weak["advice"]


def test_same_sample_doublets_are_as_many_as_were_loaded():
    """Of the doublets, 0.7 * 0.7 hold two cells of the first sample, and 0.3 * 0.3 two of the second."""
    counts = pool(cells=8000, tags=2, shares=[0.7, 0.3], doublets=0.2, unstained=0)[0]
    found = [sample["same_sample_doublets"] for sample in call(counts).summary["samples"]]
    assert found == pytest.approx([1600 * 0.49, 1600 * 0.09], rel=0.2)


def test_of_two_samples_one_unclear_tag_puts_both_lists_in_doubt(summary, judge):
    for sample, purity in zip(summary["samples"], [0.85, 0.95, *[None] * 9], strict=False):
        sample["purity"] = purity
    first, second = (sample["name"] for sample in summary["samples"][:2])
    assert [each["samples"] for each in judge()["findings"] if each["code"] == "low_purity"] == [
        [first],
        [second],
    ]
