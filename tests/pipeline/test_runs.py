"""The whole pipeline, on input that is right."""

import shutil

from pipeline.launch import (
    DATA,
    ROOT,
    lists_in,
    nextflow,
    pipeline,
    plain_lists,
    read_rows,
    serving,
    write_rows,
)

from scdemultiplex.simulation import simulate_counts, write_pool


def test_resume_sees_a_matrix_replaced_inside_its_folder_and_leaves_nothing_stale(tmp_path):
    write_pool(tmp_path / "old", cells=240, tags=4, seed=59)
    write_pool(tmp_path / "new", cells=240, tags=3, seed=66)
    old, new = (tmp_path / name / "outs/filtered_feature_bc_matrix" for name in ("old", "new"))
    same = {"pool": "same", "counts": DATA / "pool1.h5", "sample": "A", "tags": "HTO_1"}
    pools = [{"pool": "p", "counts": old, "rna": old}, same | {"rna": same["counts"]}]
    sheet = write_rows(tmp_path / "pools.csv", pools)
    run = pipeline(tmp_path, "--input", sheet, "--skip_report", "--skip_rna", "--h5ad", "project")
    stale = [run.results / name for name in ("p/p.matrices", "p/p.split.json", "project.h5ad")]
    assert all(path.exists() for path in stale)

    write_rows(sheet, [{"pool": "p", "counts": old}, same])
    for file in new.iterdir():
        shutil.copyfile(file, old / file.name)
    run = pipeline(tmp_path, "--input", sheet, "--skip_report", "--skip_rna", "-resume")
    assert lists_in(run.results / "p") == plain_lists(tmp_path / "plain", new, "--no-rna")
    assert [task["status"] for task in run.tasks if "(same)" in task["name"]] == ["CACHED"]
    assert not any(path.exists() for path in stale)
    assert (run.results / "same/same.matrices").is_dir()


def test_scripts_pass_the_strict_parser(tmp_path):
    # Its preview in 25.04 refuses `meta` in any config. On 26.04 it reads ours in every test.
    (tmp_path / "bare.config").write_text("params.help = false")
    arguments = ("run", ROOT, "-stub", "--input", DATA / "project.csv", "--outdir", "results")
    run = nextflow(tmp_path, "-C", "bare.config", *arguments, env={"NXF_SYNTAX_PARSER": "v2"})
    assert run.output.count("Submitted process") == 6
    assert "The project: verdict pass" in run.output


def test_options_and_side_files_reach_the_command(tmp_path):
    cells = tmp_path / "cells.txt"
    cells.write_text("".join(row["barcode"] + "\n" for row in read_rows(DATA / "pool1.truth.csv")[:200]))
    cutoffs = write_rows(tmp_path / "cutoffs.csv", [{"tag": "HTO_1", "cutoff": 2.5}])
    h5, truth = DATA / "pool1.h5", DATA / "pool1.truth.csv"
    pools = [
        {"pool": "chosen", "counts": h5, "cells": cells, "cutoffs": cutoffs, "rna": h5},
        {"pool": "started", "counts": h5, "initial_calls": truth, "rna": h5, "vdj": "outs"},
    ]
    (tmp_path / "outs/vdj_t").mkdir(parents=True)
    contigs = [{"barcode": row["barcode"], "contig_id": "c1", "j_gene": "TRBJ1"} for row in read_rows(truth)]
    write_rows(tmp_path / "outs/vdj_t/filtered_contig_annotations.csv", contigs)
    (tmp_path / "cpus.config").write_text(
        "process.resourceLimits = [cpus: 2, memory: 1.GB]\n"
        "process { withName: SCDEMULTIPLEX_RUN { cpus = 2 } }\n"
        "executor.cpus = 4\n"
    )
    run = pipeline(
        tmp_path,
        *("-c", "cpus.config", "--input", write_rows(tmp_path / "pools.csv", pools)),
        *("--method", "betabinomial", "--fdr", "0.0001", "--max_iterations", "0", "--skip_report", "false"),
        *("--export", "loupe,sinto", "--skip_rna", "--split_format", "h5ad"),
    )
    options = ("--method", "betabinomial", "--fdr", "0.0001", "--max-iterations", "0", "--no-rna")
    chosen = run.results / "chosen"
    assert lists_in(chosen) == plain_lists(
        tmp_path / "a", h5, "--cells", cells, "--cutoffs", cutoffs, *options
    )
    summary = run.summary("started")
    assert "rna" not in summary
    assert summary["from_initial_calls"]["changed"] == 0
    assert (summary["parameters"]["fdr"], summary["parameters"]["max_iterations"]) == (0.0001, 0)
    for name in ("report.html", "loupe.csv", "sinto.tsv", "matrices/HTO_2.h5ad"):
        assert (chosen / f"chosen.{name}").stat().st_size
    cut = read_rows(run.results / "started/started.vdj/HTO_2/vdj_t/filtered_contig_annotations.csv")
    assert [row["barcode"].encode() for row in cut] == lists_in(run.results / "started")["HTO_2.txt"].split()
    assert "WARN: chosen: 40 cells of the RNA matrix have no call" in run.output
    assert sum("--threads 2 " in script for script in run.scripts()) == 2


