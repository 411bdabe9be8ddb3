"""How what a droplet's tags show is linked to the donors that it holds, and the fit of that link."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import Floats
from scdemultiplex.models.genetics.donor_evidence import DonorEvidence
from scdemultiplex.models.posterior import Posterior

LINK_ROUNDS = 15
ADDED_CELLS = 2.0  # added to each row of rates, so that nothing is impossible
MOSTLY_BOTH_CELLS = np.array([0.05, 0.05, 0.02, 0.7, 0.1, 0.06, 0.02])  # the first guess at `Link.two_labels`
EPSILON = 1e-9

# The columns of `Link.rates` after the donors'.
STRANGER, AMBIENT, TWO_DONORS = -3, -2, -1


@dataclass(frozen=True)
class Link:
    """What a droplet holds, given what its tags show."""

    # (labels + 1, donors + 3), for each label and then for none: a cell of each donor, a cell of no known
    # donor, ambient RNA alone, or cells of two donors. Each row sums to 1.
    rates: Floats
    two_labels: Floats  # (7,) for a droplet that shows two, the rates of `DonorPosterior.two_label_ways`
    prevailing: Floats  # (labels + 1,) a factor on the rate at which the reads are then of this label alone
    shares: Floats  # (donors,) of all singlets


def normalised(weights: Floats) -> Floats:
    weights = weights + EPSILON
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _row_chances(tags: Posterior) -> Floats:
    """Shape (labels + 1, cells): the probability of each row of `Link.rates`."""
    return np.delete(tags.contents, DOUBLET, axis=0).astype(float)


class DonorPosterior:
    """The ways in which each droplet's tags and reads can have come about."""

    def __init__(self, link: Link, tags: Posterior, reads: DonorEvidence) -> None:
        self.link, self.tags, self.reads = link, tags, reads
        self.row_donors = donors = normalised(link.rates[:, :STRANGER])
        # Likelihoods of the reads, each times its rate. These two have shape (labels + 1, cells).
        two_donors = link.rates[:, TWO_DONORS] / (1 - donors @ link.shares + EPSILON)
        self.two_donors = two_donors[:, None] * reads.pairs(donors, link.shares)
        self.one_source = np.vstack([reads.singlets, reads.nobody])
        self.rows = link.rates[:, :TWO_DONORS] @ self.one_source + self.two_donors
        rates = np.repeat(link.two_labels[:, None], len(reads.nobody[0]), axis=1)
        rates[:2] *= link.prevailing[tags.pair]
        self.two_label_rates = rates / rates.sum(axis=0)
        self.two_labels = self.two_label_rates * self.two_label_ways()

        shown = _row_chances(tags)
        self.total = (shown * self.rows).sum(axis=0) + tags.contents[DOUBLET] * self.two_labels.sum(axis=0)
        self._weights = shown / self.total  # times a likelihood, it is a probability

    def two_label_ways(self) -> Floats:
        """Shape (7, cells): the reads' likelihood under each content of a droplet that shows two labels.

        One cell: the first label's, the second's, or any. Two cells: both labels', the first's and any, any
        two, or strangers'.
        """
        reads, anyone = self.reads, self.link.shares[:, None]
        first, second = (self.row_donors.T[:, labels] for labels in self.tags.pair)
        one_donor = reads.singlets - reads.halves**2

        def two_cells(one: Floats, other: Floats) -> Floats:
            halves = (one * reads.halves).sum(axis=0) * (other * reads.halves).sum(axis=0)
            return np.asarray(halves + (one * other * one_donor).sum(axis=0)).clip(0)

        ways = [(donors * reads.singlets).sum(axis=0) for donors in (first, second, anyone)]
        ways += [two_cells(first, second), two_cells(first, anyone), two_cells(anyone, anyone)]
        return np.array([*ways, reads.nobody[0]])

    @cached_property
    def cells(self) -> Floats:
        """The expected droplets, in the shape of `Link.rates`."""
        single = self.link.rates[:, :TWO_DONORS] * (self._weights @ self.one_source.T)
        return np.column_stack([single, (self._weights * self.two_donors).sum(axis=1)])

    def sources(self, rows: slice) -> Floats:
        """Shape (donors + 2, cells): the probability of one of these rows, with each source of reads."""
        return np.asarray(self.link.rates[rows, :TWO_DONORS].T @ self._weights[rows] * self.one_source)

    def cell_donors(self) -> Floats:
        """Shape (donors, cells): whose a droplet's cell is, if it holds one."""
        first, second = (self.row_donors.T[:, labels] for labels in self.tags.pair)
        rates, sources = self.link.two_labels, self.sources(slice(None))
        lone = rates[0] * first + rates[1] * second + rates[2] * self.link.shares[:, None]
        sources[:-2] += lone * self.reads.singlets * self.tags.contents[DOUBLET] / self.total
        return normalised(sources.T).T[:-2]

    @property
    def informative(self) -> bool:
        """There are several donors, and the tags foretell them twice as well as chance would."""
        donors, rows = len(self.link.shares), int(np.count_nonzero(self.cells.sum(axis=1) >= 1))
        return donors > 1 and self.gain > donors * rows

    @property
    def gain(self) -> float:
        """How much better the tags foretell the reads than the well's shares do, as a logarithm."""
        shares, one_cell = self.tags.contents.mean(axis=1), self.link.two_labels[:3].sum()
        any_cell, any_two = self.two_label_ways()[[2, 5]]
        two_labels = one_cell * any_cell + (1 - one_cell) * any_two
        return float(
            np.log(self.total / (np.delete(shares, DOUBLET) @ self.rows + shares[DOUBLET] * two_labels)).sum()
        )

    def refitted(self) -> Link:
        """The M-step."""
        cells = self.cells.copy()
        # Debris is much like a doublet too, but unstained doublets come only with unstained cells.
        cells[NEGATIVE, TWO_DONORS] = min(
            cells[NEGATIVE, TWO_DONORS], cells[NEGATIVE, :STRANGER].sum() * self.tags.contents[DOUBLET].mean()
        )
        shares = normalised(cells[:, :STRANGER].sum(axis=0))
        ways = self.two_labels * self.tags.contents[DOUBLET] / self.total
        return Link(
            normalised(cells + ADDED_CELLS * _any_droplet(shares)),
            normalised(ways.sum(axis=1) + ADDED_CELLS * MOSTLY_BOTH_CELLS),
            self._prevailing(ways),
            shares,
        )

    def _prevailing(self, ways: Floats) -> Floats:
        """The droplets with two labels whose reads are of this one alone, over those at the usual rate."""
        pair, factors = self.tags.pair, self.link.prevailing
        usual = self.two_label_rates[:2] / factors[pair] * ways.sum(axis=0)
        seen, expected = (
            np.bincount(pair.ravel() % len(factors), each.ravel(), len(factors)) for each in (ways[:2], usual)
        )
        return (seen + ADDED_CELLS) / (expected + ADDED_CELLS)


def _any_droplet(shares: Floats) -> Floats:
    """A row of rates that knows nothing of the tags."""
    return np.append(0.7 * shares, [0.1, 0.1, 0.1])


def fit_link(tags: Posterior, reads: DonorEvidence, start: Floats) -> DonorPosterior:
    """Expectation-maximisation, from a guess at each cell's donor of shape (donors, cells)."""
    shares = normalised(start.sum(axis=1))
    guessed = np.pad(normalised(_row_chances(tags) @ start.T), ((0, 0), (0, 3)))
    rates = guessed + 0.02 * _any_droplet(shares)
    rates[:, TWO_DONORS] += tags.hidden  # and there it stays, if the reads cannot see a second donor
    rates[NEGATIVE] = _any_droplet(shares)
    found = DonorPosterior(
        Link(normalised(rates), MOSTLY_BOTH_CELLS, np.ones(len(rates)), shares), tags, reads
    )
    for _ in range(LINK_ROUNDS):
        found = DonorPosterior(found.refitted(), tags, reads)
    return found
