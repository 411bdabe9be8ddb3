"""The link between what a droplet's tags show and the donors that it holds, and the design that it reveals.

With T(s) the tags' probability that a droplet shows s (a label, none, or two labels), and L(h) the likelihood
of its reads if it holds h (see `reads.py`), the link is the table of rates R(h | s) in

    P(s, h | tags, reads), in proportion to T(s) R(h | s) L(h).

It is fitted by expectation-maximisation. In a pool without tags every droplet shows none, and the one row of
rates that is left holds the weights of an ordinary mixture of donors.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import Bools, Floats
from scdemultiplex.models.genetics.reads import ReadEvidence
from scdemultiplex.models.posterior import Posterior

# The columns of `Link.rates` that follow the donors'. So `[:STRANGER]` takes the donors.
STRANGER, AMBIENT, TWO_DONORS = -3, -2, -1

LINK_ROUNDS = 15
PRIOR_CELLS = 2.0  # added to each row of rates, so that nothing is impossible
TWO_LABEL_PRIOR = np.array([0.05, 0.05, 0.02, 0.7, 0.1, 0.06, 0.02])  # see `two_label_likelihoods`
MOST_DOUBLETS = 0.5  # for each singlet, in an overloaded well
TAGGED_DEBRIS = 0.25  # under any one label, for each droplet of debris that shows none
EPSILON = 1e-9

DONOR_CELLS = 10  # fewer cannot be told from wrong tags or from debris
OWN_CELLS = DONOR_CELLS / 2  # of one donor: a label with fewer has only strays
# A label reaches (marks) much the same share of each of its own donors' cells, and far less of any other's.
MEMBER_REACH = 0.25  # of the label's usual reach
STRAY_REACH = 0.1  # of a donor's cells: a tag that stained nothing gathers less by chance


@dataclass(frozen=True)
class Link:
    """R(h | s): what a droplet holds, given what its tags show."""

    # (labels + 1, donors + 3), for each label and then for none: a cell of each donor, a cell of an unknown
    # donor, ambient RNA alone, or cells of two donors. Each row sums to 1.
    rates: Floats
    two_labels: Floats  # (7,) the same for two labels, in the order of `two_label_likelihoods`
    shares: Floats  # (donors,) of all the singlets


def normalised(weights: Floats) -> Floats:
    """Along the last axis. Weights that are all zero become equal."""
    weights = weights + EPSILON
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _one_label_or_none(tags: Posterior) -> Floats:
    """Shape (labels + 1, cells): T(s) for each row of `Link.rates`."""
    return np.delete(tags.contents, DOUBLET, axis=0).astype(float)


class LinkPosterior:
    """The E-step: the ways in which each droplet's tags and reads can have come about, under one link."""

    def __init__(self, link: Link, tags: Posterior, reads: ReadEvidence) -> None:
        self.link, self.tags, self.reads = link, tags, reads
        # (labels + 1, donors) whose cell it is, if a droplet of that row holds one known donor's
        self.row_donors = normalised(link.rates[:, :STRANGER])
        # 2 x (donors, cells) the same for the two labels that each droplet most probably shows
        self.pair_donors = [self.row_donors.T[:, labels] for labels in tags.pair]
        self.one_source = np.vstack([reads.singlets, reads.no_donor])  # (donors + 2, cells) L(h)

        # Each of the rest is R(h | s) L(h). The second of two donors is drawn from the whole well.
        different_donors = 1 - self.row_donors @ link.shares + EPSILON
        two_donor_rates = link.rates[:, TWO_DONORS] / different_donors
        self.two_donors = two_donor_rates[:, None] * reads.pairs(self.row_donors, link.shares)
        self.rows = link.rates[:, :TWO_DONORS] @ self.one_source + self.two_donors  # summed over h
        self.two_labels = link.two_labels[:, None] * self.two_label_likelihoods

        shown = _one_label_or_none(tags)
        self.total = (shown * self.rows).sum(axis=0) + tags.contents[DOUBLET] * self.two_labels.sum(axis=0)
        # Times R(h | s) L(h), these give the posterior.
        self._row_weights, self._two_label_weights = shown / self.total, tags.contents[DOUBLET] / self.total

    @cached_property
    def two_label_likelihoods(self) -> Floats:
        """Shape (7, cells): L(h) for each thing that a droplet with two labels can hold.

        One cell: the first label's, the second's, or anyone's. Two cells: both labels', the first's and
        anyone's, any two, or strangers'.
        """
        reads, anyone, (first, second) = self.reads, self.link.shares[:, None], self.pair_donors
        # Two cells of one donor have L(d), where the product of the halves would give h(d) squared.
        same_donor = reads.singlets - reads.halves**2

        def two_cells(one: Floats, other: Floats) -> Floats:
            all_pairs = (one * reads.halves).sum(axis=0) * (other * reads.halves).sum(axis=0)
            return np.asarray(all_pairs + (one * other * same_donor).sum(axis=0)).clip(0)

        one_cell = [(donors * reads.singlets).sum(axis=0) for donors in (first, second, anyone)]
        pairs = two_cells(first, second), two_cells(first, anyone), two_cells(anyone, anyone)
        return np.array([*one_cell, *pairs, reads.no_donor[0]])

    @cached_property
    def droplets(self) -> Floats:
        """The expected number of droplets, in the shape of `Link.rates`."""
        one_source = self.link.rates[:, :TWO_DONORS] * (self._row_weights @ self.one_source.T)
        return np.column_stack([one_source, (self._row_weights * self.two_donors).sum(axis=1)])

    def responsibilities(self, rows: slice) -> Floats:
        """Shape (donors + 2, cells): that a droplet shows one of these rows, and has reads of one source."""
        return np.asarray(self.link.rates[rows, :TWO_DONORS].T @ self._row_weights[rows] * self.one_source)

    def cell_donors(self) -> Floats:
        """Shape (donors, cells): whose a droplet's cell is, if it holds only one."""
        (first, second), rates = self.pair_donors, self.link.two_labels
        with_two_labels = rates[0] * first + rates[1] * second + rates[2] * self.link.shares[:, None]
        sources = self.responsibilities(slice(None))
        sources[:-2] += with_two_labels * self.reads.singlets * self._two_label_weights
        return normalised(sources.T).T[:-2]

    @property
    def gain(self) -> float:
        """The log of how much better a droplet's own tags foretell its reads than the well's mean tags do."""
        mean_tags, one_cell = self.tags.contents.mean(axis=1), self.link.two_labels[:3].sum()
        any_cell, any_two = self.two_label_likelihoods[[2, 5]]
        two_labels = one_cell * any_cell + (1 - one_cell) * any_two
        without_own_tags = np.delete(mean_tags, DOUBLET) @ self.rows + mean_tags[DOUBLET] * two_labels
        return float(np.log(self.total / without_own_tags).sum())

    @property
    def agrees_with_tags(self) -> bool:
        """The gain is twice what chance gives, which is half a nat for each rate that was fitted."""
        return self.gain > len(self.link.shares) * int(np.count_nonzero(self.droplets.sum(axis=1) >= 1))

    def refitted(self) -> Link:
        """The M-step."""
        droplets = self.droplets.copy()
        singlets = droplets[:, :STRANGER]
        # Debris resembles a doublet. But a doublet shows no tag only if both of its cells are unstained, so
        # such doublets are bounded by the unstained singlets and by their share of all the singlets.
        unstained = singlets[NEGATIVE].sum()
        doublet_rate = max(self.tags.contents[DOUBLET].mean(), MOST_DOUBLETS * unstained / singlets.sum())
        droplets[NEGATIVE, TWO_DONORS] = min(droplets[NEGATIVE, TWO_DONORS], unstained * doublet_rate)
        # A small cell with much ambient RNA resembles debris too. But most debris shows no tag, so a label
        # can have only a share of what the untagged droplets have.
        most_debris = TAGGED_DEBRIS * droplets[NEGATIVE, AMBIENT]
        droplets[:NEGATIVE, AMBIENT] = droplets[:NEGATIVE, AMBIENT].clip(max=most_debris)
        shares = normalised(singlets.sum(axis=0))
        return Link(
            normalised(droplets + PRIOR_CELLS * _any_droplet(shares)),
            normalised(self.two_labels @ self._two_label_weights + PRIOR_CELLS * TWO_LABEL_PRIOR),
            shares,
        )


