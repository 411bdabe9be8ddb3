"""A pool without tags shows its donors, and nothing about tags."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from scdemultiplex import InputError, demultiplex, plots
from scdemultiplex.core.findings import headline
from scdemultiplex.outputs.overview import format_table, render_multiqc
from scdemultiplex.report.methods import methods_paragraph
from scdemultiplex.simulation import write_pool


@pytest.fixture(scope="module")
def donors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("donors")
    write_pool(folder, 800, 3, sites=500)  # female, male, female
    return demultiplex(folder / "cellsnp", genetics=folder / "cellsnp", rna=folder / "outs")


def test_the_page_shows_each_donors_sex_and_no_section_on_tags(show, donors):
    page = show(donors)
    titles = page.locator("#samples thead th").all_inner_texts()
    sexes = page.locator(f"#samples tbody td:nth-child({titles.index('Sex by RNA') + 1})").all_inner_texts()
    assert sorted(sexes) == ["female", "female", "male"]
    assert not {"Tags", "Staining"} & set(titles)
    assert page.locator("#tags, #map, #tags-by-call, #cross-talk").count() == 0
    assert "hashing" not in page.inner_text("main")


def test_the_other_outputs_say_nothing_of_tags(donors):
    table = format_table(donors)
    assert "Staining" not in table
    assert sorted(re.findall(r"\b(?:fe)?male", table)) == ["female", "female", "male"]
    assert not {"weak_tags", "absent_tags"} & set(json.loads(render_multiqc(donors, "pool"))["data"]["pool"])
    assert "tag" not in methods_paragraph(donors.summary)
    with pytest.raises(InputError, match="needs hashtags"):
        plots.tag_map(donors)


def test_tags_that_all_failed_keep_their_histograms(show, tmp_path):
    write_pool(tmp_path, 600, 3, sites=500)
    barcodes = pd.read_csv(tmp_path / "truth.csv", index_col=0).index
    noise = pd.DataFrame(np.random.default_rng(0).poisson(3, (600, 3)), barcodes).add_prefix("HTO_")
    result = demultiplex(noise, genetics=tmp_path / "cellsnp")
    assert headline(result.summary).startswith("The hashing failed")
    page = show(result)
    assert (page.locator("#tags .plot").count(), page.locator("#map").count()) == (3, 0)
    assert page.inner_text(".paste").startswith("The hashtags gave no signal.")
