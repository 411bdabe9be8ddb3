"""The whole pipeline, when something is wrong."""

import re
import shutil

from pipeline.launch import (
    DATA,
    ROOT,
    lists_in,
    nextflow,
    pipeline,
    plain_lists,
    read_json,
    serving,
    write_rows,
)


def test_broken_pools_say_why_and_spare_the_others(tmp_path):
    cut = tmp_path / "cut.h5"
    cut.write_bytes((DATA / "pool1.h5").read_bytes()[:5000])
    cut_bam = tmp_path / "reads.bam"
    cut_bam.write_bytes((DATA / "pool1.bam").read_bytes()[:5000])
    shutil.copyfile(DATA / "pool1.bam.bai", tmp_path / "reads.bam.bai")
    pools = [
        {"pool": "reads", "counts": DATA / "pool1.h5", "bam": cut_bam, "variants": DATA / "sites.vcf"},
        {"pool": "cut", "counts": cut, "rna": cut},
        {"pool": "misspelt", "counts": DATA / "pool1.h5", "tags": "HTO_1,no_such_tag"},
        {"pool": "good", "counts": DATA / "pool1.h5"},
    ]
    sheet = write_rows(tmp_path / "pools.csv", pools)
    run = pipeline(tmp_path, "--input", sheet, "--skip_report", "--skip_rna", "-qs", "1", succeeds=False)

    assert sorted(task["exit"] for task in run.tasks) == ["0", "0", "0", "1", "1", "1"]
    assert lists_in(run.results / "good") == plain_lists(tmp_path / "plain", DATA / "pool1.h5", "--no-rna")
    assert {row["pool"] for row in run.samples} == {"good"}
    pools = read_json(run.results / "project.summary.json")["pools"]
    assert [(pool["name"], pool["has_result"]) for pool in pools] == [
        ("reads", False),
        ("cut", False),
        ("misspelt", False),
        ("good", True),
    ]
    messages = [
        text.strip().splitlines()[-1] for text in run.scripts(".command.err") if "no_such_tag" in text
    ]
    assert messages[0] in run.output
    assert "(cut) failed" in run.output
    assert "cut.h5" in run.output
    assert "COUNTALLELES (reads) failed" in run.output
    assert "Traceback" not in run.output


def test_the_page_is_written_even_if_every_pool_fails(tmp_path):
    pools = [{"pool": "project", "counts": DATA / "README.md", "rna": DATA / "pool1.h5"}]
    sheet = write_rows(tmp_path / "pools.csv", pools)
    run = pipeline(tmp_path, "--input", sheet, "--h5ad", "project", succeeds=False)
    assert "The project: verdict fail\n  fail, no_result: " in run.output
    assert (run.results / "project.report.html").exists()
    assert run.samples == []


def test_a_bad_sheet_starts_no_pool(tmp_path):
    pools = [{"pool": "good", "counts": DATA / "pool1.h5"}, {"pool": "bad"}]
    pools.append({"pool": "worse", "counts": DATA / "pool1.h5", "min_probability": 90})
    run = pipeline(tmp_path, "--input", write_rows(tmp_path / "pools.csv", pools), succeeds=False)
    assert "row 3: 'counts' is empty" in run.output
    assert "row 4: min_probability '90' is not a number" in run.output
    assert len(run.scripts()) == 1


def test_every_wrong_path_is_named_with_its_row_before_any_pool_starts(tmp_path):
    folder, site = tmp_path / "sheets", tmp_path / "site"
    for path in (tmp_path / "both.h5", folder / "both.h5", folder / "bare.bam", tmp_path / "launch.h5"):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    (site / "outs").mkdir(parents=True)
    for name in ("outs/matrix.mtx.gz", "donor_ids.tsv", "cellSNP.tag.AD.mtx"):
        (site / name).write_text("content")
    with serving(site) as url:
        wrong = [
            ({"counts": "nowhere.h5"}, "counts 'nowhere.h5' was not found"),
            ({"counts": "both.h5"}, "counts 'both.h5' could be .* or "),
            ({"bam": DATA / "pool1.bam"}, "counting pool1.bam needs the sites"),
            ({"genetics": DATA / "pool1.bam"}, "counting pool1.bam needs the sites"),
            ({"bam": "bare.bam"}, ".*bare.bam has no index"),
            ({"bam": folder}, "'sheets' is no BAM file"),
            ({"variants": DATA / "sites.vcf"}, "'launch.h5' is no BAM file"),
            ({"rna": "launch.h5", "vdj": folder}, "vdj .* holds no V.D.J table"),
            ({"counts": f"{url}/outs"}, "counts .* is a web page or a folder"),
            ({"cells": f"{url}/outs/"}, "cells .* is a web page or a folder"),
            ({"rna": f"{url}/outs/matrix.mtx.gz"}, "rna .* is one of several files"),
            ({"genetics": f"{url}/donor_ids.tsv"}, "genetics .* is one of several files"),
            ({"genetics": f"{url}/cellSNP.tag.AD.mtx"}, "genetics .* is one of several files"),
            ({"pool": "right", "counts": DATA / "pool1.h5"}, "counts .* differs from row 2"),
        ]
        rows = [{"pool": f"p{n}", "counts": "launch.h5"} | row for n, (row, _) in enumerate(wrong)]
        rows = [{"pool": "right", "counts": "launch.h5"}, *rows]
        rows = [row | {"sample": f"s{n}", "tags": f"HTO_{n}"} for n, row in enumerate(rows)]
        run = pipeline(tmp_path, "--input", write_rows(folder / "pools.csv", rows), succeeds=False)
    said = dict(re.findall(r"^  row (\d+): (.*)", run.output, re.MULTILINE))
    assert len(said) == len(wrong), run.output
    for number, (_, problem) in enumerate(wrong, start=3):
        assert re.match(problem, said[str(number)])
    assert len(run.scripts()) == 1


def test_wrong_parameters_are_all_named(tmp_path):
    arguments = [
        "--method",
        "best",
        "--fdr",
        "0.5",
        "--export",
        "excel",
        "--min-probability",
        "0.9",
        "--fail_on",
        "pass",
        "--queue",
    ]
    run = nextflow(tmp_path, "run", ROOT, *arguments, succeeds=False)
    for problem in (
        "--input is required",
        "--method takes one of joint, betabinomial, cutoff, not 'best'",
        "--fdr takes a number above 0 and below 0.5",
        "--export takes any of cellranger,loupe,sinto",
        "--min-probability is not a parameter. The nearest is --min_probability",
        "--fail_on takes one of warn, fail, not 'pass'",
        "--queue takes a value",
    ):
        assert problem in run.output
