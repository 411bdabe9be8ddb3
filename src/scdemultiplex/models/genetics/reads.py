"""The likelihood of each droplet's reads under each donor, each pair of donors, and ambient RNA.

A matrix of alleles has a row for each cell, and two columns for each site: first every site's reference
allele, then every site's alternative allele.

Where groups of cells are compared, each cell has one *vote* at a site, for the allele that it has more reads
of. Its reads are not independent, since a gene is transcribed in bursts from one chromosome.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from scdemultiplex.models.arrays import Bools, Floats, Ints

FOLDS = 10  # a cell is scored against genotypes learned without its fold, or it would confirm its own donor
MOST_READS = 3  # at a site in one cell; more are mostly copies of the same molecules or the same burst
SITES_IN_A_CELL = 250  # on average. So many leave no doubt of its donor, and more only cost time.
MOST_RATES = 2_000_000  # sites x labels, which bounds the memory
VOTING_SITES = 5000  # enough to compare groups of cells

# The share of alternative reads with 0, 1 and 2 copies of that allele, after errors and ambient RNA.
GENOTYPE_RATES = np.array([0.03, 0.5, 0.97], np.float32)
GENOTYPE_READS = 10.0  # the rate that the genotypes give weighs as much as this many of a donor's own reads
LEAST_RATE = 0.01  # no allele is impossible
CONTAMINATED_CELLS = 0.05  # the share of the cells that have much ambient RNA
CONTAMINATION = 0.3  # the share of such a cell's reads that are ambient
# The share of a doublet's reads that is one cell's. A more lopsided doublet cannot be told from the many
# single cells with some ambient RNA, which it would claim.
MIXES = (0.3, 0.7)
MOST_LOG_GAP = 30.0  # no hypothesis falls further below a cell's best one, as no reads are that sure

BLOCK_CELLS = 4000  # at a time, where all the sites are used


@dataclass(frozen=True)
class ReadEvidence:
    """The likelihoods of each droplet's reads, whichever program gave them. Each droplet's highest is 1."""

    singlets: Floats  # (donors, cells) L(d), of one cell of donor d
    halves: Floats  # (donors, cells) h(d), such that a doublet of donors d and e has L(d, e) = h(d) h(e)
    no_donor: Floats  # (2, cells) of a cell of an unknown donor, and of ambient RNA alone
    depths: Floats  # (cells,) the reads, or all 1 where that is unknown

    def pairs(self, first: Floats, second: Floats) -> Floats:
        """The sum of first[d] second[e] L(d, e) over donors d != e. Both have the donors as last axis."""
        all_pairs = (first @ self.halves) * (second @ self.halves)
        different: Floats = all_pairs - (first * second) @ self.halves**2
        return different.clip(0)


def read_evidence(
    singlets: Floats, partners: Floats, no_donor: Floats | float = -np.inf, depths: Floats | float = 1
) -> ReadEvidence:
    """From log-likelihoods. `partners` has those of each donor's doublet with the cell's best donor.

    Writing L(d, e) as h(d) h(e) keeps the work in proportion to the donors, and not to their pairs. The
    doublets with the best donor b stay exact, as log h(d) = log L(b, d) - log h(b). That leaves h(b) free.
    With p the best partner, it is set so that log h(b) - log h(p) is half of log L(b) - log L(p). The other
    doublets follow, and matter only in cells with few reads.
    """
    cells, best = np.arange(singlets.shape[1]), singlets.argmax(axis=0)
    partners = np.where(np.arange(len(singlets))[:, None] == best, -np.inf, partners)
    partner = partners.argmax(axis=0)
    no_donor = np.broadcast_to(no_donor, (2, len(cells)))
    highest = np.max([singlets[best, cells], partners[partner, cells], *no_donor], axis=0)
    singlets, partners = (np.maximum(logs - highest, -MOST_LOG_GAP) for logs in (singlets, partners))

    lead = singlets[best, cells] - singlets[partner, cells]
    best_half = (partners[partner, cells] + lead / 2) / 2
    halves = partners - best_half
    halves[best, cells] = best_half
    return ReadEvidence(
        np.exp(singlets), np.exp(halves), np.exp(no_donor - highest), depths * np.ones(len(cells))
    )


def cell_votes(ref: sparse.csr_array, alt: sparse.csr_array) -> sparse.csr_array:
    """A matrix of alleles with 1 for each vote, from each allele's reads as cells x sites. Ties have none."""
    lead: Any = ref - alt
    cells, sites = lead.shape
    alleles = np.where(lead.data < 0, lead.indices + sites, lead.indices)
    return sparse.csr_array((np.ones(lead.nnz, np.float32), alleles, lead.indptr), (cells, 2 * sites))


