import gzip
import io
import json
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from scdemultiplex import InputError
from scdemultiplex.inputs.barcodes import translate
from scdemultiplex.inputs.matrix import Block, Matrix, feature_table
from scdemultiplex.outputs import hdf5
from scdemultiplex.splitting import cutting, split_matrix

FILTERED = "outs/filtered_feature_bc_matrix"


def read_folder(folder):
    barcodes = pd.read_csv(folder / "barcodes.tsv.gz", header=None)[0]
    names = pd.read_csv(folder / "features.tsv.gz", header=None, sep="\t")[1]
    counts = scipy.io.mmread(folder / "matrix.mtx.gz", spmatrix=False).toarray().T
    return pd.DataFrame(counts, index=list(barcodes), columns=list(names))


def read_split(path):
    """A sample's counts and its calls."""
    if path.is_dir():
        return read_folder(path), pd.read_csv(path / "calls.csv", index_col="barcode")
    data = anndata.read_h5ad(path)
    return data.to_df(), data.obs


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def truth(simulated):
    table = pd.read_csv(simulated / "truth.csv", index_col="barcode").rename(columns={"truth": "assignment"})
    return table.assign(probability=0.5).sample(frac=1, random_state=0)


@pytest.fixture
def split(simulated, tmp_path):
    def run(table, source=FILTERED, kind="mtx", outdir="out"):
        table.to_csv(tmp_path / "calls.csv")
        return split_matrix(simulated / source, tmp_path / "calls.csv", tmp_path / outdir, "pool", kind)

    return run


@pytest.mark.parametrize("kind", ["mtx", "h5ad"])
@pytest.mark.parametrize("source", ["outs", f"{FILTERED}.h5", "outs/raw_feature_bc_matrix"])
def test_no_cell_or_count_is_lost(simulated, tmp_path, split, truth, source, kind, monkeypatch):
    monkeypatch.setattr(cutting, "BIN_CELLS", 100)
    monkeypatch.setattr(hdf5, "CHUNK_ENTRIES", 1000)
    summary = split(truth, source, kind)
    whole = read_folder(simulated / FILTERED)
    assert [matrix["classification"] for matrix in summary["matrices"]] == 6 * ["Singlet"] + [
        "Doublet",
        "Negative",
    ]
    for matrix in summary["matrices"]:
        counts, calls = read_split(tmp_path / "out" / matrix["file"])
        expected = truth[truth["assignment"] == matrix["name"]]
        pd.testing.assert_frame_equal(counts, whole.loc[expected.index], check_dtype=False, check_names=False)
        assert calls.to_dict("split") == expected.to_dict("split")
        assert (matrix["cells"], matrix["total_count"]) == (len(counts), counts.to_numpy().sum())
    everything = read_folder(simulated / source) if "raw" in source else whole
    left_out = everything.drop(whole.index)
    assert summary["left_out"] == {
        "expected": "raw" in source,
        "barcodes": len(left_out),
        "total_count": left_out.to_numpy().sum(),
    }


@pytest.mark.parametrize("seed", range(12))
def test_entries_that_come_in_any_order_are_sorted_by_cell(seed, monkeypatch):
    monkeypatch.setattr(cutting, "BIN_CELLS", 4)
    rng = np.random.default_rng(seed)
    barcode, feature, count = rng.integers([40, 7, 9], size=(60, 3)).T
    barcode, count = (np.sort(barcode), (count + 1) << 20) if seed % 2 else (barcode, count * 8000)
    count = count + np.where(np.arange(60) == 50, 25.25, 0) if seed % 3 == 0 else count
    stream = [Block(feature[at], barcode[at], count[at]) for at in np.split(np.arange(60), [0, 17, 18, 40])]
    names = np.array(list("abcdefg"))
    matrix = Matrix("m", "", feature_table(names, names), np.arange(40), lambda *_: iter(stream))
    indexes, groups = rng.permutation(40)[:30], np.split(rng.permutation(30), [1, 9])
    cut = cutting.CutMatrix(matrix, indexes, groups, io.BytesIO())
    dense = np.zeros((40, 7))
    np.add.at(dense, (barcode, feature), count)
    np.testing.assert_array_equal(cut.totals, dense.sum(axis=1))
    for group in groups:
        blocks = list(cut.blocks(group))
        assert cut.entries(group) == sum(block.nnz for block in blocks)
        np.testing.assert_array_equal(sparse.vstack(blocks).toarray(), dense[indexes[group]])


