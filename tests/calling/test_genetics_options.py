"""--genetics beside the other options, and what it writes."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from calling.genetics_pools import NAMES, ONE_EACH, design, draw_reads, findings

from scdemultiplex import InputError, demultiplex
from scdemultiplex.core.genotypes import read_genotypes
from scdemultiplex.core.settings import Settings
from scdemultiplex.inputs import Request
from scdemultiplex.outputs.bundle import Outputs
from scdemultiplex.report.sections import genetics_section
from scdemultiplex.request import run_job
from scdemultiplex.simulation.alleles import SITE_SPACING, simulate_alleles, write_cellsnp


@pytest.fixture(scope="module")
def pool():
    return design()


@pytest.fixture(scope="module")
def alleles(pool, tmp_path_factory):
    return pool.alleles(tmp_path_factory.mktemp("alleles"), 30)


@pytest.mark.parametrize("method", ["betabinomial", "cutoff"])
def test_other_methods_refuse_it_before_reading(method):
    with pytest.raises(InputError, match="--genetics needs --method joint"):
        demultiplex("missing.csv", genetics="missing", method=method)


def test_the_order_of_the_cells_changes_no_call(pool, alleles):
    shuffled = pool._replace(counts=pool.counts.sample(frac=1, random_state=0))
    columns = ["assignment", "donor", "reason"]
    assert (
        shuffled.run(alleles)
        .calls[columns]
        .sort_index()
        .astype(str)
        .equals(pool.run(alleles).calls[columns].astype(str))
    )


def test_cells_without_reads_keep_their_tags_evidence(pool, tmp_path):
    ref, alt = simulate_alleles(pool.donors, 1000, 50)
    extra = [*pool.counts.index[400:], *(f"{name[:-1]}9" for name in pool.counts.index[:400])]
    order = np.roll(np.arange(len(extra)), -400)
    write_cellsnp(tmp_path / "some", extra, ref[order], alt[order])
    result, plain = pool.run(tmp_path / "some"), pool.run(None)
    assert result.calls[plain.calls.columns][:400].astype(str).equals(plain.calls[:400].astype(str))
    assert result.summary["genetics"]["matched_cells"] == 800
    assert any(found["code"] == "few_cells_with_genetics" for found in result.summary["findings"])


def test_the_least_probability_applies_to_the_joined_call(pool, alleles):
    calls = pool.run(alleles, min_probability=0.95).calls
    assert calls["probability"][calls["classification"] == "Singlet"].min() >= 0.95
    assert (
        calls["tag_call"]
        .astype(str)
        .equals(pool.run(None, min_probability=0.95).calls["assignment"].astype(str))
    )
    uncertain = calls[calls["reason"] == "uncertain"]
    assert set(uncertain["donor"]) == {""}


@pytest.mark.parametrize("least", [0, 0.95])
def test_the_reports_changes_add_up(pool, alleles, least):
    result = pool.run(alleles, min_probability=least)
    section = genetics_section(result)
    _, cells, gained = zip(*section["changes"], strict=True)
    assert sum(cells) == (result.calls["assignment"] != result.calls["tag_call"]).sum()
    assert sum(gained) == sum(sample["cells"] - sample["tag_cells"] for sample in section["samples"])
    assert any("below your minimum" in text for text, _, _ in section["changes"]) == bool(least)


def test_a_chosen_cutoff_binds_the_tags_call_only(pool, tmp_path):
    result = pool.run(pool.alleles(tmp_path), cutoffs={"HTO_1": 2.0})
    assert (result.calls["tag_call"] == "A").sum() < 0.6 * (pool.truth == "A").sum()
    assert (result.calls["assignment"][pool.truth == "A"] == "A").mean() > 0.85


def test_pooled_tags_may_mark_different_donors(pool, alleles):
    result = pool.run(alleles, samples={"AB": ["HTO_1", "HTO_2"], "C": "HTO_3", "D": "HTO_4"})
    merged = pool._replace(truth=pool.truth.replace({"A": "AB", "B": "AB"}))
    assert merged.f_score(result) > 0.95
    assert result.summary["genetics"]["samples"][0]["mixed"]


def test_combinations(tmp_path):
    pool = design(quality="fair")
    a, b, c, d = pool.counts.to_numpy().T
    counts = pd.DataFrame({"W": a + b, "X": c + d, "Y": a + c, "Z": b + d}, pool.counts.index)
    sheet = dict(zip(NAMES, ["W+Y", "W+Z", "X+Y", "X+Z"], strict=True))
    result = pool._replace(counts=counts).run(pool.alleles(tmp_path), samples=sheet)
    assert pool.f_score(result) > max(0.97, pool.f_score(result, "tag_call"))


def test_each_well_has_its_own_donors(pool, tmp_path):
    second = pool.counts.rename(index=lambda name: f"{name[:-1]}2")
    counts = pd.concat([pool.counts, second])
    donors = np.hstack([pool.donors, np.where(pool.donors >= 0, pool.donors + 4, -1)])
    write_cellsnp(tmp_path / "both", counts.index, *simulate_alleles(donors, 1500, 60))
    calls = demultiplex(counts, genetics=tmp_path / "both", max_iterations=0).calls.astype(str)
    singlets = calls[calls["classification"] == "Singlet"]
    assert singlets.groupby("assignment")["donor"].nunique().tolist() == [1] * 8
    assert singlets["donor"].nunique() == 8
    assert (calls["classification"] == "Negative").mean() < 0.02


@pytest.mark.parametrize("source", ["alleles", "tool_calls"])
@pytest.mark.parametrize("swapped", [False, True])
def test_people_who_changed_tags_between_wells_are_named(tmp_path, source, swapped):
    one = design(quality="good")
    counts = pd.concat([one.counts, one.counts.rename(index=lambda name: f"{name[:-1]}2")])
    second = np.array([1, 0, 2, 3, -1] if swapped else [0, 1, 2, 3, -1])[one.donors]
    both = one._replace(counts=counts, donors=np.hstack([one.donors, second]))
    sheet = pd.DataFrame({"sample": NAMES, "tags": counts.columns, "well": "1|2"})
    result = both.run(getattr(both, source)(tmp_path), samples=sheet)
    swap = findings(result).get("sample_swap")
    assert [sample["purity"] is None for sample in result.summary["samples"]] == [
        swapped,
        swapped,
        False,
        False,
    ]
    assert bool(swap) == swapped
    if swap:
        assert (swap["severity"], swap["samples"]) == ("fail" if source == "alleles" else "warn", ["A", "B"])
        assert "A in well 2 is another person than A in well 1, and matches B there" in swap["message"]


def test_what_is_written(tmp_path):
    pool = design(np.column_stack([ONE_EACH, [1, 0, 0, 0]]), "good")
    pool.counts.to_csv(tmp_path / "counts.csv")
    out = tmp_path / "out"

    def run(genetics):
        return run_job(Request(tmp_path / "counts.csv", genetics=genetics), Settings(), Outputs(out))

    calls = run(pool.tool_calls(tmp_path, ["<b>", "B", "C", "D", "../e"])).calls
    donors = json.loads((out / "pool.summary.json").read_text())["genetics"]["samples"][0]["donors"]
    assert len(list((out / "pool.donors").iterdir())) == len(donors) >= 2
    for donor in donors:
        cells = calls.index[(calls["assignment"] == "HTO_1") & (calls["donor"] == donor["donor"])]
        assert (out / donor["file"]).read_text().split() == list(cells)
    assert len(list((out / "pool.barcodes").iterdir())) == 4
    assert '<th class="n">&lt;b&gt;</th>' in (out / "pool.report.html").read_text("utf-8")

    calls = run(pool.alleles(tmp_path)).calls
    assert not (out / "pool.donors" / Path(donors[0]["file"]).name).exists()
    genotypes = read_genotypes(out / "pool.genotypes.tsv.gz")
    ref, alt = (reads.toarray()[calls["assignment"] == "HTO_2"] for reads in draw_reads(pool.donors))
    sites = genotypes.sites["pos"] // SITE_SPACING - 1
    assert np.array_equal(genotypes.alt_reads[1], (alt > ref).sum(axis=0)[sites])
    assert np.array_equal(genotypes.ref_reads[1], (ref > alt).sum(axis=0)[sites])
    run(None)
    assert not (out / "pool.genotypes.tsv.gz").exists()
    assert not (out / "pool.donors").exists()


def test_only_its_types_are_imported_without_it(pool, execute, tmp_path):
    pool.counts.to_csv(tmp_path / "counts.csv")
    program = (
        "import sys, pathlib, scdemultiplex.request as j, scdemultiplex.outputs.bundle as b;"
        "j.run_job(j.Request(pathlib.Path('counts.csv')), j.Settings(), b.Outputs(pathlib.Path('out')));"
        "print([name for name in sys.modules if 'genetics' in name or 'genotypes' in name])"
    )
    assert (
        execute(sys.executable, "-c", program, cwd=tmp_path).stdout.strip()
        == "['scdemultiplex.core.genetics']"
    )
