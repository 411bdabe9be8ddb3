"""The pipeline in the image of `make image` and the SIF of `make sif`."""

import os
import shutil
import subprocess

import pytest
from pipeline.launch import DATA, ROOT, lists_in, pipeline, plain_lists, write_rows

from scdemultiplex import __version__

TOOL = os.environ["CONTAINER_TOOL"]  # docker or podman: the one that built the image
IMAGE = f"scdemultiplex.invalid/scdemultiplex:{__version__}"
SIF = ROOT / "containers" / f"scdemultiplex.invalid-scdemultiplex-{__version__}.img"
REAL = ROOT.parent / "shared/cases/real_cellranger_outs/outs"
SIMULATED, BAM, SITES = DATA / "pool1.h5", DATA / "pool1.bam", DATA / "sites.vcf"
NOBODY = 54321

# Nothing is pulled. Where root itself lacks some capabilities, Apptainer starts only with --no-privs.
SITE_CONFIG = """\
docker.runOptions = '--pull=never -u $(id -u):$(id -g)'
podman.runOptions = '--pull=never'
apptainer.runOptions = '--no-privs'
singularity.runOptions = '--no-privs'
"""


def require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module")
def pools(tmp_path_factory):
    """Each pool's row, and the lists that the plain command gives it. The public one needs ../shared."""
    folder = tmp_path_factory.mktemp("plain")
    row = {"pool": "simulated", "counts": SIMULATED, "rna": SIMULATED, "bam": BAM, "variants": SITES}
    pools = [(row, plain_lists(folder / "simulated", SIMULATED, "--genetics", BAM, "--variants", SITES))]
    if REAL.exists():
        pools.append(({"pool": "real", "counts": REAL, "rna": REAL}, plain_lists(folder / "real", REAL)))
    return pools


def check_run(folder, pools, profile, *arguments, env=None):
    (folder / "site.config").write_text(SITE_CONFIG)
    sheet = write_rows(folder / "pools.csv", [row for row, _ in pools])
    run = pipeline(
        folder, "-c", "site.config", "--input", sheet, *arguments, profile=f"test,{profile}", env=env
    )
    for row, expected in pools:
        results = run.results / row["pool"]
        assert lists_in(results) == expected
        assert next(results.glob("*.report.html")).stat().st_size
        assert list(results.glob("*.matrices/*"))
    assert run.summary("simulated")["genetics"]["used"]
    launchers = run.scripts(".command.run")
    assert len(launchers) == 3 + 2 * len(pools)
    return launchers


@pytest.mark.parametrize("engine", [TOOL, "apptainer", "singularity"])
def test_default_image(tmp_path, pools, engine):
    require(engine)
    image = IMAGE if engine == TOOL else str(SIF)
    assert all(f"{engine} " in text and image in text for text in check_run(tmp_path, pools, engine))


def test_slurm_with_a_sif_of_the_users_own(tmp_path, pools, slurm):
    require("apptainer")
    own = shutil.copyfile(SIF, tmp_path / "own.sif")
    options = ("--container", own, "--queue", "hashing")
    launchers = check_run(tmp_path, pools, "slurm,apptainer", *options, env=slurm)
    assert all("#SBATCH -p hashing" in text and str(own) in text for text in launchers)
    jobs = subprocess.check_output(["squeue", "-h", "-t", "all"], env=os.environ | slurm, text=True)
    assert len(jobs.splitlines()) == len(launchers)


def run_confined(folder, script):
    folder.chmod(0o777)
    options = [f"--user={NOBODY}:{NOBODY}", "--read-only", "--network=none", "--env=HOME=/nowhere"]
    options += ["--read-only-tmpfs=false"] if TOOL == "podman" else []
    options += [f"--volume={folder}:/task", "--workdir=/task", "--rm", "--pull=never"]
    done = subprocess.run(
        [TOOL, "run", *options, IMAGE, "bash", "-ec", script], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_any_user_read_only_with_no_home_and_no_network(tmp_path, pools):
    shutil.copytree(DATA, tmp_path, dirs_exist_ok=True)
    done = run_confined(
        tmp_path,
        "for tool in ps awk date grep sed tail tee; do command -v $tool; done;"
        "trap 'chmod -R a+rwX out' EXIT;"
        "scdemultiplex run pool1.h5 --genetics pool1.bam --variants sites.vcf --threads 2 --outdir out -q;"
        "scdemultiplex split pool1.h5 --calls out/pool.calls.csv --outdir out --format h5ad --quiet",
    )
    assert done.stderr == ""
    assert lists_in(tmp_path / "out") == pools[0][1]
    assert (tmp_path / "out/pool.report.html").stat().st_size
    assert (tmp_path / "out/pool.matrices/HTO_1.h5ad").exists()


def test_the_pipelines_script_may_come_first_on_path_as_in_the_cloud(tmp_path):
    shutil.copy(ROOT / "bin/scdemultiplex", tmp_path)
    assert __version__ in run_confined(tmp_path, "PATH=/task:$PATH; scdemultiplex --version").stdout
