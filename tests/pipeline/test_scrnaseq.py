"""The patch of docs/scrnaseq.md, on a stand-in for scrnaseq that emits files as CELLRANGER_MULTI does."""

import shutil
import subprocess

import anndata
import pytest
from pipeline.launch import ROOT, lists_in, nextflow, plain_lists, read_json, read_rows, write_rows

from scdemultiplex import __version__
from scdemultiplex.simulation import write_pool

WORKFLOW = """
process CELLRANGER_MULTI {
    input:
    tuple val(meta), val(finished)

    output:
    tuple val(meta), path("**/outs/**"), emit: outs
    path("versions.yml"), topic: versions

    script:
    "mkdir run && cp -RL ${finished}/outs run/ && touch versions.yml"
}

workflow CELLRANGER_MULTI_ALIGN {
    main:
    ch_runs = channel.fromPath('runs/*', type: 'dir')
    CELLRANGER_MULTI(ch_runs.map { run -> [[id: run.name, feature_type: 'gex', options: [bam: false]], run] })

    emit:
    cellrangermulti_out = CELLRANGER_MULTI.out.outs
    cellrangermulti_mtx_raw = channel.empty()
    cellrangermulti_mtx_filtered = channel.empty()
}

workflow SCRNASEQ {
        ch_multiqc_files = channel.empty()
        ch_mtx_matrices = channel.empty()
        CELLRANGER_MULTI_ALIGN()
        ch_mtx_matrices = ch_mtx_matrices.mix( CELLRANGER_MULTI_ALIGN.out.cellrangermulti_mtx_raw, \
CELLRANGER_MULTI_ALIGN.out.cellrangermulti_mtx_filtered )

        ch_tools = channel.topic('versions').filter { item -> item instanceof List }.unique()
        def emitted = [
            barcodes: HASHING.out.barcodes,
            matrices: HASHING.out.matrices,
            multiqc: ch_multiqc_files.map { json -> [[:], json] },
            versions: ch_tools.map { item -> [[:], item] },
        ]
        emitted.each { name, items ->
            items.map { meta, path -> [meta, path.toString()] }.toList().subscribe { all ->
                file("${name}.json").text = groovy.json.JsonOutput.toJson(all)
            }
        }
}

workflow {
    SCRNASEQ()
}
"""
POOLS = {"v9": "cmo_ids", "v10": "hashtag_ids", "v8_antibodies": "hashtag_ids"}
SAMPLES = {"HTO_1": "donor 1", "HTO_2": "=2", "HTO_3": "Müller"}


