"""A pool's page in a real browser: its files, hashtags and names."""

import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import anndata
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner
from web.serving import LIMIT_MB, unpack_and_repeat, upload
from web.steps import choose, download, downloaded, drop, held, run, settle, summary_of, write_matrix

from scdemultiplex.cli import app
from scdemultiplex.core.genotypes import GENOTYPES_SUFFIX
from scdemultiplex.simulation import simulate_counts, write_pool

ORGANS = ["liver", "lung", "spleen"]


@pytest.fixture
def outs(tmp_path):
    """A run's folder. It has so few empty droplets that only the name says "raw"."""
    droplets = simulate_counts(1500, 3)[0].astype(int)
    droplets.iloc[500:] = np.random.default_rng(0).poisson(1, (1000, 3))
    write_matrix(tmp_path / "outs/raw_feature_bc_matrix", droplets)
    write_matrix(tmp_path / "outs/filtered_feature_bc_matrix", droplets.iloc[:500])
    (tmp_path / "outs/possorted_genome_bam.bam").write_bytes(bytes(LIMIT_MB * 1_500_000))
    return tmp_path / "outs"


def sent(page):
    return sorted(url.split("path=")[1].replace("%2F", "/") for url in page.requests if "path=" in url)


def test_a_raw_matrix_asks_for_its_cells_and_keeps_the_names(visit, outs):
    choose(visit, "counts", *(outs / "raw_feature_bc_matrix").iterdir())  # which hides the folder's name
    expect(visit.locator("#hashtags .notice")).to_contain_text("may hold empty droplets")
    choose(visit, "counts", outs / "raw_feature_bc_matrix")
    expect(visit.locator("#cells-state .error")).to_contain_text("the “Cell list” field")
    visit.get_by_label("Sample of HTO_1").fill("donor A")
    visit.click("#run")
    visit.locator("#error").get_by_role("link", name="Cell list").click()
    expect(visit.locator("#cells")).to_be_focused()

    choose(visit, "cells", outs / "filtered_feature_bc_matrix/barcodes.tsv.gz")
    expect(visit.locator(".error:visible")).to_have_count(0)
    run(visit)
    expect(visit.locator("header")).to_contain_text("500 cells")
    expect(visit.locator("#samples")).to_contain_text("donor A")


def test_of_a_folder_only_what_is_read_is_sent(visit, outs, tmp_path):
    def files_of(matrix):
        return sorted(path.relative_to(tmp_path).as_posix() for path in (outs / matrix).iterdir())

    choose(visit, "counts", outs)
    assert sent(visit) == files_of("filtered_feature_bc_matrix")
    expect(visit.locator("#counts")).to_contain_text("4 other files are not needed")
    expect(visit.locator("#counts-state .notice")).to_contain_text("scdemultiplex count-alleles")

    choose(visit, "cells", outs / "filtered_feature_bc_matrix/barcodes.tsv.gz")
    assert set(sent(visit)) > set(files_of("raw_feature_bc_matrix"))
    run(visit)
    unpack_and_repeat(download(visit), tmp_path / "unpacked")


def test_a_bad_side_file_is_named_on_arrival_and_can_be_corrected_or_removed(visit, table, tmp_path):
    sheet, problem = tmp_path / "sheet.csv", visit.locator("#samples-state .error")
    sheet.write_text("who,what\nA,HTO_1\n")
    choose(visit, "samples", sheet)
    expect(problem).to_contain_text("sheet.csv")
    expect(visit.locator(".error:visible")).to_have_count(1)
    visit.get_by_role("button", name="Remove Samples table").click()
    choose(visit, "counts", table)
    visit.get_by_label("Sample of HTO_2").fill("kept")

    sheet.write_text("sample,tags\nA,HTO_9\n")
    choose(visit, "samples", sheet)
    expect(problem).to_contain_text("HTO_9")
    sheet.write_text("sample,tags\ncorrected,HTO_1\n")
    choose(visit, "samples", sheet)
    expect(visit.locator("[data-tag=HTO_1]")).to_contain_text("corrected")
    expect(visit.locator(".error:visible")).to_have_count(0)

    visit.get_by_role("button", name="Remove Samples table").click()
    expect(visit.get_by_label("Sample of HTO_2")).to_have_value("kept")
    (tmp_path / "calls.csv").write_text("barcode,call\nAAAA,HTO_1\n")
    choose(visit, "initial_calls", tmp_path / "calls.csv")
    expect(visit.locator("#initial_calls-state .error")).to_contain_text("calls.csv")
    expect(held(visit, "counts")).to_contain_text([table.name])


