"""`split` of a run's own results: what it takes from them, and what a rerun does to its matrices."""

import json
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest

import scdemultiplex.splitting
from scdemultiplex import InputError, combine, demultiplex
from scdemultiplex.core.settings import Settings
from scdemultiplex.inputs import Request
from scdemultiplex.outputs.bundle import Outputs
from scdemultiplex.request import run_job
from scdemultiplex.simulation import simulate_counts
from scdemultiplex.simulation.alleles import simulate_alleles, write_cellsnp
from scdemultiplex.splitting import split_matrix

SHEET = "sample,tags,donor,dose,reason,a/b\nA,HTO_1,007,0.50,=flu,x\nB,HTO_2,8,,cold,y\n"
SWAPPED = "sample,tags\nB,HTO_1\nA,HTO_2\n"


@pytest.fixture
def run(simulated, tmp_path):
    def run(sheet, prefix="pool"):
        (tmp_path / "sheet.csv").write_text(sheet)
        outputs = Outputs(tmp_path / "out", prefix, report=False)
        return run_job(Request(simulated / "outs", samples=tmp_path / "sheet.csv"), Settings(), outputs)

    return run


@pytest.fixture
def split(simulated, tmp_path):
    def split(calls="out/pool.calls.csv", prefix="pool", kind="mtx", summary=None):
        return split_matrix(simulated / "outs", tmp_path / calls, tmp_path / "out", prefix, kind, summary)

    return split


def test_the_sheets_columns_reach_every_matrix_as_typed(run, split, tmp_path):
    run(SHEET)
    columns = ["donor", "dose", "sheet_reason", "a_b"]
    split(kind="h5ad")
    for name, expected in {
        "A": "007,0.50,=flu,x",
        "B": "8,,cold,y",
        "HTO_3": ",,,",
        "Doublet": ",,,",
    }.items():
        obs = anndata.read_h5ad(tmp_path / f"out/pool.matrices/{name}.h5ad").obs
        assert {",".join(row) for row in obs[columns].to_numpy()} == {expected}
    split()
    table = pd.read_csv(tmp_path / "out/pool.matrices/A/calls.csv", dtype=str)
    assert {",".join(row) for row in table[[*columns, "reason"]].to_numpy()} == {"007,0.50,'=flu,x,one_label"}


def test_every_matrix_carries_its_samples_verdict_and_purity(run, split, tmp_path):
    summary = run("sample,tags,sex\nA,HTO_1,M\nB,HTO_2,M\nC,HTO_3,M\nD,HTO_4,M\n").summary
    samples = {sample["name"]: sample for sample in summary["samples"]}
    assert (summary["verdict"], {samples[name]["verdict"] for name in "AB"}) == ("fail", {"pass", "fail"})
    split(kind="h5ad", prefix="anndata")
    split()
    for name in ("A", "B", "Doublet"):
        data = anndata.read_h5ad(tmp_path / f"out/anndata.matrices/{name}.h5ad")
        for obs in (data.obs, pd.read_csv(tmp_path / f"out/pool.matrices/{name}/calls.csv")):
            assert set(obs["pool_verdict"]) == {"fail"}
            own = obs[["sample_verdict", "sample_purity"]].dropna(how="all").drop_duplicates()
            expected = [[samples[name]["verdict"], samples[name]["purity"]]] if name in samples else []
            assert own.to_numpy().tolist() == expected
        findings = data.uns["scdemultiplex"]["findings"]
        assert findings["message"].tolist() == [finding["message"] for finding in summary["findings"]]


def test_a_pool_with_no_tags_is_split_by_donor_and_joins_a_project(tmp_path):
    donors = np.stack([np.repeat([0, 1], [200, 100]), np.full(300, -1)])
    barcodes = list(simulate_counts(300, 2)[0].index)
    write_cellsnp(tmp_path / "alleles", barcodes, *simulate_alleles(donors, 500, 100))
    genes = pd.DataFrame({"A": np.arange(300), "B": 1}, barcodes)
    genes.to_csv(tmp_path / "genes.csv")
    out = tmp_path / "out"
    result = run_job(Request(tmp_path / "alleles"), Settings(), Outputs(out, "pool", report=False))
    split_matrix(tmp_path / "genes.csv", out / "pool.calls.csv", out, "pool", "h5ad")
    combine(out, out, h5ad="project")
    second, project = (
        anndata.read_h5ad(out / name) for name in ("pool.matrices/donor2.h5ad", "project.h5ad")
    )
    assert second.n_obs > 90
    assert second.X[:, 0].toarray().min() >= 200
    assert set(second.obs["sample_verdict"]) == {result.summary["samples"][1]["verdict"]}
    assert set(project.obs["sample"]) == {"pool:donor1", "pool:donor2"}  # numbers hold within one pool only
    np.testing.assert_array_equal(project.X.toarray(), genes.loc[project.obs["barcode"]])
    assert not project.obsm


