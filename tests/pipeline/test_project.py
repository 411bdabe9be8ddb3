"""One run of the test profile, whose one sheet has a row for each sample."""

import gzip
import re
import shutil
import subprocess

import pytest
from pipeline.launch import DATA, lists_in, pipeline, plain_lists, read_json, read_rows

from scdemultiplex import __version__

SHEET = DATA / "project.csv"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return pipeline(tmp_path_factory.mktemp("project"))


@pytest.mark.parametrize(
    ("pool", "arguments"),
    [
        (
            "pool1",
            [DATA / "pool1.h5", "--genetics", DATA / "pool1.bam", "--variants", DATA / "sites.vcf"],
        ),
        ("pool2", [DATA / "pool2.csv"]),
    ],
)
def test_the_command_gives_the_same_from_the_same_sheet(run, tmp_path, pool, arguments):
    expected = plain_lists(tmp_path, *arguments, "--samples", SHEET, "--pool", pool, "--prefix", pool)
    assert lists_in(run.results / pool) == expected
    assert run.summary(pool)["samples"] == read_json(tmp_path / f"{pool}.summary.json")["samples"]


def test_one_table_holds_every_sample_with_its_metadata(run):
    columns = ["pool", "sample", "tags", "donor", "expected_cells", "condition"]
    assert [[row[key] for key in columns] for row in run.samples] == [
        [row[key] for key in columns] for row in read_rows(SHEET)
    ]
    assert ",".join(run.samples[0]).startswith("pool,sample,id,tags,cells,status,purity,barcodes,")
    for row in run.samples:
        assert row["id"] == f"{row['pool']}__{row['sample']}"
        assert len((run.results / row["barcodes"]).read_text().split()) == int(row["cells"])
    assert [row["sample"] for row in run.samples if row["cells"] == "0"] == ["D_before"]


def test_a_pool_goes_from_its_reads_to_its_donors(run):
    calls = read_rows(run.results / "pool1/pool1.calls.csv")
    donors = {row["sample"]: row["donor"] for row in read_rows(SHEET) if row["pool"] == "pool1"}
    assert {row["assignment"] for row in calls if row["donor"]} >= donors.keys()
    assert (run.results / "pool1/pool1.alleles/cellSNP.tag.AD.mtx").stat().st_size


def test_a_pool_with_rna_is_split(run):
    pool = run.results / "pool1"
    barcodes = gzip.decompress((pool / "pool1.matrices/C_after/barcodes.tsv.gz").read_bytes())
    assert barcodes == (pool / "pool1.barcodes/C_after.txt").read_bytes()
    assert not list(run.results.glob("pool2/*.matrices"))


def test_the_log_and_the_table_show_the_summaries_verdicts(run):
    summaries = {pool: run.summary(pool) for pool in ("pool1", "pool2")}
    assert [summary["verdict"] for summary in summaries.values()] == ["pass", "fail"]
    for pool, summary in summaries.items():
        assert f"{pool}: verdict {summary['verdict']}\n" in run.output
    assert "The project: verdict fail" in run.output
    assert re.findall(r"^  (?:warn|fail), \w+: (.*)", run.output, re.M) == summaries["pool2"]["warnings"]
    assert [row["verdict"] for row in run.samples] == [
        sample["verdict"] for summary in summaries.values() for sample in summary["samples"]
    ]


def test_the_run_ends_with_a_page_that_links_to_each_pool(run):
    page = run.results / "project.report.html"
    assert str(page) in run.output.splitlines()[-1]
    markup = re.sub(r"(?s)<script.*?</script>", "", page.read_text(encoding="utf-8"))
    links = set(re.findall(r'href="(?!data:)([^#"]+)', markup))
    assert links >= {"pool1/pool1.report.html", "pool2/pool2.report.html"}
    assert all((run.results / link).exists() for link in links)


def test_multiqc_finds_both_pools_and_the_versions(run, tmp_path):
    subprocess.run(["multiqc", run.results, "--outdir", tmp_path, "--no-version-check"], check=True)
    data = tmp_path / "multiqc_data"
    rows = read_rows(next(data.glob("multiqc_scdemultiplex*.txt")), "\t")
    assert [row["Sample"] for row in rows] == ["pool1", "pool2"]
    assert __version__ in (data / "multiqc_software_versions.txt").read_text()


def test_fail_on_fails_once_all_is_published_and_resume_runs_nothing_again(run):
    def published():
        return sorted(path.relative_to(run.results) for path in run.results.rglob("*"))

    before, samples = published(), run.samples
    shutil.rmtree(run.results)
    resumed = pipeline(run.folder, "-resume", "--fail_on", "warn", succeeds=False)
    assert "verdict is 'fail', so --fail_on ends the run with a failure" in resumed.output
    assert [task["status"] for task in resumed.tasks] == ["CACHED"] * 6 + ["FAILED"]
    assert (published(), resumed.samples) == (before, samples)