def summed_votes(ref: Any, alt: Any, groups: Ints, count: int) -> tuple[Any, Any]:
    """Each allele's votes, as sparse groups x sites. `groups` has each cell's group, or a negative number."""
    members: Any = sparse.csc_array(np.arange(count)[:, None] == groups)
    blocks = [slice(start, start + BLOCK_CELLS) for start in range(0, len(groups), BLOCK_CELLS)]
    sums: Any = sum(members[:, rows].tocsr() @ cell_votes(ref[rows], alt[rows]) for rows in blocks)
    return sums[:, : ref.shape[1]], sums[:, ref.shape[1] :]


def _best_sites(ref: sparse.csr_array, alt: sparse.csr_array, labels: int) -> Ints:
    """The sites that are worth their time, in the order of the cells that show their rarer allele."""
    cells_with = np.array([np.bincount(reads.indices, minlength=reads.shape[1]) for reads in (ref, alt)])
    rarer = cells_with.min(axis=0)
    sites: Ints = np.flatnonzero(rarer >= 2)
    sites = sites[np.argsort(-rarer[sites], kind="stable")[: MOST_RATES // labels]]
    affordable: Bools = cells_with[:, sites].sum(axis=0).cumsum() <= SITES_IN_A_CELL * ref.shape[0]
    return sites[affordable]


class Reads:
    """One well's allele counts at its best sites. The cells are dealt into folds in the order of `rows`."""

    def __init__(self, ref: Any, alt: Any, rows: Ints, labels: int) -> None:
        best = _best_sites(ref, alt, labels)
        self.cells, self.sites = len(rows), len(best)
        # The sites stay in the genome's order, which the errors of the distances rely on.
        ref, alt = (reads[:, np.sort(best)][rows].astype(np.float32) for reads in (ref, alt))
        voting = np.flatnonzero(np.argsort(best) < VOTING_SITES)
        self.cell_votes = cell_votes(ref[:, voting], alt[:, voting])
        scale = ref + alt
        scale.data = np.minimum(MOST_READS / scale.data, 1)
        counts = sparse.hstack([ref * scale, alt * scale], format="csr")
        self.depths: Floats = counts.sum(axis=1) + 1  # (cells,) N, which is thus never 0
        self.folds: list[sparse.csr_array] = [counts[fold::FOLDS] for fold in range(FOLDS)]

    def votes(self, groups: Floats | Bools) -> Floats:
        """Shape (groups, 2, voting sites): the cells that show each allele. `groups` is (groups, cells)."""
        votes: Floats = groups.astype(np.float32) @ self.cell_votes
        return np.ascontiguousarray(votes).reshape(len(groups), 2, -1)

    def evidence(
        self, responsibilities: Floats, ambient_shares: Floats, one_label: Floats | float = 0.0
    ) -> ReadEvidence:
        """Learn each donor's allele rates, and score each cell against those learned without its fold.

        `responsibilities`, of shape (donors, cells), weighs each cell's reads in each donor's rates.
        With n(a) a cell's reads of allele a, and r any rates, let B(r) be the product of r(a) ** n(a).
        With r_d a donor's rates, r_A their mix by `ambient_shares`, and f the pool's frequencies:

            L(d)       = 0.95 B(r_d) + 0.05 B(0.7 r_d + 0.3 r_A)
            L(d, e)    = (t + (1 - t) N / mean(N)) * the mean over MIXES m of B(m r_d + (1 - m) r_e)
            L(unknown) = B(f)
            L(ambient) = (t + (1 - t) N^-2 / mean(N^-2)) * B(r_A)

        N is the droplet's reads. A doublet tends to have more than one cell does, and debris far fewer.
        But so may a whole sample, so N does not count as far as the droplet shows `one_label`, which is t.
        """
        donors = len(responsibilities)
        # The last row of weights, and so of counts, is the whole pool's.
        weights = np.vstack([responsibilities, np.ones(self.cells)]).astype(np.float32)
        fold_counts = [weights[:, fold::FOLDS] @ matrix for fold, matrix in enumerate(self.folds)]
        # The rows of `logs` are each donor's singlet, each one's doublet, the unknown donor and ambient RNA.
        total, logs = sum(fold_counts), np.empty((2 * donors + 2, self.cells))
        for fold, matrix in enumerate(self.folds):
            counts = np.ascontiguousarray(total - fold_counts[fold]).clip(0).reshape(-1, 2, self.sites)
            frequencies = allele_frequencies(counts[-1])
            rates = np.ascontiguousarray(allele_rates(counts[:-1], frequencies).reshape(donors, -1).T)
            ambient_rates = rates @ ambient_shares.astype(np.float32)[:, None]
            contaminated_rates = (1 - CONTAMINATION) * rates + CONTAMINATION * ambient_rates
            singlets = np.logaddexp(
                matrix @ np.log(rates) + np.log1p(-CONTAMINATED_CELLS),
                matrix @ np.log(contaminated_rates) + np.log(CONTAMINATED_CELLS),
            )
            partners = doublet_log_likelihoods(matrix, rates, singlets.argmax(axis=1))
            no_donor = matrix @ np.log(np.hstack([frequencies.reshape(-1, 1), ambient_rates]))
            logs[:, fold::FOLDS] = np.hstack([singlets, partners, no_donor]).T
        for rows, factors in ((slice(donors, -2), self.depths), (-1, self.depths**-2)):
            logs[rows] += np.log(one_label + (1 - one_label) * factors / factors.mean())
        return read_evidence(logs[:donors], logs[donors:-2], logs[-2:], self.depths)


def allele_frequencies(counts: Floats) -> Floats:
    """f, of shape (2, sites): each allele's share of the pool's `counts`, which have that shape too."""
    frequencies: Floats = (counts + 0.5) / (counts.sum(axis=0) + 1)
    return frequencies.clip(LEAST_RATE, 1 - LEAST_RATE)


def genotype_prior(frequencies: Floats) -> Floats:
    """Shape (3, sites): Hardy and Weinberg's probabilities of 0, 1 and 2 copies of the alternative allele."""
    ref, alt = frequencies
    return np.array([ref**2, 2 * ref * alt, alt**2])


def genotype_posterior(counts: Floats, frequencies: Floats, most_log_gap: float = MOST_LOG_GAP) -> Floats:
    """Shape (groups, 3, sites), from `counts` of shape (groups, 2, sites), if each group is one person."""
    log_likelihoods = np.log([1 - GENOTYPE_RATES, GENOTYPE_RATES]).T @ counts
    log_ratios = log_likelihoods - log_likelihoods.max(axis=1, keepdims=True)
    joint: Floats = np.exp(log_ratios.clip(-most_log_gap)) * genotype_prior(frequencies)
    return np.asarray(joint / joint.sum(axis=1, keepdims=True))


def allele_rates(counts: Floats, frequencies: Floats) -> Floats:
    """r_d, in the shape of `counts`, (donors, 2, sites): the probability of each allele in a donor's read.

        r_d(alt) = (n(alt) + 10 E[rate of the genotype | n]) / (n(ref) + n(alt) + 10)

    A few reads say which genotype the donor has. Many give the rate itself, which ambient RNA and uneven
    expression move away from the genotype's.
    """
    expected = GENOTYPE_RATES @ genotype_posterior(counts, frequencies)
    rates = (counts[:, 1] + GENOTYPE_READS * expected) / (counts.sum(axis=1) + GENOTYPE_READS)
    return np.stack([1 - rates, rates], axis=1).clip(LEAST_RATE, 1 - LEAST_RATE)


def doublet_log_likelihoods(matrix: sparse.csr_array, rates: Floats, best: Ints) -> Floats:
    """Shape (cells, donors): log L(b, d), for each cell's `best` donor b. `rates` is (alleles, donors).

    The mixed rates differ from cell to cell, so they are worked out for each stored entry of `matrix`.
    """
    sum_by_cell = sparse.csr_array(
        (matrix.data, np.arange(matrix.nnz), matrix.indptr), (len(best), matrix.nnz)
    )
    alleles = matrix.indices.astype(np.intp)
    of_best = rates[alleles, best.repeat(np.diff(matrix.indptr))]
    logs = [
        [sum_by_cell @ np.log(mix * of_best + (1 - mix) * of_partner) for mix in MIXES]
        for of_partner in (each.take(alleles) for each in rates.T)
    ]
    log_mean: Floats = np.logaddexp.reduce(logs, axis=1).T - np.log(len(MIXES))
    return log_mean
