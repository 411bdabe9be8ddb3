"""The genes that tell groups apart."""

import numpy as np

from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.rna.profiles import Profiles

MARKER_FOLD = 2.5  # cell types differ by far more in their markers, and slices of one type by less
FAINT = 0.1  # molecules a cell, added to both sides of a ratio: a gene that few cells show marks nothing
SURE = 5  # standard errors, as there are a thousand genes, and the groups were chosen to differ
MARKERS = 5  # shown for a group


def _folds(profiles: Profiles, against: Floats, other_cells: Floats | float = np.inf) -> Floats:
    """Each group's molecules a cell over `against`, of shape (..., groups, genes); 0 where unsure.

    `against` is the mean of `other_cells` cells.
    """
    own, cells = profiles.counts / profiles.cells[:, None], np.minimum(profiles.cells[:, None], other_cells)
    sure = (own - against) * np.sqrt(profiles.weights * cells / (own + against + 1 / cells)) > SURE
    folds: Floats = np.where(sure, (own + FAINT) / (against + FAINT), 0)
    return folds


def _at_own_depth(profiles: Profiles, rates: Floats) -> Floats:
    return rates * (profiles.molecules / profiles.cells)[:, None]


def differences(profiles: Profiles) -> Ints:
    """Shape (groups, groups): how many genes mark either group against the other."""
    folds = _folds(profiles, _at_own_depth(profiles, profiles.rates[:, None]), profiles.cells[:, None, None])
    genes: Ints = (folds > MARKER_FOLD).sum(axis=2)
    return genes + genes.T


def markers(profiles: Profiles) -> list[list[int]]:
    """Each group's genes that stand out most against all other cells."""
    rest = (profiles.molecules.sum() - profiles.molecules)[:, None]
    if not rest.all():
        return [[]]
    folds = _folds(profiles, _at_own_depth(profiles, (profiles.counts.sum(axis=0) - profiles.counts) / rest))
    best = np.argsort(-folds, axis=1, kind="stable")[:, :MARKERS]
    return [genes[row[genes] > MARKER_FOLD].tolist() for row, genes in zip(folds, best, strict=True)]


def plentiful(profiles: Profiles, others: Bools) -> Bools:
    """Shape (groups, genes): a cell has more molecules of the gene than the `others`' average cell has.

    A bare nucleus or a burst cell has no such gene. A platelet or a neutrophil, though as small, has.
    """
    return _folds(profiles, profiles.counts[others].sum(axis=0) / profiles.cells[others].sum()) > MARKER_FOLD


def enriched(profiles: Profiles, others: Bools) -> Bools:
    """Shape (groups, genes): the gene makes up more of the group's RNA than of any of the `others`'.

    Ambient RNA has no such gene, as it is no richer in any than the cells that shed it.
    """
    return _folds(profiles, _at_own_depth(profiles, profiles.rates[others].max(axis=0))) > MARKER_FOLD
