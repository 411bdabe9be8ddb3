"""Each list's sex, and its share of cells of the other sex, from Y genes and XIST.

A cell shows a sex's genes at a rate of their own, or at the low rate of the ambient RNA. Only their presence
counts: tumours lose Y or XIST, and some cell types show neither.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scdemultiplex.core.rna import GeneCounts, Sex
from scdemultiplex.models.arrays import Floats, Ints

LEAST_RATE = 3e-5  # of a cell's molecules: a third of a mouse's Y genes, and far above reads that map wrongly
MOST_AMBIENT = 0.3  # of a typical droplet's molecules, as among nuclei
SHAPE = 4  # of the negative binomial: the rate differs by about half between cells, types and people
DEPTH_STEP = 0.1  # cells whose log depths round alike are fitted as one
ROUNDS = 60
SHARES = np.linspace(0, 1, 201)
BY_CHANCE = 4.5  # the log-likelihood at three standard errors
MAJORITY = 2  # a list has the sex of which it has so many times more cells
LEAST_SHARE = 0.4  # and at least this share, as the genes may be faint in some of its types
BOTH_IN_ONE_CELL = 1.5  # shares that add up to more are of the same cells, as with XXY
LEAST_LIST_CELLS = 20  # fewer may be the strays of a tag that failed
OPPOSITE: dict[Sex | None, Sex] = {"female": "male", "male": "female"}


@dataclass(frozen=True)
class Carriers:
    """Each list's share of cells that express one sex's genes. Both have shape (lists,)."""

    share: Floats
    at_least: Floats


@dataclass(frozen=True)
class ListSex:
    sex: Sex
    other: float | None  # the share of the other sex, or of the rarer; None where that sex's genes are unseen
    other_at_least: float | None


def find_sexes(genes: GeneCounts, lists: Ints, stated: Sequence[Sex | None]) -> list[ListSex]:
    """`lists` numbers each cell's list, or is negative. The sex `stated` for a list has no say in its own."""
    used = (lists >= 0) & (genes.molecules > 0)
    found: dict[Sex, Carriers] = {}
    for sex, counts in (("female", genes.xist), ("male", genes.y)):
        if counts is not None and (
            carriers := _carriers(counts[used], genes.molecules[used], lists[used], len(stated))
        ):
            found[sex] = carriers
    cells = np.bincount(lists[used], minlength=len(stated))
    return [
        _list_sex(found if cells[at] >= LEAST_LIST_CELLS else {}, at, sex) for at, sex in enumerate(stated)
    ]


def _list_sex(found: dict[Sex, Carriers], at: int, stated: Sex | None) -> ListSex:
    shares = {sex: float(carriers.share[at]) for sex, carriers in found.items()}
    if not shares or sum(shares.values()) > BOTH_IN_ONE_CELL:
        return ListSex("unknown", None, None)
    commoner = max(shares, key=shares.__getitem__)
    plain = shares[commoner] >= LEAST_SHARE and found[commoner].at_least[at] >= LEAST_SHARE / 2
    own = commoner if plain else stated
    other = OPPOSITE.get(own)
    sex = commoner if plain and shares[commoner] > MAJORITY * shares.get(OPPOSITE[commoner], 0) else "unknown"
    if other not in found:
        return ListSex(sex, None, None)
    return ListSex(sex, round(shares[other], 3), round(float(found[other].at_least[at]), 3))


def _log_chances(counts: Floats, means: Floats) -> Floats:
    """Of the negative binomial, but for a term that the mean has no part in."""
    logs: Floats = counts * np.log(means) - (counts + SHAPE) * np.log(means + SHAPE)
    return logs


def _carriers(genes: Ints, molecules: Ints, lists: Ints, count: int) -> Carriers | None:
    """Fit the two rates to all lists, and a share to each. None if no cells plainly express the genes."""
    if not genes.any():
        return None
    steps = np.rint(np.log(molecules) / DEPTH_STEP).astype(np.int64)
    shape = count, steps.max() + 1, genes.max() + 1
    codes, cells = np.unique(np.ravel_multi_index((lists, steps, genes), shape), return_counts=True)
    owners, steps, counts = np.unravel_index(codes, shape)
    depths = np.exp(steps * DEPTH_STEP)
    # Some ambient RNA comes with any droplet, and some clings to a cell by its size.
    ambient_depths = (depths + np.median(molecules)) / 2

    overall = genes.sum() / molecules.sum()
    sizes = np.bincount(owners, cells, count)
    rates = np.bincount(owners, cells * counts, count) / np.bincount(owners, cells * depths, count).clip(1)
    rate, ambient = max(rates[sizes >= np.median(sizes) / 2].max(), LEAST_RATE), MOST_AMBIENT * overall / 3
    shares = (rates / rate).clip(0.05, 0.95)
    for _ in range(ROUNDS):
        leads = _log_chances(counts, rate * depths) - _log_chances(counts, ambient * ambient_depths)
        carrying = cells * expit(leads + np.log(shares / (1 - shares))[owners])
        shares = (np.bincount(owners, carrying, count) / sizes.clip(1)).clip(1e-4, 1 - 1e-4)
        rate = max(carrying @ counts / (carrying @ depths), LEAST_RATE)
        others = cells - carrying
        ambient = min((others @ counts + 1) / (others @ ambient_depths + 1), MOST_AMBIENT * overall)
    if rate == LEAST_RATE:
        return None

    chances = expit(leads)[:, None]
    curves = np.zeros((count, len(SHARES)))
    np.add.at(curves, owners, cells[:, None] * np.log(SHARES * chances + (1 - SHARES) * (1 - chances) + 1e-9))
    plausible = curves >= curves.max(axis=1, keepdims=True) - BY_CHANCE
    found = Carriers(SHARES[curves.argmax(axis=1)], SHARES[plausible.argmax(axis=1)])
    return found if found.at_least.any() else None
