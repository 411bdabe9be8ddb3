"""A failed stain, a missing tag, an unused tag and a wrong sheet are told apart."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from diagnosis.accidents import SHEET, flagged, intact, thinned, told, unstained

from scdemultiplex import demultiplex
from scdemultiplex.inputs.stored_summary import migrate
from scdemultiplex.simulation import simulate_counts, write_pool

BENCHMARK = Path(__file__).parents[3] / "shared" / "benchmark"
METHODS = ["joint", "betabinomial", "cutoff"]
PANEL = {f"HTO_{number}": 0 for number in range(7, 25)}


def judged(counts, **options):
    return demultiplex(counts, **options).summary


@pytest.mark.parametrize("method", METHODS)
def test_a_good_pool_has_no_findings(method):
    summary = judged(intact(), method=method)
    assert (summary["verdict"], summary["findings"], summary["warnings"]) == ("pass", [], [])


@pytest.mark.parametrize("samples", [None, SHEET])
def test_the_unused_tags_of_a_panel_are_one_note(samples):
    summary = judged(intact().assign(**PANEL), samples=samples)
    assert told(summary) == [("unused_tag", "note", list(PANEL))]
    assert (summary["verdict"], summary["warnings"]) == ("pass", [])


@pytest.mark.parametrize("method", METHODS)
def test_a_failed_stain_is_named_without_a_sheet_under_every_method(method):
    summary = judged(unstained("HTO_3"), method=method)
    assert ("failed_stain", "warn", ["HTO_3"]) in told(summary)
    assert not {"missing_tag", "unused_tag"} & {code for code, _, _ in told(summary)}


@pytest.mark.parametrize("strays", [0, 12])
def test_a_failed_stain_fails_its_declared_sample_alone(strays):
    summary = judged(unstained("HTO_3", but=strays), samples=SHEET)
    assert told(summary) == [("failed_stain", "fail", ["HTO_3"])]
    assert flagged(summary) == {"C": "fail"}


def test_a_tag_that_the_counts_lack_seems_to_be_missing():
    summary = judged(intact().drop(columns="HTO_3"))
    assert told(summary) == [("missing_tag", "warn", [])]
    assert summary["warnings"][0].startswith("A tag seems to be missing")


def test_a_missing_tag_is_not_blamed_on_tags_that_the_sheet_leaves_out():
    sheet = {name: tag for name, tag in SHEET.items() if tag != "HTO_3"}
    summary = judged(intact().drop(columns="HTO_3").assign(**PANEL), samples=sheet)
    assert [code for code, _, _ in told(summary)] == ["missing_tag", "unused_tag"]


def test_a_partly_stained_sample_is_the_suspect():
    assert told(judged(unstained("HTO_3", but=170))) == [("missing_tag", "warn", ["HTO_3"])]


def test_a_small_sample_is_no_failed_stain():
    assert told(judged(thinned("HTO_3", 12))) == [("few_cells", "warn", ["HTO_3"])]


def test_a_typo_in_the_sheet_fails_and_asks_for_the_likeliest_tag():
    counts = intact().rename(columns={"HTO_2": "HTO_12"}).assign(HTO_2=0)
    summary = judged(counts, samples={name: tag for name, tag in SHEET.items() if name != "F"})
    assert told(summary) == [("wrong_tag_listed", "fail", ["HTO_2", "HTO_12", "HTO_6"])]
    assert "Did you mean HTO_12?" in summary["warnings"][0]
    assert "negatives" not in summary["warnings"][0]


def test_a_sample_that_the_sheet_leaves_out_is_warned_of():
    summary = judged(intact(), samples={name: tag for name, tag in SHEET.items() if name != "F"})
    assert told(summary) == [("unlisted_sample", "warn", ["HTO_6"])]


def test_a_sample_that_was_never_pooled_is_empty():
    summary = judged(intact().assign(HTO_7=0), samples=SHEET | {"G": "HTO_7"})
    assert told(summary) == [("empty_sample", "fail", ["HTO_7"])]


def test_a_sample_with_one_silent_tag_of_two_keeps_its_list():
    summary = judged(intact().assign(HTO_7=0), samples=SHEET | {"F": ["HTO_6", "HTO_7"]})
    assert told(summary) == [("no_signal", "warn", ["HTO_7"])]


def test_a_stain_that_failed_in_one_well_is_found_there_with_its_own_sample():
    counts = pd.concat([intact(), unstained("HTO_3").rename(lambda barcode: barcode[:-1] + "2")])
    rows = [(f"{name}{well}", tag, well) for name, tag in SHEET.items() for well in (1, 2)]
    summary = judged(counts, samples=pd.DataFrame(rows, columns=["sample", "tags", "well"]))
    assert flagged(summary) == {"C2": "fail"}
    assert "in well 2" in summary["warnings"][0]


def test_what_the_genetics_explain_raises_no_second_alarm(tmp_path):
    write_pool(tmp_path, 2400, 6, sites=500)
    recovered = judged(unstained("HTO_3"), samples=SHEET, genetics=tmp_path / "cellsnp")
    assert [code for code, _, _ in told(recovered)] == ["sample_recovered"]
    unnamed = judged(intact().drop(columns="HTO_3"), genetics=tmp_path / "cellsnp")
    assert [code for code, _, _ in told(unnamed)] == ["unnamed_donors"]


def rotated_pool():
    """Neighbours in the sheet exchange tags in the second well, and D's stain failed in the first."""
    counts = pd.concat([unstained("HTO_4"), intact().rename(lambda barcode: barcode[:-1] + "2")])
    rows = [(name, tag, 1) for name, tag in SHEET.items()]
    rows += [(name, tag, 2) for name, tag in zip("BADCFE", SHEET.values(), strict=True)]
    return demultiplex(counts, samples=pd.DataFrame(rows, columns=["sample", "tags", "well"]))


