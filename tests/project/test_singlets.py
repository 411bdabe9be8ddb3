import gc
import shutil
import tracemalloc

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from project.results import TAGS, across, called, store
from scipy import sparse

from scdemultiplex import InputError, combine
from scdemultiplex.outputs.hdf5 import write_h5
from scdemultiplex.outputs.matrices import OutputMatrix
from scdemultiplex.splitting import split_matrix

GENES = [f"ENSG{number}" for number in range(12)]


def pool_with_rna(root, name, samples="ABCD", *, genes=GENES, others=(), split="mtx", seed=0, **facts):
    """Store a result and its matrix, and return that as barcodes x ids."""
    folder, pool = store(root, name, samples, seed=seed, **facts).parent, called(samples, seed).pool
    features = pd.DataFrame(
        [(tag, tag, "Antibody Capture") for tag in TAGS]
        + [(gene, gene.replace("ENSG11", "ENSG10").lower(), "Gene Expression") for gene in genes]
        + [(other, other, kind) for other, kind in others],
        columns=["id", "name", "feature_type"],
    )
    random = np.random.default_rng(list(name.encode())).poisson(1, (400, len(features) - 4))
    counts = pd.DataFrame(np.hstack([pool.counts, random]), pool.barcodes, features["id"]).iloc[::-1]
    values = sparse.csr_matrix(counts.to_numpy(np.int32))
    write_h5(OutputMatrix(list(counts.index), features, values.nnz, [values]), folder / "rna.h5")
    if split:
        split_matrix(folder / "rna.h5", folder / f"{name}.calls.csv", folder, name, split)
    return counts


def counts_of(data, pool):
    cells = data[data.obs["pool"] == pool]
    return pd.DataFrame(cells.X.toarray(), cells.obs["barcode"], cells.var["gene_ids"])


def test_one_file_holds_every_singlet_with_its_counts_calls_and_metadata(tmp_path):
    names = ("=A", "7", "C", "D")
    proteins = [("CD4", "Antibody Capture"), ("HLA-A/B", "Antibody Capture")]
    facts = {"donor": list("wxyz"), "metadata": 4 * [{"dose": "007", "pool": "mine"}]}
    matrices = {
        "a": pool_with_rna(tmp_path, "a", names),
        "b": pool_with_rna(tmp_path, "b", names, genes=GENES[::-1], others=proteins, split="h5ad", **facts),
        "c": pool_with_rna(tmp_path, "c", None, split=None),
    }
    (tmp_path / "pools.csv").write_text("pool,rna\na,\nb,\nc,c/rna.h5\n")
    project = combine(tmp_path, tmp_path, pools=tmp_path / "pools.csv", h5ad="project")
    data = anndata.read_h5ad(tmp_path / "project.h5ad")

    assert across(project) == []
    assert project.summary["matrices"] == [
        {"file": "project.h5ad", "sample": None, "donor": None, "cells": data.n_obs}
    ]
    assert data.n_obs == project.summary["classes"]["singlets"]
    assert data.obs_names.is_unique
    assert data.var_names.is_unique
    assert data.var["gene_ids"].tolist() == GENES
    for pool, matrix in matrices.items():
        counts, own = counts_of(data, pool), data[data.obs["pool"] == pool]
        assert (counts.to_numpy() == matrix.loc[counts.index, GENES].to_numpy()).all()
        assert (own.obsm["tags"][TAGS].to_numpy() == matrix.loc[counts.index, TAGS].to_numpy()).all()
        calls = called(None if pool == "c" else names, 0).calls.loc[counts.index]
        assert own.obs["assignment"].tolist() == calls["assignment"].tolist()
        assert own.obs["probability"].tolist() == pytest.approx(calls["probability"].tolist(), abs=1e-4)
    in_b = data.obs["pool"] == "b"
    assert data.obsm["proteins"][~in_b].isna().all(axis=None)
    measured = matrices["b"].loc[data.obs["barcode"][in_b], "HLA-A/B"]
    assert data.obsm["proteins"]["HLA-A_B"][in_b].tolist() == measured.tolist()
    assert set(data.obs["sample"]) == {*names, *(f"c:{tag}" for tag in TAGS)}
    assert data.obs.loc[in_b, ["donor", "dose", "sheet_pool"]].iloc[0].tolist() == ["w", "007", "mine"]
    assert data.obs["dose"][~in_b].isna().all()
    data.write_h5ad(tmp_path / "saved again.h5ad")
    backed = anndata.read_h5ad(tmp_path / "project.h5ad", backed="r")
    assert (data.X[500:503] != backed[500:503].to_memory().X).nnz == 0
    backed.file.close()


