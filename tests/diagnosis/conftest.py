from copy import deepcopy

import pytest

from scdemultiplex import demultiplex
from scdemultiplex.diagnosis import diagnose
from scdemultiplex.simulation import simulate_counts


@pytest.fixture(scope="session")
def good():
    """A good pool whose five samples, A to E, are declared."""
    counts = simulate_counts(2000, 5)[0]
    return demultiplex(counts, samples=dict(zip("ABCDE", counts, strict=True)))


@pytest.fixture
def summary(good):
    return deepcopy(good.summary)


@pytest.fixture
def judge(good, summary):
    """Judge `summary` anew, after a test has changed it."""
    return lambda: diagnose(summary, good.calls)