def test_drops_add_up_and_stay_in_their_own_fields(visit, outs, table):
    barcodes, features, matrix = sorted((outs / "filtered_feature_bc_matrix").iterdir())
    drop(visit, "#counts-label", barcodes)
    expect(visit.locator("#counts-state .error")).to_contain_text("Add its matrix.mtx and features.tsv")
    drop(visit, "h1", matrix)
    drop(visit, "#counts-label", features)
    drop(visit, "#cells-label", barcodes)
    expect(held(visit, "cells")).to_contain_text([barcodes.name])
    settle(visit)
    drop(visit, "h1", table)
    expect(visit.locator("#error")).to_contain_text("Drop the file on the field")
    drop(visit, "#counts-label", matrix, table)
    expect(visit.locator("#counts .refusal")).to_contain_text("not parts of one input")
    expect(held(visit, "counts")).to_contain_text([barcodes.name, matrix.name, features.name])
    expect(visit.locator("#ticked")).to_have_text("3 of 3 ticked")

    drop(visit, "#counts-label", outs)
    expect(held(visit, "counts")).to_contain_text(["outs/filtered_feature_bc_matrix/"] * 3)


def test_choosing_one_file_of_a_matrix_again_keeps_the_others_and_the_names(visit, counts, tmp_path):
    barcodes, features, matrix = write_matrix(tmp_path / "m", counts)
    choose(visit, "counts", barcodes, features, matrix)
    visit.get_by_label("Sample of HTO_1").fill("donor A")
    write_matrix(tmp_path / "mended", counts.rename(lambda barcode: barcode.removesuffix("-1")))
    for again in (matrix, tmp_path / "mended" / barcodes.name):
        choose(visit, "counts", again)
        expect(held(visit, "counts")).to_have_count(3)
        expect(visit.locator(".error:visible")).to_have_count(0)
        expect(visit.get_by_label("Sample of HTO_1")).to_have_value("donor A")


def test_back_after_the_link_of_an_error_shows_no_earlier_pool(visit, outs):
    steps = visit.evaluate("history.length")
    choose(visit, "counts", outs / "raw_feature_bc_matrix")
    earlier = visit.url
    visit.locator("#cells-state .error").get_by_role("link", name="Cell list").click()
    expect(visit.locator("#cells")).to_be_focused()
    choose(visit, "cells", outs / "filtered_feature_bc_matrix/barcodes.tsv.gz")
    assert visit.evaluate("history.length") == steps
    visit.go_back()
    assert visit.url == "about:blank"
    visit.go_forward()
    visit.reload()
    expect(held(visit, "cells")).to_have_count(1)
    expect(visit.locator(".error:visible")).to_have_count(0)
    visit.goto(earlier)
    expect(visit.locator("h1")).to_have_text("This pool is gone")


def test_enter_in_a_name_moves_down_and_starts_no_run(visit, table):
    choose(visit, "counts", table)
    visit.get_by_label("Sample of HTO_1").press_sequentially("one\ntwo\nthree\n")
    visit.locator("#name").press("Enter")
    settle(visit)
    expect(visit.get_by_label("Sample of HTO_3")).to_have_value("three")
    assert [url for url in visit.requests if url.endswith("/run")] == []


