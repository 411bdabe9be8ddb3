"""From the fitted link and the design to the reads' likelihoods, in terms of labels.

The link says how often tags and reads disagree, but not which of them is wrong. That is settled here.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import Bools, Floats, Ints, quantile, top_two
from scdemultiplex.models.genetics.design import Design
from scdemultiplex.models.genetics.link import (
    AMBIENT,
    EPSILON,
    STRANGER,
    TWO_DONORS,
    DonorPosterior,
    normalised,
)
from scdemultiplex.models.posterior import ReadLikelihoods

MOST_WRONG_TAGS = 0.08  # of a typical label's cells; where the reads disagree more often, they are wrong
MOST_PREVAILING = 1.5  # a label whose reads prevail more often has richer cells, which hide their partners
MOST_HIDDEN_DOUBLETS = 0.03  # of a label's droplets, beside those that the doublet rate explains
# A donor's unstained cells are at most this multiple of the usual, plus this share of its stained ones.
UNSTAINED_EXCESS = 2.0
UNSTAINED_MARGIN = 0.02
UNSTAINED_BY_CHANCE = 2  # cells more, which matter only for a donor of a few dozen


@dataclass(frozen=True)
class Trust:
    """The share of each kind of disagreement in which the reads are right, and the tags wrong."""

    other_donor: float = 1.0  # they give another donor than the label's
    one_cell: float = 1.0  # they give one cell to a droplet that shows two labels
    errors: float = 0.0  # beside that, the share of the singlets that they give to any donor


def _credible(rate: Floats | float, most: Floats | float) -> Floats:
    """All of a rate up to the most that is credible, and ever less of one that is past belief."""
    return np.asarray(np.minimum(most / (np.asarray(rate) + EPSILON), 1) ** 2)


def usual_wrong_tags(design: Design) -> float:
    """The share of the cells with a wrong tag, in the median cell's label."""
    sizes = design.stained.sum(axis=1)
    rates = design.wrong_tags[:, ~design.left_over].sum(axis=1) / (sizes + EPSILON)
    return quantile(np.sort(rates), sizes[np.argsort(rates)], 0.5)


def credible_wrong_tags(design: Design) -> float:
    return float(_credible(usual_wrong_tags(design), MOST_WRONG_TAGS))


def placed_shares(design: Design, suspects: Bools) -> Floats:
    """Shape (donors,): of the droplets with a donor's reads but not its tag, the share that are its cells.

    For a suspect donor, the others may be debris, or the cells of a sample whose tag failed. The reads cannot
    tell which, so only its usual number of unstained cells is believed.
    """
    rates = design.unstained / (design.stained.sum(axis=0) + EPSILON)
    marked = design.members.any(axis=0)
    usual = np.quantile(rates[marked], 0.5, method="lower") if marked.any() else 0.0
    most = (UNSTAINED_EXCESS * usual + UNSTAINED_MARGIN) * design.stained.sum(axis=0) + UNSTAINED_BY_CHANCE
    return np.where(suspects & marked, _credible(design.unstained, most), 1)


def own_cells(design: Design, recovered: Mapping[int, int]) -> Floats:
    """Shape (labels, donors): each label's expected singlets. `recovered` has left-over donors' labels."""
    cells = design.stained * design.members
    for donor, label in recovered.items():
        cells[label, donor] = design.stained[:, donor].sum() + design.unstained[donor]
    return cells


def _credible_second_donors(found: DonorPosterior, design: Design) -> Floats:
    """Shape (labels + 1,). A doublet shows one label if its second cell is unstained, or of that sample.

    The tags cannot be sure that untagged droplets are cells. Those of a left-over donor are.
    """
    shares = found.tags.contents.mean(axis=1)
    labels = normalised(shares[:DOUBLET])
    doublets = shares[DOUBLET] / (1 - labels @ labels + EPSILON)
    lost = design.unstained[design.left_over].sum() / (design.stained.sum() + EPSILON)
    beside_lost = 2 * lost * doublets / (1 - shares[NEGATIVE] + EPSILON)
    most = np.maximum(found.tags.hidden, beside_lost) + doublets * labels + MOST_HIDDEN_DOUBLETS
    return _credible(found.link.rates[:, TWO_DONORS], np.pad(most, (0, 1), constant_values=1))


def _doublet_labels(found: DonorPosterior, members: Bools, owners: Floats) -> Ints:
    """Shape (2, cells): the labels of the two likeliest donors; NEGATIVE for one that has several."""
    donors, tagged = top_two(found.reads.halves), found.tags.pair[0]
    own = members[tagged, donors]
    labels = np.where(
        own, tagged, np.where(owners.max(axis=0) > 0.9, owners.argmax(axis=0), NEGATIVE)[donors]
    )
    return np.where(own[1] > own[0], labels[::-1], labels)


def read_likelihoods(
    cells: Ints, found: DonorPosterior, design: Design, own: Floats, placed: Floats, trust: Trust
) -> ReadLikelihoods:
    """`own` and `placed` are from `own_cells` and `placed_shares`."""
    link, donors, labels = found.link, found.reads.singlets, len(own)
    members = np.pad(design.members, ((0, 1), (0, 0)))  # with a last row for no label
    owners = own * (own.sum(axis=0) >= 1) / (own.sum(axis=0) + EPSILON)
    placed = placed * (1 - (1 - trust.other_donor) * usual_wrong_tags(design))
    rows = np.append(np.arange(labels), NEGATIVE)

    other_cell = np.zeros((labels + 2, len(donors)))
    other_cell[:DOUBLET] = (
        trust.other_donor
        * (link.rates[:NEGATIVE, :STRANGER] - trust.errors * link.shares).clip(0)
        * ~design.members
    )
    other_cell[NEGATIVE] = link.rates[NEGATIVE, :STRANGER]
    two_donors, no_cell = np.zeros((2, labels + 2, donors.shape[1]))
    two_donors[rows] = _credible_second_donors(found, design)[:, None] * found.two_donors
    no_cell[rows] = link.rates[:, [AMBIENT]] * found.reads.nobody[1]
    shown = (found.row_donors * members) @ donors
    lone = found.two_label_rates[:2]
    believed = trust.one_cell * _credible(link.prevailing, MOST_PREVAILING)[found.tags.pair] * lone
    one_label = believed * np.take_along_axis(shown, found.tags.pair, axis=0)

    whole = np.insert(found.rows, labels, found.two_labels.sum(axis=0), axis=0)
    as_shown = whole - other_cell @ donors - two_donors - no_cell
    as_shown[DOUBLET] -= one_label.sum(axis=0)
    return ReadLikelihoods(
        as_shown.clip(0),
        two_donors,
        no_cell,
        one_label,
        other_cell,
        donors,
        owners * placed,
        _doublet_labels(found, members, owners),
        (lone - believed).sum(axis=0),
        cells,
    )
