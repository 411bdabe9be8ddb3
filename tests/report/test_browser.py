"""The report in a real browser."""

import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from report.browsing import MARKUP, PATIENCE_MILLISECONDS

from scdemultiplex import demultiplex
from scdemultiplex.simulation import simulate_counts


@pytest.mark.parametrize(
    ("tags", "method"), [(1, "joint"), (2, "betabinomial"), (6, "joint"), (96, "cutoff")]
)
def test_every_figure_is_drawn(show, tags, method):
    counts = simulate_counts(max(1000, 60 * tags), max(tags, 2))[0].iloc[:, :tags]
    page = show(demultiplex(counts, method=method))
    if tags == 96:
        assert page.locator(".histograms .js-plotly-plot").count() == 16
        page.get_by_text("80 more histograms").click()
        page.wait_for_function("() => !document.querySelector('.plot:not(.js-plotly-plot)')")
    assert page.get_by_text("Beta-binomial rounds", exact=True).is_visible() == (method == "betabinomial")
    assert page.locator(".histograms .plot").count() == tags
    assert page.locator("#probabilities").count() == (method == "joint")
    marks = page.eval_on_selector_all(
        ".plot", "plots => plots.map(plot => plot.querySelectorAll('.point, .hm image').length)"
    )
    assert min(marks) > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280


def test_names_stay_text(show):
    counts = simulate_counts(1500, len(MARKUP))[0].set_axis(MARKUP, axis=1)
    page = show(demultiplex(counts), name=MARKUP[1])
    assert page.inner_text("h1") == MARKUP[1]
    assert page.locator("#samples tbody .name").all_inner_texts() == MARKUP
    assert page.locator("#cells .ytick").all_text_contents()[1:-2] == MARKUP[1:]  # the first is shortened
    assert page.locator("main img").count() == 0


PATIENTS = [f"Patient_0{number}_tumour_rep1" for number in range(1, 5)]
# For each figure: the width of its box, and how many of its marks and labels are drawn and lie outside it.
MEASURE = """() => [...document.querySelectorAll(".plot")].map((plot) => {
  const box = plot.getBoundingClientRect();
  const parts = [...plot.querySelectorAll("svg.main-svg, text")].map((part) => part.getBoundingClientRect());
  const outside = parts.filter((at) => at.width && (at.left < box.left - 1 || at.right > box.right + 1));
  const marks = plot.querySelectorAll(".point, .hm image").length;
  return { id: plot.id, width: plot.clientWidth, drawn: plot.layout?.width, marks, outside: outside.length };
})"""


@pytest.fixture(scope="module")
def with_folded_tags():
    counts = simulate_counts(800, 4)[0].assign(**{f"HTO_{n}": 0 for n in range(5, 10)})
    return demultiplex(counts, samples=dict(zip(PATIENTS, counts, strict=False)))


def wait_until_fitted(page, first, last=None):
    """Until the figures of this slice have their boxes' width."""
    for _ in range(PATIENCE_MILLISECONDS // 200):
        if all(each["drawn"] == each["width"] for each in page.evaluate(MEASURE)[first:last]):
            return
        page.wait_for_timeout(200)
    pytest.fail("The figures were not redrawn.")


def broken(figures):
    return [
        each for each in figures if not each["marks"] or each["drawn"] != each["width"] or each["outside"]
    ]


def test_every_figure_prints_whole_and_alike_from_any_window(show, with_folded_tags):
    page = show(with_folded_tags)
    page.evaluate(f"addEventListener('beforeprint', () => {{ window.printed = ({MEASURE})(); }})")
    prints = []
    for width in (600, 1000, 1900):
        page.set_viewport_size({"width": width, "height": 900})
        wait_until_fitted(page, -1)
        assert page.pdf(format="A4").startswith(b"%PDF")
        prints.append(page.evaluate("window.printed"))
    assert broken(prints[0]) == []
    assert sum(each["id"].startswith("tag-") for each in prints[0]) == 9
    assert prints[0] == prints[1] == prints[2]
    assert page.locator("details[open]").count() == 0


def test_folded_figures_take_their_pages_and_follow_the_window_afterwards(show, with_folded_tags):
    def printed_pages():
        return len(re.findall(rb"/Type /Page\b", page.pdf(width="210mm", height="100mm")))

    page = show(with_folded_tags)
    folded = printed_pages()
    page.set_viewport_size({"width": 950, "height": 900})
    page.get_by_text("5 more histograms").click()
    assert printed_pages() == folded > 5
    wait_until_fitted(page, 0)
    assert broken(page.evaluate(MEASURE)) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 950


def test_names_that_differ_in_the_middle_differ_on_the_map(show, with_folded_tags):
    assert show(with_folded_tags).locator("#map-by-class .annotation").all_text_contents() == PATIENTS


def test_figures_are_saved_as_svg_and_png(show, clean):
    page = show(clean)
    with page.expect_download() as svg:
        page.get_by_label("Save HTO_2 as SVG").click()
    assert svg.value.suggested_filename == "pool_HTO_2.svg"
    assert {"HTO_2", "Cutoff", "Signal fit"} <= set(ElementTree.parse(svg.value.path()).getroot().itertext())
    with page.expect_download() as png:
        page.get_by_label("Save Tags by call as PNG").click()
    picture = png.value.path().read_bytes()
    assert picture.startswith(b"\x89PNG")
    assert int.from_bytes(picture[16:20]) > 2000  # wide enough for print


def test_eight_columns_of_metadata_push_nothing_off_the_screen_or_the_printed_page(show):
    counts = simulate_counts(600, 3)[0]
    metadata = {f"collection_site_and_protocol_{n}": "University_Hospital_ward_12" for n in range(8)}
    sheet = pd.DataFrame({"sample": PATIENTS[:3], "tags": counts.columns, "donor": list("abc"), **metadata})
    page = show(demultiplex(counts, samples=sheet.assign(expected_cells=200)))
    overflows = "boxes => boxes.map(box => box.scrollWidth > box.clientWidth)"
    assert page.eval_on_selector_all("#samples .scroll", overflows) == [False, False]
    assert page.locator("#metadata thead th").count() == 9
    assert "Loading. The lists hold about" in page.inner_text("#loading")
    page.emulate_media(media="print")
    assert page.eval_on_selector_all("#samples .scroll", overflows) == [False, False]