def test_single_files_need_the_summary_named_and_a_genetic_donor_keeps_its_own_column(run, split, tmp_path):
    run(SHEET).calls.assign(donor="0").to_csv(tmp_path / "staged.csv")
    split("staged.csv", kind="h5ad")
    assert set(anndata.read_h5ad(tmp_path / "out/pool.matrices/A.h5ad").obs["donor"]) == {"0"}
    split("staged.csv", kind="h5ad", summary=tmp_path / "out/pool.summary.json")
    obs = anndata.read_h5ad(tmp_path / "out/pool.matrices/A.h5ad").obs
    assert (set(obs["donor"]), set(obs["genetic_donor"])) == ({"007"}, {"0"})


def test_a_result_saved_from_python_is_split_though_it_names_no_files(simulated, split, tmp_path):
    (tmp_path / "sheet.csv").write_text(SHEET)
    result = demultiplex(simulated / "outs", samples=tmp_path / "sheet.csv", rna=False)
    result.calls.to_csv(tmp_path / "saved.calls.csv")
    (tmp_path / "saved.summary.json").write_text(json.dumps(result.summary))
    split("saved.calls.csv")
    assert set(pd.read_csv(tmp_path / "out/pool.matrices/A/calls.csv", dtype=str)["donor"]) == {"007"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sample,tags", "not the summary of a pool"),
        ('{"schema_version": 1, "matrices": []}', "not the summary of a pool"),
        ('{"schema_version": 2}', "newer"),
        ('{"schema_version": 1, "pools": []}', "summary of a project"),
    ],
)
def test_a_wrong_summary_is_refused(split, simulated, tmp_path, text, cause):
    (tmp_path / "a.calls.csv").write_text((simulated / "truth.csv").read_text().replace("truth", "call"))
    (tmp_path / "a.summary.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        split("a.calls.csv")


def test_another_pools_summary_is_refused(run, split, tmp_path):
    run(SHEET).calls.assign(assignment="Z").to_csv(tmp_path / "other.csv")
    with pytest.raises(InputError, match="none of the samples"):
        split("other.csv", summary=tmp_path / "out/pool.summary.json")


def test_matrices_stay_while_their_calls_do_and_go_with_them(run, split, tmp_path, caplog):
    run(SHEET)
    split()
    split(prefix="second")
    split(shutil.copy(tmp_path / "out/pool.calls.csv", tmp_path / "mine.csv"), prefix="mine")
    run(SHEET)
    run(SWAPPED, prefix="another")
    assert len(list(tmp_path.glob("out/*.matrices"))) == 3
    assert not caplog.text
    run(SWAPPED)
    left = {path.name for path in tmp_path.glob("out/*") if "split" in path.name or "matrices" in path.name}
    assert left == {"mine.matrices", "mine.split.json", ".mine.split.scdemultiplex.json"}
    assert "pool.matrices, pool.split.json, second.matrices" in caplog.text


def test_matrices_in_a_folder_nearby_are_named_when_their_calls_go(run, simulated, tmp_path, caplog):
    run(SHEET)
    folders = [tmp_path, tmp_path / "by_sample", tmp_path / "out/inside"]
    for folder in folders:
        split_matrix(simulated / "outs", tmp_path / "out/pool.calls.csv", folder, "pool")
    run(SHEET)
    assert not caplog.text
    run(SWAPPED)
    assert [message.split()[1] for message in caplog.messages] == [f"{f}/pool.matrices" for f in folders]


def test_a_corrected_donor_or_matrices_of_the_first_release_go_too(run, split, tmp_path):
    run(SHEET)
    split()
    run(SHEET.replace("007", "009"))
    assert not (tmp_path / "out/pool.matrices").exists()
    split()
    record = tmp_path / "out/.pool.split.scdemultiplex.json"
    record.write_text(json.dumps({"version": 1, "files": json.loads(record.read_text())["files"]}))
    run(SWAPPED)
    assert not (tmp_path / "out/pool.matrices").exists()


def test_calls_that_are_replaced_during_a_split_give_no_matrices(run, split, tmp_path, monkeypatch):
    run(SHEET)
    monkeypatch.setattr(scdemultiplex.splitting, "write_contig_tables", lambda *_: run(SWAPPED) and [])
    with pytest.raises(InputError, match="changed while this command ran"):
        split()
    assert not (tmp_path / "out/pool.matrices").exists()


def test_results_of_the_first_release_are_split_and_left_untouched(request, tmp_path):
    stored = shutil.copytree(request.config.rootpath / "tests/cli/stored/0.1.0", tmp_path / "stored")
    changed = (stored / "results").stat().st_mtime_ns
    done = split_matrix(stored / "counts.csv", stored / "results/pool.calls.csv", tmp_path / "out", "pool")
    summary = json.loads((stored / "results/pool.summary.json").read_text())
    assert [m["cells"] for m in done["matrices"][:3]] == [s["cells"] for s in summary["samples"]]
    assert (stored / "results").stat().st_mtime_ns == changed
