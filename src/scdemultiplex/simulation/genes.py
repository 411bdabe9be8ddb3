"""Simulated RNA of human blood: four cell types, two sexes, and some ambient RNA in every droplet."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from scdemultiplex.core.pool import NEGATIVE

# Each type's share of the cells, its RNA against a typical cell's, and its markers.
CELL_TYPES = {
    "T cell": (0.45, 0.9, ("CD3D", "CD3E", "IL7R", "TRAC", "LTB")),
    "Monocyte": (0.25, 1.5, ("LYZ", "S100A8", "S100A9", "CD14", "CST3")),
    "B cell": (0.18, 0.9, ("CD79A", "MS4A1", "CD79B", "IGHM", "BANK1")),
    "NK cell": (0.12, 0.8, ("GNLY", "NKG7", "GZMB", "KLRD1", "PRF1")),
}
SEXES = ("female", "male")  # the samples take turns
# Shares of a cell's molecules. The sex genes have twice their real ones, as these cells are shallow.
MARKER_SHARE = 0.01
MITOCHONDRIAL = {"MT-CO1": 0.02, "MT-CO3": 0.015, "MT-ND4": 0.01}
SEX_GENES = {"female": {"XIST": 0.002}, "male": {"RPS4Y1": 0.0016, "DDX3Y": 0.0002, "EIF1AY": 0.0002}}
AMBIENT_SHARE = 0.03
TYPE_SPREAD = 0.3  # the other genes differ a little between the types (logarithmic)
DEPTH_SPREAD = 0.35  # and cells in how much RNA they give (logarithmic)
GENES = 300
MOLECULES = 1200  # of a typical cell
BLOCK_VALUES = 5_000_000


@dataclass(frozen=True)
class Tissue:
    """The genes, and what each kind of cell expresses."""

    names: list[str]
    profiles: NDArray[np.float64]  # (sexes, types, genes) each gene's share of the molecules

    @property
    def ambient(self) -> NDArray[np.float64]:
        """Shape (genes,): the profile of the whole pool."""
        weights = [share * size for share, size, _ in CELL_TYPES.values()]
        return np.average(self.profiles.mean(axis=0), axis=0, weights=weights)

    def features(self, tags: Iterable[str]) -> pd.DataFrame:
        """The genes and then the tags, as Cell Ranger lists them."""
        rows = [(f"SIM{gene:08d}", name, "Gene Expression") for gene, name in enumerate(self.names, 1)]
        rows += [(tag, tag, "Antibody Capture") for tag in tags]
        return pd.DataFrame(rows, columns=["id", "name", "feature_type"])


def draw_tissue(rng: np.random.Generator, genes: int = GENES) -> Tissue:
    """The named genes, and invented ones up to that number."""
    kinds = [
        MITOCHONDRIAL | SEX_GENES[sex] | dict.fromkeys(markers, MARKER_SHARE)
        for sex in SEXES
        for _, _, markers in CELL_TYPES.values()
    ]
    named = pd.DataFrame(kinds).fillna(0)
    named_shares = named.to_numpy().reshape(len(SEXES), len(CELL_TYPES), -1)
    # The invented genes share what the named ones leave of a cell's molecules.
    invented = genes - named.shape[1]
    others = rng.lognormal(0, 1.3, invented) * rng.lognormal(0, TYPE_SPREAD, (len(CELL_TYPES), invented))
    others = others / others.sum(axis=1, keepdims=True) * (1 - named_shares.sum(axis=2, keepdims=True))
    names = [*named.columns, *(f"Gene{gene}" for gene in range(1, invented + 1))]
    return Tissue(names, np.concatenate([named_shares, others], axis=2))


def draw_types(rng: np.random.Generator, samples: NDArray[np.int64]) -> NDArray[np.int64]:
    """A type for each cell of `samples`, shape (2, droplets). It has no bearing on the sample."""
    types = rng.choice(len(CELL_TYPES), samples.shape, p=[share for share, _, _ in CELL_TYPES.values()])
    return np.where(samples == NEGATIVE, NEGATIVE, types)


def draw_genes(
    rng: np.random.Generator,
    tissue: Tissue,
    samples: NDArray[np.int64],
    types: NDArray[np.int64],
    molecules: float = MOLECULES,
    ambient: float | NDArray[np.float64] = AMBIENT_SHARE * MOLECULES,
) -> "sparse.csr_matrix[np.int32]":
    """Droplets x genes, for `samples` and `types` of shape (2, droplets), with NEGATIVE for no cell.

    `molecules` are those of a typical cell, and `ambient` those that come with each droplet.
    """
    sizes = np.array([size for _, size, _ in CELL_TYPES.values()])[types] * (types != NEGATIVE)
    depths = molecules * sizes * rng.lognormal(0, DEPTH_SPREAD, types.shape)
    ambients = np.broadcast_to(ambient, types.shape[1])
    # The dense means of a large pool would not fit in memory at once.
    blocks, step = [], max(BLOCK_VALUES // len(tissue.names), 1)
    for start in range(0, types.shape[1], step):
        rows = slice(start, start + step)
        cells = tissue.profiles[samples[:, rows] % len(SEXES), types[:, rows]] * depths[:, rows, None]
        counts = rng.poisson(cells.sum(axis=0) + ambients[rows, None] * tissue.ambient)
        blocks.append(sparse.csr_matrix(counts.astype(np.int32)))
    return sparse.vstack(blocks)
