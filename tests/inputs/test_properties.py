"""From any format to the written files, with seeded pools."""

import numpy as np
import pandas as pd
import pytest
from inputs import writers as w
from typer.testing import CliRunner

import scdemultiplex
from scdemultiplex.cli import app
from scdemultiplex.simulation import simulate_counts

METHODS = ["joint", "betabinomial", "cutoff"]


def simulated(seed):
    return simulate_counts(400, 3 + seed, quality="fair", seed=seed)[0].rename_axis(index=None, columns=None)


def called(source, **options):
    return scdemultiplex.demultiplex(source, **options).calls["assignment"].astype(str).to_dict()


def run(*arguments):
    done = CliRunner().invoke(app, ["run", *map(str, arguments), "--prefix", "pool", "--no-report"])
    assert done.exit_code == 0, done.output


def test_every_format_gives_the_same_calls(tmp_path):
    counts = simulated(0)
    expected = called(counts)
    assert len(set(expected.values())) >= 4
    for number, (kind, write) in enumerate(w.FORMATS.items()):
        (tmp_path / str(number)).mkdir()
        assert called(write(counts, tmp_path / str(number))) == expected, kind


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_shuffling_cells_and_tags_changes_no_call(method, seed, tmp_path):
    counts, rng = simulated(seed), np.random.default_rng(seed)
    shuffled = counts.iloc[rng.permutation(len(counts)), rng.permutation(counts.shape[1])]
    assert called(w.FILES["h5"](shuffled, tmp_path), method=method) == called(counts, method=method)


@pytest.mark.parametrize("seed", range(3))
def test_each_barcode_lands_in_exactly_one_file(seed, tmp_path):
    counts = simulated(seed)
    cells = w.put(tmp_path / "cells.txt", w.lines(counts.index))
    samples = w.put(tmp_path / "samples.csv", "sample,tags\na/b,HTO_1\nA/B,HTO_2\n")
    source = w.kite(w.bare(w.with_empties(counts[10:], 200)), tmp_path, "counts_unfiltered")
    run(source, "--cells", cells, "--samples", samples, "--outdir", tmp_path / "out")
    listed = [line for path in (tmp_path / "out").rglob("*.txt") for line in path.read_text().splitlines()]
    assert sorted(listed) == sorted(counts.index)


@pytest.mark.parametrize("same_names", [True, False])
def test_own_calls_are_a_start(same_names, tmp_path):
    counts = simulated(0).rename(index="-{}".format)
    samples = w.put(tmp_path / "samples.csv", "sample,tags\n=a,HTO_1\nHTO_3,HTO_2\nHTO_2,HTO_3\n")
    run(w.FILES["csv"](counts, tmp_path), "--samples", samples, "--outdir", tmp_path / "out")
    path = tmp_path / "out/pool.calls.csv"
    loaded = w.load(counts, samples=samples if same_names else None, initial_calls=path)
    meaning = {"'=a": 0, "HTO_3": 1, "HTO_2": 2, "Negative": -1, "Doublet": -2}
    assert loaded.initial_calls.tolist() == pd.read_csv(path)["assignment"].map(meaning).tolist()
