"""The one place where evidence is multiplied: the tags' probabilities, the RNA's prior, and the reads."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Posterior:
    """What each droplet may hold. The last axis is the cells, and a number stands for all of them."""

    contents: Floats  # (labels + 2, cells) each label's singlet, then doublet and negative: indexed by a call
    pair: Ints  # (2, cells) the two labels that the cell most probably holds; NEGATIVE for none
    incomplete: Bools  # (cells,) if it is negative, that is for holding only part of a combination
    # The share of the singlets in `contents` that hold an unstained cell too. Nothing tells which they are,
    # so it lowers a list's purity, and ranks no cell below another. Reads do, and leave only what they miss.
    hidden: Floats | float = 0.0
    no_cell: Floats | float = 0.0  # the part of the negative probability that is debris
    has_reads: Bools | bool = False  # reads have shared its unstained cells out among the labels
    moved: Floats | None = None  # the part of `contents` that only the reads give to a label

    def of_cells(self, cells: Ints | slice) -> "Posterior":
        return Posterior(*(value[..., cells] if np.ndim(value) else value for value in vars(self).values()))


@dataclass(frozen=True)
class CellPrior:
    """What is known of each droplet before its tags are seen. Each has shape (cells,)."""

    unstained: Floats  # a factor on the odds that it is unstained
    no_cell: Floats  # the probability that it is debris, whatever its tags
    stray_tag: Floats | float = 0.0  # that it holds an unstained cell if it shows one label


@dataclass(frozen=True)
class ReadLikelihoods:
    """The likelihood of a droplet's reads, given what its tags show, in parts by what it truly holds.

    The arrays of shape (labels + 2, ...) have a row for each thing that the tags can show, as in `Posterior`.
    """

    as_shown: Floats  # (labels + 2, cells) it holds what the tags show
    two_donors: Floats  # (labels + 2, cells) it is a doublet
    no_cell: Floats  # (labels + 2, cells) it is ambient RNA
    one_label: (
        Floats  # (2, cells) it shows its `pair` of labels, and holds only the first's cell, or the second's
    )
    other_cell: Floats  # (labels + 2, donors) how often it holds a cell of this donor, whose label it lacks
    donors: Floats  # (donors, cells) and the likelihood of that cell
    owners: Floats  # (labels, donors) and its sample; what a column lacks of 1 is no sample's
    pair: Ints  # (2, cells) the labels of a doublet that only the reads show
    missed: Floats  # (cells,) the share of the doublets that they take for one cell
    cells: Ints  # (cells,) where these are in the well


def posterior(
    tags: Posterior, prior: CellPrior | None = None, reads: ReadLikelihoods | None = None
) -> Posterior:
    """Multiply the tags' probabilities by whatever else is known."""
    chances = tags if prior is None else _with_prior(tags, prior)
    return chances if reads is None else _with_reads(chances, reads)


def _with_prior(tags: Posterior, prior: CellPrior) -> Posterior:
    no_cell, negative = prior.no_cell.astype(np.float32), tags.contents[NEGATIVE]
    unstained = negative * prior.unstained.astype(np.float32) + np.finfo(np.float32).tiny
    scale = (1 - no_cell) / (tags.contents[:NEGATIVE].sum(axis=0) + unstained)
    contents = tags.contents * scale
    contents[NEGATIVE] = unstained * scale + no_cell + prior.stray_tag * contents[:-2].sum(axis=0)
    contents[:-2] *= 1 - prior.stray_tag
    return replace(tags, contents=contents, no_cell=no_cell)


def _with_reads(chances: Posterior, reads: ReadLikelihoods) -> Posterior:
    tags = chances.of_cells(reads.cells)
    shown = tags.contents.astype(float)
    shown[NEGATIVE] = (shown[NEGATIVE] - tags.no_cell).clip(1e-30)  # debris stays debris, whatever its reads

    held, others = shown * reads.as_shown, reads.other_cell.T @ shown * reads.donors
    unseen_doublets = (shown * reads.two_donors).sum(axis=0)
    moved = np.pad(reads.owners @ others, ((0, 2), (0, 0)))
    pair = np.where(unseen_doublets > held[DOUBLET], reads.pair, tags.pair)
    held += moved
    held[DOUBLET] += unseen_doublets
    held[NEGATIVE] += (shown * reads.no_cell).sum(axis=0) + (1 - reads.owners.sum(axis=0)).clip(0) @ others
    for labels, likelihoods in zip(tags.pair, reads.one_label, strict=True):
        held[labels, np.arange(len(labels))] += shown[DOUBLET] * likelihoods
    scale = (1 - tags.no_cell) / held.sum(axis=0)
    held *= scale
    held[NEGATIVE] += tags.no_cell

    def in_well(whole: NDArray[Any], part: NDArray[Any] | bool) -> NDArray[Any]:
        whole = whole.copy()
        whole[..., reads.cells] = part
        return whole

    return replace(
        chances,
        contents=in_well(chances.contents, held),
        pair=in_well(chances.pair, pair),
        hidden=in_well(np.full_like(chances.contents[0], chances.hidden), tags.hidden * reads.missed),
        has_reads=in_well(np.zeros_like(chances.incomplete), True),
        moved=in_well(np.zeros_like(chances.contents), moved * scale),
    )
