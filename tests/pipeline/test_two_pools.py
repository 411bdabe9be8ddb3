"""One run of the test profile."""

import gzip
import json
import shutil
import subprocess

import pytest
from pipeline.launch import DATA, lists_in, pipeline, plain_lists, read_rows

from scdemultiplex import __version__


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return pipeline(tmp_path_factory.mktemp("two_pools"))


@pytest.mark.parametrize(("pool", "counts"), [("pool1", "pool1.h5"), ("pool2", "pool2.csv")])
def test_lists_are_those_of_the_plain_command(run, tmp_path, pool, counts):
    expected = plain_lists(tmp_path, DATA / counts, "--samples", DATA / f"{pool}.samples.csv")
    assert lists_in(run.results / pool) == expected


def test_one_table_holds_every_sample(run):
    assert [(row["pool"], row["sample"], row["id"]) for row in run.samples] == [
        ("pool1", "donor_A", "pool1__donor_A"),
        ("pool1", "donor_B", "pool1__donor_B"),
        ("pool1", "donor_C", "pool1__donor_C"),
        ("pool2", "Müller's $HOME", "pool2__Muller_s_HOME"),
        ("pool2", "a/b", "pool2__a_b"),
        ("pool2", "NA", "pool2__NA"),
        ("pool2", "001", "pool2__001"),
        ("pool2", "not stained", "pool2__not_stained"),
    ]
    for row in run.samples:
        assert len((run.results / row["barcodes"]).read_text().split()) == int(row["cells"])
    assert [row["sample"] for row in run.samples if row["cells"] == "0"] == ["not stained"]


def test_a_pool_with_rna_is_split(run):
    pool = run.results / "pool1"
    barcodes = gzip.decompress((pool / "pool1.matrices/donor_A/barcodes.tsv.gz").read_bytes())
    assert barcodes == (pool / "pool1.barcodes/donor_A.txt").read_bytes()
    assert not list(run.results.glob("pool2/*.matrices"))


def test_warnings_reach_the_user(run):
    warnings = json.loads((run.results / "pool2/pool2.summary.json").read_bytes())["warnings"]
    assert warnings
    assert [line for line in run.output.splitlines() if line.startswith("WARN: pool2: ")] == [
        f"WARN: pool2: {warning}" for warning in warnings
    ]


def test_multiqc_finds_both_pools_and_the_versions(run, tmp_path):
    subprocess.run(["multiqc", run.results, "--outdir", tmp_path, "--no-version-check"], check=True)
    data = tmp_path / "multiqc_data"
    rows = read_rows(next(data.glob("multiqc_scdemultiplex*.txt")), "\t")
    assert [row["Sample"] for row in rows] == ["pool1", "pool2"]
    assert __version__ in (data / "multiqc_software_versions.txt").read_text()


def test_resume_runs_nothing_again(run):
    samples = run.samples
    shutil.rmtree(run.results)
    resumed = pipeline(run.folder, "-resume")
    assert [task["status"] for task in resumed.tasks] == ["CACHED"] * 3
    assert resumed.samples == samples
    assert (resumed.results / "pool2/pool2.report.html").exists()
