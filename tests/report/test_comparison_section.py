"""The comparison with another tool, as the page shows it."""

import numpy as np
from report.browsing import MARKUP

from scdemultiplex import demultiplex
from scdemultiplex.report.pictures import disputed_figure
from scdemultiplex.simulation import simulate_counts, write_pool


def test_disputed_cells_lie_at_their_counts():
    counts = simulate_counts(600, 3)[0]
    theirs = demultiplex(counts).calls["assignment"].astype(str)
    doublet, singlet = (theirs.index[theirs == call][0] for call in ("Doublet", "HTO_1"))
    theirs[[doublet, singlet]] = "HTO_1", "Negative"
    *_, only_ours, only_theirs = disputed_figure(demultiplex(counts, compare=theirs), "HTO_1")["data"]
    for trace, cell in ((only_ours, singlet), (only_theirs, doublet)):
        own, *others = counts.loc[cell]
        drawn = np.expm1([*trace["x"], *trace["y"]])
        np.testing.assert_allclose(drawn, [own + 0.5, max(others) + 0.5], atol=0.5, rtol=0.001)


def test_the_section_is_drawn_with_its_tables_and_names_stay_text(show, tmp_path):
    write_pool(tmp_path, 800, 3, sites=500)
    counts, truth = simulate_counts(800, 3)
    theirs = truth.astype(str).mask(np.arange(800) % 5 == 0, "HTO_1")
    samples = dict(zip(MARKUP, counts, strict=False))
    result = demultiplex(counts, samples=samples, compare=theirs, genetics=tmp_path / "cellsnp")
    page, comparison = show(result), result.summary["comparison"]
    assert page.inner_text("#comparison .lead").startswith(f"{comparison['differing']} of 800 calls")
    numbers = [int(text) for text in page.locator("#compared-classes tbody td").all_inner_texts() if text]
    agreed = map(int, page.locator("#compared-classes .agreed").all_inner_texts())
    assert (sum(numbers), sum(agreed)) == (800, 800 - comparison["differing"])
    assert page.locator("#compared-lists tbody th").all_inner_texts() == MARKUP[:3]
    assert "Whom the genotypes support" in page.inner_text("#support")
    assert page.locator("#comparison .plot:has(.point)").count() == 3
    assert page.locator("main img").count() == 0
