"""The RNA as a witness, from counts to findings."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from calling.rna_pools import B_CELL, MONOCYTE, NK_CELL, SHEET, T_CELL, alarms, codes, draw_pool, listed

from scdemultiplex import demultiplex
from scdemultiplex.simulation.alleles import simulate_alleles, write_cellsnp

SEX_GENES = ["XIST", "RPS4Y1", "DDX3Y", "EIF1AY"]
RNA_CODES = {"debris", "unstained_cell_type", "sex_mismatch"}


@pytest.fixture(scope="module")
def pool():
    return draw_pool()


@pytest.fixture(scope="module")
def intact(pool):
    return pool.call(samples=SHEET)


def test_an_intact_pool_passes_with_its_types_and_sexes(pool, intact):
    rna = intact.summary["rna"]
    assert not RNA_CODES & codes(intact)
    assert [sample["sex"] for sample in rna["samples"]] == ["female", "male"] * 2
    singles = pool.singles()
    table = pd.crosstab(intact.calls["rna_group"].to_numpy()[singles], pool.types[0, singles])
    assert table.max(axis=1).sum() > 0.98 * singles.sum()
    assert (table.max() > 0.9 * table.sum()).all()
    assert [group["kind"] for group in rna["groups"]].count("doublets") == 1
    by_group = pd.crosstab(intact.calls["assignment"], intact.calls["rna_group"], dropna=False)
    for sample in rna["samples"]:
        assert sample["groups"] == [by_group.loc[sample["name"], group["name"]] for group in rna["groups"]]
    sexes = intact.calls["rna_sex"].to_numpy()[singles]
    right = sexes == np.take(["female", "male"], pool.samples[0, singles] % 2)
    assert right.mean() > 0.5
    assert right[sexes != ""].mean() > 0.98
    of_b_cells = next(group for group in rna["groups"] if group["name"] == table[B_CELL].idxmax())
    assert set(of_b_cells["markers"]) == {"CD79A", "MS4A1", "CD79B", "IGHM", "BANK1"}
    assert rna["mitochondrial"] == pytest.approx(0.045, abs=0.003)
    np.testing.assert_array_equal(intact.calls["rna_molecules"], pool.genes().X.sum(axis=1).A1)


def test_no_order_of_cells_or_genes_changes_a_call():
    large = draw_pool(3300)  # more cells than are sampled
    large = large.unstain(large.singles(of_type=B_CELL))
    genes, rng = large.genes(), np.random.default_rng(0)
    first = demultiplex(large.counts, rna=genes)
    shuffled = genes[rng.permutation(genes.n_obs), rng.permutation(genes.n_vars)].copy()
    again = demultiplex(large.counts.sample(frac=1, random_state=0), rna=shuffled, threads=2)
    columns = ["assignment", "reason", "rna_molecules", "rna_group"]
    pd.testing.assert_frame_equal(first.calls[columns], again.calls.loc[first.calls.index, columns])
    assert first.summary["rna"] == again.summary["rna"]


def assignments(result):
    return result.calls["assignment"].to_numpy(dtype=object)


@pytest.mark.parametrize("kept", [1, 0.15])
def test_an_unstained_type_is_named_and_loses_only_its_faint_droplets(pool, kept):
    marked = pool.singles(of_type=B_CELL)
    pool = pool.unstain(marked).shrink(marked, kept)
    result, alone = pool.call(), pool.call(rna=False)
    assert "CD79" in alarms(result)["unstained_cell_type"]["message"]
    assert not {"debris", "missing_tag", "many_negatives"} & codes(result)
    assert (result.calls["reason"][marked] == "unstained_type").mean() > 0.8
    differs = assignments(result) != assignments(alone)
    assert set(assignments(result)[differs]) == {"Negative"}
    assert (differs & listed(alone))[marked].sum() >= 10
    assert alone.calls["probability"][differs & listed(alone)].max() < 0.99
    lost = pd.Series(assignments(alone)[differs]).value_counts()
    for sample in result.summary["rna"]["samples"]:
        assert sample["unlisted"] == lost.get(sample["name"], 0)


def test_a_type_that_took_half_of_the_stain_keeps_its_tagged_cells(pool):
    marked = pool.singles(0.5, of_type=MONOCYTE)
    result, alone = (pool.unstain(marked, stray_tags=0).call(**options) for options in ({}, {"rna": False}))
    assert "unstained_cell_type" in alarms(result)
    assert listed(result)[marked].sum() < listed(alone)[marked].sum()
    assert listed(result)[pool.singles(of_type=MONOCYTE) & ~marked].mean() > 0.85


@pytest.mark.parametrize("stain", [0.15, 0.08])
def test_a_dim_type_of_small_cells_stays_listed(pool, stain):
    dim = pool.singles(of_type=B_CELL)
    pool = pool.dim(dim, stain).shrink(dim, 0.2)
    result, alone = pool.call(), pool.call(rna=False)
    assert listed(result)[dim].sum() >= 0.7 * listed(alone)[dim].sum() > 50
    assert "debris" not in codes(result)


@pytest.mark.parametrize(("share", "stray_tags"), [(0.03, 0.1), (0.15, 0.5), (0.5, 0.1)])
def test_debris_is_marked_and_counted_whatever_its_tags(pool, share, stray_tags):
    marked = pool.singles(share)
    result = pool.unstain(marked, stray_tags).empty(marked, 200).call()
    is_debris = result.calls["rna_group"].str.endswith("debris").to_numpy()
    assert is_debris[marked].mean() > 0.75
    assert is_debris[~marked].mean() < 0.01
    assert (result.calls["reason"][marked & ~listed(result)] == "debris").mean() > 0.6
    told = next(finding for finding in result.summary["findings"] if finding["code"] == "debris")
    assert f"The lists hold {(is_debris & listed(result)).sum()} of them" in told["message"]
    in_lists = pd.Series(is_debris, result.calls.index)[listed(result)].groupby(
        result.calls["assignment"].astype(str)
    )
    assert told["samples"] == [name for name, held in in_lists.mean().items() if held > 0.06]
    assert (told["severity"] == "warn") == (share > 0.1)
    assert not {*RNA_CODES, "missing_tag", "few_singlets"} & set(alarms(result)) - {"debris"}


def test_nearly_empty_droplets_with_plain_tags_stay_and_are_told_of(pool, intact):
    marked = pool.singles(0.1)
    result = pool.empty(marked, 25).call(samples=SHEET)
    assert listed(result)[marked].sum() >= 0.97 * listed(intact)[marked].sum()
    assert result.calls["rna_group"][marked].str.endswith("debris").mean() > 0.7
    assert "debris" in codes(result)


def test_debris_and_an_unstained_type_are_told_apart(pool):
    debris = pool.singles(0.15)
    result = pool.unstain(debris | pool.singles(of_type=B_CELL)).empty(debris).call()
    assert RNA_CODES & codes(result) == {"debris", "unstained_cell_type"}
    assert result.summary["rna"]["negatives"]["debris"] > 0.6 * debris.sum()


@pytest.mark.parametrize(
    ("types", "ambient"), [(None, 36), (None, 1000), ([T_CELL] * 4, 36)], ids=["whole", "ambient", "one line"]
)
def test_a_lost_sample_of_small_cells_is_not_explained_away(pool, types, ambient):
    pool, lost = pool.with_types(types) if types else pool, pool.samples[0] == 0
    pool = replace(pool, counts=pool.counts.iloc[:, 1:], ambient=np.where(lost, ambient, pool.ambient))
    result = pool.shrink(lost, 0.15).call()
    assert {"missing_tag", "many_negatives"} & set(alarms(result))
    assert result.summary["rna"]["negatives"]["debris"] < 0.2 * lost.sum()


def test_burst_cells_of_a_rare_type_are_no_unstained_type(pool):
    burst, whole = (pool.singles(share, of_type=NK_CELL) for share in (0.2, 0.55))
    pool = replace(pool, types=np.where((pool.types == NK_CELL) & ~whole, T_CELL, pool.types))
    assert not RNA_CODES & codes(pool.unstain(burst).shrink(burst, 0.25).call())


@pytest.mark.parametrize("kept", [0.08, 0.33])
def test_bare_nuclei_are_no_cell_type(pool, kept):
    nuclei = pool.singles(0.15)
    pool = pool.unstain(nuclei)
    nuclear = (pool.tissue.ambient > 0.005) & (pool.tissue.ambient < 0.007)
    nuclear &= np.char.startswith(pool.tissue.names, "Gene")
    factors = np.where(nuclei[:, None], np.where(nuclear, 1.2, kept), 1)
    genes = changed(pool.genes(), lambda x: np.random.default_rng(0).poisson(x * factors))
    assert "unstained_cell_type" not in codes(pool.call(rna=genes))


def test_small_cells_with_good_tags_stay_listed_beside_debris(pool, intact):
    small = pool.singles(of_type=NK_CELL)
    debris = pool.singles(0.15) & ~small
    result = pool.shrink(small).unstain(debris).empty(debris).call()
    assert listed(result)[small].sum() >= 0.97 * listed(intact)[small].sum()


def test_the_published_method_keeps_its_calls_and_is_still_told(pool):
    pool = pool.unstain(pool.singles(of_type=B_CELL))
    result, alone = (
        pool.call(method="betabinomial", max_iterations=2, **options) for options in ({}, {"rna": False})
    )
    assert result.calls["assignment"].equals(alone.calls["assignment"])
    assert "unstained_cell_type" in alarms(result)


def test_each_well_has_its_own_shares(pool):
    second = np.arange(len(pool.counts)) % 2 == 1
    barcodes = pd.Index(
        [f"{name[:-1]}{1 + late}" for name, late in zip(pool.counts.index, second, strict=True)]
    )
    b_cells = pool.singles(of_type=B_CELL)
    pool = replace(pool, counts=pool.counts.set_axis(barcodes)).unstain(b_cells & second)
    unlisted = listed(pool.call(rna=False)) & ~listed(pool.call())
    assert unlisted[b_cells & second].sum() >= 5
    assert not unlisted[b_cells & ~second].any()


def test_genetics_rescue_an_unstained_cell_and_no_debris(pool, tmp_path):
    debris = pool.singles(0.1)
    unstained = pool.singles(of_type=B_CELL) & ~debris
    write_cellsnp(tmp_path / "reads", list(pool.counts.index), *simulate_alleles(pool.samples, 800, 80))
    result = pool.unstain(debris | unstained, stray_tags=0).empty(debris).call(genetics=tmp_path / "reads")
    right = result.calls["assignment"].to_numpy() == pool.counts.columns[pool.samples[0]]
    assert right[unstained].mean() > 0.85
    assert "unstained_cell_type" in codes(result) - set(alarms(result))
    assert listed(result)[debris].mean() < 0.25


LINES = {
    "every type in every sample": None,
    "a line for each sample": [T_CELL, MONOCYTE, B_CELL, NK_CELL],
    "two samples of each line": [T_CELL, T_CELL, B_CELL, B_CELL],
}


@pytest.mark.parametrize("design", LINES)
@pytest.mark.parametrize("code", ["missing_tag", "failed_stain"])
def test_a_lost_sample_is_no_unstained_type(pool, design, code):
    pool = pool.with_types(LINES[design]) if LINES[design] else pool
    if code == "missing_tag":
        result = replace(pool, counts=pool.counts.drop(columns="HTO_1")).call(without=SEX_GENES)
    else:
        result = pool.unstain(pool.samples[0] == 0, stray_tags=0).call(without=SEX_GENES, samples=SHEET)
    assert code in alarms(result)
    assert not RNA_CODES & codes(result)


def test_one_lost_sample_of_its_own_type_is_known_by_its_sex_or_its_silent_tag(pool):
    others = np.where(pool.types == B_CELL, T_CELL, pool.types)
    pool = replace(pool, types=np.where(pool.samples == 0, B_CELL, others))
    assert "CD79" in alarms(replace(pool, counts=pool.counts.iloc[:, 1:]).call())["missing_tag"]["message"]
    failed = pool.unstain(pool.samples[0] == 0, stray_tags=0).call(SEX_GENES, samples=SHEET)
    assert {"failed_stain", *RNA_CODES} & codes(failed) == {"failed_stain"}


def test_a_lost_sample_is_known_by_its_likeness_to_another(pool):
    lymphoid = np.isin(pool.types, [B_CELL, NK_CELL, MONOCYTE])
    types = np.where(
        pool.samples < 2, np.where(lymphoid, B_CELL, T_CELL), np.where(lymphoid, NK_CELL, MONOCYTE)
    )
    pool = replace(pool, types=np.where(pool.samples < 0, -1, types), counts=pool.counts.iloc[:, 1:])
    assert {"missing_tag", *RNA_CODES} & codes(pool.call(SEX_GENES)) == {"missing_tag"}


def test_among_cell_lines_an_unstained_kind_may_be_a_lost_sample(pool):
    marked, lines = pool.singles(0.15), pool.with_types([T_CELL, T_CELL, MONOCYTE, NK_CELL])
    pool = replace(lines, types=np.where(marked & (lines.types >= 0), B_CELL, lines.types)).unstain(marked)
    assert "a sample of its own, or a cell type" in alarms(pool.call())["missing_tag"]["message"]


def test_samples_that_differ_in_expression_are_no_fault(pool):
    assert not RNA_CODES & codes(pool.with_types(LINES["a line for each sample"]).call(samples=SHEET))


def test_a_swap_of_a_man_and_a_woman_fails_both(pool):
    found = alarms(pool.call(samples=SHEET.assign(sex=["m", "Female", "F", "mixed"])))["sex_mismatch"]
    assert (found["severity"], found["samples"]) == ("fail", ["A", "B"])


def test_the_absence_of_a_gene_contradicts_no_sheet(pool):
    heavy = replace(pool, ambient=pool.ambient * 10)
    result = heavy.call(without=["XIST"], samples=SHEET.assign(sex="M"))
    assert [sample["sex"] for sample in result.summary["rna"]["samples"]] == ["unknown", "male"] * 2
    assert "sex_mismatch" not in codes(result)


@pytest.mark.parametrize(
    ("rna", "severity", "names"),
    [
        (lambda pool: False, "note", "A, B, C and D"),
        (lambda pool: pool.genes(without=["XIST"]), "note", "A and C"),
        (lambda pool: pool.genes()[:, :30].copy(), "warn", "A, B, C and D"),
    ],
)
def test_a_sex_that_was_not_checked_is_told(rna, severity, names):
    pool = draw_pool(400, "good")
    findings = pool.call(rna=rna(pool), samples=SHEET).summary["findings"]
    told = [(each["severity"], each["message"]) for each in findings if each["code"] == "sex_unchecked"]
    assert told == [(severity, f"The sex column was not checked for {names}.")]


def test_a_graft_has_the_patients_sex_and_a_mouse_its_own(pool):
    """A and B are grafts in hosts of the other sex, and C and D are mice."""
    hosts = pool.singles(0.7) | (pool.samples[0] >= 2)
    human = pool.genes().to_df()
    mouse = replace(pool, samples=np.where(np.isin(pool.samples, [0, 1]), 1 - pool.samples, pool.samples))
    mouse = mouse.genes().to_df().rename(columns=str.capitalize)
    genes = pd.concat(
        [human.mul(~hosts, axis=0).add_prefix("GRCh38_"), mouse.mul(hosts, axis=0).add_prefix("mm10___")],
        axis=1,
    )
    result = pool.call(rna=genes, samples=SHEET)
    assert [sample["sex"] for sample in result.summary["rna"]["samples"]] == ["female", "male"] * 2
    assert "sex_mismatch" not in codes(result)


def test_a_pool_with_dead_tags_gets_its_donors_sexes_and_loses_no_cell(pool, tmp_path):
    write_cellsnp(tmp_path / "reads", list(pool.counts.index), *simulate_alleles(pool.samples, 800, 80))
    noise = np.random.default_rng(0).poisson(20, pool.counts.shape)
    pool = replace(pool, counts=pd.DataFrame(noise, pool.counts.index, pool.counts.columns))
    result, alone = (pool.call(genetics=tmp_path / "reads", **options) for options in ({}, {"rna": False}))
    assert (assignments(result) == assignments(alone)).all()
    sexes = [sample["sex"] for sample in result.summary["rna"]["samples"] if sample["cells"]]
    assert sorted(sexes) == ["female", "female", "male", "male"]
    assert not RNA_CODES & codes(result)


@pytest.mark.parametrize(
    ("sex", "without", "warns"),
    [("F", [], True), ("", [], True), ("F", ["XIST"], True), ("mixed", [], False)],
)
def test_cells_of_the_other_sex_are_measured(pool, sex, without, warns):
    samples = pool.samples.copy()
    samples[0, pool.singles(0.25, of_sample=0)] = 1
    result = replace(pool, samples=samples).call(without, samples=SHEET.assign(sex=[sex, "M", "F", "M"]))
    assert result.summary["rna"]["samples"][0]["other_sex"] == pytest.approx(0.25, abs=0.07)
    told = [(f["severity"], f["samples"]) for f in result.summary["findings"] if f["code"] == "sex_mismatch"]
    assert told == [("warn", ["A"])] * warns


def changed(genes, values):
    genes.X = values(genes.X.toarray())
    return genes


UNFIT = {
    "a few genes": lambda genes: genes[:, :30].copy(),
    "normalised": lambda genes: changed(genes, np.log1p),
    "scaled": lambda genes: changed(genes, lambda x: x - 1),
    "missing values": lambda genes: changed(genes, lambda x: np.where(x > 20, np.nan, x)),
    "empty": lambda genes: changed(genes, np.zeros_like),
    "one gene is seen": lambda genes: changed(genes, lambda x: x * (np.arange(x.shape[1]) == 0)),
    "only XIST is seen": lambda genes: changed(genes, lambda x: (x + 1) * (genes.var_names == "XIST")),
    "a few cells": lambda genes: genes[:60].copy(),
}


@pytest.mark.parametrize("fault", UNFIT)
def test_rna_that_cannot_be_judged_leaves_the_calls_and_a_note(fault):
    pool = draw_pool(200, "good")
    result, alone = pool.call(rna=UNFIT[fault](pool.genes())), pool.call(rna=False)
    pd.testing.assert_frame_equal(result.calls[alone.calls.columns], alone.calls, check_categorical=False)
    assert codes(result) == codes(alone) | {"rna_left_out"}
    assert result.summary["verdict"] == alone.summary["verdict"]
    json.dumps(result.summary, allow_nan=False)


@pytest.mark.parametrize("values", [np.ones_like, lambda x: x * 100_000, lambda x: x // 12])
def test_odd_counts_raise_no_alarm(values):
    pool = draw_pool(300, "good")
    result = pool.call(rna=changed(pool.genes(), values))
    assert not {"debris", "unstained_cell_type"} & codes(result)
    json.dumps(result.summary, allow_nan=False)


def test_cells_that_the_matrix_lacks_are_called_by_their_tags(pool, intact):
    result = pool.call(rna=pool.genes()[400:].copy(), samples=SHEET)
    assert result.calls["rna_molecules"].isna().tolist() == [True] * 400 + [False] * 1200
    assert (result.calls["rna_group"][:400] == "").all()
    assert listed(result)[:400].sum() >= listed(intact)[:400].sum() - 2
    assert RNA_CODES.isdisjoint(codes(result))
