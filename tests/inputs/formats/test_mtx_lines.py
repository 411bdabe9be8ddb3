"""Picking a Matrix Market file's lines gives what parsing them all gives."""

import numpy as np
import pandas as pd
import pytest
from inputs import writers as w

from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs import files, open_matrix
from scdemultiplex.inputs.formats import mtx

LINES = ["{} {} {}\n", "{}\t{}\t{}.0\r\n", "  {} {} {}\n\n", "{:05} {} {}\n"]


def dense(blocks, shape):
    values = np.zeros(shape)
    for block in blocks:
        np.add.at(values, (block.feature, block.barcode), block.count)
    return values


@pytest.mark.parametrize("seed", range(8))
def test_picked_rows_are_those_of_the_whole(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PIECE_BYTES", 9000)
    rng = np.random.default_rng(seed)
    values = rng.poisson(0.3, (1200, 12))
    w.matrix_folder(tmp_path, pd.DataFrame(values.T, w.barcodes(rng, 12)).add_prefix("f"))
    places = rng.permutation(np.argwhere(values))
    body = "".join(LINES[seed % 4].format(i + 1, j + 1, values[i, j]) for i, j in places)
    banner = f"%%MatrixMarket matrix coordinate real general\n1200 12 {len(places)}\n"
    w.put(tmp_path / "matrix.mtx.gz", banner + body.rstrip())
    with open_matrix(tmp_path) as matrix:
        for rows in ([], [0, 9, 99], range(995, 1004), range(1190, 1200), rng.choice(1200, 30)):
            wanted = np.isin(np.arange(1200), rows)
            np.testing.assert_array_equal(
                dense(matrix.entries(wanted), values.shape), values * wanted[:, None]
            )


def test_a_sample_of_the_genes_tells_cells_from_empty_droplets(tmp_path, monkeypatch):
    monkeypatch.setattr(mtx, "_SAMPLED_ENTRIES", 8)
    counts = w.pool(cells=1500)  # by their tags alone, all would pass for cells
    rates = np.where(np.arange(1500) < 600, 5, 0.02)[:, None]
    genes = pd.DataFrame(np.random.default_rng(0).poisson(rates * 3, (1500, 150)), counts.index).add_prefix(
        "g"
    )
    table, types = genes.join(counts // 5), [w.GENE] * 150 + [w.ANTIBODY] * 3
    with open_matrix(w.matrix_folder(tmp_path / "all", table, types)) as matrix:
        skimmed = dense(matrix.entries(sum_only=np.arange(153) < 150), table.T.shape)
    assert np.count_nonzero(skimmed[:150]) < np.count_nonzero(genes) / 5
    ratios = skimmed[:150, :600].sum(axis=0) / genes[:600].sum(axis=1)
    assert ratios.mean() == pytest.approx(1, abs=0.03)
    assert ratios.min() > 0.25
    with pytest.raises(InputError, match="unfiltered"):
        w.load(tmp_path / "all")
    w.assert_holds(w.load(w.matrix_folder(tmp_path / "cells", table[:600], types)), counts[:600] // 5)
