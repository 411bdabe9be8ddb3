"""Whether unstained groups may be a whole sample, such as a cell line, rather than a type within all."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.models.arrays import Bools, Floats, Ints

LEAST_SIZE = 0.25  # of a typical sample: fewer cells are no sample
SAME_TISSUE = 0.7  # of their cells that two samples of one tissue have in the same groups
ONE_KIND_EACH = 0.5  # of the groups' differences lie between samples: more for cell lines, less for drugs
BOTH_SEXES = 0.15  # a share of the rarer sex that doublets and ambient RNA do not give


@dataclass(frozen=True)
class Makeup:
    """The cells of each group, which is the last axis. Debris is left out."""

    listed: Ints  # (samples, groups)
    untagged: Ints  # (groups,)
    unstained: Bools  # (groups,) those that often lack a tag
    places: Floats  # (groups, genes) as in `Profiles`


def is_lost_sample(makeup: Makeup, declared: Bools, rarer_sex: tuple[float, float] | None) -> bool:
    """`declared` marks the samples of a sheet. `rarer_sex` is its share among the untagged cells of the
    unstained groups, and among the listed cells, where both sexes are seen.
    """
    sizes = makeup.listed.sum(axis=1)
    least = LEAST_SIZE * np.median(sizes[sizes >= sizes.max() / 100])
    among_untagged, among_listed = rarer_sex or (0, 0)
    if makeup.untagged[makeup.unstained].sum() < least or among_untagged > BOTH_SEXES or not least:
        return False
    if (declared & (sizes < least)).any():  # its stain failed, and the other groups may hold its cells
        return bool(makeup.untagged[~makeup.unstained].sum() < 2 * least or _like_a_sample(makeup, least))
    of_one_sex = among_listed > 2 * BOTH_SEXES
    return of_one_sex or _like_a_sample(makeup, least) or _between_samples(makeup) > ONE_KIND_EACH


def _like_a_sample(makeup: Makeup, least: float) -> bool:
    """Whether all the untagged cells fall into the groups much as some listed sample's cells do."""
    samples = makeup.listed[makeup.listed.sum(axis=1) >= least]
    shared = np.minimum(samples / samples.sum(axis=1, keepdims=True), makeup.untagged / makeup.untagged.sum())
    return bool(shared.sum(axis=1).max() > SAME_TISSUE)


def _between_samples(makeup: Makeup) -> float:
    """The share of the listed cells' variance, by their groups' places, that lies between the samples."""
    cells, sizes = makeup.listed.sum(axis=0), makeup.listed.sum(axis=1)
    offsets = makeup.places - cells @ makeup.places / cells.sum()
    between = ((makeup.listed @ offsets) ** 2).sum(axis=1) @ (1 / sizes.clip(1))
    return float(between / max(cells @ (offsets**2).sum(axis=1), 1e-9))
