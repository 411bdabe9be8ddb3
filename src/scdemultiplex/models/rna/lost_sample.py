"""Whether unstained groups may be a whole sample, such as a cell line, rather than a type within all."""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr

from scdemultiplex.models.arrays import Ints

ONE_KIND_EACH = 0.5  # of the groups' entropy that the samples explain: cell lines give more, treatments less
LEAST_SIZE = 0.25  # of a typical sample: fewer cells are no sample
LOST_SIZE = 0.5  # as many untagged cells in the other groups are the lost sample themselves
ONE_GROUP = 1.0  # nats: with less entropy than three even groups have, a sample is about one kind of cell
BOTH_SEXES = 0.1  # a share of the rarer sex that doublets and ambient RNA do not give


def is_lost_sample(
    listed: Ints, cells: float, others: float, declared: Sequence[bool], other_sex: tuple[float, float] | None
) -> bool:
    """Judge so many untagged `cells` of unstained groups, beside `others` in ordinary groups.

    `listed` counts the singlets, shape (samples, groups), and `declared` marks the samples of a sheet.
    `other_sex` is the share of the rarer sex among
    those cells, and among the singlets, where it is known.
    """
    sizes = listed.sum(axis=1)
    typical = np.median(sizes[sizes >= sizes.max() / 100])
    if cells < LEAST_SIZE * typical or (other_sex and other_sex[0] > BOTH_SEXES):
        return False
    if (np.array(declared) & (sizes < LEAST_SIZE * typical)).any():  # its stain failed
        return bool(others < LOST_SIZE * typical)
    if other_sex and other_sex[1] > 2 * BOTH_SEXES and other_sex[0] < BOTH_SEXES / 2:
        return True
    return _explained_by_samples(listed) > ONE_KIND_EACH


def _explained_by_samples(listed: Ints) -> float:
    """The mutual information of sample and group, over the groups' entropy. 1 if all cells are one group."""
    joint = listed / max(listed.sum(), 1)
    groups = entr(joint.sum(axis=0)).sum()
    within = entr(joint).sum() - entr(joint.sum(axis=1)).sum()
    return float(1 - within / max(groups, ONE_GROUP))
