"""Join the tags to allele counts: the tags teach the genotypes, which sort the cells for the next round."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import Bools, Floats
from scdemultiplex.models.genetics.ambient import ambient_in_cells, with_debris
from scdemultiplex.models.genetics.design import DONOR_CELLS, Design, learn_design
from scdemultiplex.models.genetics.likelihoods import Trust, credible_wrong_tags, placed_shares
from scdemultiplex.models.genetics.link import AMBIENT, STRANGER, DonorPosterior, fit_link, normalised
from scdemultiplex.models.genetics.people import as_pure, merged, parts_of, real_people
from scdemultiplex.models.genetics.reads import Reads
from scdemultiplex.models.posterior import Posterior

MOST_ROUNDS = 8
SETTLED_SIZE = 0.02  # by so much a donor's cells may still change in the last round
TEACHING_CELLS = 3.0  # that a donor needs for its genotype to be learned
CONFUSED = 0.05  # the mean probability of debris in a donor's unstained droplets, if reads cannot part them
FRAGILE = 0.75  # a fragile donor leaves the others so much of their share of the ambient RNA, or less
PLAIN_READS = 0.9  # the mean probability of a cell's best donor, by its reads alone


@dataclass(frozen=True)
class AlleleFit:
    found: DonorPosterior
    ambient: Floats  # (donors,) each one's share of the ambient RNA within the cells
    distinct: Bools  # (donors,) the reads part its unstained droplets from debris
    pure: Bools  # (donors,) those droplets have no more foreign alleles than its stained cells

    def _sheds(self, left: float) -> Bools:
        """Shape (donors,): it leaves the others under so much of their share of the ambient RNA."""
        return np.asarray(1 - self.ambient < left * (1 - self.found.link.shares))

    @property
    def like_debris(self) -> Bools:
        """Shape (donors,): its unstained droplets are like ambient RNA, or the ambient RNA is like it."""
        return ~(self.distinct & self.pure) | self._sheds(FRAGILE)

    @property
    def may_be_debris(self) -> Bools:
        """The same for a donor with no stained cells to go by, which is doubted only on plain evidence."""
        return self._sheds(FRAGILE) & ~self.distinct | self._sheds(1 / 2)

    def ambient_droplets(self, design: Design) -> float:
        """The expected droplets that show no label, and whose reads do not tell them from debris."""
        unplaced = design.unstained @ (1 - placed_shares(design, self.like_debris))
        return float(self.found.cells[NEGATIVE, [STRANGER, AMBIENT]].sum() + unplaced)

    def trust(self, design: Design) -> Trust:
        """Plain reads are believed. With few, the genotypes of mixed samples can drift away from them."""
        plain = normalised(self.found.reads.singlets.T).max(axis=1).mean() >= PLAIN_READS
        return Trust(1.0 if plain else credible_wrong_tags(design))


def fit_alleles(tags: Posterior, reads: Reads, advance: Callable[[float], None]) -> AlleleFit | None:
    """None if there is nothing to learn from."""
    groups, unexplained, debris = tags.contents[:DOUBLET].astype(float), *np.zeros((2, reads.cells))
    found, splitting, settled, sizes = None, True, False, np.zeros(0)
    for step in range(MOST_ROUNDS):
        advance(step / MOST_ROUNDS)
        taught = groups[groups.sum(axis=1) >= TEACHING_CELLS]
        if not len(taught) or not reads.sites:
            break
        donors, splitting = _regrouped(reads, taught, unexplained, splitting)
        if settled and len(donors) == len(groups) and not splitting:
            break
        votes = reads.votes(donors > 0.5)
        in_cells = ambient_in_cells(votes)
        ambient = with_debris(in_cells, votes, reads.votes(debris[None])[0], debris.sum())
        found = fit_link(tags, reads.evidence(donors, ambient), donors)
        stained, unstained = found.sources(slice(NEGATIVE)), found.sources(slice(NEGATIVE, None))
        unexplained, debris = (stained + unstained)[-2:].sum(axis=0), unstained[-2:].sum(axis=0)
        # Unstained droplets may be debris, so they teach only a donor that has no others.
        groups = stained[:-2] + learn_design(found).left_over[:, None] * unstained[:-2]
        before, sizes = sizes, (stained + unstained)[:-2].sum(axis=1)
        settled = before.shape == sizes.shape and np.allclose(sizes, before, SETTLED_SIZE, TEACHING_CELLS)
    if found is None:
        return None
    distinct = unstained[:-2] @ debris < CONFUSED * unstained[:-2].sum(axis=1)
    return AlleleFit(found, in_cells, distinct, as_pure(reads, stained[:-2], unstained[:-2]))


def _regrouped(reads: Reads, groups: Floats, unexplained: Floats, splitting: bool) -> tuple[Floats, bool]:
    """A group for each person, and whether any is new. `unexplained` has the droplets that fit no group."""
    groups = np.array([groups[person].sum(axis=0) for person in merged(reads, groups)])
    split = [parts_of(reads, group) if splitting else [group] for group in groups]
    candidates = [parts[0] for parts in split] + [part for parts in split for part in parts[1:]]
    if (unexplained > 0.5).sum() >= DONOR_CELLS:
        candidates += parts_of(reads, unexplained)
    kept = real_people(reads, np.array(candidates), np.arange(len(candidates)) >= len(groups))
    return np.array(candidates)[kept], bool(kept.max() >= len(groups))
