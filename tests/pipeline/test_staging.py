"""A task is given the files that the command reads, and no other."""

import json
import re
from pathlib import Path

import pytest
from pipeline.launch import nextflow, read_json

from scdemultiplex.alleles.bam_files import bams_of_run
from scdemultiplex.inputs import files_read
from scdemultiplex.inputs.genetics.sources import genetics_files
from scdemultiplex.splitting.vdj import find_tables


def mtx(folder):
    return [f"{folder}/{name}" for name in ("matrix.mtx.gz", "barcodes.tsv.gz", "features.tsv.gz")]


def under(folder, *names):
    return [f"{folder}/{name}" for name in names]


RAW, FILTERED, SAMPLE = (f"{kind}_feature_bc_matrix" for kind in ("raw", "filtered", "sample_filtered"))
UNREAD = ["possorted_genome_bam.bam", "molecule_info.h5", "cloupe.cloupe", "analysis/pca/components.csv"]
LANES = ["multiplexing_analysis/cells_per_tag.json", "multiplexing_analysis/tag_calls_summary.csv"]
TAGS = [*LANES, "multiplexing_analysis/assignment_confidence_table.csv"]
ONE_SAMPLE = under("per_sample_outs/a/count", f"{SAMPLE}.h5", "sample_alignments.bam")
TWO_SAMPLES = [*ONE_SAMPLE, f"per_sample_outs/b/count/{SAMPLE}.h5"]
COUNT = under("outs", f"{RAW}.h5", f"{FILTERED}.h5", *mtx(RAW), *mtx(FILTERED), *UNREAD)
MULTI_9 = [*under("multi", f"count/{RAW}.h5", *LANES), *TWO_SAMPLES]
MULTI_10 = [f"{RAW}.h5", f"{FILTERED}.h5", *mtx(FILTERED), *LANES, *UNREAD]
# Each case has its files, and the one that the user names if not their folder.
MATRICES = {
    "count": (COUNT, "outs"),
    "above_outs": ([*COUNT, "SC_RNA_COUNTER_CS/log"], ""),
    "no_h5": ([*mtx(RAW), *mtx(FILTERED), *UNREAD], ""),
    "aggr": ([f"count/{FILTERED}.h5", "aggregation.csv"], ""),
    "multi_9_tags": ([*under("multi", f"count/{RAW}.h5", *TAGS), *TWO_SAMPLES], ""),
    "multi_9_lanes": (MULTI_9, ""),
    "multi_9_one_lane": (MULTI_9, ONE_SAMPLE[0]),
    "multi_9_raw_named": (MULTI_9, f"multi/count/{RAW}.h5"),
    "multi_9_unsplit": ([f"multi/count/{RAW}.h5", *ONE_SAMPLE], ""),
    "multi_10_lanes": (MULTI_10, ""),
    "multi_10_h5_named": (MULTI_10, f"{FILTERED}.h5"),
    "multi_10_folder_named": (MULTI_10, FILTERED),
    "cite_seq_count": ([*mtx("umi_count"), *mtx("read_count"), "run_report.yaml"], ""),
    "starsolo": ([*mtx("Gene/raw"), *mtx("Gene/filtered"), "Barcodes.stats"], ""),
    "starsolo_whole": ([*mtx("x.Solo.out/Gene/filtered"), *mtx("x.Solo.out/SJ/raw"), "tmp/x", "x.bam"], ""),
    "kite": ([*mtx("counts_unfiltered"), *mtx("counts_filtered"), "output.bus"], ""),
    "alevin": (
        [*under("alevin", "quants_mat.mtx", "quants_mat_rows.txt", "quants_mat_cols.txt"), "x.rad"],
        "",
    ),
    "matrix_beside_bam": ([*mtx("."), "reads.bam"], ""),
    "h5ad_beside_bam": (["pool.h5ad", "reads.bam", "barcodes.tsv"], ""),
    "geo": ([f"GSM1_{FILTERED}.h5", "GSM1_cells_per_tag.json", "GSM2_cells_per_tag.json", "reads.bam"], ""),
    "table": (["counts.csv", "reads.bam"], "counts.csv"),
}
CELLSNP = ["cellSNP.tag.AD.mtx", "cellSNP.tag.DP.mtx", "cellSNP.samples.tsv", "cellSNP.base.vcf.gz"]
SOUPORCELL = ["alt.mtx", "ref.mtx", "clusters.tsv", "sites.vcf.gz", "cluster_genotypes.vcf", "sorted.bam"]
VIREO = ["donor_ids.tsv", "prob_singlet.tsv.gz", "prob_doublet.tsv.gz", "GT_donors.vireo.vcf.gz"]
GENETICS = {
    "cellsnp": ([*CELLSNP, "cellSNP.tag.OTH.mtx", "cellSNP.cells.vcf.gz", *VIREO], ""),
    "cellsnp_named": (CELLSNP, "cellSNP.tag.DP.mtx"),
    "two_runs": ([f"GSM{number}_{name}" for number in (1, 2) for name in CELLSNP], f"GSM2_{CELLSNP[0]}"),
    "souporcell": (SOUPORCELL, ""),
    "souporcell_clusters": (SOUPORCELL, "clusters.tsv"),
    "vartrix_named": (["p_alt.mtx", "p_ref.mtx", "barcodes.tsv"], "p_alt.mtx"),
    "vartrix": (["out_matrix.mtx", "ref_matrix.mtx", "barcodes.tsv", "reads.bam"], ""),
    "nf_core": ([name.replace("cellSNP", "pool") for name in CELLSNP] + ["versions.yml"], ""),
    "scsplit": (["scSplit_result.csv", "filtered.bam"], ""),
    "demuxafy": (["combined_results_w_combined_assignments.tsv", "combined_results.tsv"], ""),
    "demuxalot": (["posterior_probabilities.csv", "genotypes.parquet"], ""),
    "vireo": (VIREO, ""),
    "vireo_named": ([*VIREO, *CELLSNP], "donor_ids.tsv"),
    "demuxlet": (["pool.best", "pool.plp.gz"], ""),
    "donors": (["mine.csv", *VIREO], "mine.csv"),
}
UNASSIGNED = "unassigned_alignments.bam"
BAMS = {
    "bam_count": (COUNT, "outs"),
    "bam_above_outs": (COUNT, ""),
    "bam_beside_matrix": (COUNT, f"outs/{FILTERED}.h5"),
    "bam_arc": (["gex_possorted_bam.bam", "atac_possorted_bam.bam"], ""),
    "bam_multi_9": (
        [
            *ONE_SAMPLE,
            "per_sample_outs/b/count/sample_alignments.bam",
            "multi/count/unassigned_alignments.bam",
        ],
        ONE_SAMPLE[0],
    ),
    "bam_multi_10": ([f"per_sample_outs/{s}/sample_alignments.bam" for s in "ab"] + [UNASSIGNED], ""),
    "bam_of_souporcell": (SOUPORCELL, ""),
    "bam_beside_table": (["counts.csv", "possorted_genome_bam.bam"], "counts.csv"),
}
TABLES = ["filtered_contig_annotations.csv", "airr_rearrangement.tsv", "all_contig.bam", "clonotypes.csv"]
ALL_CONTIGS = [f"multi/vdj_{kind}/all_contig_annotations.csv" for kind in "tb"]
VDJ = {
    "vdj_alone": (under("outs", *TABLES), ""),
    "vdj_multi_9": ([*ALL_CONTIGS, *under("per_sample_outs/a/vdj_t", *TABLES)], ""),
    "vdj_multiplexed": ([*ALL_CONTIGS, *under("per_sample_outs/a/vdj_t", *TABLES), *TWO_SAMPLES], ""),
    "vdj_multi_10": (under("vdj_b", *TABLES), ""),
}
CASES = [(name, raw) for name in MATRICES for raw in (False, True)] + [(name, False) for name in GENETICS]
ALIKE = ["a", "A", "a/b", "a_b", "a b", "a__b", "..", "-", "北京", "上海", "x" * 300, "x" * 301]
TAKEN = ["pipeline_info", "project.samples"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One launch writes what it chose for every case to chosen.json."""
    folder, cases = tmp_path_factory.mktemp("layouts"), {}
    for kind, layouts in {"matrix": MATRICES, "genetics": GENETICS, "bam": BAMS, "vdj": VDJ}.items():
        for name, (files, given) in layouts.items():
            for path in (folder / name / file for file in files):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("x")
            case = {"path": str(folder / name / given), "kind": kind}
            cases |= {f"{name} {raw}": case | {"all_droplets": raw} for raw in (False, True)}
    (folder / "cases.json").write_text(json.dumps({"files": cases, "names": ALIKE + TAKEN}))
    nextflow(folder, "run", Path(__file__).with_name("choose_files.nf"), "--cases", "cases.json")
    return folder


def chosen(folder, name, all_droplets=False):
    """What the user names, and what is staged."""
    staged = read_json(folder / "chosen.json")["files"][f"{name} {all_droplets}"]
    return folder / name / (MATRICES | GENETICS | BAMS | VDJ)[name][1], list(map(Path, staged))


@pytest.mark.parametrize("name", BAMS)
def test_the_bam_files_are_those_of_the_command(folder, name):
    named, staged = chosen(folder, name)
    assert staged == bams_of_run(named)
    assert bool(staged) == (name not in ("bam_of_souporcell", "bam_beside_table"))


@pytest.mark.parametrize("name", VDJ)
def test_the_vdj_tables_are_those_of_the_command(folder, name):
    named, staged = chosen(folder, name)
    assert sorted(staged) == sorted(find_tables(named)) != []


def test_alike_names_get_safe_folders_of_their_own(folder):
    ids = {name.lower() for name in read_json(folder / "chosen.json")["ids"].values()} - set(TAKEN)
    assert len(ids) == len(ALIKE + TAKEN)
    assert all(re.fullmatch(r"[a-z0-9]+([_.-][a-z0-9]+)*", name) and len(name) <= 100 for name in ids)


@pytest.mark.parametrize(("name", "all_droplets"), CASES)
def test_what_is_staged_is_what_is_read(folder, tmp_path, name, all_droplets):
    def read(path):
        files = genetics_files(path) if name in GENETICS else files_read(path, all_droplets)
        return sorted(file.resolve() for file in files)

    named, staged = chosen(folder, name, all_droplets)
    inside = [file for path in staged for file in (path.rglob("*") if path.is_dir() else [path])]
    assert sorted(inside) == read(named)
    for path in staged:
        (tmp_path / path.name).symlink_to(path)
    assert read(tmp_path if len(staged) > 1 else tmp_path / staged[0].name) == read(named)
