"""One run from a workbook: pools whose tags failed or are missing, and one with --wells and --compare."""

import anndata
import numpy as np
import pandas as pd
import pytest
from pipeline.launch import DATA, pipeline, read_rows

from scdemultiplex.simulation import write_pool

SAMPLES = {"HTO_1": "liver", "HTO_2": "lung", "HTO_3": "spleen"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("without_tags")
    write_pool(folder / "pool", cells=400, tags=3, sites=300, sites_per_cell=40, bam=True)
    barcodes = [row["barcode"] for row in read_rows(folder / "pool/truth.csv")]
    background = np.random.default_rng(0).poisson(2, (len(barcodes), len(SAMPLES)))
    pd.DataFrame(background, barcodes, list(SAMPLES)).to_csv(folder / "dead.csv")
    reads = {"bam": "pool/outs", "known_donors": "pool/donors.vcf"}
    rows = [
        {"pool": "dead", "counts": "dead.csv", "sample": sample, "tags": tag, "donor": f"P{tag[-1]}", **reads}
        for tag, sample in SAMPLES.items()
    ]
    rows.append({"pool": "none", "counts": "pool/cellsnp", "known_donors": "pool/donors.vcf"})
    rows.append(
        {
            "pool": "compared",
            "counts": DATA / "pool1.h5",
            "compare": DATA / "pool1.truth.csv",
            "wells": "none",
        }
    )
    pd.DataFrame(rows).to_excel(folder / "project.xlsx", index=False)
    return pipeline(folder, "--input", "project.xlsx", "--h5ad", "project")


@pytest.mark.parametrize(("pool", "names"), [("dead", SAMPLES.values()), ("none", ["P1", "P2", "P3"])])
def test_the_reads_alone_give_named_lists(run, pool, names):
    truth = pd.read_csv(run.folder / "pool/truth.csv", index_col="barcode")["truth"]
    for tag, name in zip(SAMPLES, names, strict=True):
        listed = (run.results / pool / f"{pool}.barcodes/{name}.txt").read_text().split()
        assert (truth[listed] == tag).mean() > 0.95
        assert len(listed) > 0.9 * (truth == tag).sum()
    assert (run.results / pool / f"{pool}.report.html").stat().st_size


def test_wells_and_compare_reach_the_command(run):
    assert sum("--wells='none'" in script for script in run.scripts()) == 1
    assert "compared_call" in read_rows(run.results / "compared/compared.calls.csv")[0]


def test_counts_that_hold_genes_are_split_and_joined_without_a_column_rna(run):
    assert [path.name for path in run.results.glob("*/*.matrices")] == ["compared.matrices"]
    singlets = sum(int(row["cells"]) for row in run.samples if row["pool"] == "compared")
    assert anndata.read_h5ad(run.results / "project.h5ad").n_obs == singlets
