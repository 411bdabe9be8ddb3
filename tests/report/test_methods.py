"""The methods paragraph says what the run did, and nothing else."""

import re

import numpy as np
import pytest

from scdemultiplex import __version__, demultiplex
from scdemultiplex.report.methods import loading_advice, methods_paragraph
from scdemultiplex.simulation import simulate_counts, write_pool

PHRASES = [
    "probabilities",
    "beta-binomial",
    "Gaussians",
    "by hand",
    "below",
    "gene expression",
    "BAM file",
    "Allele counts",
]


def phrases(result):
    text = methods_paragraph(result.summary)
    assert f"scdemultiplex {__version__}" in text
    assert "10.1016/j.csbj.2023.08.013" in text
    assert f"{result.summary['classes']['singlets']:,} (" in text
    return [phrase for phrase in PHRASES if phrase in text]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, ["probabilities"]),
        ({"method": "cutoff"}, ["Gaussians"]),
        ({"method": "betabinomial"}, ["beta-binomial", "Gaussians"]),
        ({"cutoffs": {"HTO_1": 1.5}, "min_probability": 0.9}, ["probabilities", "by hand", "below"]),
        ({"method": "cutoff", "cutoffs": {"HTO_1": 1.5}}, ["Gaussians", "by hand"]),
        ({"method": "cutoff", "cutoffs": {f"HTO_{n}": 1.5 for n in (1, 2, 3)}}, ["by hand"]),
        (
            {"method": "betabinomial", "cutoffs": {f"HTO_{n}": 1.5 for n in (1, 2, 3)}},
            ["beta-binomial", "by hand"],
        ),
        ({"method": "betabinomial", "initial_calls": simulate_counts(600, 3)[1]}, ["beta-binomial"]),
    ],
)
def test_the_method_and_its_settings(options, said):
    assert phrases(demultiplex(simulate_counts(600, 3)[0], **options)) == said


def test_genetics(tmp_path):
    write_pool(tmp_path, 600, 3, sites=300)
    result = demultiplex(simulate_counts(600, 3)[0], genetics=tmp_path / "cellsnp")
    assert phrases(result) == ["probabilities", "Allele counts"]


def test_alleles_that_the_run_counted_itself(tmp_path):
    write_pool(tmp_path, 200, 2, sites=100, sites_per_cell=30, bam=True)
    result = demultiplex(tmp_path / "outs", variants=tmp_path / "sites.vcf", rna=False)
    assert phrases(result) == ["probabilities", "BAM file", "Allele counts"]


def test_the_rna_unless_it_is_left_unread(tmp_path):
    write_pool(tmp_path, 1000, 3)
    assert phrases(demultiplex(tmp_path / "outs")) == ["probabilities", "gene expression"]
    assert phrases(demultiplex(tmp_path / "outs", rna=False)) == ["probabilities"]


def test_every_name_is_given_and_each_purity_is_its_own_lists():
    counts = simulate_counts(1500, 12)[0]
    summary = demultiplex(counts, cutoffs=dict.fromkeys(counts, 1.5)).summary
    first, *others = summary["samples"]
    for sample in others:
        sample["purity"] = None
    text = methods_paragraph(summary)
    assert "more" not in text
    assert all(f"{tag} (CLR 1.50)" in text for tag in counts)
    assert f"the purity of HTO_1 at {first['purity']:.1%}." in text
    assert text.endswith("HTO_10, HTO_11 and HTO_12 could not be estimated.")


def test_the_advice_on_loading_agrees_with_cells_dropped_into_droplets(clean):
    def load(cells):
        occupancy = np.bincount(np.random.default_rng(0).integers(100_000, size=cells))
        return (occupancy == 1).sum(), (occupancy > 1).sum() / (occupancy > 0).sum()

    singlets, rate = load(40_000)
    summary = clean.summary | {
        "classes": {"singlets": singlets + 500},
        "samples": [{"doublets": 500}],
        "doublet_rate": {"with_same_sample": rate},
    }
    figures = re.findall(r"([\d,]+) \((\d+)% doublets", loading_advice(summary))
    stated = [(int(cells.replace(",", "")), int(percent) / 100) for cells, percent in figures]
    np.testing.assert_allclose(stated, [load(20_000), load(80_000)], rtol=0.01, atol=0.01)
    assert loading_advice(summary | {"doublet_rate": {"with_same_sample": None}}) == ""
