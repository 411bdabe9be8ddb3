"""Each cell's likelihood under each donor, from allele counts and the cells that teach the genotypes."""

from typing import Any

import numpy as np
from scipy import sparse

from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.genetics.donor_evidence import DonorEvidence, donor_evidence

FOLDS = 10  # a cell is scored against genotypes learned without its fold, or it would vote for itself
MOST_READS = 3  # at a site in one cell; more are mostly copies of the same molecules or the same burst
# Only the sites at which most cells show the rarer allele are used. Hundreds in a cell leave no doubt.
SITES_IN_A_CELL = 250  # on average
MOST_RATES = 2_000_000  # sites x labels
VOTING_SITES = 5000  # for comparing groups of cells
GENOTYPE_RATES = (0.03, 0.5, 0.97)
GENOTYPE_READS = 10.0  # the weight of the likeliest genotypes' rate, beside a donor's own reads
LEAST_RATE = 0.01
CONTAMINATED_CELLS = 0.05  # the share of the cells that have much ambient RNA,
CONTAMINATION = 0.3  # which is this share of their reads
MIXES = (0.45, 0.8)  # of a doublet's reads that come from its likelier donor
BLOCK_VALUES = 1 << 17  # entries x donors at a time, which stay in the processor's cache
BLOCK_CELLS = 4000


def cell_votes(ref: sparse.csr_array, alt: sparse.csr_array) -> sparse.csr_array:
    """Cells x alleles: 1 for the allele that a cell has more reads of, as its reads are not independent."""
    lead: Any = ref - alt
    alleles = lead.indices + (lead.data < 0) * lead.indices.dtype.type(ref.shape[1])
    return sparse.csr_array(
        (np.ones(lead.nnz, np.float32), alleles, lead.indptr), (len(lead.indptr) - 1, 2 * ref.shape[1])
    )


def summed_votes(ref: Any, alt: Any, groups: Ints, count: int) -> tuple[Any, Any]:
    """Each allele's votes, as sparse groups x sites. `groups` has each cell's group, or a negative number."""
    cells = np.flatnonzero(groups >= 0)
    members: Any = sparse.csc_array(
        (np.ones(len(cells), np.float32), (groups[cells], cells)), (count, len(groups))
    )
    sums: Any = sparse.csr_array((count, 2 * ref.shape[1]), dtype=np.float32)
    for start in range(0, len(groups), BLOCK_CELLS):
        rows = slice(start, start + BLOCK_CELLS)
        sums += members[:, rows].tocsr() @ cell_votes(ref[rows], alt[rows])
    return sums[:, : ref.shape[1]], sums[:, ref.shape[1] :]


