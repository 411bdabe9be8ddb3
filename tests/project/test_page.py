import shutil

from project.results import edit, store
from report.browsing import MARKUP, browser, page, wait_until_drawn  # noqa: F401

from scdemultiplex import combine
from scdemultiplex.core.findings import finding, with_findings


def open_page(page, folder):  # noqa: F811
    page.goto((folder / "project.report.html").as_uri())
    wait_until_drawn(page)


def test_the_page_works_offline_keeps_names_as_text_and_links_to_each_report(page, tmp_path):  # noqa: F811
    facts = 4 * [{MARKUP[0]: MARKUP[1], "stained_pool": MARKUP[0]}]
    store(
        tmp_path, "a#1 ?%é", tuple(MARKUP[:4]), metadata=facts, expected_cells=4 * [90], page="First report"
    )
    swapped = store(tmp_path, "b", (MARKUP[1], MARKUP[0], *MARKUP[2:4]), metadata=facts, page=None)
    edit(swapped, lambda summary: summary["tags"][0].update(name=MARKUP[1]))
    store(tmp_path, "c", None)
    (tmp_path / "pools.csv").write_text(f"pool,result\n{MARKUP[0]},c\nlost,\n")
    project = combine(tmp_path, tmp_path / "the project", pools=tmp_path / "pools.csv")
    open_page(page, tmp_path / "the project")

    assert page.locator("section").evaluate_all("all => all.map(each => each.id)") == [
        *("verdict", "pools", "samples", "doublets", "tags")
    ]
    verdict = page.inner_text("#verdict")
    assert "There is no result for lost" in verdict
    assert f"{MARKUP[0]} and {MARKUP[1]} are swapped" in verdict
    marks = {"pass": "", "warn": " !", "fail": " !!"}
    assert {total["verdict"] for total in project.summary["sample_totals"]} >= {"pass", "fail"}
    for total in project.summary["sample_totals"]:
        row = page.locator("#samples tr", has=page.get_by_role("rowheader", name=total["name"], exact=True))
        assert row.locator("b").inner_text() == f"{total['cells']}{marks[total['verdict']]}"
    assert "of 90" in page.inner_text("#samples")
    assert page.locator("#doublet-rates .point").count() == 3
    assert page.locator("#tag-signals .point").count() == 12
    assert not page.locator("main img").count()
    assert page.locator("#pools a").all_inner_texts() == [MARKUP[0], "a#1 ?%é"]
    assert (page.problems, len(page.requests)) == ([], 1)
    page.locator("#pools a").last.click()
    assert page.inner_text("body") == "First report"


def test_two_hundred_pools_fit_a_few_screens_can_be_filtered_and_print_whole(page, tmp_path):  # noqa: F811
    first = store(tmp_path, "first")
    problem = finding("low_purity", "warn", "B is impure.", samples=["B"])
    edit(first, lambda summary: summary.update(with_findings(summary, [problem])))
    for number in range(199):
        shutil.copy(first, first.with_name(f"run{number}.summary.json"))
    combine(first.parent, tmp_path)
    open_page(page, tmp_path)
    assert page.evaluate("document.documentElement.scrollHeight") < 4 * 900
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    assert page.locator(".point p:visible").count() == 0
    page.fill("#pools .filter", "RUN19")
    assert page.locator("#pools tbody tr:visible").count() == 10
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.locator(".point p:visible").count() == 200
    assert page.locator("#pools tbody tr:visible").count() == 200
    assert page.problems == []