@pytest.mark.parametrize("kind", ["mtx", "h5ad"])
def test_a_corrected_matrix_is_cut_as_it_is(simulated, tmp_path, split, truth, kind, monkeypatch):
    monkeypatch.setattr(cutting, "BIN_CELLS", 100)
    whole = read_folder(simulated / FILTERED)
    corrected = whole * np.random.default_rng(0).uniform(0.8, 1, whole.shape)
    anndata.AnnData(corrected).write_h5ad(tmp_path / "soupx.h5ad")
    for matrix in split(truth, tmp_path / "soupx.h5ad", kind)["matrices"]:
        counts, _ = read_split(tmp_path / "out" / matrix["file"])
        np.testing.assert_array_equal(
            counts, corrected.loc[truth.index[truth["assignment"] == matrix["name"]]]
        )


@pytest.mark.parametrize("has_every_barcode", [False, True])
def test_calls_under_a_beads_other_barcode_get_their_own_counts(tmp_path, split, truth, has_every_barcode):
    calls = truth[:200]
    barcodes = [*translate(calls.index.to_numpy(object)), *(truth.index if has_every_barcode else [])]
    counts = pd.DataFrame({"Gene": 1}, barcodes)
    counts.iloc[:200, 0] = 1000 + np.arange(200)
    anndata.AnnData(counts).write_h5ad(tmp_path / "genes.h5ad")
    first = split(calls, tmp_path / "genes.h5ad")["matrices"][0]
    written = read_split(tmp_path / "out" / first["file"])[0]["Gene"]
    assert written.tolist() == (1000 + np.flatnonzero(calls["assignment"] == first["name"])).tolist()


@pytest.mark.parametrize("kind", ["mtx", "h5ad"])
def test_a_rerun_gives_the_same_bytes_and_leaves_no_stale_sample(tmp_path, split, truth, kind):
    split(truth.replace("HTO_1", "old"), kind=kind)
    (tmp_path / "out" / "notes.txt").write_text("mine")
    split(truth, kind=kind)
    split(truth, kind=kind, outdir="fresh")
    (tmp_path / "fresh" / "notes.txt").write_text("mine")
    assert files(tmp_path / "out") == files(tmp_path / "fresh")


@pytest.mark.parametrize("kind", ["mtx", "h5ad"])
def test_names_stay_text_and_inside_the_folder(tmp_path, split, truth, kind):
    names = {"HTO_1": "../up", "HTO_2": "a", "HTO_3": "A", "HTO_4": "=1+1", "HTO_5": "007", "HTO_6": "NA"}
    summary = split(truth.replace(names).assign(**{"a/b": "x"}), kind=kind)
    paths = {matrix["name"]: tmp_path / "out" / matrix["file"] for matrix in summary["matrices"]}
    assert set(paths) == {*names.values(), "Doublet", "Negative"}
    assert set(paths.values()) == set((tmp_path / "out" / "pool.matrices").iterdir())
    if kind == "h5ad":
        assert all(set(read_split(path)[1]["assignment"]) == {name} for name, path in paths.items())
    else:
        assert ",'=1+1," in (paths["=1+1"] / "calls.csv").read_text()


@pytest.mark.parametrize("kind", ["mtx", "h5ad"])
def test_cells_beyond_the_filtered_matrix_come_from_the_raw_one(simulated, tmp_path, split, truth, kind):
    raw = read_folder(simulated / "outs/raw_feature_bc_matrix")
    rescued = raw.index.difference(truth.index)[0]
    truth.loc[rescued] = ["rescued", 1.0]
    file = next(
        matrix["file"] for matrix in split(truth, "outs", kind)["matrices"] if matrix["name"] == "rescued"
    )
    np.testing.assert_array_equal(read_split(tmp_path / "out" / file)[0], raw.loc[[rescued]])


