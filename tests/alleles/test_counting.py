"""The counts are right, read by read and against a slow, obvious count."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from alleles.reads import CELLS, count, files, molecules, pysam, read, write_bam

import scdemultiplex
from scdemultiplex.alleles import molecules as counting
from scdemultiplex.alleles import regions, survey
from scdemultiplex.inputs.barcodes import translate
from scdemultiplex.simulation import simulate_counts

PUBLIC = Path(__file__).parents[3] / "shared" / "alleles"
SITE = "1 100 A G"


def random_reads(rng):
    """Clipped, spliced and with indels, and with so few UMIs that molecules recur."""
    for number in range(1500):
        operations = ["S", "M", *rng.choice(list("NDI"), 1), "=", *rng.choice(list("NDI"), 1), "X", "H"]
        lengths = [
            rng.integers(1, 400) if operation == "N" else rng.integers(11, 20) for operation in operations
        ]
        size = sum(
            length for operation, length in zip(operations, lengths, strict=True) if operation in "SMI=X"
        )
        yield read(
            rng.integers(1, 600),
            "".join(rng.choice(list("AGCN"), size, p=[0.6, 0.3, 0.05, 0.05])),
            "".join(f"{length}{operation}" for operation, length in zip(operations, lengths, strict=True)),
            rng.choice([*CELLS, "GGGGGGGGGGGGGGGG-1"]),
            f"U{rng.integers(60)}",
            name=f"r{number}",
        )


def slowly(path, positions):
    first, counts = {}, defaultdict(lambda: np.zeros(3, int))
    with pysam.AlignmentFile(str(path)) as bam:
        for each in bam:
            for offset, position in each.get_aligned_pairs(matches_only=True):
                if position + 1 in positions and each.get_tag("CB") in CELLS:
                    key = position + 1, each.get_tag("CB"), each.get_tag("UB")
                    first.setdefault(key, each.query_sequence[offset])
    for (position, cell, _), base in first.items():
        counts[f"1 {position} A G", CELLS.index(cell)] += base == "G", base in "AG", base not in "AG"
    return {key: tuple(values) for key, values in counts.items()}


@pytest.mark.parametrize(("batch", "most_open", "threads"), [(10**6, 10**6, 1), (7, 10**6, 3), (50, 20, 1)])
def test_the_counts_equal_a_slow_count_however_the_work_is_cut(
    tmp_path, monkeypatch, batch, most_open, threads
):
    rng = np.random.default_rng(0)
    positions = rng.choice(np.arange(1, 900), 200, replace=False).tolist()
    bam = write_bam(tmp_path / "reads.bam", random_reads(rng))
    sites = [f"1 {position} A G" for position in positions]
    whole = files(count(tmp_path, bam, sites).folder)
    (tmp_path / "out").rename(tmp_path / "whole")
    monkeypatch.setattr(counting, "BATCH_OBSERVATIONS", batch)
    monkeypatch.setattr(counting, "MAX_OPEN_MOLECULES", most_open)
    monkeypatch.setattr(regions, "REGION_SITES", (3, 3))
    folder = count(tmp_path, bam, sites, threads=threads).folder
    assert molecules(folder) == slowly(bam, set(positions))
    assert files(folder) == whole


def test_a_deep_site_never_holds_many_more_molecules_than_the_limit(tmp_path, monkeypatch):
    cells = [f"{CELLS[0]}{number}" for number in range(50)]
    bam = write_bam(tmp_path / "reads.bam", [read(cell=cells[n % 50], umi=f"U{n}") for n in range(5000)])
    held, first_reads = [], counting._first_reads
    monkeypatch.setattr(counting, "BATCH_OBSERVATIONS", 50)
    monkeypatch.setattr(counting, "MAX_OPEN_MOLECULES", 200)
    monkeypatch.setattr(
        counting, "_first_reads", lambda batches: held.append(first_reads(batches)) or held[-1]
    )
    assert count(tmp_path, bam, cells=cells).molecules == 5000
    assert max(len(keys) for keys, _ in held) <= 450


@pytest.mark.parametrize(
    ("other", "counted"),
    [
        ({}, 1),
        ({"flag": 0x400}, 1),  # Cell Ranger's duplicates cover other sites than the read that it keeps
        ({"flag": 0x1 | 0x2}, 1),
        ({"flag": 0x1}, 0),
        ({"flag": 0x4}, 0),
        ({"flag": 0x100}, 0),
        ({"flag": 0x200}, 0),
        ({"quality": 19}, 0),
        ({"cigar": "29M11S"}, 0),
        ({"cigar": "20M1D20M"}, 0),
        ({"bases": "*", "cigar": "40M"}, 0),
        ({"umi": None}, 0),
        ({"umi": "U"}, 0),
        ({"cell": None}, 0),
    ],
)
def test_which_reads_count(tmp_path, other, counted):
    bam = write_bam(tmp_path / "reads.bam", [read(), read(**{"bases": "G" * 40, "umi": "V"} | other)])
    assert molecules(count(tmp_path, bam).folder) == {(SITE, 0): (counted, 1 + counted, 0)}


def test_without_umis_duplicates_go_and_mates_are_one_molecule(tmp_path):
    reads = [("a", 0x43), ("a", 0x83), ("b", 0), ("c", 0x400)]
    bam = write_bam(tmp_path / "reads.bam", [read(umi=None, name=name, flag=flag) for name, flag in reads])
    counted = count(tmp_path, bam)
    assert counted.molecules == 2
    assert "No UMIs" in counted.notes[1]


def test_several_alleles_indels_and_contigs_of_other_names(tmp_path):
    reads = [
        read(bases=base * 40, umi=f"U{n}", on=on) for n, base in enumerate("AATTG") for on in ("chr1", "chrM")
    ]
    sites = ["MT 90 a t", "1 100 A G,T", "1 101 A G", "1 101 A T", "1 102 A .", "1 103 A AT,G", "7 5 A G"]
    skipped = ["1 104 AT A", "1 105 A AT", "1 106 A <DEL>", "1 107 A *"]
    counted = count(tmp_path, write_bam(tmp_path / "reads.bam", reads), sites + skipped)
    with_t = {(site, 0): (2, 4, 1) for site in ("MT 90 A T", "1 100 A T", "1 101 A T", "1 102 A T")}
    assert molecules(counted.folder) == with_t | {("1 103 A G", 0): (1, 3, 2)}
    assert "Skipped 4 variants" in counted.notes[1]


@pytest.mark.parametrize(("min_count", "min_maf", "sites"), [(10, 0.1, 2), (11, 0.1, 1), (10, 0.11, 1)])
def test_the_filters_keep_a_site_at_their_limit(tmp_path, min_count, min_maf, sites):
    bases = {80: "A" * 9 + "G", 180: "AG" * 10}
    reads = [read(at, base * 40, umi=f"U{n}") for at in bases for n, base in enumerate(bases[at])]
    bam = write_bam(tmp_path / "reads.bam", reads)
    assert count(tmp_path, bam, [SITE, "1 200 A G"], min_count=min_count, min_maf=min_maf).sites == sites


@pytest.mark.parametrize(
    ("listed", "in_reads"),
    [
        ([cell[:-2] for cell in CELLS], CELLS),
        (CELLS, [cell[:-2] for cell in CELLS]),
        ([f"pool1_{cell}" for cell in CELLS], CELLS),
        ([cell.replace("-1", "-2") for cell in CELLS], CELLS),
        (list(translate(np.array(CELLS, object))), CELLS),
        (CELLS, [f"{cell[:8]}_{cell[8:16]}" for cell in CELLS]),
        ([f"{cell[:8]}_{cell[8:16]}" for cell in CELLS], CELLS),
        # The first piece of inDrop's barcodes varies in length.
        (
            ["A" * n + cell[:16] for n, cell in enumerate(CELLS)],
            ["A" * n + f"{cell[:8]}_{cell[8:16]}" for n, cell in enumerate(CELLS)],
        ),
    ],
)
def test_the_cells_are_found_however_they_are_spelled_and_keep_their_spelling(
    tmp_path, monkeypatch, listed, in_reads
):
    monkeypatch.setattr(survey, "SAMPLED_READS", 0)  # it sees only the first read, and so only one cell
    bam = write_bam(tmp_path / "reads.bam", [read(cell=in_reads[1]), read(81, cell=in_reads[2])])
    folder = count(tmp_path, bam, cells=listed).folder
    assert molecules(folder) == {(SITE, 1): (0, 1, 0), (SITE, 2): (0, 1, 0)}
    assert (folder / "cellSNP.samples.tsv").read_text().split() == listed


def test_each_wells_file_is_counted_for_its_own_cells(tmp_path):
    """Every well's reads end in -1, and the two wells have ten sequences in common."""
    sequences = [barcode[:16] for barcode in simulate_counts(190, 1)[0].index]
    wells = {"A": sequences[:100], "G": sequences[90:]}
    cells = [f"{sequence}-{number}" for number, well in enumerate(wells.values(), 1) for sequence in well]
    bams = [
        write_bam(tmp_path / f"{base}.bam", [read(bases=base * 40, cell=f"{cell}-1") for cell in well])
        for base, well in wells.items()
    ]
    counts = molecules(count(tmp_path, bams[::-1], cells=cells).folder)
    assert counts == {(SITE, cell): (cell >= 100, 1, 0) for cell in range(200)}
    alone = count(tmp_path, bams[1], cells=cells)
    assert molecules(alone.folder) == {(SITE, cell): (1, 1, 0) for cell in range(100, 200)}
    assert "Most cells have no read" in alone.notes[-1]


