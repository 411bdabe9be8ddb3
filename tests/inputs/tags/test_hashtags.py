"""Which features are hashtags."""

import numpy as np
import pandas as pd
import pytest
from inputs import writers as w
from scipy import sparse

from scdemultiplex import demultiplex
from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs import list_features
from scdemultiplex.simulation import simulate_counts

DONORS = ("liver", "lung", "spleen")


def among_proteins(tags, panel=("CD3", "CD4", "LOX1")):
    counts = w.pool(tags=tags)
    return w.proteins(counts.index, panel).join(counts)


@pytest.mark.parametrize(
    "name",
    ["Hashtag{}", "HTO-{}", "TotalSeqB_HTO{}", "CMO30{}", "B025{}", "TotalSeqC025{}", "HT{}", "anti-Hash_{}"],
)
def test_names_tell_hashtags_from_proteins(name):
    tags = tuple(name.format(i) for i in (1, 2, 3))
    loaded = w.load(among_proteins(tags))
    assert (loaded.tags, loaded.warnings) == (tags, ())
    assert "Not taken as hashtags: CD3, CD4, LOX1." in loaded.notes


@pytest.mark.parametrize(
    "evidence",
    [
        {"ids": ["a", "b", "c", "hashtag1", "hashtag2", "hashtag3"]},
        {"types": [w.ANTIBODY] * 3 + ["Multiplexing Capture"] * 3},
        {"hashtag": [""] * 3 + ["True"] * 3},
    ],
)
def test_file_tells_hashtags_from_proteins(evidence, tmp_path):
    assert w.load(w.cellranger_h5(tmp_path / "m.h5", among_proteins(DONORS), **evidence)).tags == DONORS


def test_ambiguous_panel_is_refused_with_its_candidates():
    table = among_proteins(DONORS)
    with pytest.raises(InputError, match=r"LOX1, liver, lung, spleen.*--tags"):
        w.load(table)
    listed = [(feature.name, feature.total) for feature in list_features(table)]
    assert listed == [(name, table[name].sum()) for name in table]
    assert w.load(table, tags=["Spleen", "liver", "lung"]).tags == DONORS


def test_two_libraries_of_unknown_names_are_ambiguous(tmp_path):
    path = w.cellranger_h5(
        tmp_path / "m.h5", among_proteins(DONORS, "xyz"), [w.ANTIBODY] * 3 + ["Custom"] * 3
    )
    with pytest.raises(InputError, match="--tags"):
        w.load(path)


def test_antibodies_of_unknown_names_are_judged_by_their_counts(tmp_path):
    counts = w.pool(tags=DONORS)
    assert "Every Antibody Capture" in w.load(w.cellranger_h5(tmp_path / "a.h5", counts)).warnings[0]
    with pytest.raises(InputError, match="most cells carry several"):
        w.load(w.cellranger_h5(tmp_path / "b.h5", w.proteins(counts.index, "vwxyz")))


def test_sheet_finds_its_tags_and_the_one_it_leaves_out():
    loaded = w.load(among_proteins(DONORS), samples={"a": "liver", "b": "lung"})
    assert loaded.samples == ["a", "b", "spleen"]
    assert "spleen: taken as a hashtag" in loaded.warnings[0]


def test_oddly_named_hashtag_in_a_panel_gets_a_warning():
    assert "liver: left out" in w.load(among_proteins(("HTO1", "HTO2", "liver"))).warnings[0]


def test_oddly_named_hashtag_among_hashtags_is_kept():
    assert w.load(w.pool(tags=("HTO1", "HTO2", "liver"))).tags == ("HTO1", "HTO2", "liver")


@pytest.mark.parametrize("tags", [("HTO1", "HTO2", "HTO3"), ("BAL 01", "BAL 02", "BAL 03")])
@pytest.mark.parametrize("values", [(500, 9000), (0, 12), (0, 2)])
def test_column_that_marks_no_cells_is_left_out_with_a_warning(tags, values):
    counts = w.pool(tags=tags)
    loaded = w.load(counts.assign(other=np.random.default_rng(0).integers(*values, len(counts))))
    w.assert_holds(loaded, counts)
    assert loaded.warnings[0].startswith("other: left out")