def test_ticking_tags_among_proteins_finds_the_wells_so_that_names_merge_none(visit, two_wells, tmp_path):
    tags = pd.read_csv(two_wells, index_col=0).set_axis(ORGANS, axis=1)
    proteins = np.random.default_rng(0).poisson(30, (len(tags), 20))
    panel = pd.DataFrame(proteins, tags.index, [f"CD{number}" for number in range(1, 21)]).join(tags)
    choose(visit, "counts", *write_matrix(tmp_path / "panel", panel))
    expect(visit.locator("#hashtags .question")).to_contain_text("which features are hashtags")
    expect(visit.locator(".error:visible")).to_have_count(0)

    visit.get_by_role("checkbox", name="liver").check()
    visit.get_by_role("checkbox", name="lung").check()
    visit.locator("[data-tag=spleen] [data-fills=samples]").first.press_sequentially("donor A", delay=60)
    expect(visit.locator("#found-wells")).to_contain_text("2 wells")
    settle(visit)
    expect(visit.locator("#hashtags").locator(".question, .error")).to_have_count(0)
    expect(visit.get_by_label("Sample of spleen, well 1")).to_have_value("donor A")
    run(visit)
    wells = {sample["name"]: sample["wells"] for sample in summary_of(visit)["samples"]}
    assert (len(wells), wells["donor A"], wells["spleen_well2"]) == (6, [1], [2])


def test_the_page_asks_what_tells_the_wells_apart(visit, tmp_path):
    counts = simulate_counts(1400, 3)[0]
    anndata.AnnData(
        counts.astype("float32"), pd.DataFrame({"mix": np.repeat(["a", "b"], 700)}, counts.index)
    ).write_h5ad(tmp_path / "merged.h5ad")
    choose(visit, "counts", tmp_path / "merged.h5ad")
    visit.click("#run")
    expect(visit.locator("#error")).to_contain_text("the “Wells” menu")
    expect(visit.locator("#wells-state .question")).to_contain_text("mix")
    visit.select_option("#wells", "none")
    expect(visit.locator("#wells-state .question")).to_have_count(0)
    visit.select_option("#wells", label="By the column mix")
    expect(visit.locator("#found-wells")).to_contain_text("well 2 (b) has 700 cells")
    run(visit)
    assert "--wells mix" in visit.inner_text("#command")


def test_an_excel_sheet_and_calls_to_compare(visit, counts, table, tmp_path):
    sheet = pd.DataFrame({"sample": ["A", "B", "C"], "tags": counts.columns})
    sheet.to_excel(tmp_path / "lab.xlsx", index=False)
    (tmp_path / "theirs.csv").write_text("barcode,call\nAAAA,HTO_1\n")
    choose(visit, "counts", table)
    choose(visit, "samples", tmp_path / "lab.xlsx")
    expect(visit.locator("[data-tag=HTO_2] td")).to_contain_text(["B"])
    choose(visit, "compare", tmp_path / "theirs.csv")
    expect(visit.locator("#compare-state .error")).to_contain_text("theirs.csv")
    counts.idxmax(axis=1).rename("call").rename_axis("barcode").to_csv(tmp_path / "theirs.csv")
    choose(visit, "compare", tmp_path / "theirs.csv")
    run(visit)
    expect(visit.locator("#comparison")).to_contain_text("theirs.csv")
    unpack_and_repeat(download(visit), tmp_path / "unpacked")
    assert b"compared_call" in (tmp_path / "unpacked/results/pool.calls.csv").read_bytes()


def test_the_examples_sexes_and_donors_are_used(visit):
    visit.click("#example")
    expect(visit.get_by_label("Donor of HTO_2")).to_have_value("P2")
    expect(visit.get_by_label("Sex of HTO_2")).to_have_value("male")
    run(visit)
    summary = summary_of(visit)
    assert summary["verdict"] == "pass"
    assert [sample["donor"] for sample in summary["samples"]] == [f"P{number}" for number in range(1, 7)]
    assert [each["sex"] for each in summary["samples"]] == [each["sex"] for each in summary["rna"]["samples"]]

    visit.get_by_role("link", name="Change files, tags or names").click()
    expect(visit.get_by_label("Sex of HTO_2")).to_have_value("male")
    visit.get_by_label("Sex of HTO_2").select_option("female")
    run(visit)
    expect(visit.locator("[data-code=sex_mismatch]")).to_contain_text("control 2")


def test_a_file_that_changed_on_the_disk_is_not_blamed_on_the_server(visit, outs):
    choose(visit, "counts", outs)
    (outs / "raw_feature_bc_matrix/matrix.mtx.gz").unlink()
    choose(visit, "cells", outs / "filtered_feature_bc_matrix/barcodes.tsv.gz")
    expect(visit.locator("#cells .refusal")).to_contain_text("has changed on the disk")
    expect(visit.locator("#counts-state .error")).to_contain_text("Choose it, or its folder, again")