@pytest.mark.parametrize("kind", ["mtx", "h5ad"])
def test_a_sample_with_no_counts_still_opens(tmp_path, split, kind):
    obs, var = pd.DataFrame(index=["AAAC-1", "AAAG-1"]), pd.DataFrame(index=["Gene1", "Gene2"])
    anndata.AnnData(np.array([[0.0, 0], [1, 2]]), obs, var).write_h5ad(tmp_path / "in.h5ad")
    summary = split(obs.assign(call=["A", "B"]).rename_axis("barcode"), tmp_path / "in.h5ad", kind)
    counts = [
        read_split(tmp_path / "out" / matrix["file"])[0].to_numpy().tolist() for matrix in summary["matrices"]
    ]
    assert counts == [[[0, 0]], [[1, 2]]]


def test_another_pools_raw_matrix_is_refused_though_it_lists_the_barcodes(simulated, split, truth):
    empties = read_folder(simulated / "outs/raw_feature_bc_matrix").index.difference(truth.index)
    elsewhere = truth.set_axis([*truth.index[:40], *empties[:1960]]).rename_axis("barcode")
    with pytest.raises(InputError, match="only empty droplets"):
        split(elsewhere, "outs")


@pytest.mark.parametrize("transform", [np.log1p, lambda values: values - 1.5], ids=["logarithms", "centred"])
def test_values_that_are_certainly_no_counts_are_refused(simulated, tmp_path, split, truth, transform):
    whole = read_folder(simulated / FILTERED)
    normalised = transform(1e4 * whole.div(whole.sum(axis=1), axis=0))
    anndata.AnnData(normalised.astype(np.float32)).write_h5ad(tmp_path / "in.h5ad")
    with pytest.raises(InputError, match="normalis"):
        split(truth, tmp_path / "in.h5ad")


@pytest.mark.parametrize("by_gene", [False, True])
def test_a_shallow_corrected_matrix_is_cut_with_a_warning(tmp_path, split, truth, by_gene, caplog):
    rng = np.random.default_rng(0)
    kept_share = rng.uniform(0.7, 1, (50, 200 if by_gene else 1))
    corrected = pd.DataFrame(rng.poisson(1, (50, 200)) * kept_share, truth.index[:50]).rename(columns=str)
    anndata.AnnData(corrected).write_h5ad(tmp_path / "in.h5ad")
    for matrix in split(truth[:50], tmp_path / "in.h5ad")["matrices"]:
        counts, _ = read_split(tmp_path / "out" / matrix["file"])
        np.testing.assert_array_equal(counts, corrected.loc[counts.index])
    assert "If they are logarithms" in caplog.text


def test_a_failure_leaves_the_earlier_matrices(simulated, tmp_path, split, truth):
    split(truth)
    before = files(tmp_path / "out")
    with pytest.raises(InputError, match=r"1 of the 2,000 barcodes in calls\.csv are not in .*'TTTT-1'"):
        split(truth.rename(index={truth.index[5]: "TTTT-1"}))
    cut = shutil.copytree(simulated / FILTERED, tmp_path / "cut")
    lines = gzip.decompress((cut / "matrix.mtx.gz").read_bytes()).splitlines(keepends=True)
    (cut / "matrix.mtx.gz").write_bytes(gzip.compress(b"".join(lines[:-10]), 1))
    with pytest.raises(InputError, match=r"matrix\.mtx"):
        split(truth, cut)
    assert files(tmp_path / "out") == before


def test_the_command_names_its_output_after_the_calls_and_says_what_it_left_out(
    execute, simulated, tmp_path, truth
):
    truth.iloc[3:].to_csv(tmp_path / "lane1.calls.csv")
    done = execute(
        "scdemultiplex",
        "split",
        simulated / "outs",
        "--calls",
        "lane1.calls.csv",
        "--outdir",
        ".",
        cwd=tmp_path,
    )
    assert "Warning: 3 barcodes of the matrix" in done.stderr
    summary = json.loads((tmp_path / "lane1.split.json").read_text())
    assert summary["matrices"][0]["file"] == "lane1.matrices/HTO_1"
