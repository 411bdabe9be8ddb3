import pytest
from report.browsing import browser, page  # noqa: F401

from scdemultiplex import demultiplex
from scdemultiplex.simulation import simulate_counts


@pytest.fixture(scope="session")
def clean():
    return demultiplex(simulate_counts(2000, 5)[0])