def test_a_bam_file_or_an_oversized_one_is_refused_before_it_is_sent(visit, outs):
    for given in (outs / "possorted_genome_bam.bam", outs):
        choose(visit, "genetics", given)
        expect(visit.locator("#genetics .refusal")).to_contain_text("scdemultiplex count-alleles")
    choose(visit, "counts", (outs / "possorted_genome_bam.bam").rename(outs / "large.h5"))
    expect(visit.locator("#counts .refusal")).to_contain_text(f"the limit is {LIMIT_MB} MB")
    assert sent(visit) == []


def test_an_error_shows_at_the_file_that_has_it_though_another_has_its_name(visit, outs):
    raw, filtered = (outs / f"{kind}_feature_bc_matrix/barcodes.tsv.gz" for kind in ("raw", "filtered"))
    raw.write_bytes(raw.read_bytes()[:200])
    choose(visit, "cells", filtered)
    choose(visit, "counts", *raw.parent.iterdir())
    expect(visit.locator("#counts-state .error")).to_contain_text("barcodes.tsv.gz")
    expect(visit.locator("#cells .error:visible")).to_have_count(0)


def test_naming_only_some_tags_is_no_fault(visit, tmp_path):
    simulate_counts(1500, 3, quality="good")[0].assign(HTO_4=0).to_csv(tmp_path / "clean.csv")
    choose(visit, "counts", tmp_path / "clean.csv")
    visit.get_by_label("Sample of HTO_1").fill("donor A")
    run(visit)
    expect(visit.locator("#verdict")).to_have_class("verdict pass")
    assert "samples table" not in visit.inner_text("main")


def test_a_table_that_merges_wells_gets_a_caution_and_keeps_its_tags(visit, two_wells, tmp_path):
    (tmp_path / "sheet.csv").write_text("sample,tags\nA,HTO_1\nB,HTO_2\n")
    choose(visit, "counts", two_wells)
    choose(visit, "samples", tmp_path / "sheet.csv")
    expect(visit.locator("#hashtags")).to_contain_text("sheet.csv gives no well for A, B")
    visit.get_by_role("checkbox", name="HTO_2").uncheck()
    visit.click("#run")
    expect(visit.locator("#error")).to_contain_text("the “Hashtag” tick list leaves it out")
    visit.get_by_role("checkbox", name="HTO_2").check()
    run(visit)
    expect(visit.locator("[data-code=unlisted_sample]").first).to_contain_text("HTO_3")


def test_hashtags_lead_a_protein_panel_and_typing_ticks_a_row(visit, counts, tmp_path):
    proteins = np.random.default_rng(0).poisson(30, (len(counts), 40))
    panel = pd.DataFrame(proteins, counts.index, [f"CD{number}" for number in range(1, 41)]).join(counts)
    choose(visit, "counts", *write_matrix(tmp_path / "panel", panel))
    assert visit.locator("[data-tag] th").all_inner_texts()[:4] == [" HTO_1", " HTO_2", " HTO_3", " CD1"]
    visit.get_by_role("button", name="Tick none").click()
    expect(visit.locator("#ticked")).to_have_text("0 of 43 ticked")
    for number in (1, 2, 3):
        visit.get_by_label(f"Sample of HTO_{number}").fill(f"mouse {number}")
    visit.reload()
    expect(visit.locator("[data-tag] th:has(:checked)")).to_have_text(["HTO_1", "HTO_2", "HTO_3"])
    expect(visit.get_by_label("Sample of HTO_3")).to_have_value("mouse 3")
    run(visit)
    assert visit.locator("#samples .name").all_inner_texts() == ["mouse 1", "mouse 2", "mouse 3"]


def test_features_that_share_a_name_get_their_own_samples(visit, counts, tmp_path):
    choose(
        visit, "counts", *write_matrix(tmp_path / "m", counts.set_axis(["HTO"] * 3, axis=1), ["a", "b", "c"])
    )
    for tag in "abc":
        visit.get_by_label(f"Sample of {tag}").fill(f"mouse {tag}")
    run(visit)
    assert visit.locator("#samples .name").all_inner_texts() == ["mouse a", "mouse b", "mouse c"]


