"""The web page in a real browser."""

import json
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from playwright.sync_api import expect
from report.browsing import MARKUP, wait_until_drawn
from web.serving import ENVIRONMENT, LIMIT_MB, unpack_and_repeat

from scdemultiplex.simulation import simulate_counts


@pytest.fixture
def visit(page, server):
    """The first page. The test fails if anything is asked of another address."""
    page.goto(server.address)
    yield page
    assert all(url.startswith(f"{server.address}/") for url in page.requests)


def submit(page, path):
    page.set_input_files("#counts", path)
    page.get_by_role("button", name="Continue").click()


def run(page, button="Run"):
    with page.expect_navigation(url="**/runs/*"):
        page.get_by_role("button", name=button, exact=True).click()
    wait_until_drawn(page)


def download(page):
    with page.expect_download() as saved:
        page.click("#download")
    return saved.value.path().read_bytes()


def tab_to(page, selector):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"The keyboard does not reach {selector}")


def test_upload_drag_rerun_and_download(visit, counts, table, tmp_path):
    submit(visit, table)
    visit.get_by_label("Sample of HTO_1").fill("donor A")
    run(visit)
    singlets = visit.inner_text(".tile.singlets")

    expect(visit.locator("#preview")).to_contain_text("singlets")
    before = visit.inner_text("#preview")
    visit.get_by_role("link", name="Adjust cutoffs").click()
    line = visit.locator("#tag-0 .scatterlayer .js-line").last.bounding_box()  # the knob lies on the cutoff
    x, y = line["x"] + line["width"] / 2, line["y"] + line["height"] / 2
    visit.mouse.move(x, y)
    visit.mouse.down()
    visit.mouse.move(x + 70, y, steps=4)
    visit.mouse.up()
    cutoff = float(visit.get_by_label("Cutoff of HTO_1", exact=True).input_value())
    above = np.log1p(counts["HTO_1"] / np.exp(np.log1p(counts["HTO_1"]).mean())) > cutoff
    expect(visit.locator("output").first).to_contain_text(f"{above.sum():,} cells above")
    assert visit.inner_text("#preview") != before
    expect(visit.locator("#stale")).to_be_visible()

    visit.get_by_label("Min. probability").fill("0.8")
    run(visit, "Rerun")
    assert visit.inner_text(".tile.singlets") != singlets
    assert "set by hand for HTO_1" in visit.inner_text("header")
    assert "--min-probability 0.8" in visit.inner_text("#command")
    folder = tmp_path / "unpacked"
    unpack_and_repeat(download(visit), folder)
    assert (folder / "command.sh").read_text().splitlines()[-1] == visit.inner_text("#command")
    assert (folder / "cutoffs.csv").read_text() == f"tag,cutoff\nHTO_1,{cutoff}\n"
    assert (folder / "samples.csv").read_text() == "sample,tags\ndonor A,HTO_1\n"
    listed = (folder / "results/pool.barcodes/donor_A.txt").read_text().split()
    assert set() < set(listed) <= set(counts.index[above])

    visit.get_by_role("link", name="Change tags or names").click()
    expect(visit.get_by_label("Sample of HTO_1")).to_have_value("donor A")
    assert visit.problems == []


def test_the_example_by_keyboard_alone(visit):
    tab_to(visit, "#example")
    visit.keyboard.press("Enter")
    visit.wait_for_url("**/pools/*")
    tab_to(visit, "[type=radio]")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        visit.keyboard.press(key)
    wait_until_drawn(visit)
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
    visit.keyboard.type("2.5")
    visit.keyboard.press("Enter")
    expect(visit.locator(".parameters")).to_contain_text("HTO_1 2.5")
    expect(visit.locator("#preview")).to_contain_text(visit.inner_text(".singlets span").split(" in ")[0])
    assert visit.problems == []


def test_a_dropped_file_is_taken(visit, table):
    script = "text => { const d = new DataTransfer(); d.items.add(new File([text], 'pool.csv')); return d; }"
    visit.dispatch_event("#drop", "drop", {"dataTransfer": visit.evaluate_handle(script, table.read_text())})
    visit.get_by_role("button", name="Continue").click()
    expect(visit.locator("[data-tag] :checked")).to_have_count(3)


def test_a_bad_file_gets_the_words_of_the_command(visit, counts, table, tmp_path):
    (counts / 3).to_csv(tmp_path / "scaled.csv")
    command = ["scdemultiplex", "run", "scaled.csv", "--outdir", "out"]
    refusal = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True).stderr
    submit(visit, tmp_path / "scaled.csv")
    expect(visit.locator("#error")).to_have_text(refusal)
    assert "scaled.csv" in refusal

    submit(visit, table)
    visit.get_by_label("Sample of HTO_1").fill("Doublet")
    visit.get_by_role("button", name="Run").click()
    expect(visit.locator("#error")).to_contain_text("A sample cannot be named 'Doublet'")


def test_an_oversized_file_is_refused_before_it_is_sent(visit, tmp_path):
    (tmp_path / "large.h5").write_bytes(bytes(LIMIT_MB * 1_500_000))
    submit(visit, tmp_path / "large.h5")
    expect(visit.locator("#error")).to_contain_text(f"the limit is {LIMIT_MB} MB")
    assert not any("/files/" in url for url in visit.requests)


def test_markup_in_names_stays_text(visit, tmp_path):
    path = tmp_path / f"{MARKUP[0]} $(echo x).csv"
    simulate_counts(1500, len(MARKUP))[0].set_axis(MARKUP, axis=1).to_csv(path)
    submit(visit, path)
    expect(visit.locator("[data-tag] th")).to_have_text(MARKUP)
    names = [f"{name}, two" for name in MARKUP]
    for field, name in zip(visit.locator("[data-tag] [type=text]").all(), names, strict=True):
        field.fill(name)
    visit.fill("#name", "<i>it's")
    run(visit)
    for field in visit.locator(".cutoff-control input").all():
        field.fill("1.5")
    run(visit, "Rerun")
    assert visit.locator("#samples tbody th").all_inner_texts() == names
    assert path.name in visit.inner_text("header")
    assert visit.locator("main img, main i").count() == 0
    unpack_and_repeat(download(visit), tmp_path / "unpacked")
    summary = json.loads((tmp_path / "unpacked/results/<i>it's.summary.json").read_text())
    assert summary["parameters"]["cutoffs"] == dict.fromkeys(MARKUP, 1.5)
    assert visit.problems == []


def test_another_site_can_neither_drive_nor_read_it(page, server, tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
    before = set(server.temporary.rglob("*"))
    script = "([url, options]) => fetch(url, options).then(answer => answer.text(), () => '')"
    assert page.evaluate(script, [f"{server.address}/example", {"method": "POST", "mode": "no-cors"}]) == ""
    assert page.evaluate(script, [f"{server.address}/", {}]) == ""
    assert set(server.temporary.rglob("*")) == before