def test_names_stay_text(tmp_path):
    tags = ["$HOME", "it's `id`", 'a "b"', "-x"]
    folder = tmp_path / "Müller's (old) data"
    folder.mkdir()
    counts, samples = folder / "a b's.csv", folder / 'the "samples" of $USER.csv'
    rows = (DATA / "pool2.csv").read_text().splitlines()[1:]
    write_rows(counts, [dict(zip(["barcode", *tags, "CD4"], row.split(","), strict=True)) for row in rows])
    names = ["$(touch ran) 'a' \"b\"", "../up"]
    write_rows(samples, [{"pool": name, "sample": '=1+1, "x"', "tags": tags[0]} for name in names])
    pools = [{"pool": name, "counts": counts, "samples": samples, "tags": ",".join(tags)} for name in names]
    # The shell would take the folder [a] for the folder a. Its samples table has no pool column.
    for name, seed in (("[a]", 59), ("a", 66)):
        write_pool(tmp_path / name, cells=240, tags=3, seed=seed)
    matrix, table = tmp_path / "[a]/outs/filtered_feature_bc_matrix", DATA / "pool1.samples.csv"
    pools.append({"pool": "day 1", "counts": matrix, "samples": table})
    run = pipeline(tmp_path, "--input", write_rows(tmp_path / "pools.csv", pools), "--skip_report")
    assert lists_in(run.results / "day_1") == plain_lists(tmp_path / "day", matrix, "--samples", table)
    expected = plain_lists(
        tmp_path / "plain", counts, "--samples", samples, "--pool", "../up", "--tags", ",".join(tags)
    )
    assert lists_in(run.results / "touch_ran_a_b") == lists_in(run.results / "up") == expected
    assert {row["pool"] for row in run.samples} == {*names, "day 1"}
    assert {row["sample"] for row in run.samples if row["pool"] in names} == {
        '\'=1+1, "x"',
        "it's `id`",
        'a "b"',
        "'-x",
    }
    assert not list(tmp_path.rglob("ran"))


def test_remote_inputs_are_staged_with_their_companions(tmp_path):
    site = shutil.copytree(DATA, tmp_path / "site")
    truth = read_rows(DATA / "pool1.truth.csv")
    # By position, without the file that names them, these clusters would be other tags.
    clusters = {"HTO_3": 1, "HTO_1": 2, "HTO_2": 3, "Negative": 0, "Doublet": 4}
    calls = [{"": row["barcode"], "Cluster_id": clusters[row["call"]], "Confidence": 1} for row in truth]
    write_rows(site / "GMM_full.csv", calls)
    names = ["negative", "HTO_3", "HTO_1", "HTO_2", "HTO_1-HTO_2"]
    (site / "GMM_full.config").write_text("".join(f"{n}, {name}\n" for n, name in enumerate(names)))
    simulate_counts(240, 3, seed=66)[0].to_csv(site / "tags.csv")
    files = {
        "counts": "tags.csv",
        "rna": "pool1.h5",
        "initial_calls": "GMM_full.csv",
        "bam": "pool1.bam",
        "variants": "sites.vcf",
    }
    write_rows(site / "pools.csv", [{"pool": "pool1", **files}])
    with serving(site) as url:
        run = pipeline(tmp_path, "--input", f"{url}/pools.csv", "--skip_report")
    options = (
        "--genetics",
        site / "pool1.bam",
        "--variants",
        site / "sites.vcf",
        "--rna",
        site / "pool1.h5",
    )
    expected = plain_lists(
        tmp_path / "plain", site / "tags.csv", "--initial-calls", site / "GMM_full.csv", *options
    )
    assert lists_in(run.results / "pool1") == expected
    assert [sample["sex"] for sample in run.summary("pool1")["rna"]["samples"]] == [
        "female",
        "male",
        "female",
    ]
    assert run.summary("pool1")["from_initial_calls"]["changed"] < 20  # by position, nearly all would
    assert not any(f"{site}/" in script for script in run.scripts(".command.run"))
