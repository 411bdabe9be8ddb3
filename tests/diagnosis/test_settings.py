"""The user's own settings are blamed before the laboratory is, and a list that they empty fails."""

import pytest
from diagnosis.accidents import SHEET, flagged, intact, told

from scdemultiplex import demultiplex
from scdemultiplex.simulation import simulate_counts, write_pool


@pytest.mark.parametrize("method", ["joint", "cutoff"])
@pytest.mark.parametrize("samples", [None, SHEET])
def test_a_cutoff_that_empties_a_list_fails_it_and_nothing_else_is_blamed(method, samples):
    summary = demultiplex(intact(), samples=samples, cutoffs={"HTO_1": 9}, method=method).summary
    assert told(summary) == [("doubtful_cutoff", "fail", ["HTO_1"])]
    assert list(flagged(summary)) == ["A" if samples else "HTO_1"]
    assert "Your cutoff for HTO_1 seems too high" in summary["warnings"][0]


def test_a_cutoff_in_the_background_is_blamed_for_the_other_samples_losses():
    counts = intact()
    low, sound = ({"count": float(counts[tag].quantile(q))} for tag, q in (("HTO_2", 0.4), ("HTO_3", 0.81)))
    summary = demultiplex(counts, cutoffs={"HTO_2": low, "HTO_3": sound}).summary
    assert told(summary)[0] == ("doubtful_cutoff", "warn", ["HTO_2"])
    assert all("cutoff" in text for text in summary["warnings"])
    assert "too low" in summary["warnings"][0]


def test_a_cutoff_in_the_valley_is_no_finding():
    counts = intact()
    assert (
        told(demultiplex(counts, cutoffs={"HTO_3": {"count": float(counts["HTO_3"].quantile(0.81))}}).summary)
        == []
    )


def test_a_minimum_probability_that_empties_the_lists_fails_them():
    counts = simulate_counts(1500, 4, quality="poor", doublet_rate=0.25)[0]
    summary = demultiplex(counts, min_probability=1).summary
    assert told(summary)[0] == ("set_aside", "fail", [])
    assert set(flagged(summary).values()) == {"fail"}


def test_a_doubtful_cutoff_quotes_the_sizes_of_the_final_lists(tmp_path):
    write_pool(tmp_path, 800, 4, sites=1000)
    counts = demultiplex(tmp_path / "outs", rna=False).pool.counts[:, 0]
    cutoffs = {"HTO_1": {"count": float(sorted(counts)[-90])}}
    summary = demultiplex(tmp_path / "outs", cutoffs=cutoffs, genetics=tmp_path / "cellsnp").summary
    (message,) = [each["message"] for each in summary["findings"] if each["code"] == "doubtful_cutoff"]
    cells = summary["samples"][0]["cells"]
    assert cells != summary["tags"][0]["wells"][0]["positive_cells"]
    assert message.endswith(f"HTO_1 ({cells} cells).")
