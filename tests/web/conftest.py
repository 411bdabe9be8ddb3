import pandas as pd
import pytest
from report.browsing import browser, page  # noqa: F401
from web.serving import serving

from scdemultiplex.simulation import simulate_counts, write_pool

NO_DRAWING = "window.Plotly = { newPlot() {} }"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as client:
        yield client


@pytest.fixture
def counts():
    return simulate_counts(1500, 3, quality="fair")[0]


@pytest.fixture
def table(counts, tmp_path):
    counts.to_csv(tmp_path / "my pool.csv")
    return tmp_path / "my pool.csv"


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A folder with Cell Ranger's `outs` and cellsnp-lite's `cellsnp`."""
    folder = tmp_path_factory.mktemp("simulated")
    write_pool(folder, 600, 3, sites=300)
    return folder


@pytest.fixture
def figures():
    """Has the report's figures drawn, which takes most of a test's time."""


@pytest.fixture
def visit(page, server, request):  # noqa: F811
    """The first page. The test fails if anything is asked of another address, or a script fails."""
    if "figures" not in request.fixturenames:
        page.context.route(
            "**/plotly.js", lambda route: route.fulfill(body=NO_DRAWING, content_type="text/javascript")
        )
    page.goto(server.address)
    yield page
    assert all(url.startswith(f"{server.address}/") for url in page.requests)
    assert [problem for problem in page.problems if "Failed to load resource" not in problem] == []


@pytest.fixture
def two_wells(tmp_path):
    """A table as from cellranger aggr, whose second well is ten times as deep."""
    first, second = (simulate_counts(700, 3, seed=seed)[0] for seed in range(2))
    second = (10 * second).rename(lambda barcode: barcode.replace("-1", "-2"))
    pd.concat([first, second]).to_csv(tmp_path / "aggr.csv")
    return tmp_path / "aggr.csv"
