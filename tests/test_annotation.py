import json
import sys

import anndata
import numpy as np
import pandas as pd
import pytest

from scdemultiplex import InputError, annotate, demultiplex, plots
from scdemultiplex.simulation import simulate_counts, write_pool

COUNTS, _ = simulate_counts(600, 3)


def genes(barcodes):
    obs = pd.DataFrame({"classification": "mine"}, index=barcodes)
    return anndata.AnnData(np.ones((len(obs), 2)), obs, pd.DataFrame(index=["Gene1", "Gene2"]))


def tags():
    data = anndata.AnnData(COUNTS.astype(np.float32))
    data.var["feature_types"] = "Antibody Capture"
    return data


@pytest.mark.parametrize("method", ["joint", "cutoff"])
def test_an_anndata_gets_every_field_and_can_be_saved(tmp_path, method):
    data = tags()
    result = annotate(data, method=method)
    data.write_h5ad(tmp_path / "saved.h5ad")
    saved = anndata.read_h5ad(tmp_path / "saved.h5ad")
    expected = demultiplex(COUNTS, method=method).calls.add_prefix("demux_")
    pd.testing.assert_frame_equal(saved.obs[expected.columns].astype(object), expected.astype(object))
    assert all(f'obs["{column}"]' in annotate.__doc__ for column in saved.obs)
    assert json.loads(saved.uns["demux"]["summary_json"]) == result.summary
    assert saved.uns["demux"]["samples"]["cells"].sum() == saved.uns["demux"]["classes"]["singlets"]


@pytest.mark.filterwarnings("ignore::FutureWarning:mudata", "ignore::DeprecationWarning:mudata")
def test_a_mudata_cell_with_no_tag_counts_gets_no_call(tmp_path):
    mudata = pytest.importorskip("mudata", reason="it does not import with the newest anndata")
    data = mudata.MuData({"rna": genes(["TTTT-1", *COUNTS.index[::-1]]), "hto": tags()})
    result = annotate(data)
    data.write_h5mu(tmp_path / "saved.h5mu")
    saved = mudata.read_h5mu(tmp_path / "saved.h5mu").obs["demux_assignment"]
    assert pd.isna(saved["TTTT-1"])
    assert saved.dropna().to_dict() == result.calls["assignment"].to_dict()


def test_counts_from_elsewhere_are_matched_by_barcode():
    data = genes(COUNTS.index[:49:-1].str.removesuffix("-1"))
    annotate(data, COUNTS, key="hash")
    assert list(data.obs["hash_assignment"]) == list(demultiplex(COUNTS[:49:-1]).calls["assignment"])
    assert set(data.obs["classification"]) == {"mine"}


@pytest.mark.parametrize("key", ["demux", "hto", "HTO", "hashtag"])
def test_a_second_call_does_not_take_the_first_ones_columns_for_tags(key):
    data = genes(COUNTS.index)
    data.obs = data.obs.join(COUNTS)
    first, second, third = annotate(data, key=key), annotate(data, key=key), annotate(data, key="again")
    assert first.pool.tags == second.pool.tags == third.pool.tags == tuple(COUNTS.columns)


@pytest.mark.parametrize("samples", [None, {"A": "HTO_1"}])
def test_the_findings_can_be_saved_whether_or_not_there_are_any(tmp_path, samples):
    data = tags()
    findings = annotate(data, samples=samples).summary["findings"]
    data.write_h5ad(tmp_path / "saved.h5ad")
    saved = anndata.read_h5ad(tmp_path / "saved.h5ad").uns["demux"]["findings"]
    assert list(saved["message"]) == [found["message"] for found in findings]
    assert list(saved["tags"]) == ["HTO_2, HTO_3"] * bool(samples)


def test_genetics_add_their_columns_and_a_later_call_without_them_removes_those(tmp_path):
    write_pool(tmp_path, 600, 3, sites=500)
    data = tags()
    calls = annotate(data, genetics=tmp_path / "cellsnp").calls
    data.write_h5ad(tmp_path / "saved.h5ad")
    saved = anndata.read_h5ad(tmp_path / "saved.h5ad").obs
    for column in ("tag_call", "donor"):
        assert list(saved[f"demux_{column}"]) == list(calls[column])
    annotate(data)
    assert not {"demux_tag_call", "demux_donor"} & set(data.obs)