def test_with_tags_rotated_between_wells_a_failed_stain_is_blamed_on_its_own_sample():
    result = rotated_pool()
    labels = [sample["labels"] for sample in result.summary["samples"]]
    assert labels[3] == [
        {"tags": tag, "tag_names": [tag], "well": well} for tag, well in (("HTO_4", 1), ("HTO_3", 2))
    ]
    assert flagged(result.summary) == {"D": "warn"}

    stored = deepcopy(result.summary)
    for sample in stored["samples"]:
        del sample["labels"]
    assert migrate(stored)["samples"] == result.summary["samples"]


def test_two_samples_that_exchange_tags_between_wells_are_not_one_sample():
    counts = simulate_counts(800, 2)[0]
    counts = pd.concat([counts, counts.rename(lambda barcode: barcode[:-1] + "2")])
    rows = [("A", "HTO_1", 1), ("B", "HTO_2", 1), ("A", "HTO_2", 2), ("B", "HTO_1", 2)]
    assert told(judged(counts, samples=pd.DataFrame(rows, columns=["sample", "tags", "well"]))) == []


def test_the_dim_cells_of_every_sample_are_no_missing_tag(summary, judge):
    well = summary["wells"][0]
    well["joint"]["negatives"] = 250
    assert [code for code, _, _ in told(judge())] == ["missing_tag"]
    well["untagged"]["faint_singlets"] = 500
    assert told(judge()) == []


@pytest.mark.skipif(not BENCHMARK.is_dir(), reason="needs the public pools in ../shared")
@pytest.mark.parametrize("pool", ["batch3_c1", "batch3_c2"])
def test_a_poorly_stained_real_pool_lacks_no_tag_until_one_is_taken_out(pool):
    counts = pd.read_csv(BENCHMARK / pool / "counts.csv.gz", index_col=0)[::3]
    codes = [code for code, _, _ in told(judged(counts, max_iterations=0))]
    assert codes[0] == "low_purity"
    assert "missing_tag" not in codes
    assert ("missing_tag", "warn", []) in told(judged(counts.drop(columns="BAL-20"), max_iterations=0))


def test_untagged_droplets_with_little_background_are_no_missing_tag():
    counts = intact()
    empty = np.random.default_rng(0).poisson(0.4 * counts.median(), (300, 6))
    summary = judged(pd.concat([counts, pd.DataFrame(empty, columns=counts.columns).rename("c{}-1".format)]))
    assert told(summary) == [("many_negatives", "warn", [])]
    assert "empty droplets and debris" in summary["warnings"][0]
