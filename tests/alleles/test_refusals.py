"""Input that cannot be counted gets a message that names the cause, and leaves nothing behind."""

import os
import sys

import numpy as np
import pytest
from alleles.reads import CELLS, count, read, write_bam, write_sites

import scdemultiplex
from scdemultiplex import InputError
from scdemultiplex.alleles.regions import RegionCounter
from scdemultiplex.simulation import simulate_counts

BARCODES = list(simulate_counts(1000, 1)[0].index)
SITES = [f"1 {position} A G" for position in range(81, 20_000, 100)]


@pytest.fixture
def bam(tmp_path):
    """Of the first 500 barcodes, with 200 sites."""
    rng = np.random.default_rng(0)
    bases = ["A" + "".join(rng.choice(list("ACGT"), 39)) for _ in SITES]
    reads = [
        read(81 + n % 200 * 100, bases[n % 200], cell=BARCODES[n % 499], name=f"r{n}") for n in range(3000)
    ]
    return write_bam(tmp_path / "reads.bam", reads)


def refused(message, folder, bam, sites=SITES, cells=BARCODES[:500], **options):
    with pytest.raises(InputError, match=message):
        count(folder, bam, sites, cells, **options)
    assert not (folder / "out").exists()


def test_files_that_cannot_be_read_by_position(tmp_path, bam):
    refused("does not exist", tmp_path, tmp_path / "none.bam")
    refused("is not a BAM file", tmp_path, write_sites(tmp_path / "text.bam", SITES))
    refused("not sorted", tmp_path, write_bam(tmp_path / "unsorted.bam", [read(90), read(80)], sort=False))
    refused("several BAM files", tmp_path, tmp_path)
    whole = bam.read_bytes()
    bam.write_bytes(whole[:-28])
    refused("truncated.*end is missing", tmp_path, bam)
    bam.write_bytes(whole[: len(whole) // 2] + bytes(100) + whole[len(whole) // 2 + 100 :])
    refused("truncated or damaged", tmp_path, bam, threads=2)
    bam.write_bytes(whole)
    (tmp_path / "reads.bam.bai").unlink()
    refused("has no index", tmp_path, bam)


def test_tags_that_the_reads_lack(tmp_path, bam):
    refused("no cell barcode tag XC. One has the tags CB, UB", tmp_path, bam, cell_tag="XC")
    refused("no UMI tag XM", tmp_path, bam, umi_tag="XM")
    refused("two characters", tmp_path, bam, cell_tag="CELL")


def test_another_pool_is_refused_though_some_barcodes_recur_but_a_few_of_its_own_cells_are_not(tmp_path, bam):
    refused("another pool", tmp_path, bam, cells=BARCODES[490:])
    refused(
        "several pools", tmp_path, bam, cells=[f"{'AB'[n % 2]}_{cell}" for n, cell in enumerate(BARCODES)]
    )
    assert count(tmp_path, bam, SITES, BARCODES[:10]).cells_with_molecules == 10


def test_sites_that_are_not_of_these_reads(tmp_path, bam):
    refused("share no contig.*NC_1.*chr1", tmp_path, bam, ["NC_1 81 A G"])
    shifted = [f"1 {position} A G" for position in range(90, 20_000, 100)]
    refused("another genome build.*of the first (64|128) sites", tmp_path, bam, shifted)
    refused("No read.*covers a site", tmp_path, bam, ["1 50 A G", "MT 5 A G"])
    refused("No site.*passes the filters", tmp_path, bam, min_maf=0.1)
    refused("no site at which one base differs", tmp_path, bam, ["1 81 AT A"])
    refused("lacks a position", tmp_path, bam, ["1 here A G"])


def test_variants_that_are_no_whole_vcf(tmp_path, bam):
    cut = write_sites(tmp_path / "cut.vcf.gz", SITES)
    cut.write_bytes(cut.read_bytes()[:-40])
    for path, message in ((cut, "truncated"), (bam, "not a VCF")):
        with pytest.raises(InputError, match=message):
            scdemultiplex.count_alleles(bam, variants=path, cells=CELLS, outdir=tmp_path / "out")


def test_another_programs_counts_are_not_replaced(tmp_path, bam):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/cellSNP.tag.AD.mtx").write_text("theirs")
    with pytest.raises(InputError, match="not on record"):
        count(tmp_path, bam, SITES, BARCODES)
    assert (tmp_path / "out/cellSNP.tag.AD.mtx").read_text() == "theirs"


def test_a_process_that_dies(tmp_path, bam, monkeypatch):
    monkeypatch.setattr(RegionCounter, "count", lambda *_: os._exit(9))
    refused("want of memory", tmp_path, bam, threads=2)


def test_without_pysam(tmp_path, bam, monkeypatch):
    monkeypatch.setitem(sys.modules, "pysam", None)
    refused("pysam.*Windows", tmp_path, bam)