def test_the_cells_carry_the_projects_verdicts_though_their_pools_passed_alone(tmp_path):
    for name, samples in (("a", "ABCD"), ("b", "ABCD"), ("c", "BACD")):
        pool_with_rna(tmp_path, name, samples, split=None)
    rows = "".join(f"{name},mix,{name}/rna.h5\n" for name in "abc")
    (tmp_path / "pools.csv").write_text("pool,stained_pool,rna\n" + rows)
    project = combine(tmp_path, tmp_path, pools=tmp_path / "pools.csv", h5ad="project")
    data = anndata.read_h5ad(tmp_path / "project.h5ad")
    failed = data.obs.query("sample_verdict == 'fail'")
    assert set(zip(failed["pool"], failed["sample"], strict=True)) == {("c", "A"), ("c", "B")}
    assert set(data.obs.query("pool_verdict == 'fail'")["pool"]) == {"c"}
    purities = project.samples.set_index(["pool", "sample"])["purity"].to_dict()
    assert data.obs.groupby(["pool", "sample"], observed=True)["sample_purity"].max().to_dict() == purities
    stored = data.uns["scdemultiplex"]
    assert (stored["verdict"], *stored["findings"].iloc[0][["code", "pools"]]) == ("fail", "sample_swap", "c")


def test_the_sheets_counts_serve_where_they_hold_genes(tmp_path):
    matrix = pool_with_rna(tmp_path, "a", split=None)
    pool_with_rna(tmp_path, "b", split=None)[TAGS].to_csv(tmp_path / "tags.csv")
    (tmp_path / "pools.csv").write_text("pool,counts\na,a/rna.h5\nb,tags.csv\n")
    project = combine(tmp_path, tmp_path, pools=tmp_path / "pools.csv", h5ad="project")
    assert across(project) == [("no_matrix", "warn", ["b"], [])]
    counts = counts_of(anndata.read_h5ad(tmp_path / "project.h5ad"), "a")
    np.testing.assert_array_equal(counts, matrix.loc[counts.index, GENES])


def test_a_later_pools_corrected_counts_keep_their_fractions(tmp_path):
    matrices = {name: pool_with_rna(tmp_path, name, split=None)[GENES] for name in "ab"}
    matrices["b"] *= 20.3
    anndata.AnnData(matrices["b"].rename_axis(columns=None)).write_h5ad(tmp_path / "soupx.h5ad")
    (tmp_path / "pools.csv").write_text("pool,rna\na,a/rna.h5\nb,soupx.h5ad\n")
    combine(tmp_path, tmp_path, pools=tmp_path / "pools.csv", h5ad="project")
    for name, matrix in matrices.items():
        counts = counts_of(anndata.read_h5ad(tmp_path / "project.h5ad"), name)
        np.testing.assert_array_equal(counts, matrix.loc[counts.index])


def test_text_is_stored_as_plain_strings_which_r_can_read_and_in_the_same_bytes(tmp_path):
    pool_with_rna(tmp_path, "a", split="h5ad", donor=list("wxyz"))
    for outdir in ("first", "second"):
        combine(tmp_path / "a", tmp_path / outdir, h5ad="project")
    for path in (tmp_path / "first/project.h5ad", tmp_path / "a/a.matrices/A.h5ad"):
        with h5py.File(path) as file:
            nodes = []
            file.visit(nodes.append)
            kinds = {file[node].attrs.get("encoding-type") for node in nodes}
            texts = {"string", "string-array", "categorical"}
            assert kinds == {None, "array", "csr_matrix", "dataframe", "dict", *texts}
            assert not any(h5py.h5o.get_info(file[node].id).ctime for node in ["/", *nodes])
    assert len({(tmp_path / outdir / "project.h5ad").read_bytes() for outdir in ("first", "second")}) == 1


def test_a_column_of_the_calls_that_a_pool_lacks_is_missing_there(tmp_path):
    for name in "ab":
        pool_with_rna(tmp_path, name, split=None)
    calls = pd.read_csv(tmp_path / "b/b.calls.csv").assign(rna_molecules=900, rna_group="1: LYZ")
    calls.to_csv(tmp_path / "b/b.calls.csv", index=False)
    (tmp_path / "pools.csv").write_text("pool,rna\na,a/rna.h5\nb,b/rna.h5\n")
    combine(tmp_path, tmp_path, pools=tmp_path / "pools.csv", h5ad="project")
    obs = anndata.read_h5ad(tmp_path / "project.h5ad").obs.set_index("pool")[["rna_molecules", "rna_group"]]
    assert obs.loc["a"].isna().all(axis=None)
    assert obs.loc["b"].drop_duplicates().to_numpy().tolist() == [[900, "1: LYZ"]]


