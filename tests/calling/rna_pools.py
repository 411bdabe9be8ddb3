"""Simulated pools with genes, and the accidents that the RNA should show."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scdemultiplex import demultiplex
from scdemultiplex.core.pool import NEGATIVE
from scdemultiplex.simulation import draw_droplets
from scdemultiplex.simulation.genes import CELL_TYPES, MOLECULES, Tissue, draw_genes, draw_tissue, draw_types

T_CELL, MONOCYTE, B_CELL, NK_CELL = range(len(CELL_TYPES))
SHEET = pd.DataFrame(
    {"sample": list("ABCD"), "tags": [f"HTO_{tag}" for tag in range(1, 5)], "sex": list("FMFM")}
)


@dataclass(frozen=True)
class Drawn:
    """A pool of four samples, before its genes are counted. Each accident gives a changed copy."""

    counts: pd.DataFrame
    samples: np.ndarray  # (2, droplets) as for `draw_genes`, which gives the odd ones Y genes
    types: np.ndarray
    tissue: Tissue
    kept: np.ndarray  # (droplets,) the share of its molecules that each keeps
    ambient: np.ndarray  # (droplets,) molecules

    def singles(self, share=1.0, of_type=None, of_sample=None):
        chosen = (self.samples[1] == NEGATIVE) & (np.random.default_rng(1).random(len(self.kept)) < share)
        chosen &= of_type is None or self.types[0] == of_type
        return chosen & (of_sample is None or self.samples[0] == of_sample)

    def unstain(self, cells, stray_tags=0.1):
        """They take another droplet's background, and a few a speck of some tag."""
        rng, counts = np.random.default_rng(2), self.counts.to_numpy().copy()
        for tag in range(counts.shape[1]):
            carried = (self.samples == tag).any(axis=0)
            counts[cells, tag] = rng.choice(counts[~carried, tag], cells.sum())
        specked = np.flatnonzero(cells & (rng.random(len(cells)) < stray_tags))
        counts[specked, rng.integers(counts.shape[1], size=len(specked))] += rng.integers(
            60, 300, len(specked)
        )
        return replace(self, counts=pd.DataFrame(counts, self.counts.index, self.counts.columns))

    def dim(self, cells, kept):
        """They keep this share of their own tag, over another droplet's background."""
        rng, counts = np.random.default_rng(2), self.counts.to_numpy().copy()
        for tag in range(counts.shape[1]):
            own = cells & (self.samples[0] == tag)
            background = rng.choice(counts[(self.samples != tag).all(axis=0), tag], own.sum())
            counts[own, tag] = background + rng.binomial(counts[own, tag], kept)
        return replace(self, counts=pd.DataFrame(counts, self.counts.index, self.counts.columns))

    def empty(self, cells, molecules=MOLECULES / 4):
        """Only ambient RNA is left in them."""
        types, ambient = np.where(cells, NEGATIVE, self.types), np.where(cells, molecules, self.ambient)
        return replace(self, types=types, ambient=ambient)

    def shrink(self, cells, kept=0.15):
        return replace(self, kept=np.where(cells, kept, self.kept))

    def with_types(self, of_samples):
        """Each sample is a cell line of that type."""
        return replace(
            self, types=np.where(self.samples == NEGATIVE, NEGATIVE, np.take(of_samples, self.samples))
        )

    def genes(self, without=()):
        rng = np.random.default_rng(3)
        counts = draw_genes(rng, self.tissue, self.samples, self.types, ambient=self.ambient).toarray()
        table = pd.DataFrame(rng.binomial(counts, self.kept[:, None]), self.counts.index, self.tissue.names)
        table = table.drop(columns=list(without))
        return AnnData(
            sparse.csr_matrix(table), pd.DataFrame(index=table.index), pd.DataFrame(index=table.columns)
        )

    def call(self, without=(), **options):
        return demultiplex(self.counts, **{"rna": self.genes(without), "max_iterations": 0} | options)


def draw_pool(cells=1600, quality="fair", seed=0):
    rng = np.random.default_rng(seed)
    counts, _, samples, _ = draw_droplets(rng, cells, len(SHEET), 0.1, quality)
    types = draw_types(rng, samples)
    return Drawn(counts, samples, types, draw_tissue(rng), np.ones(cells), np.full(cells, 0.03 * MOLECULES))


def alarms(result):
    return {found["code"]: found for found in result.summary["findings"] if found["severity"] != "note"}


def codes(result):
    return {found["code"] for found in result.summary["findings"]}


def listed(result):
    return (result.calls["classification"] == "Singlet").to_numpy()
