"""From a BAM file to the calls, by the command and in Python; and when its counts are used again."""

import json
import shutil

import pandas as pd
import pytest
from alleles.reads import CELLS, count, files, read, write_bam

import scdemultiplex
from scdemultiplex import InputError
from scdemultiplex.inputs.genetics import read_genetics
from scdemultiplex.simulation import write_pool

BAM = "outs/possorted_genome_bam.bam"


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reads")
    write_pool(folder, 300, 3, quality="poor", sites=200, sites_per_cell=30, bam=True)
    return folder


def test_the_command_counts_the_simulated_molecules_exactly(pool, execute, tmp_path):
    options = "--variants", "donors.vcf", "--cells", "outs", "--min-count", "0", "--min-maf", "0"
    done = execute("scdemultiplex", "count-alleles", BAM, *options, "--outdir", tmp_path, cwd=pool)
    assert "identify people" in done.stderr
    cells = scdemultiplex.demultiplex(pool / "outs", rna=False).pool
    ours, true = (read_genetics(folder, cells) for folder in (tmp_path, pool / "cellsnp"))
    assert (ours.ref_reads != true.ref_reads).nnz == (ours.alt_reads != true.alt_reads).nnz == 0
    assert ours.sites.equals(true.sites)


def test_run_keeps_the_counts_through_reruns(pool, execute, tmp_path):
    run = "scdemultiplex", "run", "outs", "--no-report", "--no-rna", "--outdir", tmp_path
    assert "are kept" not in execute(*run, "--variants", "sites.vcf", "--threads", "2", cwd=pool).stderr
    summary, kept = (tmp_path / "pool.summary.json").read_text(), files(tmp_path / "pool.alleles")
    assert json.loads(summary)["genetics"]["source"] == "possorted_genome_bam.bam"
    assert b"identify" in kept["IDENTIFYING.txt"]
    assert (pd.read_csv(tmp_path / "pool.calls.csv")["reason"] == "rescued").any()

    assert "identify people" in execute(*run, cwd=pool).stderr
    assert "are kept" in execute(*run, "--variants", "sites.vcf", cwd=pool).stderr
    assert ((tmp_path / "pool.summary.json").read_text(), files(tmp_path / "pool.alleles")) == (summary, kept)


def test_each_way_to_name_the_reads_gives_the_same_calls(pool, tmp_path):
    def call(source="outs", **paths):
        return scdemultiplex.demultiplex(
            pool / source, rna=False, **{k: pool / v for k, v in paths.items()}
        ).calls

    expected = call(variants="sites.vcf", keep_alleles=tmp_path)
    assert expected.equals(call(genetics=tmp_path))
    assert expected.equals(call(genetics=BAM, variants="sites.vcf"))
    assert expected.equals(call("outs/filtered_feature_bc_matrix.h5", variants="sites.vcf"))
    assert (
        expected["assignment"] == call(genetics="outs", known_donors="donors.vcf")["assignment"]
    ).mean() > 0.95


def test_options_that_do_not_go_together(pool, tmp_path):
    moved = shutil.copy(pool / "outs/filtered_feature_bc_matrix.h5", tmp_path)
    for source, options, message in [
        (pool / "outs", {"genetics": pool / BAM}, "needs the sites"),
        (
            pool / "outs",
            {"genetics": pool / "cellsnp", "variants": pool / "sites.vcf"},
            "leave --variants out",
        ),
        (pool / "outs", {"known_donors": pool / "sites.vcf"}, "no donors"),
        (pool / "outs", {"variants": pool / "sites.vcf", "method": "cutoff"}, "needs --method joint"),
        (moved, {"variants": pool / "sites.vcf"}, "no outs folder with a BAM file"),
    ]:
        with pytest.raises(InputError, match=message):
            scdemultiplex.demultiplex(source, rna=False, **options)


@pytest.mark.parametrize("change", ["reads", "sites", "cells", "filter", "counts", "record", None])
def test_counts_are_used_again_only_if_nothing_changed(tmp_path, change):
    assert not count(tmp_path, write_bam(tmp_path / "reads.bam", [read()])).reused
    bam = write_bam(tmp_path / "reads.bam", [read(bases="G" * 40) if change == "reads" else read()])
    if name := {"counts": "cellSNP.tag.DP.mtx", "record": "counted_from.json"}.get(change):
        (tmp_path / "out" / name).write_text("[]")
    options = {"sites": {"sites": ["1 100 A T"]}, "cells": {"cells": CELLS[::-1]}, "filter": {"min_count": 0}}
    again = count(tmp_path, bam, **options.get(change, {}))
    assert (again.reused, again.molecules) == (change is None, 1)
