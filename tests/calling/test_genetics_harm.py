"""Debris, relatives, grafts, tumours and miscalibrated tools: none makes a list worse or its purity false."""

import numpy as np
import pytest
from calling.genetics_pools import ONE_EACH, assert_honest, child, design, findings, people, tumour

SAID = ["P1", "P2", "P3", "P4"]
MOTHER, FATHER, *OTHERS = people(4)
FAMILY = [MOTHER, FATHER, child(MOTHER, FATHER, 1), child(MOTHER, FATHER, 2)]


def gain(pool, result):
    return pool.f_score(result) - pool.f_score(result, "tag_call")


def rescued(pool, result, truth):
    return ((result.calls["reason"] == "rescued") & (pool.truth == truth)).sum() / (pool.truth == truth).sum()


@pytest.mark.parametrize(
    "reads",
    [
        {},
        {"shed": [0.13, 0.6, 0.13, 0.13], "depth": 20},
        {"shed": [0.05, 0.85, 0.05, 0.05]},
        {"shed": [0, 1, 0, 0]},
        {"shed": [0.03, 0.9, 0.03, 0.03], "ambient": 0.02, "seed": 3},
        {"shed": [0.05, 0.8, 0.1, 0.05], "ambient": 0.002},
        {"shed": [0.8, 0.1, 0.05, 0.05], "ambient": 0.25},
        {"shed": [0.1, 0.1, 0.75, 0.05], "genomes": FAMILY},
        {"shed": [0.5, 0.5, 0, 0], "genomes": FAMILY},
        {"shed": [8, 1, 1, 1], "sizes": np.array([8, 1, 1, 1])},
    ],
    ids=[
        "even",
        "few reads",
        "mostly one",
        "all one",
        "nearly all one",
        "clean cells",
        "soupy cells",
        "child",
        "parents",
        "rich",
    ],
)
def test_debris_is_not_rescued(tmp_path, reads):
    pool = design(quality="fair", debris=0.2)
    result = pool.run(pool.alleles(tmp_path, **reads), SAID)
    assert rescued(pool, result, "Negative") < 0.06
    assert (result.calls["assignment"][pool.truth == "Negative"] == "Doublet").mean() < 0.1
    assert result.summary["genetics"]["ambient_droplets"] == pytest.approx(0.2 * len(pool.truth), rel=0.2)
    assert gain(pool, result) > -0.005
    assert_honest(pool, result)
    false_alarms = {"mixed_sample", "unnamed_donors", "donor_in_other_sample", "missing_tag"}
    assert not findings(result).keys() & false_alarms
    unsure = [sample for sample in result.summary["samples"] if sample["purity"] < 0.95]
    assert all(sample["name"] in findings(result)["debris"]["samples"] for sample in unsure)
    assert "ambient RNA" in findings(result)["many_negatives"]["message"]


def test_doublets_with_the_cells_of_failed_tags_leave_the_lists(tmp_path):
    pool = design(quality="fair", failed=(0, 2))
    calls = pool.run(pool.alleles(tmp_path), SAID).calls["assignment"]
    assert (pool.truth[calls.isin(["B", "D"])] == "Doublet").mean() < 0.03


def test_debris_is_not_rescued_into_a_donor_who_is_most_of_the_pool(tmp_path):
    pool = design(np.eye(2)[[0, 1, 0, 0]], "fair", debris=0.2)
    result = pool.run(
        pool.alleles(tmp_path, shed=[0.97, 0.03]),
        samples={"A": pool.counts.columns[[0, 2, 3]].tolist(), "B": "HTO_2"},
    )
    assert rescued(pool, result, "Negative") < 0.06


def test_debris_that_shows_a_tag_leaves_its_list(tmp_path):
    pool = design(quality="good", debris=0.2)
    tagged = (pool.truth == "A").to_numpy() & (np.arange(len(pool.truth)) % 8 == 0)
    pool.donors[:, tagged] = -1
    calls = pool.run(pool.alleles(tmp_path, 150, shed=[1, 7, 1, 1]), SAID).calls
    assert (calls["assignment"][tagged] == "Negative").mean() > 0.8


