"""The command, as a process."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

import scdemultiplex
from scdemultiplex.calling.wells import THREADED_COUNTS
from scdemultiplex.core.settings import Settings
from scdemultiplex.outputs.bundle import Outputs
from scdemultiplex.request import Request, run_job
from scdemultiplex.simulation import simulate_counts

SCRIPT = Path(__file__).parents[2] / "bin" / "scdemultiplex"


def command(*arguments, cwd, status=0, python=(), **environment):
    done = subprocess.run(
        [sys.executable, *python, SCRIPT, *arguments],
        cwd=cwd,
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture
def folder(tmp_path):
    simulate_counts(500, 3)[0].to_csv(tmp_path / "counts.csv")
    return tmp_path


def test_the_files_hold_the_calls_of_the_python_api(folder):
    done = command("run", "counts.csv", "--outdir", "out", "--prefix", "run 1", cwd=folder)
    assert done.stdout == ""
    assert "HTO_3" in done.stderr
    expected = scdemultiplex.demultiplex(folder / "counts.csv").calls
    calls = pd.read_csv(folder / "out/run 1.calls.csv", index_col="barcode", keep_default_na=False)
    assert calls.to_dict("list") == expected.to_dict("list")
    summary = json.loads((folder / "out/run 1.summary.json").read_text())
    lists = {sample["name"]: sample["file"] for sample in summary["samples"]}
    for name, file in (lists | {"Doublet": "run 1.doublets.txt", "Negative": "run 1.negatives.txt"}).items():
        assert (folder / "out" / file).read_text().splitlines() == list(
            calls.index[calls["assignment"] == name]
        )
    assert (folder / "out/run 1.report.html").is_file()


def test_the_bytes_do_not_depend_on_locale_or_hashing(folder):
    (folder / "samples.csv").write_text("sample,tags\nMüller,HTO_1\n=1+1,HTO_2\n", encoding="utf-8")
    run = "run", "counts.csv", "--samples", "samples.csv", "--outdir"
    command(*run, "a", cwd=folder, PYTHONHASHSEED="1")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command(*run, "b", cwd=folder, PYTHONHASHSEED="2", OPENBLAS_NUM_THREADS="2", **plain)
    assert files(folder / "a") == files(folder / "b")
    assert b",'=1+1," in files(folder / "a")["pool.calls.csv"]


def test_the_bytes_do_not_depend_on_threads_in_a_pool_large_enough_to_start_them(tmp_path, monkeypatch):
    tags = 12
    simulate_counts(THREADED_COUNTS // tags + 1, tags, quality="fair")[0].to_csv(tmp_path / "counts.csv")
    started, start = [], threading.Thread.start
    monkeypatch.setattr(
        threading.Thread, "start", lambda thread: (started.append(thread.name), start(thread))
    )

    def starts_workers(outdir, threads):
        started.clear()
        outputs = Outputs(tmp_path / outdir, report=False)
        run_job(Request(tmp_path / "counts.csv"), Settings(threads=threads), outputs)
        return any(name.startswith("ThreadPoolExecutor") for name in started)

    assert starts_workers("three", 3)
    assert not starts_workers("one", 1)
    assert files(tmp_path / "one") == files(tmp_path / "three")


def test_bad_input_exits_1_and_keeps_the_earlier_results(folder):
    assert command("run", "counts.csv", "--outdir", "out", "--no-report", "--quiet", cwd=folder).stderr == ""
    before = files(folder / "out")
    assert "missing.csv" in command("run", "missing.csv", "--outdir", "out", cwd=folder, status=1).stderr
    assert files(folder / "out") == before


@pytest.mark.parametrize(
    "wrong", [["--fdr", "2"], ["--prefix", "../up"], ["--method", "best"], ["--rna", "x.h5", "--no-rna"]]
)
def test_wrong_usage_exits_2(folder, wrong):
    assert (
        wrong[0].lstrip("-")
        in command("run", "counts.csv", "--outdir", "out", *wrong, cwd=folder, status=2).stderr
    )
    assert not (folder / "out").exists()


def imported(*arguments, cwd):
    lines = command(*arguments, cwd=cwd, python=["-X", "importtime"]).stderr.splitlines()
    return {line.rsplit("|", 1)[-1].strip() for line in lines}


def test_heavy_libraries_load_only_where_they_are_needed(folder):
    assert "numpy" not in imported("--version", cwd=folder)
    loaded = imported("run", "counts.csv", "--outdir", "out", "--no-report", cwd=folder)
    assert "pandas" in loaded
    assert not loaded & {"anndata", "h5py", "sklearn", "plotly", "scipy.stats", "fastapi", "pysam"}
