"""From the fitted link to the reads' likelihoods in terms of labels, which `posterior.py` multiplies in.

The link says how often tags and reads disagree, but not which of them is wrong. That is settled here: the
reads are believed as long as they disagree no more often than tags are known to fail.
"""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import Bools, Floats, Ints, quantile, top_two
from scdemultiplex.models.genetics.link import (
    AMBIENT,
    DONOR_CELLS,
    EPSILON,
    STRANGER,
    TWO_DONORS,
    Design,
    LinkPosterior,
    normalised,
)
from scdemultiplex.models.posterior import ReadLikelihoods

MOST_WRONG_TAGS = 0.08  # of a typical label's cells; where the reads disagree more often, they are wrong
MOST_DEPTH_RATIO = 2.0  # a droplet with more times the reads of another cell may hide that cell's
MOST_HIDDEN_DOUBLETS = 0.03  # of a label's droplets, beside those that the doublet rate explains
# A donor's unstained cells are at most this multiple of the usual share, plus this share of its stained ones.
UNSTAINED_EXCESS = 2.0
UNSTAINED_MARGIN = 0.02
UNSTAINED_BY_CHANCE = 2  # cells more, which matter only for a donor of a few dozen
STANDS_OUT = 3.0  # times the usual flow of wrong tags


@dataclass(frozen=True)
class Trust:
    """The share of each kind of disagreement in which the reads are right, and the tags wrong."""

    other_donor: float = 1.0  # they give another donor than the label's
    one_cell: float = 1.0  # they give one cell to a droplet that shows two labels
    errors: float = 0.0  # beside that, the share of the singlets that they give to a donor at random


def _credible(rate: Floats | float, most: Floats | float) -> Floats:
    """The share of a rate that is believed: all of it up to `most`, and beyond that (most / rate) ** 2."""
    return np.asarray(np.minimum(most / (np.asarray(rate) + EPSILON), 1) ** 2)


def _usual_wrong_tags(design: Design) -> float:
    """The share of the cells with a wrong tag, in the median cell's label."""
    sizes = design.stained.sum(axis=1)
    rates = design.wrong_tags[:, ~design.left_over].sum(axis=1) / (sizes + EPSILON)
    return quantile(np.sort(rates), sizes[np.argsort(rates)], 0.5) if sizes.any() else 0


def credible_wrong_tags(design: Design) -> float:
    return float(_credible(_usual_wrong_tags(design), MOST_WRONG_TAGS))


def credible_unstained(design: Design, suspects: Bools) -> Floats:
    """Shape (donors,): of the droplets with a donor's reads but not its tag, the share that are its cells.

    Those of a suspect donor may be debris, or the cells of a sample whose tag failed. The reads cannot tell
    which, so only the usual number of unstained cells is believed.
    """
    stained, marked = design.stained.sum(axis=0), design.members.any(axis=0)
    rates = design.unstained / (stained + EPSILON)
    usual = np.quantile(rates[marked], 0.5, method="lower") if marked.any() else 0.0
    most = (UNSTAINED_EXCESS * usual + UNSTAINED_MARGIN) * stained + UNSTAINED_BY_CHANCE
    return np.where(suspects & marked, _credible(design.unstained, most), 1)


def unusual_flows(design: Design) -> Floats:
    """Shape (labels, donors): a donor's cells under another's label, where wrong tags cannot explain so many.

    A poor tag takes cells of every donor, and a poorly stained donor's cells go to every label. So a flow is
    held against the others of its donor, of its label, and of the whole well.
    """
    wrong = design.wrong_tags
    at_risk = ~design.members * design.sizes
    rates_elsewhere = [
        (wrong.sum(axis, keepdims=True) - wrong) / (at_risk.sum(axis, keepdims=True) - at_risk + 1)
        for axis in (0, 1, None)
    ]
    expected = np.max(rates_elsewhere, axis=0) * at_risk
    return np.asarray(wrong * (wrong > STANDS_OUT * expected + DONOR_CELLS) * ~design.left_over)