def test_debris_that_a_tool_gave_to_a_donor_is_not_rescued(tmp_path):
    pool = design(quality="good", debris=0.2)
    result = pool.run(pool.souporcell(tmp_path, 80, shed=[0.05, 0.9, 0.03, 0.02]))
    assert rescued(pool, result, "Negative") < 0.06


def test_a_failed_sample_is_not_recovered_from_its_own_debris(tmp_path):
    pool = design(quality="fair", debris=0.2, failed=[1])
    result = pool.run(pool.alleles(tmp_path, shed=[0.1, 0.7, 0.1, 0.1]), SAID)
    assert rescued(pool, result, "Negative") < 0.06
    assert "unnamed_donors" in findings(result)


@pytest.mark.parametrize("kept", [1, [1, 0.6, 0.6, 0.6]], ids=["even", "it is half of the pool"])
def test_the_cells_of_a_poorly_stained_sample_are_rescued(tmp_path, kept):
    pool = design(quality="fair", stained=[0.5, 1, 1, 1], kept=kept)
    result = pool.run(pool.alleles(tmp_path), SAID)
    assert (result.calls["assignment"][pool.truth == "A"] == "A").mean() > 0.95
    assert findings(result)["many_rescued"]["samples"] == [
        "A"
    ]  # they could be a twin's, whose tag is missing


@pytest.mark.parametrize(
    ("pool", "reads", "least"),
    [
        ({}, {"genomes": FAMILY}, 0.06),
        ({"kept": [1, 0.3, 0.1, 0.1]}, {}, 0.03),
        ({}, {"depth": 5}, 0.005),
        ({}, {"ambient": 0.25, "depth": 200}, 0.055),
    ],
    ids=["a family", "uneven donors", "five reads", "much ambient RNA"],
)
def test_hard_pools_still_gain(tmp_path, pool, reads, least):
    pool = design(**pool)
    result = pool.run(pool.alleles(tmp_path, **reads), SAID)
    assert gain(pool, result) > least
    assert result.calls["donor"].nunique() == len([*SAID, ""])


def test_a_sample_of_rich_cells_does_not_swallow_its_doublets(tmp_path):
    pool = design(quality="good")
    result = pool.run(pool.alleles(tmp_path, sizes=np.array([12, 1, 1, 1])))
    assert (result.calls["reason"][pool.truth == "Doublet"] == "one_donor").mean() < 0.05


@pytest.mark.parametrize("source", ["alleles", "tool_calls"])
def test_a_graft_is_a_warning_unless_it_is_declared(tmp_path, source):
    pool = design(np.array([ONE_EACH[0], ONE_EACH[1], [0.1, 0, 0.9, 0], ONE_EACH[3]]), "good")
    genetics = getattr(pool, source)(tmp_path)
    warning = findings(pool.run(genetics, SAID))["donor_in_other_sample"]
    assert (warning["severity"], warning["samples"]) == ("warn", ["C", "A"])
    declared = pool.run(genetics, ["P1", "P2", "P3|P1", "P4"])
    assert declared.summary["verdict"] == "pass"
    assert (declared.calls["assignment"][pool.truth == "C"] == "C").mean() > 0.97


def test_wrong_tags_of_every_sample_are_corrected_without_a_warning(tmp_path):
    pool = design(quality="good", wrong=0.2)
    result = pool.run(pool.alleles(tmp_path), SAID)
    assert pool.f_score(result) > 0.97
    assert "donor_in_other_sample" not in findings(result)


@pytest.mark.parametrize(("lost", "normal", "said"), [(0.35, 0.1, None), (0.9, 0, ["P1", "P1", "P3", "P4"])])
def test_a_tumour_is_its_patient(tmp_path, lost, normal, said):
    pool = design(np.array([ONE_EACH[0], [normal, 1 - normal, 0, 0], *ONE_EACH[2:]]), "good")
    result = pool.run(pool.alleles(tmp_path, 400, genomes=[MOTHER, tumour(MOTHER, lost), *OTHERS]), said)
    assert result.summary["verdict"] == "pass"
    assert pool.f_score(result) > 0.98


