import numpy as np
import pytest
from scipy import sparse

from scdemultiplex.core.workers import consume_in_background
from scdemultiplex.outputs import matrices


@pytest.mark.parametrize("seed", range(10))
def test_lines_are_those_of_the_obvious_loop(seed, monkeypatch):
    monkeypatch.setattr(matrices, "PIECE_ENTRIES", 7)
    rng = np.random.default_rng(seed)
    barcodes, features = rng.choice([1, 10, 100, 1001]), rng.choice([1, 9, 10, 1000])
    counts = np.zeros((barcodes, features), dtype=np.int32)
    places = rng.integers(barcodes, size=200), rng.integers(features, size=200)
    counts[places] = rng.choice([1, 9, 10, 9999, 99_999, 100_000, 2**31 - 1][: 3 + seed], 200)
    counts[-1, -1] = 5
    blocks = map(sparse.csr_matrix, np.array_split(counts, min(barcodes, 3)))
    expected = "".join(f"{f + 1} {b + 1} {counts[b, f]}\n" for b, f in np.argwhere(counts))
    assert b"".join(matrices.entry_lines(blocks)).decode() == expected


@pytest.mark.parametrize("failing", [0, 2])
def test_a_failure_in_the_background_is_raised(failing):
    with pytest.raises(ZeroDivisionError):
        consume_in_background(lambda piece: 1 / (piece - failing), range(3))