def test_hashtags_of_another_type_can_be_named(visit, counts, tmp_path):
    choose(visit, "counts", *write_matrix(tmp_path / "m", counts, kind="CRISPR Guide Capture"))
    expect(visit.locator("#hashtags .question")).to_contain_text("has no hashtags")
    visit.get_by_label("not listed here").fill("HTO_1, HTO_2, HTO_3")
    visit.keyboard.press("Tab")
    expect(visit.locator("#ticked")).to_have_text("3 of 3 ticked")
    expect(visit.locator(".error:visible, .question")).to_have_count(0)


def test_a_mistyped_hashtag_stops_the_run(visit, table):
    choose(visit, "counts", table)
    visit.get_by_label("not listed here").fill("HTO_44")
    visit.click("#run")
    expect(visit.locator("#error")).to_contain_text("no tag 'HTO_44'")
    visit.get_by_role("checkbox", name="HTO_44").click()
    expect(visit.locator("#ticked")).to_have_text("3 of 3 ticked")
    expect(visit.locator(".error:visible")).to_have_count(0)


def test_a_sheet_of_several_pools_asks_for_one(visit, table, tmp_path):
    (tmp_path / "project.csv").write_text("pool,sample,tags\nday1,A,HTO_1\nday2,B,HTO_1\nday2,C,HTO_2\n")
    choose(visit, "counts", table)
    choose(visit, "samples", tmp_path / "project.csv")
    visit.click("#run")
    expect(visit.locator("#error")).to_contain_text("the “Pool” menu")
    visit.select_option("#pool-name", "day2")
    expect(visit.locator("[data-tag=HTO_2] td")).to_contain_text(["C"])
    run(visit)
    assert visit.locator("#samples .name").all_inner_texts()[:2] == ["B", "C"]
    assert "--pool day2" in visit.inner_text("#command")
    assert "results/day2.calls.csv" in downloaded(visit).namelist()


def test_genetics_are_checked_used_and_kept_out_of_the_download(visit, simulated, tmp_path):
    choose(visit, "counts", simulated / "outs")
    (tmp_path / "donors.csv").write_text("barcode,donor\nAAAA,one\nCCCC,two\n")
    choose(visit, "genetics", tmp_path / "donors.csv")
    expect(visit.locator("#genetics-state .error")).to_contain_text("donors.csv")
    for file in sorted((simulated / "cellsnp").iterdir()):
        choose(visit, "genetics", file)
    expect(held(visit, "genetics")).to_have_count(4)
    expect(visit.locator(".error:visible")).to_have_count(0)

    shutil.copytree(simulated / "cellsnp", tmp_path / "cellsnp")
    (tmp_path / "cellsnp/reads.bam").write_bytes(bytes(LIMIT_MB * 1_500_000))
    choose(visit, "genetics", tmp_path / "cellsnp")
    run(visit)
    plain = downloaded(visit)
    assert b"tag_call" in plain.read("results/pool.calls.csv")
    assert [name for name in plain.namelist() if "genetics" in name or "genotypes" in name] == []
    expect(visit.locator("#genotypes")).to_contain_text("can identify people")
    unpack_and_repeat(download(visit, "#genotypes a"), tmp_path / "unpacked")
    assert (tmp_path / f"unpacked/results/pool{GENOTYPES_SUFFIX}").is_file()


def test_a_pool_without_tags_runs_from_its_alleles_which_stay_out_of_the_download(visit, simulated, tmp_path):
    choose(visit, "counts", simulated / "cellsnp")
    expect(visit.locator("#hashtags")).to_be_hidden()
    with visit.expect_navigation(url="**/result"):
        visit.click("#run")
    assert visit.locator("#samples .name").all_inner_texts() == ["donor1", "donor2", "donor3"]
    expect(visit.locator("#adjust, #tags, a[href$=cutoffs]")).to_have_count(0)
    assert [name for name in downloaded(visit).namelist() if "cellSNP" in name or "genotypes" in name] == []
    unpack_and_repeat(download(visit, "#genotypes a"), tmp_path / "unpacked")


