"""Every format gives the same pool."""

import dataclasses
import json
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata.io import read_elem
from inputs import writers as w

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs import files, list_features, open_matrix
from scdemultiplex.inputs.formats import anndata_arrays, h5ad, hdf5
from scdemultiplex.inputs.tables import layout


@pytest.mark.parametrize("kind", w.FORMATS)
def test_format_gives_the_counts(kind, tmp_path):
    counts = w.pool()
    source = w.FORMATS[kind](counts, tmp_path)
    loaded = w.load(source)
    w.assert_holds(loaded, counts)
    assert loaded.counts.dtype == np.int32
    assert loaded.samples == list(counts.columns)
    assert loaded.warnings == ()
    assert str(tmp_path) not in json.dumps([loaded.source, loaded.notes, loaded.described])
    assert set(counts.columns) <= {feature.name for feature in list_features(source)}


@pytest.mark.parametrize("kind", ["csv", "folder", "h5", "h5ad by columns", "h5ad dense", "AnnData"])
def test_small_blocks_give_the_same_counts(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PIECE_BYTES", 1000)
    monkeypatch.setattr(hdf5, "BLOCK_ENTRIES", 700)
    monkeypatch.setattr(anndata_arrays, "BLOCK_ENTRIES", 100)
    monkeypatch.setattr(layout, "CHUNK_VALUES", 100)
    counts = w.pool()
    source = w.FORMATS[kind](counts, tmp_path)
    w.assert_holds(w.load(source), counts)
    w.assert_holds(w.load(source, cells=counts.index[::-7]), counts[::-7])


@pytest.mark.parametrize(
    "kind", ["folder", "h5", "tar.gz", "h5ad", "h5ad by columns", "h5ad layer", "h5ad raw", "h5ad before 0.7"]
)
def test_stream_holds_the_whole_matrix(kind, tmp_path):
    counts = w.pool()
    counts.iloc[0, 0] = 2**24  # fills a high byte
    expected, types = w.with_genes(counts)
    with open_matrix(w.FILES[kind](counts, tmp_path)) as matrix:
        dense = np.zeros(expected.shape)
        for block in matrix.entries():
            dense[block.barcode, block.feature] = block.count
    np.testing.assert_array_equal(dense, expected)
    assert matrix.features["type"].tolist() == types
    assert matrix.barcodes.tolist() == counts.index.tolist()


def test_stream_of_a_mudata_is_its_genes(tmp_path):
    with open_matrix(w.FILES["h5mu"](w.pool(), tmp_path)) as matrix:
        assert matrix.features["name"].str.startswith("Gene").all()


def test_long_read_reports_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(hdf5, "BLOCK_ENTRIES", 700)
    shares = []
    with progress.listening(lambda task, share: shares.append(share)):
        w.load(w.FILES["h5"](w.pool(), tmp_path))
    assert len(shares) > 5
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_table_needs_no_heavy_library(tmp_path):
    path = w.FILES["csv"](w.pool(), tmp_path)
    code = (
        f"import sys, scdemultiplex.inputs as i; i.load_pool(i.Request({str(path)!r})); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"h5py", "anndata", "scipy.sparse", "scipy.io"} & set(loaded.split())


def test_result_does_not_depend_on_where_the_input_is(tmp_path, monkeypatch):
    here, there = (w.count_outs(w.pool(), tmp_path / name) for name in "ab")
    monkeypatch.chdir(there)
    assert repr(dataclasses.asdict(w.load(here))) == repr(dataclasses.asdict(w.load(".")))


def test_objects_are_left_unchanged():
    counts = w.pool()
    w.load(counts).counts[:] = 0
    pd.testing.assert_frame_equal(counts, w.pool())


def test_folder_of_several_matrices_lists_them(tmp_path):
    w.geo(w.pool(), tmp_path)
    with pytest.raises(InputError, match=r"several matrices: GSM1_rna_matrix\.mtx\.gz, GSM2_hto"):
        w.load(tmp_path)


@pytest.mark.parametrize(
    ("kind", "inside", "warning"),
    [
        ("CITE-seq-Count", "read_count", "umi_count"),
        ("multi 8", "per_sample_outs/a/count/sample_filtered_feature_bc_matrix.h5", "outs folder"),
        ("multi 8", "per_sample_outs", "outs folder"),
    ],
)
def test_wrong_matrix_of_a_run_gets_a_warning(kind, inside, warning, tmp_path):
    assert warning in w.load(w.FILES[kind](w.pool(), tmp_path) / inside).warnings[0]


def test_multi_without_its_list_of_cells_is_refused(tmp_path):
    outs = w.multi_outs(w.pool(), tmp_path)
    (outs / "multi/multiplexing_analysis/assignment_confidence_table.csv").unlink()
    with pytest.raises(InputError, match="--cells"):
        w.load(outs)


def test_square_kite_matrix_has_cells_in_rows(tmp_path):
    counts = w.pool(cells=3)
    w.assert_holds(w.load(w.kite(counts, tmp_path)), counts)


def test_multiome_features_have_more_columns(tmp_path):
    counts = w.pool()
    w.matrix_folder(tmp_path, counts.assign(peak=1))
    rows = [f"{tag}\t{tag}\tAntibody Capture\t\t\t" for tag in counts] + ["p\tp\tPeaks\tchr1\t1\t9"]
    w.put(tmp_path / "features.tsv.gz", w.lines(rows))
    w.assert_holds(w.load(tmp_path), counts)


def test_matrix_saved_on_windows(tmp_path):
    counts = w.pool()
    for path in w.matrix_folder(tmp_path, counts, suffix="").iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    w.assert_holds(w.load(tmp_path), counts)


def test_tables_of_an_h5ad_are_what_anndata_reads(tmp_path):
    data = w.anndata(w.pool(cells=3))
    data.obs = data.obs.assign(
        text=["a", "é", "c"],
        kind=pd.Categorical(["T", None, "B"]),
        number=pd.Categorical([2, 1, 2]),
        whole=pd.array([1, None, 3], "Int64"),
        flag=pd.array([True, None, False], "boolean"),
        real=[0.5, np.nan, 2],
    )
    with h5py.File(w.saved(data, tmp_path / "a.h5ad")) as file:
        ours, theirs = h5ad.read_frame(file["obs"], "a.h5ad", 9, "barcodes"), read_elem(file["obs"])
    assert ours.astype(object).where(ours.notna(), None).to_dict() == (
        theirs.astype(object).where(theirs.notna(), None).to_dict()
    )


def test_genes_with_names_like_hashtags_are_genes(tmp_path):
    with pytest.raises(InputError, match="are only Gene Expression"):
        w.load(w.starsolo(w.genome(w.pool().index), tmp_path))


def test_sheet_finds_tags_that_are_typed_as_genes(tmp_path):
    counts = w.pool(tags=("donor1", "donor2", "donor3"))
    w.assert_holds(w.load(w.starsolo(counts, tmp_path), samples={"a": "donor1"}), counts)


def test_antibody_wins_over_the_gene_of_its_name():
    counts = w.pool(tags=("Gene1", "Gene2"))
    data = w.modalities(rna=w.genes(counts.index), other=counts)
    w.assert_holds(w.load(data, samples={"a": "Gene1", "b": "Gene2"}), counts)
    w.assert_holds(w.load(data, tags=["Gene1", "Gene2"]), counts)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("c1,HTO_1,9", "more than one row for HTO_1 in 'c1'"), ("c2,,9", "no tag"), ("c2,HTO_2,", "missing")],
)
def test_bad_long_table(row, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        w.load(w.put(tmp_path / "a.csv", f"cell,tag,count\nc1,HTO_1,5\nc1,HTO_2,1\nc2,HTO_1,7\n{row}\n"))


@pytest.mark.parametrize("prefix", ["", "GSM1_"])
def test_copy_of_a_run_in_one_folder(prefix, tmp_path):
    counts = w.pool()
    w.cellranger_h5(tmp_path / f"{prefix}raw_feature_bc_matrix.h5", w.with_empties(counts, 500))
    w.put(tmp_path / f"{prefix}assignment_confidence_table.csv", w.lines(["Barcode", *counts.index]))
    w.assert_holds(w.load(tmp_path), counts)


def test_samples_own_matrix_of_a_pool_split_by_tags_gets_a_warning(tmp_path):
    path = tmp_path / "sample_filtered_feature_bc_matrix.h5"
    w.cellranger_h5(path, w.pool(), ["Multiplexing Capture"] * 3)
    assert "outs folder" in w.load(path).warnings[0]


def starsolo_run(counts, folder):
    """With --soloMultiMappers and several --soloFeatures."""
    (folder / "_STARtmp").mkdir(parents=True)
    for inner in ("Gene/raw", "Gene/filtered", "GeneFull/filtered", "SJ/raw"):
        table = counts if inner.startswith("Gene/") else counts + 1
        matrix = w.matrix_folder(folder / "Solo.out" / inner, table, [w.GENE] * table.shape[1], suffix="")
        for method in ("EM", "Uniform"):
            w.put(matrix / f"UniqueAndMult-{method}.mtx", w.mtx(table.T + 0.5))
    return folder


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(
    "inside", ["", "Solo.out", "Solo.out/Gene", "Solo.out/Gene/raw", "Solo.out/Gene/filtered/barcodes.tsv"]
)
def test_starsolo_gives_its_unique_counts(inside, listed, tmp_path):
    counts = w.bare(w.pool())
    path = starsolo_run(counts, tmp_path) / inside
    w.assert_holds(w.load(path, cells=counts.index if listed else None), counts)


def test_starsolos_shared_counts_are_refused_as_fractions(tmp_path):
    with pytest.raises(InputError, match="not a whole number"):
        w.load(starsolo_run(w.pool(), tmp_path) / "Solo.out/Gene/filtered/UniqueAndMult-EM.mtx")


@pytest.mark.parametrize("genes", [0, 30, 600])
@pytest.mark.parametrize("tags", [("HTO-A", "HTO-B"), ("hto_liver", "hto_lung"), ("HashA", "HashB", "HashC")])
def test_starsolo_calls_hashtags_genes(tags, genes, tmp_path):
    counts = w.pool(tags=tags)
    table = pd.DataFrame(1, counts.index, ["HASH1", "LMO2", *(f"G{i}" for i in range(genes))][:genes]).join(
        counts
    )
    w.assert_holds(w.load(w.matrix_folder(tmp_path, table, [w.GENE] * table.shape[1])), counts)
