"""Reduce a matrix of genes to a few totals and the most variable genes of each cell."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.rna import GeneCounts
from scdemultiplex.inputs.matrix import Indexes, Mask, Strings
from scdemultiplex.inputs.rna.gene_names import GeneRole, gene_roles, host_genes
from scdemultiplex.inputs.rna.stored_entries import Runs, StoredEntries

SAMPLED_CELLS = 3000  # a type with a hundredth of the cells still has 30 among them
VARIABLE_GENES = 1000
MOST_MOLECULES = 255  # of a variable gene in a cell, so that each takes a byte
LEAST_CELLS_WITH_GENE = 5  # of the sample: a rarer gene marks no group
ORDINARY_VARIATION = 0.2  # the squared share by which any gene's level differs among like cells
HOST = len(GeneRole)  # added to the role of a mouse's gene, in a reference of two species
NO_GENE = 2 * HOST  # the role of a tag, a protein or a peak


def count_genes(stored: StoredEntries, genes: Mask, columns: Indexes, barcodes: Strings) -> GeneCounts:
    """The counts of the cells with these barcodes, which are these `columns` of the matrix, or -1."""
    features, found = stored.matrix.features, columns >= 0
    own_roles = gene_roles(features)
    roles = np.where(genes, own_roles + HOST * host_genes(features, own_roles), NO_GENE).astype(np.uint8)
    row_of = np.full(len(stored.matrix.stored), len(columns))  # one more row takes all other droplets
    row_of[columns[found]] = np.flatnonzero(found)

    by_role, detected = _totals(stored, roles, row_of, len(columns))
    molecules = by_role[:NO_GENE].sum(axis=0)
    filled = np.flatnonzero(molecules)
    sampled = filled[np.argsort(pd.util.hash_array(barcodes[filled], categorize=False))[:SAMPLED_CELLS]]

    # Sex genes would split each type by sample, and mitochondrial ones pass damaged cells off as a type.
    scores = _variation(stored, columns[sampled], molecules[sampled]) * genes * (own_roles == GeneRole.OTHER)
    ranked = features.assign(score=-scores).reset_index(drop=True)[scores > 0]
    ranked = ranked.nsmallest(VARIABLE_GENES, "score", keep="all").sort_values(["score", "id", "name"])
    chosen = ranked.head(VARIABLE_GENES)
    host = 2 * by_role[HOST:NO_GENE].sum(axis=0) > molecules
    _, mitochondrial, y, xist = np.where(host, by_role[HOST:NO_GENE], by_role[:HOST])
    mitochondrial = mitochondrial if (own_roles == GeneRole.MITOCHONDRIAL).any() else None
    variable = _dense(stored, chosen.index.to_numpy(), row_of, len(columns))
    return GeneCounts(
        found, molecules, detected, mitochondrial, y, xist, host, variable, tuple(chosen["name"]), sampled
    )


def _totals(
    stored: StoredEntries, roles: NDArray[np.uint8], row_of: Indexes, cells: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each cell's molecules in each role, shape (roles + 1, cells), and its number of genes."""
    by_role, detected = np.zeros((NO_GENE + 1, cells + 1), np.int64), np.zeros(cells + 1, np.int64)
    for runs in stored:
        detected[row_of[runs.barcodes]] += np.diff(runs.bounds)
        features, barcodes, counts = runs.of_features(roles != GeneRole.OTHER)
        np.add.at(by_role, (roles[features], row_of[barcodes]), counts.astype(np.int64))
        np.subtract.at(detected, row_of[barcodes[roles[features] == NO_GENE]], 1)
    by_role[GeneRole.OTHER, row_of] = stored.totals
    by_role[GeneRole.OTHER] -= by_role[GeneRole.OTHER + 1 :].sum(axis=0)
    return by_role[:, :cells], detected[:cells]


def _variation(stored: StoredEntries, columns: Indexes, molecules: NDArray[np.int64]) -> NDArray[np.float64]:
    """For each feature, its variance among these cells over that of a gene that they all express alike.

    The sums are of whole numbers, and so are the same in any order of the cells.
    """
    size = len(stored.matrix.features)
    depth_of = np.zeros(len(stored.matrix.stored))
    depth_of[columns] = molecules
    cells, total, squares, by_depth = np.zeros((4, size))
    for runs in stored:
        features, counts, depths = _of_cells(runs, depth_of)
        cells += np.bincount(features, minlength=size)
        total += np.bincount(features, counts, size)
        squares += np.bincount(features, counts * counts, size)
        by_depth += np.bincount(features, counts * depths, size)
    share = total / max(molecules.sum(), 1)
    expected_squares = share**2 * (molecules**2).sum()
    spread = squares - 2 * share * by_depth + expected_squares
    scores: NDArray[np.float64] = spread / (total + ORDINARY_VARIATION * expected_squares).clip(1)
    return scores * (cells >= LEAST_CELLS_WITH_GENE)


def _of_cells(
    runs: Runs, depth_of: NDArray[np.float64]
) -> tuple[Indexes, NDArray[np.float64], NDArray[np.float64]]:
    """The feature, count and cell's depth of each entry of the cells that have a depth."""
    depths, lengths = depth_of[runs.barcodes], np.diff(runs.bounds)
    kept = np.repeat(depths > 0, lengths)
    counts = np.minimum(runs.counts[kept], MOST_MOLECULES).astype(float)
    return runs.features[kept].astype(np.intp), counts, np.repeat(depths, lengths * (depths > 0))


def _dense(stored: StoredEntries, features: Indexes, row_of: Indexes, cells: int) -> NDArray[np.uint8]:
    """Shape (cells, features)."""
    column_of = np.full(len(stored.matrix.features), -1)
    column_of[features] = np.arange(len(features))
    values, row_starts = np.zeros((cells + 1, len(features)), np.uint8), row_of * len(features)
    for runs in stored:
        feature, barcode, counts = runs.of_features(column_of >= 0)
        values.put(row_starts.take(barcode) + column_of.take(feature), np.minimum(counts, MOST_MOLECULES))
    return values[:cells]
