"""The RNA's groups in words: their order, names and markers, and what kind each is."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from scdemultiplex.core.pool import Pool
from scdemultiplex.core.rna import GeneCounts, GroupKind
from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.rna.lost_sample import Makeup, is_lost_sample
from scdemultiplex.models.rna.markers import markers
from scdemultiplex.models.rna.sex import find_sexes

if TYPE_CHECKING:
    from scdemultiplex.models.rna.groups import RnaGroups
    from scdemultiplex.models.rna.unstained import GroupStaining

NAMING_MARKERS = 2
MIXED_KINDS = ("debris", "doublets")  # no gene marks these


@dataclass(frozen=True)
class NamedGroups:
    """The groups, largest first."""

    of_cells: Ints  # (cells,) -1 for a cell that the matrix lacks
    markers: list[list[str]]
    kinds: list[GroupKind]
    unstained: Floats  # (groups,) the fitted shares
    places: Floats  # (groups, genes) as in `Profiles`

    @property
    def names(self) -> list[str]:
        """Each starts with its number, so that no two are the same, and none looks like a formula."""
        return [
            f"{number}: {kind if kind in MIXED_KINDS else '/'.join(genes[:NAMING_MARKERS]) or 'no markers'}"
            for number, (kind, genes) in enumerate(zip(self.kinds, self.markers, strict=True), 1)
        ]

    def cells_of(self, kind: GroupKind) -> Bools:
        return np.array([*(each == kind for each in self.kinds), False])[self.of_cells]

    def count(self, codes: Ints, size: int) -> Ints:
        """Shape (size, groups): the cells with each code from 0 in each group."""
        kept, groups = (codes >= 0) & (self.of_cells >= 0), len(self.kinds)
        pairs = codes[kept] * groups + self.of_cells[kept]
        return np.bincount(pairs, minlength=size * groups).reshape(size, groups)


def name_groups(groups: "RnaGroups", staining: "GroupStaining") -> NamedGroups:
    """RnaGroups that would read alike become one: all debris, all doublets, and any with no other markers
    than a larger one has.
    """
    genes, likeliest = groups.genes, groups.memberships.argmax(axis=1)
    sizes = np.bincount(likeliest[genes.found], minlength=len(staining.shares))
    names = [[genes.variable_names[gene] for gene in found] for found in markers(groups.profiles)]
    alike: dict[tuple[GroupKind, frozenset[str]], list[int]] = {}
    for at in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        kind = _kind(staining, at, bool(names[at]))
        names[at] = [] if kind in MIXED_KINDS else list(dict.fromkeys(names[at]))
        own = frozenset(names[at])
        larger = (key for key in alike if key[0] == kind and own and own <= key[1])
        alike.setdefault(next(larger, (kind, own)), []).append(at)
    joined = sorted(alike.items(), key=lambda item: -sizes[item[1]].sum())
    numbers = np.zeros(len(sizes), int)
    for number, (_, members) in enumerate(joined):
        numbers[members] = number
    parts = (numbers == np.arange(len(joined))[:, None]) * sizes
    parts = parts / parts.sum(axis=1, keepdims=True)
    return NamedGroups(
        np.where(genes.found, numbers[likeliest], -1),
        [names[members[0]] for _, members in joined],
        [kind for (kind, _), _ in joined],
        parts @ staining.shares,
        parts @ groups.profiles.places,
    )


def _kind(staining: "GroupStaining", group: int, has_markers: bool) -> GroupKind:
    if staining.debris[group] or staining.doublets[group]:
        return "debris" if staining.debris[group] else "doublets"
    return "unstained" if staining.unstained[group] and has_markers else "cells"


def with_lost_sample(
    groups: NamedGroups, genes: GeneCounts, pool: Pool, lists: Ints, untagged: Bools
) -> NamedGroups:
    """Mark the unstained groups as a lost sample, if that explains them too.

    `lists` has each cell's place among the samples, or -1.
    """
    suspects = untagged & groups.cells_of("unstained")
    if not suspects.any():
        return groups
    samples = pool.samples
    with_suspects = np.where(suspects, len(samples), lists)  # as one more list
    *sexes, lost = find_sexes(genes, with_suspects, pool.wells, [None] * (len(samples) + 1))
    sizes = [
        sum(int((lists == at).sum()) for at, found in enumerate(sexes) if found.sex == sex)
        for sex in ("female", "male")
    ]
    rarer_sex = None if lost.other is None else (lost.other, min(sizes) / max(sum(sizes), 1))
    kinds = np.array(groups.kinds)
    counts = groups.count(np.where(untagged, len(samples), lists), len(samples) + 1) * (kinds != "debris")
    makeup = Makeup(counts[:-1], counts[-1], kinds == "unstained", groups.places)
    if not is_lost_sample(makeup, np.array([name in pool.sample_facts for name in samples]), rarer_sex):
        return groups
    return replace(groups, kinds=["lost_sample" if kind == "unstained" else kind for kind in groups.kinds])