def lay_out(folder, simulated, part):
    """Per-sample matrices share one name, and hold only some cells. `part` stands for them."""
    raw, filtered = (simulated / f"outs/{kind}_feature_bc_matrix.h5" for kind in ("raw", "filtered"))
    confidence = [
        {"Barcode": row["barcode"], "Assignment": "Unassigned" if number % 3 else "HTO_1"}
        for number, row in enumerate(read_rows(simulated / "truth.csv"))
    ]
    table = write_rows(simulated / "confidence.csv", confidence)
    layouts = {
        "v9": {
            "multi/count/raw_feature_bc_matrix.h5": raw,
            "multi/multiplexing_analysis/assignment_confidence_table.csv": table,
            **{f"per_sample_outs/{s}/count/sample_filtered_feature_bc_matrix.h5": part for s in "ab"},
            **{f"per_sample_outs/{s}/count/sample_raw_feature_bc_matrix.h5": part for s in "ab"},
        },
        "v10": {
            "raw_feature_bc_matrix.h5": raw,
            "filtered_feature_bc_matrix.h5": filtered,
            "multiplexing_analysis/assignment_confidence_table.csv": table,
            **{f"per_sample_outs/{s}/sample_filtered_feature_bc_matrix.h5": part for s in "ab"},
        },
        "v8_antibodies": {
            "multi/count/raw_feature_bc_matrix.h5": raw,
            "per_sample_outs/a/count/sample_filtered_feature_bc_matrix.h5": filtered,
        },
        "not_hashed": {"multi/count/raw_feature_bc_matrix.h5": table},
        "flex": {"multi/count/raw_feature_bc_matrix.h5": table},
    }
    bam = simulated / "outs/possorted_genome_bam.bam"
    for pool, below in {"v9": "count/", "v10": "", "v8_antibodies": "count/"}.items():
        for index in ("", ".bai"):
            layouts[pool][f"per_sample_outs/a/{below}sample_alignments.bam{index}"] = f"{bam}{index}"
    for pool, files in layouts.items():
        for name, source in files.items():
            target = folder / pool / "outs" / name
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scrnaseq")
    write_pool(folder / "simulated", cells=240, tags=3, seed=66, sites=60, sites_per_cell=8, bam=True)
    write_pool(folder / "part", cells=50, tags=3)
    lay_out(folder / "runs", folder / "simulated", folder / "part/outs/filtered_feature_bc_matrix.h5")
    rows = [
        {"sample": pool, "multiplexed_sample_id": name, column: tag, "description": f"of {name}"}
        | {"expected_cells": 80}
        for pool, column in (POOLS | {"misspelt": "hashtag_ids"}).items()
        for tag, name in SAMPLES.items()
    ]
    rows.append({"sample": "flex", "multiplexed_sample_id": "liver", "probe_barcode_ids": "BC001"})
    # scrnaseq refuses a row of their own sheet that has only hashtag_ids.
    barcodes = write_rows(folder / "barcodes.csv", [row for row in rows if "hashtag_ids" not in row])
    hashtags = write_rows(folder / "hashtags.csv", [row for row in rows if "hashtag_ids" in row])

    for kind in ("modules", "subworkflows"):
        shutil.copytree(ROOT / kind / "scdemultiplex", folder / kind / "scdemultiplex")
    for name, text in {
        "workflows/scrnaseq.nf": WORKFLOW,
        "nextflow.config": "// Load modules.config for DSL2 module specific options\n"
        "includeConfig 'conf/modules.config'\n",
        "nextflow_schema.json": " " * 16 + "},\n" + " " * 16 + '"cellranger_multi_barcodes": {\n',
        "conf/modules.config": "",
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    subprocess.run(["git", "apply", ROOT / "assets/scrnaseq-4.2.0.patch"], cwd=folder, check=True)
    (folder / "nextflow_schema.json").unlink()  # only the patch's context
    options = ("--outdir", "results", "--cellranger_multi_barcodes", barcodes, "--hashtag_samples", hashtags)
    options += ("--hashtag_variants", "simulated/sites.vcf", "--save_align_intermeds")
    return nextflow(folder, "run", "workflows/scrnaseq.nf", *options)


def emitted(run, name):
    return read_json(run.folder / f"{name}.json")


@pytest.mark.parametrize("pool", POOLS)
def test_every_called_cell_is_demultiplexed(run, tmp_path, pool):
    samples = write_rows(tmp_path / "samples.csv", [{"sample": s, "tags": tag} for tag, s in SAMPLES.items()])
    options = ("--samples", samples, "--variants", run.folder / "simulated/sites.vcf")
    expected = plain_lists(tmp_path / "plain", run.folder / "simulated/outs", *options)
    assert read_json(run.results / f"scdemultiplex/{pool}/{pool}.summary.json")["genetics"]["used"]
    assert sum(len(text.split()) for text in expected.values()) == 240
    assert lists_in(run.results / "scdemultiplex" / pool) == expected
    assert f"{pool}: verdict " in run.output


def test_pools_without_hashtags_pass_by_and_a_misspelt_one_is_named(run):
    assert {path.name for path in (run.results / "scdemultiplex").iterdir() if path.is_dir()} == set(POOLS)
    assert "gives tags to 'misspelt', but Cell Ranger counted no sample of that name" in run.output


def test_each_sample_has_the_pools_meta_its_metadata_and_an_id_of_its_own(run):
    metas = [meta for meta, _ in emitted(run, "barcodes")]
    assert len({meta.pop("id") for meta in metas}) == len(metas) == 9
    assert {type(meta["expected_cells"]) for meta in metas} == {int}
    shared = {"feature_type": "gex", "options": {"bam": False}, "expected_cells": 80}
    for pool in POOLS:
        assert [meta for meta in metas if meta["pool"] == pool] == [
            shared | {"pool": pool, "sample": name, "description": f"of {name}"} for name in SAMPLES.values()
        ]


def test_each_matrix_has_the_cells_of_its_list(run):
    matrices = {meta["id"]: (meta, path) for meta, path in emitted(run, "matrices")}
    for meta, path in emitted(run, "barcodes"):
        assert matrices[meta["id"]][0] == meta
        barcodes = anndata.read_h5ad(matrices[meta["id"]][1]).obs_names
        assert list(barcodes) == (run.folder / path).read_text().split()


def test_multiqc_the_table_and_the_versions_are_there(run):
    assert len(emitted(run, "multiqc")) == len(POOLS)
    assert len(read_rows(run.results / "scdemultiplex/project.samples.csv")) == 9
    assert (run.results / "scdemultiplex/project.report.html").exists()
    # scrnaseq gathers the topic itself. Each of the four processes reports to it.
    assert [item.endswith(f"scdemultiplex, {__version__}]") for _, item in emitted(run, "versions")] == [
        True
    ] * 4


def test_two_pools_with_one_id_are_refused(tmp_path):
    (tmp_path / "twice.nf").write_text(
        f"include {{ DEMULTIPLEX_POOLS }} from '{ROOT}/subworkflows/scdemultiplex/demultiplex_pools/main'\n"
        "workflow {\n"
        "    def pool = [[id: 'p'], file('twice.nf'), [], [], [], []]\n"
        "    DEMULTIPLEX_POOLS(channel.of(pool, pool), channel.empty())\n"
        "}\n"
    )
    assert (
        "Two pools have the id 'p'" in nextflow(tmp_path, "run", "twice.nf", "-stub", succeeds=False).output
    )
