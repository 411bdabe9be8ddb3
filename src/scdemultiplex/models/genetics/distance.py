"""Whether two samples are of one donor, from their allele counts.

The distance is Hudson's F_ST (Hudson, Slatkin and Maddison 1992), as a ratio of sums over sites. It is the
share by which two cells of one sample disagree less often than a cell of each. It needs no called genotypes
and no allele frequencies, and its expected value does not depend on the depth: 0 for one donor, about 1/3 for
siblings or a parent and child, 1/2 for unrelated people, and 1 for two inbred strains.

It is the mean of two sides, one for the cells within each sample. Two people each have alleles that the other
lacks, so their sides are alike. A tumour only loses alleles, so the side of its patient's normal sample is 0.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.models.arrays import Bools, Floats

# Ambient RNA and wrong calls blur both ends. Where they make up 30% of a sample, one donor is still below
# 0.07, and siblings are at about 0.15.
SAME_BELOW = 0.12
DIFFERENT_ABOVE = 0.15
# More is asked of an accusation, of which a large project could make thousands by chance.
ERRORS_FOR_SAME = 2.5
ERRORS_FOR_DIFFERENT = 4
# Neighbouring sites share reads, so the standard error comes from blocks, each made of runs of neighbours.
BLOCKS = 40
RUN = 5
# The standard error is itself unsure unless there is this much disagreement, spread over this many blocks.
LEAST_DISAGREEMENT = 10
LEAST_BLOCKS = 20

Votes = NDArray[np.integer] | NDArray[np.floating]


@dataclass(frozen=True)
class Distances:
    """Each is (samples, samples), and NaN where the reads are too few."""

    distance: Floats
    error: Floats
    sides: Floats  # that of the row's sample

    @property
    def lesser_side(self) -> Floats:
        return np.minimum(self.sides, self.sides.T)

    @property
    def mutual(self) -> Bools:
        """Each has alleles that the other lacks."""
        return self.lesser_side > self.distance / 2

    @property
    def same(self) -> Bools:
        return self.distance + ERRORS_FOR_SAME * self.error < SAME_BELOW

    @property
    def apart(self) -> Bools:
        return self.distance - ERRORS_FOR_DIFFERENT * self.error > DIFFERENT_ABOVE

    @property
    def different(self) -> Bools:
        """They are different people. A mix of people may lack no allele, and so be only `apart`."""
        return self.apart & self.mutual


def genotype_distances(first: Votes, second: Votes) -> Distances:
    """From the cells that show each site's first and second allele: (samples, sites), in genome order.

    With H(x) the probability that two cells of sample x disagree at a site, and H(x, y) that a cell of each
    do, x's side is sum(H(x, y) - H(x)) / sum(H(x, y)). The standard error is that of a ratio of two sums,
    from their scatter among the blocks.
    """
    samples, sites = first.shape
    blocks = np.arange(sites) // RUN % BLOCKS
    sides, between, excess_squares, between_squares, product = np.zeros((5, samples, samples), np.float32)
    for block in range(BLOCKS):
        chosen = np.flatnonzero(blocks == block)
        side, across = _disagreement(first[:, chosen], second[:, chosen])
        excess = (side + side.T) / 2
        sides += side
        between += across
        excess_squares += excess**2
        between_squares += across**2
        product += excess * across
    between[(between < LEAST_DISAGREEMENT) | (between**2 < LEAST_BLOCKS * between_squares)] = np.nan
    distance = (sides + sides.T) / 2 / between
    squares = np.maximum(excess_squares - 2 * distance * product + distance**2 * between_squares, 0)
    error = np.sqrt(squares * BLOCKS / (BLOCKS - 1)) / between
    return Distances(distance, error, sides / between)


def _disagreement(first: Votes, second: Votes) -> tuple[Floats, Floats]:
    """H(x, y) - H(x) for the row's sample x, and H(x, y).

    Both are summed over the sites at which each of the two samples has two cells or more.
    """
    a, b = first.astype(np.float32), second.astype(np.float32)
    covered = (a + b >= 2).astype(np.float32)
    cells = np.maximum(a + b, 2)
    one_way = (covered * a / cells) @ (covered * b / cells).T
    across = one_way + one_way.T
    return across - (2 * a * b / (cells * (cells - 1))) @ covered.T, across