def test_with_genetics_every_tag_may_be_unticked(visit, simulated):
    choose(visit, "counts", simulated / "outs")
    visit.get_by_role("button", name="Tick none").click()
    expect(visit.locator("#hashtags .question")).to_contain_text("No feature is ticked")
    choose(visit, "genetics", simulated / "cellsnp")
    expect(visit.locator(".question, .error:visible")).to_have_count(0)
    with visit.expect_navigation(url="**/result"):
        visit.click("#run")
    assert "--tags none" in visit.inner_text("#command")
    assert visit.locator("#samples .name").all_inner_texts() == ["donor1", "donor2", "donor3"]


def test_the_rna_is_used_as_the_command_uses_it(visit, simulated, tmp_path):
    def is_the_commands(*options):
        words = ["run", simulated / "outs", "--outdir", tmp_path / "command", "--no-report", *options]
        assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
        calls = downloaded(visit).read("results/pool.calls.csv")
        assert calls == (tmp_path / "command/pool.calls.csv").read_bytes()
        assert (b"rna_group" in calls) == ("--no-rna" not in options)

    choose(visit, "counts", simulated / "outs")
    run(visit)
    is_the_commands()
    visit.get_by_label("Cutoff of HTO_1", exact=True).fill("60")
    run(visit, "Rerun")
    (tmp_path / "cutoffs.csv").write_text("tag,count\nHTO_1,60\n")
    is_the_commands("--cutoffs", tmp_path / "cutoffs.csv")

    visit.get_by_role("link", name="Change files, tags or names").click()
    expect(visit.get_by_label("Use the RNA")).to_be_checked()  # so the page has its script
    visit.get_by_label("Use the RNA").uncheck()
    run(visit)
    is_the_commands("--cutoffs", tmp_path / "cutoffs.csv", "--no-rna")
    assert visit.inner_text("#command").endswith(" --no-rna")


def test_a_separate_matrix_of_genes_must_be_of_the_same_pool(visit, simulated, tmp_path):
    simulate_counts(600, 3)[0].to_csv(tmp_path / "tags.csv")
    write_pool(tmp_path / "other", 200, 3, seed=1)
    choose(visit, "counts", tmp_path / "tags.csv")
    choose(visit, "rna", tmp_path / "other/outs")
    expect(visit.locator("#rna-state .error")).to_contain_text("the “Gene counts” field")
    choose(visit, "rna", simulated / "outs")
    run(visit)
    unpack_and_repeat(download(visit), tmp_path / "unpacked")
    assert b"rna_group" in (tmp_path / "unpacked/results/pool.calls.csv").read_bytes()


def test_vireos_calls_ask_for_their_own_companion(visit, counts, table, tmp_path):
    calls = pd.DataFrame({"donor_id": "donor0", "prob_max": 0.9, "prob_doublet": 0.01}, counts.index)
    calls = calls.assign(best_singlet="donor0", best_doublet="donor0,donor1").rename_axis("cell")
    calls.iloc[::2, [0, 3]] = "donor1"
    calls.to_csv(tmp_path / "donor_ids.tsv", sep="\t")
    chances = pd.get_dummies(calls["donor_id"]) * 0.8 + 0.1
    chances.to_csv(tmp_path / "prob_singlet.tsv.gz", sep="\t")
    caution = visit.locator("#genetics-state .notice")
    choose(visit, "counts", table)
    choose(visit, "genetics", tmp_path / "donor_ids.tsv")
    expect(caution).to_contain_text("Add the prob_singlet.tsv.gz")
    choose(visit, "genetics", tmp_path / "prob_singlet.tsv.gz")
    expect(held(visit, "genetics")).to_have_count(2)
    expect(visit.locator("#genetics-state").locator(".notice, .error")).to_have_count(0)

    calls[::-1].to_csv(tmp_path / "donor_ids.tsv", sep="\t")  # as from another run
    choose(visit, "genetics", tmp_path / "donor_ids.tsv")
    expect(held(visit, "genetics")).to_have_count(1)
    expect(caution).to_be_visible()
    run(visit)
    expect(visit.get_by_text("Add the prob_singlet.tsv.gz")).to_be_visible()