@pytest.mark.parametrize(
    ("quality", "tool", "least"),
    [
        ("poor", {}, 0.07),
        ("poor", {"bias": 5}, 0.065),
        ("poor", {"power": 5, "depth": 10}, 0.04),
        ("good", {"power": 5, "depth": 8}, -0.005),
    ],
    ids=["right", "too many doublets", "too sure", "too sure of good tags"],
)
def test_a_tools_likelihoods_are_calibrated(tmp_path, quality, tool, least):
    pool = design(quality=quality)
    result = pool.run(pool.souporcell(tmp_path, **tool))
    assert gain(pool, result) > least
    assert_honest(pool, result)


@pytest.mark.parametrize(
    ("fault", "share"), [("donor", 0.01), ("donor", 0.3), ("false doublet", 0.2), ("missed doublet", 0.7)]
)
def test_a_tools_errors_do_not_spoil_good_tags(tmp_path, fault, share):
    pool, rng = design(quality="good"), np.random.default_rng(1)
    donors, hit = pool.donors.copy(), rng.random(len(pool.truth)) < share
    donors[int(fault != "donor"), hit] = -1 if fault == "missed doublet" else rng.integers(4, size=hit.sum())
    result = pool.run(pool.tool_calls(tmp_path, donors=donors))
    assert gain(pool, result) > (-0.01 if fault == "false doublet" else -0.004)
    assert_honest(pool, result)
    if fault == "donor":
        assert result.summary["genetics"]["changes"]["corrected"] <= 2
        assert result.calls["probability"][result.calls["reason"] == "rescued"].median() < 1.01 - share / 2


@pytest.mark.parametrize("source", ["alleles", "tool_calls"])
@pytest.mark.parametrize("said", [None, ["P1", "P1", "P3", "P4"], SAID], ids=["unsaid", "one donor", "twins"])
@pytest.mark.parametrize("stain", [{"stained": [1, 0.2, 1, 1]}, {"failed": [1]}], ids=["partly", "failed"])
def test_reads_never_choose_among_the_samples_of_one_genotype(tmp_path, source, said, stain):
    pool = design(np.eye(3)[[0, 0, 1, 2]], "fair", **stain)
    result = pool.run(getattr(pool, source)(tmp_path), said)
    in_a, by_tags = (pool.truth[result.calls[column] == "A"] for column in ("assignment", "tag_call"))
    assert (in_a == "B").sum() <= (by_tags == "B").sum() + 5
    assert (in_a == "A").sum() > 0.97 * (by_tags == "A").sum()
    assert result.summary["verdict"] != "pass"


def test_a_small_lost_sample_does_not_hide_among_its_twins_unstained_cells(tmp_path):
    pool = design(np.eye(3)[[0, 0, 1, 2]], "fair", failed=[1], kept=[1, 0.2, 1, 1], stained=0.85)
    calls = pool.run(pool.alleles(tmp_path), SAID).calls
    assert not (calls["reason"][pool.truth == "B"] == "rescued").any()


def test_cells_with_some_ambient_rna_are_not_taken_for_doublets(tmp_path):
    pool = design(quality="poor")
    calls = pool.run(pool.alleles(tmp_path, 300, ambient=0.1), SAID).calls
    assert (calls["assignment"][pool.truth != "Doublet"] == "Doublet").mean() < 0.02


def test_a_tagged_sample_of_small_cells_is_not_taken_for_debris(tmp_path):
    pool = design(np.eye(2)[[0, 0, 1, 1]], "good")
    pool.donors[:, (pool.truth == "D").to_numpy()] += [[1], [0]]  # the same person, with little RNA
    reads = {"genomes": [MOTHER, FATHER, FATHER], "sizes": np.array([1, 1, 0.15]), "ambient": 0.1}
    calls = pool.run(pool.alleles(tmp_path, 40, **reads)).calls
    assert (calls["assignment"][calls["tag_call"] == "D"] == "D").mean() > 0.95