def _credible_second_donors(posterior: LinkPosterior, design: Design) -> Floats:
    """Shape (labels + 1,): the believed share of the doublets that the reads find, but the tags do not.

    A doublet shows one label if its second cell is unstained, or of the same sample. The tags cannot be sure
    that untagged droplets are cells, but those of a left-over donor are.
    """
    mean_tags = posterior.tags.contents.mean(axis=1)
    label_shares = normalised(mean_tags[:DOUBLET])
    doublet_rate = mean_tags[DOUBLET] / (1 - label_shares @ label_shares + EPSILON)
    unstained_per_stained = design.unstained[design.left_over].sum() / (design.stained.sum() + EPSILON)
    by_reads = 2 * unstained_per_stained * doublet_rate / (1 - mean_tags[NEGATIVE] + EPSILON)
    with_unstained = max(np.max(posterior.tags.hidden), by_reads)
    most = with_unstained + doublet_rate * label_shares + MOST_HIDDEN_DOUBLETS
    return _credible(posterior.link.rates[:, TWO_DONORS], np.append(most, 1))


def _doublet_labels(posterior: LinkPosterior, members: Bools, owners: Floats) -> Ints:
    """Shape (2, cells): the labels of the two likeliest donors; NEGATIVE for one that has several."""
    donors, shown = top_two(posterior.reads.halves), posterior.tags.pair[0]
    is_shown = members[shown, donors]
    only_label = np.where(owners.max(axis=0) > 0.5, owners.argmax(axis=0), NEGATIVE)
    labels = np.where(is_shown, shown, only_label[donors])
    return np.where(is_shown[1] > is_shown[0], labels[::-1], labels)  # the label that it shows leads


def read_likelihoods(
    cells: Ints, posterior: LinkPosterior, design: Design, owners: Floats, trust: Trust
) -> ReadLikelihoods:
    """Part each R(h | s) L(h) by what the droplet then counts as. What is not believed counts as shown.

    `owners`, of shape (labels, donors), shares out a donor's cells that lack their label.
    """
    link, singlets = posterior.link, posterior.reads.singlets
    members = np.pad(design.members, ((0, 1), (0, 0)))  # with a last row for no label
    # Reads that are too often wrong about tagged cells are as often wrong about the others.
    owners = owners * (1 - (1 - trust.other_donor) * _usual_wrong_tags(design))

    other_cell = link.rates[:, :STRANGER] * ~members
    other_cell[:NEGATIVE] = trust.other_donor * (other_cell[:NEGATIVE] - trust.errors * link.shares).clip(0)
    two_donors = _credible_second_donors(posterior, design)[:, None] * posterior.two_donors
    no_cell = np.outer(link.rates[:, AMBIENT], posterior.reads.no_donor[1])
    as_shown = posterior.rows - other_cell @ singlets - two_donors - no_cell

    # A droplet with two labels may have one donor's reads only because that cell drowns the other's.
    # So it is believed less as it has more reads than a mean cell of the other label.
    pair, one_cell_rates, depths = posterior.tags.pair, link.two_labels[:2, None], posterior.reads.depths
    mean_depths = normalised(posterior.tags.contents) @ depths
    believed = trust.one_cell * _credible(depths, mean_depths[pair[::-1]]) * one_cell_rates
    one_label = believed * np.take_along_axis((posterior.row_donors * members) @ singlets, pair, axis=0)
    two_labels_as_shown = posterior.two_labels.sum(axis=0) - one_label.sum(axis=0)

    # The reads miss an unstained second cell if the first drowns it, if it is another sample's with the same
    # genotype, or as often as they were disbelieved above.
    unstained_cells = posterior.responsibilities(slice(NEGATIVE, None))[:-2].sum(axis=0)
    drowned = 1 - _credible(depths / (normalised(unstained_cells) @ depths), MOST_DEPTH_RATIO)
    same_genotype = (normalised(design.unstained) * ~owners.any(axis=0))[singlets.argmax(axis=0)]

    # The link's rows lack that of two labels, which goes in before the last.
    return ReadLikelihoods(
        as_shown=np.insert(as_shown, NEGATIVE, two_labels_as_shown, axis=0).clip(0),
        two_donors=np.insert(two_donors, NEGATIVE, 0, axis=0),
        no_cell=np.insert(no_cell, NEGATIVE, 0, axis=0),
        one_label=one_label,
        other_cell=np.insert(other_cell, NEGATIVE, 0, axis=0),
        donors=singlets,
        owners=owners,
        pair=_doublet_labels(posterior, members, owners),
        missed=np.maximum(np.maximum(drowned, same_genotype), (one_cell_rates - believed).sum(axis=0)),
        cells=cells,
    )
