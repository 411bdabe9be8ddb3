"""Simulated pools of any design, with their allele counts or a tool's result."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from scdemultiplex import demultiplex
from scdemultiplex.evaluation import evaluate
from scdemultiplex.simulation import draw_droplets
from scdemultiplex.simulation.alleles import write_cellsnp

CELLS, TAGS, SITES = 1200, 4, 1600
NAMES = ["A", "B", "C", "D"]
ONE_EACH = np.eye(TAGS)


def people(count, seed=0):
    """Unrelated people's two haplotypes: (count, 2, sites)."""
    rng = np.random.default_rng(seed)
    frequencies = rng.uniform(0.1, 0.9, SITES)
    return (rng.random((count, 2, SITES)) < frequencies).astype(float)


def child(mother, father, seed):
    rng = np.random.default_rng(seed)
    return np.array([np.where(rng.random(SITES) < 0.5, *parent) for parent in (mother, father)])


def tumour(patient, lost):
    """It has only one haplotype in the share `lost` of the genome."""
    return np.where(np.arange(SITES) < lost * SITES, patient[0], patient)


def draw_reads(donors, genomes=None, depth=80, shed=None, ambient=0.05, sizes=1.0, seed=0):
    """Each allele's reads, as cells x sites. A droplet with no donor holds only ambient RNA, and less of it.

    `shed` is each donor's share of that, `ambient` its mean share in a cell, and `sizes` each donor's RNA.
    """
    rng, cells = np.random.default_rng(seed), donors.shape[1]
    rates = (people(donors.max() + 1) if genomes is None else np.asarray(genomes)).mean(axis=1)
    shed = np.bincount(donors[0][donors[0] >= 0], minlength=len(rates)) if shed is None else np.array(shed)
    rna = rng.lognormal(0, 0.5, donors.shape) * (sizes * np.ones(len(rates)))[donors] * (donors >= 0)
    soup = np.where(donors[0] >= 0, rng.gamma(2, ambient / (1 - ambient) / 2, cells), 0.5)
    whole = (rna.sum(axis=0) + soup)[:, None]
    mixed = (np.einsum("kc,kcs->cs", rna, rates[donors]) + np.outer(soup, shed @ rates / shed.sum())) / whole
    reads = rng.poisson(depth * whole * rng.dirichlet(np.ones(SITES)))
    alt = rng.binomial(reads, 0.005 + 0.99 * mixed)
    return sparse.csr_array(reads - alt), sparse.csr_array(alt)


class Design(NamedTuple):
    counts: pd.DataFrame
    truth: pd.Series
    donors: np.ndarray  # (2, cells)

    def run(self, genetics, said=None, **options):
        sheet = pd.DataFrame({"sample": NAMES, "tags": self.counts.columns, "donor": said or ""})
        return demultiplex(
            self.counts, genetics=genetics, **{"samples": sheet, "max_iterations": 0} | options
        )

    def f_score(self, result, column="assignment"):
        return evaluate(result.calls[column].astype(str), self.truth).f_score

    def alleles(self, folder, depth=80, **options):
        write_cellsnp(folder / "cellsnp", self.counts.index, *draw_reads(self.donors, depth=depth, **options))
        return folder / "cellsnp"

    def tool_calls(self, folder, names=None, donors=None):
        first, second = self.donors if donors is None else donors
        names = np.array(names or [f"donor{number}" for number in range(first.max() + 1)], object)
        calls = np.where((second >= 0) & (second != first), "doublet", names[first])
        pd.Series(calls, self.counts.index, name="donor").to_csv(folder / "donors.csv")
        return folder / "donors.csv"

    def souporcell(self, folder, depth=30, power=1.0, bias=0.0, **options):
        """The true log-likelihoods times `power`, with `bias` added to the doublets'."""
        ref, alt = draw_reads(self.donors, depth=depth, **options)
        rates = 0.03 + 0.94 * people(self.donors.max() + 1).mean(axis=1)
        first, second = np.triu_indices(len(rates), 1)
        singlets, pairs = (
            power * (alt @ np.log(each.T) + ref @ np.log1p(-each.T))
            for each in (rates, (rates[first] + rates[second]) / 2)
        )
        table = pd.DataFrame(singlets, self.counts.index).add_prefix("cluster")
        table["log_prob_singleton"], table["log_prob_doublet"] = singlets.max(1), pairs.max(1) + bias
        doublet = table["log_prob_doublet"] > table["log_prob_singleton"]
        best_pairs = [f"{first[pair]}/{second[pair]}" for pair in pairs.argmax(axis=1)]
        table["status"] = np.where(doublet, "doublet", "singlet")
        table["assignment"] = np.where(doublet, best_pairs, singlets.argmax(axis=1).astype(str))
        table.to_csv(folder / "clusters.tsv", sep="\t")
        return folder / "clusters.tsv"


@cache
def _droplets(quality, seed):
    return draw_droplets(np.random.default_rng(seed), CELLS, TAGS, 0.1, quality)


def design(mixture=ONE_EACH, quality="poor", failed=(), wrong=0.0, debris=0.0, kept=1.0, stained=1.0, seed=3):
    """`mixture` has each sample's share of each donor. `kept` and `stained` are shares of its cells."""
    rng, droplets = np.random.default_rng(0), _droplets(quality, seed)
    counts, samples = droplets.counts.copy(), droplets.samples.copy()
    empty = rng.random(CELLS) < debris if debris else np.zeros(CELLS, bool)
    dark = np.random.default_rng(1).random((2, CELLS)) > (stained * np.ones(TAGS))[samples]
    for tag in range(TAGS):
        lacking = (samples != tag).all(axis=0)
        blank = ~lacking & (empty | (tag in failed) | (dark & (samples == tag)).any(axis=0))
        counts.iloc[blank, tag] = rng.choice(counts.iloc[lacking, tag], blank.sum())
    strays = (rng.random(CELLS) < wrong) & (samples[1] < 0)
    samples[0, strays] = rng.integers(TAGS, size=strays.sum())
    samples[:, empty] = -1
    edges = np.cumsum(mixture, axis=1) / np.sum(mixture, axis=1, keepdims=True)
    donors = np.where(samples >= 0, (rng.random((2, CELLS, 1)) > edges[samples]).sum(axis=2), -1)
    truth = np.where(samples[1] >= 0, "Doublet", np.array([*NAMES, "Negative"])[samples[0]])
    rows = empty | (rng.random(CELLS) < np.append(kept * np.ones(TAGS), 1)[samples].min(axis=0))
    return Design(counts[rows], pd.Series(truth, counts.index)[rows], donors[:, rows])


def findings(result):
    return {found["code"]: found for found in result.summary["findings"]}


def assert_honest(pool, result):
    for sample in result.summary["samples"]:
        if sample["cells"] >= 20:
            right = (pool.truth[result.calls["assignment"] == sample["name"]] == sample["name"]).mean()
            assert right - 0.08 < sample["purity"] < right + 0.05, sample["name"]
