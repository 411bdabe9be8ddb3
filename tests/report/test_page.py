"""The report's text."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scdemultiplex import InputError, demultiplex
from scdemultiplex.core.findings import headline
from scdemultiplex.core.settings import Embedding
from scdemultiplex.outputs.bundle import Outputs, as_written
from scdemultiplex.report import check_embedding, render_report, tag_map
from scdemultiplex.simulation import simulate_counts, write_pool


def test_the_same_input_gives_the_same_page(clean):
    again = demultiplex(simulate_counts(2000, 5)[0])
    assert render_report(again, name="pool") == render_report(clean, name="pool")


def cells_of(page, section):
    """The text of each row of the first table after an id."""
    table = page.split(f'id="{section}"')[1].split("</table>")[0]
    rows = [re.findall(r"<t[hd][ >].*?</t[hd]>", row, re.DOTALL) for row in table.split("<tr")[1:]]
    return [[" ".join(re.sub("<.*?>", " ", cell).split()) for cell in row] for row in rows]


def test_the_table_shows_each_samples_file_and_what_the_sheet_says_of_it(tmp_path):
    sheet = pd.DataFrame(
        {"sample": ["TNF-\u03b1", "b"], "tags": ["HTO_1", "HTO_2"], "donor": ["d1", ""], "<i>": ["<b>", "x"]}
    )
    result = demultiplex(simulate_counts(600, 2)[0], samples=sheet.assign(expected_cells=300))
    written = as_written(result, Outputs(tmp_path))
    page = render_report(written, name="pool")
    head, first, _ = cells_of(page, "samples")
    shown = dict(zip(head, first, strict=True))
    assert shown["Sample"] == "TNF-\u03b1 " + Path(written.summary["samples"][0]["file"]).name
    assert [shown[key] for key in ("Donor", "Expected")] == ["d1", "300"]
    assert shown["Doublets left"] == str(result.summary["samples"][0]["doublets"])
    assert cells_of(page, "metadata") == [["Sample", "&lt;i&gt;"], ["TNF-\u03b1", "&lt;b&gt;"], ["b", "x"]]


def test_a_cutoff_is_shown_as_the_highest_count_that_lacks_the_tag():
    result = demultiplex(simulate_counts(600, 2)[0], cutoffs={"HTO_1": {"count": 17}})
    assert "Chosen cutoff: counts above 17 " in render_report(result, name="pool")


def test_only_a_published_method_shows_the_published_stages_and_their_settings(clean):
    published = render_report(demultiplex(simulate_counts(600, 2)[0], method="betabinomial"), name="pool")
    default = render_report(clean, name="pool")
    for part in ("Stopped: ", "<dt>fdr", 'id="stages"'):
        assert part in published
        assert part not in default


def test_a_pass_with_many_negatives_does_not_call_them_ordinary(clean):
    assert "negatives are ordinary" in render_report(clean, name="pool")
    classes = {"singlets": 1340, "doublets": 100, "negatives": 560}
    page = render_report(replace(clean, summary=clean.summary | {"classes": classes}), name="pool")
    assert "are ordinary" not in page
    assert "28.0% of the droplets are negative" in page


@pytest.mark.parametrize(
    ("quality", "said"), [("good", "The hashing worked."), ("poor", "thanks to the geno")]
)
def test_the_headline_credits_genotypes_that_saved_a_pool(tmp_path, quality, said):
    write_pool(tmp_path, 800, 4, quality=quality, sites=1000)
    summary = demultiplex(tmp_path / "outs", genetics=tmp_path / "cellsnp", rna=False).summary
    assert said in headline(summary | {"verdict": "pass"})


def test_wells_are_shown_by_name_each_with_its_cross_talk():
    counts = simulate_counts(1200, 3)[0]
    counts.index = [f"{barcode[:-2]}-{row % 2 + 1}" for row, barcode in enumerate(counts.index)]
    result = demultiplex(counts)
    for well, name in zip(result.summary["wells"], ("left", "right"), strict=True):
        well["name"], well["joint"]["cross_talk"] = name, []
    well["joint"]["cross_talk"] = [{"tag": "HTO_1", "carries": "HTO_3", "ratio": 0.02, "strength": 0.05}]
    page = render_report(result, name="pool")
    assert {row[2] for row in cells_of(page, "samples")} == {"Wells", "left", "right"}
    assert "Histogram of HTO_2, right" in page
    assert cells_of(page, "cross-talk")[1:] == [["right", "HTO_1", "HTO_3", "2.0%", "5.0%"]]


def test_a_pool_with_no_signal_that_was_called_by_cutoffs_has_a_page():
    counts = (
        pd.DataFrame(np.random.default_rng(0).poisson(2, (300, 5))).add_prefix("HTO_").rename("c{}".format)
    )
    result = demultiplex(counts, cutoffs={"HTO_1": 1.0})
    assert 'class="verdict fail"' in render_report(result, name="pool")


def test_the_page_stays_under_8_mb_with_96_long_named_tags_in_8_wells():
    counts = simulate_counts(24_000, 96)[0].add_prefix("TotalSeq-C anti-human hashtag antibody, lot 12345: ")
    counts.index = [f"{barcode[:-2]}-{row % 8 + 1}" for row, barcode in enumerate(counts.index)]
    result = demultiplex(counts, method="cutoff")
    page = render_report(result, name="pool")
    assert len(result.summary["wells"]) == 8
    assert len(page.encode()) < 8_000_000
    assert "272 more histograms, of 768 in all" in page


def test_a_large_pool_is_thinned_for_the_map_but_keeps_its_rare_sample():
    counts, truth = simulate_counts(60_000, 4)
    rare = truth.index[truth == "HTO_4"]
    result = demultiplex(counts.drop(rare[10:]), method="cutoff", cutoffs={"HTO_4": 1.5})
    result.calls.loc[result.calls["assignment"] == "HTO_4", "assignment"] = "Negative"
    result.calls.loc[rare[:10], "assignment"] = "HTO_4"
    places = tag_map.embed(result, Embedding.QUICK)
    assert len(np.unique(places.cells)) == tag_map.MOST_CELLS
    assert set(rare[:10]) <= set(result.calls.index[places.cells])


def test_umap_without_its_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(tag_map, "find_spec", lambda name: None)
    check_embedding(Embedding.QUICK)
    with pytest.raises(InputError, match=r'pip install "\.\[umap\]"'):
        check_embedding(Embedding.UMAP)
