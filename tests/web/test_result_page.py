"""A result's page in a real browser: the verdict, moving cutoffs, and the download."""

import io
import json
import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect
from report.browsing import MARKUP, wait_until_drawn
from web.serving import unpack_and_repeat
from web.steps import choose, download, downloaded, run, summary_of, tab_to

from scdemultiplex.core.findings import headline
from scdemultiplex.simulation import simulate_counts


def cutoff_of(page, title):
    return page.get_by_label(f"Cutoff of {title}", exact=True)


def test_upload_drag_rerun_and_download(visit, figures, counts, table, tmp_path):
    choose(visit, "counts", table)
    visit.get_by_label("Sample of HTO_1").fill("donor A")
    run(visit)
    wait_until_drawn(visit)
    singlets, before = visit.inner_text(".tile.singlets"), visit.inner_text("#preview")

    visit.get_by_role("link", name="Adjust cutoffs").click()
    line = visit.locator("#tag-0 .scatterlayer .js-line").last.bounding_box()  # the knob lies on the cutoff
    x, y = line["x"] + line["width"] / 2, line["y"] + line["height"] / 2
    visit.mouse.move(x, y)
    visit.mouse.down()
    visit.mouse.move(x + 70, y, steps=4)
    visit.mouse.up()
    cutoff = int(cutoff_of(visit, "HTO_1").input_value())
    above = counts["HTO_1"] > cutoff
    expect(visit.locator("output").first).to_have_text(f"{above.sum():,} cells above a count of {cutoff:,}")
    assert visit.inner_text("#preview") != before
    expect(visit.locator("#stale")).to_be_visible()

    visit.get_by_label("Min. probability").fill("0.8")
    run(visit, "Rerun")
    assert visit.inner_text(".tile.singlets") != singlets
    assert "--min-probability 0.8" in visit.inner_text("#command")
    folder = tmp_path / "unpacked"
    unpack_and_repeat(download(visit), folder)
    assert (folder / "command.sh").read_text().splitlines()[-1] == visit.inner_text("#command")
    assert (folder / "cutoffs.csv").read_text() == f"tag,count\nHTO_1,{cutoff}\n"
    assert (folder / "samples.csv").read_text() == "tag,sample\nHTO_1,donor A\n"
    listed = (folder / "results/pool.barcodes/donor_A.txt").read_text().split()
    assert set() < set(listed) <= set(counts.index[above])


def test_the_example_by_keyboard_alone(visit):
    tab_to(visit, "#example")
    visit.keyboard.press("Enter")
    expect(visit.locator("#ticked")).to_have_text("6 of 6 ticked")
    tab_to(visit, "[type=radio]")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        visit.keyboard.press(key)
    expect(visit.locator("#adjust")).to_contain_text("Cutoffs decide every call", use_inner_text=True)
    expect(visit.locator("#preview")).to_contain_text("singlets")
    fitted = visit.inner_text("#preview")

    tab_to(visit, ".slider")
    visit.keyboard.press("PageUp")
    expect(visit.locator("#preview")).not_to_have_text(fitted)
    tab_to(visit, ".cutoff-control button")
    visit.keyboard.press("Enter")
    expect(visit.locator("#preview")).to_have_text(fitted)

    tab_to(visit, ".cutoff-control input")
    visit.keyboard.type("20")
    with visit.expect_navigation():
        visit.keyboard.press("Enter")
    expect(visit.locator("output").first).to_contain_text("above a count of 20")
    expect(visit.locator("#preview")).to_contain_text(visit.inner_text(".singlets span").split(" in ")[0])


def test_a_cutoff_belongs_to_its_well(visit, two_wells):
    def calls_of_well_2():
        calls = pd.read_csv(io.BytesIO(downloaded(visit).read("results/pool.calls.csv")), index_col=0)
        return calls["assignment"][calls.index.str.endswith("-2")]

    choose(visit, "counts", two_wells)
    run(visit)
    before, fitted = calls_of_well_2(), int(cutoff_of(visit, "HTO_3, well 1").input_value())
    other = cutoff_of(visit, "HTO_3, well 2").input_value()
    visit.get_by_label("Drag the cutoff of HTO_3, well 1").press("ArrowRight")
    assert fitted < (moved := int(cutoff_of(visit, "HTO_3, well 1").input_value())) <= 1.03 * fitted + 1
    run(visit, "Rerun")
    expect(cutoff_of(visit, "HTO_3, well 2")).to_have_value(other)
    assert downloaded(visit).read("cutoffs.csv").decode() == f"tag,well,count\nHTO_3,well 1,{moved}\n"
    assert calls_of_well_2().equals(before)


def test_a_reload_and_the_way_back_lose_nothing(visit, table):
    choose(visit, "counts", table)
    visit.get_by_label("Sample of HTO_1").fill("donor A")
    states = [{"task": "Held up", "share": 0.5}]
    visit.route("**/tasks/*", lambda route: route.fulfill(json=states[0]) if states else route.continue_())
    visit.click("#run")
    expect(visit.locator("#task")).to_have_text("Held up")
    visit.reload()
    expect(visit.locator("#task")).to_have_text("Held up")
    states.clear()
    expect(visit.locator("#preview")).to_contain_text("singlets")

    cutoff_of(visit, "HTO_2").fill("33")
    visit.reload()
    expect(cutoff_of(visit, "HTO_2")).to_have_value("33")
    expect(visit.locator("#stale")).to_be_visible()
    visit.get_by_role("link", name="Change files, tags or names").click()
    expect(visit.get_by_label("Sample of HTO_1")).to_have_value("donor A")
    expect(cutoff_of(visit, "HTO_2")).to_have_value("33")
    run(visit)
    assert downloaded(visit).read("cutoffs.csv") == b"tag,count\nHTO_2,33\n"


