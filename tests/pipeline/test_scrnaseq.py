"""The recipe of docs/scrnaseq.md, behind a stand-in that emits files as CELLRANGER_MULTI does."""

import json
import re
import shutil
from string import Template

import anndata
import pytest
from pipeline.launch import ROOT, lists_in, nextflow, plain_lists, read_rows, write_rows

from scdemultiplex.simulation import write_pool

WORKFLOW = Template("""
$include

process CELLRANGER_MULTI {
    input:
    tuple val(meta), val(finished)

    output:
    tuple val(meta), path("**/outs/**"), emit: outs

    script:
    "mkdir run && cp -RL $${finished}/outs run/"
}

workflow CELLRANGER_MULTI_ALIGN {
    main:
    ch_runs = channel.fromPath('runs/*', type: 'dir')
    CELLRANGER_MULTI(ch_runs.map { run -> [[id: run.name, feature_type: 'gex', options: [bam: false]], run] })

    emit:
    cellrangermulti_out = CELLRANGER_MULTI.out.outs
}

workflow {
    ch_multiqc_files = channel.empty()
    CELLRANGER_MULTI_ALIGN()
    $call
    def emitted = [
        barcodes: DEMULTIPLEX_POOLS.out.barcodes,
        matrices: DEMULTIPLEX_POOLS.out.matrices,
        calls: DEMULTIPLEX_POOLS.out.calls,
        multiqc: ch_multiqc_files.map { json -> [[:], json] },
    ]
    emitted.each { name, items ->
        items.map { meta, path -> [meta, path.toString()] }.toList().subscribe { all ->
            file("$${name}.json").text = groovy.json.JsonOutput.toJson(all)
        }
    }
}
""")
POOLS = ["v9", "v10", "v9_not_multiplexed"]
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
        "v9_not_multiplexed": {
            "multi/count/raw_feature_bc_matrix.h5": raw,
            "per_sample_outs/a/count/sample_filtered_feature_bc_matrix.h5": filtered,
        },
    }
    for pool, files in layouts.items():
        for name, source in files.items():
            target = folder / pool / "outs" / name
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scrnaseq")
    write_pool(folder / "simulated", cells=240, tags=3, seed=66)
    write_pool(folder / "part", cells=50, tags=3)
    lay_out(folder / "runs", folder / "simulated", folder / "part/outs/filtered_feature_bc_matrix.h5")
    (folder / "tags").mkdir()
    for pool in POOLS:
        write_rows(
            folder / f"tags/{pool}.csv", [{"sample": name, "tags": tag} for tag, name in SAMPLES.items()]
        )

    for kind in ("modules", "subworkflows"):
        shutil.copytree(ROOT / kind / "scdemultiplex", folder / kind / "scdemultiplex")
    recipe = (ROOT / "docs/scrnaseq.md").read_text(encoding="utf-8")
    include, call, config = re.findall(r"```groovy\n(.*?)```", recipe, re.DOTALL)
    (folder / "workflows").mkdir()
    (folder / "workflows/scrnaseq.nf").write_text(WORKFLOW.substitute(include=include, call=call))
    (folder / "nextflow.config").write_text(config)
    return nextflow(
        folder, "run", "workflows/scrnaseq.nf", "--outdir", "results", "--hashtag_samples", "tags"
    )


def emitted(run, name):
    return json.loads((run.folder / f"{name}.json").read_bytes())


@pytest.mark.parametrize("pool", POOLS)
def test_every_called_cell_is_demultiplexed(run, tmp_path, pool):
    expected = plain_lists(
        tmp_path, run.folder / "simulated/outs", "--samples", run.folder / f"tags/{pool}.csv"
    )
    assert sum(len(text.split()) for text in expected.values()) == 240
    assert lists_in(run.results / "scdemultiplex" / pool) == expected


def test_each_sample_has_the_pools_meta_and_an_id_of_its_own(run):
    metas = [meta for meta, _ in emitted(run, "barcodes")]
    assert len({meta["id"] for meta in metas}) == len(metas) == 9
    assert {(meta["pool"], meta["sample"]) for meta in metas} == {
        (p, s) for p in POOLS for s in SAMPLES.values()
    }
    assert all(meta["options"] == {"bam": False} for meta in metas)
    assert sorted((meta for meta, _ in emitted(run, "calls")), key=lambda meta: meta["id"]) == [
        {"id": pool, "feature_type": "gex", "options": {"bam": False}} for pool in sorted(POOLS)
    ]


def test_each_matrix_has_the_cells_of_its_list(run):
    matrices = {meta["id"]: (meta, path) for meta, path in emitted(run, "matrices")}
    for meta, path in emitted(run, "barcodes"):
        assert matrices[meta["id"]][0] == meta
        barcodes = anndata.read_h5ad(matrices[meta["id"]][1]).obs_names
        assert list(barcodes) == (run.folder / path).read_text().split()


def test_multiqc_and_the_table_cover_every_pool(run):
    assert len(emitted(run, "multiqc")) == len(POOLS)
    assert len(read_rows(run.results / "scdemultiplex/all_samples.csv")) == 9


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
