"""Every output shows the verdict of the summary, and the exit status follows it."""

import json
import re
from html import unescape

import anndata
import pandas as pd
import pytest
from diagnosis.accidents import SHEET, intact, thinned, unstained
from typer.testing import CliRunner
from web.serving import finish, serving, start, upload

from scdemultiplex import annotate, combine
from scdemultiplex.cli import app
from scdemultiplex.core.findings import finding_text, headline

POOLS = {"pass": intact, "warn": lambda: thinned("HTO_3", 12), "fail": lambda: unstained("HTO_3")}


@pytest.fixture(params=POOLS)
def verdict(request, tmp_path, monkeypatch):
    """The verdict that is due to counts.csv with samples.csv, in the working folder."""
    monkeypatch.chdir(tmp_path)
    POOLS[request.param]().assign(HTO_7=0).to_csv("counts.csv")
    pd.DataFrame(SHEET.items(), columns=["sample", "tags"]).to_csv("samples.csv", index=False)
    return request.param


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as client:
        yield client


def run(*options):
    return CliRunner().invoke(
        app, ["run", "counts.csv", "--samples", "samples.csv", "--outdir", "out", *options]
    )


def assert_page_shows(page, summary):
    assert f'class="verdict {summary["verdict"]}" id="verdict"' in page
    assert headline(summary) in unescape(page)
    assert re.findall(r'data-code="(\w+)"', page) == [found["code"] for found in summary["findings"]]
    assert re.findall(r'<tr class="(\w+)">\s*<th><span class="name">(\w+)', page) == [
        (sample["verdict"], sample["name"]) for sample in summary["samples"]
    ]


def test_each_output_gives_the_same_verdict(verdict, server, tmp_path):
    terminal = run("--fail-on", "warn")
    summary = json.loads((tmp_path / "out/pool.summary.json").read_text())
    samples = {sample["name"]: sample["verdict"] for sample in summary["samples"]}
    assert summary["verdict"] == samples["C"] == verdict
    assert terminal.exit_code == (0 if verdict == "pass" else 3)

    assert f"Verdict: {verdict}. {headline(summary)}" in terminal.stderr
    assert all(finding_text(found) in terminal.stderr for found in summary["findings"])
    assert re.search(rf"^C .* {verdict}$", terminal.stderr, re.MULTILINE)

    assert_page_shows((tmp_path / "out/pool.report.html").read_text(encoding="utf-8"), summary)
    assert json.loads((tmp_path / "out/pool_mqc.json").read_text())["data"]["pool"]["verdict"] == verdict

    pool = upload(server, tmp_path / "counts.csv", samples=tmp_path / "samples.csv")
    assert_page_shows(server.get(finish(server, start(server, pool, "run"))["next"]).text, summary)

    counts = pd.read_csv("counts.csv", index_col=0)
    data = anndata.AnnData(obs=counts[[]])
    annotate(data, counts, samples=SHEET)
    assert data.uns["demux"]["verdict"] == verdict
    assert data.uns["demux"]["samples"].set_index("name")["verdict"].to_dict() == samples

    project = combine("out")
    assert project.summary["verdict"] == project.pools["verdict"].item() == verdict
    assert project.samples.set_index("sample")["verdict"].to_dict().items() >= {"C": verdict}.items()


def test_only_a_verdict_as_bad_as_fail_on_changes_the_exit_status(verdict):
    assert run("--no-report", "--fail-on", "fail").exit_code == (3 if verdict == "fail" else 0)
    quiet = run("--no-report", "--quiet")
    assert quiet.exit_code == 0
    assert "Note:" not in quiet.stderr
    assert (quiet.stderr == "") == (verdict == "pass")