def test_a_file_for_each_sample_joins_named_samples_alone_and_a_rerun_replaces_them(tmp_path):
    for name, samples, seed in (("a", "ABCD", 0), ("b", "ABCD", 1), ("c", None, 0), ("d", None, 0)):
        pool_with_rna(tmp_path, name, samples, seed=seed)
    project = combine(tmp_path, tmp_path, h5ad="samples")
    written = {matrix["sample"]: matrix for matrix in project.summary["matrices"]}
    assert len(written) == len(list(tmp_path.glob("project.samples/*"))) == 12
    for sample, pools in (("B", ["a", "b"]), ("d:HTO_1", ["d"])):
        obs = anndata.read_h5ad(tmp_path / written[sample]["file"]).obs
        assert (obs["pool"].unique().tolist(), set(obs["sample"])) == (pools, {sample})
        assert len(obs) == written[sample]["cells"]
    combine(tmp_path, tmp_path)
    assert not (tmp_path / "project.samples").exists()


def test_donors_who_share_a_name_get_a_file_each(tmp_path):
    for name, donors in (("a", "wxyz"), ("b", "vxyz"), ("c", [None, *"xyz"])):
        pool_with_rna(tmp_path, name, donor=list(donors))
    project = combine(tmp_path, tmp_path, h5ad="samples")
    pools = {
        path.stem: "".join(anndata.read_h5ad(path).obs["pool"].unique())
        for path in tmp_path.glob("project.samples/*")
    }
    assert pools == {"A_w": "a", "A_v": "b", "A": "c", "B": "abc", "C": "abc", "D": "abc"}
    files, totals = (
        {(row[name], row["donor"]): row["cells"] for row in project.summary[rows]}
        for rows, name in (("matrices", "sample"), ("sample_totals", "name"))
    )
    assert files == totals


def test_different_genes_are_joined_by_id_and_what_is_missing_is_told(tmp_path):
    pool_with_rna(tmp_path, "a", others=[("guide", "CRISPR Guide Capture")])
    second = pool_with_rna(tmp_path, "b", genes=["GFP", *GENES[2:]])
    store(tmp_path, "c")
    project = combine(tmp_path, tmp_path, h5ad="project")
    assert across(project) == [
        ("genes_differ", "warn", ["a", "b"], []),
        ("no_matrix", "warn", ["c"], []),
        ("features_left_out", "note", ["a"], []),
    ]
    data = anndata.read_h5ad(tmp_path / "project.h5ad")
    counts = counts_of(data, "b")
    assert data.var.query("not in_every_pool")["gene_ids"].tolist() == [*GENES[:2], "GFP"]
    assert (counts == second.reindex(counts.index, columns=counts.columns, fill_value=0)).all(axis=None)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"genes": [f"MUS{n}" for n in range(12)]}, "only 0 of its 12 ids match"),
        ({"genes": []}, "has no genes"),
    ],
)
def test_genes_that_cannot_be_joined_are_refused_and_earlier_outputs_stay(tmp_path, second, message):
    pool_with_rna(tmp_path, "a")
    combine(tmp_path, tmp_path / "out", h5ad="project")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    pool_with_rna(tmp_path, "b", **second)
    with pytest.raises(InputError, match=message):
        combine(tmp_path, tmp_path / "out", h5ad="project")
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_no_matrix_a_stale_one_and_another_pools_are_refused(tmp_path):
    pool_with_rna(tmp_path / "old", "a")
    new = store(tmp_path / "new", "a", "BACD").parent
    with pytest.raises(InputError, match="none has any"):
        combine(new, new, h5ad="project")
    shutil.copy(tmp_path / "old/a/a.split.json", new)
    with pytest.raises(InputError, match="made from other calls"):
        combine(new, new, h5ad="project")
    (tmp_path / "pools.csv").write_text("pool,rna\nb,old/a/rna.h5\n")
    with pytest.raises(InputError, match=r"Only 0 of the \d+ barcodes in the calls of b .* in rna\.h5"):
        combine(store(tmp_path, "b", seed=1), new, pools=tmp_path / "pools.csv", h5ad="project")


def test_memory_does_not_grow_with_the_pools_counts(tmp_path, monkeypatch, request):
    monkeypatch.setattr("scdemultiplex.project.render_page", lambda summary: "")  # it would set the peak
    pool_with_rna(tmp_path, "a", genes=[f"G{number}" for number in range(300)], split=None)

    def peak(pools):
        rows = [f"{shutil.copytree(tmp_path / 'a', tmp_path / f'{pools}_{n}').name}" for n in range(pools)]
        (tmp_path / "pools.csv").write_text(
            "".join(["pool,result,rna\n", *(f"{r},{r},a/rna.h5\n" for r in rows)])
        )
        gc.collect()
        tracemalloc.start()
        combine(pools=tmp_path / "pools.csv", outdir=tmp_path / "out", h5ad="project")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # for the imports
    request.addfinalizer(gc.enable)
    gc.disable()  # as it nearly is in the command
    assert peak(6) < 1.2 * peak(2)
