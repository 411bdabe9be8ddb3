"""Pools whose tags all failed, or that had none: each donor is a sample."""

import numpy as np
import pandas as pd
import pytest
from calling.genetics_pools import NAMES, SITES, child, design, draw_reads, findings, people

from scdemultiplex import InputError, demultiplex
from scdemultiplex.simulation.alleles import write_cellsnp, write_vcf

SAID = ["P1", "P2", "P3", "P4"]
MOTHER, FATHER, *_ = people(4)


def untagged(folder, shares, cells=900, debris=0.0, wells=1, **reads):
    """A folder of allele counts, and each droplet's donor: -2 for two donors, and -1 for debris."""
    rng = np.random.default_rng(0)
    donors = rng.choice(len(shares), (2, cells), p=np.divide(shares, sum(shares)))
    donors[1, rng.random(cells) > 0.08] = -1
    donors[:, rng.random(cells) < debris] = -1
    sequences = ["".join(bases) for bases in rng.choice(list("ACGT"), (cells, 16))]
    barcodes = [f"{sequence}-{cell % wells + 1}" for cell, sequence in enumerate(sequences)]
    write_cellsnp(folder / "cellsnp", barcodes, *draw_reads(donors, **reads))
    truth = np.where((donors[1] >= 0) & (donors[1] != donors[0]), -2, donors[0])
    return folder / "cellsnp", pd.Series(truth, barcodes)


def known(folder, donors=(0, 1, 2, 3)):
    write_vcf(folder / "donors.vcf", SITES, people(4).sum(axis=1).astype(int)[list(donors)])
    return folder / "donors.vcf"


def lists(result):
    return {sample["name"]: sample for sample in result.summary["samples"] if sample["cells"]}


@pytest.mark.parametrize(
    ("shares", "options"),
    [
        ([1, 1], {}),
        ([1] * 20, {"cells": 2400, "depth": 150}),
        ([30, 10, 10, 1], {"cells": 1500}),
        ([1] * 4, {"genomes": [MOTHER, FATHER, child(MOTHER, FATHER, 1), child(MOTHER, FATHER, 2)]}),
        ([1] * 4, {"depth": 30}),
        ([1] * 5, {"debris": 0.25, "depth": 150}),
    ],
    ids=["two", "twenty", "a rare donor", "a family", "few reads", "debris"],
)
def test_each_donor_gets_a_list_with_an_honest_purity(tmp_path, shares, options):
    folder, truth = untagged(tmp_path, shares, **options)
    result = demultiplex(folder)
    assert list(lists(result)) == [f"donor{number + 1}" for number in range(len(shares))]
    found = set()
    for name, sample in lists(result).items():
        members = truth[result.calls["assignment"] == name]
        donor = members.mode()[0]
        found.add(donor)
        assert (members == donor).sum() > 0.85 * (truth == donor).sum()
        assert sample["purity"] == pytest.approx((members == donor).mean(), abs=0.07)
    assert found == set(range(len(shares)))


def test_a_healthy_pool_passes_and_its_lists_are_numbered_by_size(tmp_path):
    folder, truth = untagged(tmp_path, [2, 4, 3])
    result = demultiplex(folder)
    assert result.summary["verdict"] == "pass"
    assert list(findings(result)) == ["donors_as_samples"]
    assert [truth[result.calls["donor"] == name].mode()[0] for name in lists(result)] == [1, 2, 0]
    assert (result.calls["assignment"][truth == -2] == "Doublet").mean() > 0.75
    assert 0.08 < result.summary["doublet_rate"]["with_same_sample"] < 0.15  # some is ambient RNA


def test_one_genotype_is_refused(tmp_path):
    with pytest.raises(InputError, match="only one genotype"):
        demultiplex(untagged(tmp_path, [1])[0])


def test_the_list_of_a_donor_who_sheds_the_debris_states_no_purity(tmp_path):
    folder, truth = untagged(tmp_path, [1] * 5, 1500, debris=0.2, shed=[40, 1, 1, 1, 1], depth=120)
    result = demultiplex(folder)
    (name,) = findings(result)["doubtful_donors"]["samples"]
    assert name == result.calls["assignment"][truth == 0].mode()[0]
    assert [each for each, sample in lists(result).items() if sample["purity"] is None] == [name]


def test_known_donors_name_the_lists_and_a_stranger_is_a_warning(tmp_path):
    folder, truth = untagged(tmp_path, [1] * 4)
    result = demultiplex(folder, known_donors=known(tmp_path, [0, 1, 2]))
    names = [result.calls["assignment"][truth == donor].mode()[0] for donor in range(4)]
    assert names == ["P1", "P2", "P3", "donor1"]
    assert findings(result)["donors_unchecked"]["samples"] == ["donor1"]


def test_the_sheet_names_only_a_donor_with_one_sample(tmp_path):
    folder, truth = untagged(tmp_path, [1] * 3)
    sheet = pd.DataFrame({"sample": NAMES, "donor": ["P1", "P2", "P3", "P3"]})
    result = demultiplex(folder, samples=sheet, known_donors=known(tmp_path))
    assert [result.calls["assignment"][truth == donor].mode()[0] for donor in range(3)] == ["A", "B", "P3"]
    assert findings(result)["samples_without_lists"]["samples"] == ["C", "D", "P3"]
    assert [lists(result)[name]["verdict"] for name in "AB"] == ["pass", "pass"]


def test_wells_keep_their_own_lists_and_their_donors_are_matched(tmp_path):
    folder, _ = untagged(tmp_path, [1, 2], wells=2, depth=150)
    result = demultiplex(folder)
    names = ["donor1_well1", "donor2_well1", "donor3_well2", "donor4_well2"]
    assert list(lists(result)) == names
    assert result.summary["genetics"]["shared_donors"] == [names[::2], names[1::2]]


@pytest.mark.parametrize("source", ["alleles", "tool_calls"])
def test_tags_that_all_failed_stay_a_finding(tmp_path, source):
    pool = design(quality="fair", failed=range(4))
    with pytest.raises(InputError, match="--genetics"):
        pool.run(None)
    result = pool.run(getattr(pool, source)(tmp_path), SAID)
    assert len(lists(result)) == 4
    assert not lists(result).keys() & set(NAMES)
    assert findings(result)["donors_as_samples"]["severity"] == "warn"
    assert findings(result)["donors_as_samples"]["tags"] == list(pool.counts)


def test_known_donors_give_the_samples_of_failed_tags_their_cells(tmp_path):
    pool = design(quality="fair", failed=range(4))
    result = pool.run(pool.alleles(tmp_path), SAID, known_donors=known(tmp_path))
    assert pool.f_score(result) > 0.95
    assert result.summary["verdict"] == "warn"
