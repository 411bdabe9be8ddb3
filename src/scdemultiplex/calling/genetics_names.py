"""The people whom a tool or `--known-donors` knows by name, and which of them the samples table means."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scdemultiplex.core.genetics import AlleleCounts, Clusters, KnownDonors
from scdemultiplex.core.genotypes import site_keys
from scdemultiplex.core.pool import Pool, SampleFacts
from scdemultiplex.models.arrays import Bools, Ints
from scdemultiplex.models.genetics.distance import genotype_distances
from scdemultiplex.models.genetics.people import SAME_PERSON
from scdemultiplex.models.genetics.reads import summed_votes

KNOWN_CELLS = 1000  # a known genotype stands for so many cells at each site that chance plays no part


@dataclass(frozen=True)
class Identities:
    """Who a well's donors are. Both arrays are (donors, names), and false where it is unsure."""

    names: Sequence[str]
    same: Bools
    different: Bools
    meant: Mapping[str, list[int]]  # for a sample, those of the names that the samples table gives it

    def name_of(self, donor: int) -> str | None:
        """Twins have both their names."""
        return " or ".join(self.names[at] for at in np.flatnonzero(self.same[donor]).tolist()) or None


def stated_donors(pool: Pool, sample: str) -> tuple[str, ...]:
    return pool.sample_facts.get(sample, SampleFacts()).donors


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.casefold())) or (name,)


def _holds(name: str, part: str) -> bool:
    words, wanted = _words(name), _words(part)
    return any(words[at : at + len(wanted)] == wanted for at in range(len(words)))


_SPELLINGS: tuple[Callable[[str, str], bool], ...] = (
    str.__eq__,
    lambda theirs, ours: _words(theirs) == _words(ours),
    lambda theirs, ours: _words(theirs) == 2 * _words(ours),  # PLINK's family and person: M1_M1
    _holds,  # P203.CEL, or 0_P203
)


def match_names(ours: Iterable[str], theirs: Sequence[str]) -> dict[str, int]:
    """For each of our names, the place of the only one of theirs that can mean it, and no other of ours."""
    waiting, matched = list(dict.fromkeys(ours)), dict[str, int]()
    for alike in _SPELLINGS:
        free = set(range(len(theirs))) - set(matched.values())
        fits = {name: [at for at in free if alike(theirs[at], name)] for name in waiting}
        claimed = [at for places in fits.values() for at in places]
        matched |= {name: at[0] for name, at in fits.items() if len(at) == 1 == claimed.count(at[0])}
        waiting = [name for name in waiting if name not in matched]
    return matched


def _meant(pool: Pool, names: Sequence[str]) -> dict[str, list[int]]:
    """A sample with no donor goes by its own name."""
    said = {sample: stated_donors(pool, sample) or (sample,) for sample in pool.samples}
    places = match_names((name for each in said.values() for name in each), names)
    return {
        sample: [places[name] for name in each] for sample, each in said.items() if places.keys() >= set(each)
    }


def identities_by_tool(pool: Pool, clusters: Clusters) -> Identities:
    named = np.flatnonzero(clusters.named)
    names, same = [clusters.names[at] for at in named], np.eye(len(clusters.names), dtype=bool)[:, named]
    return Identities(names, same, ~same, _meant(pool, names))


def identities_by_genotype(
    pool: Pool, counts: AlleleCounts, donors: Ints, count: int, known: KnownDonors
) -> Identities:
    """`donors` has the donor of each of the pool's cells, or -1. There are `count` of them."""
    assert counts.sites is not None
    (our_keys, our_swaps), (keys, swaps) = site_keys(counts.sites), site_keys(known.sites)
    _, ours, theirs = np.intersect1d(our_keys, keys, return_indices=True)
    ref, alt = summed_votes(counts.ref_reads[:, ours], counts.alt_reads[:, ours], donors, count)
    shares = known.dosages[:, theirs] / 2
    shares = np.where(our_swaps[ours] == swaps[theirs], shares, 1 - shares)
    found = genotype_distances(
        np.vstack([ref.toarray(), np.nan_to_num(KNOWN_CELLS * (1 - shares))]),
        np.vstack([alt.toarray(), np.nan_to_num(KNOWN_CELLS * shares)]),
    )
    pairs = slice(count), slice(count, None)
    same, different, lesser_side = found.same[pairs], found.different[pairs], found.lesser_side[pairs]
    # With few reads, or in a tumour, it is enough that one person is near and all the others are ruled out.
    left = (lesser_side < SAME_PERSON) & (
        different.sum(axis=1, keepdims=True) == max(len(known.names) - 1, 1)
    )
    return Identities(known.names, same | left & ~different, different, _meant(pool, known.names))
