"""Every design works with no word from the user, and none ends worse than by its tags alone."""

import numpy as np
import pytest
from calling.genetics_pools import NAMES, ONE_EACH, assert_honest, design, findings
from sklearn.metrics import adjusted_rand_score

from scdemultiplex.models.genetics.link import Design
from scdemultiplex.models.genetics.samples import failed_labels

SHARED = np.eye(2)[[0, 1, 0, 1]]
TWO_IN_A = np.column_stack([ONE_EACH, [1, 0, 0, 0]])
SOURCES = pytest.mark.parametrize("source", ["alleles", "tool_calls"])


@SOURCES
def test_one_donor_for_each_sample(tmp_path, source):
    pool = design(wrong=0.05)
    result = pool.run(getattr(pool, source)(tmp_path))
    assert pool.f_score(result, "tag_call") < 0.9 < 0.95 < pool.f_score(result)
    assert_honest(pool, result)
    calls = result.calls.astype(str)
    for reason, tags_said in [("rescued", {"Negative"}), ("corrected", set(NAMES))]:
        changed = calls[calls["reason"] == reason]
        assert len(changed) == result.summary["genetics"]["changes"][reason] > 10
        assert set(changed["tag_call"]) == tags_said
        assert (changed["assignment"] == pool.truth[changed.index]).mean() > 0.9
    singlets = calls[calls["classification"] == "Singlet"]
    assert adjusted_rand_score(singlets["assignment"], singlets["donor"]) == 1


@SOURCES
def test_one_donor_in_several_samples(tmp_path, source):
    pool = design(SHARED)
    result = pool.run(getattr(pool, source)(tmp_path))
    assert pool.f_score(result) > pool.f_score(result, "tag_call") + 0.01
    assert result.summary["genetics"]["shared_donors"] == [["A", "C"], ["B", "D"]]
    assert findings(result)["shared_donor"]["severity"] == "note"
    assert_honest(pool, result)


@SOURCES
@pytest.mark.parametrize(("mixture", "mixed"), [(TWO_IN_A, ["A"]), (np.ones((4, 3)), NAMES)])
def test_the_donors_of_a_sample_are_parted(tmp_path, source, mixture, mixed):
    pool = design(mixture, "good")
    result = pool.run(getattr(pool, source)(tmp_path))
    assert findings(result)["mixed_sample"]["samples"] == mixed
    singlets = (result.calls["classification"] == "Singlet").to_numpy()
    assert adjusted_rand_score(pool.donors[0, singlets], result.calls["donor"][singlets]) > 0.95
    assert pool.f_score(result) >= pool.f_score(result, "tag_call") - 0.003


@pytest.mark.parametrize("depth", [15, 30, 80])
def test_samples_of_one_genotype_keep_their_tags_result(tmp_path, depth):
    pool = design(np.ones((4, 1)))
    result, plain = pool.run(pool.alleles(tmp_path, depth)), pool.run(None)
    assert result.calls[plain.calls.columns].astype(str).equals(plain.calls.astype(str))
    assert "genetics_unused" in findings(result)
    assert "mixed_sample" not in findings(result)


@pytest.mark.parametrize("depth", [10, 200])
@pytest.mark.parametrize(
    "mixture",
    [
        np.repeat(ONE_EACH, 4, axis=1),
        ONE_EACH + np.roll(ONE_EACH, 1, axis=1),
        np.vstack([np.eye(3), [1, 1, 1]]),
    ],
    ids=["four donors each", "overlapping", "a pooled control"],
)
def test_good_tags_are_not_spoiled(tmp_path, mixture, depth):
    pool = design(mixture, "good")
    result = pool.run(pool.alleles(tmp_path, depth, seed=3))
    assert pool.f_score(result) >= pool.f_score(result, "tag_call") - 0.005


@SOURCES
def test_the_one_donor_left_over_is_the_sample_whose_tag_failed(tmp_path, source):
    pool = design(quality="fair", failed=[1])
    genetics = getattr(pool, source)(tmp_path)
    result = pool.run(genetics)
    assert pool.f_score(result) > 0.95
    assert findings(result)["sample_recovered"]["samples"] == ["B"]
    unlisted = pool.run(genetics, samples=None)
    assert len(unlisted.summary["genetics"]["unnamed_donors"]) == 1
    assert "sample_recovered" not in findings(unlisted)


@SOURCES
def test_several_left_over_donors_get_no_name(tmp_path, source):
    pool = design(quality="fair", failed=[1, 2])
    result = pool.run(getattr(pool, source)(tmp_path))
    assert not result.calls["assignment"].isin(["B", "C"]).any()
    unnamed = result.calls[result.calls["reason"] == "unnamed_donor"]
    assert set(unnamed["assignment"]) == {"Negative"}
    assert len(unnamed) > 0.8 * pool.truth.isin(["B", "C"]).sum()
    assert adjusted_rand_score(pool.truth[unnamed.index], unnamed["donor"]) > 0.85
    assert "unnamed_donors" in findings(result)


def test_a_failed_samples_cells_do_not_join_its_donors_other_sample(tmp_path):
    pool = design(np.eye(3)[[0, 0, 1, 2]], "fair", failed=[1])
    result = pool.run(pool.alleles(tmp_path))
    assert (result.calls["assignment"][pool.truth == "B"] == "Negative").mean() > 0.85


def test_a_sample_that_the_tool_missed_keeps_its_cells(tmp_path):
    pool = design(quality="good")
    strewn = np.where(
        pool.donors == 3, np.random.default_rng(0).integers(3, size=pool.donors.shape), pool.donors
    )
    result = pool.run(pool.tool_calls(tmp_path, donors=strewn))
    assert (result.calls["assignment"][result.calls["tag_call"] == "D"] == "D").mean() > 0.95


def test_clusters_of_other_cells_change_nothing(tmp_path):
    pool = design()
    result = pool.run(
        pool.tool_calls(tmp_path, donors=np.random.default_rng(0).permutation(pool.donors, axis=1))
    )
    assert result.calls["assignment"].astype(str).equals(result.calls["tag_call"].astype(str))


def test_a_poor_tag_with_a_few_strays_has_failed_beside_a_large_left_over_donor():
    stained, members = np.array([[300.0, 0], [15, 15]]), np.array([[True, False], [True, False]])
    found = Design(stained, np.array([5.0, 400]), members, members, np.array([False, True]))
    assert failed_labels(found, np.array([True, False])).tolist() == [False, True]
    assert not failed_labels(found, np.array([True, True])).any()


def test_donors_that_so_few_reads_cannot_part_make_no_mixed_sample(tmp_path):
    pool = design(SHARED, "good")
    assert "mixed_sample" not in findings(pool.run(pool.alleles(tmp_path, 2), ["P", "Q", "P", "Q"]))
