"""Cell lists and empty droplets."""

import numpy as np
import pandas as pd
import pytest
from inputs import writers as w

from scdemultiplex.core.errors import InputError

COUNTS = w.pool()
RAW = w.with_empties(COUNTS, 3000)


def other_bead_barcode(barcode):
    return barcode[:7] + barcode[7:9].translate(str.maketrans("ACGT", "TGCA")) + barcode[9:]


@pytest.mark.parametrize("counted", ["{}", "{}-1", "{}.1", "run_{}-1"])
@pytest.mark.parametrize("listed", ["{}", "{}-1", "pool1_{}-1", "{}-1_2"])
def test_spellings_match_and_the_list_spells_the_output(counted, listed):
    expected = w.bare(COUNTS).rename(index=listed.format)
    w.assert_holds(w.load(w.bare(RAW).rename(index=counted.format), cells=expected.index), expected)


@pytest.mark.parametrize(
    "write",
    [
        lambda d: w.put(d / "cells.txt", w.lines(COUNTS.index)),
        lambda d: w.put(d / "barcodes.tsv.gz", w.lines(COUNTS.index)),
        lambda d: w.put(d / "total.csv", w.lines(["Cells of run 7", "Barcode", *COUNTS.index, "Total"])),
        lambda d: w.put(d / "r.csv", pd.DataFrame({"x": COUNTS.index}).to_csv()),
        lambda d: w.put(d / "filtered_barcodes.csv", w.lines(f"GRCh38,{b}" for b in COUNTS.index)),
        lambda d: w.put(d / "clusters.csv", w.lines(f"{b},T cell" for b in COUNTS.index)),
        lambda d: w.multi_outs(COUNTS, d) / "multi/multiplexing_analysis/assignment_confidence_table.csv",
        lambda d: w.multi_outs(COUNTS, d),
        lambda d: w.matrix_folder(d, w.genes(COUNTS.index), [w.GENE] * 30),
        lambda d: w.FILES["h5"](COUNTS, d),
        lambda d: w.FILES["h5ad"](COUNTS, d),
        lambda d: w.put(d / "tags_in_rows.csv", COUNTS.T.to_csv()),
        lambda d: iter(COUNTS.index),
    ],
)
def test_forms_of_the_list(write, tmp_path):
    w.assert_holds(w.load(RAW, cells=write(tmp_path)), COUNTS)


def test_list_reaches_droplets_that_the_run_did_not_call(tmp_path):
    raw = w.with_empties(w.with_genes(COUNTS)[0], 500)[COUNTS.columns]
    w.assert_holds(w.load(w.count_outs(COUNTS, tmp_path), cells=raw.index[:400]), raw[:400])


def test_listed_cells_without_counts_stay():
    loaded = w.load(COUNTS[25:], cells=COUNTS.index)
    w.assert_holds(loaded, pd.concat([0 * COUNTS[:25], COUNTS[25:]]))
    assert loaded.warnings[0].startswith("25 of the 300 cells")


def test_repeats_in_the_list_are_called_once():
    w.assert_holds(w.load(COUNTS, cells=[*COUNTS.index, COUNTS.index[0]]), COUNTS)


def test_translation_matches_the_published_pair():
    counts = COUNTS[:1].set_axis(["AAACCCATCAAACACT"])
    assert w.load(counts, cells=["AAACCCAAGAAACACT-1"]).counts.tolist() == counts.to_numpy().tolist()


@pytest.mark.parametrize("translated", [False, True])
def test_counts_decide_when_both_bead_barcodes_are_present(translated):
    stray = (COUNTS * 0 + 1).rename(index=other_bead_barcode)
    both = w.bare(pd.concat([COUNTS, stray]))
    loaded = w.load(both.rename(index=other_bead_barcode) if translated else both, cells=COUNTS.index)
    w.assert_holds(loaded, COUNTS)
    assert any("translation" in note for note in loaded.notes) == translated


@pytest.mark.parametrize(
    ("counts", "cells", "cause"),
    [
        (COUNTS, w.pool(seed=9).index, "different pools.*translat"),
        (COUNTS, RAW.index, "every droplet"),
        (COUNTS, [f"cell{i}" for i in range(300)], "by sequence"),
        (w.in_wells(1, 2), w.bare(COUNTS).index, "several wells"),
        (w.bare(COUNTS), w.in_wells(1, 2).index, "several wells"),
        (COUNTS, [], "no barcodes"),
    ],
)
def test_little_overlap_names_the_cause(counts, cells, cause):
    with pytest.raises(InputError, match=cause):
        w.load(counts, cells=cells)


