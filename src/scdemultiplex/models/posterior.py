"""The one place where evidence is multiplied: the tags' probabilities, the RNA's prior, and the reads."""

from dataclasses import dataclass, replace

import numpy as np

from scdemultiplex.core.pool import NEGATIVE
from scdemultiplex.models.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Chances:
    """What each droplet may hold. The last axis is the cells, and a number stands for all of them."""

    contents: Floats  # (labels + 2, cells) each label's singlet, then doublet and negative: indexed by a call
    pair: Ints  # (2, cells) the two labels that the cell most probably holds; NEGATIVE for none
    incomplete: Bools  # (cells,) if it is negative, that is for holding only part of a combination
    # The share of the singlets in `contents` that hold an unstained cell too. Nothing tells which they are,
    # so it lowers a list's purity, and ranks no cell below another.
    hidden: Floats | float = 0.0
    no_cell: Floats | float = 0.0  # the part of the negative probability that is debris
    rescued: Floats | float = 0.0  # the part of the singlets' probability in which no tag shows

    def of_cells(self, cells: Ints | slice) -> "Chances":
        return Chances(*(value[..., cells] if np.ndim(value) else value for value in vars(self).values()))


@dataclass(frozen=True)
class CellPrior:
    """What is known of each droplet before its tags are seen. Each has shape (cells,)."""

    unstained: Floats  # a factor on the odds that it is unstained
    no_cell: Floats  # the probability that it is debris, whatever its tags
    stray_tag: Floats | float = 0.0  # that it holds an unstained cell if it shows one label


@dataclass(frozen=True)
class ReadLikelihoods:
    cells: Ints
    contents: Floats


def posterior(tags: Chances, prior: CellPrior | None = None, reads: ReadLikelihoods | None = None) -> Chances:
    """Multiply the tags' probabilities by whatever else is known."""
    chances = tags if prior is None else _with_prior(tags, prior)
    return chances if reads is None else _with_reads(chances, reads)


def _with_prior(tags: Chances, prior: CellPrior) -> Chances:
    no_cell, negative = prior.no_cell.astype(np.float32), tags.contents[NEGATIVE]
    unstained = negative * prior.unstained.astype(np.float32) + np.finfo(np.float32).tiny
    scale = (1 - no_cell) / (tags.contents[:NEGATIVE].sum(axis=0) + unstained)
    contents = tags.contents * scale
    contents[NEGATIVE] = unstained * scale + no_cell + prior.stray_tag * contents[:-2].sum(axis=0)
    contents[:-2] *= 1 - prior.stray_tag
    return replace(tags, contents=contents, no_cell=no_cell)


def _with_reads(chances: Chances, reads: ReadLikelihoods) -> Chances:
    contents, hidden = chances.contents.copy(), np.full(len(chances.incomplete), chances.hidden, np.float32)
    rescued = np.zeros_like(hidden)
    rescued[reads.cells] = (contents[NEGATIVE, reads.cells] - reads.contents[NEGATIVE]).clip(0)
    contents[:, reads.cells], hidden[reads.cells] = reads.contents, 0
    return replace(chances, contents=contents, hidden=hidden, rescued=rescued)
