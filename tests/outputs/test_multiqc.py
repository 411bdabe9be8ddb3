import json

import pytest

from scdemultiplex.outputs.overview import render_multiqc


def test_multiqc_joins_the_pools_in_one_table(called, execute, tmp_path):
    results = {
        "lane1": called("A", "B"),
        "lane2": called("A", "B", "<img src=x>", cutoffs={"HTO_3": 9}),
        "<img src=x>": called("A", "B", "C", "D"),
    }
    for number, (name, result) in enumerate(results.items()):
        (tmp_path / f"pool{number}_mqc.json").write_text(render_multiqc(result, name))
    execute(
        "multiqc",
        "--strict",
        "--no-version-check",
        "--no-ai",
        "--module",
        "custom_content",
        ".",
        cwd=tmp_path,
    )

    data = json.loads((tmp_path / "multiqc_data" / "multiqc_data.json").read_text())
    (table,) = data["report_saved_raw_data"].values()
    assert len(table) == 3
    for name, samples in {"lane1": 2, "lane2": 2}.items():
        doublets = 100 * (results[name].calls["classification"] == "Doublet").mean()
        assert (table[name]["cells"], table[name]["samples"]) == (600, samples)
        assert table[name]["doublets"] == pytest.approx(doublets, abs=0.01)
        summary = results[name].summary
        left = (
            100 * sum(each["doublets"] or 0 for each in summary["samples"]) / summary["classes"]["singlets"]
        )
        assert table[name]["doublets_left"] == pytest.approx(left, abs=0.01)
        assert table[name]["verdict"] == results[name].summary["verdict"]
    assert "doubtful_cutoff" in table["lane2"]["findings"]
    assert "<img src=x>" not in (tmp_path / "multiqc_report.html").read_text()
