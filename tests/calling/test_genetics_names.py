"""Donors who are known by name, from a tool or by their genotypes, against the samples table."""

import json

import numpy as np
import pytest
from calling.genetics_pools import SITES, design, findings, people, tumour

from scdemultiplex.models.genetics.samples import match_names
from scdemultiplex.simulation.alleles import write_vcf

PEOPLE = ["Ann", "Bo", "Cy", "Di"]
SWAPPED = ["Ann", "Cy", "Bo", "Di"]


@pytest.mark.parametrize(
    ("ours", "theirs", "matched"),
    [
        (["M1", "M10"], ["M10_M10", "M1_M1"], [1, 0]),
        (["P203", "P20"], ["P203.CEL", "P20.CEL"], [0, 1]),
        (["1", "2"], ["1_2", "1_1"], [1, 0]),
        (["p-1"], ["0_P_1", "0_P_11"], [0]),
        (["M1"], ["M1_2", "M1"], [1]),
        (["M1"], ["M1_pre", "M1_post"], [None]),
        (["F1", "M1"], ["F1_M1"], [None, None]),
        (["M1"], ["M11", "XM1"], [None]),
    ],
)
def test_names_match_only_where_that_is_unambiguous(ours, theirs, matched):
    assert list(map(match_names(ours, theirs).get, ours)) == matched


def named(pool, folder, source, names=PEOPLE, known=(0, 1, 2, 3), **reads):
    """The options that give the pool's genetics, with these of its people known."""
    if source == "tool":
        return {"genetics": pool.tool_calls(folder, names)}
    vcf = folder / "donors.vcf"
    write_vcf(vcf, SITES, people(5).sum(axis=1).astype(int)[list(known)])
    header = next(line for line in vcf.read_text().splitlines() if line.startswith("#CHROM"))
    vcf.write_text(vcf.read_text().replace(header, "\t".join([*header.split("\t")[:9], *names])))
    return {"genetics": pool.alleles(folder, **{"genomes": people(5)[:4]} | reads), "known_donors": vcf}


SOURCES = pytest.mark.parametrize("source", ["tool", "genotypes"])


@SOURCES
def test_a_swap_fails_and_is_named(tmp_path, source):
    pool = design(quality="good")
    options = named(pool, tmp_path, source, [f"{name}_{name}" for name in PEOPLE])
    assert pool.run(said=PEOPLE, **options).summary["findings"] == []
    result = pool.run(said=SWAPPED, **options)
    assert list(findings(result)) == ["sample_swap"]
    swap = findings(result)["sample_swap"]
    assert (swap["severity"], swap["samples"]) == ("fail", ["B", "C"])
    assert "B and C seem to be swapped" in swap["message"]
    assert len(json.dumps(result.summary["genetics"])) < SITES  # too short to hold a genotype


@SOURCES
def test_names_that_cannot_be_checked_are_a_warning(tmp_path, source):
    pool = design(quality="good")
    result = pool.run(said=["Ann", "Bo", "X1", "X2"], **named(pool, tmp_path, source))
    assert list(findings(result)) == ["donors_unchecked"]
    assert findings(result)["donors_unchecked"]["samples"] == ["C", "D"]


@SOURCES
def test_samples_whose_tags_failed_get_their_names(tmp_path, source):
    pool = design(quality="fair", failed=[1, 2])
    assert pool.f_score(pool.run(said=PEOPLE, **named(pool, tmp_path, source))) > 0.9


def test_a_person_who_is_not_the_known_one_fails(tmp_path):
    pool = design(quality="good")
    result = pool.run(said=PEOPLE, **named(pool, tmp_path, "genotypes", known=(0, 1, 2, 4)))
    assert "D should be Di, but its cells are not" in findings(result)["sample_swap"]["message"]


@pytest.mark.parametrize("spoiled", [[0, 1, 2, 3], [1]], ids=["every donor", "one donor"])
def test_filled_in_calls_neither_make_a_swap_nor_hide_one(tmp_path, spoiled):
    pool, dosages = design(quality="good"), people(4).sum(axis=1).astype(int)
    dosages[spoiled] *= np.random.default_rng(9).random((len(spoiled), SITES)) > 0.3
    write_vcf(tmp_path / "donors.vcf", SITES, dosages)
    options = {"genetics": pool.alleles(tmp_path), "known_donors": tmp_path / "donors.vcf"}
    assert not findings(pool.run(said=["P1", "P2", "P3", "P4"], **options))
    assert findings(pool.run(said=["P2", "P1", "P3", "P4"], **options))["sample_swap"]["samples"] == [
        "A",
        "B",
    ]


def test_a_file_of_other_people_is_blamed_and_not_the_sheet(tmp_path):
    pool = design(quality="good")
    write_vcf(tmp_path / "donors.vcf", SITES, people(8)[4:].sum(axis=1).astype(int))
    result = pool.run(pool.alleles(tmp_path), ["P1", "P2", "P3", "P4"], known_donors=tmp_path / "donors.vcf")
    assert list(findings(result)) == ["donors_unchecked"]


def test_a_donor_column_without_genetics_is_said_to_be_unchecked():
    assert findings(design(quality="good").run(None, PEOPLE))["donors_unchecked"]["severity"] == "note"


def test_a_left_over_donor_is_not_given_a_known_persons_name(tmp_path):
    pool = design(quality="fair", failed=[3])
    result = pool.run(said=PEOPLE, **named(pool, tmp_path, "genotypes", known=(0, 1, 2, 4)))
    assert "unnamed_donors" in findings(result)


def test_a_tumour_is_confirmed_by_its_patients_genotype(tmp_path):
    pool, genomes = design(quality="good"), people(5)[:4]
    genomes[0] = tumour(genomes[0], 0.4)
    result = pool.run(said=PEOPLE, **named(pool, tmp_path, "genotypes", genomes=genomes))
    assert result.summary["findings"] == []


def test_numbered_clusters_are_nobodys_names(tmp_path):
    pool = design(quality="good")
    result = pool.run(pool.tool_calls(tmp_path), ["donor3", "donor2", "donor1", "donor0"])
    assert result.summary["verdict"] == "pass"
    assert set(result.calls["donor"][result.calls["assignment"] == "A"]) == {"donor3"}


def test_the_sheets_donors_are_checked_against_each_other(tmp_path):
    pool = design(np.eye(2)[[0, 1, 0, 1]], "good")
    genetics = pool.alleles(tmp_path)
    right = pool.run(genetics, ["P", "Q", "P", "Q"])
    assert right.summary["findings"] == []
    assert set(right.calls["donor"]) == {"P", "Q", ""}
    assert findings(pool.run(genetics, ["P", "P", "Q", "Q"]))["donor_differs"]["severity"] == "fail"