def test_rare_sample_outside_the_series_is_kept():
    counts = w.pool(cells=3000).assign(spike=0)
    counts.iloc[:3] = [1, 1, 1, 400]
    w.assert_holds(w.load(counts), counts)


def test_unknown_column_beside_unclear_hashtags_is_refused():
    counts = w.pool() * 0 + np.random.default_rng(0).poisson(50, (300, 3))
    with pytest.raises(InputError, match=r"not clear.*other.*--tags"):
        w.load(counts.assign(other=counts["HTO_1"] // 2))


def test_sample_outside_a_series_of_unclear_samples_is_kept_with_a_warning():
    counts = w.pool(tags=("donor1", "donor2", "control")) // 8 + np.random.default_rng(0).poisson(
        50, (300, 3)
    )
    assert w.load(counts).warnings[0].startswith("control: taken as a hashtag")


def test_sample_named_like_a_protein_is_not_dropped_in_silence():
    counts = w.pool(tags=("HTO1", "HTO2", "CD4_sorted"))
    assert w.load(counts).warnings[0].startswith("CD4_sorted: left out of the fit, but staining cells")
    w.assert_holds(w.load(counts, samples={"T": "CD4_sorted"}), counts)


def test_totals_of_any_name_are_left_out():
    counts = w.pool(tags=DONORS)
    total = counts.sum(axis=1)
    w.assert_holds(w.load(counts.assign(aligned=total, everything=total * 3 // 2)), counts)


def test_tag_that_leads_every_cell_is_no_total():
    counts = w.pool(cells=900, tags=DONORS)[::3]
    w.assert_holds(w.load(counts), counts)


def test_statistics_named_for_hashtags_are_left_out():
    counts = w.pool()
    extra = dict.fromkeys(["HTO_max", "HTO_second", "hto_total_umi", "n_htos", "hash_count"], 3)
    w.assert_holds(w.load(counts.assign(**extra)), counts)


def test_lettered_hashtags_are_no_statistics():
    tags = tuple(f"HTO_{letter}" for letter in "ABNS")
    assert w.load(w.pool(tags=tags)).tags == tags


def test_catalogue_numbers_count_only_alone():
    table = among_proteins(("HTO1", "HTO2"), ("CD3", "A0301_KLGGALQAK_CMV", "C0305_CD88"))
    assert w.load(table).tags == ("HTO1", "HTO2")


def test_table_of_unknown_proteins_is_refused():
    with pytest.raises(InputError, match="most cells carry several"):
        w.load(w.proteins(w.pool().index, "vwxyz"))


@pytest.mark.parametrize("genes", [30, 2100])
@pytest.mark.parametrize("tags", [("TotalSeq_HTO1", "anti-Hashtag2"), ("Bar1", "Bar2")])
def test_hashtags_among_genes_without_types(genes, tags):
    counts = w.pool(tags=tags)
    names = ["ACTB", "LMO2", "LMO4", "HASH1", *(f"G{i}" for i in range(genes))]
    table = pd.DataFrame(1, counts.index, names)
    w.assert_holds(w.load(w.anndata(table.join(counts))), counts)
    with pytest.raises(InputError, match="--tags"):
        w.load(w.anndata(table))


def test_a_few_genes_of_the_hashtags_own_type_are_not_judged_as_hashtags(tmp_path):
    counts = w.pool()
    genes = pd.DataFrame(np.eye(len(counts), 20, dtype=int) * 50, counts.index).add_prefix("G")
    loaded = w.load(w.starsolo(genes.join(counts), tmp_path))
    assert (loaded.tags, loaded.warnings) == (tuple(counts), ())


def test_sheet_stands_for_its_series_in_a_panel():
    loaded = w.load(among_proteins(("Tag1", "Tag2", "Tag3")), samples={"a": "Tag1"})
    assert (loaded.samples, loaded.warnings) == (["a", "Tag2", "Tag3"], ())


def test_table_named_for_hashtags_may_hold_proteins_too():
    assert w.load(w.tags_in(among_proteins(("HTO1", "HTO2")), "hto_adt")).tags == ("HTO1", "HTO2")


@pytest.mark.parametrize("array", [np.asarray, sparse.csr_matrix])
def test_array_of_counts_wins_over_normalised_one(array, tmp_path):
    counts, data = w.pool(), w.tags_in(w.pool()[[]], "none")
    data.obsm["HTO"], data.obsm["clr_hto"] = array(counts.to_numpy()), np.log1p(counts.to_numpy())
    w.assert_holds(w.load(w.saved(data, tmp_path / "a.h5ad")), counts)


def test_lone_column_of_obs_is_no_tag():
    with pytest.raises(InputError, match="no hashtags"):
        w.load(w.tags_in(w.pool(tags=["hashtag"]), "obs"))


@pytest.mark.parametrize("tags", [DONORS, ("HTO1", "HTO2", "HTO3")])
def test_bookkeeping_is_left_out(tags):
    counts = w.pool(tags=tags)
    extra = {
        "everything": counts.sum(axis=1),
        "no": range(len(counts)),
        "nCount_HTO": 5,
        "seurat_clusters": 2,
    }
    w.assert_holds(w.load(counts.assign(**extra, HTO_margin=0.5, score=0.1, HTO_maxID="a")), counts)


def test_hashtag_left_out_of_the_option_gets_a_warning():
    assert "named like hashtags: HTO_3" in w.load(w.pool(), tags=["HTO_1", "HTO_2"]).warnings[0]


def test_unknown_tag_gets_the_near_matches():
    with pytest.raises(InputError, match=r"no tag 'HOT_1'.*nearest are: HTO_1"):
        w.load(w.pool(), tags=["HOT_1"])


def test_antibody_wins_over_the_gene_of_its_name(tmp_path):
    counts = w.pool(tags=("Gene1", "Gene2"))
    table, types = w.with_genes(counts.add_prefix("x"))
    table.columns = table.columns.str.removeprefix("x")
    path = w.cellranger_h5(tmp_path / "m.h5", table, types, ids=[f"id{i}" for i in range(32)])
    w.assert_holds(w.load(path, tags=["Gene1", "id31"]), counts)


def test_hashtags_that_share_a_name_go_by_id(tmp_path):
    counts = w.pool(tags=("ctl", "ctl", "ko"))
    assert w.load(w.matrix_folder(tmp_path, counts, ids=["H1", "H2", "H3"])).tags == ("H1", "H2", "ko")


@pytest.mark.parametrize("method", ["joint", "cutoff"])
def test_a_guessed_feature_that_is_seldom_alone_gets_a_warning(method):
    counts = simulate_counts(2000, 6)[0].set_axis([*DONORS, "gut", "skin", "brain"], axis=1)
    rng = np.random.default_rng(0)
    counts["reporter"] = rng.poisson(np.where(rng.random(len(counts)) < 0.3, 80, 1))
    assert demultiplex(counts, method=method, tags=list(counts)[:-1]).summary["warnings"] == []
    findings = demultiplex(counts, method=method).summary["findings"]
    (warning,) = (finding for finding in findings if finding["code"] == "seldom_alone")
    assert (warning["tags"], warning["severity"]) == (["reporter"], "warn")
    assert "--tags" in warning["advice"]


def test_genes_alone_are_refused():
    with pytest.raises(InputError, match="only Gene Expression"):
        w.load(w.anndata(w.genes(w.pool().index), [w.GENE] * 30))


def test_modality_of_any_name_holds_the_tags():
    counts = w.pool(tags=DONORS)
    w.assert_holds(
        w.load(w.modalities(rna=w.genes(counts.index), adt=w.proteins(counts.index), z=counts)), counts
    )


def test_two_modalities_of_hashtags_are_ambiguous():
    data = w.modalities(hto=w.pool(), cmo=w.pool(tags=DONORS))
    with pytest.raises(InputError, match="several places"):
        w.load(data)
    assert w.load(data, tags=DONORS).tags == DONORS


def test_normalised_anndata_without_counts_is_refused():
    data = w.normalised(w.pool(), "counts")
    del data.layers["counts"]
    with pytest.raises(InputError, match="raw counts"):
        w.load(data)


@pytest.mark.parametrize("name", ["Second_tag", "HTO_max", "Hash_ID", "Batch", "lane", "Total", "Cluster"])
@pytest.mark.parametrize("others", [("First_tag",), ("HTO1", "HTO2", "HTO3"), DONORS])
def test_counts_that_plainly_mark_a_sample_overrule_a_statistics_name(name, others):
    counts = w.pool(tags=(*others, name))
    loaded = w.load(counts)
    w.assert_holds(loaded, counts)
    assert (set(loaded.wells), loaded.warnings) == ({1}, ())


@pytest.mark.parametrize("kind", ["h5", "csv", "h5ad"])
@pytest.mark.parametrize("listed", [False, True])
def test_they_do_so_in_any_format(kind, listed, tmp_path):
    counts = w.pool(tags=("HTO1", "HTO2", "Second_tag"))
    w.assert_holds(w.load(w.FILES[kind](counts, tmp_path), cells=counts.index if listed else None), counts)


@pytest.mark.parametrize("place", ["obs", "hto"])
@pytest.mark.parametrize("name", ["Second_tag", "liver"])
def test_they_do_so_in_anndatas_tables(place, name):
    counts = w.pool(tags=("HTO1", "HTO2", name))
    w.assert_holds(w.load(w.tags_in(counts, place)), counts)


def test_an_overlooked_hashtag_must_hold_counts_too():
    counts = w.pool(tags=("HTO1", "HTO2", "Second_tag")).astype(float)
    counts.iloc[4, 2] = np.nan
    with pytest.raises(InputError, match=r"Second_tag.*missing"):
        w.load(counts)


def test_true_statistics_stay_out():
    counts = simulate_counts(2000, 4)[0]
    ranked = np.sort(counts.to_numpy(), axis=1)
    untagged = ranked[:, -1] < np.quantile(ranked[:, -1], 0.05)
    extra = {"Second_tag": ranked[:, -2], "Max_tag": ranked[:, -1], "cluster": np.where(untagged, 99, -1)}
    loaded = w.load(counts.assign(**extra))
    assert (loaded.tags, loaded.warnings) == (tuple(counts), ())


@pytest.mark.parametrize("name", ["EpCAM", "unmapped", "nCount_RNA"])
def test_what_may_mark_an_unstained_cell_type_is_only_pointed_out(name):
    loaded = w.load(among_proteins(("HTO1", "HTO2", name), ("CD3", "CD4", "CD8")))
    assert loaded.tags == ("HTO1", "HTO2")
    assert loaded.warnings[0].startswith(f"{name}: left out of the fit, but staining cells")


def test_a_panel_named_as_hashtags_is_refused_unless_declared_as_combinations():
    rng = np.random.default_rng(0)
    types = rng.random((8, 40)) < 0.25
    counts = pd.DataFrame(rng.poisson(np.where(types, 300, 4)[np.arange(300) % 8]), w.pool().index)
    counts = counts.add_prefix("HTO_")
    for tags in (None, list(counts)):
        with pytest.raises(InputError, match=r"of the 40 features.*proteins"):
            w.load(counts, tags=tags)
    sheet = {f"s{i}": "+".join(counts.columns[carried]) for i, carried in enumerate(types)}
    assert w.load(counts, samples=sheet).samples[:8] == list(sheet)


def test_a_poorly_stained_hashtag_overrules_its_name_too():
    rng = np.random.default_rng(0)
    stain = np.where(np.arange(4000)[:, None] % 8 == np.arange(8), 12, 1)
    counts = pd.DataFrame(rng.poisson(20 * stain * rng.lognormal(0, 0.9, stain.shape)))
    counts = counts.set_axis(w.barcodes(rng, 4000)).set_axis(
        [*(f"HTO{i}" for i in range(7)), "Second_tag"], axis=1
    )
    w.assert_holds(w.load(counts.assign(HTO_max=counts.max(axis=1), cluster=np.arange(4000) % 23)), counts)
