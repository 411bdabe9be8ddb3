"""A list that the model does not describe does not pass, and no output states its purity."""

import json

import numpy as np
import pandas as pd
import pytest
from diagnosis.accidents import SHEET, flagged, told

from scdemultiplex import combine, demultiplex
from scdemultiplex.core.misfit import Misfit
from scdemultiplex.diagnosis import diagnose
from scdemultiplex.outputs.bundle import Outputs, as_written, write_bundle
from scdemultiplex.outputs.overview import format_table
from scdemultiplex.report import render_report
from scdemultiplex.report.pictures import misfit_pictures
from scdemultiplex.simulation import simulate_counts


def misfit(kind, samples, *tags, purity=0.99):
    names = [f"HTO_{tag}" for tag in tags]
    return Misfit(kind=kind, samples=list(samples), tags=names, share=0.3, count=40, model_purity=purity)


@pytest.mark.parametrize(("purity", "severity"), [(0.99, "warn"), (0.8, "warn"), (0.6, "fail")])
def test_a_list_fails_if_even_the_model_finds_it_unusable(summary, judge, purity, severity):
    summary["wells"][0]["joint"]["misfits"] = [misfit("two_hills", "B", 2, purity=purity)]
    judged = judge()
    assert told(judged) == [("poor_fit", severity, ["HTO_2"])]
    assert flagged(judged) == {"B": severity}


def test_the_finding_says_whose_purity_is_withheld(summary, judge):
    misfits = [misfit("frequent_pair", "AB", 1, 2), *(misfit("stray_tag", name, 3) for name in "CDE" * 2)]
    summary["wells"][0]["joint"]["misfits"] = misfits
    (found,) = judge()["findings"]
    assert found["message"].endswith("lists more. The purity of C, D and E cannot be estimated.")
    assert found["samples"] == list("ABCDE")


def given_anothers_tag():
    """The sample of HTO_3 got HTO_2."""
    counts, truth = simulate_counts(3000, 6)
    wrong = counts["HTO_3"] > counts.loc[truth == "HTO_3", "HTO_3"].min() / 2
    rng, before = np.random.default_rng(0), counts.copy()
    counts.loc[wrong, "HTO_2"] += before.loc[wrong, "HTO_3"]
    counts.loc[wrong, "HTO_3"] = rng.choice(before.loc[~wrong, "HTO_3"], wrong.sum())
    return counts


def test_a_list_that_is_large_enough_for_a_vanished_sample_does_not_pass():
    counts = given_anothers_tag()
    assert list(flagged(demultiplex(counts, samples=SHEET).summary)) == ["B", "C"]
    assert [code for code, _, _ in told(demultiplex(counts).summary)] == ["shared_tag"]
    never_added = counts.assign(**{counts.sum().idxmin(): 0})
    (note,) = demultiplex(never_added).summary["findings"]
    assert (note["code"], note["tags"]) == ("unused_tag", ["HTO_3"])
    assert "two samples carry HTO_2." in note["advice"]
    others = {name: tag for name, tag in SHEET.items() if name != "C"}
    assert demultiplex(counts, samples=others).summary["verdict"] == "pass"