def test_a_result_shows_and_prints_only_what_it_was_made_with(visit, table):
    def shows_the_first():
        expect(cutoff_of(visit, "HTO_1")).to_have_value(fitted)
        expect(visit.locator("#stale")).to_be_hidden()

    choose(visit, "counts", table)
    run(visit)
    fitted = cutoff_of(visit, "HTO_1").input_value()
    cutoff_of(visit, "HTO_1").fill("777")
    expect(visit.locator("output").first).to_contain_text("777")
    visit.emulate_media(media="print")
    printed = visit.locator("figure:has(#tag-0) figcaption").inner_text()
    assert ("777" in printed, f"above {fitted} " in printed) == (False, True)
    visit.emulate_media(media="screen")

    run(visit, "Rerun")
    visit.go_back()
    shows_the_first()
    visit.go_forward()
    expect(cutoff_of(visit, "HTO_1")).to_have_value("777")
    visit.get_by_role("link", name="Change files, tags or names").click()
    visit.get_by_role("link", name="Result 1").click()
    shows_the_first()
    visit.get_by_role("link", name="Change files, tags or names").click()
    expect(cutoff_of(visit, "HTO_1")).to_have_value("")


def test_the_page_goes_on_when_the_server_answers_again(visit, table):
    choose(visit, "counts", table)
    visit.route("**/tasks/*", lambda route: route.abort())
    visit.click("#run")
    expect(visit.get_by_text("The server does not answer")).to_be_visible()
    visit.unroute("**/tasks/*")
    expect(visit.locator("#preview")).to_contain_text("singlets")

    visit.route("**/preview", lambda route: route.abort())
    cutoff_of(visit, "HTO_1").fill("33")
    expect(visit.get_by_text("The server does not answer")).to_be_visible()
    visit.unroute("**/preview")
    expect(visit.locator("output").first).to_contain_text("above a count of 33")
    expect(visit.locator(".error:visible")).to_have_count(0)


def test_a_wrong_value_in_a_folded_histogram_is_pointed_at(visit, counts, tmp_path):
    unused = np.random.default_rng(0).poisson(0.2, (len(counts), 5))
    counts.join(pd.DataFrame(unused, counts.index, [f"HTO_{n}" for n in range(4, 9)])).to_csv(
        tmp_path / "t.csv"
    )
    choose(visit, "counts", tmp_path / "t.csv")
    run(visit)
    visit.click("#tags summary")
    cutoff_of(visit, "HTO_8").fill("-3")
    visit.click("#tags summary")
    visit.click("#rerun")
    expect(cutoff_of(visit, "HTO_8")).to_be_focused()


def test_a_tag_with_a_list_and_no_cutoff_is_not_said_to_be_left_out(visit, table):
    def without_first_cutoff(route):
        answer = route.fetch().json()
        answer["tags"][0] |= {"count": None, "above": 0}
        route.fulfill(json=answer)

    visit.route("**/preview", without_first_cutoff)
    choose(visit, "counts", table)
    run(visit)
    cells = summary_of(visit)["samples"][0]["cells"]
    expect(visit.locator("output").first).to_contain_text(f"This run gave the tag {cells} singlets")


def test_the_verdict_is_the_summarys_in_the_pages_own_words(visit, tmp_path):
    simulate_counts(1500, 4, quality="poor")[0].iloc[:, :3].to_csv(tmp_path / "poor.csv")
    choose(visit, "counts", tmp_path / "poor.csv")
    visit.get_by_label("Sample of HTO_1").fill("my --tags sample")
    run(visit)
    summary = summary_of(visit)
    assert summary["verdict"] != "pass"
    expect(visit.locator(f"#verdict.{summary['verdict']} h2")).to_have_text(headline(summary))
    assert any("--" in finding["advice"] for finding in summary["findings"])
    text = visit.inner_text("main").replace(visit.inner_text("#command"), "")
    assert "Samples in the “Hashtags and samples” table: my --tags sample" in text
    assert re.findall(r"(?<!\w)--\w+|samples\.csv", text.replace("my --tags sample", "")) == []

    links = visit.locator("main a[href*='#']").evaluate_all("links => links.map(link => link.href)")
    assert links
    for link in sorted(set(links)):
        visit.goto(link)
        expect(visit.locator(f"#{link.split('#')[1]}")).to_have_count(1)


def test_markup_in_names_stays_text(visit, figures, tmp_path):
    path = tmp_path / f"{MARKUP[0]} $(echo x).csv"
    path.write_text("nothing\n")
    choose(visit, "counts", path)
    expect(visit.locator(".error:visible")).to_contain_text(path.name)
    visit.click("#run")
    expect(visit.locator("#error")).to_contain_text(path.name)

    simulate_counts(1500, len(MARKUP))[0].set_axis(MARKUP, axis=1).to_csv(path)
    choose(visit, "counts", path)
    expect(visit.locator("[data-tag] th")).to_have_text(MARKUP)
    names = [f"{name}, two" for name in MARKUP]
    for field, name in zip(visit.locator("[data-fills=samples]").all(), names, strict=True):
        field.fill(name)
    visit.fill("#name", "<i>it's")
    run(visit)
    for field in visit.locator(".cutoff-control input").all():
        field.fill("40")
    run(visit, "Rerun")
    wait_until_drawn(visit)
    assert visit.locator("#samples .name").all_inner_texts() == names
    assert path.name in visit.inner_text("header")
    assert visit.locator("main img, main i").count() == 0
    unpack_and_repeat(download(visit), tmp_path / "unpacked")
    summary = json.loads((tmp_path / "unpacked/results/<i>it's.summary.json").read_text())
    assert [tag["wells"][0]["cutoff_chosen"] for tag in summary["tags"]] == [True] * len(MARKUP)
