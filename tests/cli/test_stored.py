"""`stored/RELEASE` holds a simulated pool, and what that release wrote for it. It opens in this one."""

import json
import shutil
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scdemultiplex

STORED = Path(__file__).with_name("stored")
WITH_GENETICS = ["--samples", "samples.csv", "--genetics", "cellsnp"]
INPUTS = {
    "0.1.0": ["counts.csv"],
    "0.2.0": ["counts.csv", *WITH_GENETICS],
    "0.3.0": ["counts.h5", *WITH_GENETICS],
    "0.4.0": ["counts.h5", *WITH_GENETICS],
}
CALLS = "results/pool.calls.csv"


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()))
def folder(request, tmp_path):
    return shutil.copytree(STORED / request.param, tmp_path / request.param)


def summary_of(folder):
    return json.loads((folder / "results/pool.summary.json").read_text())


def fields(value, path=""):
    """The paths of a JSON document's keys."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, path)}
    if isinstance(value, dict):
        return {
            field
            for key, item in value.items()
            for field in (f"{path}/{key}", *fields(item, f"{path}/{key}"))
        }
    return set()


def test_a_rerun_starts_from_them_replaces_them_and_keeps_their_fields(folder, execute):
    old, old_columns = summary_of(folder), list(pd.read_csv(folder / CALLS))
    assert old["version"] == folder.name
    scores = execute("scdemultiplex", "evaluate", CALLS, "--truth", "truth.csv", cwd=folder)
    assert "Mean F-score" in scores.stdout
    run = "scdemultiplex", "run", *INPUTS[folder.name], "--no-report", "--outdir"
    execute(*run, "again", "--initial-calls", CALLS, cwd=folder)
    execute(*run, "results", cwd=folder)
    assert fields(old) <= fields(summary_of(folder))
    assert list(pd.read_csv(folder / CALLS))[: len(old_columns)] == old_columns


def test_split_gives_each_sample_its_stored_list(folder, execute):
    cells = pd.read_csv(folder / CALLS, index_col="barcode").index
    genes = sparse.csr_matrix(np.arange(3 * len(cells)).reshape(-1, 3))
    anndata.AnnData(genes, obs=pd.DataFrame(index=cells)).write_h5ad(folder / "rna.h5ad")
    split = "split", "rna.h5ad", "--calls", CALLS, "--format", "h5ad", "--outdir", "split"
    execute("scdemultiplex", *split, cwd=folder)
    for sample in summary_of(folder)["samples"]:
        [path] = folder.glob(f"split/*/{sample['name']}.h5ad")
        assert (
            list(anndata.read_h5ad(path).obs_names)
            == (folder / "results" / sample["file"]).read_text().split()
        )


def test_combine_opens_them_beside_a_new_result_of_the_same_pool(folder, execute):
    run = "run", *INPUTS[folder.name], "--no-report", "--prefix", "new", "--outdir", "new"
    execute("scdemultiplex", *run, cwd=folder)
    project = scdemultiplex.combine([folder / "results", folder / "new"], folder / "project")
    old = project.samples.query("pool == 'pool'")
    assert dict(zip(old["sample"], old["cells"], strict=True)) == {
        sample["name"]: sample["cells"] for sample in summary_of(folder)["samples"]
    }
    assert "sample_swap" not in [found["code"] for found in project.summary["findings"]]
    assert (folder / "project/project.report.html").is_file()