def _best_sites(ref: sparse.csr_array, alt: sparse.csr_array, labels: int) -> Ints:
    """The sites that are worth their time, best first. Two cells at least show each allele."""
    seen = np.array([np.bincount(reads.indices, minlength=reads.shape[1]) for reads in (ref, alt)])
    rarer = seen.min(axis=0)
    sites: Ints = np.flatnonzero(rarer >= 2)
    sites = sites[np.argsort(-rarer[sites], kind="stable")[: MOST_RATES // labels]]
    affordable: Bools = seen[:, sites].sum(axis=0).cumsum() <= SITES_IN_A_CELL * ref.shape[0]
    return sites[affordable]


class Reads:
    """The allele counts as cells x alleles: each site's reference allele, then each site's other.

    The cells are dealt into folds in the order of `rows`.
    """

    def __init__(self, ref: Any, alt: Any, rows: Ints, labels: int) -> None:
        best = _best_sites(ref, alt, labels)
        self.cells, self.sites = len(rows), len(best)
        ref, alt = (reads[:, np.sort(best)][rows].astype(np.float32) for reads in (ref, alt))
        voting = np.flatnonzero(np.argsort(best) < VOTING_SITES)
        self.voters = cell_votes(ref[:, voting], alt[:, voting])
        scale = ref + alt
        scale.data = np.minimum(MOST_READS / scale.data, 1)
        counts = sparse.hstack([ref * scale, alt * scale], format="csr")
        self.folds: list[sparse.csr_array] = [counts[fold::FOLDS] for fold in range(FOLDS)]

    def votes(self, groups: Floats | Bools) -> Floats:
        """Shape (groups, 2, voting sites): the cells that show each allele. `groups` is (groups, cells)."""
        votes: Floats = groups.astype(np.float32) @ self.voters
        return np.ascontiguousarray(votes).reshape(len(groups), 2, -1)

    def evidence(self, donors: Floats, ambient: Floats) -> DonorEvidence:
        """`donors`, of shape (donors, cells), is how much each cell teaches of each one.

        `ambient` has each one's share of the ambient RNA.
        """
        teachers = np.column_stack([donors.T, np.ones(self.cells)]).astype(np.float32)  # and the whole pool
        taught = [matrix.T @ teachers[fold::FOLDS] for fold, matrix in enumerate(self.folds)]
        total, logs = sum(taught), np.empty((2 * len(donors) + 2, self.cells))
        for fold, matrix in enumerate(self.folds):
            counts = (total - taught[fold]).clip(0).reshape(2, self.sites, -1)
            pooled = (counts[..., -1] + 0.5) / (counts[..., -1].sum(axis=0) + 1)
            rates = allele_rates(counts[..., :-1], pooled[1])
            ambient_rates = rates @ ambient.astype(np.float32)[:, None]
            clean = matrix @ np.log(rates) + np.log1p(-CONTAMINATED_CELLS)
            contaminated = matrix @ np.log(
                (1 - CONTAMINATION) * rates + CONTAMINATION * ambient_rates
            ) + np.log(CONTAMINATED_CELLS)
            singlets = np.logaddexp(clean, contaminated)
            partners = doublet_logs(matrix, rates, singlets.argmax(axis=1))
            nobody = np.hstack([pooled.reshape(-1, 1).clip(LEAST_RATE, 1 - LEAST_RATE), ambient_rates])
            logs[:, fold::FOLDS] = np.hstack([singlets, partners, matrix @ np.log(nobody)]).T
        return donor_evidence(*np.split(logs, [len(donors), -2]))


def allele_rates(counts: Floats, frequencies: Floats) -> Floats:
    """Shape (2 * sites, donors): the chance of each allele in a donor's next read.

    `counts` is (2, sites, donors). A few reads say which genotype the donor has, and many give the rate
    itself, which ambient RNA and uneven expression move.
    """
    (ref, alt), p = counts, frequencies[:, None]
    priors = (1 - p) ** 2, 2 * p * (1 - p), p**2
    logs = [
        np.log(prior) + alt * np.float32(np.log(rate)) + ref * np.float32(np.log1p(-rate))
        for prior, rate in zip(priors, GENOTYPE_RATES, strict=True)
    ]
    top = np.maximum.reduce(logs)
    chances = [np.exp(np.maximum(log - top, -30)) for log in logs]
    expected = sum(chance * rate for chance, rate in zip(chances, GENOTYPE_RATES, strict=True)) / sum(chances)
    rates = ((alt + GENOTYPE_READS * expected) / (ref + alt + GENOTYPE_READS)).clip(
        LEAST_RATE, 1 - LEAST_RATE
    )
    return np.vstack([1 - rates, rates])


def doublet_logs(matrix: sparse.csr_array, rates: Floats, best: Ints) -> Floats:
    """Shape (cells, donors): the log-likelihood of each donor's doublet with the cell's best donor."""
    logs = np.zeros((len(MIXES), len(best), rates.shape[1]), np.float32)
    step = max(BLOCK_VALUES * len(best) // max(matrix.nnz * rates.shape[1], 1), 1)
    for start in range(0, len(best), step):
        edges = matrix.indptr[start : start + step + 1]
        entries, count = slice(edges[0], edges[-1]), edges[-1] - edges[0]
        alleles = matrix.indices[entries]
        theirs = rates.take(alleles, axis=0)
        # Repeated for each donor, as broadcasting over so short a last axis is slow.
        ours = rates[alleles, np.repeat(best[start : start + step], np.diff(edges))].repeat(rates.shape[1])
        towards_ours = ours.reshape(theirs.shape) - theirs
        by_cell = sparse.csr_array(
            (matrix.data[entries], np.arange(count, dtype=edges.dtype), edges - edges[0]),
            (len(edges) - 1, count),
        )
        for row, mix in enumerate(MIXES):
            logs[row, start : start + step] = by_cell @ np.log(theirs + mix * towards_ours)
    mixed: Floats = np.logaddexp.reduce(logs) - np.log(len(MIXES))
    return mixed
