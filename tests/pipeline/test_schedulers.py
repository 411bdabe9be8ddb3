"""The slurm profile, with mocks of Slurm's commands first on PATH."""

import os

import pytest
from pipeline.launch import DATA, ROOT, nextflow, write_rows

from scdemultiplex import __version__

REFUSAL = "sbatch: error: invalid partition specified: typo"
# After the sheet's, one job ends as if out of memory, and one with Google Batch's status for lack of time.
KILLS_TWICE = """
echo >> "$MOCKS/jobs"
job=$(wc -l < "$MOCKS/jobs")
case $job in
    2) touch .command.begin; echo 137 > .exitcode ;;
    3) touch .command.begin; echo 50005 > .exitcode ;;
    *) bash .command.run > .command.log 2>&1 ;;
esac
echo "Submitted batch job $job"
"""
CONFIG = "executor.pollInterval = '200ms'\ntrace.fields = 'exit,memory,time'\ntrace.raw = true\n"


def on_mock_slurm(folder, sbatch, *arguments, **options):
    mocks = folder / "mocks"
    mocks.mkdir()
    for name, script in {"sbatch": sbatch, "squeue": "", "scancel": ""}.items():
        (mocks / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (mocks / name).chmod(0o755)
    (folder / "quick.config").write_text(CONFIG)
    env = {"MOCKS": str(mocks), "PATH": f"{mocks}{os.pathsep}{os.environ['PATH']}"}
    arguments = ("-profile", "slurm", "-c", "quick.config", "-stub", *arguments)
    return nextflow(folder, "run", ROOT, *arguments, env=env, **options)


@pytest.fixture(scope="module")
def refused(tmp_path_factory):
    """No job starts, so Docker is only named in their scripts."""
    folder = tmp_path_factory.mktemp("refused")
    (folder / "site.config").write_text("docker.enabled = true\ndocker.registry = 'registry.example'\n")
    arguments = ("-c", "site.config", "--input", DATA / "project.csv", "--queue", "typo")
    return on_mock_slurm(folder, f"echo '{REFUSAL}' >&2; exit 1", *arguments, succeeds=False)


def test_a_refused_job_ends_the_run_with_the_schedulers_words(refused):
    assert REFUSAL in refused.output
    assert any("#SBATCH -p typo" in script for script in refused.scripts(".command.run"))


def test_a_default_registry_does_not_redirect_the_image(refused):
    scripts = "".join(refused.scripts(".command.run"))
    assert f" scdemultiplex.invalid/scdemultiplex:{__version__} " in scripts
    assert "registry.example" not in scripts


def test_a_killed_job_is_retried_with_more(tmp_path):
    sheet = write_rows(tmp_path / "pools.csv", [{"pool": "p", "counts": DATA / "pool1.h5"}])
    attempts = on_mock_slurm(tmp_path, KILLS_TWICE, "--input", sheet).tasks[1:4]
    assert [task["exit"] for task in attempts] == ["137", "50005", "0"]
    assert [int(task["memory"]) / 2**30 for task in attempts] == [2, 8, 18]
    assert [int(task["time"]) / 60_000 for task in attempts] == [30, 60, 90]