@pytest.mark.parametrize("kind", ["csv", "DataFrame", "kite", "CITE-seq-Count", "h5ad dense"])
def test_unfiltered_counts_are_refused(kind, tmp_path):
    with pytest.raises(InputError, match=r"unfiltered.*--cells"):
        w.load(w.FORMATS[kind](RAW, tmp_path))


def test_unfiltered_name_is_enough(tmp_path):
    with pytest.raises(InputError, match=r"by its name.*--cells"):
        w.load(w.matrix_folder(tmp_path / "raw_feature_bc_matrix", COUNTS))


def test_genes_show_empty_droplets(tmp_path):
    table, types = w.with_genes(w.pool(cells=600))
    with pytest.raises(InputError, match="unfiltered"):
        w.load(w.cellranger_h5(tmp_path / "m.h5", w.with_empties(table, 900), types))


def test_a_stray_gene_count_does_not_make_empty_droplets_cells(tmp_path):
    table = w.with_empties(w.pool(cells=600), 1400).assign(Gene1=1)
    path = w.cellranger_h5(tmp_path / "m.h5", table, [w.ANTIBODY] * 3 + [w.GENE])
    assert "may hold empty droplets" in w.load(path).warnings[0]


def test_genes_show_that_unstained_cells_are_cells(tmp_path):
    assert w.load(w.FILES["h5"](RAW, tmp_path)).warnings == ()


def test_shallow_or_partly_chosen_pools_are_not_unfiltered():
    counts = w.pool(cells=3000, tags=list("ABCDEFGHIJ"))
    shallow = pd.DataFrame(np.random.default_rng(0).binomial(counts, 0.02), counts.index, counts.columns)
    assert w.load(shallow).warnings == w.load(counts, tags=["A", "B"]).warnings == ()


def test_list_of_all_droplets_gets_a_warning():
    assert "not every droplet" in w.load(RAW, cells=RAW.index).warnings[0]


def test_another_pools_cells_are_not_found_in_a_raw_matrix(tmp_path):
    path = w.cellranger_h5(tmp_path / "raw_feature_bc_matrix.h5", RAW)
    with pytest.raises(InputError, match=r"only empty droplets.*different pools"):
        w.load(path, cells=RAW.index[:300])
    assert "only empty droplets" in w.load(RAW, cells=RAW.index[:300]).warnings[0]
    assert w.load(path, cells=COUNTS.index[:100]).warnings == ()


@pytest.mark.parametrize(
    "flags",
    [
        {"is__cell_barcode": (1, 0)},
        {"is.cell": ("TRUE", "NA")},
        {"is_GRCh38_cell_barcode": (0, 0), "is_mm10_cell_barcode": (1.0, 0.0)},
    ],
)
def test_list_that_flags_its_cells(flags, tmp_path):
    barcodes = pd.Index(["NO_BARCODE", *RAW.index], name="barcode")
    table = pd.DataFrame({k: np.where(barcodes.isin(COUNTS.index), *v) for k, v in flags.items()}, barcodes)
    for cells in (table, w.put(tmp_path / "singlecell.csv", table.to_csv())):
        loaded = w.load(RAW, cells=cells)
        w.assert_holds(loaded, COUNTS.sort_index())
        assert loaded.warnings == ()


@pytest.mark.parametrize(
    ("flag", "cause"), [("maybe", "'maybe' in its column is_cell"), (0, "marks no barcode")]
)
def test_bad_flags(flag, cause):
    with pytest.raises(InputError, match=cause):
        w.load(RAW, cells=pd.DataFrame({"is_cell": flag}, COUNTS.index))


@pytest.mark.parametrize(("met", "missed", "listed"), [(40, 1960, True), (40, 1960, False), (2, 600, True)])
def test_tags_counted_against_untranslated_barcodes_are_refused(met, missed, listed):
    counts = w.with_empties(COUNTS[:met], missed) // np.where(met > 2, 1, 2)
    with pytest.raises(InputError, match=r"next to no.*translate"):
        w.load(counts, cells=counts.index if listed else None)


def test_a_few_missing_cells_and_a_row_of_totals_are_no_cause_for_a_warning(tmp_path):
    rows = ["barcode,is_cell", *(f"{barcode},1" for barcode in COUNTS.index), "Total,300"]
    loaded = w.load(COUNTS[2:], cells=w.put(tmp_path / "cells.csv", w.lines(rows)))
    assert loaded.warnings == ()
    assert any(note.startswith("2 of the 300 cells") for note in loaded.notes)


