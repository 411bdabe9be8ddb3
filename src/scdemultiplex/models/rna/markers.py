"""The genes that tell groups apart."""

import numpy as np

from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.rna.profiles import Profiles

MARKER_FOLD = 2.5  # cell types differ by far more in their markers, and slices of one type by less
FAINT = 0.1  # molecules a cell, added to both sides of a ratio: a gene that few cells show marks nothing
SURE = 5  # standard errors, as there are a thousand genes, and the groups were chosen to differ
MARKERS = 5  # shown for a group


def _folds(profiles: Profiles, against: Floats) -> Floats:
    """Each group's molecules a cell over `against`, of shape (..., groups, genes); 0 where unsure."""
    cells = profiles.cells[:, None]
    own = profiles.counts / cells
    sure = (own - against) * np.sqrt(profiles.weights * cells / (own + against + 1 / cells)) > SURE
    folds: Floats = np.where(sure, (own + FAINT) / (against + FAINT), 0)
    return folds


def _at_own_depth(profiles: Profiles, rates: Floats) -> Floats:
    return rates * (profiles.molecules / profiles.cells)[:, None]


def differences(profiles: Profiles) -> Ints:
    """Shape (groups, groups): how many genes mark either group against the other."""
    marked = _folds(profiles, _at_own_depth(profiles, profiles.rates[:, None])) > MARKER_FOLD
    genes: Ints = marked.sum(axis=2)
    return genes + genes.T


def markers(profiles: Profiles) -> list[list[int]]:
    """Each group's genes that stand out most against all other cells."""
    rest = (profiles.molecules.sum() - profiles.molecules)[:, None]
    if not rest.all():
        return [[]]
    folds = _folds(profiles, _at_own_depth(profiles, (profiles.counts.sum(axis=0) - profiles.counts) / rest))
    best = np.argsort(-folds, axis=1, kind="stable")[:, :MARKERS]
    return [genes[row[genes] > MARKER_FOLD].tolist() for row, genes in zip(folds, best, strict=True)]


def own_genes(profiles: Profiles, whole: Bools) -> tuple[Ints, Ints]:
    """How many genes each group has more molecules of than the `whole` groups' average cell; and how many of
    those also make up more of its RNA than of any whole group's.

    A bare nucleus or a burst cell has less of every gene than a cell, and ambient RNA is no richer in a gene
    than the cells that shed it. A platelet or a neutrophil, though as small, has genes of both kinds.
    """
    more = _folds(profiles, profiles.counts[whole].sum(axis=0) / profiles.cells[whole].sum()) > MARKER_FOLD
    richer = _folds(profiles, _at_own_depth(profiles, profiles.rates[whole].max(axis=0))) > MARKER_FOLD
    return more.sum(axis=1), (more & richer).sum(axis=1)
