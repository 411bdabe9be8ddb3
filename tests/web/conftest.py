import pytest
from report.browsing import browser, page  # noqa: F401
from web.serving import serving

from scdemultiplex.simulation import simulate_counts


@pytest.fixture(scope="module")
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
