import shutil

from playwright.sync_api import expect
from project.results import across, called, edit, store
from report.browsing import MARKUP, browser, page, wait_until_drawn  # noqa: F401

from scdemultiplex import combine
from scdemultiplex.core.findings import finding, with_findings
from scdemultiplex.core.settings import Settings
from scdemultiplex.inputs import Request
from scdemultiplex.outputs.bundle import Outputs
from scdemultiplex.report import render_report
from scdemultiplex.request import run_job
from scdemultiplex.simulation import write_pool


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
    assert {total["verdict"] for total in project.summary["sample_totals"]} >= {"pass", "fail"}
    for total in project.summary["sample_totals"]:
        row = page.locator("#samples tr", has=page.get_by_role("rowheader", name=total["name"], exact=True))
        assert row.locator(".status, b").all_inner_texts() == [total["verdict"], str(total["cells"])]
    assert "of 90" in page.inner_text("#samples")
    assert page.locator("#doublet-rates .point").count() == 3
    assert page.locator("#tag-signals .point").count() == 12
    assert not page.locator("main img").count()
    assert page.locator("#pools a").all_inner_texts() == [MARKUP[0], "a#1 ?%é"]
    assert (page.problems, len(page.requests)) == ([], 1)
    page.locator("#pools a").last.click()
    assert page.frame_locator("iframe:visible").locator("body").inner_text() == "First report"


def test_a_pool_that_fails_only_in_the_project_opens_under_that_failure(page, tmp_path):  # noqa: F811
    one_staining = 4 * [{"stained_pool": "mix"}]
    for name, samples in (("a", "ABCD"), ("b", "ABCD"), ("c", "BACD")):
        report = render_report(called(samples, 0), name=name) if name == "c" else f"Report of {name}"
        store(tmp_path, name, samples, metadata=one_staining, page=report)
    combine(tmp_path, tmp_path)
    open_page(page, tmp_path)
    page.locator("#pools").get_by_role("link", name="c", exact=True).click()
    banner = page.locator(".pool-report:visible .verdict")
    expect(banner.locator("h2")).to_have_text("c fails in this project.")
    expect(banner).to_contain_text("are swapped")
    expect(banner).to_be_in_viewport(ratio=1)
    report = page.frame_locator("iframe:visible")
    expect(report.locator("#verdict")).to_have_class("verdict pass")
    expect(report.locator("body[data-drawn]")).to_be_attached()
    assert page.problems == []

    page.go_back()
    page.locator("#pools").get_by_role("link", name="a", exact=True).click()
    expect(page.locator("body")).to_have_text("Report of a")


def test_reused_names_show_each_donor_and_metadata_leaves_the_verdict_in_sight(page, tmp_path):  # noqa: F811
    metadata = 4 * [{f"long_column_name_{n}": f"a value with some words {n}" for n in range(8)}]
    for batch in "123":
        donors = [f"P{batch}", f"P{batch}", "reference", "reference"]
        store(
            tmp_path,
            f"batch{batch}",
            donor=donors,
            metadata=metadata,
            expected_cells=4 * [90],
            doublets=4 * [3],
        )
    project = combine(tmp_path, tmp_path)
    open_page(page, tmp_path)
    table = page.get_by_label("Cells by sample")
    assert table.locator(".donor").all_inner_texts() == 2 * ["P1", "P2", "P3"] + 2 * ["reference"]
    first, total = table.locator("tbody tr").first, project.summary["sample_totals"][0]
    assert first.locator("td").all_inner_texts()[:5] == [
        *("P1", "pass", str(total["cells"]), f"{total['purity']:.1%}", str(total["doublets"]))
    ]
    expect(first).to_contain_text("long_column_name_7: a value with some words 7")
    for media, width in (("screen", 1280), ("screen", 900), ("print", 760)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert table.evaluate("box => box.scrollWidth <= box.clientWidth")
        assert table.locator("table").evaluate("table => table.getBoundingClientRect().right <= innerWidth")


def test_pools_without_tags_show_nothing_empty_and_their_numbered_donors_stay_apart(page, tmp_path):  # noqa: F811
    for seed in range(2):
        write_pool(tmp_path / f"pool{seed}", 600, 3, sites=300, seed=seed, donor_seed=seed)
        outputs = Outputs(tmp_path / "calls", f"day{seed}", report=False)
        run_job(Request(tmp_path / f"pool{seed}/cellsnp"), Settings(), outputs)
    project = combine(tmp_path / "calls", tmp_path)
    assert project.samples["sample"].tolist() == 2 * ["donor1", "donor2", "donor3"]
    assert (project.summary["sample_totals"], project.summary["donor_totals"]) == ([], [])
    assert (project.summary["verdict"], across(project)) == ("pass", [])
    open_page(page, tmp_path)
    sections = page.locator("section").evaluate_all("all => all.map(each => each.id)")
    assert sections == ["verdict", "pools", "samples", "doublets"]
    assert "tag" not in page.inner_text("#doublets")
    assert page.locator("a[href='#tags'], td:empty").count() == 0
    assert page.problems == []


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
