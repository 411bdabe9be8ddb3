import pytest
from report.browsing import browser, page, wait_until_drawn  # noqa: F401

from scdemultiplex import demultiplex
from scdemultiplex.report import render_report
from scdemultiplex.simulation import simulate_counts


@pytest.fixture(scope="session")
def clean():
    return demultiplex(simulate_counts(2000, 5)[0])


@pytest.fixture
def show(page, tmp_path):  # noqa: F811
    """Open a report. The test fails on any console error or network request."""
    path = tmp_path / "report.html"

    def show(result, name="pool"):
        path.write_text(render_report(result, name=name), encoding="utf-8")
        page.goto(path.as_uri())
        wait_until_drawn(page)
        return page

    yield show
    assert page.problems == []
    assert page.requests == [path.as_uri()]
