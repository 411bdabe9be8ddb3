import json

import anndata
import numpy as np
import pandas as pd
import pytest

from scdemultiplex import InputError, annotate, demultiplex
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
    pd.testing.assert_frame_equal(saved.obs.astype(object), expected.astype(object))
    assert all(f'obs["{column}"]' in annotate.__doc__ for column in expected)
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


def test_a_second_call_does_not_take_the_first_ones_columns_for_tags():
    data = genes(COUNTS.index)
    data.obs = data.obs.join(COUNTS)
    first, second, third = annotate(data), annotate(data), annotate(data, key="again")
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