@pytest.mark.parametrize(("position", "base"), [(100, "A"), (1_500_000, "G")])
def test_the_sites_are_counted_in_the_genome_that_has_room_for_them(tmp_path, position, base):
    contigs = {"GRCh38_chr1": 1_000_000, "mm10___chr1": 2_000_000}
    reads = [read(bases=bases * 40, on=contig) for bases, contig in zip("AG", contigs, strict=True)]
    bam = write_bam(tmp_path / "reads.bam", reads, contigs)
    counted = count(tmp_path, bam, [SITE, f"1 {position} A G"])
    assert molecules(counted.folder) == {(SITE, 0): (base == "G", 1, 0)}


def test_a_region_is_handed_on_in_small_pieces_also_from_several_files(tmp_path, monkeypatch):
    starts = range(81, 20_000, 100)
    bams = [
        write_bam(tmp_path / f"{cell}.bam", [read(start, cell=cell) for start in starts]) for cell in CELLS
    ]
    sizes, site_counts = [], regions.site_counts
    monkeypatch.setattr(counting, "BATCH_OBSERVATIONS", 10)
    monkeypatch.setattr(regions, "REGION_SITES", (1000, 1000))
    monkeypatch.setattr(regions, "site_counts", lambda *a: sizes.append(len(a[2].keys)) or site_counts(*a))
    counted = count(tmp_path, bams, [f"1 {start} A G" for start in starts], min_count=3)
    assert (counted.sites, counted.molecules, sum(sizes)) == (200, 600, 600)
    assert max(sizes) <= 60