def rich_ambient(cells, empties, tags, ambient, seed=0):
    """Each droplet holds the same mix of tags, by its size. The cells come first."""
    rng = np.random.default_rng(seed)
    size = rng.lognormal(0, 0.5, (cells + empties, 1))
    mean = size * ambient * np.linspace(0.5, 1.5, tags) * rng.gamma(10, 0.1, (len(size), tags))
    mean[np.arange(cells), np.arange(cells) % tags] += 12 * ambient * rng.lognormal(0, 0.5, cells)
    return pd.DataFrame(rng.poisson(mean), w.barcodes(rng, len(mean))).add_prefix("HTO_")


@pytest.mark.parametrize(("tags", "ambient"), [(2, 60), (4, 30), (12, 200), (8, 12)])
@pytest.mark.parametrize("cells", [400, 2000])
def test_all_droplets_are_refused_however_rich_their_ambient_counts(cells, tags, ambient):
    counts = rich_ambient(cells, 10_000, tags, ambient)
    with pytest.raises(InputError, match=r"unfiltered.*--cells"):
        w.load(counts)
    assert w.load(counts, cells=counts.index[:cells]).warnings == ()
    assert "not every droplet" in w.load(counts, cells=counts.index).warnings[0]


@pytest.mark.parametrize(("tags", "ambient", "signal"), [(3, 1.5, 4), (2, 60, 45)])
def test_a_large_pool_of_faint_cells_is_not_ambient(tags, ambient, signal):
    rng, counts = np.random.default_rng(1), rich_ambient(0, 12_000, tags, ambient)
    own = np.arange(12_000)[:, None] % tags == np.arange(tags)
    assert w.load(counts + rng.poisson(own * rng.lognormal(np.log(signal), 1, (12_000, 1)))).warnings == ()


def test_a_small_pool_that_is_mostly_unstained_is_called_with_a_warning():
    assert "may hold empty droplets" in w.load(rich_ambient(500, 2500, 4, 30)).warnings[0]


def test_genes_show_that_barcodes_with_only_ambient_tags_are_cells(tmp_path):
    assert w.load(w.FILES["h5"](rich_ambient(500, 2500, 4, 30), tmp_path)).warnings == ()


@pytest.mark.parametrize("fold", [4, 30])
def test_one_large_sample_is_not_ambient(fold):
    counts = rich_ambient(600, 10_000, 6, 30)
    counts.iloc[600:, 0] *= 2 * fold
    assert w.load(counts).warnings == ()


def test_two_large_samples_among_unused_tags_are_not_ambient():
    rng = np.random.default_rng(0)
    counts = rich_ambient(0, 12_000, 14, 8)
    for tag in (0, 1):  # with their doublets, each is in just over half of the cells
        counts.iloc[tag * 5900 : tag * 5900 + 6100, tag] += rng.lognormal(6, 0.7, 6100).astype(int)
    assert w.load(counts).warnings == ()


@pytest.mark.parametrize("strand", [str, lambda bases: bases[::-1].translate(str.maketrans("ACGT", "TGCA"))])
@pytest.mark.parametrize("counted", ["gex_barcode", "atac_barcode"])
@pytest.mark.parametrize("in_memory", [False, True])
def test_multiome_tags_are_found_under_either_barcode(counted, strand, in_memory, tmp_path):
    atac = w.barcodes(np.random.default_rng(7), len(RAW))
    flags = RAW.index.isin(COUNTS.index).astype(int)
    table = pd.DataFrame(
        {"barcode": RAW.index, "gex_barcode": RAW.index, "atac_barcode": atac, "is_cell": flags}
    )
    cells = table if in_memory else w.put(tmp_path / "per_barcode_metrics.csv", table.to_csv(index=False))
    loaded = w.load(RAW.set_axis([strand(barcode[:16]) for barcode in table[counted]]), cells=cells)
    w.assert_holds(loaded, COUNTS.sort_index())
    assert any("atac_barcode" in note for note in loaded.notes) == (counted == "atac_barcode")


def test_a_list_without_the_atac_barcodes_is_refused_with_that_cause():
    with pytest.raises(InputError, match=r"multiome.*per_barcode_metrics"):
        w.load(w.pool(seed=9), cells=COUNTS.index)


@pytest.mark.parametrize("header", ["", "rank,number\n", ",\n"])
def test_the_list_of_numbered_cells_is_the_column_that_holds_them(header, tmp_path):
    counts = COUNTS.set_axis([str(5000 + 7 * i) for i in range(300)])
    rows = w.lines(f"{rank},{cell}" for rank, cell in enumerate(counts.index[:200]))
    w.assert_holds(w.load(counts, cells=w.put(tmp_path / "cells.csv", header + rows)), counts[:200])
