"""Reduce a matrix of genes to a few totals and the most variable genes of each cell.

That takes three passes over the spool: for the totals, to score the genes, and to gather the chosen ones.
Each table here has a row for each cell of the pool, and a spare last row that takes all other droplets.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.rna import GeneCounts
from scdemultiplex.inputs.counts import Spool, row_of_barcodes
from scdemultiplex.inputs.matrix import Indexes, Mask, Strings
from scdemultiplex.inputs.rna.gene_names import GeneRole, gene_roles, host_genes

SAMPLED_CELLS = 3000  # a type with a hundredth of the cells still has 30 among them
VARIABLE_GENES = 1000
MOST_MOLECULES = 255  # of a variable gene in a cell, so that each count takes a byte
LEAST_CELLS_WITH_GENE = 5  # of the sampled cells: a rarer gene marks no group
OVERDISPERSION = 0.2  # the squared coefficient of variation of an ordinary gene among cells of one type
HOST = len(GeneRole)  # added to the role of a mouse's gene, in a reference of two species
NO_GENE = 2 * HOST  # one more role, for a tag, a protein or a peak


def count_genes(spool: Spool, is_gene: Mask, indexes: Indexes, barcodes: Strings) -> GeneCounts:
    """The counts of the cells with these `barcodes`, which have these `indexes` in the matrix, or -1."""
    features, cells = spool.matrix.features, len(indexes)
    own_roles = gene_roles(features)
    # The roles are OTHER, MITOCHONDRIAL, Y and XIST, then the same four of a mouse, and last NO_GENE.
    roles = np.where(is_gene, own_roles + HOST * host_genes(features, own_roles), NO_GENE)
    row_of = row_of_barcodes(spool.matrix, indexes, cells)

    by_role, detected = _totals(spool, roles, row_of, cells)
    molecules = by_role[:NO_GENE].sum(axis=0)
    # A cell is judged by the genes of the species that has most of its molecules.
    is_host = 2 * by_role[HOST:NO_GENE].sum(axis=0) > molecules
    _, mitochondrial, y, xist = np.where(is_host, by_role[HOST:NO_GENE], by_role[:HOST])
    if GeneRole.MITOCHONDRIAL not in own_roles:
        mitochondrial = None

    # Sampled by a hash of the barcode, so that the order of the cells changes nothing.
    filled = np.flatnonzero(molecules)
    sampled = filled[np.argsort(pd.util.hash_array(barcodes[filled], categorize=False))[:SAMPLED_CELLS]]
    scores = _excess_variance(spool, indexes[sampled], molecules[sampled])
    # Sex genes would split each type by sample, and mitochondrial ones pass damaged cells off as a type.
    is_eligible = (scores > 0) & is_gene & (own_roles == GeneRole.OTHER)
    eligible = features.assign(score=-scores).reset_index(drop=True)[is_eligible]
    chosen = eligible.nsmallest(VARIABLE_GENES, "score", keep="all")  # ties are then broken by id
    chosen = chosen.sort_values(["score", "id", "name"]).head(VARIABLE_GENES)
    return GeneCounts(
        indexes >= 0,
        molecules,
        detected,
        mitochondrial,
        y,
        xist,
        is_host,
        _dense(spool, chosen.index.to_numpy(), row_of, cells),
        tuple(chosen["name"]),
        sampled,
    )


def _totals(
    spool: Spool, roles: Indexes, row_of: Indexes, cells: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each cell's molecules in each role, shape (roles + 1, cells), and its number of detected genes.

    Nearly all entries are of ordinary genes. So only the others are picked out, and taken from the whole.
    """
    special = np.flatnonzero(roles != GeneRole.OTHER)
    one_hot = np.eye(NO_GENE + 1, dtype=np.int64)[roles[special]]  # (special features, roles + 1)
    by_role, detected = np.zeros((cells + 1, NO_GENE + 1), np.int64), np.zeros(cells + 1, np.int64)
    for barcodes, rows in spool.pieces():
        of_special = rows[:, special]
        by_role[row_of[barcodes]] += of_special @ one_hot
        of_no_gene = of_special[:, roles[special] == NO_GENE]
        detected[row_of[barcodes]] += rows.getnnz(axis=1) - of_no_gene.getnnz(axis=1)
    special_totals = by_role.sum(axis=1)
    by_role[row_of, GeneRole.OTHER] = spool.totals - special_totals[row_of]
    return by_role[:cells].T, detected[:cells]


def _excess_variance(spool: Spool, indexes: Indexes, molecules: NDArray[np.int64]) -> NDArray[np.float64]:
    """For each feature, its variance among some cells over that of a gene that they all express alike.

    With count x and n molecules in a cell, such a gene has the mean m = n * sum(x) / sum(n), and the negative
    binomial variance m + OVERDISPERSION * m^2. The score is sum((x - m)^2) over the sum of that variance.
    The sums that are gathered are of whole numbers, and so are the same in any order of the cells.
    """
    molecules_of = np.zeros(len(spool.totals))
    molecules_of[indexes] = molecules
    sums = np.zeros((4, len(spool.matrix.features)))
    for barcodes, rows in spool.pieces():
        is_sampled = molecules_of[barcodes] > 0
        n = molecules_of[barcodes[is_sampled]]
        x = rows[is_sampled]
        x.data = x.data.clip(max=MOST_MOLECULES).astype(float)
        sums += [x.getnnz(axis=0), np.ones_like(n) @ x, np.ones_like(n) @ x.power(2), n @ x]
    cells_with_gene, sum_x, sum_xx, sum_xn = sums
    share = sum_x / max(molecules.sum(), 1)
    sum_mm = share**2 * (molecules**2).sum()
    squared_residuals = sum_xx - 2 * share * sum_xn + sum_mm
    scores = squared_residuals / (sum_x + OVERDISPERSION * sum_mm).clip(1)
    return np.where(cells_with_gene >= LEAST_CELLS_WITH_GENE, scores, 0)


def _dense(spool: Spool, features: Indexes, row_of: Indexes, cells: int) -> NDArray[np.uint8]:
    """The counts of some features, shape (cells, features)."""
    counts = np.zeros((cells + 1, len(features)), np.uint8)
    for barcodes, rows in spool.pieces():
        entries = rows[:, features].tocoo()
        counts[row_of[barcodes][entries.row], entries.col] = entries.data.clip(max=MOST_MOLECULES)
    return counts[:cells]
