"""Make each group of cells one person: split those that are several, and drop those that are nobody new.

A set of groups is an array of shape (groups, cells): how far each cell is in each.
"""

from typing import Any

import numpy as np

from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.genetics.ambient import nearest_mix
from scdemultiplex.models.genetics.design import DONOR_CELLS
from scdemultiplex.models.genetics.distance import (
    DIFFERENT_ABOVE,
    ERRORS_FOR_DIFFERENT,
    Distances,
    genotype_distances,
)
from scdemultiplex.models.genetics.reads import Reads

# Parts of one person's cells lie under 0.03 apart. Ambient RNA, wrong tags and being mixed bring people
# closer than the 1/3 of relatives.
SAME_PERSON = 0.06
FAR = 0.25  # a distance that may be this large is no proof of one person
SPLIT_CELLS = 1000  # enough to find a part of a few per cent
POWER_STEPS = 12


def _distances(votes: Floats) -> Distances:
    return genotype_distances(votes[:, 0], votes[:, 1])


def _surely_near(found: Distances) -> Bools:
    return found.distance + 2 * found.error < FAR


def _one_person(found: Distances) -> Bools:
    """A group that only lacks some of another's alleles is the same person, as a tumour is."""
    return (found.lesser_side < SAME_PERSON) & _surely_near(found)


def _surely_apart(found: Distances) -> bool:
    """Of two groups."""
    return bool(found.distance[0, 1] > max(ERRORS_FOR_DIFFERENT * found.error[0, 1], SAME_PERSON))


def merged(reads: Reads, groups: Floats) -> list[list[int]]:
    """The groups that are one person, joined nearest first."""
    people, votes = [[group] for group in range(len(groups))], reads.votes(groups > 0.5)
    while True:
        found = _distances(votes)
        near = np.where(np.triu(_one_person(found), 1), found.distance, 1)
        if near.min() >= 1:
            return people
        gone: list[int] = []
        while near.min() < 1:  # each at most once, before the distances are measured again
            first, second = divmod(int(near.argmin()), len(near))
            votes[first] += votes[second]
            people[first] += people[second]
            near[[first, second]] = near[:, [first, second]] = 1
            gone.append(second)
        votes, people = np.delete(votes, gone, axis=0), [p for at, p in enumerate(people) if at not in gone]


def real_people(reads: Reads, groups: Floats, new: Bools) -> Ints:
    """The groups that are not a mix of the others, as debris and a pooled control are.

    A `new` group must prove that it is none. Any other is dropped only on proof that it is one.
    """
    votes, kept = reads.votes(groups > 0.5), np.ones(len(groups), bool)
    # Cells that were set aside for fitting a donor badly seem further from it than they are.
    twins = _distances(votes).distance < DIFFERENT_ABOVE
    for group in np.lexsort([groups.sum(axis=1), ~new]):
        if kept.sum() > 1:
            kept[group] = False
            found = _distances(np.array([votes[group], nearest_mix(votes[kept], votes[group])]))
            is_mix = found.distance[0, 1] < SAME_PERSON and _surely_near(found)[0, 1]
            kept[group] = _surely_apart(found) and not twins[group, kept].any() if new[group] else not is_mix
    return np.flatnonzero(kept)


def as_pure(reads: Reads, groups: Floats, others: Floats) -> Bools:
    """Shape (groups,): the matching one of `others` has no alleles that the group lacks."""
    pairs = zip(reads.votes(groups > 0.5), reads.votes(others > 0.5), strict=True)
    return np.array([_distances(np.array(pair)).sides[0, 1] < SAME_PERSON for pair in pairs])


def parts_of(reads: Reads, group: Floats) -> list[Floats]:
    """The group's people, largest first; or itself, if it has only one."""
    cells = np.flatnonzero(group > 0.5)
    parts = _split(reads.voters, cells[:: max(-(-len(cells) // SPLIT_CELLS), 1)])
    if len(parts) == 1:
        return [group]
    return [np.bincount(part, minlength=len(group)).astype(float) for part in sorted(parts, key=len)[::-1]]


def _split(voters: Any, cells: Ints) -> list[Ints]:
    """The cells are parted by half of the sites and compared at the others, so chance makes no people."""
    if len(cells) < 2 * DONOR_CELLS:
        return [cells]
    votes, sites = voters[cells], voters.shape[1] // 2
    ref, alt = votes[:, :sites], votes[:, sites:]
    rates = (alt.sum(axis=0) + 0.5) / (alt.sum(axis=0) + ref.sum(axis=0) + 1)
    residuals = (alt * (1 - rates) - ref * rates).tocsr()
    halves = slice(sites // 2), slice(sites // 2, None)
    for seen, unseen in (halves, halves[::-1]):
        side = _sides(residuals[:, seen])
        parts = (np.array([side, ~side], np.float32) @ votes).reshape(2, 2, sites)[..., unseen]
        found = _distances(parts)
        if (
            min(side.sum(), (~side).sum()) >= DONOR_CELLS
            and _surely_apart(found)
            and not _one_person(found)[0, 1]
        ):
            side = _sides(residuals)
            return _split(voters, cells[side]) + _split(voters, cells[~side]) if side.std() else [cells]
    return [cells]


def _sides(residuals: Any) -> Bools:
    """Which way each cell lies on the first principal component. Its likeness to itself is left out."""
    own = (residuals * residuals).sum(axis=1)
    scale, transposed = 1 / np.sqrt(own + own.mean() + 1e-9), residuals.T
    scores = np.random.default_rng(0).normal(size=len(own))
    for _ in range(POWER_STEPS):
        scores = scale * (residuals @ (transposed @ (scale * scores)) - own * scale * scores)
        scores = scores / (np.abs(scores).max() + 1e-30)
    sides: Bools = scores > 0
    return sides