@pytest.mark.parametrize("unused", [1, 2])
def test_an_uneven_pool_with_unused_tags_passes_unless_one_of_them_was_used(unused):
    counts, truth = simulate_counts(5000, 8)
    rng = np.random.default_rng(0)
    loaded = dict(zip(counts, [1, 0.9, 0.5, 0.45, 0.4, 0.35, 0.4 * (unused == 1), 0], strict=True))
    chance = np.where(truth == "Negative", 0.2, 1)
    for tag, share in loaded.items():
        own = counts.loc[truth == tag, tag]
        chance *= np.where(counts[tag] > own.quantile(0.1) / 4, share, np.where(truth == tag, 0, 1))
    counts = counts[rng.random(len(counts)) < chance]
    silent = [tag for tag, share in loaded.items() if not share]
    sheet = {f"S{tag}": tag for tag in loaded if tag not in silent}
    assert "shared_tag" in [code for code, _, _ in told(demultiplex(counts).summary)]  # by its background
    assert told(demultiplex(counts, samples=sheet).summary) == [("unused_tag", "note", silent)]
    counts = counts.assign(**{tag: rng.poisson(0.05, len(counts)) for tag in silent})
    for samples in (None, sheet):
        assert told(demultiplex(counts, samples=samples).summary) == [("unused_tag", "note", silent)]
    named = demultiplex(counts, samples=sheet | {"lost": "HTO_8"}).summary
    assert ("shared_tag", "warn", ["HTO_8", "HTO_1"]) in [(*rest, tags[:2]) for *rest, tags in told(named)]


def test_every_output_says_that_the_purity_cannot_be_estimated(tmp_path):
    counts, truth = simulate_counts(3000, 6)
    part = truth.index[truth == "HTO_1"][::3]
    counts.loc[part, "HTO_2"] += 60
    result = as_written(demultiplex(counts), Outputs(tmp_path))
    assert result.summary["findings"][0]["code"] == "poor_fit"
    page = render_report(result, name="pool")
    write_bundle(result, Outputs(tmp_path), page)

    assert "cannot be estimated" in format_table(result).splitlines()[1]
    assert ">cannot be estimated</td>" in page
    assert 'id="misfit-0"' in page
    assert "could not be estimated" in page.split('id="methods"')[1]
    row = json.loads((tmp_path / "pool_mqc.json").read_text())["data"]["pool"]
    assert "HTO_1" in row["unknown_purity"]
    assert "lowest_purity" not in row
    assert pd.isna(combine(tmp_path).samples.set_index("sample").loc["HTO_1", "purity"])


@pytest.mark.parametrize(("typical", "untagged", "codes"), [(300, 5, ["shared_tag"]), (20, 5, [])])
def test_a_small_well_cannot_show_that_a_sample_left_no_cells(summary, judge, typical, untagged, codes):
    """E's tag is silent and A's list is twice as large. In the small well, five cells could be a dim E."""
    for tag, cells in zip(summary["tags"], [2 * typical, typical, typical, typical, 0], strict=True):
        tag["wells"][0].update(positive_cells=cells, model_cells=cells, doublet_cells=0)
    summary["tags"][4]["wells"][0]["status"] = "absent"
    well = summary["wells"][0]
    well["cells"], well["joint"]["negatives"] = 5 * typical + untagged, untagged
    assert [code for code, _, _ in told(judge()) if code == "shared_tag"] == codes


def test_a_minimum_probability_that_is_already_in_force_is_not_advised():
    counts = simulate_counts(1500, 4, doublet_rate=0.25)[0]
    result = demultiplex(counts, min_probability=0.9)
    result.summary["samples"][0]["purity"] = 0.85
    findings = diagnose(result.summary, result.calls)["findings"]
    (advice,) = [each["advice"] for each in findings if each["code"] == "low_purity"]
    assert "no --min-probability removes" in advice


def test_the_picture_marks_the_cells_that_the_finding_counts():
    counts, truth = simulate_counts(3000, 6)
    part = truth.index[truth == "HTO_1"][::3]
    counts.loc[part, "HTO_2"] += 60
    result = demultiplex(counts)
    picture, misfit = misfit_pictures(result)[0], result.summary["wells"][0]["joint"]["misfits"][0]
    _, rest, marked = (np.expm1(trace["y"]) for trace in picture.figure["data"])
    assert len(marked) / (len(marked) + len(rest)) == pytest.approx(misfit["share"], abs=0.001)
    assert np.median(marked) > 60 > 2 * np.median(rest)
    assert picture.caption.removeprefix("Orange: ") in result.summary["findings"][0]["message"]