def test_a_failure_changes_nothing():
    data = genes(["TTTT-1", "TTTA-1"])
    with pytest.raises(InputError):
        annotate(data, COUNTS)
    assert (list(data.obs), dict(data.uns)) == (["classification"], {})


def test_the_genes_of_the_data_are_read_beside_tags_from_elsewhere_unless_told_not_to(simulated, tmp_path):
    pool = demultiplex(simulated / "outs")
    counts = pd.DataFrame(pool.pool.counts, pool.calls.index, pool.pool.tags)
    data = pytest.importorskip("scanpy").read_10x_h5(simulated / "outs/filtered_feature_bc_matrix.h5")
    annotate(data, counts)
    assert data.obs["demux_rna_molecules"].tolist() == pool.calls["rna_molecules"].tolist()
    assert data.obs["demux_rna_group"].tolist() == pool.calls["rna_group"].tolist()
    data.write_h5ad(tmp_path / "saved.h5ad")
    annotate(data, counts, rna=False)
    assert not data.obs.columns.str.startswith("demux_rna").any()


def test_a_failure_warns_and_travels_with_each_cell(tmp_path):
    data = tags()
    with pytest.warns(UserWarning, match=r"The verdict is fail\. Your cutoff for HTO_1 seems too high"):
        result = annotate(data, cutoffs={"HTO_1": 9})
    data.write_h5ad(tmp_path / "saved.h5ad")
    saved = anndata.read_h5ad(tmp_path / "saved.h5ad")
    second = saved.obs[saved.obs["demux_assignment"] == "HTO_2"]
    assert set(second["demux_sample_purity"]) == {result.summary["samples"][1]["purity"]}
    assert set(second["demux_sample_verdict"]) == {result.summary["samples"][1]["verdict"]}
    assert set(saved.obs["demux_pool_verdict"]) == {"fail"}
    assert "doubtful_cutoff" in list(saved.uns["demux"]["findings"]["code"])


@pytest.mark.filterwarnings("error")
def test_a_lesser_verdict_gives_no_warning():
    assert demultiplex(COUNTS, samples={"A": "HTO_1"}).summary["verdict"] == "warn"


def normalised():
    data = tags()
    data.layers["before"] = data.X.copy()
    data.X = np.log1p(data.X)
    return data


def test_the_counts_are_read_from_the_layer_that_is_named():
    data = normalised()
    data.layers["counts"] = data.layers["before"][::-1].copy()
    pd.testing.assert_frame_equal(annotate(data, layer="before").calls, demultiplex(COUNTS).calls)
    assert data.X.max() < 20
    with pytest.raises(InputError, match=r"no layer 'after'\. Its layers are: before, counts"):
        annotate(data, layer="after")


@pytest.mark.filterwarnings("ignore::FutureWarning:mudata", "ignore::DeprecationWarning:mudata")
def test_a_layer_of_a_mudatas_modality():
    mudata = pytest.importorskip("mudata", reason="it does not import with the newest anndata")
    data = mudata.MuData({"rna": genes(COUNTS.index), "hto": normalised()})
    annotate(data, layer="before", rna=False)
    assert list(data.obs["demux_assignment"]) == list(demultiplex(COUNTS).calls["assignment"])


def test_every_plot_is_drawn_from_an_object_that_was_cut_down_saved_and_read(tmp_path):
    data = genes(COUNTS.index)
    result = annotate(data, COUNTS, key="hto")
    data[:50].copy().write_h5ad(tmp_path / "saved.h5ad")
    saved = anndata.read_h5ad(tmp_path / "saved.h5ad")
    for name in plots.__all__:
        plot, tag = getattr(plots, name), ["HTO_2"] if name == "histogram" else []
        assert plot(saved, *tag, key="hto") == plot(result, *tag)
    with pytest.raises(InputError, match="give the key that annotate was given"):
        plots.cells(saved)
    with pytest.raises(InputError, match="holds no UMAP"):
        plots.tag_map(saved, key="hto", embedding="umap")


def test_the_plots_need_no_import_of_their_own(execute):
    execute(sys.executable, "-c", "import scdemultiplex; scdemultiplex.plots.cells")
