"""What a user does on the pages, in Chromium."""

import gzip
import io
import json
from zipfile import ZipFile

import pytest
import scipy.io
import scipy.sparse
from playwright.sync_api import expect


def settle(page):
    expect(page.locator("#activity")).to_be_hidden()


def choose(page, role, *paths):
    """Choose files, or one folder, for a field, and wait until they are checked."""
    page.evaluate("document.getElementById('task').textContent = ''")
    page.set_input_files(f"#{role}-{'folder' if paths[0].is_dir() else 'files'}", paths)
    expect(page.locator("#task")).not_to_be_empty()
    settle(page)


def drop(page, selector, *paths):
    """Drop files or folders as the system does, and do not wait."""
    page.locator(selector).scroll_into_view_if_needed()
    box = page.locator(selector).bounding_box()
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send(
            "Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 5, "y": box["y"] + 5, "data": data}
        )


def held(page, role):
    """The names of a field's files."""
    return page.locator(f"#{role} .held li:not(.note)")


def run(page, button="Run"):
    with page.expect_navigation(url="**/result"):
        page.get_by_role("button", name=button, exact=True).click()
    expect(page.locator("#preview")).to_contain_text("singlets")


def download(page, selector="#download"):
    with page.expect_download() as saved:
        page.click(selector)
    return saved.value.path().read_bytes()


def downloaded(page, selector="#download"):
    return ZipFile(io.BytesIO(download(page, selector)))


def summary_of(page):
    return json.loads(downloaded(page).read("results/pool.summary.json"))


def tab_to(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"The keyboard does not reach {selector}")


def write_matrix(folder, counts, ids=None, kind="Antibody Capture"):
    """A matrix folder as Cell Ranger's. Returns its three files."""
    folder.mkdir(parents=True)
    features = [
        f"{id_}\t{name}\t{kind}" for id_, name in zip(ids or counts.columns, counts.columns, strict=True)
    ]
    for name, lines in (("barcodes", counts.index), ("features", features)):
        (folder / f"{name}.tsv.gz").write_bytes(gzip.compress("\n".join([*lines, ""]).encode()))
    with gzip.open(folder / "matrix.mtx.gz", "wb") as file:
        scipy.io.mmwrite(file, scipy.sparse.coo_array(counts.to_numpy().T))
    return sorted(folder.iterdir())
