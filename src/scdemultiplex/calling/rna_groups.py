"""The RNA's groups in words: their order, names and markers, and what kind each is."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from scdemultiplex.core.result import Result
from scdemultiplex.core.rna import GeneCounts, GroupKind
from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.rna.lost_sample import Makeup, is_lost_sample
from scdemultiplex.models.rna.markers import markers
from scdemultiplex.models.rna.sex import find_sexes

if TYPE_CHECKING:
    from scdemultiplex.models.rna.groups import Groups
    from scdemultiplex.models.rna.unstained import Staining

NAMING_MARKERS = 2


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
            f"{number}: {'debris' if kind == 'debris' else '/'.join(genes[:NAMING_MARKERS]) or 'no markers'}"
            for number, (kind, genes) in enumerate(zip(self.kinds, self.markers, strict=True), 1)
        ]

    def cells_of(self, kind: GroupKind) -> Bools:
        return np.array([*(each == kind for each in self.kinds), False])[self.of_cells]

    def count(self, codes: Ints, size: int) -> Ints:
        """Shape (size, groups): the cells with each code from 0 in each group."""
        kept, groups = (codes >= 0) & (self.of_cells >= 0), len(self.kinds)
        pairs = codes[kept] * groups + self.of_cells[kept]
        return np.bincount(pairs, minlength=size * groups).reshape(size, groups)


def name_groups(groups: "Groups", staining: "Staining") -> NamedGroups:
    """All debris becomes one group."""
    genes, likeliest = groups.genes, groups.memberships.argmax(axis=1)
    likeliest[staining.debris[likeliest]] = (groups.profiles.cells * staining.debris).argmax()
    sizes = np.bincount(likeliest[genes.found], minlength=len(staining.shares))
    order = np.argsort(-sizes, kind="stable")
    of_cells = np.where(genes.found, np.argsort(order)[likeliest], -1)
    order = order[: np.count_nonzero(sizes)]
    found = markers(groups.profiles)
    names = [list(dict.fromkeys(genes.variable_names[gene] for gene in found[group])) for group in order]
    kinds: list[GroupKind] = [
        "debris" if staining.debris[at] else "unstained" if staining.unstained[at] and named else "cells"
        for at, named in zip(order, names, strict=True)
    ]
    return NamedGroups(of_cells, names, kinds, staining.shares[order], groups.profiles.places[order])


def with_lost_sample(
    groups: NamedGroups, genes: GeneCounts, result: Result, lists: Ints, untagged: Bools
) -> NamedGroups:
    """Mark the unstained groups as a lost sample, if that explains them too.

    `lists` has each cell's place among the samples, or -1.
    """
    suspects = untagged & groups.cells_of("unstained")
    if not suspects.any():
        return groups
    samples = result.summary["samples"]
    with_suspects = np.where(suspects, len(samples), lists)  # as one more list
    *sexes, lost = find_sexes(genes, with_suspects, result.pool.wells, [None] * (len(samples) + 1))
    sizes = [
        sum(sample["cells"] for sample, found in zip(samples, sexes, strict=True) if found.sex == sex)
        for sex in ("female", "male")
    ]
    rarer_sex = None if lost.other is None else (lost.other, min(sizes) / max(sum(sizes), 1))
    kinds = np.array(groups.kinds)
    counts = groups.count(np.where(untagged, len(samples), lists), len(samples) + 1) * (kinds != "debris")
    makeup = Makeup(counts[:-1], counts[-1], kinds == "unstained", groups.places)
    if not is_lost_sample(makeup, np.array([sample["declared"] for sample in samples]), rarer_sex):
        return groups
    return replace(groups, kinds=["lost_sample" if kind == "unstained" else kind for kind in groups.kinds])