def test_each_well_is_shown_and_named_before_the_run(visit, two_wells):
    choose(visit, "counts", two_wells)
    expect(visit.locator("#found-wells")).to_contain_text("well 1 has 700 cells; well 2 has 700 cells")
    visit.get_by_label("Sample of HTO_1, well 2").fill("second")
    run(visit)
    samples = summary_of(visit)["samples"]
    wells = {sample["name"]: sample["wells"] for sample in samples}
    assert (wells["second"], wells["HTO_1_well1"]) == ([2], [1])


def test_each_of_two_tabs_runs_the_files_that_it_shows(visit, table, tmp_path):
    choose(visit, "counts", table)
    visit.get_by_label("Sample of HTO_1").fill("donor A")
    with visit.expect_popup() as opened:
        visit.evaluate("open(location.href)")  # as a duplicate does, it gets a copy of what the tab keeps
    second = opened.value
    expect(second.get_by_label("Sample of HTO_1")).to_have_value("donor A")
    simulate_counts(900, 3, seed=1)[0].to_csv(tmp_path / "other.csv")
    choose(second, "counts", tmp_path / "other.csv")

    run(visit)
    expect(visit.locator("header")).to_contain_text("1,500 cells")
    expect(visit.locator("#samples")).to_contain_text("donor A")
    second.reload()
    expect(held(second, "counts")).to_contain_text(["other.csv"])
    expect(second.get_by_role("link", name="Result 1")).to_contain_text(table.name)


def test_new_counts_inherit_no_name_cutoff_tick_or_file(visit, counts, table, tmp_path):
    choose(visit, "counts", table)
    visit.get_by_label("Sample of HTO_1").fill("donor A")
    visit.get_by_label("Cutoff of HTO_2").fill("33")
    visit.get_by_role("checkbox", name="HTO_3").uncheck()
    visit.fill("#name", "Monday")
    choose(visit, "counts", table)
    expect(visit.get_by_label("Sample of HTO_1")).to_have_value("donor A")

    (tmp_path / "sheet.csv").write_text("sample,tags\nMonday's donor,HTO_1\n")
    choose(visit, "samples", tmp_path / "sheet.csv")
    visit.get_by_label("Use the RNA").uncheck()
    counts[::-1].to_csv(table)  # of the same name and size
    choose(visit, "counts", table)
    expect(visit.locator("#cleared")).to_be_visible()
    expect(visit.locator("#ticked")).to_have_text("3 of 3 ticked")
    expect(visit.get_by_label("Use the RNA")).to_be_checked()
    expect(held(visit, "samples")).to_have_count(0)
    assert set(visit.locator("[data-fills]").evaluate_all("all => all.map(each => each.value)")) == {""}
    run(visit)
    assert not {"--samples", "--cutoffs", "--no-rna", "Monday"} & set(visit.inner_text("#command").split())


def test_two_pools_of_one_name_have_unlike_tabs(visit, server, table):
    titles = set()
    for _ in range(2):
        visit.goto(server.address)
        choose(visit, "counts", table)
        titles.add(visit.title())
    run(visit)
    assert len(titles) == 2
    assert all(table.name in title for title in titles)
    assert visit.title().removesuffix(": result") in titles


def test_another_site_can_link_to_it_but_neither_drive_nor_read_it(page, server, table, tmp_path):
    (tmp_path / "index.html").write_text(f'<a href="{server.address}">Go</a>')
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
    pool = upload(server, table)
    before = set(server.temporary.rglob("*"))
    script = "([url, options]) => fetch(url, options).then(answer => answer.text(), () => '')"
    removal = {"method": "POST", "mode": "no-cors", "body": json.dumps({"files": [], "choices": {}})}
    assert page.evaluate(script, [f"{server.address}{pool}/inputs/counts", removal]) == ""
    assert set(server.temporary.rglob("*")) == before
    assert page.evaluate(script, [f"{server.address}/", {}]) == ""

    page.click("a")
    page.wait_for_load_state()
    choose(page, "counts", table)
    assert page.reload().ok
