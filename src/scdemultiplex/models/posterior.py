"""The one place where evidence is multiplied: that of the tags, the reads and the RNA.

The reads are fitted beside the tags alone, and the RNA comes last. So the RNA cannot change what the reads
say, and all that it does is to move probability to Negative.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import Bools, Floats, Ints

LEAST_PROBABILITY = 1e-30  # keeps a droplet's total above zero when the reads contradict all of its tags


@dataclass(frozen=True)
class Posterior:
    """What each droplet may hold. The last axis is the cells, and a plain number stands for all of them."""

    # (labels + 2, cells) the probability of each label's singlet, then of a doublet and of a negative. So a
    # call, which is a label's index, DOUBLET (-2) or NEGATIVE (-1), is also the index of its row.
    contents: Floats
    pair: Ints  # (2, cells) the two labels that the droplet most probably holds; NEGATIVE for none
    incomplete: Bools  # (cells,) if it is negative, that is for showing only part of a combination A+B
    # The share of the singlets in `contents` that hold an unstained cell too. Tags cannot tell which
    # they are, so it lowers a list's purity, and ranks no cell below another. Reads can tell, and leave here
    # only what they miss.
    hidden: Floats | float = 0.0
    debris: Bools | bool = False  # its RNA looks like debris: if it is unstained, it holds no cell
    has_reads: Bools | bool = False  # reads have shared its unstained cells out among the labels
    moved: Floats | None = None  # (labels + 2, cells) the part of `contents` that only the reads support
    tag_negative: Floats | None = None  # (cells,) the negative row by the tags alone, if that has changed
    # The share of the negative probability that is an unstained cell whose sample its reads cannot tell.
    unplaced: Floats | float = 0.0

    def with_labels(self, labels: int) -> "Posterior":
        """The same with so many labels in all. No droplet shows the new ones."""
        new_rows = [DOUBLET] * (labels + 2 - len(self.contents))
        return replace(self, contents=np.insert(self.contents, new_rows, 0, axis=0))

    def of_cells(self, cells: Ints | slice) -> "Posterior":
        return Posterior(*(value[..., cells] if np.ndim(value) else value for value in vars(self).values()))


@dataclass(frozen=True)
class CellPrior:
    """What the RNA says of each droplet, whatever its tags. Each has shape (cells,)."""

    unstained: Floats  # a factor of at least 1 on the odds that it is unstained
    debris: Bools  # it looks like debris


@dataclass(frozen=True)
class ReadLikelihoods:
    """The likelihood of a droplet's reads, given what its tags show, in parts by what it truly holds.

    The arrays of shape (labels + 2, ...) have a row for each thing that the tags can show, as in `Posterior`.
    """

    as_shown: Floats  # (labels + 2, cells) it holds what the tags show
    two_donors: Floats  # (labels + 2, cells) it is a doublet
    no_cell: Floats  # (labels + 2, cells) it is ambient RNA
    # (2, cells) it shows its `pair` of labels, and holds only the first's cell, or only the second's
    one_label: Floats
    other_cell: Floats  # (labels + 2, donors) how often it holds a cell of this donor, whose label it lacks
    donors: Floats  # (donors, cells) and the likelihood of that cell
    owners: Floats  # (labels, donors) and its sample; what a column lacks of 1 is no sample's
    pair: Ints  # (2, cells) the labels of a doublet that only the reads show
    missed: Floats  # (cells,) the share of the doublets that they take for one cell
    cells: Ints  # (cells,) the indexes of these droplets in the well


def with_prior(posterior: Posterior, prior: CellPrior) -> Posterior:
    """Multiply each droplet's odds of being unstained by the RNA's factor. No sample gains on another."""
    negative, moved = posterior.contents[NEGATIVE], posterior.moved
    # Reads have already given a droplet's unstained cell to a sample. What they leave negative is no cell,
    # which a cell type's lack of stain makes no likelier.
    applies = prior.debris | ~np.asarray(posterior.has_reads)
    added = negative * (np.maximum(prior.unstained, 1) - 1) * applies
    # Debris has its donor's reads too, so as far as only reads place such a droplet, it is negative.
    withdrawn = 0 if moved is None else moved.sum(axis=0).clip(0, 1) * prior.debris
    scale = ((1 - withdrawn) / (1 + added)).astype(negative.dtype)
    contents = posterior.contents * scale
    contents[NEGATIVE] += added * scale + withdrawn
    return replace(
        posterior,
        contents=contents,
        moved=None if moved is None else moved * scale,
        debris=prior.debris,
        tag_negative=negative_by_tags(posterior),
    )


def negative_by_tags(posterior: Posterior) -> Floats:
    """Shape (cells,): the probability that the droplet is unstained, by its tags alone."""
    return posterior.contents[NEGATIVE] if posterior.tag_negative is None else posterior.tag_negative


def with_reads(posterior: Posterior, reads: ReadLikelihoods) -> Posterior:
    """Bayes' rule: P(holds) is in proportion to the sum, over what the tags may show, of

    P(tags show it) * P(reads, holds | tags show it).
    """
    tags = posterior.of_cells(reads.cells)
    shown = tags.contents.astype(float)
    shown[NEGATIVE] = shown[NEGATIVE].clip(LEAST_PROBABILITY)

    holds = shown * reads.as_shown
    # One cell of a donor whose label the droplet lacks goes to that donor's sample, if it has one.
    other_donors = reads.other_cell.T @ shown * reads.donors
    moved = np.pad(reads.owners @ other_donors, ((0, 2), (0, 0)))
    # If it has none or several, an unstained cell stays as faint as the tags left it.
    no_owner = (1 - reads.owners.sum(axis=0)).clip(0)
    unplaced = (no_owner * reads.other_cell[NEGATIVE]) @ reads.donors * shown[NEGATIVE]
    unseen_doublets = (shown * reads.two_donors).sum(axis=0)
    pair = np.where(unseen_doublets > holds[DOUBLET], reads.pair, tags.pair)

    holds += moved
    holds[DOUBLET] += unseen_doublets
    holds[NEGATIVE] += (shown * reads.no_cell).sum(axis=0) + no_owner @ other_donors
    for labels, likelihoods in zip(tags.pair, reads.one_label, strict=True):
        holds[labels, np.arange(len(labels))] += shown[DOUBLET] * likelihoods
    total = holds.sum(axis=0)

    def in_well(whole: NDArray[Any], part: NDArray[Any] | bool) -> NDArray[Any]:
        """The well's values, with those of the droplets that have reads replaced."""
        whole = whole.copy()
        whole[..., reads.cells] = part
        return whole

    return replace(
        posterior,
        contents=in_well(posterior.contents, holds / total),
        pair=in_well(posterior.pair, pair),
        hidden=in_well(np.full_like(posterior.contents[0], posterior.hidden), tags.hidden * reads.missed),
        has_reads=in_well(np.zeros_like(posterior.incomplete), True),
        moved=in_well(np.zeros_like(posterior.contents), moved / total),
        unplaced=in_well(
            np.zeros_like(posterior.contents[0]), unplaced / holds[NEGATIVE].clip(np.finfo(float).tiny)
        ),
        tag_negative=negative_by_tags(posterior),
    )