@pytest.mark.parametrize("below", ["count", ""], ids=["Cell Ranger 9", "Cell Ranger 10"])
def test_all_of_multis_files_are_counted_once_and_filtered_together(tmp_path, below):
    outs = tmp_path / "run/outs"
    paths = [outs / "per_sample_outs" / name / below / "sample_alignments.bam" for name in "AB"]
    paths.append(outs / ("multi/count" if below else "") / "unassigned_alignments.bam")
    for path, cell in zip(paths, CELLS, strict=True):
        write_bam(path, [read(cell=cell)])
    counted = count(tmp_path, [tmp_path / "run", paths[0]], min_count=3)
    assert molecules(counted.folder) == {(SITE, cell): (0, 1, 0) for cell in range(3)}


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the public files in ../shared")
@pytest.mark.parametrize(
    ("name", "tags"), [("real_cellranger", "CB UB"), ("real_dropseq", "XC XM"), ("real_realigned", "CB UB")]
)
def test_real_reads_give_cellsnp_lites_very_counts(tmp_path, name, tags):
    folder, (cell_tag, umi_tag) = PUBLIC / name, tags.split()
    given = {"variants": folder / "sites.vcf", "cells": folder / "barcodes.tsv", "outdir": tmp_path}
    options = {"min_count": 1, "min_maf": 0, "cell_tag": cell_tag, "umi_tag": umi_tag}
    scdemultiplex.count_alleles(folder / "reads.bam", **given, **options)
    for matrix in ("AD", "DP", "OTH"):
        ours, theirs = (root / f"cellSNP.tag.{matrix}.mtx" for root in (tmp_path, folder / "cellsnp"))
        assert ours.read_text().split() == theirs.read_text().split()
