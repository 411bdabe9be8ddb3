"""`--compare`: it changes no call, counts as pandas does, and takes a side only where a witness can."""

import numpy as np
import pandas as pd
import pytest

from scdemultiplex import demultiplex
from scdemultiplex.outputs.overview import comparison_line
from scdemultiplex.simulation import simulate_counts, write_pool

COUNTS, TRUTH = simulate_counts(1200, 4, quality="fair")
SAMPLES = {"pooled": ["HTO_1", "HTO_2"], "b": "HTO_3", "c": "HTO_4"}


def spoilt(calls, share=0.2):
    """The calls, with this share of them taken from other cells."""
    rng = np.random.default_rng(0)
    return calls.astype(str).mask(rng.random(len(calls)) < share, rng.permutation(calls.astype(str)))


def test_it_changes_no_call_and_counts_as_a_crosstab_does():
    theirs = spoilt(TRUTH)[100:]
    plain = demultiplex(COUNTS, samples=SAMPLES)
    result = demultiplex(COUNTS, samples=SAMPLES, compare=theirs)
    pd.testing.assert_frame_equal(result.calls.drop(columns="compared_call"), plain.calls)
    assert "comparison" not in plain.summary

    theirs = theirs.replace({"HTO_1": "pooled", "HTO_2": "pooled", "HTO_3": "b", "HTO_4": "c"})
    assert list(result.calls["compared_call"]) == [""] * 100 + list(theirs)
    ours, comparison = result.calls["assignment"].astype(str)[100:], result.summary["comparison"]
    assert (comparison["cells"], comparison["differing"]) == (1100, (ours != theirs).sum())
    classes = [
        calls.map({"Doublet": "doublets", "Negative": "negatives"}).fillna("singlets")
        for calls in (ours, theirs)
    ]
    assert comparison["classes"] == pd.crosstab(*classes).to_dict("index")
    for sample in comparison["samples"]:
        by_us, by_them = ours == sample["name"], theirs == sample["name"]
        expected = [(by_us & by_them).sum(), (by_us & ~by_them).sum(), (by_them & ~by_us).sum()]
        assert [sample["both"], sample["only_ours"], sample["only_theirs"]] == expected
    assert comparison["support"] == []
    assert f"{comparison['differing']:,} of 1,100 calls" in comparison_line(comparison)


def test_initial_calls_are_compared_too():
    summary = demultiplex(COUNTS, initial_calls=spoilt(TRUTH), method="betabinomial").summary
    assert summary["comparison"]["differing"] == summary["from_initial_calls"]["changed"] > 0


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    write_pool(folder, 1500, 4, quality="poor", sites=1000)
    return folder, pd.read_csv(folder / "truth.csv", index_col=0).iloc[:, 0]


def by_genotypes(folder, theirs):
    result = demultiplex(folder / "outs", genetics=folder / "cellsnp", compare=theirs, rna=False)
    (support,) = result.summary["comparison"]["support"]
    assert support["witness"] == "genotypes"
    return support, result


def test_genotypes_support_the_better_caller_whichever_it_is(people):
    folder, truth = people
    support, result = by_genotypes(folder, truth)
    assert support["favours"] == "theirs"
    assert support["only_theirs"]["contradicted"] <= 0.02 * support["only_theirs"]["judged"]
    assert "genotypes support the other tool" in comparison_line(result.summary["comparison"])
    assert by_genotypes(folder, spoilt(result.calls["tag_call"], 0.4))[0]["favours"] == "ours"


def test_genotypes_judge_our_calls_from_the_tags_alone(people):
    folder, _ = people
    support, result = by_genotypes(folder, demultiplex(folder / "outs", rna=False).calls["assignment"])
    assert result.summary["comparison"]["differing"] > 100
    assert support["only_ours"]["judged"] == support["only_theirs"]["judged"] == 0
    assert support["favours"] is None


@pytest.mark.parametrize("both_sexes", [True, False])
def test_sexes_take_a_side_only_in_a_pool_of_both(tmp_path, both_sexes):
    write_pool(tmp_path, 1500, 4, quality="fair")  # the samples are female and male in turn
    truth = pd.read_csv(tmp_path / "truth.csv", index_col=0).iloc[:, 0]
    cells = truth.index if both_sexes else truth.index[truth.isin(["HTO_1", "HTO_3"])]
    result = demultiplex(tmp_path / "outs", cells=list(cells), compare=spoilt(truth[cells], 0.4))
    support = [(each["witness"], each["favours"]) for each in result.summary["comparison"]["support"]]
    assert support == ([("sexes", "ours")] if both_sexes else [])
    if both_sexes:
        calls = result.calls.astype(str).query("assignment == compared_call and classification == 'Singlet'")
        both = result.summary["comparison"]["support"][0]["both"]
        assert both["judged"] == pytest.approx((calls["rna_sex"] != "").sum(), rel=0.01)
        assert both["contradicted"] < 0.05 * both["judged"]
