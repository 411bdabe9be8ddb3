"""The conda profile, from a copy of the committed files, with nothing of ours installed."""

import os
import shutil
import subprocess

import pytest
from pipeline.launch import DATA, ROOT, lists_in, nextflow, plain_lists


@pytest.mark.skipif(not any(map(shutil.which, ("conda", "micromamba"))), reason="needs conda or micromamba")
def test_a_bare_clone_runs_from_reads_to_calls(tmp_path):
    clone, decoy = tmp_path / "clone", tmp_path / "decoy"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    # Another version on PATH must not be the one that runs.
    decoy.mkdir()
    (decoy / "scdemultiplex").symlink_to(shutil.which("false"))
    env = {"PATH": f"{decoy}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
    run = nextflow(clone, "run", ".", "-profile", "test,conda", env=env)

    options = ("--genetics", DATA / "pool1.bam", "--variants", DATA / "sites.vcf")
    sheet = ("--samples", DATA / "project.csv", "--pool", "pool1")
    assert lists_in(run.results / "pool1") == plain_lists(
        tmp_path / "plain", DATA / "pool1.h5", *sheet, *options
    )
    assert (run.results / "project.report.html").stat().st_size
    assert all("# conda environment" in script for script in run.scripts(".command.run"))
    assert len([path for path in (clone / "work/conda").glob("env-*") if path.is_dir()]) == 1
