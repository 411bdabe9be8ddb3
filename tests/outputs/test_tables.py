import numpy as np
import pandas as pd
import pytest

from scdemultiplex.core.workers import Workers
from scdemultiplex.outputs import tables


@pytest.mark.parametrize("threads", [1, 3])
def test_the_calls_are_written_as_pandas_writes_them(threads, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_BYTES", 500)
    rng = np.random.default_rng(0)
    barcodes = [f"{rng.choice(['', 'Zürich_', 'a,b'], p=[0.9, 0.05, 0.05])}{number}" for number in range(300)]
    columns = {
        "assignment": pd.Categorical(rng.choice(["Müller", 'a "b"', "", "x,y", "two\nlines"], 300)),
        "probability": np.where(rng.random(300) < 0.2, np.nan, rng.random(300)),
        "total_count": rng.integers(0, 10**10, 300),
    }
    calls = pd.DataFrame(columns, pd.Index(barcodes, name="barcode"))
    tables.write_calls(calls, tmp_path / "calls.csv", Workers(threads))
    expected = calls.to_csv(float_format="%.4f", lineterminator="\n")
    assert (tmp_path / "calls.csv").read_bytes() == expected.encode()
