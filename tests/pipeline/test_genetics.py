"""Three captures of the same donors, and one with no genetics. The sheet swaps two donors in the third."""

import anndata
import pysam
import pytest
from pipeline.launch import DATA, lists_in, pipeline, plain_lists, read_json, write_rows

from scdemultiplex.simulation import write_pool

DONORS = {"first": "ABC", "second": "ABC", "swapped": "BAC"}


def split_as_multi_does(outs):
    """Into files of one name."""
    whole = outs / "possorted_genome_bam.bam"
    for part in (0, 1):
        path = outs / f"per_sample_outs/{part}/count/sample_alignments.bam"
        path.parent.mkdir(parents=True)
        with pysam.AlignmentFile(whole) as reads, pysam.AlignmentFile(path, "wb", template=reads) as own:
            for read in reads:
                if (read.has_tag("CB") and read.get_tag("CB") < "G") == part:
                    own.write(read)
        pysam.index(str(path))
    whole.unlink()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("genetics"), []
    for seed, (pool, donors) in enumerate(DONORS.items()):
        write_pool(folder / pool, cells=400, tags=3, seed=seed, sites=300, sites_per_cell=40, bam=True)
        (folder / pool / "cellsnp/reads.bam").touch()
        files = {"counts": f"{pool}/outs", "rna": f"{pool}/outs"}
        files |= {} if pool == "second" else {"genetics": f"{pool}/cellsnp"}
        settings = {"second": {"min_probability": 0.99, "known_donors": "second/donors.vcf"}}.get(pool, {})
        rows += [
            {"pool": pool, "sample": name, "tags": f"HTO_{tag}", "Cell line": f"line {name}"}
            | {"donor": f"P{'ABC'.index(name) + 1}", "stained_pool": "tube", **files, **settings}
            for tag, name in enumerate(donors, start=1)
        ]
    split_as_multi_does(folder / "second/outs")
    rows.append({"pool": "tags_only", "counts": DATA / "pool2.csv"})
    # Copying is how the cloud stages files.
    (folder / "copy.config").write_text("process.stageInMode = 'copy'\ntrace.fields = 'name,disk'")
    options = ("-c", "copy.config", "--h5ad", "project", "--split_format", "h5ad", "--min_probability", "0.5")
    options += ("--variants", "second/sites.vcf", "--skip_rna")
    return pipeline(folder, "--input", write_rows(folder / "project.csv", rows), "--skip_report", *options)


def test_the_lists_are_the_commands(run, tmp_path):
    pool, sheet = run.folder / "second", run.folder / "project.csv"
    options = ("--samples", sheet, "--pool", "second", "--variants", pool / "sites.vcf")
    options += ("--known-donors", pool / "donors.vcf", "--no-rna")
    expected = plain_lists(tmp_path, pool / "outs", *options, "--min-probability", "0.99")
    assert lists_in(run.results / "second") == expected
    assert "tag_call" in (run.results / "second/second.calls.csv").read_text().splitlines()[0]


def test_a_pools_own_min_probability_comes_first(run):
    assert [run.summary(pool)["parameters"]["min_probability"] for pool in DONORS] == [0.5, 0.99, 0.5]


def test_only_the_counting_gets_a_bam(run):
    bams = list(run.folder.glob("work/**/*.bam"))
    [task] = {bam.parents[1] for bam in bams}
    assert [bam.name for bam in bams] == ["sample_alignments.bam"] * 2
    assert "count-alleles" in (task / ".command.sh").read_text()
    assert not list(run.folder.glob("work/**/raw_feature_bc_matrix.h5"))


def test_the_counting_asks_for_more_disk_than_its_bam_files_take(run):
    assert [task["disk"] for task in run.tasks if "COUNTALLELES" in task["name"]] == ["31 GB"]


def test_the_known_donors_reach_the_calling(run):
    known = run.summary("second")["genetics"]["known"]
    assert (known["source"], known["unchecked"]) == ("donors.vcf", [])


def test_a_pool_without_reads_is_named(run):
    assert "no BAM file or genetics, and are called without: tags_only." in run.output


def test_the_swap_is_named_in_the_log(run):
    project = read_json(run.results / "project.summary.json")
    assert project["checks"]["stained_pools"] == ["tube"]
    assert project["checks"]["genotyped_pools"] == list(DONORS)
    swaps = [finding for finding in project["findings"] if finding["code"] == "sample_swap"]
    assert {sample for finding in swaps for sample in finding["samples"]} == {"A", "B"}
    assert all(f"fail, sample_swap: {finding['message']}" in run.output for finding in swaps)


def test_the_projects_h5ad_holds_every_singlet_with_its_metadata(run):
    obs = anndata.read_h5ad(run.results / "project.h5ad").obs
    assert obs.index.is_unique
    assert obs.value_counts(["pool", "sample", "Cell line"]).loc[lambda cells: cells > 0].to_dict() == {
        (row["pool"], row["sample"], row["Cell line"]): int(row["cells"])
        for row in run.samples
        if row["pool"] in DONORS
    }
