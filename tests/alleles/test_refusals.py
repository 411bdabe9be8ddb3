"""Input that cannot be counted gets a message that names the cause, and leaves nothing behind."""

import os
import shutil
import sys

import numpy as np
import pytest
from alleles.reads import CELLS, count, pysam, read, write_bam, write_sites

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
        read(81 + n % 200 * 100, bases[n % 200], cell=BARCODES[n % 499], umi=f"U{n}") for n in range(3000)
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
    refused("no outs folder", tmp_path, tmp_path)
    whole = bam.read_bytes()
    bam.write_bytes(whole[:-28])
    refused("truncated.*end is missing", tmp_path, bam)
    bam.write_bytes(whole[: len(whole) // 2] + bytes(100) + whole[len(whole) // 2 + 100 :])
    refused("truncated or damaged", tmp_path, bam, threads=2)
    bam.write_bytes(whole)
    (tmp_path / "reads.bam.bai").unlink()
    refused("has no index", tmp_path, bam)


def test_tags_that_the_reads_lack(tmp_path, bam):
    refused("no cell barcode tag XC. The reads' tags are: CB, UB", tmp_path, bam, cell_tag="XC")
    refused("no UMI tag XM", tmp_path, bam, umi_tag="XM")
    refused("two characters", tmp_path, bam, cell_tag="CELL")


def test_another_pool_is_refused_though_some_barcodes_recur_but_a_few_of_its_own_cells_are_not(tmp_path, bam):
    refused("another pool", tmp_path, bam, cells=BARCODES[490:])
    refused("several pools", tmp_path, bam, cells=[f"{pool}_{cell}" for pool in "AB" for cell in BARCODES])
    assert count(tmp_path, bam, SITES, BARCODES[:10]).cells_with_molecules == 10


def test_some_of_a_pools_cells_are_counted_however_many_reads_a_molecule_has(tmp_path):
    """As in any large pool, the survey sees far fewer molecules than there are cells."""
    pool = simulate_counts(10_000, 1)[0].index
    cells, listed = np.random.default_rng(0).choice(pool, 600), list(pool[:1500])
    molecules = [read(81 + n * 100, cell=cell, umi=f"U{n}") for n, cell in enumerate(cells)]
    bam = write_bam(tmp_path / "reads.bam", molecules * 16)
    sites = [f"1 {81 + n * 100} A G" for n in range(600)]
    assert count(tmp_path, bam, sites, listed).molecules == np.isin(cells, listed).sum()


def test_starsolos_dash_is_no_barcode(tmp_path):
    unnamed = [read(cell="-", umi=f"U{n}") for n in range(100)]
    refused("no cell barcode tag CB", tmp_path, write_bam(tmp_path / "reads.bam", unnamed))
    bam = write_bam(tmp_path / "reads.bam", [*unnamed, *(read(cell=cell) for cell in CELLS)])
    assert count(tmp_path, bam).molecules == 3


def test_cells_or_umis_in_another_tag_are_refused_with_the_tags_and_the_option(tmp_path):
    bam = write_bam(tmp_path / "reads.bam", [read(umi=None) + "\tMA:Z:ACGT\tDB:Z:CELL1_N1"])
    refused("no UMI tag UB.*CB, MA, DB.*--umi-tag", tmp_path, bam)
    refused("--cell-tag.*CB, MA, DB", tmp_path, bam, cells=["CELL1_N1"], umi_tag="MA")
    assert count(tmp_path, bam, cells=["CELL1_N1"], cell_tag="DB", umi_tag="MA").molecules == 1


def test_the_same_reads_twice_or_a_second_well_under_the_same_cells(tmp_path, bam):
    for suffix in ("", ".bai"):
        shutil.copy(f"{bam}{suffix}", tmp_path / f"copy.bam{suffix}")
    refused("same reads twice", tmp_path, [bam, tmp_path / "copy.bam"])
    other_well = write_bam(tmp_path / "other.bam", [read(cell=cell) for cell in BARCODES[490:]])
    refused("different wells", tmp_path, [bam, other_well])


@pytest.mark.parametrize("suffix", [".bai", ".csi"])
@pytest.mark.parametrize("reads", [1, 1500, 2999])
def test_an_index_of_only_the_first_reads_is_named(tmp_path, bam, suffix, reads):
    with pysam.AlignmentFile(bam) as whole:
        part = write_bam(tmp_path / "part.bam", [each.to_string() for each in whole][:reads])
    pysam.index("-c" if suffix == ".csi" else "-b", str(part), f"{bam}{suffix}")
    refused(f"reads.bam{suffix} is not the index of all", tmp_path, bam)


def test_a_damaged_index_is_named(tmp_path, bam):
    (tmp_path / "reads.bam.csi").write_text("half")
    refused("reads.bam.csi is truncated or damaged", tmp_path, bam)


def test_unaligned_reads_may_follow_the_indexed_ones(tmp_path):
    bam = write_bam(tmp_path / "reads.bam", [read(), read(0, cigar="*", flag=4, on="*")], sort=False)
    pysam.index(str(bam))
    assert count(tmp_path, bam).molecules == 1


def test_sites_that_are_not_of_these_reads(tmp_path, bam):
    refused("share no contig.*NC_000001.11.*chr1", tmp_path, bam, ["NC_000001.11 81 A G"])
    shifted = [f"1 {position} A G" for position in range(90, 20_000, 100)]
    refused("of the first (64|128) sites.*another genome build.*strand", tmp_path, bam, shifted)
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
