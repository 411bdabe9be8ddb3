import errno
import gzip
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
from inputs import writers as w
from scipy import sparse

from scdemultiplex import InputError
from scdemultiplex.inputs import open_matrix, rna
from scdemultiplex.inputs.barcodes import translate
from scdemultiplex.inputs.formats import hdf5
from scdemultiplex.inputs.rna import read_genes
from scdemultiplex.inputs.rna.gene_names import GeneRole, gene_roles
from scdemultiplex.simulation import simulate_counts

H5 = "filtered_feature_bc_matrix.h5"


@pytest.fixture(scope="module")
def table(simulated):
    """Cells x (genes, then six tags)."""
    with open_matrix(simulated / "outs" / H5) as matrix:
        values = np.zeros((len(matrix.barcodes), len(matrix.features)), int)
        for feature, barcode, count in matrix.entries():
            values[barcode, feature] = count
        return pd.DataFrame(values, matrix.barcodes, matrix.features["name"].tolist())


@pytest.fixture(scope="module")
def pool(table):
    return w.load(table.iloc[:, -6:])


def annotated(table, layout=sparse.csr_matrix):
    values = layout(table.to_numpy(dtype=np.float32))
    return anndata.AnnData(values, pd.DataFrame(index=table.index), pd.DataFrame(index=table.columns))


def check(counts, table):
    genes = table.iloc[:, :-6]
    np.testing.assert_array_equal(counts.molecules, genes.sum(axis=1))
    np.testing.assert_array_equal(counts.genes, (genes > 0).sum(axis=1))
    np.testing.assert_array_equal(counts.mitochondrial, genes.filter(like="MT-").sum(axis=1))
    np.testing.assert_array_equal(counts.y, genes[["RPS4Y1", "DDX3Y", "EIF1AY"]].sum(axis=1))
    np.testing.assert_array_equal(counts.xist, genes["XIST"])
    np.testing.assert_array_equal(counts.variable, genes[list(counts.variable_names)].clip(upper=255))
    assert {"CD79A", "GNLY"} <= set(counts.variable_names[:20])
    assert not {"XIST", "RPS4Y1", "MT-CO1", "HTO_1"} & set(counts.variable_names)


@pytest.mark.parametrize("name", [H5, "filtered_feature_bc_matrix", "raw_feature_bc_matrix.h5"])
def test_the_genes_come_with_the_tags(simulated, table, name, monkeypatch):
    monkeypatch.setattr(hdf5, "BLOCK_ENTRIES", 1)  # cells span blocks
    monkeypatch.setattr(rna, "MOST_HELD_BYTES", 100_000)
    pool = w.load(simulated / "outs" / name, cells=table.index if "raw" in name else None, rna=None)
    np.testing.assert_array_equal(pool.counts, table.iloc[:, -6:])
    check(pool.expression.counts, table)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_any_layout_of_an_h5ad_gives_the_same(table, pool, layout, tmp_path):
    annotated(table[::-1], layout).write_h5ad(tmp_path / "genes.h5ad")
    check(read_genes(tmp_path / "genes.h5ad", pool).counts, table)


def test_raw_counts_are_found_beside_normalised_ones(table, pool):
    data = annotated(table)
    data.raw = data.copy()
    data.X = data.X.log1p()
    check(read_genes(data, pool).counts, table)


def test_tags_under_a_beads_other_barcode_find_their_genes(table):
    translated = w.load(table.iloc[:, -6:].set_axis(translate(table.index.to_numpy())))
    check(read_genes(annotated(table), translated).counts, table)


def test_a_table_of_tags_has_no_genes(table):
    assert w.load(table.iloc[:, -6:], rna=None).expression is None


def test_a_panel_of_no_stated_type_is_known_by_its_genes(table):
    data = annotated(table.iloc[:, :-6])
    data.obsm["HTO"] = table.iloc[:, -6:]
    check(w.load(data, rna=None).expression.counts, table)
    data.var_names = [f"CD{number}" for number in range(data.n_vars)]
    assert w.load(data, rna=None).expression is None


def test_peaks_are_no_genes(table, pool):
    data = annotated(table)
    data.var_names = [f"chr1:{1000 * at}-{1000 * at + 500}" for at in range(data.n_vars)]
    assert "no genes" in read_genes(data, pool).notes[0]


@pytest.mark.parametrize(("total", "decimals"), [(1e6, 0), (1e4, 6), (1e3, 6)])
def test_counts_that_were_scaled_to_one_total_are_left_out(table, pool, total, decimals):
    genes = table.iloc[:, :-6]
    read = read_genes(annotated((total * genes.div(genes.sum(axis=1), axis=0)).round(decimals)), pool)
    assert read.counts is None
    assert "not raw counts" in read.notes[0]