def _any_droplet(shares: Floats) -> Floats:
    """A row of rates that knows nothing of the tags."""
    return np.append(0.7 * shares, [0.1, 0.1, 0.1])


def fit_link(tags: Posterior, reads: ReadEvidence, start: Floats) -> LinkPosterior:
    """Fit R(h | s), from a guess at each cell's donor of shape (donors, cells)."""
    shares = normalised(start.sum(axis=1))
    guessed = np.pad(normalised(_one_label_or_none(tags) @ start.T), ((0, 0), (0, 3)))
    rates = guessed + 0.02 * _any_droplet(shares)
    rates[:, TWO_DONORS] += np.mean(tags.hidden)  # it stays so where the reads cannot see a second donor
    rates[NEGATIVE] = _any_droplet(shares)
    link = Link(normalised(rates), TWO_LABEL_PRIOR, shares)
    for _ in range(LINK_ROUNDS):
        link = LinkPosterior(link, tags, reads).refitted()
    return LinkPosterior(link, tags, reads)


@dataclass(frozen=True)
class Design:
    """Which donors each label marks."""

    stained: Floats  # (labels, donors) the expected singlets that show each label
    unstained: Floats  # (donors,) and those that show none
    members: Bools  # (labels, donors) a cell of this donor that shows the label is the label's own
    # (labels, donors) the label has more than stray cells of the donor, or the samples table says that it may
    candidates: Bools
    left_over: Bools  # (donors,) most of its cells show no label, and no label marks it

    @property
    def sizes(self) -> Floats:
        """Shape (donors,): the expected singlets."""
        return np.asarray(self.stained.sum(axis=0) + self.unstained)

    @property
    def wrong_tags(self) -> Floats:
        """Shape (labels, donors): the expected singlets that show another donor's label."""
        return self.stained * ~self.members


def learn_design(posterior: LinkPosterior, may_hold: Bools | bool = False) -> Design:
    """`may_hold`, of shape (labels, labels), says that the first may hold cells of the second's donor."""
    stained, unstained = posterior.droplets[:NEGATIVE, :STRANGER], posterior.droplets[NEGATIVE, :STRANGER]
    label_sizes, donor_sizes = stained.sum(axis=1, keepdims=True) + EPSILON, stained.sum(axis=0) + EPSILON
    is_main_donor = stained > label_sizes / 2

    reach = stained / (donor_sizes + unstained)
    usual_reach = (reach * stained).sum(axis=1, keepdims=True) / label_sizes
    members = (reach >= MEMBER_REACH * usual_reach) & (label_sizes >= 1)
    marks = members & (stained > DONOR_CELLS) & (is_main_donor | (reach > STRAY_REACH))
    left_over = (unstained > np.maximum(donor_sizes, DONOR_CELLS)) & ~marks.any(axis=0)
    stated = np.dot(may_hold, is_main_donor)
    members = (members | stated) & ~left_over
    return Design(stained, unstained, members, members & (stated | (stained >= OWN_CELLS)), left_over)
