"""The methods paragraph says what the run did, and nothing else."""

import pytest

from scdemultiplex import __version__, demultiplex
from scdemultiplex.report.methods import methods_paragraph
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