def test_corrected_counts_are_rounded_to_molecules(table, pool):
    ambient = np.random.default_rng(0).uniform(0, 0.4, table.shape) * (table > 0)
    check(read_genes(annotated(table - ambient), pool).counts, table)
    check(read_genes(table - ambient, pool).counts, table)


def test_corrected_counts_are_used_though_their_first_block_has_only_small_ones(table, pool):
    rarest_first = table[[*table.iloc[:, :-6].max().sort_values().index, *table.columns[-6:]]]
    assert rarest_first.iloc[:, :50].max(axis=None) < 20
    check(read_genes(rarest_first - 0.1 * (rarest_first > 0), pool).counts, table)


def test_corrected_counts_in_a_layer_are_preferred_to_logarithms(table, pool):
    data = annotated(np.log1p(table))
    data.layers["decontXcounts"] = annotated(table - 0.1 * (table > 0)).X
    check(read_genes(data, pool).counts, table)


@pytest.mark.parametrize("total", [1e3, 1e4, 1e6])
def test_log_normalised_values_are_left_out(table, pool, total):
    read = read_genes(annotated(np.log2(1 + total * table.div(table.sum(axis=1), axis=0))), pool)
    assert read.counts is None
    assert "logarithms" in read.notes[0]


def test_fractional_tags_are_refused_though_the_genes_beside_them_are_rounded(table):
    with pytest.raises(InputError, match="not a whole number"):
        w.load(annotated(table * 0.99), rna=None)


def test_another_pools_matrix_is_refused(simulated):
    other = w.load(simulate_counts(500, 3, seed=9)[0])
    with pytest.raises(InputError, match="Give --rna the matrix of the same pool"):
        read_genes(simulated / "outs" / H5, other)


def test_another_pools_raw_matrix_is_refused_though_it_lists_the_cells():
    counts, _ = simulate_counts(6000, 3)
    depths = np.where(np.arange(6000) % 20 == 1, 20, 0.02)
    genes = pd.DataFrame(np.random.default_rng(0).poisson(depths[:, None], (6000, 120)), counts.index)
    with pytest.raises(InputError, match="empty droplets"):
        read_genes(annotated(genes.rename(columns=str)), w.load(counts[::20]))


def test_a_damaged_gene_stops_no_run_unless_the_matrix_was_asked_for(simulated, table, pool, tmp_path):
    folder = shutil.copytree(simulated / "outs" / "filtered_feature_bc_matrix", tmp_path / "matrix")
    text = gzip.decompress((folder / "matrix.mtx.gz").read_bytes())
    (folder / "matrix.mtx.gz").write_bytes(gzip.compress(text.replace(b"\n1 2 ", b"\n1 x "), 1))
    read = w.load(folder, cells=table.index, rna=None)
    assert read.expression.counts is None
    assert "damaged" in read.expression.notes[0]
    with pytest.raises(InputError, match="damaged"):
        read_genes(folder, pool)


def test_a_full_disk_costs_only_the_rna(simulated, table, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(rna, "MOST_HELD_BYTES", 0)
    monkeypatch.setattr(rna.SpooledTemporaryFile, "write", fail)
    pool = w.load(simulated / "outs" / H5, rna=None)
    np.testing.assert_array_equal(pool.counts, table.iloc[:, -6:])
    assert "TMPDIR" in pool.expression.notes[0]


NAMES = {
    GeneRole.Y: "RPS4Y1 Ddx3y Eif2s3y ENSG00000129824 ENSG00000067048.17 ENSMUSG00000069049.11 GRCh38_UTY "
    "mm10___Kdm5d GRCh38-RPS4Y1 hg19_ENSG00000198692 ENSG00000012817_KDM5D",
    GeneRole.XIST: "XIST Xist ENSG00000229807.12 ENSMUSG00000086503 mm10---Xist GRCm39_Xist "
    "XIST|7503 XIST-ENSG00000229807 ENSG00000229807:XIST XIST|NR_001564.2|Reference_end",
    GeneRole.MITOCHONDRIAL: "MT-CO1 mt-Nd1 MT.CYB GRCh38_MT-ND4L mm10___mt-Co1 ENSG00000198804 "
    "ENSMUSG00000064351",
    GeneRole.OTHER: "MT1A MTOR RPS4X DDX3X TSIX UTY-AS1 XISTP NMT-1 Gene12 ENSG00000129825 "
    "ENSDARG00000067048",
}


@pytest.mark.parametrize("role", NAMES)
def test_genes_are_known_by_any_usual_spelling(role):
    names = NAMES[role].split()
    for features in ({"id": "x", "name": names}, {"id": names, "name": "x"}):
        assert dict(zip(names, gene_roles(pd.DataFrame(features)), strict=True)) == dict.fromkeys(names, role)


def test_another_species_has_no_sex_genes():
    features = pd.DataFrame({"id": ["ENSGALG00000016236", "ENSG00000183878"], "name": "UTY"})
    assert gene_roles(features).tolist() == [GeneRole.OTHER, GeneRole.Y]
